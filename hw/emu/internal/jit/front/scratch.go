package front

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// maxPrivateBytes is more than a lane can have, and little enough that no offset overflows.
const maxPrivateBytes = 1 << 22

// scratchAperture is the high half of a flat address that leads there.
func (l *lifter) scratchAperture() ssa.Scalar {
	return l.Environment(ssa.ScratchAperture).Shr(l.Int(32))
}

func (l *lifter) liftScratch() {
	base := l.Environment(ssa.ScratchBase)
	if target := l.Layout.Target; !target.IsRDNA() && !target.ArchitectedScratch {
		base = l.number(isa.FlatScratch)
	}
	offset, _ := l.scalarSource(&l.in.Src[isa.SrcBase])
	l.liftInterleaved(access{base: base, room: l.Environment(ssa.ScratchBytes), unless: l.Int(0)}, offset)
}

// liftInterleaved is for memory in which each lane has every dword in turn. It is given the wave's part, and an offset in a
// lane's, to which the instruction's own are added. An element that lies across two dwords is left to the interpreter.
func (l *lifter) liftInterleaved(a access, offset ssa.Scalar) {
	in := l.in
	offset = offset.Add(offset.Int(int64(in.Mem.Offset)))
	rowShift := uint32(bits.TrailingZeros(uint(4 * l.Lanes)))
	unusable := uint32(min(in.Mem.Bytes, 4)-1) | ^uint32(maxPrivateBytes-1)
	a.flags = ssa.Interleaved
	if o := &in.Src[isa.SrcAddr]; isVector(o) {
		within := l.row(l.rowOf(o)).add(l.splat(offset))
		place := within.shr(2).shl(rowShift).or(within.keep(3)).or(l.row(ssa.LaneBytesRow))
		usable := within.keep(unusable).is(0)
		if in.Mem.Space == isa.Flat {
			usable = usable.and(l.row(l.rowOf(o) + 1).equals(l.splat(l.scratchAperture())))
		}
		l.setRow(ssa.AddressRow, place.or(usable.not()))
		a.addresses = ssa.RangeOf(ssa.AddressRow)
	} else {
		first := offset.Low(4).Shr(l.Int(2)).Shl(l.Int(uint64(rowShift))).Add(offset.And(l.Int(3)))
		a.addresses = ssa.RangeOf(ssa.LaneBytesRow)
		a.base, a.room = a.base.Add(first), a.room.Sub(first)
		a.unless = a.unless.Or(offset.And(l.Int(uint64(unusable))))
	}
	l.transfer(a)
}
