package compute

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit"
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
	engine  engine
	native  *jit.Thread         // the engine, if it is one
	stepper *interp.Interpreter // for interrupted workgroups
	spare   *frame              // the last to fall vacant, which is still in this thread's cache
}

// run is a workgroup's part in a round. Its waves take turns until all have ended, one waits for the
// commit phase, or the budget is spent.
func (wk *worker) run(g *group) {
	if g.frame == nil {
		wk.takeFrame().occupy(g)
	}
	f, interpreted := g.frame, wk.engine.Interpreted()
	if bias := wk.pool.bias; bias != nil {
		bias.beginPart(g)
	}
	plain := wk.native != nil && wk.pool.seed == 0 && !g.dispatch.watchesWaves
	if wk.native != nil {
		wk.native.Bind(&g.dispatch.env)
	}
	for f.live > 0 && !g.ordered && g.fault == nil && g.stats.Instructions < g.dispatch.groupBudget {
		if plain {
			wk.plainPass(g)
		} else {
			wk.pass(g)
		}
		if g.endPass(); g.whim.asleep {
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

// pass gives one turn to each wave that can take it.
func (wk *worker) pass(g *group) {
	f := g.frame
	if f.arrived == f.live {
		if f.arrived = 0; g.observer != nil {
			g.observer.Released()
		}
		for i := range f.slots[:f.used] {
			if s := &f.slots[i]; s.stop == wave.AtBarrier {
				s.stop = wave.Running
			}
		}
	}

	// Seed 0 is the plain order. Others choose who goes first, and for how long.
	first, budget := 0, g.dispatch.turnBudget
	if wk.pool.seed != 0 {
		f.turns++
		draw := mix(g.key(), f.turns)
		first, budget = int(draw%uint64(f.waves)), budget>>(draw>>32%8)
	}
	for i := 0; i < f.used && g.fault == nil; i++ {
		if s := &f.slots[rotate(i, first, f.used)]; s.stop == wave.Running {
			wk.turn(g, s, budget, nil)
		}
	}
	for ; f.started < f.waves && g.fault == nil; f.started++ {
		s := &f.slots[f.used]
		ids := g.startWave(&s.Wave, rotate(f.started, first, f.waves), wk.engine)
		wk.engine.CopyRows(s.VGPR, ids.rows)
		if g.stats.Waves++; g.observer != nil {
			s.Observer, s.Thread = g.observer, wk.index
			g.observer.Started(&s.Wave)
		}
		if wk.turn(g, s, budget, ids); s.stop != wave.Ended {
			f.used++
		}
	}
}

// plainPass is pass for native code with seed 0 and no observer of waves. Many turns are a few instructions long, so
// what lies between them counts.
func (wk *worker) plainPass(g *group) {
	f, budget, spent := g.frame, g.dispatch.turnBudget, int64(0)
	released, defers := wave.Running, g.dispatch.defers
	if f.arrived == f.live {
		f.arrived, released = 0, wave.AtBarrier
	}
	for i := 0; g.fault == nil && (i < f.used || f.started < f.waves); i++ {
		s := &f.slots[i]
		isNew := i == f.used
		if !isNew && s.stop != wave.Running && s.stop != released {
			continue
		}
		var stop wave.Stop
		if s.Budget = budget; !isNew {
			stop = wk.native.RunBound(&s.Wave)
		} else {
			stop = wk.startBrood(g, s)
		}
		spent += budget - s.Budget
		s.Loaded, s.Defers = 0, 0
		switch s.stop = stop; stop {
		case wave.AtBarrier:
			s.Defers = defers
			f.arrived++
		case wave.Ended:
			f.live--
		default:
			wk.settle(g, s, stop)
		}
		if isNew && stop == wave.Ended {
			i-- // the next wave takes its slot
		} else if isNew {
			f.used++
		}
	}
	g.stats.Instructions += uint64(spent)
}

// startBrood gives a new wave its first turn, and as many after it as native code will while they end.
func (wk *worker) startBrood(g *group, s *slot) wave.Stop {
	f, waves := g.frame, 1
	ids := g.startWave(&s.Wave, f.started, wk.engine)
	if g.observer != nil {
		s.Observer = g.observer
	}
	if !ids.isRegular {
		f.started, g.stats.Waves = f.started+1, g.stats.Waves+1
		wk.native.CopyRows(s.VGPR, ids.rows)
		return wk.native.RunBound(&s.Wave)
	}
	if g.dispatch.birth.areAlike {
		waves = f.ids.regular - f.started
	}
	stop, spent := wk.native.Start(&s.Wave, ids.rows, waves)
	ended := int(s.Place.Index) - f.started
	f.started, f.live = f.started+ended+1, f.live-ended
	g.stats.Waves += uint64(ended + 1)
	g.stats.Instructions += uint64(spent)
	return stop
}

func (g *group) endPass() {
	if g.dispatch.env.Target.Gen >= isa.RDNA4 {
		g.openSplitBarrier()
	}
	g.slept, g.sleeping = g.slept+uint64(g.sleeping), 0 // waves sleep side by side
}

func rotate(i, by, n int) int {
	if by == 0 {
		return i
	}
	return (i + by) % n
}

// turn is given the ids of a new wave.
func (wk *worker) turn(g *group, s *slot, budget int64, ids *waveIDs) {
	s.Budget, s.Thread = budget, wk.index
	if wk.pool.bias != nil && wk.whimsicalTurn(g, s, budget) {
		return
	}
	var stop wave.Stop
	if ids != nil && ids.isRegular && wk.native != nil {
		stop, _ = wk.native.Start(&s.Wave, ids.rows, 1)
	} else {
		stop = wk.engine.Run(&s.Wave)
	}
	g.stats.Instructions += uint64(budget - s.Budget)
	wk.settle(g, s, stop)
}

// commit executes the ordered operations that a workgroup's waves wait at.
func (wk *worker) commit(g *group) {
	g.ordered = false
	f, interpreted := g.frame, wk.engine.Interpreted()
	for i := 0; i < f.used && g.fault == nil; i++ {
		if s := &f.slots[i]; s.stop == wave.Ordered {
			s.Budget, s.Thread = 1, wk.index
			stop := wk.engine.Commit(&s.Wave)
			g.stats.Instructions += uint64(1 - s.Budget)
			wk.settle(g, s, stop)
		}
	}
	g.stats.Interpreted += wk.engine.Interpreted() - interpreted
}

func (wk *worker) settle(g *group, s *slot, stop wave.Stop) {
	s.stop, s.Loaded, s.Defers = stop, 0, 0
	switch stop {
	case wave.Running:
	case wave.Yielded:
		s.stop, g.sleeping = wave.Running, max(g.sleeping, sleepCycles(&s.Wave))
	case wave.Ended:
		g.frame.live--
	case wave.AtBarrier:
		s.Defers = g.dispatch.defers
		g.frame.arrived++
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
