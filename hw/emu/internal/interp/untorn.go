package interp

import "encoding/binary"

// Programs pass a datum and its flag in one aligned 8 bytes, as RCCL's low-latency protocol does, and the reader may
// be on another host thread. So a wide access goes 8 bytes at a time, each in one host instruction.

// unpackDwords puts the dwords of p in dst, a stride apart.
func unpackDwords(dst []uint32, stride int, p []byte) {
	at := 0
	for ; len(p) >= 8; at, p = at+2*stride, p[8:] {
		pair := binary.LittleEndian.Uint64(p)
		dst[at], dst[at+stride] = uint32(pair), uint32(pair>>32)
	}
	if len(p) == 4 {
		dst[at] = binary.LittleEndian.Uint32(p)
	}
}

// packDwords is the reverse of unpackDwords.
func packDwords(p []byte, src []uint32, stride int) {
	at := 0
	for ; len(p) >= 8; at, p = at+2*stride, p[8:] {
		binary.LittleEndian.PutUint64(p, uint64(src[at])|uint64(src[at+stride])<<32)
	}
	if len(p) == 4 {
		binary.LittleEndian.PutUint32(p, src[at])
	}
}

// copyUntorn is like copy, which may move 12 bytes as two overlapping eights.
func copyUntorn(dst, src []byte) {
	for ; len(dst) >= 8 && len(src) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, binary.LittleEndian.Uint64(src))
	}
	copy(dst, src)
}
