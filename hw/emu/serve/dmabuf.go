//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A dma-buf is a memfd of its buffer's size. At first it is only a name: GPUs share the pages where they
// are. Two files cannot hold the same pages, so they move into it when a client first maps it.

func (r *request) exportDMABuf(args *kfd.ExportDMABufArgs) error {
	fd, err := r.export(r.context, args.Handle, args.Flags&unix.O_CLOEXEC != 0)
	args.FD = uint32(fd)
	return err
}

// export gives the caller a descriptor of a buffer's dma-buf.
func (r *request) export(c *kfdContext, handle kfd.Handle, closeOnExec bool) (theirs int, err error) {
	object, err := c.Export(handle)
	if err != nil {
		return 0, err
	}
	b := c.backings[handle]
	if b.object == nil {
		b.object = object
	} else {
		object.Release()
	}
	if b.dmabuf == nil {
		create := func() (int, error) { return unix.MemfdCreate("dmabuf", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING) }
		if b.dmabuf, err = r.newFile(create, object.Size); err != nil {
			b.unexport()
			return 0, err
		}
		b.dmabuf.dmabuf, b.dmabuf.closed = b, b.unexport
	}
	access := unix.O_RDONLY
	if object.Flags&kfd.AllocWritable != 0 {
		access = unix.O_RDWR
	}
	err = b.dmabuf.lend(access, func(fd int) (err error) {
		theirs, err = r.call.Give(fd, closeOnExec)
		return err
	})
	if !b.dmabuf.lent {
		b.unexport()
	}
	return theirs, err
}

func (b *backing) unexport() {
	object := b.object
	b.object = nil
	object.Release()
}

func (r *request) dmabufOf(fd uint32) (*backing, error) {
	f, err := r.fileOf(fd)
	if err != nil {
		return nil, err
	}
	if f.dmabuf == nil || f.dmabuf.object == nil {
		return nil, driver.Invalid("descriptor %d is not a dma-buf of this machine", fd)
	}
	return f.dmabuf, nil
}

func (r *request) getDMABufInfo(args *kfd.GetDMABufInfoArgs) error {
	b, err := r.dmabufOf(args.FD)
	if err != nil {
		return err
	}
	metadata, room := b.attributes.metadata, args.MetadataSize
	args.Size = b.object.Size
	args.MetadataSize = uint32(len(metadata))
	if args.MetadataPtr != 0 {
		if room < args.MetadataSize {
			return driver.Invalid("room for %d of %d bytes of metadata", room, len(metadata))
		}
		if err := r.write(args.MetadataPtr, metadata); err != nil {
			return err
		}
	}
	args.GPU, args.Flags = b.object.GPU, kfd.AllocGTT
	if b.attributes.domains&kfd.DomainVRAM != 0 {
		args.Flags = kfd.AllocVRAM
	}
	if b.attributes.flags&kfd.GemHostAccess != 0 {
		args.Flags |= kfd.AllocPublic
	}
	return nil
}

func (r *request) importDMABuf(args *kfd.ImportDMABufArgs) error {
	b, err := r.dmabufOf(args.FD)
	if err != nil {
		return err
	}
	if args.Handle, err = r.context.Import(b.object, args.GPU, args.Addr, r.context.forget); err == nil {
		r.context.backings[args.Handle] = b
	}
	return err
}

func (s *server) mapDMABuf(call *intercept.Call, b *backing, size uint64) (err error) {
	switch whole := uint64(len(b.data)); {
	case call.Offset > whole || size > whole-call.Offset:
		return driver.Invalid("the dma-buf has %d bytes", whole)
	case b.moved:
		return nil
	case slices.ContainsFunc(b.mappers, func(pid int) bool { return b.mappedBy(pid, call, size) }):
		s.diagnose("a dma-buf cannot be mapped while a process maps the buffer through the render node; the program gets ENODEV")
		return unix.ENODEV
	}
	s.machine.Paused(func() { err = b.move() })
	return err
}

// mappedBy reports whether a process has a usable view that a move would leave stale. One that this very call
// replaces does not count.
func (b *backing) mappedBy(pid int, call *intercept.Call, size uint64) bool {
	caller, _ := call.Process() // zero for one that is gone
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(maps)) {
		var start, end, offset, inode uint64
		var access, device string
		_, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &start, &end, &access, &offset, &device, &inode)
		if err != nil || inode != b.store.file.id.Inode || access == "---s" {
			continue
		}
		// Linux merges neighbouring mappings, so the line may cover other buffers too.
		from, to := max(offset, b.offset), min(offset+end-start, b.offset+uint64(len(b.data)))
		addr := start + from - offset
		replaced := caller == pid && call.Flags&unix.MAP_FIXED != 0 && call.Buffer <= addr && addr+to-from <= call.Buffer+size
		if from < to && !replaced {
			return true
		}
	}
	return false
}

// move copies the pages that exist, and puts the dma-buf under the server's own view.
func (b *backing) move() error {
	for from, to := range b.store.file.extents(b.offset, uint64(len(b.data))) {
		for from < to {
			n, err := unix.Pwrite(b.dmabuf.fd, b.data[from:to], int64(from))
			if err != nil {
				return os.NewSyscallError("copying to a dma-buf", err)
			}
			from += uint64(n)
		}
	}
	if err := b.show(b.dmabuf.fd, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	b.store.file.discard(b.offset, uint64(len(b.data)))
	b.moved = true
	return nil
}

// show puts another file under the server's view of the buffer.
func (b *backing) show(fd, access, flags int) error {
	_, err := unix.MmapPtr(fd, 0, unsafe.Pointer(&b.data[0]), uintptr(len(b.data)), access, flags|unix.MAP_FIXED|unix.MAP_NORESERVE)
	return os.NewSyscallError("mmap", err)
}
