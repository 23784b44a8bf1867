package compute

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Budgets, in wave instructions. Changing one changes every seed's schedule.
const (
	turnBudget  = 4 << 10   // before a wave lets the others of its workgroup run
	groupBudget = 128 << 10 // for a workgroup in one round
)

// A worker is one host thread's share of the run phase.
type worker struct {
	pool     *Pool
	index    int
	engine   wave.Engine
	stepper  *interp.Interpreter // for interrupted workgroups
	watched  wave.Engine         // for the parts that a Stepper follows
	debugged *trap.Engine        // for the waves that a debugger can see
	code     mem.Port            // to what precedes a wave's PC
	turns    wave.Pass
	spare    *frame // the last to fall vacant, which is still in this thread's cache
}

// run is a workgroup's part in a round. Its waves take turns until all have ended, one waits for the
// commit phase, or the budget is spent.
func (wk *worker) run(g *group) {
	if g.frame == nil {
		wk.takeFrame().occupy(g)
	}
	f := g.frame
	if bias := wk.pool.bias; bias != nil {
		bias.beginPart(g)
	}
	for i := range f.slots[:f.used] {
		f.slots[i].Thread = wk.index
	}
	interpreted := wk.engine.Interpreted()
	wk.engine.Bind(&g.dispatch.env)
	for f.live > 0 && !g.ordered && g.fault == nil && g.stats.Instructions < g.dispatch.groupBudget {
		wk.pass(g, wk.plan(g))
		if g.perturbation.asleep || f.held > 0 && f.isHeldUp() {
			break
		}
	}
	g.stats.Interpreted += wk.engine.Interpreted() - interpreted
	wk.vacateIfEnded(g)
}

// vacateIfEnded takes the frame from a workgroup that has no wave left, so that it is neither saved nor taken to spin.
func (wk *worker) vacateIfEnded(g *group) {
	if f := g.frame; f.live == 0 {
		g.frame = nil
		g.endObserver()
		wk.giveFrame(f)
	}
}

// A plan is the order and the length of the turns in one pass.
type plan struct {
	first     int // the wave that goes first
	budget    int64
	batches   bool // the engine may start several waves at once
	repeats   bool // and go on to further passes
	perturbed bool // a turn may be missed, or cut short
}

// plan is the plain order for seed 0. Other seeds choose who goes first, and for how long.
func (wk *worker) plan(g *group) plan {
	f, budget := g.frame, g.dispatch.turnBudget
	if wk.pool.seed == 0 {
		d, unobserved := g.dispatch, !g.observesWaves()
		return plan{budget: budget, batches: unobserved && d.start.areAlike, repeats: unobserved && d.env.Target.Gen < isa.RDNA4}
	}
	f.turns++
	draw := mix(g.key(), f.turns)
	return plan{first: int(draw % uint64(f.waves)), budget: budget >> (draw >> 32 % 8), perturbed: wk.pool.bias != nil && g.trapStates == nil}
}

// pass gives one turn to each wave that can take it.
func (wk *worker) pass(g *group, p plan) {
	f := g.frame
	g.openBarrier()
	if p.first == 0 {
		wk.giveTurns(g, f.slots[:f.used], p)
	} else if f.used > 0 {
		wk.giveTurns(g, f.slots[p.first%f.used:f.used], p)
		wk.giveTurns(g, f.slots[:p.first%f.used], p)
	}
	for f.started < f.waves && g.fault == nil {
		s := &f.slots[f.used]
		wk.start(g, s, p)
		if s.Stop != wave.Ended { // or else the next wave takes its slot
			f.used++
		}
	}
	if g.dispatch.env.Target.Gen >= isa.RDNA4 {
		g.openSplitBarrier()
	}
	g.slept += uint64(g.sleeping) // waves sleep side by side
	g.sleeping = 0
}

// giveTurns is for some neighbours among the waves that have started.
func (wk *worker) giveTurns(g *group, waves []wave.Wave, p plan) {
	if p.perturbed {
		wk.givePerturbedTurns(g, waves, p.budget)
		return
	}
	f, pass := g.frame, &wk.turns
	pass.Budget, pass.Defers, pass.Limit = p.budget, g.dispatch.defers, 0
	pass.Spent, pass.Arrived, pass.Ended = 0, int64(f.arrived), 0
	if p.repeats && f.started == f.waves && f.live == len(waves) && f.held == 0 {
		pass.Limit = int64(g.dispatch.groupBudget - g.stats.Instructions)
	}
	for len(waves) > 0 && g.fault == nil {
		i := wk.engine.Pass(pass, waves)
		if i == len(waves) {
			break
		}
		wk.endTurn(g, &waves[i], waves[i].Stop)
		waves, pass.Limit = waves[i+1:], 0
	}
	g.stats.Instructions += uint64(pass.Spent)
	f.arrived = int(pass.Arrived)
	f.live -= int(pass.Ended)
}

// start gives a new wave its first turn. The engine may start those after it too, as long as they end in theirs.
func (wk *worker) start(g *group, s *wave.Wave, p plan) {
	f := g.frame
	index := rotate(f.started, p.first, f.waves)
	ids := g.startWave(s, index, wk.engine)
	s.Budget, s.Thread = p.budget, wk.index
	if g.observer != nil {
		s.Observer = g.observer
	}
	batch := wave.Batch{IDs: ids.rows, Waves: 1, Regular: ids.isRegular}
	if p.batches && ids.isRegular {
		batch.Waves = int32(f.ids.regular - f.started)
	}
	f.started++
	g.stats.Waves++

	if g.observesWaves() || p.perturbed { // they see the wave before the engine does
		wk.engine.CopyRows(s.VGPR, ids.rows)
	}
	if g.observesWaves() {
		g.observer.Started(s)
	}
	if p.perturbed && wk.perturbedTurn(g, s) {
		return
	}

	stop, spent := wk.engine.Start(s, batch)
	ended := int(s.Place.Index) - index
	f.started += ended
	f.live -= ended
	g.stats.Waves += uint64(ended)
	g.charge(s, p.budget+spent)
	wk.endTurn(g, s, stop)
}

func rotate(i, by, n int) int {
	if by == 0 {
		return i
	}
	return (i + by) % n
}

// charge counts a turn that began with the given budget.
func (g *group) charge(s *wave.Wave, budget int64) { g.stats.Instructions += uint64(budget - s.Budget) }

func (wk *worker) endTurn(g *group, s *wave.Wave, stop wave.Stop) {
	s.Stop, s.Loaded, s.Defers = stop, 0, 0
	switch stop {
	case wave.Running, wave.Deferred:
		s.Stop = wave.Running
	case wave.Yielded:
		s.Stop, g.sleeping = wave.Running, max(g.sleeping, wk.sleepCycles(s))
	case wave.Ended:
		g.frame.live--
	case wave.AtBarrier:
		g.arrive(s)
	case wave.Ordered:
		g.ordered = true
	case wave.Halted:
		g.frame.held++
	default:
		g.trap(s, wk.engine.Fault())
	}
}

func (wk *worker) takeFrame() *frame {
	if f := wk.spare; f != nil {
		wk.spare = nil
		return f
	}
	if f, ok := wk.pool.frames.Get().(*frame); ok {
		return f
	}
	return new(frame)
}

func (wk *worker) giveFrame(f *frame) {
	if wk.spare != nil {
		wk.pool.frames.Put(wk.spare)
	}
	wk.spare = f
}
