package observe

import (
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

// QueueInfo says where a queue works.
type QueueInfo struct {
	ID    uint64 // counts the machine's queues from 1
	GPU   *hw.GPU
	Index int // of the GPU in the machine
	Space *mem.Space
}

// A Queue follows one ring. Positions in it count packets, or on a copy engine bytes.
type Queue interface {
	// Ringing comes before the host announces the packets before limit. Any thread may call it, also while the machine runs.
	Ringing(limit uint64)
	// Submitted says that the packets before limit have been announced.
	Submitted(limit uint64)
	// Unpublished says that an announced packet cannot be read yet.
	Unpublished()
	// Waited says that a packet has found the value that it waited for at an address.
	Waited(addr hw.Addr)
	// Signaling comes before the queue adds to the value of a signal.
	Signaling(value hw.Addr, delta int64)
	// Fencing comes before a copy engine stores a dword.
	Fencing(addr hw.Addr, value uint32)
	// Copying comes before each part of a move of the packet at a position.
	Copying(position uint64, part Move)
	// Moved follows a whole move.
	Moved(m Move, start time.Duration)
	// Dispatching comes before a kernel is launched.
	Dispatching(d *Dispatch)
}

// A Move is one stream of bytes of a copy engine. That of a fill has no source.
type Move struct {
	Dst, Src hw.Addr
	Bytes    uint64
}

// NopQueue ignores every event.
type NopQueue struct{}

// Ringing implements [Queue].
func (NopQueue) Ringing(uint64) {}

// Submitted implements [Queue].
func (NopQueue) Submitted(uint64) {}

// Unpublished implements [Queue].
func (NopQueue) Unpublished() {}

// Waited implements [Queue].
func (NopQueue) Waited(hw.Addr) {}

// Signaling implements [Queue].
func (NopQueue) Signaling(hw.Addr, int64) {}

// Fencing implements [Queue].
func (NopQueue) Fencing(hw.Addr, uint32) {}

// Copying implements [Queue].
func (NopQueue) Copying(uint64, Move) {}

// Moved implements [Queue].
func (NopQueue) Moved(Move, time.Duration) {}

// Dispatching implements [Queue].
func (NopQueue) Dispatching(*Dispatch) {}
