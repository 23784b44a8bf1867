// Package real implements [hw] on the GPUs of this host, through Linux's amdgpu driver. It needs no cgo
// and no ROCm library.
//
// Pass a [Backend] wherever an [hw.Backend] is wanted, as to hip.Open. Linux gives a process one address
// space on each GPU, which contexts share unless the driver offers secondary ones, and which a ROCm runtime in
// the same process cannot share at all.
//
// It has been checked against the kernel's headers and against the /dev/kfd that the emulator serves. It
// has not yet run on silicon; `pumice conform --backend real` is the test to run there.
package real

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// Why [Backend.Open] can fail. A denied device wraps [fs.ErrPermission].
var (
	// ErrNoDriver means that the host has no /dev/kfd.
	ErrNoDriver = errors.New("this host has no AMD compute driver")
	// ErrNoGPU means that the driver is there, but offers this process no GPU.
	ErrNoGPU = errors.New("no AMD GPU can be used")
	// ErrOtherRuntime means that a library such as ROCr has taken the GPU for this process.
	ErrOtherRuntime = errors.New("another ROCm runtime in this process holds the GPU's address space")
)

// A Backend is the host's GPUs. The zero value is ready to use.
//
// Its contexts see the GPUs that ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES leave, in their order.
type Backend struct {
	// ShareAddressSpace keeps a context out of the driver's secondary contexts. Where the driver has those,
	// a context that is opened while another is open gets one, so that a memory fault stops only the context
	// that caused it; but Linux cannot pin the caller's memory ([hw.UserPtr]) there.
	ShareAddressSpace bool
	// XNACK makes waves wait for their pages, so that they reach all of the process's memory. Linux takes that choice
	// for the whole process, and only before its first queue. It implies ShareAddressSpace.
	XNACK bool
}

// Name is "real".
func (Backend) Name() string { return "real" }

// Open starts a client of the driver.
func (b Backend) Open() (hw.Context, error) { return b.open() }

// A Host is what a diagnosis or a bug report needs besides the topology.
type Host struct {
	Kernel   string // Linux's release
	Driver   string // the version of /dev/kfd's interface, such as "1.17"
	Module   string // the version of AMD's own build of amdgpu; empty for Linux's
	Firmware map[hw.GPUID]Firmware
	// Hidden says why each GPU that this process cannot use is left out of a context's topology. GPUs that a
	// variable hides are not among them.
	Hidden []error
}

// Firmware is the versions that a GPU's command processor and copy engines run.
type Firmware struct{ Compute, Copy int }

// Survey describes the host without taking any of its GPUs. It fails as [Backend.Open] does.
func Survey() (Host, error) { return survey() }

// Present reports whether the host has the driver, whether or not this process may use it.
func Present() bool {
	if runtime.GOOS != "linux" {
		return false
	}
	_, err := os.Stat(kfd.DevicePath)
	return !errors.Is(err, fs.ErrNotExist)
}
