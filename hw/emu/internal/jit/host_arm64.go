//go:build linux || darwin

package jit

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/arm64"
)

func (h Host) isSupported() bool { return h == NEON }

func (Host) copyRows(dst, src []uint32) { copy(dst, src) }

func enter(code uintptr, wave, rows, frame unsafe.Pointer) uint64 {
	return arm64.Enter(code, wave, rows, frame)
}

// publishCode lets every core fetch what has just been written.
func publishCode(code []byte) { arm64.SyncCaches(code) }

// discardFetched comes before a thread runs code that another may have written.
func discardFetched() { arm64.SyncPipeline() }
