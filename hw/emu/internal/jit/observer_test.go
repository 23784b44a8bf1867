package jit

import (
	"math/bits"
	"math/rand/v2"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// randomHooks is none for half of all programs, and any mix for the rest.
func randomHooks(random *rand.Rand) wave.Hooks {
	const all = ^wave.Hooks(0)
	switch random.IntN(16) {
	case 0:
		return wave.Hooks(random.Uint32()) & all
	case 1, 2, 3, 4:
		return wave.Hooks(random.Uint32()) & all &^ wave.HookEvery
	case 5, 6, 7: // with these a new wave still takes the fastest code
		return wave.Hooks(random.Uint32()) & (wave.HookBounds | wave.HookCoherent | wave.HookWaves)
	}
	return 0
}

// A witness notes what every engine must tell an observer alike.
type witness struct {
	wave.NopObserver
	sightings  []sighting
	runs, sums total
}

// A sighting is an instruction that the hooks select, or that goes where it is not allowed to unobserved.
type sighting struct {
	Wave    uint8
	PC      hw.Addr
	Op      isa.Op
	Exec    uint64
	Touches uint64 // a hash
}

// A total does not depend on how the code was cut into runs.
type total struct{ Bytes, LaneBytes uint64 }

func (t *total) add(from, to hw.Addr, times, lanes uint64) {
	t.Bytes += uint64(to-from) * times
	t.LaneBytes += uint64(to-from) * lanes
}

func (o *witness) Before(w *wave.Wave, in *isa.Inst) {
	seen, strays := sighting{Wave: w.Place.Index, PC: w.PC, Op: in.Op, Exec: w.Exec()}, false
	if in.Mem.Space != isa.NoSpace {
		interp.Locate(w, in, func(t interp.Touch) {
			seen.Touches = 31*seen.Touches + uint64(t.Addr) + uint64(t.Size)<<48
			strays = strays || o.strays(w, t)
		})
	}
	if w.Env.Hooks.Selects(in) || strays {
		o.sightings = append(o.sightings, seen)
	}
}

func (o *witness) strays(w *wave.Wave, t interp.Touch) bool {
	start, size := o.Allowed(t.Addr, t.Access&mem.Write != 0)
	switch t.Space {
	case isa.LDS:
		start, size = 0, uint64(len(w.LDS))
	case isa.Scratch:
		start, size = 0, uint64(int(w.Env.ScratchBytes)/w.Env.Lanes)
	}
	return uint64(t.Addr-start)+uint64(t.Size) > size
}

// Allowed leaves holes where the programs' addresses often fall, and other ones for writes than for reads.
func (*witness) Allowed(addr hw.Addr, write bool) (start hw.Addr, size uint64) {
	const holeBytes = 6
	hole := dataAddr + dataBytes/2 + 30
	if write {
		hole = dataAddr + 500
	}
	switch {
	case addr < hole:
		return 0, uint64(hole)
	case addr < hole+holeBytes:
		return addr, 0
	}
	return hole + holeBytes, 1 << 47
}

// Runs calls some runs off, as the uninit checker does. With sums it may not, since they have counted the run by then.
func (o *witness) Runs(w *wave.Wave, from, to hw.Addr) {
	if w.Env.Hooks&wave.HookSums == 0 && to-from > isa.MaxInstSize && (from+to)%3 == 0 {
		w.SingleStep = true
		return
	}
	o.runs.add(from, to, 1, uint64(bits.OnesCount64(w.Exec())))
}

func (o *witness) Sums(_ *wave.Wave, from, to hw.Addr, times, lanes uint64) {
	o.sums.add(from, to, times, lanes)
}
