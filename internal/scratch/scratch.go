// Package scratch has what differs between GPUs in the private memory of waves.
package scratch

import "github.com/pumice-gpu/pumice/hw"

// Granule is the step in which a wave is given scratch memory.
func Granule(target hw.Target) uint32 {
	if target.Major() >= 11 {
		return 256
	}
	return 1024
}

// MaxPerWave is the most scratch memory that a wave can have.
func MaxPerWave(target hw.Target) uint32 { return MaxGranules(target) * Granule(target) }

// MaxGranules fills the field of COMPUTE_TMPRING_SIZE that counts a wave's.
func MaxGranules(target hw.Target) uint32 {
	switch {
	case target.Major() >= 12:
		return 1<<18 - 1
	case target.Major() == 11:
		return 1<<15 - 1
	}
	return 1<<13 - 1
}

// IsReclaimed reports whether a GPU's firmware has asynchronous scratch reclaim.
func IsReclaimed(gpu *hw.GPU) bool {
	family := gpu.Target / 100
	return family == 904 && gpu.Firmware >= 177 || family == 905 && gpu.Firmware >= 24
}
