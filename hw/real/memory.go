//go:build linux && (amd64 || arm64)

package real

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/real/internal/mmio"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/managed"
)

// A buffer is an allocation of a client's.
type buffer struct {
	*allocation
	heap   hw.Heap
	pinner *runtime.Pinner // of hw.UserPtr
	within *reservation    // nil if the buffer has its own addresses
	share  *hw.Share       // once it has been exported
	queues int             // that are built on it; older drivers do not count them
}

var allocFlags = map[hw.MemFlags]kfd.AllocFlags{
	hw.Writable: kfd.AllocWritable, hw.Executable: kfd.AllocExecutable,
	hw.Coherent: kfd.AllocCoherent, hw.Uncached: kfd.AllocUncached,
}

func (c *client) Alloc(config hw.AllocConfig) (hw.Buffer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, err := c.device(config.GPU)
	if err != nil {
		return hw.Buffer{}, err
	}
	var flags kfd.AllocFlags
	for ours, drivers := range allocFlags {
		if config.Flags&ours != 0 {
			flags |= drivers
		}
	}
	switch config.Heap {
	case hw.UserPtr:
		return c.pinHostMemory(d, config.Host, flags)
	case hw.Managed:
		return c.allocManaged(d, config.Size)
	case hw.GTT:
		flags |= kfd.AllocGTT
	case hw.VRAM:
		flags |= kfd.AllocVRAM | kfd.AllocNoSubstitute
		if config.Flags&hw.HostVisible != 0 {
			if !c.describe(d).LargeBAR {
				return hw.Buffer{}, fmt.Errorf("%w: the host cannot map this GPU's VRAM; use GTT, or turn Resizable BAR on", hw.ErrInvalid)
			}
			flags |= kfd.AllocPublic
		}
	default:
		return hw.Buffer{}, fmt.Errorf("%w: there is no heap %d", hw.ErrInvalid, config.Heap)
	}
	a, err := d.allocate(config.Size, flags, 0)
	if err != nil {
		return hw.Buffer{}, fmt.Errorf("allocating %d bytes: %w", config.Size, err)
	}
	return c.remember(&buffer{allocation: a, heap: config.Heap}), nil
}

// pinHostMemory gives the pages around memory a second address, so that pinned ranges may overlap.
func (c *client) pinHostMemory(d *device, memory []byte, flags kfd.AllocFlags) (hw.Buffer, error) {
	if len(memory) == 0 {
		return hw.Buffer{}, fmt.Errorf("%w: there is no memory to pin", hw.ErrInvalid)
	}
	if c.process.secondary {
		return hw.Buffer{}, fmt.Errorf("pinning memory is %w in the driver's secondary contexts; set real.Backend.ShareAddressSpace",
			hw.ErrNotSupported)
	}
	pinner := new(runtime.Pinner)
	pinner.Pin(&memory[0])
	start := uintptr(unsafe.Pointer(&memory[0]))
	offset := start % hw.PageSize
	a, err := d.allocate(uint64(offset)+uint64(len(memory)), flags|kfd.AllocUserPtr, start-offset)
	if err != nil {
		pinner.Unpin()
		return hw.Buffer{}, fmt.Errorf("pinning %d bytes: %w", len(memory), err)
	}
	handle := c.remember(&buffer{allocation: a, heap: hw.UserPtr, pinner: pinner}).Handle
	return hw.Buffer{Handle: handle, Addr: a.addr() + hw.Addr(offset), Size: uint64(len(memory)), Host: memory}, nil
}

// remember names a buffer. The driver reuses its own handles, which would let a stale one free another's buffer.
func (c *client) remember(b *buffer) hw.Buffer {
	handle := hw.Handle(c.process.lastHandle.Add(1))
	c.buffers[handle] = b
	described := hw.Buffer{Handle: handle, Addr: b.addr(), Size: b.size}
	if b.hostVisible {
		described.Host = b.bytes()
	}
	return described
}

// forget lets go of a buffer that the driver has freed.
func (c *client) forget(handle hw.Handle) {
	b := c.buffers[handle]
	delete(c.buffers, handle)
	if b.pinner != nil {
		b.pinner.Unpin()
	}
	if b.within != nil {
		delete(b.within.buffers, b)
	}
	if b.share != nil {
		c.exporter.withdraw(*b.share)
	}
}

// buffer checks a handle, and the GPUs that go with it. It needs mu.
func (c *client) buffer(handle hw.Handle, gpus ...hw.GPUID) (*buffer, error) {
	if c.closed {
		return nil, errClosed
	}
	for _, gpu := range gpus {
		if _, err := c.device(gpu); err != nil {
			return nil, err
		}
	}
	b := c.buffers[handle]
	if b == nil {
		return nil, fmt.Errorf("%w: the context has no buffer %d", hw.ErrInvalid, handle)
	}
	return b, nil
}

// remap checks what Map and Unmap are given, and calls f under mu.
func (c *client) remap(handle hw.Handle, gpus []hw.GPUID, f func(*buffer) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, err := c.buffer(handle, gpus...)
	switch {
	case err != nil:
		return err
	case len(gpus) == 0:
		return fmt.Errorf("%w: no GPU is named", hw.ErrInvalid)
	}
	return f(b)
}

func (c *client) Map(handle hw.Handle, gpus ...hw.GPUID) error {
	if managed.Owns(handle) {
		return c.Heap.Map(handle, gpus, true)
	}
	return c.remap(handle, gpus, func(b *buffer) error { return b.mapTo(gpus) })
}

func (c *client) Unmap(handle hw.Handle, gpus ...hw.GPUID) error {
	if managed.Owns(handle) {
		return c.Heap.Map(handle, gpus, false)
	}
	return c.remap(handle, gpus, func(b *buffer) error {
		if b.queues > 0 {
			return fmt.Errorf("the buffer at %v is %w by a queue", b.addr(), hw.ErrBusy)
		}
		return b.unmapFrom(gpus)
	})
}

func (c *client) Free(handle hw.Handle) error {
	if managed.Owns(handle) {
		return c.Heap.Free(handle)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	b, err := c.buffer(handle)
	if err != nil {
		return err
	}
	if len(b.mapped) > 0 {
		return fmt.Errorf("the buffer at %v is %w: unmap it first", b.addr(), hw.ErrBusy)
	}
	if err := b.free(); err != nil {
		return err
	}
	c.forget(handle)
	return nil
}

func (c *client) Available(id hw.GPUID) (uint64, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	d, err := c.device(id)
	if err != nil {
		return 0, err
	}
	if c.process.minor >= kfd.MinorAvailableMemory {
		args := kfd.AvailableMemoryArgs{GPU: id}
		err := call(c.process.driver, kfd.AvailableMemory, &args)
		return args.Available, err
	}
	heaps, err := query[[3]kfd.HeapInfo](d.render, kfd.InfoMemory)
	vram := heaps[0]
	return vram.UsableHeapSize - min(vram.HeapUsage, vram.UsableHeapSize), err
}

func (c *client) FlushHostWrites(id hw.GPUID) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	d, err := c.device(id)
	switch {
	case err != nil:
		return err
	case d.hdpFlush == nil:
		mmio.Fence()
	default:
		mmio.Post32(d.hdpFlush, 1)
	}
	return nil
}
