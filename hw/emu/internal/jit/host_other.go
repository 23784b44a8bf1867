//go:build !(linux && amd64) && !((linux || darwin) && arm64)

package jit

import (
	"errors"
	"unsafe"
)

// No host is available here, so nothing below isSupported is ever called.

func (Host) isSupported() bool { return false }

func (Host) copyRows(dst, src []uint32) { copy(dst, src) }

func enter(_ uintptr, _, _, _ unsafe.Pointer) uint64 { panic("jit: this host cannot run native code") }

func discardFetched() {}

func (*unit) install([]byte) error { return errors.ErrUnsupported }

func canExecute() bool { return false }
