package kfd

import "structs"

// An InfoQuery is a question to amdgpu.
type InfoQuery uint32

// The queries, and what answers each.
const (
	// A uint32.
	InfoAccelWorking InfoQuery = 0x00 // AMDGPU_INFO_ACCEL_WORKING
	// A BlockInfo; Params are an IP block and an instance.
	InfoBlock InfoQuery = 0x02 // AMDGPU_INFO_HW_IP_INFO
	// A uint32; Params[0] is an IP block.
	InfoBlockCount InfoQuery = 0x03 // AMDGPU_INFO_HW_IP_COUNT
	// A FirmwareInfo; Params are a firmware, an instance and an index.
	InfoFirmware InfoQuery = 0x0e // AMDGPU_INFO_FW_VERSION
	// Params are one of the VBIOS questions, and an offset in the image.
	InfoVBIOS InfoQuery = 0x1b // AMDGPU_INFO_VBIOS
	// Three uint64 sizes, in the order of InfoMemory.
	InfoSizes InfoQuery = 0x14 // AMDGPU_INFO_VRAM_GTT
	// A uint64 each.
	InfoVisibleVRAMUsage InfoQuery = 0x17 // AMDGPU_INFO_VIS_VRAM_USAGE
	InfoTimestamp        InfoQuery = 0x05 // AMDGPU_INFO_TIMESTAMP
	InfoVRAMUsage        InfoQuery = 0x10 // AMDGPU_INFO_VRAM_USAGE
	InfoGTTUsage         InfoQuery = 0x11 // AMDGPU_INFO_GTT_USAGE
	// A uint32 for each register; Params are the first register and the count.
	InfoReadRegisters InfoQuery = 0x15 // AMDGPU_INFO_READ_MMR_REG
	// A DeviceInfo.
	InfoDevice InfoQuery = 0x16 // AMDGPU_INFO_DEV_INFO
	// Three HeapInfos: VRAM, the part of it that the host can see, and GTT.
	InfoMemory InfoQuery = 0x19 // AMDGPU_INFO_MEMORY
)

// DRMInfoArgs is struct drm_amdgpu_info.
type DRMInfoArgs struct {
	_             structs.HostLayout
	ReturnPointer Pointer
	ReturnSize    uint32
	Query         InfoQuery
	Params        [4]uint32 `c:"read_mmr_reg"`
}

// The IP blocks that have nothing to do with video, and the count of all.
const (
	BlockGraphics = 0  // AMDGPU_HW_IP_GFX
	BlockCompute  = 1  // AMDGPU_HW_IP_COMPUTE
	BlockSDMA     = 2  // AMDGPU_HW_IP_DMA
	Blocks        = 10 // AMDGPU_HW_IP_NUM
)

// BlockInfo is struct drm_amdgpu_info_hw_ip. Its rings are those for commands that are submitted through DRM.
type BlockInfo struct {
	_                                 structs.HostLayout
	Major                             uint32 `c:"hw_ip_version_major"`
	Minor                             uint32 `c:"hw_ip_version_minor"`
	_                                 uint64
	IBStartAlignment, IBSizeAlignment uint32
	AvailableRings                    uint32
	Version                           uint32 `c:"ip_discovery_version"` // major<<16 | minor<<8 | revision
	_                                 [2]uint32
}

// Some firmware of [InfoFirmware], and the bounds of its numbers.
const (
	FirmwareFirst   = 0x01 // AMDGPU_INFO_FW_VCE
	FirmwareCompute = 0x08 // AMDGPU_INFO_FW_GFX_MEC
	FirmwareSDMA    = 0x0b // AMDGPU_INFO_FW_SDMA
	FirmwareLast    = 0x1c // AMDGPU_INFO_FW_VPE
)

// FirmwareInfo is struct drm_amdgpu_info_firmware.
type FirmwareInfo struct {
	_       structs.HostLayout
	Version uint32 `c:"ver"`
	Feature uint32
}

// The questions of [InfoVBIOS].
const (
	VBIOSSize     = 1 // AMDGPU_INFO_VBIOS_SIZE
	VBIOSImage    = 2 // AMDGPU_INFO_VBIOS_IMAGE
	VBIOSIdentity = 3 // AMDGPU_INFO_VBIOS_INFO
)

// VBIOSInfo is struct drm_amdgpu_info_vbios.
type VBIOSInfo struct {
	_           structs.HostLayout
	Name        [64]byte
	PartNumber  [64]byte `c:"vbios_pn"`
	Version     uint32
	_           uint32
	VersionText [32]byte `c:"vbios_ver_str"`
	Date        [32]byte
}

// HeapInfo is struct drm_amdgpu_heap_info.
type HeapInfo struct {
	_                                                       structs.HostLayout
	TotalHeapSize, UsableHeapSize, HeapUsage, MaxAllocation uint64
}

// IDsFusion is the bit of [DeviceInfo.IDsFlags] that marks an APU.
const IDsFusion = 1 // AMDGPU_IDS_FLAGS_FUSION

// DeviceInfo is struct drm_amdgpu_info_device. Clocks are in kHz.
type DeviceInfo struct {
	_                                          structs.HostLayout
	DeviceID, ChipRev, ExternalRev, PCIRev     uint32
	Family                                     uint32
	NumShaderEngines, NumShaderArraysPerEngine uint32
	GPUCounterFreq                             uint32
	MaxEngineClock, MaxMemoryClock             uint64
	CUActiveNumber                             uint32
	CUAlwaysOnMask                             uint32 `c:"cu_ao_mask"`
	CUBitmap                                   [4][4]uint32
	EnabledRBPipesMask, NumRBPipes             uint32
	NumHWGfxContexts                           uint32
	PCIeGen                                    uint32 `c:"pcie_gen"`
	IDsFlags                                   uint64 `c:"ids_flags"`
	VirtualAddressOffset, VirtualAddressMax    uint64
	VirtualAddressAlignment                    uint32
	PTEFragmentSize, GARTPageSize              uint32
	_                                          uint32
	VRAMType, VRAMBitWidth                     uint32
	_                                          [14]uint32 // for graphics and video
	WaveFrontSize, NumShaderVisibleVgprs       uint32
	NumCUPerSH, NumTCCBlocks                   uint32
	_                                          [3]uint32
	PCIeLanes                                  uint32 `c:"pcie_num_lanes"`
	_                                          [16]uint32
	HighVAOffset, HighVAMax                    uint64
	_                                          [4]uint32
	MinEngineClock, MinMemoryClock             uint64
	_                                          [6]uint32
	MALLSize                                   uint64
	_                                          [6]uint32
}
