package compute

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// A wave spins if it comes back to the very same state without having changed anything. When all do, and no
// workgroup can start, rounds are pointless until something that they read changes. That is proved, not
// guessed: a copy of each wave is interpreted against memory that records reads and accepts no change.
const (
	firstProbe   = 64   // rounds in which no workgroup started
	probeSpacing = 4096 // at most, in rounds
	probeSteps   = 2048 // the longest loop that is recognised
	maxWatched   = 16 << 10
)

type stall struct {
	activity     uint64 // when the present quiet began
	quiet, probe int    // rounds since then, and at which to look next
	proof        *proof
}

// A proof says that the pool is stalled as long as some memory keeps its contents.
type proof struct {
	changes uint64
	watched map[watch][]byte
	polled  map[*Dispatch][]hw.Addr // a few of them, for reports
}

type watch struct {
	space *mem.Space
	addr  hw.Addr
	size  int
}

// Stalled reports whether a round would change nothing. It is asked once before each round.
func (p *Pool) Stalled() bool {
	s := &p.stall
	if s.proof != nil && s.proof.changes == p.changes && s.proof.holds() {
		return true
	}
	activity, awake := p.changes, false
	for _, g := range p.gpus {
		for _, d := range g.dispatches {
			activity += d.started
			awake = awake || d.launch.Context == nil || !d.launch.Context.suspended || d.fault != nil
		}
	}
	if s.proof != nil || activity != s.activity {
		*s = stall{activity: activity, probe: firstProbe}
	}
	if !awake {
		return true
	}
	s.quiet++
	if s.quiet == s.probe {
		s.probe += min(s.probe, probeSpacing)
		s.proof = p.prove()
	}
	return s.proof != nil
}

func (pr *proof) holds() bool {
	var now []byte
	for w, then := range pr.watched {
		now = slices.Grow(now[:0], w.size)[:w.size]
		if w.space.Read(w.addr, now) != nil || !bytes.Equal(now, then) {
			return false
		}
	}
	return true
}

func (p *Pool) prove() *proof {
	pr := &prober{proof: &proof{changes: p.changes, watched: map[watch][]byte{}, polled: map[*Dispatch][]hw.Addr{}}, interpreter: interp.New()}
	for _, g := range p.gpus {
		if len(g.dispatches) > 1 && g.oversubscribed() || g.mayChangeTurns() {
			return nil // a later time slice may differ
		}
		for _, d := range g.dispatches {
			if d.fault != nil || d.launch.NeverStalls || d.wantsRoom() && d.hasRoom() || !pr.allSpin(d) {
				return nil
			}
		}
	}
	return pr.proof
}

// A prober is the memory and the host of the waves that it tries out.
type prober struct {
	*proof
	interpreter *interp.Interpreter
	dispatch    *Dispatch
	env         wave.Env
	effect      bool // the wave has done something that a spinning one does not

	attempt, mark wave.Wave
	lds           []byte
}

func (pr *prober) allSpin(d *Dispatch) bool {
	d.launch.Space.Cache().Flush()
	pr.dispatch, pr.env = d, d.env
	pr.env.Space = mem.NewSpace()
	pr.env.Host = pr
	pr.env.Hooks = 0
	if pr.env.Space.Map(&mem.Mapping{Size: math.MaxInt64, Access: mem.Read | mem.Write | mem.Execute, Remote: pr}) != nil {
		return false
	}
	if d.env.GlobalSync != nil {
		pr.env.GlobalSync = new(*d.env.GlobalSync)
	}
	return !slices.ContainsFunc(d.waiting, func(g *group) bool { return !pr.groupSpins(g.frame) }) &&
		(d.env.GlobalSync == nil || *pr.env.GlobalSync == *d.env.GlobalSync)
}

// groupSpins holds if every wave loops, or else if those that do not wait for one whose loop has no barrier.
func (pr *prober) groupSpins(f *frame) bool {
	pr.lds = append(pr.lds[:0], f.lds...)
	barrierHeld := false
	for _, stop := range []wave.Stop{wave.Running, wave.AtBarrier} {
		for i := range f.slots[:f.used] {
			if f.slots[i].stop != stop {
				continue
			}
			loops, meetsBarrier := pr.try(&f.slots[i].Wave, f.lds)
			if !loops {
				return false
			}
			barrierHeld = barrierHeld || !meetsBarrier && stop == wave.Running
		}
		if barrierHeld {
			break
		}
	}
	return true
}

func copyWave(to, from *wave.Wave) {
	vgprs := to.VGPR[:0]
	*to = *from
	to.VGPR = append(vgprs, from.VGPR...) //nolint:gocritic // It is the same slice, kept across the copy.
}

// try looks for a cycle by Brent's method, as if every barrier opened at once.
func (pr *prober) try(original *wave.Wave, lds []byte) (loops, meetsBarrier bool) {
	w, mark := &pr.attempt, &pr.mark
	copyWave(w, original)
	w.Env, w.Observer, w.LDS, pr.effect = &pr.env, nil, pr.lds, false
	copyWave(mark, w)
	for step := 1; step <= 2*probeSteps; step++ {
		w.Budget = math.MaxInt64
		stop := pr.interpreter.Step(w)
		if stop == wave.Ended || stop == wave.Faulted || pr.effect || !bytes.Equal(pr.lds, lds) {
			break
		}
		meetsBarrier = meetsBarrier || stop == wave.AtBarrier
		if w.PC == mark.PC && w.SGPR == mark.SGPR && w.SCC == mark.SCC && w.Mode == mark.Mode && slices.Equal(w.VGPR, mark.VGPR) {
			return true, meetsBarrier
		}
		if step&(step-1) == 0 {
			copyWave(mark, w)
		}
	}
	return false, false
}

var errEffect = errors.New("the wave does not spin")

func (pr *prober) ReadAt(p []byte, offset int64) (int, error) {
	d, addr := pr.dispatch, hw.Addr(offset)
	if d.launch.Space.Read(addr, p) != nil {
		return 0, errEffect
	}
	scratch := &d.launch.Scratch
	if uint64(addr-scratch.Base) < uint64(scratch.Slots)*uint64(scratch.BytesPerWave) {
		return len(p), nil // only the wave itself writes there
	}
	key := watch{d.launch.Space, addr, len(p)}
	if then, ok := pr.watched[key]; ok {
		pr.effect = pr.effect || !bytes.Equal(p, then)
	} else {
		pr.watched[key], pr.effect = slices.Clone(p), pr.effect || len(pr.watched) == maxWatched
	}
	const reported = 4
	if polled := pr.polled[d]; len(polled) < reported && !slices.Contains(polled, addr) && !pr.isCode(addr) {
		pr.polled[d] = append(polled, addr)
	}
	return len(p), nil
}

func (pr *prober) isCode(addr hw.Addr) bool { return addr-pr.attempt.PC < hw.PageSize }

func (pr *prober) WriteAt(p []byte, offset int64) (int, error) {
	old := make([]byte, len(p))
	_, err := pr.ReadAt(old, offset)
	_, fault := pr.dispatch.launch.Space.Resolve(hw.Addr(offset), mem.Write)
	pr.effect = pr.effect || fault != nil || !bytes.Equal(old, p)
	return len(p), err
}

func (pr *prober) Clock() (cycles, realtime uint64) {
	pr.effect = true
	return 0, 0
}

func (pr *prober) Interrupt(uint32) { pr.effect = true }

func (pr *prober) Doorbell() uint32 { return pr.dispatch.launch.Host.Doorbell() }
