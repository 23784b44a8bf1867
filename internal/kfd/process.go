package kfd

import (
	"structs"

	"github.com/pumice-gpu/pumice/hw"
)

// Where Linux offers the driver.
const (
	DevicePath       = "/dev/kfd"
	TopologyPath     = "/sys/devices/virtual/kfd/kfd/topology"
	RenderPathPrefix = "/dev/dri/renderD" // the minor number follows
)

// MajorVersion is that of every driver so far.
const MajorVersion = 1 // KFD_IOCTL_MAJOR_VERSION

// The minor versions that brought a feature.
const (
	MinorSVM             = 5  // in the header's history
	MinorAvailableMemory = 9  // in the header's history
	MinorExportDMABuf    = 12 // in the header's history
	MinorRuntimeEnable   = 13 // in the header's history
	MinorEventAges       = 14 // in the header's history
	MinorSDMAByEngine    = 17 // in the header's history
	MinorCreateProcess   = 19 // in the header's history
	MinorMetadataRing    = 22 // in the header's history
	MinorProfiler        = 23 // in the header's history
)

// A Pointer is an address in the calling process.
type Pointer uint64

// GetVersionArgs is struct kfd_ioctl_get_version_args.
type GetVersionArgs struct {
	_     structs.HostLayout
	Major uint32 `c:"major_version"`
	Minor uint32 `c:"minor_version"`
}

// AcquireVMArgs is struct kfd_ioctl_acquire_vm_args.
type AcquireVMArgs struct {
	_        structs.HostLayout
	RenderFD uint32   `c:"drm_fd"`
	GPU      hw.GPUID `c:"gpu_id"`
}

// GetProcessAperturesArgs is struct kfd_ioctl_get_process_apertures_new_args. A Count of zero asks for the count.
type GetProcessAperturesArgs struct {
	_         structs.HostLayout
	Apertures Pointer `c:"kfd_process_device_apertures_ptr"`
	Count     uint32  `c:"num_of_nodes"`
	_         uint32
}

// Apertures is struct kfd_process_device_apertures. Each limit is the last address.
type Apertures struct {
	_                         structs.HostLayout
	LDSBase, LDSLimit         hw.Addr
	ScratchBase, ScratchLimit hw.Addr
	GPUVMBase, GPUVMLimit     hw.Addr
	GPU                       hw.GPUID `c:"gpu_id"`
	_                         uint32
}

// A CachePolicy says whether a GPU keeps memory coherent with the host.
type CachePolicy uint32

// The cache policies.
const (
	CacheCoherent    CachePolicy = 0 // KFD_IOC_CACHE_POLICY_COHERENT
	CacheNoncoherent CachePolicy = 1 // KFD_IOC_CACHE_POLICY_NONCOHERENT
)

// SetMemoryPolicyArgs is struct kfd_ioctl_set_memory_policy_args.
type SetMemoryPolicyArgs struct {
	_                              structs.HostLayout
	AlternateApertureBase          hw.Addr
	AlternateApertureSize          uint64
	GPU                            hw.GPUID `c:"gpu_id"`
	DefaultPolicy, AlternatePolicy CachePolicy
	ProcessFlags                   uint32 `c:"misc_process_flag"` // from version 1.18
}

// GetClockCountersArgs is struct kfd_ioctl_get_clock_counters_args.
type GetClockCountersArgs struct {
	_                  structs.HostLayout
	GPUClockCounter    uint64
	CPUClockCounter    uint64 // CLOCK_MONOTONIC_RAW
	SystemClockCounter uint64 // CLOCK_BOOTTIME
	SystemClockFreq    uint64
	GPU                hw.GPUID `c:"gpu_id"`
	_                  uint32
}

// SetScratchBackingVAArgs is struct kfd_ioctl_set_scratch_backing_va_args.
type SetScratchBackingVAArgs struct {
	_       structs.HostLayout
	Addr64K uint64   `c:"va_addr"` // the address >> 16
	GPU     hw.GPUID `c:"gpu_id"`
	_       uint32
}

// SetTrapHandlerArgs is struct kfd_ioctl_set_trap_handler_args.
type SetTrapHandlerArgs struct {
	_    structs.HostLayout
	Code hw.Addr  `c:"tba_addr"`
	Data hw.Addr  `c:"tma_addr"`
	GPU  hw.GPUID `c:"gpu_id"`
	_    uint32
}

// GetTileConfigArgs is struct kfd_ioctl_get_tile_config_args.
type GetTileConfigArgs struct {
	_                                   structs.HostLayout
	TileConfigPtr, MacroTileConfigPtr   Pointer
	NumTileConfigs, NumMacroTileConfigs uint32
	GPU                                 hw.GPUID `c:"gpu_id"`
	GBAddrConfig                        uint32
	NumBanks, NumRanks                  uint32
}

// SetXNACKModeArgs is struct kfd_ioctl_set_xnack_mode_args.
type SetXNACKModeArgs struct {
	_       structs.HostLayout
	Enabled int32 `c:"xnack_enabled"` // negative to ask
}

// The bits of [RuntimeEnableArgs.ModeMask].
const (
	RuntimeModeEnable   = 1 // KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK
	RuntimeModeSaveTTMP = 2 // KFD_RUNTIME_ENABLE_MODE_TTMP_SAVE_MASK
)

// RuntimeEnableArgs is struct kfd_ioctl_runtime_enable_args.
type RuntimeEnableArgs struct {
	_                          structs.HostLayout
	RDebug                     Pointer
	ModeMask, CapabilitiesMask uint32
}

// SMIEventsArgs is struct kfd_ioctl_smi_events_args.
type SMIEventsArgs struct {
	_   structs.HostLayout
	GPU hw.GPUID `c:"gpuid"`
	FD  uint32   `c:"anon_fd"`
}

// ProfilerArgs is struct kfd_ioctl_profiler_args.
type ProfilerArgs struct {
	_        structs.HostLayout
	Op       uint32
	GPU      hw.GPUID `c:"pmc.gpu_id"` // where ProfilerGetVersion puts its answer
	Lock     uint32   `c:"pmc.lock"`
	Counters uint32   `c:"pmc.perfcount_enable"`
}

// The operations of [ProfilerArgs], and their version.
const (
	ProfilerLock       = 0 // KFD_IOC_PROFILER_PMC
	ProfilerGetVersion = 2 // KFD_IOC_PROFILER_VERSION
	ProfilerThrottle   = 3 // KFD_IOC_PROFILER_PTL_CONTROL

	ProfilerVersion = 1 // KFD_IOC_PROFILER_VERSION_NUM
)
