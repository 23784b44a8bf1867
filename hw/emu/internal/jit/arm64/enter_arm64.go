//go:build linux || darwin

package arm64

import (
	"runtime"
	"unsafe"
)

// Enter runs emitted code until it exits, with the given values of lir.Wave, lir.Rows and lir.Frame.
//
//go:noescape
func Enter(code uintptr, wave, rows, frame unsafe.Pointer) (exit uint64)

// SyncCaches makes new code visible to the instruction fetches of every core.
func SyncCaches(code []byte) {
	// The fields of CTR_EL0.
	const (
		instructionLineShift = 0
		dataLineShift        = 16
		noCleaning           = 1 << 28 // IDC
		noInvalidating       = 1 << 29 // DIC
	)
	// macOS keeps that register to itself. Its sys_icache_invalidate cleans nothing, and takes lines of 64 bytes.
	caches := uint64(noCleaning | 4<<instructionLineShift)
	if runtime.GOOS != "darwin" {
		caches = cacheType()
	}
	eachLine := func(shift int, maintain func(line uintptr)) {
		size := uintptr(4) << (caches >> shift & 15)
		start := uintptr(unsafe.Pointer(&code[0]))
		for line := start &^ (size - 1); line < start+uintptr(len(code)); line += size {
			maintain(line)
		}
	}
	if caches&noCleaning == 0 {
		eachLine(dataLineShift, cleanDataLine)
	}
	awaitMaintenance()
	if caches&noInvalidating == 0 {
		eachLine(instructionLineShift, invalidateInstructionLine)
		awaitMaintenance()
	}
	SyncPipeline()
}

// SyncPipeline discards the instructions that this core has fetched ahead.
func SyncPipeline()

func cacheType() uint64

func cleanDataLine(address uintptr)

func invalidateInstructionLine(address uintptr)

func awaitMaintenance()
