package jit

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// guardBytes is more than the distance from a byte of foreign memory to its mark.
const guardBytes = 64 << 20

// guarded returns memory that ends at inaccessible pages and, if it fills its own pages, starts after one.
func guarded[T byte | uint32](tb testing.TB, count int) []T {
	tb.Helper()
	page, size := unix.Getpagesize(), count*int(unsafe.Sizeof(T(0)))
	end := page + (size+page-1)/page*page
	all, err := unix.Mmap(-1, 0, end+guardBytes, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = unix.Munmap(all) })
	require.NoError(tb, unix.Mprotect(all[page:end], unix.PROT_READ|unix.PROT_WRITE))
	return unsafe.Slice((*T)(unsafe.Pointer(&all[end-size])), count)
}
