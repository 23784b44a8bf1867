//go:build (linux && amd64) || ((linux || darwin) && arm64)

package jit

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
)

// install copies code to pages of its own, which become executable only once they are no longer writable.
// macOS on arm64 allows nothing else without an entitlement.
func (u *unit) install(code []byte) error {
	header := abi.Header{Origin: u.Origin, ExitBase: uint64(u.Serial) * abi.FirstExitCode}
	pages, err := mapCode(&header, code)
	if err != nil {
		return fmt.Errorf("cannot map %d bytes of native code: %w", len(code), err)
	}
	u.text, u.size = uintptr(unsafe.Pointer(&pages[abi.HeaderBytes])), len(pages)
	runtime.AddCleanup(u, func(pages []byte) { _ = unix.Munmap(pages) }, pages)
	return nil
}

func mapCode(header *abi.Header, code []byte) ([]byte, error) {
	pages, err := unix.Mmap(-1, 0, abi.HeaderBytes+len(code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|mapPopulate)
	if err != nil {
		return nil, err
	}
	copy(pages, header.Bytes())
	copy(pages[abi.HeaderBytes:], code)
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		_ = unix.Munmap(pages)
		return nil, err
	}
	publishCode(pages)
	return pages, nil
}

// canExecute reports whether the host's security policy lets a process make code.
func canExecute() bool {
	pages, err := mapCode(new(abi.Header), nil)
	return err == nil && unix.Munmap(pages) == nil
}
