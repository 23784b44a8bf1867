package kfd

import (
	"structs"

	"github.com/pumice-gpu/pumice/hw"
)

// A QueueType is the engine and packet format of a queue.
type QueueType uint32

// The types of queue.
const (
	QueuePM4          QueueType = 0 // KFD_IOC_QUEUE_TYPE_COMPUTE
	QueueSDMA         QueueType = 1 // KFD_IOC_QUEUE_TYPE_SDMA
	QueueAQL          QueueType = 2 // KFD_IOC_QUEUE_TYPE_COMPUTE_AQL
	QueueSDMAXGMI     QueueType = 3 // KFD_IOC_QUEUE_TYPE_SDMA_XGMI
	QueueSDMAByEngine QueueType = 4 // KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID
)

// The limits of a queue.
const (
	MaxQueuePercentage = 100  // KFD_MAX_QUEUE_PERCENTAGE
	MaxQueuePriority   = 15   // KFD_MAX_QUEUE_PRIORITY
	MinRingSize        = 1024 // KFD_MIN_QUEUE_RING_SIZE
)

// Sizes on gfx9 and newer.
const (
	DoorbellPageSize = 8192 // private to the driver
	EOPBufferSize    = 4096 // private to the driver
)

// A QueueID names a queue to the driver.
type QueueID uint32

// CreateQueueArgs is struct kfd_ioctl_create_queue_args.
type CreateQueueArgs struct {
	_                structs.HostLayout
	Ring             hw.Addr `c:"ring_base_address"`
	WritePointer     hw.Addr `c:"write_pointer_address"`
	ReadPointer      hw.Addr `c:"read_pointer_address"`
	DoorbellOffset   uint64  // the doorbell page's mmap offset, plus the doorbell's place in that page
	RingSize         uint32
	GPU              hw.GPUID  `c:"gpu_id"`
	Type             QueueType `c:"queue_type"`
	Percentage       uint32    `c:"queue_percentage"`
	Priority         uint32    `c:"queue_priority"`
	Queue            QueueID   `c:"queue_id"`
	EOPBuffer        hw.Addr   `c:"eop_buffer_address"`
	EOPBufferSize    uint64
	SaveArea         hw.Addr `c:"ctx_save_restore_address"`
	SaveAreaSize     uint32  `c:"ctx_save_restore_size"` // per XCC
	ControlStackSize uint32  `c:"ctl_stack_size"`
	SDMAEngine       uint32  `c:"sdma_engine_id"`
	MetadataRingSize uint32  // of the ring that follows an AQL ring in its buffer; from version 1.22
}

// DestroyQueueArgs is struct kfd_ioctl_destroy_queue_args.
type DestroyQueueArgs struct {
	_     structs.HostLayout
	Queue QueueID `c:"queue_id"`
	_     uint32
}

// UpdateQueueArgs is struct kfd_ioctl_update_queue_args.
type UpdateQueueArgs struct {
	_          structs.HostLayout
	Ring       hw.Addr `c:"ring_base_address"`
	Queue      QueueID `c:"queue_id"`
	RingSize   uint32
	Percentage uint32 `c:"queue_percentage"`
	Priority   uint32 `c:"queue_priority"`
}

// SetCUMaskArgs is struct kfd_ioctl_set_cu_mask_args.
type SetCUMaskArgs struct {
	_     structs.HostLayout
	Queue QueueID `c:"queue_id"`
	Bits  uint32  `c:"num_cu_mask"` // a multiple of 32
	Mask  Pointer `c:"cu_mask_ptr"`
}

// GetQueueWaveStateArgs is struct kfd_ioctl_get_queue_wave_state_args.
type GetQueueWaveStateArgs struct {
	_                structs.HostLayout
	ControlStack     Pointer `c:"ctl_stack_address"`
	ControlStackUsed uint32  `c:"ctl_stack_used_size"`
	SaveAreaUsed     uint32  `c:"save_area_used_size"`
	Queue            QueueID `c:"queue_id"`
	_                uint32
}

// AllocQueueGWSArgs is struct kfd_ioctl_alloc_queue_gws_args.
type AllocQueueGWSArgs struct {
	_                structs.HostLayout
	Queue            QueueID `c:"queue_id"`
	NumGWS, FirstGWS uint32
	_                uint32
}

// Exceptions are the reasons for which a queue stopped. The driver stores them where the header of the
// context-save area points.
type Exceptions uint64

// The exceptions of a queue.
const (
	WaveAbort               Exceptions = 1 << 0  // KFD_EC_MASK(EC_QUEUE_WAVE_ABORT)
	WaveTrap                Exceptions = 1 << 1  // KFD_EC_MASK(EC_QUEUE_WAVE_TRAP)
	WaveMathError           Exceptions = 1 << 2  // KFD_EC_MASK(EC_QUEUE_WAVE_MATH_ERROR)
	WaveIllegalInstruction  Exceptions = 1 << 3  // KFD_EC_MASK(EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION)
	WaveMemoryViolation     Exceptions = 1 << 4  // KFD_EC_MASK(EC_QUEUE_WAVE_MEMORY_VIOLATION)
	WaveApertureViolation   Exceptions = 1 << 5  // KFD_EC_MASK(EC_QUEUE_WAVE_APERTURE_VIOLATION)
	PacketDimensions        Exceptions = 1 << 15 // KFD_EC_MASK(EC_QUEUE_PACKET_DISPATCH_DIM_INVALID)
	PacketLDSSize           Exceptions = 1 << 16 // KFD_EC_MASK(EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID)
	PacketCode              Exceptions = 1 << 17 // KFD_EC_MASK(EC_QUEUE_PACKET_DISPATCH_CODE_INVALID)
	PacketUnsupported       Exceptions = 1 << 19 // KFD_EC_MASK(EC_QUEUE_PACKET_UNSUPPORTED)
	PacketWorkgroupSize     Exceptions = 1 << 20 // KFD_EC_MASK(EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID)
	PacketRegisters         Exceptions = 1 << 21 // KFD_EC_MASK(EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID)
	PacketVendorUnsupported Exceptions = 1 << 22 // KFD_EC_MASK(EC_QUEUE_PACKET_VENDOR_UNSUPPORTED)
	PreemptionError         Exceptions = 1 << 29 // KFD_EC_MASK(EC_QUEUE_PREEMPTION_ERROR)
)
