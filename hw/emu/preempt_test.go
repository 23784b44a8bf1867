package emu_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/chip"
)

func (r *rig) queueWithScratch() *computeQueue {
	q := r.computeQueue()
	scratch := aql.Scratch{BytesPerWave: 4 << 10, Slots: 64 * r.gpu.ShaderEngines}
	scratch.Base = r.alloc(scratch.Bytes()).Addr
	q.state.SetScratch(r.gpu, scratch)
	return q
}

func churn(t *testing.T, config emu.Config) ([]byte, emu.Stats) {
	const groups = 6
	r := newRig(t, config)
	data, done := r.alloc(groups*192*4), r.signal(1)
	r.queueWithScratch().submit(r.dispatch("churn", groups, data.Addr, done.addr))
	r.wait(done)
	return bytes.Clone(data.Host), r.machine.Stats()
}

func TestPreemptionChangesNoResult(t *testing.T) {
	want, _ := churn(t, emu.Config{})
	for _, target := range chip.Designs() {
		var first emu.Stats
		for i, engine := range emu.Engines() {
			got, stats := churn(t, emu.Config{GPU: target.String(), Engine: engine, Preempt: 1000, Seed: uint64(target) % 3, Threads: 1 + i})
			require.Equal(t, want, got, "%v on %s", target, engine)
			assert.Greater(t, stats.Preemptions, uint64(24), target)
			stats.InterpretedInstructions = 0
			if i == 0 {
				first = stats
			}
			assert.Equal(t, first, stats, "%v on %s", target, engine)
		}
	}
}

// suspended has a wave of the kernel "hold" in its queue's area.
func suspended(t *testing.T, config emu.Config) (r *rig, q *computeQueue, data hw.Buffer, done signal, area []byte) {
	r = newRig(t, config)
	q, data, done = r.computeQueue(), r.alloc(16), r.signal(1)
	q.submit(r.dispatch("empty", 1, 0, 0))
	q.submit(r.dispatch("hold", 2, data.Addr, done.addr))
	r.settle()
	_, err := q.SavedWaves()
	require.ErrorIs(t, err, hw.ErrInvalid)
	require.NoError(t, q.Suspend())
	area, err = q.SavedWaves()
	require.NoError(t, err)
	words(data)[0].Store(1)
	return r, q, data, done, area
}

func TestWavesResumeFromTheAreaAlone(t *testing.T) {
	replace := func(registers []uint32, with uint32) {
		for i, value := range registers {
			if value == 0xC0DE {
				registers[i] = with
			}
		}
	}
	for _, target := range chip.Designs() {
		for _, engine := range emu.Engines() {
			r, q, data, done, area := suspended(t, emu.Config{GPU: target.String(), Engine: engine})
			r.settle()
			require.EqualValues(t, 1, done.Value.Load())
			groups, err := cwsr.For(r.gpu).Read(area, target)
			require.NoError(t, err)
			require.Len(t, groups, 2)
			for i, g := range groups {
				require.Len(t, g.Waves, 64/g.Lanes)
				g.LDS[0], g.LDS[1] = 3, 0
				for _, w := range g.Waves {
					state := w.State()
					assert.Equal(t, [3]uint32{uint32(i)}, state.Workgroup)
					assert.EqualValues(t, 1, state.Packet)
					replace(w.VGPRs, 1)
					replace(w.SGPRs, 2)
				}
			}
			require.NoError(t, q.Resume())
			r.wait(done)
			got := words(data)
			assert.Equal(t, []uint32{1, 2, 3}, []uint32{got[1].Load(), got[2].Load(), got[3].Load()}, "%v on %s", target, engine)
			assert.EqualValues(t, 1, r.machine.Stats().Preemptions)
		}
	}
}

func TestWipedAreaIsAQueueError(t *testing.T) {
	r, q, _, _, area := suspended(t, emu.Config{CUs: 2})
	clear(area[:cwsr.HeaderSize])
	require.NoError(t, q.Resume())
	assert.ErrorIs(t, r.fault(q), hw.ErrPreemption)
	assert.ErrorContains(t, q.Err(), "2 workgroups of packet 1 are missing")
	require.NoError(t, q.Destroy())
	r.runEmpty()
}

func TestDamagedAreasNeverCrash(t *testing.T) {
	random, failures := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 90 {
		t.Run("", func(t *testing.T) {
			r, q, _, _, area := suspended(t, emu.Config{GPU: []string{"gfx942", "gfx1201"}[trial%2], CUs: 2})
			header, err := cwsr.ReadHeader(area)
			require.NoError(t, err)
			part := [][]byte{area[:16], area[header.ControlStackOffset:][:header.ControlStackSize], area[header.ControlStackOffset:header.WaveStateOffset]}[trial%3]
			for range 1 + len(part)/32 {
				part[random.IntN(len(part))] = byte(random.Uint32())
			}
			require.NoError(t, q.Resume())
			for range 10 {
				require.NoError(t, r.Poll(t.Context()))
			}
			if q.Err() != nil {
				failures++
			}
			require.NoError(t, q.Destroy())
			r.runEmpty()
		})
	}
	assert.Greater(t, failures, 45)
}

func TestFullGPUFitsItsArea(t *testing.T) {
	for _, target := range chip.Designs() {
		r := newRig(t, emu.Config{GPU: target.String(), CUs: 4})
		q, flags, done := r.computeQueue(), r.alloc(8), r.signal(1)
		packet := r.dispatch("await", 400, flags.Addr, done.addr)
		packet.LDSBytes = r.gpu.LDSBytes / 40
		q.submit(packet)
		r.settle()
		require.NoError(t, q.SetPriority(hw.MaxPriority))
		words(flags)[0].Store(1)
		r.wait(done)
	}
}

func TestHigherPriorityTakesTheComputeUnits(t *testing.T) {
	for _, priority := range []hw.Priority{hw.NormalPriority, hw.MaxPriority} {
		r := newRig(t, emu.Config{CUs: 1})
		flags, done := r.alloc(8), r.signal(1)
		r.computeQueue().submit(r.dispatch("await", 100, flags.Addr, done.addr))
		r.settle()
		urgent := r.computeQueue()
		require.NoError(t, urgent.SetPriority(priority))
		urgent.submit(r.dispatch("release", 100, flags.Addr, 0))
		r.settle()
		assert.Equal(t, priority == hw.MaxPriority, done.Value.Load() == 0)
		assert.Equal(t, priority == hw.MaxPriority, r.machine.Stats().Preemptions == 1)
	}
}

func TestOversubscribedQueuesTakeTurns(t *testing.T) {
	r := newRig(t, emu.Config{GPU: "gfx1201", CUs: 2})
	flags, done := r.alloc(8), r.signal(int64(r.gpu.ComputeQueues))
	for range r.gpu.ComputeQueues {
		r.computeQueue().submit(r.dispatch("await", 40, flags.Addr, done.addr))
	}
	r.settle()
	require.Zero(t, r.machine.Stats().Preemptions)
	r.computeQueue().submit(r.dispatch("release", 1, flags.Addr, 0))
	r.wait(done)
	assert.NotZero(t, r.machine.Stats().Preemptions)
}

func TestCUMaskMovesRunningWaves(t *testing.T) {
	r := newRig(t, emu.Config{CUs: 2})
	q := r.computeQueue()
	q.submit(r.dispatch("await", 64, r.alloc(8).Addr, 0))
	r.settle()
	assert.Contains(t, r.machine.Report()[0], "64 resident")
	require.NoError(t, q.SetCUMask(hw.CUMask{2}))
	r.settle()
	assert.Contains(t, r.machine.Report()[0], "32 resident, 32 preempted")
}

func TestGridBarrier(t *testing.T) {
	const fit = 8 // workgroups of 16 waves, on four compute units of 32
	for _, config := range []emu.Config{{}, {Preempt: 500}, {Seed: 5}} {
		for _, groups := range []uint32{fit, fit + 1} {
			t.Run(fmt.Sprint(groups), func(t *testing.T) {
				t.Parallel()
				config := config
				config.CUs, config.FailOnDeadlock = 4, true
				r := newRig(t, config)
				q, data, done := r.computeQueue(), r.alloc(16), r.signal(1)
				words(data)[1].Store(groups)
				q.submit(r.dispatch("meet", groups, data.Addr, done.addr))
				err := r.WaitEvents(t.Context(), []hw.EventWait{r.event}, hw.Forever)
				if groups == fit {
					require.NoError(t, err)
					assert.EqualValues(t, fit, words(data)[2].Load())
					return
				}
				require.ErrorIs(t, err, hw.ErrDeadlock)
				for _, text := range []string{
					`kernel "meet", 9 workgroups: 0 ended, 8 resident, 1 not started, for which the GPU has no room`,
					"120 waves at the barrier before PC", "they spin on memory that no resident wave will change: [" + data.Addr.String(),
				} {
					assert.ErrorContains(t, err, text)
				}
			})
		}
	}
}

func TestOnlyWavesThatStandStillAreSetAside(t *testing.T) {
	for _, kernel := range []string{"await", "count"} {
		r := newRig(t, emu.Config{})
		flags, done := r.alloc(8), r.signal(1)
		r.computeQueue().submit(r.dispatch(kernel, 1, flags.Addr, done.addr))
		require.NoError(t, r.Sleep(t.Context(), time.Millisecond))
		assert.Equal(t, kernel == "await", strings.Contains(r.machine.Report()[0], "they spin"))
		words(flags)[0].Store(1)
		r.wait(done)
		assert.Equal(t, kernel == "await", r.machine.Stats().WaveInstructions < 1000)
	}
}

// One kernel fills the GPU for as long as it likes, by spinning or by working.
func TestProcessesTakeTurnsWhenOneIsCrowdedOut(t *testing.T) {
	for _, kernel := range []string{"await", "count"} {
		hog := newRig(t, emu.Config{CUs: 1})
		flags, hogDone := hog.alloc(8), hog.signal(1)
		hog.computeQueue().submit(hog.dispatch(kernel, 100, flags.Addr, hogDone.addr))
		hog.settle()

		other := openRig(t, hog.machine, 0)
		q := other.computeQueue()
		for range 3 {
			done := other.signal(1)
			q.submit(other.dispatch("release", 100, other.alloc(8).Addr, done.addr))
			other.wait(done)
		}
		assert.NotZero(t, hog.machine.Stats().Preemptions)
		words(flags)[0].Store(1)
		hog.wait(hogDone)
	}
}

func TestProcessesThatFitRunSideBySide(t *testing.T) {
	first := newRig(t, emu.Config{CUs: 1})
	for _, r := range []*rig{first, openRig(t, first.machine, 0)} {
		r.computeQueue().submit(r.dispatch("count", 16, r.alloc(8).Addr, 0))
	}
	for first.machine.Stats().Preemptions == 0 && first.Now() < 5*time.Millisecond {
		first.settle()
	}
	assert.Zero(t, first.machine.Stats().Preemptions)
}
