package jit

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/amd64"
)

func (h Host) isSupported() bool {
	return h == AVX2 && amd64.HasAVX2() || h == AVX512 && amd64.HasAVX512()
}

func (h Host) copyRows(dst, src []uint32) {
	if h == AVX512 {
		amd64.CopyWideVectors(&dst[:len(src)][0], &src[0], len(src)/16)
	} else {
		amd64.CopyVectors(&dst[:len(src)][0], &src[0], len(src)/8)
	}
}

func enter(code uintptr, wave, rows, frame unsafe.Pointer) uint64 {
	return amd64.Enter(code, wave, rows, frame)
}

// An x86 keeps what it fetches coherent by itself.

func publishCode([]byte) {}

func discardFetched() {}
