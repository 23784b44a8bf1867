package mem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// Untouched pages use no memory, but Windows counts them against its commit limit.
func anonymous(near uintptr, size int) (Pages, error) {
	addr, err := windows.VirtualAlloc(near, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil && near != 0 {
		return anonymous(0, size)
	}
	if err != nil {
		return Pages{}, err
	}
	return Pages{
		Data:    unsafe.Slice((*byte)(unsafe.Add(nil, addr)), size),
		Release: func() { _ = windows.VirtualFree(addr, 0, windows.MEM_RELEASE) },
	}, nil
}
