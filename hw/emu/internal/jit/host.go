package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/amd64"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/arm64"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// A Host is an instruction set that the JIT can emit. Any process can emit for any of them.
type Host uint8

// The hosts.
const (
	AVX2 Host = iota
	AVX512
	NEON
)

// Available reports whether this process can run the host's code.
func (h Host) Available() bool { return h.isSupported() && canExecute() }

func (h Host) newEmitter() lir.Emitter {
	switch h {
	case AVX512:
		return amd64.NewAVX512()
	case NEON:
		return arm64.NewNEON()
	default:
		return amd64.NewAVX2()
	}
}
