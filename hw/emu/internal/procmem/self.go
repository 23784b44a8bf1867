//go:build linux && (amd64 || arm64)

package procmem

import (
	"os"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

// Self is this process's memory, but for Go's heap: the collector may free or reuse that under a GPU, and the
// emulator itself lives there.
func Self() (host mem.Host, release func(), err error) {
	p, err := Open(os.Getpid(), os.Getpid())
	if err != nil {
		return nil, nil, err
	}
	p.isSelf = true
	return outsideGo{p}, p.Close, nil
}

type outsideGo struct{ *Process }

// Area is how a GPU comes by any address of this process.
func (o outsideGo) Area(addr uint64) (mem.Area, bool) {
	// Go's heap grows upward from one address, by far less than this.
	const reach = 1 << 40
	inHeap := uint64(uintptr(unsafe.Pointer(o.Process)))
	if addr < inHeap+reach && addr+reach/8 > inHeap {
		return mem.Area{}, false
	}
	return o.Process.Area(addr)
}
