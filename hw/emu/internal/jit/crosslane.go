package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func (l *lowerer) lowerCrossLane() bool {
	switch in := l.in; {
	case in.Op == isa.VReadlaneB32, in.Op == isa.VReadfirstlaneB32:
		return l.readLane()
	case in.Op == isa.VWritelaneB32:
		return l.writeLane()
	case in.Op == isa.DsBpermuteB32:
		return l.gatherLanes()
	case in.Op == isa.DsSwizzleB32:
		return l.shuffle(&in.Src[isa.SrcData], swizzleSource(uint16(in.Mem.Offset)), false, true)
	case in.Op == isa.VPermlane16B32, in.Op == isa.VPermlanex16B32:
		return l.shuffle(&in.Src[0], l.permlaneSource(), in.DPP.FetchInactive, in.DPP.BoundControl)
	case in.Op == isa.VPermlane64B32 && l.layout.Lanes == 64:
		return l.shuffle(&in.Src[0], func(lane int) int { return lane ^ 32 }, true, true)
	case in.Op == isa.VSwapB32:
		first, second := l.layout.RowOf(&in.Dst), l.layout.RowOf(&in.Dst2)
		a, b := l.row(l.layout.RowOf(&in.Src[0])), l.row(l.layout.RowOf(&in.Src[1]))
		l.setRow(first, a)
		l.setRow(second, b)
		return true
	case in.DPP.Kind != isa.NoDPP && isLanewise(&in.Inst):
		return l.lowerDPP()
	}
	return false
}

func (l *lowerer) laneNumber(o *isa.Operand) (*ir.Expr, bool) {
	lane, ok := l.scalarSource(o)
	if !ok {
		return nil, false
	}
	return lane.And(ir.Int(l.layout.Lanes - 1)), true
}

// readLane and writeLane leave the stretch open if they can: compilers spill SGPRs with them.
func (l *lowerer) readLane() bool {
	in := l.in
	lane, ok := l.laneNumber(&in.Src[1])
	if !ok || !isVector(&in.Src[0]) {
		return false
	}
	if in.Op == isa.VReadfirstlaneB32 {
		lane = l.mask(isa.EXEC).Count(ir.TrailingZeros).And(ir.Int(l.layout.Lanes - 1))
	}
	row := l.layout.RowOf(&in.Src[0])
	if l.stretch.written.Has(row) {
		l.flush()
	}
	l.setScalar(&in.Dst, l.rowAt(row).Lane(lane))
	return true
}

func (l *lowerer) writeLane() bool {
	value, okValue := l.scalarSource(&l.in.Src[0])
	lane, okLane := l.laneNumber(&l.in.Src[1])
	if !okValue || !okLane {
		return false
	}
	row := l.layout.RowOf(&l.in.Dst)
	if l.stretch.written.Has(row) || l.stretch.read.Has(row) {
		l.flush()
	}
	l.out.Assign(l.rowAt(row).Lane(lane).Set(value))
	l.surveys.forget(row, 1)
	return true
}

// gatherLanes is ds_bpermute, in which an inactive lane reads as zero. It is a load from a copy of the row.
func (l *lowerer) gatherLanes() bool {
	in, done := l.in, l.out.NewLabel()
	l.flush()
	l.out.JumpIf(l.mask(isa.EXEC).Zero(), done)
	within := uint32(4*l.layout.Lanes - 4)
	if gen := l.layout.Target.Gen; gen == isa.RDNA2 || gen == isa.RDNA3 {
		within = 4 * 31
	}
	from := l.row(l.layout.RowOf(&in.Src[isa.SrcAddr])).add(l.constant(uint32(in.Mem.Offset))).keep(within)
	places := l.storeTemp(addressTemp, from.or(l.laneIndex().shl(2).keep(uint32(4*l.layout.Lanes-4)&^within)))
	data := l.storeTemp(dataTemp, l.row(l.layout.RowOf(&in.Src[isa.SrcData])).and(l.spread(l.mask(isa.EXEC))))
	l.flushEverywhere()

	row := l.layout.RowOf(&in.Dst)
	l.out.Load(l.withinRow(data.Address(), places, l.rowAt(row), l.liveAfter().inactive.Has(row)))
	l.out.Bind(done)
	l.surveys = surveyCache{}
	return true
}

// withinRow describes a move between one row and the given bytes of another, and points Host for it.
func (l *lowerer) withinRow(other *ir.Expr, places, row ir.Row, merge bool) ir.Move {
	survey := l.survey(ir.Addresses{Low: places}, 0)
	anchor, _, _ := l.surveyFields(survey)
	l.out.Assign(ir.Host.Expr().Set(other.Add(anchor)))
	return ir.Move{Survey: survey, Data: row, Element: ir.Element{Bytes: 4}, Merge: merge}
}

// flushEverywhere emits a stretch that writes only temporary rows, for every lane.
func (l *lowerer) flushEverywhere() {
	l.stretch.loop.Everywhere = true
	l.flush()
}

// A laneSource names the lane that each one reads, or a negative number for none.
type laneSource func(lane int) int

// across moves a row's lanes, and has use lower the rest of the instruction. valid marks the lanes whose source
// exists, and readable those whose source may be fetched; the others hold anything.
func (l *lowerer) across(o *isa.Operand, source laneSource, fetchesInactive bool, use func(moved, readable vec, valid uint64) bool) bool {
	if source == nil || !isVector(o) || o.Dwords != 1 {
		return false
	}
	from, valid := make([]uint8, l.layout.Lanes), uint64(0)
	for lane := range from {
		if at := source(lane); at >= 0 {
			from[lane] = uint8(at)
			valid |= 1 << lane
		}
	}
	temp := func(index int) vec { return l.vec(l.stretch.loop.Row(l.tempRow(index))) }
	finish := func(readable func() vec) {
		l.out.Permute(l.tempRow(dataTemp), l.rowAt(l.layout.RowOf(o)), from)
		if use(temp(dataTemp), readable(), valid) {
			l.flushFor(l.liveAfter())
		} else {
			l.assist()
		}
	}
	l.flush()
	partial, done := l.out.NewLabel(), l.out.NewLabel()
	if !fetchesInactive {
		l.out.JumpIf(l.mask(isa.EXEC).Compare(ir.NotEqual, ir.Int(l.layout.AllLanes())), partial)
	}
	finish(func() vec { return l.constant(allOnes) })
	if fetchesInactive {
		return true
	}
	l.out.Jump(done)
	l.out.Bind(partial)
	active := l.storeTemp(dataTemp, l.spread(l.mask(isa.EXEC)))
	l.flushEverywhere()
	l.out.Permute(l.tempRow(addressTemp), active, from)
	finish(func() vec { return temp(addressTemp) })
	l.out.Bind(done)
	return true
}

// shuffle gives a lane whose source it may not read zero, or leaves it alone.
func (l *lowerer) shuffle(o *isa.Operand, source laneSource, fetchesInactive, zero bool) bool {
	return l.across(o, source, fetchesInactive, func(moved, readable vec, _ uint64) bool {
		if row := l.layout.RowOf(&l.in.Dst); zero {
			l.setRow(row, moved.and(readable))
		} else {
			l.setRow(row, readable.then(moved, l.row(row)))
		}
		return true
	})
}

func (l *lowerer) lowerDPP() bool {
	dpp := &l.in.DPP
	return l.across(&l.in.Src[0], dppSource(dpp), dpp.FetchInactive, func(moved, readable vec, valid uint64) bool {
		enabled := l.layout.AllLanes()
		for lane := range l.layout.Lanes {
			if dpp.Kind == isa.DPP16 && (dpp.RowMask>>(lane/16)&1 == 0 || dpp.BankMask>>(lane/4%4)&1 == 0) {
				enabled &^= 1 << lane
			}
		}
		if dpp.BoundControl || dpp.Kind == isa.DPP8 {
			return l.lowerLanewise(&crossing{moved.and(l.spread(ir.Int(valid))).and(readable), l.spread(ir.Int(enabled))})
		}
		return l.lowerLanewise(&crossing{moved, l.spread(ir.Int(enabled & valid)).and(readable)})
	})
}

// dppSource has the patterns that stay within a row of 16 lanes, and the broadcasts that join rows.
func dppSource(dpp *isa.DPP) laneSource {
	control, n := int(dpp.Control), int(dpp.Control&15)
	inRow := func(f func(i int) int) laneSource {
		return func(lane int) int {
			if i := f(lane % 16); i >= 0 && i < 16 {
				return lane&^15 | i
			}
			return -1
		}
	}
	switch group := control &^ 15; {
	case dpp.Kind == isa.DPP8:
		return func(lane int) int { return lane&^7 | control>>(3*(lane%8))&7 }
	case control <= 0xff:
		return func(lane int) int { return lane&^3 | control>>(2*(lane%4))&3 }
	case group == 0x100:
		return inRow(func(i int) int { return i + n })
	case group == 0x110:
		return inRow(func(i int) int { return i - n })
	case group == 0x120:
		return inRow(func(i int) int { return (i - n) & 15 })
	case control == 0x140:
		return inRow(func(i int) int { return i ^ 15 })
	case control == 0x141:
		return inRow(func(i int) int { return i ^ 7 })
	case control == 0x138:
		return func(lane int) int { return lane - 1 }
	case control == 0x142:
		return broadcast(16)
	case control == 0x143:
		return broadcast(32)
	case group == 0x150:
		return inRow(func(int) int { return n })
	case group == 0x160:
		return inRow(func(i int) int { return i ^ n })
	}
	return nil
}

// broadcast gives each group the last lane of the one before, and the first group its own.
func broadcast(group int) laneSource {
	return func(lane int) int {
		if lane < group {
			return lane
		}
		return lane&^(group-1) - 1
	}
}

func swizzleSource(pattern uint16) laneSource {
	p := int(pattern)
	switch {
	case p < 0x8000:
		return func(lane int) int { return lane&32 | (lane&p&31 | p>>5&31) ^ p>>10&31 }
	case p < 0xc000:
		return func(lane int) int { return lane&^3 | p>>(2*(lane%4))&3 }
	}
	return nil
}

func (l *lowerer) permlaneSource() laneSource {
	low, okLow := l.scalarSource(&l.in.Src[1])
	high, okHigh := l.scalarSource(&l.in.Src[2])
	if !okLow || !okHigh || low.Op != ir.Literal || high.Op != ir.Literal {
		return nil
	}
	selectors, otherRow := high.Value<<32|low.Value, 0
	if l.in.Op == isa.VPermlanex16B32 {
		otherRow = 16
	}
	return func(lane int) int { return lane&^15 ^ otherRow | int(selectors>>(4*(lane%16))&15) }
}
