package lower

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

const (
	cacheBytes     = 4 << 20
	cacheLineBytes = 64
	maxPrefetches  = 17 // for one instruction
)

// prefetch hides the latency of a buffer too large for the host's cache. A wave is predicted by itself in a loop,
// and otherwise by its like in the workgroup before, whose addresses are rarely a pattern that the host can see.
func (t *transfer) prefetch() {
	small := t.out.NewLabel()
	t.out.JumpIf(t.tlbEntry(t.entry).size.Compare(lir.Below, lir.Int(cacheBytes)), small)
	if t.lines.Width > 0 {
		t.prefetchLines(t.lines)
	} else {
		t.out.Follow(t.slot, t.trail())
	}
	t.out.Bind(small)
}

// trail is the start of the running wave's [lir.Trail] for the instruction.
func (t *transfer) trail() *lir.Expr {
	const words = unsafe.Sizeof(lir.Trail{}) / 8
	first := unsafe.Offsetof(abi.Frame{}.Trails) + uintptr(t.entry%abi.NumTrails)*unsafe.Sizeof(abi.Frame{}.Trails[0])
	return lir.Frame.Indexed(int32(first), waveIndex.Mul(lir.Int(words)), 8, 8)
}

// prefetchLines trusts the instruction to take its last step twice more.
func (t *transfer) prefetchLines(lines lir.Lines) {
	count, bytes := t.Lanes/lines.Width, lines.Stride*int32(lines.Width-1)+int32(t.in.Mem.Bytes)
	if count*int((bytes+cacheLineBytes-1)/cacheLineBytes) > maxPrefetches {
		return
	}
	host, trail, ahead := lir.Host.Expr(), lir.TempB.Field(0, 8), lir.TempA.Expr()
	t.out.Assign(lir.TempB.Expr().Set(t.trail().Address()))
	t.out.Assign(ahead.Set(host.Sub(trail).Shl(lir.Int(1)).Add(host)))
	t.out.Assign(trail.Set(host))
	for line := range count {
		if line > 0 {
			t.out.Assign(ahead.Set(ahead.Add(lines.Pitch)))
		}
		for at := bytes - 1; at >= 0; at -= cacheLineBytes {
			t.out.Prefetch(lir.TempA.Field(at, 1))
		}
	}
}
