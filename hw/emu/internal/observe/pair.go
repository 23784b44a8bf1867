package observe

import (
	"math"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A pair is two observers of one workgroup. Engines call it for the hooks of both, and it tells each only of its own.
type pair [2]struct {
	wave.Observer
	hooks wave.Hooks
}

func (p *pair) Started(w *wave.Wave) {
	for _, o := range p {
		if o.hooks&wave.HookWaves != 0 {
			o.Started(w)
		}
	}
}

func (p *pair) Runs(w *wave.Wave, from, to hw.Addr) {
	for _, o := range p {
		if o.hooks&wave.HookRuns != 0 {
			o.Runs(w, from, to)
		}
	}
}

func (p *pair) Sums(w *wave.Wave, from, to hw.Addr, times, lanes uint64) {
	for _, o := range p {
		if o.hooks&wave.HookSums != 0 {
			o.Sums(w, from, to, times, lanes)
		}
	}
}

func (p *pair) Before(w *wave.Wave, in *isa.Inst) {
	for _, o := range p {
		if o.hooks.Selects(in) || o.hooks&wave.HookBounds != 0 && in.Mem.Space != isa.NoSpace {
			o.Before(w, in)
		}
	}
}

// Allowed is what both allow.
func (p *pair) Allowed(addr hw.Addr, write bool) (start hw.Addr, size uint64) {
	end := hw.Addr(math.MaxUint64)
	for _, o := range p {
		if o.hooks&wave.HookBounds != 0 {
			from, size := o.Allowed(addr, write)
			start = max(start, from)
			end = min(end, from+hw.Addr(size))
		}
	}
	return start, uint64(max(end, start) - start)
}

func (p *pair) Released() {
	for _, o := range p {
		if o.hooks&wave.HookWaves != 0 {
			o.Released()
		}
	}
}

func (p *pair) End() {
	for _, o := range p {
		o.End()
	}
}
