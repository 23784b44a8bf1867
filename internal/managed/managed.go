// Package managed is the [hw.Managed] heap in the terms of the driver's SVM request, for both backends.
package managed

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/btree"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A Driver makes one SVM request.
type Driver func(op kfd.SVMOp, addr hw.Addr, size uint64, attributes []kfd.SVMAttribute) error

// A Heap is a context's managed buffers. It implements [hw.Migration], and is safe to call from many goroutines.
type Heap struct {
	driver Driver
	gpus   []hw.GPUID

	mutex   sync.Mutex
	buffers *btree.BTreeG[*buffer]
	closed  bool
}

type buffer struct {
	addr    hw.Addr
	size    uint64
	mapped  map[hw.GPUID]bool
	release func()
}

// A managed buffer's handle is its address with this bit, which no other handle has.
const tag = 1 << 63

// Owns reports whether a handle is of the kind that a Heap makes.
func Owns(handle hw.Handle) bool { return handle&tag != 0 }

// NewHeap makes an empty heap for a context's GPUs.
func NewHeap(driver Driver, gpus []hw.GPU) *Heap {
	h := &Heap{driver: driver, buffers: btree.NewG(16, func(a, b *buffer) bool { return a.addr < b.addr })}
	for _, gpu := range gpus {
		h.gpus = append(h.gpus, gpu.ID)
	}
	return h
}

func attribute[T ~uint32](kind kfd.SVMType, value T) kfd.SVMAttribute {
	return kfd.SVMAttribute{Type: kind, Value: uint32(value)}
}

// Add makes a buffer of fresh pages at their own address. Release unmaps them: when the buffer is freed, or now if Add fails.
func (h *Heap) Add(addr hw.Addr, pages []byte, release func()) (hw.Buffer, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	b := &buffer{addr: addr, size: uint64(len(pages)), mapped: map[hw.GPUID]bool{}, release: release}
	if err := h.set(addr, b.size, attribute[uint32](kfd.SVMSetFlags, kfd.SVMHostAccess|kfd.SVMCoherent)); err != nil {
		release()
		return hw.Buffer{}, err
	}
	h.buffers.ReplaceOrInsert(b)
	return hw.Buffer{Handle: hw.Handle(addr) | tag, Addr: addr, Size: b.size, Host: pages}, nil
}

var errClosed = fmt.Errorf("the context is %w", hw.ErrClosed)

func (h *Heap) set(addr hw.Addr, size uint64, attributes ...kfd.SVMAttribute) error {
	if h.closed {
		return errClosed
	}
	return h.driver(kfd.SVMSet, addr, size, attributes)
}

func (h *Heap) find(handle hw.Handle) (*buffer, error) {
	switch b, found := h.buffers.Get(&buffer{addr: hw.Addr(handle &^ tag)}); {
	case h.closed:
		return nil, errClosed
	case !found:
		return nil, fmt.Errorf("%w: the context has no buffer %#x", hw.ErrInvalid, uint64(handle))
	default:
		return b, nil
	}
}

func (h *Heap) checkGPU(id hw.GPUID) error {
	if !slices.Contains(h.gpus, id) {
		return fmt.Errorf("%w: no GPU has the id %d", hw.ErrInvalid, id)
	}
	return nil
}

// Map is [hw.Memory.Map], or with false [hw.Memory.Unmap].
func (h *Heap) Map(handle hw.Handle, gpus []hw.GPUID, mapped bool) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	b, err := h.find(handle)
	if err == nil && len(gpus) == 0 {
		err = fmt.Errorf("%w: no GPU is named", hw.ErrInvalid)
	}
	for i := 0; err == nil && i < len(gpus); i++ {
		err = h.mapTo(b, gpus[i], mapped)
	}
	return err
}

func (h *Heap) mapTo(b *buffer, gpu hw.GPUID, mapped bool) error {
	if err := h.checkGPU(gpu); err != nil {
		return err
	}
	access := kfd.SVMNoAccess
	switch {
	case mapped && b.mapped[gpu]:
		return nil
	case mapped:
		access = kfd.SVMAccess
	case !b.mapped[gpu]:
		return fmt.Errorf("%w: the buffer at %v is not mapped to that GPU", hw.ErrInvalid, b.addr)
	}
	if err := h.set(b.addr, b.size, attribute(access, gpu)); err != nil {
		return err
	}
	b.mapped[gpu] = mapped
	return nil
}

// Free is [hw.Memory.Free].
func (h *Heap) Free(handle hw.Handle) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	b, err := h.find(handle)
	if err != nil {
		return err
	}
	if slices.Contains(slices.Collect(maps.Values(b.mapped)), true) {
		return fmt.Errorf("the buffer at %v is %w: unmap it first", b.addr, hw.ErrBusy)
	}
	h.buffers.Delete(b)
	b.release()
	return nil
}

// Close frees every buffer.
func (h *Heap) Close() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.closed = true
	for b, found := h.buffers.DeleteMin(); found; b, found = h.buffers.DeleteMin() {
		b.release()
	}
}

// onPages calls f with the pages that some bytes of a buffer touch.
func (h *Heap) onPages(addr hw.Addr, size uint64, f func(start hw.Addr, size uint64) error) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	fits := false
	h.buffers.DescendLessOrEqual(&buffer{addr: addr}, func(b *buffer) bool {
		offset := uint64(addr - b.addr)
		fits = offset < b.size && size > 0 && size <= b.size-offset
		return false
	})
	switch start := addr &^ (hw.PageSize - 1); {
	case h.closed:
		return errClosed
	case !fits:
		return fmt.Errorf("%w: %d bytes at %v are not a part of one managed buffer", hw.ErrInvalid, size, addr)
	default:
		return f(start, (uint64(addr-start)+size+hw.PageSize-1)&^(hw.PageSize-1))
	}
}

func (h *Heap) checkLocation(where hw.Location) error {
	if where == hw.OnHost {
		return nil
	}
	return h.checkGPU(hw.GPUID(where))
}

// Advise implements [hw.Migration].
func (h *Heap) Advise(addr hw.Addr, size uint64, advice hw.Advice, where hw.Location) error {
	var a kfd.SVMAttribute
	var err error
	switch advice {
	case hw.SetReadMostly:
		a = attribute[uint32](kfd.SVMSetFlags, kfd.SVMReadMostly)
	case hw.UnsetReadMostly:
		a = attribute[uint32](kfd.SVMClearFlags, kfd.SVMReadMostly)
	case hw.SetCoarseGrain:
		a = attribute[uint32](kfd.SVMClearFlags, kfd.SVMCoherent)
	case hw.UnsetCoarseGrain:
		a = attribute[uint32](kfd.SVMSetFlags, kfd.SVMCoherent)
	case hw.SetPreferredLocation:
		a, err = attribute(kfd.SVMPreferredLocation, where), h.checkLocation(where)
	case hw.UnsetPreferredLocation:
		a = attribute(kfd.SVMPreferredLocation, hw.Nowhere)
	case hw.SetAccessedBy:
		a, err = attribute(kfd.SVMAccessInPlace, where), h.checkGPU(hw.GPUID(where))
	case hw.UnsetAccessedBy:
		a, err = attribute(kfd.SVMAccess, where), h.checkGPU(hw.GPUID(where))
	default:
		err = fmt.Errorf("%w: there is no advice %d", hw.ErrInvalid, advice)
	}
	if err != nil {
		return err
	}
	return h.onPages(addr, size, func(start hw.Addr, size uint64) error { return h.set(start, size, a) })
}

// Prefetch implements [hw.Migration].
func (h *Heap) Prefetch(addr hw.Addr, size uint64, to hw.Location) error {
	if err := h.checkLocation(to); err != nil {
		return err
	}
	return h.onPages(addr, size, func(start hw.Addr, size uint64) error {
		return h.set(start, size, attribute(kfd.SVMPrefetchLocation, to))
	})
}

// Placement implements [hw.Migration].
func (h *Heap) Placement(addr hw.Addr, size uint64) (hw.Placement, error) {
	const preferred, prefetched, set, cleared, accesses = 0, 1, 2, 3, 4
	answers := []kfd.SVMAttribute{
		preferred: {Type: kfd.SVMPreferredLocation}, prefetched: {Type: kfd.SVMPrefetchLocation},
		set: {Type: kfd.SVMSetFlags}, cleared: {Type: kfd.SVMClearFlags},
	}
	for _, gpu := range h.gpus {
		answers = append(answers, attribute(kfd.SVMAccess, gpu))
	}
	err := h.onPages(addr, size, func(start hw.Addr, size uint64) error { return h.driver(kfd.SVMGet, start, size, answers) })
	if err != nil {
		return hw.Placement{}, err
	}
	p := hw.Placement{
		Preferred: hw.Location(answers[preferred].Value), LastPrefetch: hw.Location(answers[prefetched].Value),
		ReadMostly: answers[set].Value&kfd.SVMReadMostly != 0, CoarseGrain: answers[cleared].Value&kfd.SVMCoherent != 0,
	}
	for _, a := range answers[accesses:] {
		if a.Type == kfd.SVMAccessInPlace {
			p.AccessedBy = append(p.AccessedBy, hw.GPUID(a.Value))
		}
	}
	return p, nil
}
