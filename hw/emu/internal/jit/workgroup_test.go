package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// A turn is how one wave's turn ended.
type turn struct {
	Wave   uint8
	Stop   wave.Stop
	PC     hw.Addr
	Budget int64
	Fault  string
}

// A workgroup runs the waves of a world as the scheduler would, but for barriers, which hold no wave up.
type workgroup struct {
	*world
	engine wave.Engine
	// batches lets the engine start waves by itself.
	batches bool

	stops    []wave.Stop // of each wave's last turn
	finished int         // waves that have reached the end of the program
	faulted  bool
}

// run gives each wave a few turns, and reports whether all reached the end of the program.
func (g *workgroup) run() (finished bool) {
	g.stops = make([]wave.Stop, len(g.waves))
	g.engine.Bind(g.env)
	for pass := 0; pass < 12 && g.finished < len(g.waves); pass++ {
		budget := g.budgetOf(pass)
		if pass%4 == 3 { // a new round
			g.engine.Bind(g.env)
		}
		if pass%4 == 2 {
			g.pass(budget)
			continue
		}
		for i := 0; i < len(g.waves) && !g.faulted; i++ {
			switch {
			case pass == 0 && g.ids != nil:
				i = g.start(i, budget)
			case g.stops[i] != wave.Ended:
				g.begin(i, budget, pass == 0)
				g.end(i, g.engine.Run(&g.waves[i]))
			}
		}
	}
	g.env.Space.Cache().Flush()
	return g.finished == len(g.waves)
}

// pass leaves it to the engine to go from one wave to the next.
func (g *workgroup) pass(budget int64) {
	for i := range g.waves {
		g.waves[i].Stop = wave.Ended
		if g.stops[i] != wave.Ended {
			g.waves[i].Stop = wave.Running
			g.begin(i, budget, false)
		}
	}
	p := wave.Pass{Budget: budget, Defers: wave.Anywhere}
	for first := 0; first < len(g.waves) && !g.faulted; {
		after := min(first+g.engine.Pass(&p, g.waves[first:])+1, len(g.waves))
		for i := first; i < after; i++ {
			if g.stops[i] != wave.Ended {
				g.end(i, g.waves[i].Stop)
			}
		}
		first = after
	}
	if !g.faulted {
		g.turns = append(g.turns, turn{Wave: uint8(p.Arrived<<4 | p.Ended), Budget: p.Spent, Fault: "the sums of a pass"})
	}
}

// budgetOf starts a lone wave with the shortest turn, and several with one that they may end in.
func (w *world) budgetOf(pass int) int64 { return int64(1 + (pass+len(w.waves)-1)%3*30) }

func (g *workgroup) begin(i int, budget int64, isFirst bool) {
	w := &g.waves[i]
	w.Budget, w.Loaded, w.Defers = budget, 0, 0
	if g.stops[i] == wave.AtBarrier || isFirst {
		w.Defers = wave.Anywhere
	}
}

// start gives new waves their first turns, and returns the index of the last.
func (g *workgroup) start(first int, budget int64) (last int) {
	w, size := &g.waves[first], int(g.env.IDs.Rows)*g.env.Lanes
	batch := wave.Batch{IDs: g.ids[first*size:][:size], Waves: 1, Regular: true}
	if g.batches {
		batch.Waves = int32(len(g.waves) - first)
	}
	clear(w.VGPR[:size]) // the engine may not count on finding the ids there
	g.begin(first, budget, false)
	stop, spent := g.engine.Start(w, batch)
	g.spent += spent
	last = int(w.Place.Index)
	for i := first; i < last; i++ {
		g.stops[i] = wave.Ended
		g.finished++
		g.batched++
	}
	g.waves[first], g.waves[last] = g.waves[last], g.waves[first]
	g.end(last, stop)
	return last
}

func (g *workgroup) end(i int, stop wave.Stop) {
	w, cache := &g.waves[i], g.env.Space.Cache()
	endsRound := stop == wave.Ordered || cache != nil && i == len(g.waves)-1
	if endsRound {
		cache.Flush()
	}
	if stop == wave.Ordered {
		stop = g.engine.Commit(w)
		cache.Flush()
	}
	if endsRound {
		g.engine.Bind(g.env)
	}
	g.stops[i] = stop
	t := turn{Wave: w.Place.Index, Stop: stop, PC: w.PC, Budget: w.Budget}
	switch {
	case stop == wave.Faulted:
		t.Fault, g.faulted = g.engine.Fault().Error(), true
	case stop == wave.Ended, w.PC == hw.Addr(w.Pair(endSGPR)):
		g.stops[i] = wave.Ended
		g.finished++
	}
	g.turns = append(g.turns, t)
}

// withoutBatched takes out of the interpreter's turns those that an engine has hidden in its batches, and gives what
// they have spent of their budgets.
func withoutBatched(want, got []turn, budget int64) (rest []turn, spent int64) {
	rest = slices.DeleteFunc(slices.Clone(want), func(t turn) bool {
		hidden := t.Stop == wave.Ended && !slices.ContainsFunc(got, func(other turn) bool { return other.Wave == t.Wave })
		if hidden {
			spent += budget - t.Budget
		}
		return hidden
	})
	return rest, spent
}
