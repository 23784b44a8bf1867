package compute_test

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/emu"
)

//go:generate go run ../../../../cmd/pumice gen --bundle-only testdata/schedule.hip

//go:embed testdata/schedule.hipfb
var scheduleCode []byte

// A rig is a machine with the test kernels loaded.
type rig struct {
	tb      testing.TB
	machine *emu.Machine
	system  *hip.System
	stream  *hip.Stream
	module  *hip.Module
}

func newRig(tb testing.TB, config emu.Config) *rig {
	tb.Helper()
	r := &rig{tb: tb}
	var err error
	r.machine, err = emu.New(config)
	require.NoError(tb, err)
	r.system, err = hip.Open(r.machine)
	require.NoError(tb, err)
	tb.Cleanup(func() { _, _ = r.system.Close(), r.machine.Close() })
	r.stream, err = r.system.Devices()[0].NewStream()
	require.NoError(tb, err)
	r.module, err = r.system.Devices()[0].Load(tb.Context(), scheduleCode)
	require.NoError(tb, err)
	return r
}

// An outcome is all that the same seed must repeat.
type outcome struct {
	memory       []uint32
	instructions uint64
	duration     time.Duration
}

func (r *rig) launch(name string, groups int, args ...any) *hip.Buffer[uint32] {
	r.tb.Helper()
	kernel, err := r.module.Kernel(name)
	require.NoError(r.tb, err)
	out, err := hip.Upload(r.tb.Context(), r.stream, make([]uint32, 2*groups+4))
	require.NoError(r.tb, err)
	require.NoError(r.tb, r.stream.Launch(kernel, hip.Cover(256*groups, 256), append([]any{out}, args...)...))
	return out
}

func (r *rig) mark() *hip.Event {
	r.tb.Helper()
	event, err := r.system.NewEvent()
	require.NoError(r.tb, err)
	require.NoError(r.tb, r.stream.Record(event))
	return event
}

func (r *rig) run(name string, groups int, args ...any) (o outcome) {
	r.tb.Helper()
	start := r.mark()
	out := r.launch(name, groups, args...)
	end := r.mark()
	var err error
	o.memory, err = out.Download(r.tb.Context(), r.stream)
	require.NoError(r.tb, err)
	o.duration, err = end.Since(start)
	require.NoError(r.tb, err)
	o.instructions = r.machine.Stats().WaveInstructions
	return o
}

// repeated runs a kernel on every engine with 1, 2 and 8 threads, and returns what they agree on.
func repeated(t *testing.T, config emu.Config, name string, groups int, args ...any) (first outcome) {
	t.Helper()
	engines := emu.Engines()
	if testing.Short() { // the race detector makes the interpreter take minutes
		engines = []emu.Engine{emu.JIT}
	}
	for _, config.Engine = range engines {
		for _, config.Threads = range []int{1, 2, 8} {
			o := newRig(t, config).run(name, groups, args...)
			if first.memory == nil {
				first = o
			}
			require.Equal(t, first, o, "%s with %d threads", config.Engine, config.Threads)
		}
	}
	return first
}

func eachTarget(t *testing.T, test func(t *testing.T, config emu.Config)) {
	t.Helper()
	for _, gpu := range []string{"gfx90a", "gfx942", "gfx1100"} {
		t.Run(gpu, func(t *testing.T) { test(t, emu.Config{GPU: gpu}) })
	}
}

func TestFloatAtomicsRepeat(t *testing.T) {
	eachTarget(t, func(t *testing.T, config emu.Config) {
		plain := repeated(t, config, "sum_floats", 12)
		config.Seed = 1
		assert.NotEqual(t, plain.memory, repeated(t, config, "sum_floats", 12).memory, "the sums do not show the order")
	})
}

func TestSpinCountsRepeat(t *testing.T) {
	eachTarget(t, func(t *testing.T, config emu.Config) {
		assert.Greater(t, repeated(t, config, "count_spins", 20).memory[2], uint32(1))
	})
}

func TestSpinningWaveLetsItsNeighbourRun(t *testing.T) {
	eachTarget(t, func(t *testing.T, config emu.Config) {
		memory := repeated(t, config, "wait_in_lds", 8).memory
		assert.EqualValues(t, 7, memory[0])
		assert.NotZero(t, memory[1], "the first wave did not have to wait")
	})
}

func TestSeedsGiveDifferentOrdersThatRepeat(t *testing.T) {
	var orders [][]uint32
	for seed := range uint64(10) {
		order := repeated(t, emu.Config{Seed: seed}, "draw_tickets", 40, uint32(20)).memory
		assert.False(t, slices.ContainsFunc(orders, func(o []uint32) bool { return slices.Equal(o, order) }), "seed %d", seed)
		orders = append(orders, order)
	}
}

func TestSpinningKernelAllowsCollectionAndCancelling(t *testing.T) {
	for _, engine := range emu.Engines() {
		t.Run(string(engine), func(t *testing.T) {
			// On a slow host the first tries may be cancelled before a round has been counted.
			for pause, spun := time.Millisecond, false; !spun; pause *= 3 {
				require.Less(t, pause, time.Minute, "the kernel never ran")
				r := newRig(t, emu.Config{Engine: engine, Threads: 2})
				r.launch("spin", 2)
				ctx, cancel := context.WithCancel(t.Context())
				go func() {
					// Each collection has to stop every thread, and would hang on one that stayed in native code.
					for range 10 {
						time.Sleep(pause)
						runtime.GC()
					}
					cancel()
				}()
				require.ErrorIs(t, r.stream.Synchronize(ctx), context.Canceled)
				require.NoError(t, r.stream.Abort())
				spun = r.machine.Stats().WaveInstructions > 0
			}
		})
	}
}

func TestContendedSwapsTakeLinearWork(t *testing.T) {
	const groups, waves = 256, 4 * 256
	var want uint32
	for range waves {
		want = 3*want + 1
	}
	for seed := range uint64(3) {
		got := repeated(t, emu.Config{Seed: seed}, "swap_in_turn", groups)
		assert.Equal(t, want, got.memory[0])
		assert.Less(t, got.instructions, uint64(100*waves), "seed %d", seed)
	}
}

func TestOtherWavesComeBetweenAtomicsThatAreInNoLoop(t *testing.T) {
	assert.Greater(t, repeated(t, emu.Config{}, "test_then_set", 8).memory[1], uint32(1))
}

// Waves of this kernel leave affine code at one place, until it is compiled again.
func TestRecompilingChangesNoResult(t *testing.T) {
	const groups = 5000
	want := newRig(t, emu.Config{Engine: emu.Interp}).run("irregular", groups)
	folder := t.TempDir()
	assert.Equal(t, want, newRig(t, emu.Config{JITDump: folder}).run("irregular", groups))

	var withAffineCode int
	stages, _ := filepath.Glob(filepath.Join(folder, "*", "2-affine.txt"))
	for _, path := range stages {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		withAffineCode += bytes.Count(text, []byte("StartWave"))
	}
	assert.Equal(t, min(len(stages), 2), withAffineCode)
}

// BenchmarkTickets shows that an ordered operation does not serialise the work around it.
func BenchmarkTickets(b *testing.B) {
	for _, threads := range []int{1, 2} {
		b.Run(fmt.Sprintf("threads=%d", threads), func(b *testing.B) {
			r := newRig(b, emu.Config{Threads: threads})
			for b.Loop() {
				r.run("draw_tickets", 2048, uint32(1000))
			}
		})
	}
}

// BenchmarkGrid compares ten times the grid with a tenth, in time and in the memory that Go allocates.
func BenchmarkGrid(b *testing.B) {
	const groups = 50_000
	r := newRig(b, emu.Config{Threads: 1})
	kernel, err := r.module.Kernel("sprawl")
	require.NoError(b, err)
	out, err := hip.Alloc[uint32](r.stream.Device(), 2*10*groups+4)
	require.NoError(b, err)
	best, allocated := [2]time.Duration{time.Hour, time.Hour}, [2]uint64{}
	for b.Loop() {
		for i, size := range [...]int{groups, 10 * groups} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			start := time.Now()
			require.NoError(b, r.stream.Launch(kernel, hip.Cover(256*size, 256), out, uint32(0)))
			require.NoError(b, r.stream.Synchronize(b.Context()))
			best[i] = min(best[i], time.Since(start))
			runtime.ReadMemStats(&after)
			allocated[i] = after.TotalAlloc - before.TotalAlloc
		}
	}
	b.ReportMetric(float64(best[1])/float64(best[0]), "time-ratio")
	b.ReportMetric(float64(allocated[0]), "small-B")
	b.ReportMetric(float64(allocated[1]), "large-B")
}

// A workgroup that ends in the commit phase must be neither taken to spin, in whichever round that is, nor saved.
func TestAWorkgroupEndsInTheCommitPhase(t *testing.T) {
	for _, preempt := range []uint64{0, 1} {
		r := newRig(t, emu.Config{CUs: 4, Preempt: preempt, Timeout: time.Minute})
		for rounds := range uint32(140) {
			assert.Equal(t, uint32(256), r.run("ends_after_atomic", 1, rounds).memory[0])
		}
	}
}
