package debug

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/record"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A moment counts the wave instructions that have run.
type moment int64

const anyLane = -1

// A run is one replay, whose goroutine is held up between motions. The two sides never run together.
type run struct {
	machine *emu.Machine
	cancel  context.CancelFunc
	resume  chan struct{}
	halted  chan struct{} // gets a value at a pause, and is closed at the end

	goal        func(*waveState) bool // nil once the run is abandoned
	interrupted atomic.Bool

	now        moment // -1 before the first instruction is reached
	current    *waveState
	groups     map[uint64]*group
	unfinished map[WaveID]moment // the last instruction of each wave that was stopped

	ended   bool
	outcome record.Outcome
	err     error
}

func startRun(config emu.Config, d *capture.Dispatch) (*run, error) {
	machine, err := emu.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{
		machine: machine, cancel: cancel, resume: make(chan struct{}), halted: make(chan struct{}),
		now: -1, groups: map[uint64]*group{}, unfinished: map[WaveID]moment{},
	}
	go func() {
		defer close(r.halted)
		<-r.resume
		r.outcome, r.err = record.Replay(ctx, driver.Of(machine), d, r.watch)
		r.ended = true
		r.now++
	}()
	return r, nil
}

// until runs to the first instruction for which goal is true, or until ctx or the dispatch ends.
func (r *run) until(ctx context.Context, goal func(*waveState) bool) error {
	r.goal = goal
	r.interrupted.Store(false)
	defer context.AfterFunc(ctx, func() { r.interrupted.Store(true) })()
	r.resume <- struct{}{}
	<-r.halted
	return r.err
}

func (r *run) close() {
	if r.machine == nil {
		return
	}
	r.goal = nil
	r.cancel()
	close(r.resume)
	<-r.halted
	_ = r.machine.Close() // it has nothing to save
	r.machine = nil
}

// live lists the waves that have started and not ended, in order.
func (r *run) live() (waves []*waveState) {
	for _, g := range slices.SortedFunc(maps.Values(r.groups), func(a, b *group) int { return cmp.Compare(a.ordinal, b.ordinal) }) {
		for _, w := range g.waves {
			if w != nil && (!w.ending || w == r.current) {
				waves = append(waves, w)
			}
		}
	}
	return waves
}

func (r *run) watch(d *observe.Dispatch) {
	d.Watch(wave.HookEvery|wave.HookWaves, func(id wave.GroupID) wave.Observer {
		g := &group{run: r, id: id.ID, ordinal: id.Ordinal, waves: make([]*waveState, id.Waves)}
		r.groups[id.Ordinal] = g
		return g
	})
}

type group struct {
	wave.NopObserver
	run     *run
	id      [3]uint32
	ordinal uint64
	waves   []*waveState // nil until one starts
}

// A waveState is a wave, and what the debugger has seen it do.
type waveState struct {
	*wave.Wave
	id      WaveID
	inst    *isa.Inst // the latest that it has come to
	time    moment    // of that
	ending  bool      // that is its last
	returns []hw.Addr // of the calls that it is in
	calling hw.Addr   // the return address, if inst is a call
}

// maxDepth bounds the calls that are remembered, for code that calls and never returns.
const maxDepth = 1 << 16

func (g *group) Started(w *wave.Wave) {
	g.waves[w.Place.Index] = &waveState{Wave: w, id: WaveID{g.id, int(w.Place.Index)}}
}

func (g *group) Before(in *wave.Wave, inst *isa.Inst) {
	r, w := g.run, g.waves[in.Place.Index]
	if r.goal == nil {
		return
	}
	r.now++
	if top := len(w.returns) - 1; w.calling != 0 && top < maxDepth {
		w.returns = append(w.returns, w.calling)
	} else if top >= 0 && w.returns[top] == in.PC && w.inst.Op == isa.SSetpcB64 {
		w.returns = w.returns[:top]
	}
	w.Wave, w.inst, w.time, w.calling, w.ending = in, inst, r.now, 0, inst.Op == isa.SEndpgm
	if inst.Op == isa.SSwappcB64 || inst.Op == isa.SCallB64 {
		w.calling = in.PC + hw.Addr(inst.Size)
	}
	r.current = w
	if r.goal(w) || r.interrupted.Load() {
		r.halted <- struct{}{}
		<-r.resume
	}
}

func (g *group) End() {
	for _, w := range g.waves {
		if w != nil && !w.ending {
			g.run.unfinished[w.id] = w.time
		}
	}
	delete(g.run.groups, g.ordinal)
}

func (w *waveState) isActive(lane int) bool { return w.Exec()>>lane&1 != 0 }

func (w *waveState) firstLane() int { return bits.TrailingZeros64(w.Exec()) % 64 }

// laneAt is the first lane for which the instruction touches an address.
func (w *waveState) laneAt(addr hw.Addr) int {
	lane := anyLane
	interp.Locate(w.Wave, w.inst, func(touch interp.Touch) {
		if lane == anyLane && touch.Space == isa.Global && uint64(addr-touch.Addr) < uint64(touch.Size) {
			lane = touch.Lane
		}
	})
	return lane
}
