package interp

import (
	"encoding/binary"
	"sync"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Programs pass a datum and its flag in one access, and the reader may be on another host thread. RCCL's LL protocol
// has both in 8 bytes, and rocPRIM's scan in 16. So those sizes move in one host instruction.

// wideAccesses stands in for such an instruction on a host that lacks it. It is the process's, since every GPU can share memory.
var wideAccesses sync.RWMutex

// NeedsLock reports whether only the interpreter can keep an access whole. Compilers split and join accesses that are not marked,
// so no program can count on those.
func NeedsLock(in *isa.Inst) bool {
	m := &in.Mem
	return !mem.Moves16BytesWhole() && m.Bytes == 16 && (m.NonTemporal || m.Scope != isa.WaveScope)
}

func underLock(access func(*transfer) *hw.Fault, t *transfer) *hw.Fault {
	lock := sync.Locker(&wideAccesses)
	if t.in.Op == isa.Load {
		lock = wideAccesses.RLocker()
	}
	lock.Lock()
	defer lock.Unlock()
	return access(t)
}

// move16 is one vector load and one store. Inlined, it would be split to suit its caller.
//
//go:noinline
//go:norace
func move16(dst, src *[16]byte) { *dst = *src }

// move8 is one load and one store.
//
//go:noinline
//go:norace
func move8(dst, src *[8]byte) { *dst = *src }

// copyUntorn is like copy, which moves 12 or 16 bytes as two eights.
func copyUntorn(dst, src []byte) {
	for ; len(dst) >= 16 && len(src) >= 16; dst, src = dst[16:], src[16:] {
		move16((*[16]byte)(dst), (*[16]byte)(src))
	}
	if len(dst) >= 8 && len(src) >= 8 {
		move8((*[8]byte)(dst), (*[8]byte)(src))
		dst, src = dst[8:], src[8:]
	}
	mem.Move(dst, src)
}

// unpackDwords puts the two to four dwords of p in dst, a stride apart.
func unpackDwords(dst []uint32, stride int, p []byte) {
	var whole [16]byte
	copyUntorn(whole[:], p)
	for d := range len(p) / 4 {
		dst[d*stride] = binary.LittleEndian.Uint32(whole[4*d:])
	}
}

// packDwords is the reverse of unpackDwords.
func packDwords(p []byte, src []uint32, stride int) {
	var whole [16]byte
	for d := range len(p) / 4 {
		binary.LittleEndian.PutUint32(whole[4*d:], src[d*stride])
	}
	copyUntorn(p, whole[:])
}
