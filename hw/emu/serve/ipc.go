//go:build linux && (amd64 || arm64)

package serve

import (
	"crypto/rand"
	"structs"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// Only AMD's own build of the driver has these requests, and ROCm 5 has no other way to share memory.
const (
	ipcImport = 3<<30 | kfd.Request(unsafe.Sizeof(ipcImportArgs{}))<<16 | kfd.TypeKFD<<8 | 0x80
	ipcExport = 3<<30 | kfd.Request(unsafe.Sizeof(ipcExportArgs{}))<<16 | kfd.TypeKFD<<8 | 0x81
)

// An ipcName is random. Whoever knows it may import the buffer, for as long as any process has that.
type ipcName [16]byte

// ipcExportArgs is libhsakmt's struct kfd_ioctl_ipc_export_handle_args.
type ipcExportArgs struct {
	_      structs.HostLayout
	Handle kfd.Handle
	Name   ipcName
	GPU    hw.GPUID
	Flags  uint32 // the library's own
}

// ipcImportArgs is libhsakmt's struct kfd_ioctl_ipc_import_handle_args.
type ipcImportArgs struct {
	_          structs.HostLayout
	Handle     kfd.Handle
	Addr       hw.Addr
	MmapOffset uint64
	Name       ipcName
	GPU        hw.GPUID
	Flags      uint32
}

type ipcShare struct {
	name    ipcName
	backing *backing
	object  *driver.Object
	flags   uint32
}

func (r *request) exportIPC(args *ipcExportArgs) error {
	object, err := r.context.Export(args.Handle)
	if err != nil {
		return err
	}
	defer object.Release()
	b := r.context.backings[args.Handle]
	if b.share == nil {
		b.share = &ipcShare{backing: b, object: object, flags: args.Flags}
		rand.Read(b.share.name[:])
		r.shares[b.share.name] = b.share
	}
	args.Name = b.share.name
	return nil
}

func (r *request) importIPC(args *ipcImportArgs) (err error) {
	share := r.shares[args.Name]
	if share == nil {
		return driver.Invalid("no buffer is shared by that name")
	}
	if args.Handle, err = r.context.Import(share.object, args.GPU, args.Addr, r.context.forget); err != nil {
		return err
	}
	b := share.backing
	r.context.backings[args.Handle], args.MmapOffset, args.Flags = b, 0, share.flags
	// libhsakmt maps any offset but zero at once, and only then notes whose memory it is.
	if b.store == r.context.vms[args.GPU].store && !b.moved {
		args.MmapOffset = b.offset
	}
	return nil
}
