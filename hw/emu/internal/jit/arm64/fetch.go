package arm64

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// fetchSource loads one vector of a source. It leaves the iteration's address in loopScratch, for the next step to use again.
func (e *emitter) fetchSource(s ssa.Source, step *lir.Step, p *pass) {
	at := lir.AddressOfFetch(s, int(step.Copy)*vectorLanes, p.copies*vectorLanes, e.shape.Lanes)
	if at.Base != e.fetchBase {
		e.loadFetchBase(at.Base)
		if at.Slope != 0 {
			e.addressInto(loopScratch, loopScratch.indexed(laneCursor, at.Slope, 0))
		}
		e.fetchBase = at.Base
	}
	dst, from := e.allocator.Result(step), loopScratch.at(at.Offset)
	if s.Stride() == 0 {
		e.op2(ld1r, dst, e.baseOnly(from))
	} else {
		e.access(ldrQ, dst, from)
	}
}

func (e *emitter) loadFetchBase(base lir.FetchBase) {
	start := frameReg.at(lir.SourceStart(base.Slot))
	if !base.HasGap() {
		e.load(loopScratch, start, 8, false)
		return
	}
	e.addImmediate(loopScratch, laneCursor, int32(base.Lane))
	e.shift(lsrv, loopScratch, loopScratch, base.Shift)
	if base.HasSlotGap {
		e.load(addressScratch, frameReg.at(lir.SourceGap(base.Slot)), 8, false)
	} else {
		e.moveImmediate(addressScratch, uint64(base.Gap))
	}
	e.op3(mul, loopScratch, loopScratch, addressScratch)
	e.load(addressScratch, start, 8, false)
	e.op3(add, loopScratch, loopScratch, addressScratch)
}
