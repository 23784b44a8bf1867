// Package kfd is the binary interface of Linux's compute driver (/dev/kfd), and of the little of DRM that
// compute programs use. The real backend calls through it and the emulator's server answers through it.
//
// Since a mistake here would pass on both sides, a test compares the package with the kernel's C headers.
// It reads this source: a struct's comment names its C twin, a field's C name is its own in snake case
// unless a tag gives another, and a constant's trailing comment is the C expression that it must equal.
// Pointers are those of a 64-bit process.
package kfd

import (
	"fmt"
	"unsafe"
)

// A Request is an ioctl number: from the top, 2 bits of direction, 14 of size, 8 of type and 8 of number.
type Request uint32

// The directions, as user space sees them.
const (
	in    Request = 1 << 30 // _IOC_WRITE << _IOC_DIRSHIFT
	out   Request = 2 << 30 // _IOC_READ << _IOC_DIRSHIFT
	inOut Request = 3 << 30 // IOC_INOUT
)

// The types of request.
const (
	TypeKFD = 'K' // AMDKFD_IOCTL_BASE
	TypeDRM = 'd' // DRM_IOCTL_BASE
)

// The requests of /dev/kfd. Each takes the struct of its name with Args added.
const (
	GetVersion          = out | Request(unsafe.Sizeof(GetVersionArgs{}))<<16 | TypeKFD<<8 | 0x01            // AMDKFD_IOC_GET_VERSION
	CreateQueue         = inOut | Request(unsafe.Sizeof(CreateQueueArgs{}))<<16 | TypeKFD<<8 | 0x02         // AMDKFD_IOC_CREATE_QUEUE
	DestroyQueue        = inOut | Request(unsafe.Sizeof(DestroyQueueArgs{}))<<16 | TypeKFD<<8 | 0x03        // AMDKFD_IOC_DESTROY_QUEUE
	SetMemoryPolicy     = in | Request(unsafe.Sizeof(SetMemoryPolicyArgs{}))<<16 | TypeKFD<<8 | 0x04        // AMDKFD_IOC_SET_MEMORY_POLICY
	GetClockCounters    = inOut | Request(unsafe.Sizeof(GetClockCountersArgs{}))<<16 | TypeKFD<<8 | 0x05    // AMDKFD_IOC_GET_CLOCK_COUNTERS
	UpdateQueue         = in | Request(unsafe.Sizeof(UpdateQueueArgs{}))<<16 | TypeKFD<<8 | 0x07            // AMDKFD_IOC_UPDATE_QUEUE
	CreateEvent         = inOut | Request(unsafe.Sizeof(CreateEventArgs{}))<<16 | TypeKFD<<8 | 0x08         // AMDKFD_IOC_CREATE_EVENT
	DestroyEvent        = in | Request(unsafe.Sizeof(DestroyEventArgs{}))<<16 | TypeKFD<<8 | 0x09           // AMDKFD_IOC_DESTROY_EVENT
	SetEvent            = in | Request(unsafe.Sizeof(SetEventArgs{}))<<16 | TypeKFD<<8 | 0x0a               // AMDKFD_IOC_SET_EVENT
	ResetEvent          = in | Request(unsafe.Sizeof(ResetEventArgs{}))<<16 | TypeKFD<<8 | 0x0b             // AMDKFD_IOC_RESET_EVENT
	WaitEvents          = inOut | Request(unsafe.Sizeof(WaitEventsArgs{}))<<16 | TypeKFD<<8 | 0x0c          // AMDKFD_IOC_WAIT_EVENTS
	SetScratchBackingVA = inOut | Request(unsafe.Sizeof(SetScratchBackingVAArgs{}))<<16 | TypeKFD<<8 | 0x11 // AMDKFD_IOC_SET_SCRATCH_BACKING_VA
	GetTileConfig       = inOut | Request(unsafe.Sizeof(GetTileConfigArgs{}))<<16 | TypeKFD<<8 | 0x12       // AMDKFD_IOC_GET_TILE_CONFIG
	SetTrapHandler      = in | Request(unsafe.Sizeof(SetTrapHandlerArgs{}))<<16 | TypeKFD<<8 | 0x13         // AMDKFD_IOC_SET_TRAP_HANDLER
	GetProcessApertures = inOut | Request(unsafe.Sizeof(GetProcessAperturesArgs{}))<<16 | TypeKFD<<8 | 0x14 // AMDKFD_IOC_GET_PROCESS_APERTURES_NEW
	AcquireVM           = in | Request(unsafe.Sizeof(AcquireVMArgs{}))<<16 | TypeKFD<<8 | 0x15              // AMDKFD_IOC_ACQUIRE_VM
	AllocMemory         = inOut | Request(unsafe.Sizeof(AllocMemoryArgs{}))<<16 | TypeKFD<<8 | 0x16         // AMDKFD_IOC_ALLOC_MEMORY_OF_GPU
	FreeMemory          = in | Request(unsafe.Sizeof(FreeMemoryArgs{}))<<16 | TypeKFD<<8 | 0x17             // AMDKFD_IOC_FREE_MEMORY_OF_GPU
	MapMemory           = inOut | Request(unsafe.Sizeof(MapMemoryArgs{}))<<16 | TypeKFD<<8 | 0x18           // AMDKFD_IOC_MAP_MEMORY_TO_GPU
	UnmapMemory         = inOut | Request(unsafe.Sizeof(UnmapMemoryArgs{}))<<16 | TypeKFD<<8 | 0x19         // AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU
	SetCUMask           = in | Request(unsafe.Sizeof(SetCUMaskArgs{}))<<16 | TypeKFD<<8 | 0x1a              // AMDKFD_IOC_SET_CU_MASK
	GetQueueWaveState   = inOut | Request(unsafe.Sizeof(GetQueueWaveStateArgs{}))<<16 | TypeKFD<<8 | 0x1b   // AMDKFD_IOC_GET_QUEUE_WAVE_STATE
	GetDMABufInfo       = inOut | Request(unsafe.Sizeof(GetDMABufInfoArgs{}))<<16 | TypeKFD<<8 | 0x1c       // AMDKFD_IOC_GET_DMABUF_INFO
	ImportDMABuf        = inOut | Request(unsafe.Sizeof(ImportDMABufArgs{}))<<16 | TypeKFD<<8 | 0x1d        // AMDKFD_IOC_IMPORT_DMABUF
	AllocQueueGWS       = inOut | Request(unsafe.Sizeof(AllocQueueGWSArgs{}))<<16 | TypeKFD<<8 | 0x1e       // AMDKFD_IOC_ALLOC_QUEUE_GWS
	SMIEvents           = inOut | Request(unsafe.Sizeof(SMIEventsArgs{}))<<16 | TypeKFD<<8 | 0x1f           // AMDKFD_IOC_SMI_EVENTS
	SVM                 = inOut | Request(unsafe.Sizeof(SVMArgs{}))<<16 | TypeKFD<<8 | 0x20                 // AMDKFD_IOC_SVM
	SetXNACKMode        = inOut | Request(unsafe.Sizeof(SetXNACKModeArgs{}))<<16 | TypeKFD<<8 | 0x21        // AMDKFD_IOC_SET_XNACK_MODE
	AvailableMemory     = inOut | Request(unsafe.Sizeof(AvailableMemoryArgs{}))<<16 | TypeKFD<<8 | 0x23     // AMDKFD_IOC_AVAILABLE_MEMORY
	ExportDMABuf        = inOut | Request(unsafe.Sizeof(ExportDMABufArgs{}))<<16 | TypeKFD<<8 | 0x24        // AMDKFD_IOC_EXPORT_DMABUF
	RuntimeEnable       = inOut | Request(unsafe.Sizeof(RuntimeEnableArgs{}))<<16 | TypeKFD<<8 | 0x25       // AMDKFD_IOC_RUNTIME_ENABLE
	DebugTrap           = inOut | Request(unsafe.Sizeof(DebugTrapArgs{}))<<16 | TypeKFD<<8 | 0x26           // AMDKFD_IOC_DBG_TRAP
	Profiler            = inOut | Request(unsafe.Sizeof(ProfilerArgs{}))<<16 | TypeKFD<<8 | 0x28            // AMDKFD_IOC_PROFILER
)

// Requests of /dev/kfd that are known by name only.
const (
	getOldApertures = out | 400<<16 | TypeKFD<<8 | 0x06  // AMDKFD_IOC_GET_PROCESS_APERTURES
	criuOp          = inOut | 56<<16 | TypeKFD<<8 | 0x22 // AMDKFD_IOC_CRIU_OP
)

// CreateProcess turns a freshly opened /dev/kfd into a secondary context, which has its own VMs, queues
// and events, and ends when the file is closed. It has no argument.
const CreateProcess Request = TypeKFD<<8 | 0x27 // AMDKFD_IOC_CREATE_PROCESS

// The requests of a render node.
const (
	DRMVersion         = inOut | Request(unsafe.Sizeof(DRMVersionArgs{}))<<16 | TypeDRM<<8            // DRM_IOCTL_VERSION
	DRMGetClient       = inOut | Request(unsafe.Sizeof(DRMGetClientArgs{}))<<16 | TypeDRM<<8 | 0x05   // DRM_IOCTL_GET_CLIENT
	DRMGemClose        = in | Request(unsafe.Sizeof(DRMGemCloseArgs{}))<<16 | TypeDRM<<8 | 0x09       // DRM_IOCTL_GEM_CLOSE
	DRMGetCap          = inOut | Request(unsafe.Sizeof(DRMGetCapArgs{}))<<16 | TypeDRM<<8 | 0x0c      // DRM_IOCTL_GET_CAP
	DRMPrimeHandleToFD = inOut | Request(unsafe.Sizeof(DRMPrimeArgs{}))<<16 | TypeDRM<<8 | 0x2d       // DRM_IOCTL_PRIME_HANDLE_TO_FD
	DRMPrimeFDToHandle = inOut | Request(unsafe.Sizeof(DRMPrimeArgs{}))<<16 | TypeDRM<<8 | 0x2e       // DRM_IOCTL_PRIME_FD_TO_HANDLE
	DRMGemMmap         = inOut | Request(unsafe.Sizeof(DRMGemMmapArgs{}))<<16 | TypeDRM<<8 | 0x41     // DRM_IOCTL_AMDGPU_GEM_MMAP
	DRMGemVA           = in | Request(unsafe.Sizeof(DRMGemVAArgs{}))<<16 | TypeDRM<<8 | 0x48          // DRM_IOCTL_AMDGPU_GEM_VA
	DRMInfo            = in | Request(unsafe.Sizeof(DRMInfoArgs{}))<<16 | TypeDRM<<8 | 0x45           // DRM_IOCTL_AMDGPU_INFO
	DRMGemMetadata     = inOut | Request(unsafe.Sizeof(DRMGemMetadataArgs{}))<<16 | TypeDRM<<8 | 0x46 // DRM_IOCTL_AMDGPU_GEM_METADATA
	DRMGemOp           = inOut | Request(unsafe.Sizeof(DRMGemOpArgs{}))<<16 | TypeDRM<<8 | 0x50       // DRM_IOCTL_AMDGPU_GEM_OP

	DRMSyncCreate         = inOut | Request(unsafe.Sizeof(DRMSyncCreateArgs{}))<<16 | TypeDRM<<8 | 0xbf       // DRM_IOCTL_SYNCOBJ_CREATE
	DRMSyncDestroy        = inOut | Request(unsafe.Sizeof(DRMSyncDestroyArgs{}))<<16 | TypeDRM<<8 | 0xc0      // DRM_IOCTL_SYNCOBJ_DESTROY
	DRMSyncExport         = inOut | Request(unsafe.Sizeof(DRMSyncFileArgs{}))<<16 | TypeDRM<<8 | 0xc1         // DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD
	DRMSyncImport         = inOut | Request(unsafe.Sizeof(DRMSyncFileArgs{}))<<16 | TypeDRM<<8 | 0xc2         // DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE
	DRMSyncWait           = inOut | Request(unsafe.Sizeof(DRMSyncWaitArgs{}))<<16 | TypeDRM<<8 | 0xc3         // DRM_IOCTL_SYNCOBJ_WAIT
	DRMSyncReset          = inOut | Request(unsafe.Sizeof(DRMSyncArrayArgs{}))<<16 | TypeDRM<<8 | 0xc4        // DRM_IOCTL_SYNCOBJ_RESET
	DRMSyncSignal         = inOut | Request(unsafe.Sizeof(DRMSyncArrayArgs{}))<<16 | TypeDRM<<8 | 0xc5        // DRM_IOCTL_SYNCOBJ_SIGNAL
	DRMSyncTimelineWait   = inOut | Request(unsafe.Sizeof(DRMSyncTimelineWaitArgs{}))<<16 | TypeDRM<<8 | 0xca // DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT
	DRMSyncQuery          = inOut | Request(unsafe.Sizeof(DRMSyncTimelineArgs{}))<<16 | TypeDRM<<8 | 0xcb     // DRM_IOCTL_SYNCOBJ_QUERY
	DRMSyncTransfer       = inOut | Request(unsafe.Sizeof(DRMSyncTransferArgs{}))<<16 | TypeDRM<<8 | 0xcc     // DRM_IOCTL_SYNCOBJ_TRANSFER
	DRMSyncTimelineSignal = inOut | Request(unsafe.Sizeof(DRMSyncTimelineArgs{}))<<16 | TypeDRM<<8 | 0xcd     // DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL
)

// Type is [TypeKFD], [TypeDRM] or that of another driver.
func (r Request) Type() byte { return byte(r >> 8) }

// Number tells the requests of one type apart.
func (r Request) Number() byte { return byte(r) }

// Size is that of the caller's argument, which depends on the age of the caller's headers.
func (r Request) Size() int { return int(r >> 16 & 0x3fff) }

// In reports whether the driver reads the argument.
func (r Request) In() bool { return r&in != 0 }

// Out reports whether the driver writes the argument back.
func (r Request) Out() bool { return r&out != 0 }

// Canonical is the constant of this package with r's type and number, which are all that Linux goes by.
// It is r itself if there is none.
func (r Request) Canonical() Request {
	for _, known := range requestNames {
		if uint16(known.request) == uint16(r) {
			return known.request
		}
	}
	return r
}

// String is the request's name in C, without its prefix.
func (r Request) String() string {
	for _, known := range requestNames {
		if uint16(known.request) == uint16(r) {
			return known.name
		}
	}
	return fmt.Sprintf("ioctl %q %#02x", r.Type(), r.Number())
}

var requestNames = [...]struct {
	request Request
	name    string
}{
	{GetVersion, "GET_VERSION"},
	{CreateQueue, "CREATE_QUEUE"},
	{DestroyQueue, "DESTROY_QUEUE"},
	{SetMemoryPolicy, "SET_MEMORY_POLICY"},
	{GetClockCounters, "GET_CLOCK_COUNTERS"},
	{UpdateQueue, "UPDATE_QUEUE"},
	{CreateEvent, "CREATE_EVENT"},
	{DestroyEvent, "DESTROY_EVENT"},
	{SetEvent, "SET_EVENT"},
	{ResetEvent, "RESET_EVENT"},
	{WaitEvents, "WAIT_EVENTS"},
	{SetScratchBackingVA, "SET_SCRATCH_BACKING_VA"},
	{GetTileConfig, "GET_TILE_CONFIG"},
	{SetTrapHandler, "SET_TRAP_HANDLER"},
	{GetProcessApertures, "GET_PROCESS_APERTURES_NEW"},
	{AcquireVM, "ACQUIRE_VM"},
	{AllocMemory, "ALLOC_MEMORY_OF_GPU"},
	{FreeMemory, "FREE_MEMORY_OF_GPU"},
	{MapMemory, "MAP_MEMORY_TO_GPU"},
	{UnmapMemory, "UNMAP_MEMORY_FROM_GPU"},
	{SetCUMask, "SET_CU_MASK"},
	{GetQueueWaveState, "GET_QUEUE_WAVE_STATE"},
	{GetDMABufInfo, "GET_DMABUF_INFO"},
	{ImportDMABuf, "IMPORT_DMABUF"},
	{AllocQueueGWS, "ALLOC_QUEUE_GWS"},
	{SMIEvents, "SMI_EVENTS"},
	{SVM, "SVM"},
	{SetXNACKMode, "SET_XNACK_MODE"},
	{AvailableMemory, "AVAILABLE_MEMORY"},
	{ExportDMABuf, "EXPORT_DMABUF"},
	{RuntimeEnable, "RUNTIME_ENABLE"},
	{Profiler, "PROFILER"},
	{getOldApertures, "GET_PROCESS_APERTURES"},
	{criuOp, "CRIU_OP"},
	{DebugTrap, "DBG_TRAP"},
	{CreateProcess, "CREATE_PROCESS"},
	{DRMVersion, "DRM_VERSION"},
	{DRMGetClient, "DRM_GET_CLIENT"},
	{DRMGemClose, "DRM_GEM_CLOSE"},
	{DRMGetCap, "DRM_GET_CAP"},
	{DRMPrimeHandleToFD, "DRM_PRIME_HANDLE_TO_FD"},
	{DRMPrimeFDToHandle, "DRM_PRIME_FD_TO_HANDLE"},
	{DRMGemMmap, "DRM_AMDGPU_GEM_MMAP"},
	{DRMGemVA, "DRM_AMDGPU_GEM_VA"},
	{DRMInfo, "DRM_AMDGPU_INFO"},
	{DRMGemMetadata, "DRM_AMDGPU_GEM_METADATA"},
	{DRMGemOp, "DRM_AMDGPU_GEM_OP"},
	{DRMSyncCreate, "DRM_SYNCOBJ_CREATE"},
	{DRMSyncDestroy, "DRM_SYNCOBJ_DESTROY"},
	{DRMSyncExport, "DRM_SYNCOBJ_HANDLE_TO_FD"},
	{DRMSyncImport, "DRM_SYNCOBJ_FD_TO_HANDLE"},
	{DRMSyncWait, "DRM_SYNCOBJ_WAIT"},
	{DRMSyncReset, "DRM_SYNCOBJ_RESET"},
	{DRMSyncSignal, "DRM_SYNCOBJ_SIGNAL"},
	{DRMSyncTimelineWait, "DRM_SYNCOBJ_TIMELINE_WAIT"},
	{DRMSyncQuery, "DRM_SYNCOBJ_QUERY"},
	{DRMSyncTransfer, "DRM_SYNCOBJ_TRANSFER"},
	{DRMSyncTimelineSignal, "DRM_SYNCOBJ_TIMELINE_SIGNAL"},
}

// Bytes is the memory of one of this package's structs, or of an integer, as the driver sees it.
func Bytes[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// SliceBytes is [Bytes] for an array that a request points to.
func SliceBytes[T any](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(one))
}
