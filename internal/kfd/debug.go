package kfd

import (
	"structs"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
)

// DebugTrapArgs is struct kfd_ioctl_dbg_trap_args. The operation says which struct the union holds.
type DebugTrapArgs struct {
	_     structs.HostLayout
	PID   uint32
	Op    DebugOp
	Union [3]uint64 `c:"enable"`
}

// DebugArgs views the union as the struct of an operation.
func DebugArgs[T DebugEnable | DebugEvent | DebugOverride | DebugSetting | DebugSuspend | DebugResume | DebugWatch | DebugUnwatch |
	DebugException | DebugSnapshot](args *DebugTrapArgs) *T {
	return (*T)(unsafe.Pointer(&args.Union))
}

// A DebugOp is a request of a debugger.
type DebugOp uint32

// The operations.
const (
	DebugOpEnable         DebugOp = 0  // KFD_IOC_DBG_TRAP_ENABLE
	DebugOpDisable        DebugOp = 1  // KFD_IOC_DBG_TRAP_DISABLE
	DebugOpTellRuntime    DebugOp = 2  // KFD_IOC_DBG_TRAP_SEND_RUNTIME_EVENT
	DebugOpSubscribe      DebugOp = 3  // KFD_IOC_DBG_TRAP_SET_EXCEPTIONS_ENABLED
	DebugOpOverrideTraps  DebugOp = 4  // KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_OVERRIDE
	DebugOpSetLaunchMode  DebugOp = 5  // KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_MODE
	DebugOpSuspend        DebugOp = 6  // KFD_IOC_DBG_TRAP_SUSPEND_QUEUES
	DebugOpResume         DebugOp = 7  // KFD_IOC_DBG_TRAP_RESUME_QUEUES
	DebugOpWatch          DebugOp = 8  // KFD_IOC_DBG_TRAP_SET_NODE_ADDRESS_WATCH
	DebugOpUnwatch        DebugOp = 9  // KFD_IOC_DBG_TRAP_CLEAR_NODE_ADDRESS_WATCH
	DebugOpSetFlags       DebugOp = 10 // KFD_IOC_DBG_TRAP_SET_FLAGS
	DebugOpQueryEvent     DebugOp = 11 // KFD_IOC_DBG_TRAP_QUERY_DEBUG_EVENT
	DebugOpQueryException DebugOp = 12 // KFD_IOC_DBG_TRAP_QUERY_EXCEPTION_INFO
	DebugOpListQueues     DebugOp = 13 // KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT
	DebugOpListDevices    DebugOp = 14 // KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT
)

// DebugEnable is struct kfd_ioctl_dbg_trap_enable_args. Its first field is also all that [DebugOpSubscribe] takes.
type DebugEnable struct {
	_           structs.HostLayout
	Exceptions  Exceptions `c:"exception_mask"`
	Runtime     Pointer    `c:"rinfo_ptr"`
	RuntimeSize uint32     `c:"rinfo_size"`
	NotifyFD    uint32     `c:"dbg_fd"`
}

// DebugEvent is struct kfd_ioctl_dbg_trap_query_debug_event_args. [DebugOpTellRuntime] takes the same.
type DebugEvent struct {
	_          structs.HostLayout
	Exceptions Exceptions `c:"exception_mask"`
	GPU        hw.GPUID   `c:"gpu_id"`
	Queue      QueueID    `c:"queue_id"`
}

// DebugOverride is struct kfd_ioctl_dbg_trap_set_wave_launch_override_args.
type DebugOverride struct {
	_       structs.HostLayout
	Mode    uint32 `c:"override_mode"`
	Enabled uint32 `c:"enable_mask"`
	Wanted  uint32 `c:"support_request_mask"`
	_       uint32
}

// DebugSetting is struct kfd_ioctl_dbg_trap_set_flags_args. [DebugOpSetLaunchMode] takes the same.
type DebugSetting struct {
	_     structs.HostLayout
	Value uint32 `c:"flags"`
	_     uint32
}

// The values of overrides, launch modes and flags.
const (
	OverrideReplace = 1   // KFD_DBG_TRAP_OVERRIDE_REPLACE
	TrapOnWatch     = 128 // KFD_DBG_TRAP_MASK_DBG_ADDRESS_WATCH

	LaunchNormally = 0 // KFD_DBG_TRAP_WAVE_LAUNCH_MODE_NORMAL
	LaunchHalted   = 1 // KFD_DBG_TRAP_WAVE_LAUNCH_MODE_HALT
	LaunchStepping = 3 // KFD_DBG_TRAP_WAVE_LAUNCH_MODE_DEBUG

	PreciseMemory = 1 // KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP
)

// DebugSuspend is struct kfd_ioctl_dbg_trap_suspend_queues_args.
type DebugSuspend struct {
	_           structs.HostLayout
	Cleared     Exceptions `c:"exception_mask"`
	Queues      Pointer    `c:"queue_array_ptr"`
	Count       uint32     `c:"num_queues"`
	GracePeriod uint32
}

// DebugResume is struct kfd_ioctl_dbg_trap_resume_queues_args.
type DebugResume struct {
	_      structs.HostLayout
	Queues Pointer `c:"queue_array_ptr"`
	Count  uint32  `c:"num_queues"`
	_      uint32
}

// QueueInvalid marks the id of a queue that could not be suspended or resumed.
const QueueInvalid QueueID = 1 << 31 // KFD_DBG_QUEUE_INVALID_MASK

// DebugWatch is struct kfd_ioctl_dbg_trap_set_node_address_watch_args.
type DebugWatch struct {
	_    structs.HostLayout
	Addr hw.Addr `c:"address"`
	Mode WatchMode
	Mask uint32
	GPU  hw.GPUID `c:"gpu_id"`
	ID   uint32
}

// A WatchMode says which accesses a watchpoint is for.
type WatchMode uint32

// The modes.
const (
	WatchReads   WatchMode = 0 // KFD_DBG_TRAP_ADDRESS_WATCH_MODE_READ
	WatchWrites  WatchMode = 1 // KFD_DBG_TRAP_ADDRESS_WATCH_MODE_NONREAD
	WatchAtomics WatchMode = 2 // KFD_DBG_TRAP_ADDRESS_WATCH_MODE_ATOMIC
	WatchAll     WatchMode = 3 // KFD_DBG_TRAP_ADDRESS_WATCH_MODE_ALL
)

// DebugUnwatch is struct kfd_ioctl_dbg_trap_clear_node_address_watch_args.
type DebugUnwatch struct {
	_   structs.HostLayout
	GPU hw.GPUID `c:"gpu_id"`
	ID  uint32
}

// DebugException is struct kfd_ioctl_dbg_trap_query_exception_info_args.
type DebugException struct {
	_        structs.HostLayout
	Info     Pointer `c:"info_ptr"`
	InfoSize uint32
	Source   uint32 `c:"source_id"`
	Code     uint32 `c:"exception_code"` // the number of its bit, counted from 1
	Clear    uint32 `c:"clear_exception"`
}

// DebugSnapshot is struct kfd_ioctl_dbg_trap_queue_snapshot_args. [DebugOpListDevices] takes the same.
type DebugSnapshot struct {
	_         structs.HostLayout
	Cleared   Exceptions `c:"exception_mask"`
	Entries   Pointer    `c:"snapshot_buf_ptr"`
	Count     uint32     `c:"num_queues"`
	EntrySize uint32
}

// RuntimeInfo is struct kfd_runtime_info.
type RuntimeInfo struct {
	_         structs.HostLayout
	RDebug    Pointer // to the list of loaded code objects
	State     uint32  `c:"runtime_state"`
	TTMPSetup uint32
}

// RuntimeEnabled is the state of a runtime that has announced itself.
const RuntimeEnabled = 1 // DEBUG_RUNTIME_STATE_ENABLED

// QueueSnapshot is struct kfd_queue_snapshot_entry.
type QueueSnapshot struct {
	_            structs.HostLayout
	Exceptions   Exceptions `c:"exception_status"`
	Ring         hw.Addr    `c:"ring_base_address"`
	WritePointer hw.Addr    `c:"write_pointer_address"`
	ReadPointer  hw.Addr    `c:"read_pointer_address"`
	SaveArea     hw.Addr    `c:"ctx_save_restore_address"`
	Queue        QueueID    `c:"queue_id"`
	GPU          hw.GPUID   `c:"gpu_id"`
	RingSize     uint32
	Type         QueueType `c:"queue_type"`
	SaveAreaSize uint32    `c:"ctx_save_restore_area_size"`
	_            uint32
}

// DeviceSnapshot is struct kfd_dbg_device_info_entry.
type DeviceSnapshot struct {
	_                           structs.HostLayout
	Exceptions                  Exceptions `c:"exception_status"`
	LDSBase, LDSLimit           hw.Addr
	ScratchBase, ScratchLimit   hw.Addr
	GPUVMBase, GPUVMLimit       hw.Addr
	GPU                         hw.GPUID `c:"gpu_id"`
	LocationID                  uint32
	VendorID, DeviceID          uint32
	RevisionID                  uint32
	SubsystemVendorID           uint32
	SubsystemDeviceID           uint32
	Firmware                    uint32 `c:"fw_version"`
	Target                      uint32 `c:"gfx_target_version"`
	SIMDCount, MaxWavesPerSIMD  uint32
	ArrayCount                  uint32
	SIMDArraysPerEngine, NumXCC uint32
	Capability, DebugProp       uint32
	Capability2                 uint32
	_                           uint32
}

// The exceptions that only a debugger hears of.
const (
	QueueNew              Exceptions = 1 << 30 // KFD_EC_MASK(EC_QUEUE_NEW)
	DeviceQueueDeleted    Exceptions = 1 << 31 // KFD_EC_MASK(EC_DEVICE_QUEUE_DELETE)
	DeviceMemoryViolation Exceptions = 1 << 32 // KFD_EC_MASK(EC_DEVICE_MEMORY_VIOLATION)
	ProcessRuntime        Exceptions = 1 << 47 // KFD_EC_MASK(EC_PROCESS_RUNTIME)
)

// The exceptions of each kind of source.
const (
	OfQueues  Exceptions = 0x607f803f      // KFD_EC_MASK_QUEUE
	OfDevices Exceptions = 0xf80000000     // KFD_EC_MASK_DEVICE
	OfProcess Exceptions = 0x1800000000000 // KFD_EC_MASK_PROCESS
)
