package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func ldsData() *ir.Expr { return ir.Wave.Field(ldsDataOffset, 8) }

func ldsSize() *ir.Expr { return ir.Wave.Field(ldsSizeOffset, 8) }

// locateLDS points Host at the anchor of the instruction's addresses. If any is out of range, the
// interpreter takes the instruction. Addresses count as signed, since they wrap at 32 bits.
func (t *transfer) locateLDS() (survey int) {
	t.begin()
	first, last := t.mem.Offset, t.mem.Offset
	if t.mem.Pair {
		first = min(first, t.mem.Offset2)
		last = max(last, t.mem.Offset2)
	}
	survey = t.surveyAddresses(true)
	anchor, lowest, span := t.reach(survey)
	offset := ir.TempA.Expr()
	t.out.Assign(offset.Set(lowest.Add(ir.Int(first))))
	t.checkRange(offset, span.Add(ir.Int(last-first+int32(t.mem.Bytes))), ldsSize(), t.coldAssist(t.done))
	t.out.Assign(ir.Host.Expr().Set(anchor.Add(ldsData())))
	return survey
}

func (t *transfer) moveLDS() {
	survey := t.locateLDS()
	t.move(survey, t.data, t.element, t.mem.Offset)
	if !t.mem.Pair || t.in.Op == isa.Store && t.in.PairsWithItself() {
		return
	}
	second := t.layout.RowOf(&t.in.Src[isa.SrcBase])
	if t.in.Op == isa.Load {
		second = t.layout.RowOf(&t.in.Dst) + int(t.mem.Bytes/4)
	}
	t.move(survey, t.rowAt(second), t.element, t.mem.Offset2)
}
