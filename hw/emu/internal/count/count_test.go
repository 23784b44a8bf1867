package count_test

import (
	_ "embed"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	. "github.com/pumice-gpu/pumice/hw/counters" //nolint:revive // The tables are all counters.
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/chip"
)

//go:generate go run ../../../../cmd/pumice gen --bundle-only testdata/known.hip
//go:embed testdata/known.hipfb
var known []byte

const blocks, items = 64, 64 * 64

// A rig runs the kernels of known.hip on one machine, and keeps what it has counted.
type rig struct {
	*testing.T
	machine *emu.Machine
	module  *hip.Module
	stream  *hip.Stream
	memory  *hip.Buffer[uint32]
	counted []*Dispatch
}

func newRig(t *testing.T, config emu.Config) *rig {
	config.CUs = 4
	machine, err := emu.New(config)
	require.NoError(t, err)
	sys, err := hip.Open(machine)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(sys.Close(), machine.Close())) })
	r, gpu := &rig{T: t, machine: machine}, sys.Devices()[0]
	r.module, err = gpu.Load(t.Context(), known)
	require.NoError(t, err)
	r.stream, err = gpu.NewStream()
	require.NoError(t, err)
	r.memory, err = hip.Upload(t.Context(), r.stream, make([]uint32, 40*items))
	require.NoError(t, err)
	_, err = sys.Runtime().Count(func(d *Dispatch) { r.counted = append(r.counted, d) })
	require.NoError(t, err)
	return r
}

func (r *rig) run(name string, args ...any) *Dispatch {
	return r.runAs(hip.Cover(items, 64), name, args...)
}

func (r *rig) runAs(shape hip.Shape, name string, args ...any) *Dispatch {
	kernel, err := r.module.Kernel(name)
	require.NoError(r, err)
	before := r.machine.Stats().WaveInstructions
	require.NoError(r, r.stream.Launch(kernel, shape, args...))
	require.NoError(r, r.stream.Synchronize(r.Context()))
	d := r.counted[len(r.counted)-1]
	assert.Equal(r, r.machine.Stats().WaveInstructions-before, d.Counts[Instructions], "the scheduler's own count of %s", name)
	return d
}

func (r *rig) expect(d *Dispatch, want map[Counter]int) {
	r.Helper()
	for counter, n := range want {
		assert.Equal(r, n, int(d.Counts[counter]), "%v of %s", counter, d.Kernel)
	}
}

// change is what more turns of a loop add to a dispatch.
func change(few, many *Dispatch) *Dispatch {
	d := *many
	for i := range d.Counts {
		d.Counts[i] -= few.Counts[i]
	}
	return &d
}

func TestKnownCounts(t *testing.T) {
	for _, target := range chip.Designs() {
		t.Run(target.String(), func(t *testing.T) {
			configs := []emu.Config{{Threads: 3, Seed: 5}}
			for _, engine := range emu.Engines() {
				configs = append(configs, emu.Config{Engine: engine, Threads: 1})
			}
			var first []*Dispatch
			for _, config := range configs {
				config.GPU = target.String()
				r := newRig(t, config)
				r.checkMemory()
				r.checkScattered()
				r.checkArithmetic()
				if first == nil {
					first = r.counted
				}
				for i, d := range r.counted {
					assert.True(t, slices.Equal(first[i].Sites, d.Sites), "%s under %+v", d.Kernel, config)
				}
			}
		})
	}
}

func (r *rig) checkMemory() {
	out, in := r.memory.Slice(0, 4*items), r.memory.Slice(4*items, 40*items)
	d := r.run("strided", out, in, uint32(1), uint32(0))
	waves, lines := items/d.Lanes, items*4/LineBytes
	r.expect(d, map[Counter]int{
		Waves: waves, VMEM: 2 * waves, VMEMReads: waves, VMEMWrites: waves, BytesRead: 4 * items, BytesWritten: 4 * items,
		ReadTransactions: lines, WriteTransactions: lines, IdealTransactions: 2 * lines, LDS: 0, Branches: 0,
	})
	assert.Equal(r, d.Counts[TotalLanes], d.Counts[ActiveLanes])
	r.expect(r.run("strided", out, in, uint32(1), uint32(1)), map[Counter]int{ReadTransactions: lines + waves, IdealTransactions: 2 * lines})
	r.expect(r.run("strided", out, in, uint32(2), uint32(0)), map[Counter]int{ReadTransactions: 2 * lines})
	r.expect(r.run("strided", out, in, uint32(32), uint32(0)), map[Counter]int{ReadTransactions: items, BytesRead: 4 * items})
	r.expect(r.run("strided", out, in, uint32(0), uint32(0)), map[Counter]int{ReadTransactions: waves, IdealTransactions: waves + lines})
	r.expect(r.run("atomics", out), map[Counter]int{BytesRead: 4 * items, BytesWritten: 4 * items, WriteTransactions: lines, Barriers: waves})
	r.expect(r.run("private_words", uint32(3)), map[Counter]int{ScratchBytesWritten: 4 * items, WriteTransactions: lines, BytesWritten: 0})

	// A cycle of LDS serves 16 bytes to a quarter as many lanes as there are banks, unless they share banks.
	together := r.banks() / 4
	r.expect(r.run("wide", out, uint32(1)), map[Counter]int{LDS: waves, LDSBytesRead: 16 * items, LDSCycles: items / together, LDSBankConflicts: 0})
	r.expect(r.run("wide", out, uint32(16)), map[Counter]int{LDSCycles: items, LDSBankConflicts: items - items/together})
}

func (r *rig) banks() int {
	if name := r.machine.Topology().GPUs[0].Target.String(); name == "gfx950" || name == "gfx1250" {
		return 64
	}
	return 32
}

// checkScattered mixes patterns that recur, at other places and under other masks, with ones that do not.
func (r *rig) checkScattered() {
	random := rand.New(rand.NewPCG(1, 2))
	indexes := make([]int32, items)
	for block := range slices.Chunk(indexes, 64) {
		kind, base := random.IntN(6), random.IntN(3)*random.IntN(1000)
		for i := range block {
			block[i] = int32([]int{base + i, base + 32*i, base + i/2, base + 2*i, base + i, random.IntN(4096)}[kind])
			if kind == 3 && i%3 == 0 || kind == 4 && i == 63 {
				block[i] = int32(base%2*base - 1)
			}
		}
	}
	buffer, err := hip.Upload(r.Context(), r.stream, indexes)
	require.NoError(r, err)
	d := r.run("scattered", r.memory.Slice(0, items), r.memory.Slice(items, 2*items), buffer)

	distinct := func(group []int32, unit int32) (values []int32) {
		for _, at := range group {
			if at >= 0 && !slices.Contains(values, at/unit) {
				values = append(values, at/unit)
			}
		}
		return values
	}
	want := map[Counter]int{ReadTransactions: items * 4 / LineBytes}
	for wave := range slices.Chunk(indexes, d.Lanes) {
		want[ReadTransactions] += len(distinct(wave, LineBytes/4))
		for phase := range slices.Chunk(wave, r.banks()) {
			depths := make([]int, r.banks())
			for _, word := range distinct(phase, 1) {
				depths[int(word)%r.banks()]++
			}
			want[LDSCycles] += slices.Max(depths)
			want[LDSBankConflicts] += slices.Max(depths) - 1
		}
	}
	r.expect(d, want)
}

func (r *rig) checkArithmetic() {
	d := change(r.run("loop", uint32(1)), r.run("loop", uint32(11)))
	waves := items / d.Lanes
	turns := 10 * waves
	r.expect(d, map[Counter]int{
		Instructions: 7 * turns, VALU: 2 * turns, SALU: 3 * turns, Branches: turns, FMAF32: turns, TransF32: turns,
		OpsF32: 3 * 10 * items, ActiveLanes: 2 * 10 * items,
	})

	arithmetic := func(turns uint32) *Dispatch {
		return r.run("arithmetic", r.memory, r.memory.Slice(items, 3*items), r.memory.Slice(3*items, 4*items), turns)
	}
	const working = 10 * items / 4
	instructions := 3
	if chip.Lookup(d.GPU.Target).Gen == chip.CDNA5 {
		instructions = 2 // two of them are issued as one
	}
	r.expect(change(arithmetic(1), arithmetic(11)), map[Counter]int{
		FMAF32: turns, MulF64: turns, AddF16: turns, OpsF32: 2 * working, OpsF64: working, OpsF16: 2 * working,
		ActiveLanes: instructions * working, TotalLanes: instructions * 10 * items,
	})

	depth := 16
	switch gen := chip.Lookup(d.GPU.Target).Gen; {
	case gen == chip.GCN5 || gen.IsGFX10():
		waves = 0
	case gen == chip.CDNA5:
		depth = 32
	}
	r.expect(r.run("product", r.memory), map[Counter]int{MatrixInstructions: waves, MatrixOpsF16: waves * 2 * 16 * 16 * depth, OpsF16: 0})
}

// An MI300X has four SIMDs of eight waves and 512 registers in each compute unit, and 64 KiB of LDS.
func TestOccupancy(t *testing.T) {
	r := newRig(t, emu.Config{GPU: "mi300x"})
	shape := func(blocks, lds int) hip.Shape {
		return hip.Shape{Grid: hip.Dim{X: blocks}, Block: hip.Dim{X: 256}, LDSBytes: lds}
	}
	occupancy := func(waves int, limit Limit) Occupancy { return Occupancy{WavesPerSIMD: waves, Max: 8, Limit: limit} }
	assert.Equal(t, occupancy(8, ByWaveSlots), r.runAs(shape(blocks, 0), "loop", uint32(1)).Occupancy)
	assert.Equal(t, occupancy(3, ByLDS), r.runAs(shape(blocks, 20<<10), "loop", uint32(1)).Occupancy)
	assert.Equal(t, occupancy(2, ByGrid), r.runAs(shape(5, 0), "loop", uint32(1)).Occupancy)
	assert.Equal(t, occupancy(2, ByVGPRs), r.runAs(shape(blocks, 0), "many_registers").Occupancy)
}
