package front

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A vectorOp computes a lane-wise instruction's results from its sources.
type vectorOp func(x *lanewise)

// vectorOps has the operations whose lanes keep to themselves. A packed one has the entry of the
// operation that makes each half.
var vectorOps = func() (ops [isa.NumOps]vectorOp) {
	table := vectorTable{&ops}
	table.addMoves()
	table.addIntegers()
	table.addWideIntegers()
	table.addBitFields()
	table.addFloats()
	table.addConversions()
	table.addDivision()
	table.addCompares()
	table.addMedia()
	return ops
}()

type vectorTable struct{ ops *[isa.NumOps]vectorOp }

func (t vectorTable) add(lift vectorOp, ops ...isa.Op) {
	for _, op := range ops {
		t.ops[op] = lift
	}
}

func isLanewise(in *isa.Inst) bool { return vectorOps[in.Op] != nil }

// A lanewise is one instruction, or one half of a packed one, being lifted.
type lanewise struct {
	*lifter
	inst  isa.Inst
	moved *crossing // where Src[0] comes from, under DPP

	result    wide // the high half only for a 64-bit destination
	flags     vec  // a compare's result, or a carry
	saturated bool // the operation has applied Clamp
	declined  bool
}

// A crossing is a source that has been moved across lanes.
type crossing struct {
	value   vec
	enabled vec // the lanes that are written
}

// liftLanewise reports false for a form that is left to the interpreter.
func (l *lifter) liftLanewise(moved *crossing) bool {
	parts, ok := l.computeLanewise(moved)
	for i := range parts {
		parts[i].commit()
	}
	return ok
}

// computeLanewise gives the results of the current instruction, or of both in a pair, without writing them.
func (l *lifter) computeLanewise(moved *crossing) (parts []lanewise, ok bool) {
	parts = l.parts[:0]
	for in := &l.in.Inst; in != nil; in = in.Dual {
		if !isLanewise(in) || !l.hasPlainMasks(in) {
			return nil, false
		}
		parts = append(parts, lanewise{lifter: l, inst: *in, moved: moved})
		x := &parts[len(parts)-1]
		x.compute()
		if x.declined {
			return nil, false
		}
	}
	return parts, true
}

// hasPlainMasks reports whether each mask that an instruction reads or writes is a whole one.
func (l *lifter) hasPlainMasks(in *isa.Inst) bool {
	for i := range in.Src {
		if o := &in.Src[i]; o.Kind == isa.Special && o.Type == isa.LaneMask {
			return false
		}
	}
	for _, o := range [...]*isa.Operand{&in.Dst, &in.Dst2} {
		if o.Kind == isa.SGPR && (o.Dwords != l.MaskDwords() || touchesExec(o) && o.Reg != isa.EXEC) {
			return false
		}
	}
	return true
}

func isPacked(t isa.Type) bool { return t >= isa.PackedI16 }

var elementOf = [...]isa.Type{
	isa.PackedI16: isa.I16, isa.PackedU16: isa.U16, isa.PackedF16: isa.F16, isa.PackedBF16: isa.BF16, isa.PackedF32: isa.F32,
}

func (x *lanewise) compute() {
	x.declined = isPacked(x.inst.Dst.Type) && x.inst.Dst.Sel != isa.Dword
	if !isPacked(x.inst.Dst.Type) || !isPacked(x.inst.Src[0].Type) || x.inst.Op == isa.VPkMovB32 {
		x.computeOne()
		return
	}
	low, high := x.half(false), x.half(true)
	low.computeOne()
	high.computeOne()
	x.declined = low.declined || high.declined
	switch {
	case x.declined:
	case x.inst.Dst.Dwords == 2:
		x.result = wide{low.result.low, high.result.low}
	default:
		x.result.low = low.result.low.keep(0xffff).or(high.result.low.shl(16))
	}
}

// half is the instruction that makes one element of a packed result.
func (x *lanewise) half(high bool) lanewise {
	h := *x
	h.inst.Dst.Type, h.inst.Dst.Dwords = elementOf[x.inst.Dst.Type], 1
	for i := range h.inst.Src {
		o := &h.inst.Src[i]
		if !isPacked(o.Type) {
			continue
		}
		if high {
			o.Sel, o.Neg = o.SelHi, o.NegHi
		}
		o.Type = elementOf[o.Type]
		if o.Type == isa.F32 {
			if o.Sel == isa.Word1 {
				o.Reg++
				o.Value >>= 32
			}
			o.Sel, o.Dwords = isa.Dword, 1
			h.declined = h.declined || o.Kind == isa.Special
		}
	}
	return h
}

func (x *lanewise) computeOne() {
	vectorOps[x.inst.Op](x)
	if x.inst.OMod != isa.NoOMod || x.inst.Clamp && !x.saturated {
		x.declined = true
	}
}

func (x *lanewise) commit() {
	dst := &x.inst.Dst
	if isVector(dst) {
		x.commitRow(x.rowOf(dst), x.result.low)
		if dst.Dwords == 2 {
			x.commitRow(x.rowOf(dst)+1, x.result.high)
		}
		dst = &x.inst.Dst2
	}
	if dst.Kind != isa.SGPR && !x.inst.WritesExec {
		return
	}
	if x.moved != nil {
		x.flags = x.flags.and(x.moved.enabled)
	}
	mask := x.ballot(x.flags)
	x.setScalar(dst, mask)
	if x.inst.WritesExec {
		x.Set(x.Exec(), mask)
	}
}

func (x *lanewise) commitRow(row ssa.Row, v vec) {
	if dst := &x.inst.Dst; dst.Sel != isa.Dword {
		v = x.insert(row, v, dst)
	}
	if x.moved != nil {
		v = x.moved.enabled.then(v, x.row(row))
	}
	x.setRow(row, v)
}

// insert puts a narrow value in its part of a register.
func (l *lifter) insert(row ssa.Row, v vec, dst *isa.Operand) vec {
	shift, width := dst.Sel.Field()
	v = v.field(0, width, dst.Rest == isa.SignRest).shl(uint32(shift))
	if dst.Rest == isa.PreserveRest {
		v = v.or(l.row(row).keep(^(uint32(1<<width-1) << shift)))
	}
	return v
}

// dword is one register's worth of a source, before any modifier.
func (x *lanewise) dword(index, part int) vec {
	o := &x.inst.Src[index]
	switch {
	case index == 0 && x.moved != nil:
		x.declined = x.declined || o.Dwords != 1
		return x.moved.value
	case o.Kind == isa.VGPR, o.Kind == isa.AGPR:
		return x.row(x.rowOf(o) + ssa.Row(part))
	case o.Kind == isa.SGPR:
		return x.splat(x.sgpr(o.Reg + isa.Reg(part)))
	case o.Kind == isa.Const:
		return x.constant(uint32(o.Value >> (32 * part)))
	}
	if value, ok := x.specialSource(o); ok {
		return x.splat(value.Shr(value.Int(32 * int64(part))))
	}
	x.declined = true
	return x.constant(0)
}

func is16Bit(t isa.Type) bool { return t == isa.I16 || t == isa.U16 || t == isa.F16 || t == isa.BF16 }

// bits is a source of up to 32 bits with its modifiers. A 16-bit one is extended as its type says.
func (x *lanewise) bits(index int) vec {
	o, v := &x.inst.Src[index], x.dword(index, 0)
	shift, width := o.Sel.Field()
	sign := signBit
	switch {
	case isPacked(o.Type), o.Type == isa.I16 && (o.Abs || o.Neg):
		x.declined = true
	case !is16Bit(o.Type):
		v = v.field(shift, width, o.Sext)
	case width < 16:
		v = v.field(shift, width, o.Sext)
		sign = 1 << 15
		if o.Type != isa.I16 {
			v = v.keep(0xffff)
		}
	default:
		v = v.field(shift, 16, o.Type == isa.I16)
		sign = 1 << 15
	}
	return modify(v, o, sign)
}

// packed is a source whose elements are used together, each with its own modifiers.
func (x *lanewise) packed(index int) vec {
	o := x.inst.Src[index]
	if !isPacked(o.Type) {
		return x.bits(index)
	}
	x.declined = x.declined || o.Abs || o.Sel != isa.Word0 || o.SelHi != isa.Word1
	v := x.dword(index, 0)
	for i, negated := range [...]bool{o.Neg, o.NegHi} {
		if negated {
			v = v.xor(v.k(1 << (15 + 16*i)))
		}
	}
	return v
}

func modify(v vec, o *isa.Operand, sign uint32) vec {
	if o.Abs {
		v = v.keep(^sign)
	}
	if o.Neg {
		v = v.xor(v.k(sign))
	}
	return v
}

// wide is a 64-bit source with its modifiers.
func (x *lanewise) wide(index int) wide {
	return wide{x.dword(index, 0), modify(x.dword(index, 1), &x.inst.Src[index], signBit)}
}

func (x *lanewise) maskSource(index int) vec {
	switch o := &x.inst.Src[index]; {
	case o.Kind == isa.Const:
		return x.spread(x.Int(o.Value))
	case o.Reg == isa.EXEC:
		return x.constant(allOnes)
	default:
		return x.spread(x.mask(o.Reg))
	}
}

// The commonest shapes of operation.

func (t vectorTable) unary(f func(a vec) vec, ops ...isa.Op) {
	t.add(func(x *lanewise) { x.result.low = f(x.bits(0)) }, ops...)
}

func (t vectorTable) binary(f func(a, b vec) vec, ops ...isa.Op) {
	t.add(func(x *lanewise) { x.result.low = f(x.bits(0), x.bits(1)) }, ops...)
}

func (t vectorTable) ternary(f func(a, b, c vec) vec, ops ...isa.Op) {
	t.add(func(x *lanewise) { x.result.low = f(x.bits(0), x.bits(1), x.bits(2)) }, ops...)
}
