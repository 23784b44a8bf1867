package hip

import (
	"context"
	"fmt"
	"sync"

	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/runtime"
)

// A Module is code that is loaded on a device, with its variables.
type Module struct {
	handle
	device *Device
	exe    *runtime.Executable

	signatures signatures
}

// LoadFile is [Device.Load] for a file. It also loads a program or library whose GPU code has been moved to
// kpack archives, which it finds as HIP does.
func (d *Device) LoadFile(ctx context.Context, path string) (*Module, error) {
	code, err := codeobject.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	m, err := d.Load(ctx, code)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return m, nil
}

// Load loads a code object, an offload bundle (compressed or not), a kpack archive, or the bundles inside a program
// or a library. From a bundle it takes the device's best match. Package compile makes code from source.
func (d *Device) Load(ctx context.Context, code []byte) (*Module, error) {
	exe, err := withRoom(d, func() (*runtime.Executable, error) { return d.agent.Load(ctx, code) })
	if err != nil {
		return nil, d.sys.translate(err)
	}
	m := &Module{device: d, exe: exe}
	d.sys.track(&m.handle, "module")
	return m, nil
}

func (m *Module) acquire() error {
	if m.sys.closed.Load() || !m.users.Acquire() {
		return m.errClosed()
	}
	return nil
}

func (m *Module) release() {
	if m.users.Release() {
		_ = m.exe.Close() // its caller has no use for a destructor's failure, which the logger hears of
	}
}

// Close unloads the module once all work that is queued now is done.
func (m *Module) Close() error {
	if last, err := m.close(); !last {
		return err
	}
	return m.sys.translate(m.exe.Close())
}

// Global is a view of a module's variable, as an array of T. A __managed__ variable is [ManagedMemory], and each
// loaded module has its own.
func Global[T any](m *Module, name string) (*Buffer[T], error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	global, err := m.exe.Global(name)
	if err != nil {
		return nil, err
	}
	a := &allocation{handle: handle{sys: m.sys}, device: m.device, module: m, addr: global.Addr, size: global.Size}
	if global.Memory != nil {
		a.kind, a.memory = ManagedMemory, global.Memory
	}
	b := As[T](&Buffer[byte]{a.whole()})
	if b.region.err != nil {
		return nil, fmt.Errorf("variable %q: %w", name, b.region.err)
	}
	return b, nil
}

// A Kernel is an entry point of a [Module]. Its attributes and occupancy are those of the layer below.
type Kernel struct {
	*runtime.Kernel
	module     *Module
	parameters func() []parameter
}

func (m *Module) wrap(k *runtime.Kernel) *Kernel {
	return &Kernel{k, m, sync.OnceValue(func() []parameter { return m.signatures.of(k) })}
}

// Kernel finds a kernel by its symbol, or a C++ kernel that is not overloaded by its plain name.
func (m *Module) Kernel(name string) (*Kernel, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	k, err := m.exe.Kernel(name)
	if err != nil {
		return nil, err
	}
	return m.wrap(k), nil
}

// Kernels lists the module's kernels.
func (m *Module) Kernels() []*Kernel {
	var kernels []*Kernel
	for _, k := range m.exe.Kernels() {
		kernels = append(kernels, m.wrap(k))
	}
	return kernels
}

func (k *Kernel) refuse(format string, args ...any) error {
	return fmt.Errorf("kernel %q: %w", k.Name(), invalid(format, args...))
}

func (k *Kernel) wrongDevice() error {
	return k.refuse("it is loaded on %v, not on the stream's device; load the code on each device", k.module.device)
}
