package driver

import (
	"math"
	"slices"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

const (
	emptyMailbox = math.MaxUint64
	// Events other than signals have no mailbox, and take their ids from here.
	firstOtherEvent hw.EventID = 1 << 30
	maxOtherEvents             = 1 << 16
)

type event struct {
	kind      kfd.EventType
	autoReset bool
	set       bool
	destroyed bool
	age       uint64
	data      kfd.EventData // of the last exception
	waits     []*eventWait
}

// SetEventPage makes a buffer the process's mailboxes.
func (p *Process) SetEventPage(handle kfd.Handle) error {
	return p.locked(func() error {
		b, err := p.buffer(handle, syscall.EINVAL)
		switch {
		case err != nil:
			return err
		case p.mailboxes != nil:
			return Invalid("the process already has an event page")
		case b.Flags&kfd.AllocGTT == 0 || b.Size < kfd.EventPageSize:
			return Invalid("the event page must be %d bytes of GTT", kfd.EventPageSize)
		}
		p.eventPage = b
		p.setMailboxes(b.Pages.Data)
		return nil
	})
}

// OfferEventPage gives the process mailboxes that no GPU can reach, unless it has some. Linux does that for a
// client that brings no page of its own.
func (p *Process) OfferEventPage(page *[kfd.EventPageSize]byte) error {
	return p.locked(func() error {
		if p.mailboxes == nil {
			p.setMailboxes(page[:])
		}
		return nil
	})
}

func (p *Process) setMailboxes(page []byte) {
	p.mailboxes = page
	for id := range hw.EventID(kfd.SignalEventLimit) {
		p.mailbox(id).Store(emptyMailbox)
	}
}

func wordAt(memory []byte, index int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&memory[8*index:][:8][0]))
}

func (p *Process) mailbox(id hw.EventID) *atomic.Uint64 { return wordAt(p.mailboxes, int(id)) }

// CreateEvent makes an event. The id of a signal event is the index of its mailbox.
func (p *Process) CreateEvent(kind kfd.EventType, autoReset bool) (id hw.EventID, err error) {
	err = p.locked(func() error {
		e := &event{kind: kind, autoReset: autoReset, age: hw.FirstAge}
		if kind == kfd.EventSignal || kind == kfd.EventDebug {
			id, err = p.takeSlot(e)
		} else {
			id, err = p.takeOtherID()
		}
		if err == nil {
			p.events[id] = e
		}
		return err
	})
	return id, err
}

func (p *Process) takeSlot(e *event) (hw.EventID, error) {
	if p.mailboxes == nil {
		return 0, Invalid("a signal event needs an event page")
	}
	slot := 1 + slices.Index(p.slots[1:], nil)
	if slot == 0 {
		slot = len(p.slots)
		if slot == kfd.SignalEventLimit {
			return 0, refuse(syscall.ENOSPC, hw.ErrExhausted, "a process can have %d events", kfd.SignalEventLimit-1)
		}
		p.slots = append(p.slots, nil)
	}
	p.slots[slot] = e
	p.mailbox(hw.EventID(slot)).Store(emptyMailbox)
	return hw.EventID(slot), nil
}

func (p *Process) takeOtherID() (hw.EventID, error) {
	for range maxOtherEvents {
		id := firstOtherEvent + p.lastEvent%maxOtherEvents
		p.lastEvent++
		if p.events[id] == nil {
			return id, nil
		}
	}
	return 0, refuse(syscall.ENOSPC, hw.ErrExhausted, "a process can have %d events for exceptions", maxOtherEvents)
}

func (p *Process) event(id hw.EventID) (*event, error) {
	if e := p.events[id]; e != nil {
		return e, nil
	}
	return nil, Invalid("no event has the id %d", id)
}

// DestroyEvent releases an event, and fails its waiters.
func (p *Process) DestroyEvent(id hw.EventID) error {
	return p.locked(func() error {
		e, err := p.event(id)
		if err != nil {
			return err
		}
		e.destroyed = true
		for _, w := range e.waits {
			w.wake()
		}
		delete(p.events, id)
		if id < firstOtherEvent {
			p.slots[id] = nil
		}
		return nil
	})
}

// SetEvent sets a signal event from the host, or resets it.
func (p *Process) SetEvent(id hw.EventID, set bool) error {
	return p.locked(func() error {
		e, err := p.event(id)
		switch {
		case err != nil:
			return err
		case e.kind != kfd.EventSignal:
			return Invalid("event %d is not a signal event", id)
		case set:
			p.set(e)
		default:
			e.set = false
		}
		return nil
	})
}

func (p *Process) set(e *event) {
	e.set = !e.autoReset || len(e.waits) == 0
	e.age++
	for _, w := range e.waits {
		if w.activate() {
			w.wake()
		}
	}
}

// interrupt sets the event whose mailbox a GPU has written. If that is not the one named, Linux looks at all.
func (p *Process) interrupt(id hw.EventID) {
	if uint64(id) < uint64(len(p.slots)) && p.collect(id) {
		return
	}
	for id := range p.slots {
		p.collect(hw.EventID(id))
	}
}

func (p *Process) collect(id hw.EventID) bool {
	if p.slots[id] == nil || p.mailbox(id).Swap(emptyMailbox) == emptyMailbox {
		return false
	}
	p.set(p.slots[id])
	return true
}

// raise sets every event of a kind of exception.
func (p *Process) raise(kind kfd.EventType, data kfd.EventData) {
	for _, e := range p.events {
		if e.kind == kind {
			e.data = data
			p.set(e)
		}
	}
}
