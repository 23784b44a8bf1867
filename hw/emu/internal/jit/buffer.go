package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Fields of a buffer descriptor's last word.
const (
	indexStrideShift = 21
	addLaneID        = 1 << 23
	boundsModeShift  = 28 // RDNA's OOB_SELECT, with the type above it
	rawBounds        = 3
	noBounds         = 2
)

// moveBuffer handles the two kinds of descriptor that compilers make, raw bytes and scratch, when every
// lane is in bounds. The interpreter takes the rest.
func (t *transfer) moveBuffer() {
	descriptor := t.in.Src[isa.SrcBase].Reg
	soffset, _ := t.scalarSource(&t.in.Src[isa.SrcOffset])
	base := t.sgprHalves(descriptor).And(ir.Int(1<<48 - 1)).Add(soffset)
	layout, records, flags := t.sgpr(descriptor+1).Shr(ir.Int(16)), t.sgpr(descriptor+2), t.sgpr(descriptor+3)
	// unless jumps if the flags differ from those wanted.
	unless := func(mask, want uint32, bounds uint32, target ir.Label) {
		if t.layout.Target.IsRDNA() {
			mask |= 15 << boundsModeShift
			want |= bounds << boundsModeShift
		}
		t.out.JumpIf(flags.And(ir.Int(mask)).Compare(ir.NotEqual, ir.Int(want)), target)
	}

	t.begin()
	outside, moved := t.coldAssist(t.done), t.out.NewLabel()
	t.out.JumpIf(flags.And(ir.Int(t.formatBits())).Zero(), outside)
	if !t.layout.Target.ArchitectedScratch {
		const swizzled = 1 << 15
		raw := t.out.NewLabel()
		t.out.JumpIf(layout.Compare(ir.NotEqual, ir.Int(swizzled)), raw)
		unless(addLaneID|3<<indexStrideShift, addLaneID|uint32(t.layout.Lanes/32+1)<<indexStrideShift, noBounds, outside)
		t.moveInterleaved(interleaved{base: base, size: records, offset: ir.Int(t.mem.Offset), outside: outside})
		t.out.Jump(moved)
		t.out.Bind(raw)
		t.surveys = surveyCache{}
	}
	t.out.JumpIf(layout, outside)
	unless(addLaneID, 0, rawBounds, outside)

	var survey int
	if isVector(&t.in.Src[isa.SrcAddr]) {
		survey = t.surveyAddresses(false)
	} else {
		row := t.storeTemp(addressTemp, t.constant(0))
		t.flush()
		survey = t.survey(ir.Addresses{Low: row}, 0)
	}
	anchor, lowest, span := t.surveyFields(survey)
	offset, extent := ir.Int(t.mem.Offset), span.Add(ir.Int(t.mem.Bytes))
	t.checkRange(lowest.Add(offset).Add(soffset), extent, records, outside)
	t.window = t.translate(access{
		lowest: base.Add(offset).Add(lowest), extent: extent, anchor: base.Add(offset).Add(anchor),
		writes: t.in.Op == isa.Store, done: t.done,
	})
	t.prefetch(survey)
	t.move(survey, t.data, t.element, 0)
	t.mark(survey)
	t.out.Bind(moved)
	t.surveys = surveyCache{} // which were made depends on the path taken
}

// formatBits are those of which one must be set, or the descriptor is unbound. With addLaneID,
// gfx9 uses the format's field for the stride.
func (t *transfer) formatBits() uint32 {
	switch gen := t.layout.Target.Gen; {
	case gen == isa.RDNA2:
		return 0x7f << 12
	case gen > isa.RDNA2:
		return 0x3f << 12
	}
	return 15<<15 | addLaneID
}
