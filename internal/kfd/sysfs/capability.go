package sysfs

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// Capability is a GPU's property of that name.
func Capability(gpu *hw.GPU) uint32 {
	// Without the debugger's firmware, hsa_shut_down leaves /dev/kfd open, and ROCr cannot start again.
	capability := uint32(kfd.CapAQLDoorbells | kfd.CapDebugFirmware | kfd.CapWatchPoints | kfd.CapFourWatchPoints)
	gen := chip.GenOf(gpu.Target)
	if gen != chip.CDNA5 { // whose saved waves no released debugger can read
		capability |= kfd.CapDebug | kfd.CapTrapOverride | kfd.CapLaunchMode
	}
	if gen >= chip.CDNA2 && gen <= chip.CDNA4 {
		capability |= kfd.CapPreciseMemory
	}
	if gpu.SRAMECC {
		capability |= kfd.CapSRAMECC
	}
	if gpu.SVM {
		capability |= kfd.CapSVM
	}
	return capability
}

// WatchMaskBits gives the lowest and the highest bit of an address that a watchpoint can be told to ignore. It always ignores those below.
func WatchMaskBits(target hw.Target) (lowest, highest uint32) {
	switch {
	case chip.GenOf(target) == chip.CDNA3:
		return 7, 30
	case target.Major() == 9:
		return 6, 29
	}
	return 7, 29
}

// DebugProperties is a GPU's debug_prop.
func DebugProperties(target hw.Target) uint32 {
	lowest, highest := WatchMaskBits(target)
	return lowest | highest<<kfd.DebugMaskTopShift | kfd.DebugWavesKnowIDs
}
