package compute

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Shuffling each round finds few bugs, since it keeps everything nearly in step. As in probabilistic
// concurrency testing (Burckhardt et al., 2010), a seed therefore picks a few victims and a few points at
// which they lose their priority: workgroups that sleep through rounds, waves that lag behind their
// neighbours, and workgroups whose turns may end between any two memory instructions.
type bias struct {
	sleepOdds   uint64 // one workgroup in so many sleeps before it begins; zero for none
	lagOdds     uint64 // one in so many has a lagging wave
	interrupted uint64 // about how many of a dispatch are interrupted
}

// interruptedInstructions is how long a workgroup is interrupted for. Meanwhile it runs on the interpreter.
const interruptedInstructions = 16 << 10

func newBias(seed uint64) *bias {
	draw := mix(seed, ^uint64(0))
	return &bias{
		sleepOdds:   [...]uint64{0, 2, 2, 16}[draw%4],
		lagOdds:     [...]uint64{0, 1, 1, 4}[draw>>8%4],
		interrupted: [...]uint64{0, 8, 8}[draw>>16%3],
	}
}

// A perturbation is what the seed does to the schedule of one workgroup.
type perturbation struct {
	key, draws  uint64
	interrupted int32 // instructions to go
	sleep       uint8 // rounds to go
	lag         uint8 // turns that the laggard has yet to miss
	laggard     uint8
	asleep      bool // for the rest of this round
}

func (w *perturbation) draw(below uint64) uint64 {
	w.draws++
	return mix(w.key, w.draws) % below
}

func (w *perturbation) oneIn(odds uint64) bool { return odds != 0 && w.draw(odds) == 0 }

// span is from 1 to 1<<bits, and as likely to be long as short.
func (w *perturbation) span(bits uint64) uint8 { return uint8(1 + w.draw(2<<w.draw(bits))) }

// beginPart decides how a workgroup spends this round.
func (b *bias) beginPart(g *group) {
	w := &g.perturbation
	if g.frame.started == 0 {
		*w = perturbation{key: ^g.key()}
		if w.oneIn(b.sleepOdds) {
			w.sleep = w.span(5)
		}
		if w.draw(g.dispatch.size) < b.interrupted {
			w.interrupted = interruptedInstructions
		}
		if g.frame.waves > 1 && w.oneIn(b.lagOdds) {
			// The first wave often has a job of its own, so it is picked most.
			w.laggard, w.lag = uint8(w.draw(2)*w.draw(uint64(g.frame.waves))), max(w.span(7), uint8(w.draw(2))*math.MaxUint8)
		}
	} else if w.sleep == 0 && w.oneIn(b.sleepOdds*min(1+w.draws/8, 16)) { // less often as it ages
		w.sleep = w.span(5)
	}
	w.asleep = w.sleep > 0
	if w.asleep {
		w.sleep--
	}
}

func (wk *worker) givePerturbedTurns(g *group, waves []wave.Wave, budget int64) {
	for i := 0; i < len(waves) && g.fault == nil; i++ {
		s := &waves[i]
		if s.Stop != wave.Running {
			continue
		}
		s.Budget = budget
		if wk.perturbedTurn(g, s) {
			continue
		}
		stop := wk.engine.Run(s)
		g.charge(s, budget)
		wk.endTurn(g, s, stop)
	}
}

// perturbedTurn takes the place of a turn, unless it reports false.
func (wk *worker) perturbedTurn(g *group, s *wave.Wave) bool {
	switch w := &g.perturbation; {
	case w.asleep:
		s.Stop = wave.Running
	case w.lag > 0 && s.Place.Index == w.laggard:
		s.Stop = wave.Running
		w.lag--
	case w.interrupted > 0:
		wk.interruptedTurn(g, s)
	default:
		return false
	}
	return true
}

func (wk *worker) interruptedTurn(g *group, s *wave.Wave) {
	if wk.stepper == nil {
		wk.stepper = interp.New()
	}
	wk.engine.Bind(s.Env) // it must forget where the wave stood
	budget := s.Budget
	w, stop := &g.perturbation, wave.Running
	for ; stop == wave.Running; w.interrupted-- {
		if w.interrupted <= 0 {
			stop = wk.stepper.Run(s) // up to where a compiled turn could begin
			break
		}
		in, ordered := wk.stepper.Peek(s)
		if ordered {
			stop = wave.Ordered
			break
		}
		if shared := in.Unit == isa.VectorMemory || in.Unit == isa.DataShare; shared && s.Budget < budget && w.oneIn(2) {
			w.asleep = w.oneIn(4)
			if w.asleep && w.oneIn(2) {
				w.sleep = w.span(3)
			}
			break
		}
		stop = wk.stepper.Step(s)
	}
	g.stats.Interpreted += uint64(budget - s.Budget)
	g.charge(s, budget)
	if stop == wave.Faulted {
		g.trap(s, wk.stepper.Fault())
		return
	}
	wk.endTurn(g, s, stop)
}
