package runtime

import (
	"context"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/sdma"
)

// A dmaQueue is a ring of an SDMA engine.
type dmaQueue struct {
	timeline
	pointers *dmaPointers

	written  uint64 // bytes; guarded by timeline.mu, as is commands
	commands []byte

	borrower *Queue // guarded by Agent.mu, as is lent
	lent     bool   // a submission is under way
}

type dmaPointers struct {
	read  atomic.Uint64
	_     [7]uint64
	write atomic.Uint64
}

const (
	dmaRingBytes = 1 << 20
	// maxDMABody bounds the packets of one operation, so that it fits even after padding.
	maxDMABody = dmaRingBytes / 4
)

// hasEnginesToLend is false of the APUs that have two SDMA queues in all, which transfers to and from the host need.
func (a *Agent) hasEnginesToLend() bool { return a.gpu.SDMAEngines*a.gpu.QueuesPerSDMAEngine > 2 }

// maxEngineLoans leaves SDMA queues to other processes, but lets a GPU copy over all its XGMI links at once.
func (a *Agent) maxEngineLoans() int { return max(3, a.gpu.SDMAEngines*a.gpu.QueuesPerSDMAEngine/2) }

func (a *Agent) newDMAQueue() (*dmaQueue, error) {
	d := new(dmaQueue)
	err := d.open(a, dmaRingBytes)
	if err == nil {
		d.pointers = (*dmaPointers)(unsafe.Pointer(&d.control.buffer.Host[0]))
		err = d.start(hw.SDMA, hw.NormalPriority, hw.Addr(unsafe.Offsetof(d.pointers.read)), hw.Addr(unsafe.Offsetof(d.pointers.write)))
	}
	if err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

// borrowEngine lends q an SDMA queue that holds no other queue's work, so that one queue's wait never
// blocks another's copy. It returns nil if there is none. The caller gives it back with returnEngine.
func (q *Queue) borrowEngine() *dmaQueue {
	a := q.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	a.engines = slices.DeleteFunc(a.engines, func(d *dmaQueue) bool { return d.end.Load() != nil })
	at := slices.IndexFunc(a.engines, func(d *dmaQueue) bool { return d.borrower == q && !d.lent })
	if at < 0 {
		at = slices.IndexFunc(a.engines, func(d *dmaQueue) bool { return !d.lent && d.last().settled() })
	}
	if at < 0 {
		if len(a.engines) == a.maxEngineLoans() {
			return nil
		}
		d, err := a.newDMAQueue()
		if err != nil {
			a.rt.options.Logger.Debug("no SDMA queue is left, so a kernel copies", "gpu", a.index, "error", err)
			return nil
		}
		at, a.engines = len(a.engines), append(a.engines, d)
	}
	d := a.engines[at]
	d.borrower, d.lent = q, true
	return d
}

func (a *Agent) returnEngine(d *dmaQueue) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d.lent = false
}

// lockRoomFor returns with the queue locked, once a body fits even if the ring must be padded first.
func (d *dmaQueue) lockRoomFor(ctx context.Context, body []byte) error {
	const frameBytes = 256 // more than the packets around the body
	need := uint64(len(body) + frameBytes)
	return d.lockRoom(ctx, func(uint64) bool { return d.written+2*need-d.pointers.read.Load() < dmaRingBytes })
}

// submit runs body once start is zero, and then takes one off done. Either signal may be nil.
func (d *dmaQueue) submit(ctx context.Context, start *Signal, body []byte, done *Signal) (Mark, error) {
	if err := d.lockRoomFor(ctx, body); err != nil {
		return Mark{}, err
	}
	body, err := d.timed(ctx, body)
	if err != nil {
		d.mu.Unlock()
		return Mark{}, err
	}
	target, wake := d.agent.gpu.Target, d.agent.rt.wake
	b := d.commands[:0]
	if start != nil {
		d.hold(start, false)
		b = sdma.Poll{Addr: start.addr + aql.SignalValueOffset, Compare: sdma.Equal, Mask: ^uint32(0)}.Append(b, target)
	}
	if target.Major() < 10 {
		b = append(sdma.FlushHostWrites{}.Append(b, target), body...)
	} else {
		b = append(sdma.FlushCaches{}.Append(b, target), body...)
		b = sdma.FlushCaches{Invalidate: true}.Append(b, target)
	}
	if done != nil {
		d.hold(done, true)
		b = sdma.AtomicAdd{Addr: done.addr + aql.SignalValueOffset, Value: -1}.Append(b, target)
	}
	b = sdma.AtomicAdd{Addr: d.progress.addr + aql.SignalValueOffset, Value: -1}.Append(b, target)
	b = sdma.Fence{Addr: wake.Mailbox, Value: uint32(wake.ID)}.Append(b, target)
	b = sdma.Trap{Event: wake.ID}.Append(b, target)
	d.commands = b

	ring := d.ring.buffer.Host
	if rest := ring[d.written%dmaRingBytes:]; len(rest) < len(b) {
		clear(rest)
		d.written += uint64(len(rest))
	}
	d.written += uint64(copy(ring[d.written%dmaRingBytes:], b))
	mark := Mark{&d.timeline, d.submitted.Add(1)}
	d.pointers.write.Store(d.written)
	d.hw.Ring(d.written)
	d.mu.Unlock()
	if start != nil && start.failure.Load() != nil {
		d.failIfStranded()
	}
	return mark, nil
}

// viaEngine runs SDMA packets in the queue's order. It is not ok if no engine is to be had.
func (q *Queue) viaEngine(ctx context.Context, body []byte) (mark Mark, ok bool, err error) {
	d := q.borrowEngine()
	if d == nil {
		return Mark{}, false, nil
	}
	defer q.agent.returnEngine(d)
	r := q.agent.rt
	done, err := r.newSignal(1, hw.Event{})
	if err != nil {
		return Mark{}, true, err
	}
	defer done.drop()
	start, err := r.newSignal(1, hw.Event{})
	if err != nil {
		return Mark{}, true, err
	}
	defer start.drop()

	// Only we write to the engine, so room that it has now is still there once the queue is committed.
	if err := d.lockRoomFor(ctx, body); err != nil {
		return Mark{}, ctx.Err() != nil, err
	}
	d.mu.Unlock()

	// One operation starts the engine and waits for it, so that no other can come between.
	if err := q.begin(ctx, 2, 0); err != nil {
		return Mark{}, true, err
	}
	q.hold(start, true)
	q.putBarrier(start)
	q.putBarrier(q.progress, done)
	mark = q.commit(nil)
	q.unlock()
	if _, err := d.submit(ctx, start, body, done); err != nil {
		q.fail(strandedError{err})
		return Mark{}, true, q.Err()
	}
	return mark, true, nil
}
