package hip_test

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// The conformance suite has a case for each behaviour. These tests need a machine of their own making, or
// look at the Go process.

//go:generate go run ../cmd/pumice gen --bundle-only testdata/kernels.hip
//go:embed testdata/kernels.hipfb
var code []byte

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	machine := must(emu.New(emu.Config{GPU: "mi210"}))
	defer machine.Close()
	sys := must(hip.Open(machine))
	defer sys.Close()

	gpu := sys.Devices()[0]
	stream := must(gpu.NewStream())
	saxpy := must(must(gpu.Load(ctx, code)).Kernel("saxpy"))
	x := must(hip.Upload(ctx, stream, []float32{1, 2, 3}))
	fmt.Println(stream.Launch(saxpy, hip.Cover(3, 64), int32(3), 2.0, x, x))
	fmt.Println(stream.Launch(saxpy, hip.Cover(3, 64), int32(3), float32(2), x, x))
	fmt.Println(x.Download(ctx, stream))
	// Output:
	// kernel "saxpy": invalid argument: argument 2 (4 bytes) is given 8 bytes
	// <nil>
	// [3 6 9] <nil>
}

type rig struct {
	machine *emu.Machine
	sys     *hip.System
	gpu     *hip.Device
	stream  *hip.Stream
	module  *hip.Module
}

func newRig(tb testing.TB, config emu.Config) *rig {
	tb.Helper()
	r := &rig{machine: must(emu.New(config))}
	r.open(tb)
	tb.Cleanup(func() { assert.NoError(tb, errors.Join(r.sys.Close(), r.machine.Close())) })
	return r
}

func (r *rig) open(tb testing.TB) {
	r.sys = must(hip.Open(r.machine))
	r.gpu = r.sys.Devices()[0]
	r.stream, r.module = must(r.gpu.NewStream()), must(r.gpu.Load(tb.Context(), code))
}

func TestLoadFile(t *testing.T) {
	t.Setenv("ROCM_KPACK_PATH", "")
	r, path := newRig(t, emu.Config{}), filepath.Join(t.TempDir(), "code")
	_, err := r.gpu.LoadFile(t.Context(), path)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, os.WriteFile(path, code, 0o600))
	must(must(r.gpu.LoadFile(t.Context(), path)).Kernel("saxpy"))
	_, err = r.gpu.LoadFile(t.Context(), "../internal/codeobject/testdata/split.elf")
	require.ErrorIs(t, err, hip.ErrNoTarget)
	assert.ErrorContains(t, err, "kpack archives")
}

func (r *rig) kernel(name string) *hip.Kernel { return must(r.module.Kernel(name)) }

func TestLaunchAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	r := newRig(t, emu.Config{CUs: 2})
	saxpy, x, n := r.kernel("saxpy"), must(hip.Alloc[float32](r.gpu, 1000)), int32(1000)
	var err error
	allocations := testing.AllocsPerRun(1, func() {
		for i := range 1000 {
			err = errors.Join(err, r.stream.Launch(saxpy, hip.Cover(1, 1), n, float32(i), x, x))
		}
	})
	require.NoError(t, err)
	assert.Zero(t, allocations)
}

type footprint struct {
	heap                    uint64
	descriptors, goroutines int
	device, host            uint64
	signals                 int
}

func (r *rig) footprint() footprint {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	stats := r.gpu.Stats()
	return footprint{memory.HeapAlloc, len(descriptors), runtime.NumGoroutine(), stats.DeviceBytes, stats.HostBytes, stats.Signals}
}

// CI makes it a million.
func TestManyLaunchesLeaveNoTrace(t *testing.T) {
	launches := 1_000_000
	if testing.Short() || !testenv.CI() {
		launches = 50_000
	}
	r := newRig(t, emu.Config{CUs: 2, Threads: 1})
	count, total, event := r.kernel("count"), must(hip.Upload(t.Context(), r.stream, []uint32{0})), must(r.sys.NewEvent())
	run := func(n int) footprint {
		for i := range n {
			err := r.stream.Launch(count, hip.Cover(1, 1), total, uint32(1))
			if i%500 == 0 {
				temporary := must(hip.Alloc[uint32](r.gpu, 1))
				err = errors.Join(err, hip.Copy(r.stream, temporary, total), temporary.Close(), r.stream.Record(event),
					r.stream.Call(func(context.Context) error { return nil }))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		require.NoError(t, r.stream.Synchronize(t.Context()))
		return r.footprint()
	}
	before, after := run(launches/100), run(launches-launches/100)
	assert.Equal(t, []uint32{uint32(launches)}, must(total.Download(t.Context(), r.stream)))
	t.Logf("before %+v, after %+v", before, after)
	assert.Less(t, after.heap, before.heap+256<<10)
	assert.LessOrEqual(t, after.goroutines, before.goroutines+1, "a task may still be on its way out")
	after.heap, after.goroutines = before.heap, before.goroutines
	assert.Equal(t, before, after)
}

func TestCallbackGraphThenShutDown(t *testing.T) {
	turns := 100
	if raceDetector {
		turns = 1000
	}
	for _, free := range []bool{false, true} {
		machine := must(emu.New(emu.Config{CUs: 1, FreeRunning: free}))
		calls := 0
		for turn := range turns {
			sys := must(hip.Open(machine))
			stream, graph := must(sys.Devices()[0].NewStream()), must(sys.NewGraph())
			must(graph.Add(hip.CallOp(func(context.Context) error {
				calls++ // a race, unless Close waits
				return errOf(sys.Devices()[0].FreeBytes())
			})))
			exec := must(graph.Instantiate())
			require.NoError(t, errors.Join(exec.Launch(stream), exec.Close(), graph.Close()))
			for range turn % 4 {
				must(stream.Done())
			}
			require.NoError(t, sys.Close())
		}
		assert.Positive(t, calls)
		require.NoError(t, machine.Close())
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestCloseRacesWithEverything(t *testing.T) {
	machine := must(emu.New(emu.Config{CUs: 2, FreeRunning: true}))
	defer machine.Close()
	for turn := range 20 {
		r := &rig{machine: machine}
		r.open(t)
		count, pinned, event := r.kernel("count"), must(hip.AllocKind[uint32](r.gpu, hip.PinnedMemory, 1)), must(r.sys.NewEvent())
		uses := []func() error{
			func() error { return r.stream.Launch(count, hip.Cover(1, 1), pinned, uint32(1)) },
			func() error { return errors.Join(r.stream.Record(event), event.Synchronize(t.Context())) },
			func() error { return errOf(hip.Upload(t.Context(), r.stream, make([]byte, 300<<10))) },
			func() error { return hip.Fill(r.stream, pinned, 0) },
			func() error { return r.stream.Call(func(context.Context) error { return nil }) },
		}
		ended := make(chan error)
		for _, use := range uses {
			go func() {
				err := use()
				for err == nil {
					err = use()
				}
				ended <- err
			}()
		}
		time.Sleep(time.Duration(turn) * 100 * time.Microsecond)
		if turn%2 == 1 {
			require.NoError(t, errors.Join(pinned.Close(), r.module.Close(), event.Close(), r.stream.Close()))
		}
		require.NoError(t, r.sys.Close())
		for range uses {
			assert.ErrorIs(t, <-ended, hip.ErrClosed)
		}
	}
}

func TestClosingTheMachineFirst(t *testing.T) {
	r := &rig{machine: must(emu.New(emu.Config{CUs: 2}))}
	r.open(t)
	require.NoError(t, errors.Join(r.stream.Launch(r.kernel("empty"), hip.Cover(1, 1)), r.machine.Close()))
	assert.ErrorIs(t, r.stream.Synchronize(t.Context()), hip.ErrClosed)
	assert.ErrorIs(t, errOf(r.gpu.NewStream()), hip.ErrClosed)
	assert.ErrorIs(t, r.sys.Close(), hip.ErrClosed)
}

func TestResetLosesTheDeviceUntilItIsReopened(t *testing.T) {
	r := newRig(t, emu.Config{CUs: 2, GPUs: 2})
	bystander := must(r.sys.Devices()[1].NewStream())
	require.NoError(t, r.machine.Inject(emu.Injection{Kind: emu.Reset, Count: 1}))
	require.NoError(t, r.stream.Launch(r.kernel("empty"), hip.Cover(1, 1)))
	err := r.stream.Synchronize(t.Context())
	require.ErrorIs(t, err, hip.ErrDeviceLost)
	assert.ErrorIs(t, err, hw.ErrDeviceReset)
	assert.ErrorContains(t, err, "close the system and open it again")
	assert.ErrorIs(t, errOf(r.gpu.NewStream()), hip.ErrDeviceLost)
	assert.ErrorIs(t, errOf(hip.Alloc[byte](r.gpu, 1)), hip.ErrDeviceLost)
	assert.True(t, r.gpu.Stats().Lost)
	assert.NoError(t, errOf(hip.Register(r.sys, []int32{1})))
	assert.Equal(t, []int32{5}, must(must(hip.Upload(t.Context(), bystander, []int32{5})).Download(t.Context(), bystander)))

	require.NoError(t, r.sys.Close())
	r.open(t)
	assert.NoError(t, errors.Join(r.stream.Launch(r.kernel("empty"), hip.Cover(1, 1)), r.stream.Synchronize(t.Context())))
}

func TestAllocWaitsForMemoryThatIsAboutToBeFree(t *testing.T) {
	r := newRig(t, emu.Config{CUs: 2, VRAM: 64 << 20})
	for range 5 {
		buffer := must(hip.Alloc[uint32](r.gpu, int(must(r.gpu.FreeBytes())/4)))
		require.NoError(t, errors.Join(hip.Fill(r.stream, buffer.Slice(0, 1), 1), buffer.Close()))
		again, err := hip.Alloc[uint32](r.gpu, buffer.Len())
		require.NoError(t, err)
		assert.ErrorIs(t, errOf(hip.Alloc[uint32](r.gpu, buffer.Len())), hip.ErrOutOfMemory)
		require.NoError(t, again.Close())
	}
}

func TestAMixedMachineWithNoLinks(t *testing.T) {
	topology := must(emu.NewTopology(emu.Group{GPU: "gfx1100", Count: 1, CUs: 4}, emu.Group{GPU: "gfx906", Count: 1, CUs: 4}))
	topology.GPUs[0].Integrated = true
	topology.Links = slices.DeleteFunc(topology.Links, func(link hw.Link) bool { return link.From != 0 && link.To != 0 })
	r := newRig(t, emu.Config{Topology: topology})
	card := r.sys.Devices()[1]
	assert.True(t, r.gpu.Attributes().Integrated)
	assert.False(t, card.Attributes().Integrated)
	assert.NotEqual(t, r.gpu.Attributes().UUID, card.Attributes().UUID)
	assert.Equal(t, []int{32, 64}, []int{r.gpu.Attributes().WarpSize, card.Attributes().WarpSize})
	assert.ErrorIs(t, r.gpu.EnablePeerAccess(card), hip.ErrNotSupported)

	here, there := must(hip.Upload(t.Context(), r.stream, []int32{1, 2, 3, 4, 5, 6})), must(hip.Alloc[int32](card, 4))
	require.NoError(t, hip.CopyBox(r.stream, hip.Window[int32]{Buffer: there, Pitch: 2}, hip.Window[int32]{Buffer: here, Pitch: 3, X: 1}, hip.Extent{Width: 2, Height: 2}))
	assert.Equal(t, []int32{2, 3, 5, 6}, must(there.Download(t.Context(), r.stream)))
}

func TestTheTimelineRepeats(t *testing.T) {
	timeline := func() (times []time.Duration) {
		r := newRig(t, emu.Config{CUs: 4, Seed: 3})
		x, start := must(hip.Upload(t.Context(), r.stream, make([]float32, 5000))), must(r.sys.NewEvent())
		require.NoError(t, r.stream.Record(start))
		var ends []*hip.Event
		for i := range 4 {
			s, y, end := must(r.gpu.NewStream()), must(hip.Alloc[float32](r.gpu, 5000)), must(r.sys.NewEvent())
			require.NoError(t, errors.Join(hip.Copy(s, y, x), s.Call(func(context.Context) error { return nil }),
				s.Launch(r.kernel("saxpy"), hip.Cover(1000*(i+1), 64), int32(5000), float32(1), x, y), s.Record(end)))
			ends = append(ends, end)
		}
		require.NoError(t, r.gpu.Synchronize(t.Context()))
		for _, end := range ends {
			times = append(times, must(end.Since(start)))
		}
		return times
	}
	first := timeline()
	assert.Positive(t, first[0])
	for range 5 {
		assert.Equal(t, first, timeline())
	}
}

// A box is accepted exactly if each of its elements lies in the rows, the planes and the buffer.
func TestBoxBounds(t *testing.T) {
	r := newRig(t, emu.Config{CUs: 2})
	small, large := must(hip.Alloc[int16](r.gpu, 100)), must(hip.Alloc[int16](r.gpu, 1000))
	number := rapid.OneOf(rapid.IntRange(0, 2), rapid.IntRange(-1, 12), rapid.SampledFrom([]int{math.MaxInt, math.MinInt, math.MaxInt/2 + 1}))
	for seed := range 3000 {
		n := rapid.SliceOfN(number, 5, 5).Example(seed)
		w := hip.Window[int16]{Buffer: small, Pitch: n[0], Rows: n[1], X: n[2], Y: n[3], Z: n[4]}
		e := hip.Extent{Width: 1 + seed%3, Height: 1 + seed/3%3, Depth: 1 + seed/9%2}
		f := func(n int) float64 { return float64(n) }
		rows := f(w.Rows)
		if w.Rows == 0 && w.Z == 0 && e.Depth == 1 {
			rows = 1000
		}
		last := ((f(w.Z)+f(e.Depth-1))*rows+f(w.Y)+f(e.Height-1))*f(w.Pitch) + f(w.X) + f(e.Width)
		fits := slices.Min(n) >= 0 && f(w.X)+f(e.Width) <= f(w.Pitch) && f(w.Y)+f(e.Height) <= rows && last <= 100
		err := hip.CopyBox(r.stream, w, hip.Window[int16]{Buffer: large, Pitch: 10, Rows: 10}, e)
		require.Equal(t, fits, err == nil, "%+v %+v: %v", w, e, err)
	}
	assert.NoError(t, r.stream.Synchronize(t.Context()))
}

func FuzzHandle(f *testing.F) {
	r := newRig(f, emu.Config{CUs: 1})
	f.Add(string(must(must(hip.Alloc[int32](r.gpu, 5)).Export())) + "\r\n")
	f.Add(string(must(must(r.sys.NewSharedEvent()).Export())))
	f.Add("pumice-memory-1:" + strings.Repeat("_", 107))
	f.Fuzz(func(t *testing.T, text string) {
		if buffer, err := hip.Import[int32](r.sys, hip.Handle(text)); err == nil {
			assert.NoError(t, errors.Join(errOf(buffer.Download(t.Context(), r.stream)), buffer.Close()))
		}
		if event, err := r.sys.ImportEvent(hip.Handle(text)); err == nil {
			assert.NoError(t, event.Close())
		}
	})
}

func BenchmarkLaunch(b *testing.B) {
	r := newRig(b, emu.Config{})
	empty := r.kernel("empty")
	for b.Loop() {
		if err := errors.Join(r.stream.Launch(empty, hip.Cover(1, 1)), r.stream.Synchronize(b.Context())); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkCopy moves 256 MiB each way, in turns with Go's copy, and compares their best times.
func BenchmarkCopy(b *testing.B) {
	const size = 256 << 20
	r := newRig(b, emu.Config{})
	from, to := slices.Repeat([]byte{1}, size), slices.Repeat([]byte{2}, size)
	first, second := must(hip.Upload(b.Context(), r.stream, from)), must(hip.Upload(b.Context(), r.stream, from))
	for _, way := range []struct {
		name string
		move func() error
	}{
		{"write", func() error { return first.Write(b.Context(), r.stream, from) }},
		{"read", func() error { return first.Read(b.Context(), r.stream, to) }},
		{"device", func() error { return errors.Join(hip.Copy(r.stream, second, first), r.stream.Synchronize(b.Context())) }},
	} {
		b.Run(way.name, func(b *testing.B) {
			ours, native := time.Hour, time.Hour
			for b.Loop() {
				start := time.Now()
				require.NoError(b, way.move())
				middle := time.Now()
				copy(to, from)
				ours, native = min(ours, middle.Sub(start)), min(native, time.Since(middle))
			}
			b.ReportMetric(size/ours.Seconds()/1e9, "GB/s")
			b.ReportMetric(100*native.Seconds()/ours.Seconds(), "%copy")
		})
	}
}
