//go:build race

package mem

// Move copies between ranges that do not overlap, unseen by the race detector, which the built-in copy always tells.
// It never splits an aligned word.
//
//go:norace
func Move(dst, src []byte) {
	size, at := min(len(dst), len(src)), 0
	for ; at+8 <= size; at += 8 {
		*(*[8]byte)(dst[at:]) = [8]byte(src[at:])
	}
	if at+4 <= size {
		*(*[4]byte)(dst[at:]) = [4]byte(src[at:])
		at += 4
	}
	if at+2 <= size {
		*(*[2]byte)(dst[at:]) = [2]byte(src[at:])
		at += 2
	}
	if at < size {
		dst[at] = src[at]
	}
}
