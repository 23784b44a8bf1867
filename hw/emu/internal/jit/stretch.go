package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A stretch is the lane-wise work that has been lowered but not emitted. It becomes one loop. Scalar
// instructions among it are emitted at once, ahead of the loop, which therefore reads copies of the scalar
// registers, made when each was used.
type stretch struct {
	loop    ir.Loop
	written wave.RowSet
	read    wave.RowSet
	ramps   wave.RowSet            // read, and made from their ramps
	rows    [wave.MaxRows]ir.Value // of those, and those written
	masks   []pendingMask

	copies           []scalarCopy
	slots, maskWords int
}

// A pendingMask is a lane mask that scalar registers are yet to get.
type pendingMask struct {
	reg   isa.Reg
	value ir.Value
}

// A scalarCopy is a leaf that still equals the registers that it was made from.
type scalarCopy struct {
	reg    isa.Reg
	isMask bool
	value  ir.Value
}

// The most that one instruction adds to a stretch.
const (
	nodesPerInst     = 240
	slotsPerInst     = 16
	maskWordsPerInst = 10
	masksPerInst     = 2
)

func (s *stretch) reset() {
	s.loop.Reset()
	s.written, s.read, s.ramps = wave.RowSet{}, wave.RowSet{}, wave.RowSet{}
	s.masks, s.copies, s.slots, s.maskWords = s.masks[:0], s.copies[:0], 0, 0
}

func overlap(a isa.Reg, aDwords uint8, b isa.Reg, bDwords uint8) bool {
	return a < b+isa.Reg(bDwords) && b < a+isa.Reg(aDwords)
}

// overlapsPartly reports whether a write to scalar registers would replace half of a pending mask.
func (s *stretch) overlapsPartly(first isa.Reg, dwords, maskDwords uint8) bool {
	return slices.ContainsFunc(s.masks, func(m pendingMask) bool {
		return overlap(m.reg, maskDwords, first, dwords) && (m.reg < first || m.reg+isa.Reg(maskDwords) > first+isa.Reg(dwords))
	})
}

func (s *stretch) isPending(first isa.Reg, dwords, maskDwords uint8) bool {
	return slices.ContainsFunc(s.masks, func(m pendingMask) bool { return overlap(m.reg, maskDwords, first, dwords) })
}

func (s *stretch) write(row int, v vec) {
	s.written.Add(row, 1)
	s.rows[row] = v.value
}

func (s *stretch) forgetScalars(first isa.Reg, dwords, maskDwords uint8) {
	s.masks = slices.DeleteFunc(s.masks, func(m pendingMask) bool { return overlap(m.reg, maskDwords, first, dwords) })
	s.copies = slices.DeleteFunc(s.copies, func(c scalarCopy) bool { return overlap(c.reg, maskDwords, first, dwords) })
}

func (s *stretch) pending(r isa.Reg) (ir.Value, bool) {
	for _, m := range s.masks {
		if m.reg == r {
			return m.value, true
		}
	}
	return 0, false
}

func (l *lowerer) maskDwords() uint8 { return uint8(l.layout.Lanes / 32) }

func (l *lowerer) rowAt(row int) ir.Row {
	return ir.Row{Base: ir.Rows, Offset: int32(4 * l.layout.Lanes * row)}
}

func (l *lowerer) tempRow(index int) ir.Row {
	return ir.Row{Base: ir.Frame, Offset: tempRowsOffset + int32(4*l.layout.Lanes*index)}
}

// makeRoom ends the stretch if the next instruction might not fit in it.
func (l *lowerer) makeRoom() {
	s, live := &l.stretch, l.liveBefore()
	s.masks = slices.DeleteFunc(s.masks, func(m pendingMask) bool { return !live.needs(m.reg, l.maskDwords()) })
	if s.isFull() {
		l.flush()
	}
}

func (s *stretch) isFull() bool {
	return len(s.loop.Nodes)+nodesPerInst > ir.SpillSlots || s.slots+slotsPerInst > ir.BroadcastSlots ||
		s.maskWords+maskWordsPerInst > numMaskWords || len(s.masks)+masksPerInst > ir.MaxMaskStores
}

// flush emits the stretch, ahead of the current instruction.
func (l *lowerer) flush() { l.flushFor(l.liveBefore()) }

func (l *lowerer) flushFor(live *liveSet) {
	s := &l.stretch
	for row := range s.written.All() {
		at := l.rowAt(row)
		if n := &s.loop.Nodes[s.rows[row]]; live.active.Has(row) && (n.Op != ir.RowValue || n.Row() != at) {
			s.loop.Stores = append(s.loop.Stores, ir.RowStore{Row: at, Value: s.rows[row], Merge: live.inactive.Has(row)})
		}
	}
	for _, m := range s.masks {
		if live.needs(m.reg, l.maskDwords()) {
			s.loop.Masks = append(s.loop.Masks, ir.MaskStore{Base: ir.Wave, Offset: sgprAt(m.reg), Value: m.value})
		}
	}
	if len(s.loop.Stores)+len(s.loop.Masks) > 0 {
		s.loop.Everywhere = s.loop.Everywhere || l.lockstep.on
		l.out.Lanes(&s.loop)
	}
	s.reset()
}

// settle makes scalar registers hold their values.
func (l *lowerer) settle(first isa.Reg, dwords uint8) {
	if l.stretch.isPending(first, dwords, l.maskDwords()) {
		l.flush()
	}
}

func (l *lowerer) vec(v ir.Value) vec { return vec{&l.stretch.loop, v} }

func (l *lowerer) constant(k uint32) vec { return l.vec(l.stretch.loop.Const(k)) }

func (l *lowerer) laneIndex() vec {
	return l.vec(l.stretch.loop.Row(ir.Row{Base: ir.Frame, Offset: laneIndexOffset}))
}

func (l *lowerer) row(row int) vec {
	s := &l.stretch
	if s.written.Has(row) {
		return l.vec(s.rows[row])
	}
	if r := &l.lockstep.rows[row]; l.lockstep.known.Has(row) && !r.stored {
		if !s.ramps.Has(row) {
			s.ramps.Add(row, 1)
			s.rows[row] = l.lanesOf(r.ramp).value
		}
		return l.vec(s.rows[row])
	}
	s.read.Add(row, 1)
	return l.vec(s.loop.Row(l.rowAt(row)))
}

func (l *lowerer) setRow(row int, v vec) {
	l.stretch.write(row, v)
	l.surveys.forget(row, 1)
}

// splat copies a scalar to every lane.
func (l *lowerer) splat(x *ir.Expr) vec {
	if x.Op == ir.Literal {
		return l.constant(uint32(x.Value))
	}
	s := &l.stretch
	l.out.Broadcast(s.slots, x)
	s.slots++
	return l.vec(s.loop.Leaf(ir.Splat, s.slots-1))
}

// spread turns the bits of a scalar into a mask vector.
func (l *lowerer) spread(bits *ir.Expr) vec {
	all := l.layout.AllLanes()
	if bits.Op == ir.Literal && (bits.Value&all == 0 || bits.Value&all == all) {
		return l.constant(uint32(bits.Value))
	}
	s := &l.stretch
	offset := masksOffset + 8*int32(s.maskWords)
	s.maskWords++
	l.out.Assign(ir.Frame.Field(offset, 8).Set(bits))
	return l.vec(s.loop.Leaf(ir.LaneMask, int(offset)))
}

// copyOf gives a scalar register in every lane, or as a mask. Nothing may be pending on it.
func (l *lowerer) copyOf(r isa.Reg, isMask bool) vec {
	s := &l.stretch
	for _, c := range s.copies {
		if c.reg == r && c.isMask == isMask {
			return l.vec(c.value)
		}
	}
	var v vec
	if isMask {
		bits, _ := l.scalarSource(&isa.Operand{Kind: isa.SGPR, Reg: r, Dwords: l.maskDwords()})
		v = l.spread(bits)
	} else {
		v = l.splat(l.sgpr(r))
	}
	s.copies = append(s.copies, scalarCopy{r, isMask, v.value})
	return v
}

// laneMask reads a mask operand, on which [lowerer.settleMask] has been called.
func (l *lowerer) laneMask(o *isa.Operand) vec {
	if o.Kind == isa.Const {
		return l.spread(ir.Int(o.Value))
	}
	if v, ok := l.stretch.pending(o.Reg); ok {
		return l.vec(v)
	}
	if o.Reg == isa.EXEC {
		return l.constant(allOnes)
	}
	return l.copyOf(o.Reg, true)
}

func (l *lowerer) settleMask(o *isa.Operand) {
	if _, whole := l.stretch.pending(o.Reg); o.Kind == isa.SGPR && !whole {
		l.settle(o.Reg, l.maskDwords())
	}
}

// setMask makes a mask pending. No other may overlap it partly.
func (l *lowerer) setMask(r isa.Reg, v vec) {
	l.afterScalarWrite(r, l.maskDwords())
	l.stretch.masks = append(l.stretch.masks, pendingMask{r, v.value})
}

// lowerMaskLogic keeps a scalar operation on pending masks in the stretch, if its result is sure to be
// clear in the inactive lanes, as a pending mask is.
func (l *lowerer) lowerMaskLogic() bool {
	in, s := l.in, &l.stretch
	if len(s.masks) == 0 || l.liveAfter().scc || in.Dst.Kind != isa.SGPR || in.Dst.Dwords != l.maskDwords() ||
		touchesExec(&in.Dst) || s.overlapsPartly(in.Dst.Reg, in.Dst.Dwords, in.Dst.Dwords) {
		return false
	}
	var isPending, isClear [2]bool
	for i := range isPending {
		o := &in.Src[i]
		if o.Kind == isa.SGPR {
			_, isPending[i] = s.pending(o.Reg)
			isClear[i] = isPending[i] || o.Reg == isa.EXEC
		}
		if o.Kind != isa.Const && (o.Kind != isa.SGPR || s.overlapsPartly(o.Reg, o.Dwords, o.Dwords)) {
			return false
		}
	}
	var op func(a, b vec) vec
	switch and, both := isClear[0] || isClear[1], isClear[0] && isClear[1]; {
	case !isPending[0] && !isPending[1]:
	case and && (in.Op == isa.SAndB32 || in.Op == isa.SAndB64):
		op = vec.and
	case isClear[0] && (in.Op == isa.SAndNot1B32 || in.Op == isa.SAndNot1B64):
		op = vec.andNot
	case both && (in.Op == isa.SOrB32 || in.Op == isa.SOrB64):
		op = vec.or
	case both && (in.Op == isa.SXorB32 || in.Op == isa.SXorB64):
		op = vec.xor
	}
	if op != nil {
		l.setMask(in.Dst.Reg, op(l.laneMask(&in.Src[0]), l.laneMask(&in.Src[1])))
	}
	return op != nil
}
