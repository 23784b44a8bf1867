package mem

import (
	"slices"

	"golang.org/x/sys/unix"
)

var hasLSE2 = func() bool {
	const atHWCAP, hwcapUSCAT = 16, 1 << 25
	entries, _ := unix.Auxv() // without them it is safe to assume the least
	return slices.ContainsFunc(entries, func(e [2]uintptr) bool { return e[0] == atHWCAP && e[1]&hwcapUSCAT != 0 })
}()

// Moves16BytesWhole reports whether no other thread can see a plain move of 16 aligned bytes half done. That came with Armv8.4.
func Moves16BytesWhole() bool { return hasLSE2 }
