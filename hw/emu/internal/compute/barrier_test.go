package compute_test

import (
	"cmp"
	_ "embed"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/check"
)

//go:generate go run ../../../../cmd/pumice gen --bundle-only testdata/barrier.hip

//go:embed testdata/barrier.hipfb
var barrierCode []byte

func newBarrierRig(t *testing.T, config emu.Config) *rig {
	config.GPU, config.CUs = cmp.Or(config.GPU, "gfx1201"), 4
	r := newRig(t, config)
	var err error
	r.module, err = r.system.Devices()[0].Load(t.Context(), barrierCode)
	require.NoError(t, err)
	return r
}

// onEachSchedule runs a test on every engine, with and without a seed, preemption and the checkers.
func onEachSchedule(t *testing.T, gpu string, test func(*testing.T, *rig)) {
	for _, engine := range emu.Engines() {
		for _, config := range []emu.Config{{}, {Seed: 3}, {Preempt: 300}, {Seed: 5, Preempt: 300}, {Seed: 2}, {Seed: 1, Check: check.Config{Checkers: check.All}}} {
			config.GPU, config.Engine = gpu, engine
			t.Run(fmt.Sprint(gpu, engine, config.Seed, config.Preempt), func(t *testing.T) {
				r := newBarrierRig(t, config)
				test(t, r)
				assert.Empty(t, r.machine.Findings())
			})
		}
	}
}

func TestSplitBarrier(t *testing.T) {
	const rounds, oneOfEightSignals = 40, 1<<16 | 8<<4 | 1
	for _, gpu := range []string{"gfx1201", "gfx1250"} {
		onEachSchedule(t, gpu, func(t *testing.T, r *rig) {
			assert.Equal(t, slices.Repeat([]uint32{rounds, oneOfEightSignals}, 2), r.run("split", 2).memory[:4])
		})
	}
}

// passedRound is the sum that comes out if no round overtakes another.
func passedRound(rounds uint32) (sum uint32) {
	for round := range rounds {
		sum = 3*sum + round
	}
	return sum
}

func TestNamedBarriers(t *testing.T) {
	onEachSchedule(t, "gfx1250", func(t *testing.T, r *rig) {
		assert.Equal(t, slices.Repeat([]uint32{passedRound(20), passedRound(40)}, 3), r.run("named", 3).memory[:6])
	})
}

// The grid has more workgroups than the GPU holds, so clusters must start whole.
func TestClusters(t *testing.T) {
	const across, down = 48, 4
	onEachSchedule(t, "gfx1250", func(t *testing.T, r *rig) {
		kernel, err := r.module.Kernel("clustered")
		require.NoError(t, err)
		memory, err := hip.Upload(t.Context(), r.stream, make([]uint32, 32+across*down))
		require.NoError(t, err)
		shape := hip.Shape{Grid: hip.Dim{X: across, Y: down}, Block: hip.Dim{X: 96}, Cluster: hip.Dim{X: 3, Y: 2}}
		require.NoError(t, r.stream.Launch(kernel, shape, memory.Slice(0, 32), memory.Slice(32, 32+across*down)))
		got, err := memory.Download(t.Context(), r.stream)
		require.NoError(t, err)
		want := slices.Repeat([]uint32{passedRound(20)}, 32)
		for i := range uint32(across * down) {
			x, y := i%3, i/across%2
			want = append(want, 100*(x+3*y)+10*y+x)
		}
		assert.Equal(t, want, got)
	})
}

func TestBadClustersAreRefused(t *testing.T) {
	for problem, c := range map[string]struct {
		gpu  string
		size hip.Dim
	}{
		"only gfx1250":       {"gfx1201", hip.Dim{X: 2}},
		"not whole clusters": {"gfx1250", hip.Dim{X: 5}},
		"it needs 1 to 16":   {"gfx1250", hip.Dim{X: 6, Y: 3}},
	} {
		r := newBarrierRig(t, emu.Config{GPU: c.gpu})
		kernel, err := r.module.Kernel("unsignalled")
		require.NoError(t, err)
		shape := hip.Shape{Grid: hip.Dim{X: 6, Y: 3}, Block: hip.Dim{X: 32}, Cluster: c.size}
		assert.ErrorContains(t, r.stream.Launch(kernel, shape, uint64(0)), problem)
	}
}

func TestWaitingWithoutASignalIsADeadlock(t *testing.T) {
	r := newBarrierRig(t, emu.Config{})
	r.launch("unsignalled", 1)
	err := r.stream.Synchronize(t.Context())
	require.ErrorIs(t, err, hw.ErrDeadlock)
	assert.ErrorContains(t, err, "s_barrier_wait")
}

func TestANamedBarrierThatLacksAMemberNeverOpens(t *testing.T) {
	r := newBarrierRig(t, emu.Config{GPU: "gfx1250", Timeout: time.Second, Logger: slog.New(slog.DiscardHandler)})
	r.launch("short_of_members", 1)
	assert.ErrorContains(t, r.stream.Synchronize(t.Context()), "s_barrier_wait 1")
}
