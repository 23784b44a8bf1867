package kfd

import (
	"structs"

	"github.com/pumice-gpu/pumice/hw"
)

// AllocFlags hold one kind of memory and any attributes.
type AllocFlags uint32

// The kinds of memory.
const (
	AllocVRAM      AllocFlags = 1 << 0 // KFD_IOC_ALLOC_MEM_FLAGS_VRAM
	AllocGTT       AllocFlags = 1 << 1 // KFD_IOC_ALLOC_MEM_FLAGS_GTT
	AllocUserPtr   AllocFlags = 1 << 2 // KFD_IOC_ALLOC_MEM_FLAGS_USERPTR
	AllocDoorbell  AllocFlags = 1 << 3 // KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL
	AllocMMIORemap AllocFlags = 1 << 4 // KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP
)

// The attributes of memory.
const (
	AllocWritable     AllocFlags = 1 << 31 // KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE
	AllocExecutable   AllocFlags = 1 << 30 // KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE
	AllocPublic       AllocFlags = 1 << 29 // KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC
	AllocNoSubstitute AllocFlags = 1 << 28 // KFD_IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE
	AllocAQLQueueMem  AllocFlags = 1 << 27 // KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM
	AllocCoherent     AllocFlags = 1 << 26 // KFD_IOC_ALLOC_MEM_FLAGS_COHERENT
	AllocUncached     AllocFlags = 1 << 25 // KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED
	AllocExtCoherent  AllocFlags = 1 << 24 // KFD_IOC_ALLOC_MEM_FLAGS_EXT_COHERENT
	AllocContiguous   AllocFlags = 1 << 23 // KFD_IOC_ALLOC_MEM_FLAGS_CONTIGUOUS
)

// The registers of an [AllocMMIORemap] page, as byte offsets.
const (
	HDPMemFlush = 0 // KFD_MMIO_REMAP_HDP_MEM_FLUSH_CNTL
	HDPRegFlush = 4 // KFD_MMIO_REMAP_HDP_REG_FLUSH_CNTL
)

// A Handle names a buffer to the driver.
type Handle uint64

// AllocMemoryArgs is struct kfd_ioctl_alloc_memory_of_gpu_args.
type AllocMemoryArgs struct {
	_          structs.HostLayout
	Addr       hw.Addr `c:"va_addr"`
	Size       uint64
	Handle     Handle
	MmapOffset uint64   // out; for AllocUserPtr, in: the host's address
	GPU        hw.GPUID `c:"gpu_id"`
	Flags      AllocFlags
}

// FreeMemoryArgs is struct kfd_ioctl_free_memory_of_gpu_args.
type FreeMemoryArgs struct {
	_      structs.HostLayout
	Handle Handle
}

// MapMemoryArgs is struct kfd_ioctl_map_memory_to_gpu_args.
type MapMemoryArgs struct {
	_      structs.HostLayout
	Handle Handle
	GPUs   Pointer `c:"device_ids_array_ptr"`
	Count  uint32  `c:"n_devices"`
	Done   uint32  `c:"n_success"` // in and out, so that an interrupted call resumes
}

// UnmapMemoryArgs is struct kfd_ioctl_unmap_memory_from_gpu_args.
type UnmapMemoryArgs MapMemoryArgs

// AvailableMemoryArgs is struct kfd_ioctl_get_available_memory_args.
type AvailableMemoryArgs struct {
	_         structs.HostLayout
	Available uint64
	GPU       hw.GPUID `c:"gpu_id"`
	_         uint32
}

// GetDMABufInfoArgs is struct kfd_ioctl_get_dmabuf_info_args.
type GetDMABufInfoArgs struct {
	_            structs.HostLayout
	Size         uint64
	MetadataPtr  Pointer
	MetadataSize uint32
	GPU          hw.GPUID `c:"gpu_id"`
	Flags        AllocFlags
	FD           uint32 `c:"dmabuf_fd"`
}

// ImportDMABufArgs is struct kfd_ioctl_import_dmabuf_args.
type ImportDMABufArgs struct {
	_      structs.HostLayout
	Addr   hw.Addr `c:"va_addr"`
	Handle Handle
	GPU    hw.GPUID `c:"gpu_id"`
	FD     uint32   `c:"dmabuf_fd"`
}

// ExportDMABufArgs is struct kfd_ioctl_export_dmabuf_args.
type ExportDMABufArgs struct {
	_      structs.HostLayout
	Handle Handle
	Flags  uint32 // of open(2)
	FD     uint32 `c:"dmabuf_fd"`
}
