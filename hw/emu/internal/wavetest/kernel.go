package wavetest

import (
	"encoding/binary"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/amdhsa"
)

// SmallGPU has two compute units of a gfx90a.
func SmallGPU() *hw.GPU {
	return &hw.GPU{ID: 1, Target: 90010, ComputeUnits: 2, SIMDsPerCU: 4, WavesPerSIMD: 8, ClockMHz: 1000, LDSBytes: 64 << 10, ComputeQueues: 8}
}

// Descriptor is that of a kernel for SmallGPU with 16 VGPRs and 16 AGPRs. Its waves start with the address of the
// arguments in s[0:1], the workgroup's id in s2 and the work-item's in v0.
func Descriptor() amdhsa.Descriptor {
	const (
		rsrc3, rsrc1, rsrc2, properties = 44, 48, 52, 56
		accumOffset, vgprs, sgprs       = 16/4 - 1, 32/8 - 1, (32/8 - 1) << 6
		userSGPRs, workgroupID          = 2 << 1, 1 << 7
	)
	var raw [amdhsa.DescriptorSize]byte
	binary.LittleEndian.PutUint32(raw[rsrc3:], accumOffset)
	binary.LittleEndian.PutUint32(raw[rsrc1:], vgprs|sgprs)
	binary.LittleEndian.PutUint32(raw[rsrc2:], userSGPRs|workgroupID)
	binary.LittleEndian.PutUint16(raw[properties:], uint16(amdhsa.KernargPointer))
	return amdhsa.ParseDescriptor(&raw)
}
