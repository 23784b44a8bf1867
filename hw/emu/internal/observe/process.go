package observe

import "github.com/pumice-gpu/pumice/hw"

// A Process follows one client of the driver.
type Process interface {
	// What the host does with its signals may come from any thread, also while the machine runs.
	hw.SignalObserver

	// Allocated follows the making or the import of a buffer of the driver's.
	Allocated(m Memory)
	// Freed undoes Allocated.
	Freed(addr hw.Addr)
	// Shared says that others may write a buffer unseen.
	Shared(addr hw.Addr, size uint64)
	// Claimed follows an allocation that a library has made, inside buffers or in the program's own memory.
	Claimed(m Memory)
	// Released undoes Claimed.
	Released(addr hw.Addr)
	// Pooled is [hw.Annotator.Pooled].
	Pooled(addr hw.Addr, size uint64)
	// Confined says that kernels that are submitted from now on may use only some parts of an allocation. They are in order.
	Confined(whole Range, parts []Range)
	// Transferring comes before a served program asks for a copy in a stream. All its looks at signals then come while the
	// machine stands still.
	Transferring(t Transfer)
	// TransferQueued comes once that call has returned.
	TransferQueued(addr hw.Addr)
	// Unmapped says that some of the program's own memory is no longer a GPU's to use.
	Unmapped(addr hw.Addr, size uint64)
	// Loaded follows the loading of a code object.
	Loaded(code *Code)
	// QueueCreated gives the observer of a new queue.
	QueueCreated(info QueueInfo) Queue
}

// A Memory describes a buffer or an allocation.
type Memory struct {
	Addr     hw.Addr
	Size     uint64 // as it was asked for
	Reserved uint64
	ReadOnly bool
	Host     bool // it is system memory
	// Unwritten is its bytes if a program must write them before it reads them, or else nil.
	Unwritten []byte
	// Hidden is set if the bytes are zero, and only GPUs can change them.
	Hidden bool
}

// A Transfer is the host's side of a copy.
type Transfer struct {
	Addr  hw.Addr
	Bytes []byte // until the memory is freed
	// WasUsed is nil for a source. For a destination it reports whether the host has used it since.
	WasUsed func() bool
}

// NopProcess ignores every event.
type NopProcess struct{}

// Allocated implements [Process].
func (NopProcess) Allocated(Memory) {}

// Freed implements [Process].
func (NopProcess) Freed(hw.Addr) {}

// Shared implements [Process].
func (NopProcess) Shared(hw.Addr, uint64) {}

// Claimed implements [Process].
func (NopProcess) Claimed(Memory) {}

// Released implements [Process].
func (NopProcess) Released(hw.Addr) {}

// Pooled implements [Process].
func (NopProcess) Pooled(hw.Addr, uint64) {}

// Confined implements [Process].
func (NopProcess) Confined(Range, []Range) {}

// Transferring implements [Process].
func (NopProcess) Transferring(Transfer) {}

// TransferQueued implements [Process].
func (NopProcess) TransferQueued(hw.Addr) {}

// Unmapped implements [Process].
func (NopProcess) Unmapped(hw.Addr, uint64) {}

// Loaded implements [Process].
func (NopProcess) Loaded(*Code) {}

// Watching implements [Process].
func (NopProcess) Watching(hw.Addr, bool) {}

// Awaiting implements [Process].
func (NopProcess) Awaiting(hw.Addr) {}

// Seen implements [Process].
func (NopProcess) Seen(hw.Addr, int64) {}

// QueueCreated implements [Process].
func (NopProcess) QueueCreated(QueueInfo) Queue { return NopQueue{} }

// A Range is some bytes of memory.
type Range struct {
	Addr hw.Addr
	Size uint64
}

// End is the address after the last.
func (r Range) End() hw.Addr { return r.Addr + hw.Addr(r.Size) }
