package kfd

import (
	"structs"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
)

// SVMArgs is struct kfd_ioctl_svm_args. Its attributes follow it.
type SVMArgs struct {
	_          structs.HostLayout
	StartAddr  hw.Addr
	Size       uint64
	Op         SVMOp
	Attributes uint32 `c:"nattr"`
}

// An SVMOp is what an [SVM] request does with its attributes.
type SVMOp uint32

// The operations.
const (
	SVMSet SVMOp = 0 // KFD_IOCTL_SVM_OP_SET_ATTR
	SVMGet SVMOp = 1 // KFD_IOCTL_SVM_OP_GET_ATTR
)

// SVMAttribute is struct kfd_ioctl_svm_attribute.
type SVMAttribute struct {
	_     structs.HostLayout
	Type  SVMType
	Value uint32
}

// An SVMType says what an attribute's value is.
type SVMType uint32

// The types. The first five take a GPU's id, or the first two a location.
const (
	SVMPreferredLocation SVMType = 0 // KFD_IOCTL_SVM_ATTR_PREFERRED_LOC
	SVMPrefetchLocation  SVMType = 1 // KFD_IOCTL_SVM_ATTR_PREFETCH_LOC
	SVMAccess            SVMType = 2 // KFD_IOCTL_SVM_ATTR_ACCESS
	SVMAccessInPlace     SVMType = 3 // KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE
	SVMNoAccess          SVMType = 4 // KFD_IOCTL_SVM_ATTR_NO_ACCESS
	SVMSetFlags          SVMType = 5 // KFD_IOCTL_SVM_ATTR_SET_FLAGS
	SVMClearFlags        SVMType = 6 // KFD_IOCTL_SVM_ATTR_CLR_FLAGS
	SVMGranularity       SVMType = 7 // KFD_IOCTL_SVM_ATTR_GRANULARITY
)

// The locations that are no GPU.
const (
	SVMSystemMemory = 0          // KFD_IOCTL_SVM_LOCATION_SYSMEM
	SVMUndefined    = 0xffffffff // KFD_IOCTL_SVM_LOCATION_UNDEFINED
)

// The flags of a range.
const (
	SVMHostAccess   = 0x01 // KFD_IOCTL_SVM_FLAG_HOST_ACCESS
	SVMCoherent     = 0x02 // KFD_IOCTL_SVM_FLAG_COHERENT
	SVMReadOnly     = 0x08 // KFD_IOCTL_SVM_FLAG_GPU_RO
	SVMExecutable   = 0x10 // KFD_IOCTL_SVM_FLAG_GPU_EXEC
	SVMReadMostly   = 0x20 // KFD_IOCTL_SVM_FLAG_GPU_READ_MOSTLY
	SVMAlwaysMapped = 0x40 // KFD_IOCTL_SVM_FLAG_GPU_ALWAYS_MAPPED
)

// SVMRequest is [SVM] with the size of so many attributes.
func SVMRequest(attributes int) Request {
	return SVM + Request(uintptr(attributes)*unsafe.Sizeof(SVMAttribute{}))<<16
}
