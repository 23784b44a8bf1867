package compute

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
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
	pool    *Pool
	index   int
	engine  wave.Engine
	stepper *interp.Interpreter // for interrupted workgroups
	code    mem.Port            // to what precedes a wave's PC
	spare   *frame              // the last to fall vacant, which is still in this thread's cache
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
	interpreted := wk.engine.Interpreted()
	wk.engine.Bind(&g.dispatch.env)
	for f.live > 0 && !g.ordered && g.fault == nil && g.stats.Instructions < g.dispatch.groupBudget {
		wk.pass(g, wk.plan(g))
		if g.perturbation.asleep {
			break
		}
	}
	g.stats.Interpreted += wk.engine.Interpreted() - interpreted
	if f.live == 0 {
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
	perturbed bool // a turn may be missed, or cut short
}

// plan is the plain order for seed 0. Other seeds choose who goes first, and for how long.
func (wk *worker) plan(g *group) plan {
	f, budget := g.frame, g.dispatch.turnBudget
	if wk.pool.seed == 0 {
		return plan{budget: budget, batches: g.dispatch.start.areAlike && !g.observesWaves()}
	}
	f.turns++
	draw := mix(g.key(), f.turns)
	return plan{first: int(draw % uint64(f.waves)), budget: budget >> (draw >> 32 % 8), perturbed: wk.pool.bias != nil}
}

// pass gives one turn to each wave that can take it. Many turns are a few instructions long, so what lies between
// them counts.
func (wk *worker) pass(g *group, p plan) {
	f := g.frame
	g.openBarrier()
	for i := 0; i < f.used && g.fault == nil; i++ {
		s := &f.slots[rotate(i, p.first, f.used)]
		if s.stop != wave.Running {
			continue
		}
		s.Budget, s.Thread = p.budget, wk.index
		if p.perturbed && wk.perturbedTurn(g, s) {
			continue
		}
		stop := wk.engine.Run(&s.Wave)
		g.charge(s, p.budget)
		if stop == wave.AtBarrier { // as most turns here end, which is worth saving a call for
			g.arrive(s)
		} else {
			wk.endTurn(g, s, stop)
		}
	}
	for f.started < f.waves && g.fault == nil {
		s := &f.slots[f.used]
		wk.start(g, s, p)
		if s.stop != wave.Ended { // or else the next wave takes its slot
			f.used++
		}
	}
	if g.dispatch.env.Target.Gen >= isa.RDNA4 {
		g.openSplitBarrier()
	}
	g.slept += uint64(g.sleeping) // waves sleep side by side
	g.sleeping = 0
}

// start gives a new wave its first turn. The engine may start those after it too, as long as they end in theirs.
func (wk *worker) start(g *group, s *slot, p plan) {
	f := g.frame
	index := rotate(f.started, p.first, f.waves)
	ids := g.startWave(&s.Wave, index, wk.engine)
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
		g.observer.Started(&s.Wave)
	}
	if p.perturbed && wk.perturbedTurn(g, s) {
		return
	}

	stop, spent := wk.engine.Start(&s.Wave, batch)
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

// commit executes the ordered operations that a workgroup's waves wait at.
func (wk *worker) commit(g *group) {
	g.ordered = false
	f, interpreted := g.frame, wk.engine.Interpreted()
	for i := 0; i < f.used && g.fault == nil; i++ {
		if s := &f.slots[i]; s.stop == wave.Ordered {
			s.Budget, s.Thread = 1, wk.index
			mem.Fence() // the host may be watching, or have been watched
			stop := wk.engine.Commit(&s.Wave)
			mem.Fence()
			g.charge(s, 1)
			wk.endTurn(g, s, stop)
		}
	}
	g.stats.Interpreted += wk.engine.Interpreted() - interpreted
}

// charge counts a turn that began with the given budget.
func (g *group) charge(s *slot, budget int64) { g.stats.Instructions += uint64(budget - s.Budget) }

func (wk *worker) endTurn(g *group, s *slot, stop wave.Stop) {
	s.stop, s.Loaded, s.Defers = stop, 0, 0
	switch stop {
	case wave.Running:
	case wave.Yielded:
		s.stop, g.sleeping = wave.Running, max(g.sleeping, wk.sleepCycles(&s.Wave))
	case wave.Ended:
		g.frame.live--
	case wave.AtBarrier:
		g.arrive(s)
	case wave.Ordered:
		g.ordered = true
	case wave.Faulted:
		g.fault = g.locate(wk.engine.Fault(), &s.Wave)
	}
}

// locate adds to a fault where it happened.
func (g *group) locate(cause *hw.Fault, w *wave.Wave) *hw.Fault {
	fault := *cause
	fault.GPU = g.dispatch.gpu.info.ID
	fault.Wave = &hw.WaveLocation{
		Entry:       g.dispatch.launch.Entry,
		PC:          w.PC,
		Instruction: disassemble(w),
		Workgroup:   g.id,
		Wave:        int(w.Place.Index),
	}
	return &fault
}

func disassemble(w *wave.Wave) string {
	in, err := w.Env.Target.Decode(w.Env.Fetch(w.PC, new([isa.MaxInstSize]byte)), w.Env.Lanes)
	if err != nil {
		return ""
	}
	return in.String()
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
