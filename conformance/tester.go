package conformance

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	goruntime "runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/runtime"
)

//go:generate go run ../cmd/pumice gen --bundle-only kernels/basic.hip
//go:generate go run ../cmd/pumice gen --bundle-only --cflag -fgpu-allow-device-init kernels/constructor.hip
//go:generate go run ../cmd/pumice gen --bundle-only kernels/print.hip
//go:generate go run ../cmd/pumice gen --bundle-only --cflag -mprintf-kind=hostcall kernels/hostcall.hip
//go:generate go run ../cmd/pumice gen --bundle-only kernels/image.hip
//go:embed kernels/*.hipfb
var bundles embed.FS

// A tester runs one case. What it opens is opened at first use, and closed when the case ends.
// A check that fails ends the case by a panic, which attempt turns into its error.
type tester struct {
	ctx      context.Context
	backend  hw.Backend
	cleanups []func()

	disruptive bool // the case is listed as such

	options hip.Options // for system
	sys     *hip.System
	main    *hip.Stream
	modules map[*hip.Device]*hip.Module
}

type verdict struct{ err error }

func attempt(body func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case verdict:
			err = value.err
		default:
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	body()
	return nil
}

// failf ends the case, and names the line in it.
func failf(format string, args ...any) {
	place := ""
	for depth := 1; place == ""; depth++ {
		if _, file, line, ok := goruntime.Caller(depth); !ok || path.Base(file) != "tester.go" {
			place = fmt.Sprintf("%s:%d", path.Base(file), line)
		}
	}
	panic(verdict{fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))})
}

func skipf(format string, args ...any) {
	panic(verdict{fmt.Errorf("%w: %s", ErrSkipped, fmt.Sprintf(format, args...))})
}

func check(err error) {
	if err != nil {
		failf("%w", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// errOf is the error of a call whose other result does not matter.
func errOf[T any](_ T, err error) error { return err }

func expect(condition bool, format string, args ...any) {
	if !condition {
		failf(format, args...)
	}
}

func equal[T comparable](what string, got, want T) {
	expect(got == want, "%s is %v, not %v", what, got, want)
}

func equalSlices[T comparable](what string, got, want []T) {
	equal("the length of "+what, len(got), len(want))
	for i := range got {
		if got[i] != want[i] {
			failf("element %d of %s is %v, not %v", i, what, got[i], want[i])
		}
	}
}

func failsWith(err error, kinds ...error) {
	for _, kind := range kinds {
		expect(errors.Is(err, kind), "the error is %q, not %q", fmt.Sprint(err), kind)
	}
}

// table makes n values from their indices.
func table[T any](n int, value func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func counting(n int) []uint32 { return table(n, func(i int) uint32 { return uint32(i) }) }

// noise is bytes with no short period.
func noise(n int) []byte {
	return table(n, func(i int) byte { return byte(uint32(i+1) * 2654435761 >> 24) })
}

// together runs n goroutines, and fails if any does.
func together(n int, body func(i int)) {
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { errs[i] = attempt(func() { body(i) }) })
	}
	group.Wait()
	for _, err := range errs {
		if err != nil {
			panic(verdict{err})
		}
	}
}

// closeAtEnd accepts that the case has closed the thing itself.
func (t *tester) closeAtEnd(close func() error) {
	t.cleanups = append(t.cleanups, func() {
		if err := close(); !errors.Is(err, hw.ErrClosed) {
			check(err)
		}
	})
}

// client is a new context of the driver, with its first GPU.
func (t *tester) client() (hw.Context, *hw.GPU) {
	client := must(t.backend.Open())
	t.closeAtEnd(client.Close)
	expect(len(client.Topology().GPUs) > 0, "the machine has no GPU")
	return client, &client.Topology().GPUs[0]
}

func (t *tester) newSystem() *hip.System {
	sys := must(hip.Open(t.backend, t.options))
	t.closeAtEnd(sys.Close)
	return sys
}

func (t *tester) system() *hip.System {
	if t.sys == nil {
		t.sys = t.newSystem()
	}
	return t.sys
}

func (t *tester) runtime() *runtime.Runtime { return t.system().Runtime() }
func (t *tester) gpu() *hip.Device          { return t.system().Devices()[0] }
func (t *tester) agent() *runtime.Agent     { return t.gpu().Agent() }

// lastGPU is the first again, on a machine with one.
func (t *tester) lastGPU() *hip.Device { return t.system().Devices()[len(t.system().Devices())-1] }

func (t *tester) newStream() *hip.Stream { return must(t.gpu().NewStream()) }

func (t *tester) stream() *hip.Stream {
	if t.main == nil {
		t.main = t.newStream()
	}
	return t.main
}

func (t *tester) queue() *runtime.Queue              { return must(t.agent().NewQueue(runtime.QueueConfig{})) }
func (t *tester) signal(value int64) *runtime.Signal { return must(t.runtime().NewSignal(value)) }
func (t *tester) event() *hip.Event                  { return must(t.system().NewEvent()) }

// load loads kernels/NAME.hipfb.
func (t *tester) load(d *hip.Device, name string) *hip.Module {
	module, err := d.Load(t.ctx, must(bundles.ReadFile("kernels/"+name+".hipfb")))
	if errors.Is(err, hip.ErrNoTarget) {
		skipf("the suite has no kernels for %v", d)
	}
	return must(module, err)
}

func (t *tester) moduleOn(d *hip.Device) *hip.Module {
	if t.modules == nil {
		t.modules = map[*hip.Device]*hip.Module{}
	}
	if t.modules[d] == nil {
		t.modules[d] = t.load(d, "basic")
	}
	return t.modules[d]
}

// kernel is one of kernels/basic.hip, on the first GPU.
func (t *tester) kernel(name string) *hip.Kernel { return must(t.moduleOn(t.gpu()).Kernel(name)) }

func single() hip.Shape { return hip.Cover(1, 1) }

func (t *tester) launch(name string, shape hip.Shape, args ...any) {
	check(t.stream().Launch(t.kernel(name), shape, args...))
}

// affine is data = a*data + b.
func (t *tester) affine(data *hip.Buffer[uint32], a, b uint32) hip.Op {
	return t.affineOn(t.gpu(), data, a, b)
}

func (t *tester) affineOn(d *hip.Device, data *hip.Buffer[uint32], a, b uint32) hip.Op {
	return hip.LaunchOp(must(t.moduleOn(d).Kernel("affine")), hip.Cover(data.Len(), 64), data, uint32(data.Len()), a, b)
}

func upload[T any](t *tester, values []T) *hip.Buffer[T] {
	return must(hip.Upload(t.ctx, t.stream(), values))
}

func (t *tester) words(values ...uint32) *hip.Buffer[uint32] { return upload(t, values) }

func holds[T comparable](t *tester, buffer *hip.Buffer[T], want ...T) {
	equalSlices("the buffer", must(buffer.Download(t.ctx, t.stream())), want)
}

// pause gives work that should be held back the time to show that it is not.
func (t *tester) pause() { check(t.runtime().Host().Sleep(t.ctx, 500*time.Microsecond)) }

// eventually polls until a condition holds.
func (t *tester) eventually(condition func() bool) {
	for !condition() {
		check(t.runtime().Host().Sleep(t.ctx, 20*time.Microsecond))
	}
}

// A latch is a running kernel that holds its stream until the host opens it.
type latch struct{ flags *hip.Buffer[uint32] }

// block returns once the kernel runs. When it ends it adds one to data, unless that is nil.
func (t *tester) block(s *hip.Stream, data *hip.Buffer[uint32]) latch {
	return t.blockWith(s, single(), data)
}

func (t *tester) blockWith(s *hip.Stream, shape hip.Shape, data *hip.Buffer[uint32]) latch {
	return t.startLatch(s, "handshake", shape, data)
}

// startLatch launches a kernel whose first argument is the flags.
func (t *tester) startLatch(s *hip.Stream, kernel string, shape hip.Shape, args ...any) latch {
	l := latch{must(hip.AllocKind[uint32](s.Device(), hip.PinnedMemory, 2))}
	check(s.Launch(must(t.moduleOn(s.Device()).Kernel(kernel)), shape, append([]any{l.flags}, args...)...))
	t.eventually(func() (started bool) {
		check(l.flags.Access(func(flags []uint32) { started = atomic.LoadUint32(&flags[0]) != 0 }))
		return started || s.Err() != nil
	})
	return l
}

func (l latch) open() {
	check(l.flags.Access(func(flags []uint32) { atomic.StoreUint32(&flags[1], 1) }))
}

// A transcript is a writer that a case can read while kernels print.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *transcript) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}

// needSDMA skips a case if other processes hold all the copy queues.
func (t *tester) needSDMA() {
	q, word := t.queue(), t.words(0)
	mark, err := q.Fill(t.ctx, runtime.SDMAEngine, word.Addr(), make([]byte, 4), 1)
	if errors.Is(err, hw.ErrExhausted) {
		skipf("no SDMA queue is free")
	}
	check(errors.Join(must(mark, err).Wait(t.ctx), q.Close(), word.Close()))
}

func (t *tester) needHostAtomics() {
	if _, gpu := t.client(); gpu.NoPCIeAtomics {
		skipf("the link to the host carries no atomics")
	}
}
