package emu

import (
	"fmt"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

func (c *client) allocManaged(config *hw.AllocConfig) (hw.Buffer, error) {
	size := driver.PageRound(config.Size)
	switch err := c.checkGPU(config.GPU); {
	case err != nil:
		return hw.Buffer{}, err
	case config.Size == 0:
		return hw.Buffer{}, fmt.Errorf("%w: a buffer of no bytes", hw.ErrInvalid)
	case size == 0 || size > c.machine.core.SystemBytes():
		return hw.Buffer{}, fmt.Errorf("%w: the host has no %d bytes", hw.ErrOutOfMemory, config.Size)
	}
	shared := &c.machine.shared
	span, pages, err := shared.reserveOwn(size)
	if err != nil {
		return hw.Buffer{}, err
	}
	if err := c.process.Lend(span.Start, pages, config.Size); err != nil {
		pages.Release()
		shared.unreserve(span)
		return hw.Buffer{}, err
	}
	return c.Add(span.Start, pages.Data, func() {
		c.process.Unmapping(span.Start, size)
		shared.unreserve(span)
	})
}

// reserveOwn maps pages at addresses that are the GPUs' too. They are those that reserve picks, and so the same in
// each run, unless something else in the process has them.
func (s *shared) reserveOwn(size uint64) (*mem.Mapping, mem.Pages, error) {
	const attempts = 16
	for range attempts {
		span, err := s.reserve(size)
		if err != nil {
			return nil, mem.Pages{}, err
		}
		pages, err := mem.AnonymousNear(span.Start, size)
		addr := hw.Addr(uintptr(unsafe.Pointer(unsafe.SliceData(pages.Data))))
		if err == nil && addr == span.Start {
			return span, pages, nil
		}
		s.unreserve(span)
		if err != nil {
			return nil, mem.Pages{}, err
		}
		span = (&mem.Mapping{Start: addr, Size: size})
		if span.End() <= driver.LastAddress && s.take(span) {
			return span, pages, nil
		}
		defer pages.Release() // so that the next attempt gets others
	}
	return nil, mem.Pages{}, fmt.Errorf("%w: the host has no %d bytes at addresses that its GPUs have free", hw.ErrOutOfMemory, size)
}

func (s *shared) take(span *mem.Mapping) bool {
	s.Lock()
	defer s.Unlock()
	return s.taken.Map(span) == nil
}
