package kfd

import "structs"

// The device numbers of render nodes.
const (
	DRMMajor         = 226 // private to the driver
	FirstRenderMinor = 128 // private to the driver
)

// DRMVersionArgs is struct drm_version. The driver fills each string up to its length, then sets the length.
type DRMVersionArgs struct {
	_       structs.HostLayout
	Major   int32 `c:"version_major"`
	Minor   int32 `c:"version_minor"`
	Patch   int32 `c:"version_patchlevel"`
	_       uint32
	NameLen uint64
	Name    Pointer
	DateLen uint64
	Date    Pointer
	DescLen uint64
	Desc    Pointer
}

// DRMGetClientArgs is struct drm_client.
type DRMGetClientArgs struct {
	_                     structs.HostLayout
	Index                 int32 `c:"idx"`
	Auth                  int32
	PID, UID, Magic, Iocs uint64
}

// DRMGemCloseArgs is struct drm_gem_close.
type DRMGemCloseArgs struct {
	_      structs.HostLayout
	Handle uint32
	_      uint32
}

// DRMGetCapArgs is struct drm_get_cap.
type DRMGetCapArgs struct {
	_                 structs.HostLayout
	Capability, Value uint64
}

// The capabilities of [DRMGetCapArgs] that do not concern displays.
const (
	DRMCapPrime              = 0x05 // DRM_CAP_PRIME
	DRMCapTimestampMonotonic = 0x06 // DRM_CAP_TIMESTAMP_MONOTONIC
	DRMCapSyncObjects        = 0x13 // DRM_CAP_SYNCOBJ
	DRMCapTimelines          = 0x14 // DRM_CAP_SYNCOBJ_TIMELINE

	PrimeImportAndExport = 3 // DRM_PRIME_CAP_IMPORT | DRM_PRIME_CAP_EXPORT
)

// DRMPrimeArgs is struct drm_prime_handle.
type DRMPrimeArgs struct {
	_             structs.HostLayout
	Handle, Flags uint32
	FD            int32
}

// DRMGemMmapArgs is struct drm_amdgpu_gem_mmap_out. On the way in, its low half is the buffer's handle.
type DRMGemMmapArgs struct {
	_      structs.HostLayout
	Offset uint64 `c:"addr_ptr"`
}

// DRMGemVAArgs is struct drm_amdgpu_gem_va.
type DRMGemVAArgs struct {
	_                structs.HostLayout
	Handle           uint32
	_                uint32
	Operation, Flags uint32
	Addr             uint64 `c:"va_address"`
	Offset           uint64 `c:"offset_in_bo"`
	Size             uint64 `c:"map_size"`
	// The sync object, unless zero, is signalled at the point once the page tables have changed.
	TimelinePoint uint64 `c:"vm_timeline_point"`
	Timeline      uint32 `c:"vm_timeline_syncobj_out"`
	// These sync objects are waited for first.
	InputCount uint32  `c:"num_syncobj_handles"`
	Inputs     Pointer `c:"input_fence_syncobj_handles"`
}

// The operations and flags of [DRMGemVAArgs].
const (
	VAMap   = 1 // AMDGPU_VA_OP_MAP
	VAUnmap = 2 // AMDGPU_VA_OP_UNMAP

	VADelayUpdate = 1 << 0   // AMDGPU_VM_DELAY_UPDATE
	VAReadable    = 1 << 1   // AMDGPU_VM_PAGE_READABLE
	VAWritable    = 1 << 2   // AMDGPU_VM_PAGE_WRITEABLE
	VAExecutable  = 1 << 3   // AMDGPU_VM_PAGE_EXECUTABLE
	VASparse      = 1 << 4   // AMDGPU_VM_PAGE_PRT
	VAMemoryType  = 0xf << 5 // AMDGPU_VM_MTYPE_MASK
	VANoAllocate  = 1 << 9   // AMDGPU_VM_PAGE_NOALLOC
)

// DRMGemMetadataArgs is struct drm_amdgpu_gem_metadata. The driver only keeps the data, for those who share the buffer.
type DRMGemMetadataArgs struct {
	_          structs.HostLayout
	Handle, Op uint32
	Flags      uint64    `c:"data.flags"`
	Tiling     uint64    `c:"data.tiling_info"`
	Size       uint32    `c:"data.data_size_bytes"`
	Data       [256]byte `c:"data.data"`
	_          uint32
}

// The operations of [DRMGemMetadataArgs].
const (
	MetadataSet = 1 // AMDGPU_GEM_METADATA_OP_SET_METADATA
	MetadataGet = 2 // AMDGPU_GEM_METADATA_OP_GET_METADATA
)

// DRMGemOpArgs is struct drm_amdgpu_gem_op.
type DRMGemOpArgs struct {
	_          structs.HostLayout
	Handle, Op uint32
	Value      uint64
	Count      uint32 `c:"num_entries"`
	Padding    uint32
}

// The operations of [DRMGemOpArgs], and what its Value is to each.
const (
	// A pointer to a GemCreateInfo.
	GemGetCreateInfo = 0 // AMDGPU_GEM_OP_GET_GEM_CREATE_INFO
	// The domains to prefer.
	GemSetPlacement = 1 // AMDGPU_GEM_OP_SET_PLACEMENT
	// A pointer to Count GemMappings.
	GemGetMappings = 2 // AMDGPU_GEM_OP_GET_MAPPING_INFO
)

// GemCreateInfo is struct drm_amdgpu_gem_create_in.
type GemCreateInfo struct {
	_                  structs.HostLayout
	Size               uint64 `c:"bo_size"`
	Alignment, Domains uint64
	Flags              uint64 `c:"domain_flags"`
}

// The domains and flags of [GemCreateInfo].
const (
	DomainCPU  = 1 // AMDGPU_GEM_DOMAIN_CPU
	DomainGTT  = 2 // AMDGPU_GEM_DOMAIN_GTT
	DomainVRAM = 4 // AMDGPU_GEM_DOMAIN_VRAM

	GemHostAccess  = 1 << 0  // AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED
	GemCleared     = 1 << 3  // AMDGPU_GEM_CREATE_VRAM_CLEARED
	GemContiguous  = 1 << 5  // AMDGPU_GEM_CREATE_VRAM_CONTIGUOUS
	GemWiped       = 1 << 9  // AMDGPU_GEM_CREATE_VRAM_WIPE_ON_RELEASE
	GemCoherent    = 1 << 13 // AMDGPU_GEM_CREATE_COHERENT
	GemUncached    = 1 << 14 // AMDGPU_GEM_CREATE_UNCACHED
	GemExtCoherent = 1 << 15 // AMDGPU_GEM_CREATE_EXT_COHERENT
)

// GemMapping is struct drm_amdgpu_gem_vm_entry.
type GemMapping struct {
	_                         structs.HostLayout
	Addr, Size, Offset, Flags uint64
}
