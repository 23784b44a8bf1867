//go:build linux && (amd64 || arm64)

package serve

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A gem is a dma-buf that a render file has imported. ROCr builds its virtual-memory API on these.
type gem struct {
	backing    *backing
	attributes *gemAttributes // the backing's, unless that is another GPU's
	handle     kfd.Handle
	windows    map[hw.Addr]gemWindow
}

// A gemWindow is a part of a gem in the GPU's address space.
type gemWindow struct {
	kfd.GemMapping
	handle kfd.Handle
}

// foreignOffset is given out for a buffer whose pages are in another store. ROCr asks even if it will not map it.
const foreignOffset = hw.PageSize

// vmOwner is the context whose address space the render file is.
func (r *request) vmOwner() (*kfdContext, error) {
	if c := r.node.owner; c != nil && c.Err() == nil {
		return c, nil
	}
	return nil, r.unimplemented("a buffer in a render file that /dev/kfd has not acquired")
}

func (r *request) gemImport(args *kfd.DRMPrimeArgs) error {
	c, err := r.vmOwner()
	if err != nil {
		return err
	}
	b, err := r.dmabufOf(uint32(args.FD))
	if err != nil {
		return err
	}
	n := r.node
	if at := slices.IndexFunc(n.gems, func(g *gem) bool { return g != nil && g.backing == b }); at >= 0 {
		args.Handle = uint32(at + 1)
		return nil
	}
	g := &gem{backing: b, attributes: &b.attributes, windows: map[hw.Addr]gemWindow{}}
	if b.object.GPU != n.gpu.ID {
		g.attributes = b.attributes.onAnotherGPU()
	}
	if g.handle, err = c.Import(b.object, n.gpu.ID, 0, c.forget); err != nil {
		return err
	}
	c.backings[g.handle], args.Handle = b, n.gems.add(g)
	return nil
}

func (r *request) gemExport(args *kfd.DRMPrimeArgs) error {
	if args.Flags&^(unix.O_CLOEXEC|unix.O_RDWR) != 0 {
		return driver.Invalid("a dma-buf cannot have the flags %#x", args.Flags)
	}
	c, g, err := r.gemOf(args.Handle)
	if err != nil {
		return err
	}
	fd, err := r.export(c, g.handle, args.Flags&unix.O_CLOEXEC != 0)
	args.FD = int32(fd)
	return err
}

func (r *request) gemOf(handle uint32) (*kfdContext, *gem, error) {
	g := r.node.gems.get(handle)
	if g == nil {
		return nil, nil, fmt.Errorf("%w: the render file has no buffer %d", unix.ENOENT, handle)
	}
	c, err := r.vmOwner()
	return c, g, err
}

func (r *request) gemMmap(args *kfd.DRMGemMmapArgs) error {
	_, g, err := r.gemOf(uint32(args.Offset))
	if err != nil {
		return err
	}
	args.Offset = foreignOffset
	if g.backing.store == r.node.store {
		args.Offset = g.backing.offset
	}
	return nil
}

func (r *request) gemVA(args *kfd.DRMGemVAArgs) error {
	if err := r.checkGemVA(args); err != nil {
		return err
	}
	c, g, err := r.gemOf(args.Handle)
	if err != nil {
		return err
	}
	timeline, err := r.syncsOfGemVA(args)
	if err != nil {
		return err
	}
	if args.Operation == kfd.VAUnmap {
		err = r.closeWindow(c, g, hw.Addr(args.Addr))
	} else {
		err = r.openWindow(c, g, args)
	}
	if err == nil && timeline != nil {
		timeline.signalAt(args.TimelinePoint)
	}
	return err
}

func (r *request) checkGemVA(args *kfd.DRMGemVAArgs) error {
	const known = kfd.VADelayUpdate | kfd.VAReadable | kfd.VAWritable | kfd.VAExecutable | kfd.VAMemoryType | kfd.VANoAllocate
	switch {
	case hw.Addr(args.Addr) < driver.FirstAddress:
		return driver.Invalid("the addresses below %v are reserved", driver.FirstAddress)
	case args.Flags&^kfd.VADelayUpdate == kfd.VASparse:
		return r.unimplemented("a sparse mapping of GEM_VA")
	case args.Flags&^known != 0:
		return driver.Invalid("a mapping cannot have the flags %#x", args.Flags)
	case args.Operation != kfd.VAMap && args.Operation != kfd.VAUnmap:
		return r.unimplemented("an operation of GEM_VA other than MAP and UNMAP")
	case args.Flags&kfd.VADelayUpdate != 0 && args.Timeline != 0:
		return driver.Invalid("a delayed update cannot signal a sync object")
	}
	return nil
}

// syncsOfGemVA checks the sync objects to wait for, and gives the one to signal, or nil.
func (r *request) syncsOfGemVA(args *kfd.DRMGemVAArgs) (*syncObject, error) {
	inputs, err := readArray[uint32](r, args.Inputs, args.InputCount)
	if err != nil {
		return nil, err
	}
	for _, handle := range inputs {
		if handle == 0 {
			return nil, driver.Invalid("no sync object has the handle 0")
		}
		input, err := r.syncOf(handle)
		if err != nil {
			return nil, err
		}
		if !input.reached(0) {
			return nil, driver.Invalid("sync object %d has no fence to wait for", handle)
		}
	}
	if args.Timeline == 0 {
		return nil, nil
	}
	return r.syncOf(args.Timeline)
}

func (r *request) openWindow(c *kfdContext, g *gem, args *kfd.DRMGemVAArgs) error {
	w := driver.Window{Addr: hw.Addr(args.Addr), Offset: args.Offset, Size: args.Size}
	for flag, access := range map[uint32]mem.Access{kfd.VAReadable: mem.Read, kfd.VAWritable: mem.Write, kfd.VAExecutable: mem.Execute} {
		if args.Flags&flag != 0 {
			w.Access |= access
		}
	}
	handle, err := c.MapWindow(g.handle, r.node.gpu.ID, w, c.forget)
	if err != nil {
		return err
	}
	c.backings[handle] = g.backing
	g.windows[w.Addr] = gemWindow{kfd.GemMapping{Addr: args.Addr, Size: args.Size, Offset: args.Offset, Flags: uint64(args.Flags)}, handle}
	return nil
}

func (r *request) closeWindow(c *kfdContext, g *gem, addr hw.Addr) error {
	w, ok := g.windows[addr]
	if !ok {
		return fmt.Errorf("%w: the buffer is not mapped at %v", unix.ENOENT, addr)
	}
	if _, err := c.Unmap(w.handle, []hw.GPUID{r.node.gpu.ID}); err != nil {
		return err
	}
	delete(g.windows, addr)
	return c.Free(w.handle)
}

func (r *request) gemClose(args *kfd.DRMGemCloseArgs) error {
	c, g, err := r.gemOf(args.Handle)
	if err != nil {
		return driver.Invalid("the render file has no buffer %d", args.Handle)
	}
	for addr := range g.windows {
		err = errors.Join(err, r.closeWindow(c, g, addr))
	}
	r.node.gems.remove(args.Handle)
	return errors.Join(err, c.Free(g.handle))
}
