package hw

import "fmt"

// An Addr is a GPU virtual address. A buffer has the same one on every GPU that maps it.
type Addr uint64

func (a Addr) String() string { return fmt.Sprintf("%#x", uint64(a)) }

// PageSize is the unit of allocation and mapping.
const PageSize = 4096

// A Handle names a buffer to the context that allocated it.
type Handle uint64

// A Heap is where a buffer's pages live.
type Heap uint8

// The heaps.
const (
	VRAM    Heap = iota + 1 // the GPU's own memory
	GTT                     // system memory that the driver allocates
	UserPtr                 // the caller's memory, pinned
	// Managed is pages of the process that the driver moves between the host and GPUs, behind one address for all. It needs
	// [GPU.SVM], and is always writable and coherent. A GPU may go on reaching it after Unmap, and with XNACK needs no Map.
	Managed
)

// MemFlags say how a buffer may be used.
type MemFlags uint8

// The flags. A buffer is always readable.
const (
	Writable    MemFlags = 1 << iota // by a GPU
	Executable                       // holds code
	HostVisible                      // VRAM that the host maps too; the other heaps always are
	Coherent                         // fine-grained: the host and GPUs see each other's atomics at once
	Uncached                         // by a GPU
)

// AllocConfig describes a buffer to allocate.
type AllocConfig struct {
	GPU   GPUID // whose memory, or whose account for system memory
	Heap  Heap
	Flags MemFlags
	Size  uint64 // rounded up to pages; ignored for UserPtr
	// Host is the memory to pin for UserPtr. The context keeps it alive until the buffer is freed.
	Host []byte
}

// A Buffer is an allocation. No GPU can reach it until it is mapped.
type Buffer struct {
	Handle Handle
	Addr   Addr // of the first byte of Host, where there is one
	Size   uint64
	// Host is the host's view, or nil for VRAM that is not HostVisible. It is invalid after Free.
	Host []byte
}

// Memory allocates buffers and maps them to GPUs.
type Memory interface {
	// Alloc makes a buffer. GTT and Managed start as zeros; VRAM's first contents are unspecified.
	Alloc(AllocConfig) (Buffer, error)
	// Map makes a buffer reachable from the given GPUs. Mapping twice is harmless.
	Map(Handle, ...GPUID) error
	// Unmap undoes Map. It fails with [ErrBusy] while a queue is built on the buffer.
	Unmap(Handle, ...GPUID) error
	// Free releases a buffer. It fails with [ErrBusy] while the buffer is mapped.
	Free(Handle) error
	// Available is how many bytes of VRAM can still be allocated.
	Available(GPUID) (uint64, error)
	// FlushHostWrites makes the host's earlier stores to a GPU's VRAM visible to that GPU.
	FlushHostWrites(GPUID) error
}
