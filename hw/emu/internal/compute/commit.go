package compute

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// runOnBudget is how many instructions a wave may go on for in the commit phase, after an atomic.
const runOnBudget = 128

// commit executes the ordered operations that a workgroup's waves wait at, and handles their traps.
func (wk *worker) commit(g *group) {
	g.ordered = false
	f, interpreted, hasRunOn := g.frame, wk.engine.Interpreted(), false
	for i := 0; i < f.used && g.fault == nil; i++ {
		s := &f.slots[i]
		if s.Stop != wave.Ordered {
			continue
		}
		s.Thread = wk.index
		if !wk.mayRunOn(g, s) {
			wk.commitOne(g, s)
			continue
		}
		if !hasRunOn {
			wk.engine.Bind(s.Env)
			hasRunOn = true
		}
		wk.runOn(g, s)
	}
	if hasRunOn && g.dispatch.env.Target.Gen >= isa.RDNA4 {
		g.openSplitBarrier()
	}
	wk.handleTraps(g)
	g.stats.Interpreted += wk.engine.Interpreted() - interpreted
	wk.vacateIfEnded(g)
}

func (wk *worker) commitOne(g *group, s *wave.Wave) {
	s.Budget = 1
	mem.Fence() // the host may be watching, or have been watched
	stop := wk.engine.Commit(s)
	mem.Fence()
	g.charge(s, 1)
	wk.endTurn(g, s, stop)
}

// mayRunOn holds for an atomic that gives a value, which the wave may want to try again. Other seeds than 0 allow half of those.
func (wk *worker) mayRunOn(g *group, s *wave.Wave) bool {
	if wk.stepper == nil {
		wk.stepper = interp.New()
	}
	if in, _ := wk.stepper.Peek(s); in.Op != isa.Atomic || in.Dst.Kind == isa.None {
		return false
	}
	return wk.pool.seed == 0 || mix(g.key(), g.frame.turns<<8|uint64(s.Place.Index))&1 == 0
}

// runOn lets a wave go round a loop of ordered operations without waiting a round for each. Otherwise only one of the waves
// that contend for a compare-and-swap would succeed in each round. Code with no loop waits as usual, so that other waves come
// between its operations.
func (wk *worker) runOn(g *group, s *wave.Wave) {
	first, isInLoop, cache := s.PC, false, s.Env.Space.Cache()
	for left := int64(runOnBudget); ; left = s.Budget {
		wk.commitOne(g, s)
		// The program's own memory is ordered only between phases.
		if s.Stop != wave.Running || g.fault != nil || left <= 0 || !cache.IsEmpty() {
			return
		}
		s.Budget = left
		stop := wk.engine.Run(s)
		g.charge(s, left)
		isInLoop = isInLoop || s.PC <= first
		if stop != wave.Ordered {
			wk.endTurn(g, s, stop)
			return
		}
		wk.endTurn(g, s, wave.Running) // so that its next turn stops there again
		if !isInLoop || !cache.IsEmpty() {
			return
		}
	}
}
