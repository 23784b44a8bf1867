package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func (x *rampArgs) times24() ramp {
	cut := uniform(ir.Int(1<<24 - 1))
	return x.times(x.and(x.low(0), cut), x.and(x.low(1), cut))
}

func (x *rampArgs) carryIn() ramp {
	switch o := &x.inst.Src[2]; {
	case o.Kind == isa.None:
	case o.Kind == isa.SGPR && x.constants.uniformMasks.Has(o.Reg) && x.constants.uniformMasks.Has(o.Reg+isa.Reg(o.Dwords)-1):
		return uniform(x.sgpr(o.Reg).And(ir.Int(1)))
	default:
		x.failed = true
	}
	return uniform(ir.Int(0))
}

func (x *rampArgs) withCarry(r ramp) ramp {
	x.carry = true
	return r
}

// wantsHigh reports whether the high half of a 64-bit result is live. Compilers use a wide multiply-add for the low alone.
func (x *rampArgs) wantsHigh() bool {
	return x.inst.Dst.Dwords == 2 && x.liveAfter().active.Has(x.layout.RowOf(&x.inst.Dst)+1)
}

func (x *rampArgs) multiplyAdd(extend func(ramp) ramp) ramp {
	if !x.wantsHigh() {
		return x.times(x.low(0), x.low(1)).plus(x.low(2))
	}
	return x.times(extend(x.low(0)), extend(x.low(1))).plus(x.source(2))
}

func (x *rampArgs) evaluate() ramp {
	switch x.inst.Op {
	case isa.VMovB32:
		return x.low(0)
	case isa.VMovB64:
		return x.source(0)
	case isa.VAddNcU32:
		return x.low(0).plus(x.low(1))
	case isa.VSubNcU32:
		return x.minus(x.low(0), x.low(1))
	case isa.VSubrevNcU32:
		return x.minus(x.low(1), x.low(0))
	case isa.VAdd3U32:
		return x.low(0).plus(x.low(1)).plus(x.low(2))
	case isa.VAddCoU32, isa.VAddCoCiU32:
		return x.withCarry(x.source(0).plus(x.source(1)).plus(x.carryIn()))
	case isa.VSubCoU32, isa.VSubCoCiU32:
		return x.withCarry(x.minus(x.minus(x.source(0), x.source(1)), x.carryIn()))
	case isa.VSubrevCoU32, isa.VSubrevCoCiU32:
		return x.withCarry(x.minus(x.minus(x.source(1), x.source(0)), x.carryIn()))
	case isa.VMulLoU32:
		return x.times(x.low(0), x.low(1))
	case isa.VMulHiU32:
		product := x.times(x.source(0), x.source(1))
		x.need(product.isUniform())
		return uniform(product.first.Shr(ir.Int(32)))
	case isa.VMulU32U24:
		return x.times24()
	case isa.VMadU32U24:
		return x.times24().plus(x.low(2))
	case isa.VMadU64U32:
		return x.multiplyAdd(x.unsigned)
	case isa.VMadI64I32:
		return x.multiplyAdd(x.signed)
	default:
		return x.evaluateBits()
	}
}

func (x *rampArgs) evaluateBits() ramp {
	switch x.inst.Op {
	case isa.VLshlrevB32:
		return x.shiftLeft(x.low(1), x.low(0), 31)
	case isa.VLshlrevB64:
		return x.shiftLeft(x.source(1), x.low(0), 63)
	case isa.VLshlAddU32:
		return x.shiftLeft(x.low(0), x.low(1), 31).plus(x.low(2))
	case isa.VLshlAddU64:
		x.need(x.inst.Src[1].Kind == isa.Const && x.inst.Src[1].Value <= 4) // compilers use no other
		return x.shiftLeft(x.source(0), x.low(1), 7).plus(x.source(2))
	case isa.VAddLshlU32:
		return x.shiftLeft(x.low(0).plus(x.low(1)), x.low(2), 31)
	case isa.VLshlOrB32:
		return x.or(x.shiftLeft(x.low(0), x.low(1), 31), x.low(2))
	case isa.VLshrrevB32, isa.VAshrrevI32:
		return x.shiftRight(x.low(1), x.low(0), x.inst.Op == isa.VAshrrevI32)
	case isa.VAndB32:
		return x.and(x.low(0), x.low(1))
	case isa.VOrB32:
		return x.or(x.low(0), x.low(1))
	case isa.VAndOrB32:
		return x.or(x.and(x.low(0), x.low(1)), x.low(2))
	case isa.VBfeU32:
		one, width := ir.Int(1), x.low(2)
		x.need(width.isUniform())
		return x.and(x.shiftRight(x.low(0), x.low(1), false), uniform(one.Shl(width.first.And(ir.Int(31))).Sub(one)))
	default:
		x.failed = true
		return ramp{}
	}
}

// lowerRamps lowers a vector instruction as scalar code, if its sources are ramps and its result is one.
func (l *lowerer) lowerRamps() bool {
	if l.in.Unit != isa.VectorALU || l.in.DPP.Kind != isa.NoDPP || l.in.Clamp || l.in.OMod != isa.NoOMod {
		return false
	}
	if l.in.Cond != 0 {
		return l.compareRamps()
	}
	var room [2]rampArgs
	parts, failures := room[:0], []*ir.Expr(nil)
	for in := &l.in.Inst; in != nil; in = in.Dual {
		x := rampArgs{lowerer: l, inst: in}
		if !isVector(&in.Dst) || in.Dst.Sel != isa.Dword || touchesExec(&in.Dst2) {
			return false
		}
		x.result = x.evaluate()
		if x.failed || !x.result.isModest() || !x.carry && x.wantsCarry() {
			return false
		}
		parts = append(parts, x)
		failures = append(failures, x.failures...)
	}
	if carry := &l.in.Dst2; carry.Kind == isa.SGPR {
		l.beforeScalarWrite(carry.Reg, carry.Dwords)
	}
	l.leaveIf(failures...)
	if x := &parts[0]; x.wantsCarry() || x.wantsHigh() {
		x.makeExact()
	}
	l.commitRamps(parts)
	return true
}

func (x *rampArgs) wantsCarry() bool {
	o := &x.inst.Dst2
	return o.Kind == isa.SGPR && x.liveAfter().needs(o.Reg, o.Dwords)
}

// makeExact works a wide result out once, and leaves lockstep unless its lanes share their high half.
func (x *rampArgs) makeExact() {
	r := &x.result
	if !r.isUniform() {
		x.flush() // now, for it would spoil the variables
	}
	r.first, r.pitch, r.exact = x.keep(ir.TempA, r.first), x.keep(ir.TempB, r.pitch), true
	x.leaveIf(r.pitch.Shr(ir.Int(32)), x.overflows(*r, 32))
}

func (l *lowerer) keep(in ir.Var, value *ir.Expr) *ir.Expr {
	if value.Op == ir.Literal {
		return value
	}
	l.out.Assign(in.Expr().Set(value))
	return in.Expr()
}

func (l *lowerer) commitRamps(parts []rampArgs) {
	var room [4]ir.Assignment
	changes := room[:0]
	for i := range parts {
		x, row := &parts[i], l.layout.RowOf(&parts[i].inst.Dst)
		changes = l.setRamp(changes, row, x.result)
		if x.inst.Dst.Dwords == 2 {
			changes = l.setRamp(changes, row+1, uniform(x.result.first.Shr(ir.Int(32))))
		}
	}
	l.out.Assign(changes...)
	if x, carry := &parts[0], &l.in.Dst2; x.wantsCarry() {
		l.setScalar(carry, x.result.first.Shl(ir.Int(31)).Sar(ir.Int(63)))
		l.constants.uniformMasks.Add(carry.Reg, int(carry.Dwords))
	} else if carry.Kind == isa.SGPR {
		l.afterScalarWrite(carry.Reg, carry.Dwords)
	}
}
