//go:build unix

package mem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func anonymous(near uintptr, size int) (Pages, error) {
	// Mmap would also keep a table of all mappings.
	start, err := unix.MmapPtr(-1, 0, unsafe.Add(nil, near), uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|noReserve)
	if err != nil {
		return Pages{}, err
	}
	return Pages{Data: unsafe.Slice((*byte)(start), size), Release: func() { _ = unix.MunmapPtr(start, uintptr(size)) }}, nil
}
