package amd64

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Enter runs emitted code until it exits, with the given values of lir.Wave, lir.Rows and lir.Frame.
//
//go:noescape
func Enter(code uintptr, wave, rows, frame unsafe.Pointer) (exit uint64)

// CopyVectors copies whole 32-byte vectors, on a host with AVX2. A vector load of what narrower stores have
// just written waits for every earlier store to reach the cache, and Go's copy uses narrower ones.
//
//go:noescape
func CopyVectors(dst, src *uint32, vectors int)

// CopyWideVectors is CopyVectors for those of 64 bytes, on a host with AVX-512.
//
//go:noescape
func CopyWideVectors(dst, src *uint32, vectors int)

// HasAVX2 reports whether this host can run the AVX2 emitter's code. Every processor with these
// features has F16C and LZCNT too.
func HasAVX2() bool {
	return cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT
}

// HasAVX512 reports whether this host can run the AVX-512 emitter's code.
func HasAVX512() bool {
	return HasAVX2() && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ
}
