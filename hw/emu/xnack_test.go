//go:build linux

package emu_test

import (
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
)

// countAt runs a kernel that adds 64 to the word at an address, and stores bytes after it.
func countAt(t *testing.T, config emu.Config, addr func(*hip.Device) hw.Addr) error {
	t.Helper()
	code, err := os.ReadFile("../../conformance/kernels/unified.hipfb")
	require.NoError(t, err)
	sys, err := hip.Open(newMachine(t, config), hip.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = sys.Close() }) // it repeats a fault
	module, err := sys.Devices()[0].Load(t.Context(), code)
	require.NoError(t, err)
	kernel, err := module.Kernel("count")
	require.NoError(t, err)
	stream, err := sys.Devices()[0].NewStream()
	require.NoError(t, err)
	require.NoError(t, stream.Launch(kernel, hip.Cover(64, 64), addr(sys.Devices()[0]), uint32(1)))
	return stream.Synchronize(t.Context())
}

func at(memory []byte) func(*hip.Device) hw.Addr {
	return func(*hip.Device) hw.Addr { return hw.Addr(uintptr(unsafe.Pointer(&memory[0]))) }
}

var onGoHeap []byte

func TestXNACKReachesPlainMemoryButNotGosHeap(t *testing.T) {
	pages, err := unix.Mmap(-1, 0, hw.PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(pages)) }()
	with := emu.Config{CUs: 2, XNACK: true}
	assert.ErrorIs(t, countAt(t, emu.Config{CUs: 2}, at(pages)), hw.ErrMemoryFault)
	require.NoError(t, countAt(t, with, at(pages)))
	assert.Equal(t, []byte{64, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1}, pages[:11])

	require.NoError(t, unix.Mprotect(pages, unix.PROT_READ))
	assert.ErrorContains(t, countAt(t, with, at(pages)), "read-only")
	onGoHeap = make([]byte, hw.PageSize)
	assert.ErrorIs(t, countAt(t, with, at(onGoHeap)), hw.ErrMemoryFault)
	runtime.KeepAlive(onGoHeap)

	_, err = emu.New(emu.Config{GPU: "gfx1100", XNACK: true})
	assert.ErrorIs(t, err, hw.ErrNotSupported)
}

func TestFreedManagedMemoryFaults(t *testing.T) {
	for _, xnack := range []bool{false, true} {
		assert.ErrorIs(t, countAt(t, emu.Config{CUs: 2, XNACK: xnack}, func(d *hip.Device) hw.Addr {
			buffer, err := hip.AllocKind[uint32](d, hip.ManagedMemory, 1<<18)
			require.NoError(t, err)
			require.NoError(t, buffer.Close())
			return buffer.Addr()
		}), hw.ErrMemoryFault)
	}
}
