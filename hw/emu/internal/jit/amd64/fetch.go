package amd64

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// fetchSource loads one vector of a source. It leaves the base in rax, for the next step to use again.
func (e *emitter) fetchSource(s ssa.Source, step *lir.Step, p pass) {
	lanes := int(e.width() / 4)
	at := lir.AddressOfFetch(s, int(step.Copy)*lanes, p.copies*lanes, e.shape.Lanes)
	if at.Base != e.fetchBase {
		e.loadFetchBase(at.Base, p)
		e.fetchBase = at.Base
	}
	from := rax.at(at.Offset)
	if at.Slope != 0 && !p.once {
		from = rax.indexed(laneCursor, at.Slope, at.Offset)
	}
	if s.Stride() == 0 {
		e.op2(&vpbroadcastd, e.width(), e.allocator.Result(step), from)
	} else {
		e.LoadVector(e.allocator.Result(step), from)
	}
}

func (e *emitter) loadFetchBase(base lir.FetchBase, p pass) {
	start, gap := frameReg.at(lir.SourceStart(base.Slot)), frameReg.at(lir.SourceGap(base.Slot))
	if !base.HasGap() || p.once && base.Lane == 0 {
		e.load(rax, start, 8, false)
		return
	}
	if p.once {
		e.moveImmediate(rax, uint64(base.Lane>>base.Shift))
	} else {
		e.lea(rax, laneCursor.at(int32(base.Lane)))
		e.shift(shiftRight, rax, base.Shift)
	}
	if !base.HasSlotGap {
		gap = e.repeated(int(e.width()), uint64(base.Gap))
	}
	e.general(opImul, 8, rax, gap, 0)
	e.arith(aluAdd, rax, start)
}
