package jit

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"

const (
	cacheBytes     = 4 << 20
	cacheLineBytes = 64
	maxPrefetches  = 17 // for one instruction
)

// prefetch hides the latency of a buffer too large for the host's cache. A wave is predicted by itself in a loop,
// and otherwise by its like in the workgroup before, whose addresses are rarely a pattern that the host can see.
func (t *transfer) prefetch(survey int) {
	if t.isUniform {
		return
	}
	small := t.out.NewLabel()
	t.out.JumpIf(t.windowAt(t.window).size.Compare(ir.Below, ir.Int(cacheBytes)), small)
	if t.isRamp {
		t.prefetchLines(t.linesOf(t.ramp))
	} else {
		t.out.Follow(survey, trailOf(t.window))
	}
	t.out.Bind(small)
}

// prefetchLines trusts the instruction to take its last step twice more.
func (t *transfer) prefetchLines(lines ir.Lines) {
	count, bytes := t.layout.Lanes/lines.Width, lines.Stride*int32(lines.Width-1)+int32(t.mem.Bytes)
	if count*int((bytes+cacheLineBytes-1)/cacheLineBytes) > maxPrefetches {
		return
	}
	host, trail, ahead := ir.Host.Expr(), ir.TempB.Field(0, 8), ir.TempA.Expr()
	t.out.Assign(ir.TempB.Expr().Set(trailOf(t.window).Address()))
	t.out.Assign(ahead.Set(host.Sub(trail).Shl(ir.Int(1)).Add(host)))
	t.out.Assign(trail.Set(host))
	for line := range count {
		if line > 0 {
			t.out.Assign(ahead.Set(ahead.Add(lines.Pitch)))
		}
		for at := bytes - 1; at >= 0; at -= cacheLineBytes {
			t.out.Prefetch(ir.TempA.Field(at, 1))
		}
	}
}
