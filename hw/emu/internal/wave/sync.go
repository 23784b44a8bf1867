package wave

// Arrival is a wave's part in gfx12's barrier, at which it signals first and waits later.
type Arrival struct {
	Signals  uint32 // since the barrier last completed
	Complete bool   // it has completed, and the wave has yet to wait for it
}

// A Workgroup is what a wave can learn of its siblings.
type Workgroup interface {
	// Barrier gives the signals that the barrier has had and needs. It needs none if the wave started alone.
	Barrier(asker *Wave) (signals, members int)
}

// GlobalSync is the global wave sync unit: counters that serve a whole GPU as barriers or semaphores.
// Only ordered operations use it.
type GlobalSync [64]SyncResource

// A SyncResource is a counter, and a queue of the waves that wait at it.
type SyncResource struct {
	Counter          uint32
	queued, released uint32
}

// A Ticket is a wave's place in the queue of a [SyncResource], or zero.
type Ticket uint32

// Enqueue adds a wave to the queue.
func (r *SyncResource) Enqueue() Ticket {
	r.queued++
	return Ticket(r.queued<<1 | 1)
}

// Waiting is the length of the queue.
func (r *SyncResource) Waiting() uint32 { return r.queued - r.released }

// Release lets the first n waves of the queue go.
func (r *SyncResource) Release(n uint32) { r.released += n }

// HasReleased reports whether the holder of a ticket may go on.
func (r *SyncResource) HasReleased(t Ticket) bool { return int32(r.released<<1+1-uint32(t)) >= 0 }
