package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// eachLane runs scalar statements for the active lanes in order, of which there must be one.
// They must leave TempA and TempC alone.
func (l *lowerer) eachLane(body func(lane *ir.Expr)) {
	lane, rest, top := ir.TempA.Expr(), ir.TempC.Expr(), l.out.NewLabel()
	l.out.Assign(rest.Set(l.mask(isa.EXEC)))
	l.out.Bind(top)
	l.out.Assign(lane.Set(rest.Count(ir.TrailingZeros)))
	body(lane)
	l.out.Assign(rest.Set(rest.Sub(ir.Int(1)).And(rest)))
	l.out.JumpIf(rest, top)
}

// word is one of the frame's places for scalar values.
func (t *transfer) word(index int32) *ir.Expr {
	return ir.Frame.Field(wordsOffset+8*index, t.mem.Bytes)
}

// laneWord is one lane of one or two rows.
func (t *transfer) laneWord(row int, lane *ir.Expr) *ir.Expr {
	if t.mem.Bytes == 8 {
		return t.rowAt(row + 1).Lane(lane).Shl(ir.Int(32)).Or(t.rowAt(row).Lane(lane))
	}
	return t.rowAt(row).Lane(lane)
}

// atomically lowers an atomic, or a load or store that the host may be watching, one lane at a time.
func (t *transfer) atomically() func() {
	in, space := t.in, t.mem.Space
	kind := in.Src[isa.SrcData].Type
	isFloat := in.Op == isa.Atomic && (kind == isa.F32 || kind == isa.F64)
	switch {
	case t.mem.Pair, t.mem.Bytes < 4, t.mem.Bytes > 8, !isVector(&in.Src[isa.SrcAddr]), isPacked(kind):
		return nil
	case in.Op == isa.Atomic && integerUpdates[t.mem.Atomic] == nil, isFloat && t.mem.Atomic != isa.AtomicAdd:
		return nil
	case space == isa.LDS && (kind != isa.F32 || in.mode.Denormals32() == keepDenormals):
		return func() {
			t.checkAlignment()
			t.updateLanes(t.locateLDS(), t.mem.Offset, isFloat)
		}
	case space == isa.Global, space == isa.Flat:
		// Floats follow other rules in LDS, which is left to the interpreter.
		return func() {
			t.checkAlignment()
			t.updateLanes(t.locateGlobal(!isFloat), 0, isFloat)
		}
	}
	return nil
}

func (t *transfer) checkAlignment() {
	offset := ir.Int(t.mem.Offset)
	if t.mem.Space != isa.LDS {
		base, _ := t.scalarAddress(&t.in.Src[isa.SrcBase])
		offset = base.Add(offset)
	}
	address := t.row(t.layout.RowOf(&t.in.Src[isa.SrcAddr])).add(t.splat(offset))
	t.assistIfAny(address.keep(uint32(t.mem.Bytes-1)).greater(t.constant(0)), t.done)
}

func (t *transfer) updateLanes(survey int, displacement int32, isFloat bool) {
	in, old, next := t.in, t.word(0), t.word(1)
	address, place := ir.TempB.Expr(), ir.TempB.Field(displacement, t.mem.Bytes)
	point := func(lane *ir.Expr) {
		t.out.Assign(address.Set(surveyOffsets(survey).Lane(lane).Sign(4).Add(ir.Host.Expr())))
	}
	if t.mem.Space == isa.LDS && t.mem.Bytes == 4 && !isFloat && in.Op == isa.Atomic {
		t.eachLane(func(lane *ir.Expr) {
			point(lane)
			changes := []ir.Assignment{place.Set(integerUpdates[t.mem.Atomic](t.operands(place, lane)))}
			if isVector(&in.Dst) {
				changes = append(changes, t.rowAt(t.layout.RowOf(&in.Dst)).Lane(lane).Set(place))
			}
			t.out.Assign(changes...)
		})
		return
	}
	if t.mem.Space != isa.LDS { // locked instructions would take their cache misses one at a time
		const nearby = 16 << 10
		_, _, span := t.surveyFields(survey)
		near := t.out.NewLabel()
		t.out.JumpIf(span.Compare(ir.Below, ir.Int(nearby)), near)
		t.eachLane(func(lane *ir.Expr) {
			point(lane)
			t.out.Assign(old.Set(place))
		})
		t.out.Bind(near)
	}
	if in.Op == isa.Atomic && t.mem.Atomic == isa.AtomicAdd && t.mem.Bytes == 4 && !isFloat {
		t.eachLane(func(lane *ir.Expr) {
			var result *ir.Expr
			point(lane)
			if isVector(&in.Dst) {
				result = t.rowAt(t.layout.RowOf(&in.Dst)).Lane(lane)
			}
			t.out.FetchAdd(place, t.operands(place, lane).data, result)
		})
		return
	}
	t.eachLane(func(lane *ir.Expr) {
		point(lane)
		retry := t.out.NewLabel()
		t.out.Bind(retry)
		t.out.Assign(old.Set(place))
		if in.Op != isa.Load {
			t.update(next, old, lane, isFloat)
			if t.mem.Space == isa.LDS { // a workgroup runs on one thread
				t.out.Assign(place.Set(next))
			} else {
				t.out.CompareSwap(place, old, next, retry)
			}
		}
		for i := 0; isVector(&in.Dst) && i < int(t.mem.Bytes/4); i++ {
			t.out.Assign(t.rowAt(t.layout.RowOf(&in.Dst) + i).Lane(lane).Set(old.Shr(ir.Int(32 * i))))
		}
	})
}

func (t *transfer) operands(old, lane *ir.Expr) update {
	o := &t.in.Src[isa.SrcData]
	x := update{old: old, data: t.laneWord(t.layout.RowOf(o), lane), signed: o.Type == isa.I32 || o.Type == isa.I64, bytes: t.mem.Bytes}
	switch {
	case t.mem.Atomic != isa.AtomicCompareSwap:
	case t.mem.Space == isa.LDS:
		x.second = t.laneWord(t.layout.RowOf(&t.in.Src[isa.SrcBase]), lane)
	default:
		x.second = t.laneWord(t.layout.RowOf(o)+int(t.mem.Bytes/4), lane)
	}
	return x
}

// update sets next to the value that one lane leaves in memory.
func (t *transfer) update(next, old, lane *ir.Expr, isFloat bool) {
	o, x := &t.in.Src[isa.SrcData], t.operands(old, lane)
	t.out.Assign(next.Set(x.data))
	if t.in.Op == isa.Store {
		return
	}
	x.data = next
	if x.second != nil {
		t.out.Assign(t.word(2).Set(x.second))
		x.second = t.word(2)
	}
	flushed := func(f *ir.Expr) *ir.Expr { return f.And(ir.Int(0x7f800000)).Then(f, f.And(ir.Int(signBit))) }
	switch {
	case !isFloat:
		t.out.Assign(next.Set(integerUpdates[t.mem.Atomic](x)))
	case o.Type == isa.F32 && t.mem.Space != isa.LDS && t.layout.Target.Gen < isa.RDNA4:
		t.out.Assign(next.Set(flushed(old).AddFloat(flushed(next), 4)))
		t.out.Assign(next.Set(flushed(next)))
	default:
		t.out.Assign(next.Set(old.AddFloat(next, t.mem.Bytes)))
	}
}

// An update is the operands of an integer atomic.
type update struct {
	old, data, second *ir.Expr
	signed            bool
	bytes             uint8
}

func (x update) less() *ir.Expr {
	if x.signed {
		return x.old.Sign(x.bytes).Compare(ir.Less, x.data.Sign(x.bytes))
	}
	return x.old.Compare(ir.Below, x.data)
}

var integerUpdates = map[isa.AtomicOp]func(x update) *ir.Expr{
	isa.AtomicSwap:        func(x update) *ir.Expr { return x.data },
	isa.AtomicCompareSwap: func(x update) *ir.Expr { return x.old.Compare(ir.Equal, x.second).Then(x.data, x.old) },
	isa.AtomicAdd:         func(x update) *ir.Expr { return x.old.Add(x.data) },
	isa.AtomicSub:         func(x update) *ir.Expr { return x.old.Sub(x.data) },
	isa.AtomicMin:         func(x update) *ir.Expr { return x.less().Then(x.old, x.data) },
	isa.AtomicMax:         func(x update) *ir.Expr { return x.less().Then(x.data, x.old) },
	isa.AtomicAnd:         func(x update) *ir.Expr { return x.old.And(x.data) },
	isa.AtomicOr:          func(x update) *ir.Expr { return x.old.Or(x.data) },
	isa.AtomicXor:         func(x update) *ir.Expr { return x.old.Xor(x.data) },
	isa.AtomicDec: func(x update) *ir.Expr { // zero wraps, and so is above everything
		return x.old.Sub(ir.Int(1)).Compare(ir.Below, x.data).Then(x.old.Sub(ir.Int(1)), x.data)
	},
	isa.AtomicInc: func(x update) *ir.Expr { return x.less().Then(x.old.Add(ir.Int(1)), ir.Int(0)) },
}
