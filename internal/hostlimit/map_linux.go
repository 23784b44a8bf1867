package hostlimit

import (
	"math"

	"golang.org/x/sys/unix"
)

// tryToMap asks for memory as Go's heap would, and gives it back untouched.
func tryToMap(bytes uint64) error {
	data, err := unix.Mmap(-1, 0, int(min(bytes, math.MaxInt)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	return unix.Munmap(data)
}
