package kfd

// Bits of a node's capability in sysfs.
const (
	CapWatchPoints     = 0x80    // HSA_CAP_WATCH_POINTS_SUPPORTED
	CapFourWatchPoints = 0x200   // 2 << HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT
	CapAQLDoorbells    = 0x2000  // HSA_CAP_DOORBELL_TYPE_2_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT
	CapSRAMECC         = 1 << 26 // HSA_CAP_SRAM_EDCSUPPORTED
	CapSVM             = 1 << 27 // HSA_CAP_SVMAPI_SUPPORTED
	CapDebugFirmware   = 1 << 29 // HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED
)

// Those that say what a debugger can do.
const (
	CapDebug         = 1 << 15 // HSA_CAP_TRAP_DEBUG_SUPPORT
	CapTrapOverride  = 1 << 16 // HSA_CAP_TRAP_DEBUG_WAVE_LAUNCH_TRAP_OVERRIDE_SUPPORTED
	CapLaunchMode    = 1 << 17 // HSA_CAP_TRAP_DEBUG_WAVE_LAUNCH_MODE_SUPPORTED
	CapPreciseMemory = 1 << 18 // HSA_CAP_TRAP_DEBUG_PRECISE_MEMORY_OPERATIONS_SUPPORTED
)

// Parts of a node's debug_prop. Its lowest bits are the lowest bit of an address that a watchpoint compares.
const (
	DebugMaskTopShift = 4       // HSA_DBG_WATCH_ADDR_MASK_HI_BIT_SHIFT
	DebugWavesKnowIDs = 1 << 10 // HSA_DBG_DISPATCH_INFO_ALWAYS_VALID
)

// A memory bank's heap_type.
const (
	HeapSystem      = 0 // HSA_MEM_HEAP_TYPE_SYSTEM
	HeapVisibleVRAM = 1 // HSA_MEM_HEAP_TYPE_FB_PUBLIC
	HeapHiddenVRAM  = 2 // HSA_MEM_HEAP_TYPE_FB_PRIVATE
)

// Bits of a cache's type.
const (
	CacheTypeData = 1 // HSA_CACHE_TYPE_DATA
	CacheTypeGPU  = 8 // HSA_CACHE_TYPE_HSACU
)

// Bits of a link's flags.
const (
	LinkEnabled     = 1      // HSA_IOLINK_FLAGS_ENABLED
	LinkNoAtomics32 = 1 << 2 // HSA_IOLINK_FLAGS_NO_ATOMICS_32_BIT
	LinkNoAtomics64 = 1 << 3 // HSA_IOLINK_FLAGS_NO_ATOMICS_64_BIT
)
