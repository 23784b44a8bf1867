package observe

import (
	"time"

	"github.com/pumice-gpu/pumice/hw"
)

// Subscribe gives an observer that passes each event on to those of all the subscribers, in their order.
func Subscribe(c Client, subscribers ...Subscriber) Process {
	var all processes
	for _, subscriber := range subscribers {
		all = append(all, subscriber(c))
	}
	return all
}

type processes []Process

func (all processes) QueueCreated(info QueueInfo) Queue {
	var observers queues
	for _, o := range all {
		observers = append(observers, o.QueueCreated(info))
	}
	return observers
}

func (all processes) Allocated(m Memory) {
	for _, o := range all {
		o.Allocated(m)
	}
}

func (all processes) Freed(addr hw.Addr) {
	for _, o := range all {
		o.Freed(addr)
	}
}

func (all processes) Shared(addr hw.Addr, size uint64) {
	for _, o := range all {
		o.Shared(addr, size)
	}
}

func (all processes) Claimed(m Memory) {
	for _, o := range all {
		o.Claimed(m)
	}
}

func (all processes) Released(addr hw.Addr) {
	for _, o := range all {
		o.Released(addr)
	}
}

func (all processes) Confined(whole Range, parts []Range) {
	for _, o := range all {
		o.Confined(whole, parts)
	}
}

func (all processes) Pooled(addr hw.Addr, size uint64) {
	for _, o := range all {
		o.Pooled(addr, size)
	}
}

func (all processes) Transferring(t Transfer) {
	for _, o := range all {
		o.Transferring(t)
	}
}

func (all processes) TransferQueued(addr hw.Addr) {
	for _, o := range all {
		o.TransferQueued(addr)
	}
}

func (all processes) Unmapped(addr hw.Addr, size uint64) {
	for _, o := range all {
		o.Unmapped(addr, size)
	}
}

func (all processes) Loaded(code *Code) {
	for _, o := range all {
		o.Loaded(code)
	}
}

func (all processes) Watching(value hw.Addr, watched bool) {
	for _, o := range all {
		o.Watching(value, watched)
	}
}

func (all processes) Awaiting(value hw.Addr) {
	for _, o := range all {
		o.Awaiting(value)
	}
}

func (all processes) Seen(value hw.Addr, seen int64) {
	for _, o := range all {
		o.Seen(value, seen)
	}
}

type queues []Queue

func (all queues) Ringing(limit uint64) {
	for _, o := range all {
		o.Ringing(limit)
	}
}

func (all queues) Submitted(limit uint64) {
	for _, o := range all {
		o.Submitted(limit)
	}
}

func (all queues) Unpublished() {
	for _, o := range all {
		o.Unpublished()
	}
}

func (all queues) Waited(addr hw.Addr) {
	for _, o := range all {
		o.Waited(addr)
	}
}

func (all queues) Signaling(value hw.Addr, delta int64) {
	for _, o := range all {
		o.Signaling(value, delta)
	}
}

func (all queues) Fencing(addr hw.Addr, value uint32) {
	for _, o := range all {
		o.Fencing(addr, value)
	}
}

func (all queues) Copying(position uint64, part Move) {
	for _, o := range all {
		o.Copying(position, part)
	}
}

func (all queues) Moved(m Move, start time.Duration) {
	for _, o := range all {
		o.Moved(m, start)
	}
}

func (all queues) Dispatching(d *Dispatch) {
	for _, o := range all {
		o.Dispatching(d)
	}
}
