//go:build !race

package mem

// Move copies to or from memory that the host may share. Go's race detector does not see it: the detector
// does not know a kernel's fences, and would report programs that are right.
func Move(dst, src []byte) { copy(dst, src) }
