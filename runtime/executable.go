package runtime

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/printf"
	"github.com/pumice-gpu/pumice/internal/refcount"
)

// Errors of loading code.
var (
	ErrFormat   = codeobject.ErrFormat
	ErrNoTarget = codeobject.ErrNoTarget
	ErrNotFound = errors.New("not found")
)

// An Executable is code that is loaded on an agent, with its variables.
type Executable struct {
	agent     *Agent
	images    []*Memory
	variables []*Memory      // that are __managed__
	code      []capture.Code // for snapshots
	kernels   []*Kernel
	globals   map[string]Global
	usesGWS   bool
	users     refcount.Count
}

// A Global is a variable of an executable.
type Global struct {
	Addr hw.Addr
	Size uint64
	// Memory is that of a __managed__ variable, and otherwise nil. The executable owns it.
	Memory *Memory
}

// maxKeptCode is the largest code object of which a copy is kept, for its debug information.
const maxKeptCode = 16 << 20

var errExecutableClosed = fmt.Errorf("the code is %w", hw.ErrClosed)

// Load loads a code object of version 4 to 6, an offload bundle (compressed or not), or the bundles inside
// a program or library. From a bundle it takes the agent's best match, exact before generic. It runs the
// constructors of the code's variables.
func (a *Agent) Load(ctx context.Context, code []byte) (*Executable, error) {
	return a.load(ctx, code, DeviceCoarse)
}

func (a *Agent) load(ctx context.Context, code []byte, pool Pool) (*Executable, error) {
	ctx, span := a.rt.Tracer().Call(ctx, "runtime.Load")
	defer span.End()
	if err := a.rt.enter(); err != nil {
		return nil, err
	}
	defer a.rt.leave()
	file, err := codeobject.Open(code)
	if err != nil {
		return nil, err
	}
	objects, err := file.Select(a.target())
	if err != nil {
		return nil, err
	}
	exe := &Executable{agent: a, globals: map[string]Global{}}
	for _, object := range objects {
		if err = exe.add(ctx, object, pool); err != nil {
			break
		}
	}
	if err == nil {
		a.codeEpoch.Add(1)
		err = exe.runAll(ctx, "init")
	}
	if err != nil {
		a.rt.retire(exe.free)
		return nil, err
	}
	a.rt.options.Logger.Debug("code loaded", "gpu", a.index, "target", objects[0].Target.String(), "kernels", len(exe.kernels))
	return exe, nil
}

func (e *Executable) add(ctx context.Context, object *codeobject.Object, pool Pool) error {
	// The GPU fetches instructions well ahead of the last that it runs.
	const prefetchBytes = 1024
	image, err := e.agent.allocWaiting(pool, roundUp(object.Size+prefetchBytes, hw.PageSize), hw.Executable)
	if err != nil {
		return err
	}
	e.images = append(e.images, image)
	base := image.Addr()
	if annotator, ok := e.agent.rt.hw.(hw.Annotator); ok {
		annotator.Loaded(base, object.Bytes())
	}
	var file []byte
	if len(object.Bytes()) <= maxKeptCode {
		file = bytes.Clone(object.Bytes())
		e.code = append(e.code, capture.Code{Base: base, ELF: file})
	}
	if err := image.initialize(ctx, object.Image(uint64(base))); err != nil {
		return err
	}

	var added []string
	for _, symbol := range object.Symbols {
		if _, taken := e.globals[symbol.Name]; symbol.Type == elf.STT_OBJECT && !taken && !strings.HasSuffix(symbol.Name, ".kd") {
			e.globals[symbol.Name] = Global{Addr: base + hw.Addr(symbol.Offset), Size: symbol.Size}
			added = append(added, symbol.Name)
		}
	}
	if err := e.placeManaged(ctx, added); err != nil {
		return err
	}
	formats := printf.NewTable(object.Printf)
	for i := range object.Kernels {
		e.kernels = append(e.kernels, newKernel(e, object.Kernels[i], base, file, formats))
	}
	if slices.ContainsFunc(e.kernels, func(k *Kernel) bool { return k.usesHeap }) {
		if err := e.agent.prepareHeap(ctx); err != nil {
			return err
		}
	}
	text, err := object.Text()
	e.usesGWS = e.usesGWS || hasGWSBarrier(text, e.agent.gpu.Target)
	return err
}

// initialize gives new memory its contents, with zeros after them.
func (m *Memory) initialize(ctx context.Context, contents []byte) error {
	if !m.pool.OnDevice() {
		copy(m.buffer.Host, contents)
		return nil
	}
	zerosFrom := uint64(len(contents)) &^ 3
	if err := m.agent.zero(ctx, m.Addr()+hw.Addr(zerosFrom), m.size-zerosFrom); err != nil {
		return err
	}
	return m.agent.Write(ctx, m.Addr(), contents)
}

// hasGWSBarrier finds the ds_gws_barrier of the device library's grid barrier, on the targets where it has one.
func hasGWSBarrier(text []codeobject.Section, target hw.Target) bool {
	var barrier uint32
	switch {
	case target < gfx940:
		barrier = 0xd93b0000
	case target.Major() == 10:
		barrier = 0xd8760000
	default:
		return false
	}
	for _, section := range text {
		for code := section.Code; len(code) >= 4; code = code[4:] {
			if binary.LittleEndian.Uint32(code) == barrier {
				return true
			}
		}
	}
	return false
}

// runAll runs the kernels of a kind, which construct or destroy variables, on a queue of their own.
func (e *Executable) runAll(ctx context.Context, kind string) error {
	for _, k := range e.kernels {
		if k.meta.Kind != kind {
			continue
		}
		q, err := e.agent.NewQueue(QueueConfig{Packets: 64})
		if err != nil {
			return err
		}
		mark, err := q.Dispatch(ctx, &Dispatch{Kernel: k, Grid: [3]uint32{1}, Block: [3]uint32{1}})
		if err == nil {
			err = mark.Wait(ctx)
		}
		q.stop(errQueueClosed)
		if err != nil {
			return fmt.Errorf("running the code's %s kernel: %w", kind, err)
		}
	}
	return nil
}

func (e *Executable) enter() error {
	if err := e.agent.rt.enter(); err != nil {
		return err
	}
	if !e.users.Acquire() {
		e.agent.rt.leave()
		return errExecutableClosed
	}
	return nil
}

func (e *Executable) leave() {
	if e.users.Release() {
		e.agent.rt.retire(e.free)
	}
	e.agent.rt.leave()
}

func (e *Executable) free() {
	for _, image := range e.images {
		image.free()
	}
	for _, m := range e.variables {
		e.agent.rt.unregister(m)
		m.free()
	}
}

// Close unloads the code, once all work that is queued now is done. It waits for that, for ten seconds at
// most, only if the code has destructors to run.
func (e *Executable) Close() error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.leave()
	var err error
	if slices.ContainsFunc(e.kernels, func(k *Kernel) bool { return k.meta.Kind == "fini" }) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		settle(ctx, e.agent.rt.pending())
		if err = ctx.Err(); err == nil {
			err = e.runAll(ctx, "fini")
		}
	}
	if first, _ := e.users.Close(); !first {
		return errExecutableClosed
	}
	return err
}

// Kernels lists the kernels that can be dispatched.
func (e *Executable) Kernels() []*Kernel {
	return slices.DeleteFunc(slices.Clone(e.kernels), func(k *Kernel) bool { return k.meta.Kind == "init" || k.meta.Kind == "fini" })
}

// Kernel finds a kernel by its symbol. A C++ kernel is also found by its plain name, such as scale or
// blas::scale, unless that is overloaded.
func (e *Executable) Kernel(name string) (*Kernel, error) {
	if e.users.Closed() {
		return nil, errExecutableClosed
	}
	var all, plain []string
	var found *Kernel
	for _, k := range e.Kernels() {
		if k.Name() == name {
			return k, nil
		}
		if all = append(all, k.Name()); name != "" && plainName(k.Name()) == name && !slices.Contains(plain, k.Name()) {
			found, plain = k, append(plain, k.Name())
		}
	}
	switch len(plain) {
	case 0:
		return nil, fmt.Errorf("kernel %q %w; the code has %s", name, ErrNotFound, listNames(all))
	case 1:
		return found, nil
	}
	return nil, invalid("kernel %q is overloaded; name one of %s", name, listNames(plain))
}

// Global finds a variable by its symbol.
func (e *Executable) Global(name string) (Global, error) {
	if e.users.Closed() {
		return Global{}, errExecutableClosed
	}
	if global, ok := e.globals[name]; ok {
		return global, nil
	}
	var names []string
	for name := range e.globals {
		if !strings.HasPrefix(name, "__hip_cuid_") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return Global{}, fmt.Errorf("variable %q %w; the code has %s", name, ErrNotFound, listNames(names))
}

func listNames(names []string) string {
	const most = 40
	if len(names) == 0 {
		return "none"
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	text := strings.Join(quoted, ", ")
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}
