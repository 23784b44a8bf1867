package observe_test

import (
	"fmt"
	"math/bits"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe/observetest"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// kernel has a loop, a barrier, lanes that drop out, and an ordered operation.
var kernel = observetest.Kernel{Groups: 3, Waves: 2, Source: `
	v_lshlrev_b32 v1, 2, v0
	s_mov_b32 s4, 2
top:
	global_load_dword v2, v1, s[0:1]
	ds_write_b32 v1, v2
	s_barrier
	s_lshr_b64 exec, exec, 9
	s_sub_u32 s4, s4, 1
	s_cbranch_scc0 top
	global_store_dword v1, v0, s[0:1] offset:2048
	global_atomic_add v1, v0, s[0:1] offset:1024`}

// A record is all that an observer of a dispatch must hear alike, whatever the engine and whoever else listens.
type record struct {
	Events     []string
	Runs, Sums uint64 // bytes of code times active lanes
	hooks      wave.Hooks
}

func (d *record) subscribe() observe.Subscriber {
	return observe.OnDispatch(func(_ observe.Client, launch *observe.Dispatch) {
		launch.Watch(d.hooks, func(id wave.GroupID) wave.Observer { return &listener{d, id.Ordinal} })
	})
}

type listener struct {
	*record
	ordinal uint64
}

func (d *listener) note(what ...any) { d.Events = append(d.Events, fmt.Sprintln(d.ordinal, what)) }

func (d *listener) Started(w *wave.Wave) { d.note("started", w.Place.Index, w.Row(0)[1]) }
func (d *listener) Released()            { d.note("released") }
func (d *listener) End()                 { d.note("end") }

func (d *listener) Runs(w *wave.Wave, from, to hw.Addr) {
	d.record.Runs += uint64(to-from) * uint64(bits.OnesCount64(w.Exec()))
}

func (d *listener) Sums(_ *wave.Wave, from, to hw.Addr, _, lanes uint64) {
	d.record.Sums += uint64(to-from) * lanes
}

func (d *listener) Allowed(hw.Addr, bool) (hw.Addr, uint64) { return observetest.BufferAddr, 2048 }

// Before leaves out what HookBounds lets an engine tell or not.
func (d *listener) Before(w *wave.Wave, in *isa.Inst) {
	if d.hooks&wave.HookBounds == 0 || in.Mem.Offset == 2048 {
		d.note(w.Place.Index, in.Mnemonic())
	}
}

var everyHook = []wave.Hooks{wave.HookMemory, wave.HookEvery, wave.HookRuns, wave.HookBounds, wave.HookSums, wave.HookCoherent, wave.HookWaves}

func TestAnObserverHearsTheSameOnEveryEngineAndInAnyCompany(t *testing.T) {
	for _, hooks := range everyHook {
		t.Run(fmt.Sprintf("%07b", hooks), func(t *testing.T) {
			t.Parallel()
			want := record{hooks: hooks}
			kernel.Run(t, compute.Interp, want.subscribe())
			assert.True(t, len(want.Events) > kernel.Groups || want.Runs+want.Sums > 0, "it heard only the ends")
			for _, engine := range compute.Engines() {
				for _, others := range append([]wave.Hooks{0}, everyHook...) {
					got, other := record{hooks: hooks}, record{hooks: others}
					kernel.Run(t, engine, other.subscribe(), got.subscribe())
					assert.Empty(t, cmp.Diff(want, got, cmp.AllowUnexported(record{})), "on %s, beside hooks %07b", engine, others)
				}
			}
		})
	}
}

func TestEndsComeInReverseOrder(t *testing.T) {
	d := observe.Dispatch{Kernel: func() string { return "k" }}
	var order []int
	for i := range 3 {
		d.OnEnd(func(error) { order = append(order, i) })
	}
	fault := &hw.Fault{Kind: hw.ErrTrap, Wave: new(hw.WaveLocation)}
	d.End(fault)
	assert.Equal(t, []int{2, 1, 0}, order)
	assert.Equal(t, "k", fault.Wave.Kernel)
}
