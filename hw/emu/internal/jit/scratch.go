package jit

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// maxPrivateBytes is more than a lane can have, and little enough that no offset overflows.
const maxPrivateBytes = 1 << 22

// interleaved is memory in which each lane has every dword in turn, as in scratch.
type interleaved struct {
	base    *ir.Expr // of the wave's part
	size    *ir.Expr // of that part, as far as native code may go
	offset  *ir.Expr // of the access in a lane's part, to which Src[SrcAddr] is added
	outside ir.Label
}

func hasStack(env *wave.Env) bool { return env.ScratchBytes > 0 && env.ScratchAperture != 0 }

// apertureOfScratch is the high half of a flat address that leads there.
func apertureOfScratch() *ir.Expr { return ir.Frame.Field(scratchApertureOffset+4, 4) }

// moveFlat goes by the first active lane. If the others lead elsewhere, the interpreter takes the instruction.
func (t *transfer) moveFlat() {
	private, moved := t.out.NewLabel(), t.out.NewLabel()
	t.begin()
	high := t.rowAt(t.layout.RowOf(&t.in.Src[isa.SrcAddr]) + 1).Lane(t.mask(isa.EXEC).Count(ir.TrailingZeros))
	t.out.JumpIf(high.Compare(ir.Equal, apertureOfScratch()), private)
	t.moveGlobal()
	t.out.Jump(moved)
	t.out.Bind(private)
	t.moveScratch()
	t.out.Bind(moved)
	t.surveys = surveyCache{} // which were made depends on the path taken
}

func (t *transfer) moveScratch() {
	base := ir.Wave.Field(scratchBaseOffset, 8)
	if target := t.layout.Target; !target.IsRDNA() && !target.ArchitectedScratch {
		base, _ = t.scalarAddress(&isa.Operand{Kind: isa.SGPR, Reg: isa.FlatScratch, Dwords: 2})
	}
	offset, _ := t.scalarSource(&t.in.Src[isa.SrcBase])
	t.moveInterleaved(interleaved{
		base: base, size: ir.Frame.Field(scratchBytesOffset, 8),
		offset: offset.Add(ir.Int(t.mem.Offset)), outside: t.coldAssist(t.done),
	})
}

// moveInterleaved leaves to the interpreter any element that lies across two dwords.
func (t *transfer) moveInterleaved(m interleaved) {
	rowBytes, part := int32(4*t.layout.Lanes), ir.Element{Bytes: min(t.element.Bytes, 4), Signed: t.element.Signed}
	rowShift, misaligned := bits.TrailingZeros32(uint32(rowBytes)), uint32(part.Bytes-1)|^uint32(maxPrivateBytes-1)
	var survey int
	first := ir.Int(0)
	if o := &t.in.Src[isa.SrcAddr]; isVector(o) {
		offset := t.row(t.layout.RowOf(o)).add(t.splat(m.offset))
		place := offset.shr(2).shl(uint32(rowShift)).or(offset.keep(3)).or(t.laneIndex().shl(2))
		usable := offset.keep(misaligned).is(0)
		if t.mem.Space == isa.Flat {
			usable = usable.and(t.row(t.layout.RowOf(o) + 1).equals(t.splat(apertureOfScratch())))
		}
		row := t.storeTemp(addressTemp, place.or(usable.not()))
		t.begin()
		survey = t.survey(ir.Addresses{Low: row}, 0)
	} else {
		t.begin()
		survey = t.survey(ir.Addresses{Low: ir.Row{Base: ir.Frame, Offset: laneBytesOffset}}, 0)
		t.out.JumpIf(m.offset.And(ir.Int(misaligned)), m.outside)
		first = m.offset.Low(4).Shr(ir.Int(2)).Shl(ir.Int(rowShift)).Add(m.offset.And(ir.Int(3)))
	}

	anchor, lowest, span := t.surveyFields(survey)
	dwords := max(int32(t.mem.Bytes/4), 1)
	extent := span.Add(ir.Int((dwords-1)*rowBytes + int32(part.Bytes)))
	t.checkRange(first.Add(lowest), extent, m.size, m.outside)
	window := t.translate(access{
		lowest: m.base.Add(first).Add(lowest), extent: extent, anchor: m.base.Add(first).Add(anchor),
		writes: t.in.Op == isa.Store, isPrivate: true, done: t.done,
	})
	if t.marks && t.in.Op == isa.Store {
		t.out.JumpIf(t.windowAt(window).marks, m.outside) // no runtime puts scratch in foreign memory
	}
	for i := range dwords {
		t.move(survey, ir.Row{Base: t.data.Base, Offset: t.data.Offset + i*rowBytes}, part, i*rowBytes)
	}
}
