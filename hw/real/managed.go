//go:build linux && (amd64 || arm64)

package real

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/agent"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// allocManaged maps ordinary pages, of which the driver learns by their attributes.
func (c *client) allocManaged(d *device, size uint64) (hw.Buffer, error) {
	if !c.describe(d).SVM {
		return hw.Buffer{}, fmt.Errorf("managed memory is %w by this driver, or in its secondary contexts", hw.ErrNotSupported)
	}
	r, err := reserve(size, d.apertures.GPUVMLimit)
	if err != nil {
		return hw.Buffer{}, err
	}
	if err := unix.Mprotect(r.bytes(), unix.PROT_READ|unix.PROT_WRITE); err != nil {
		r.release()
		return hw.Buffer{}, fmt.Errorf("%w: mapping %d bytes: %w", hw.ErrOutOfMemory, size, err)
	}
	return c.Add(r.addr(), r.bytes(), func() {
		agent.Unmapping(uint64(r.addr()), r.size)
		r.release()
	})
}

// svm is a [managed.Driver].
func (p *process) svm(op kfd.SVMOp, addr hw.Addr, size uint64, attributes []kfd.SVMAttribute) error {
	const header = int(unsafe.Sizeof(kfd.SVMArgs{}) / unsafe.Sizeof(kfd.SVMAttribute{}))
	message := slices.Concat(make([]kfd.SVMAttribute, header), attributes)
	args := kfd.SVMArgs{StartAddr: addr, Size: size, Op: op, Attributes: uint32(len(attributes))}
	copy(kfd.SliceBytes(message), kfd.Bytes(&args))
	err := call(p.driver, kfd.SVMRequest(len(attributes)), &message[0])
	copy(attributes, message[header:])
	return err
}

// chooseXNACK must come before the process's first queue.
func (p *process) chooseXNACK() error {
	mode := kfd.SetXNACKModeArgs{Enabled: -1}
	if call(p.driver, kfd.SetXNACKMode, &mode) == nil && mode.Enabled > 0 {
		return nil
	}
	if err := call(p.driver, kfd.SetXNACKMode, &kfd.SetXNACKModeArgs{Enabled: 1}); err != nil {
		return fmt.Errorf("XNACK is %w here (%w): it needs every GPU to be an MI200 or newer Instinct, or amdgpu.noretry=0 for "+
			"an older one, and must be chosen before the process has a queue", hw.ErrNotSupported, err)
	}
	return nil
}
