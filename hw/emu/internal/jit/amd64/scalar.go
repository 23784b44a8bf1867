package amd64

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// An expression is evaluated on this stack of registers.
var temporaries = [...]reg{rax, rcx, r9, r10, r11, r15}

var (
	aluOf       = [...]alu{lir.Plus: aluAdd, lir.Minus: aluSub, lir.BitAnd: aluAnd, lir.BitOr: aluOr, lir.BitXor: aluXor}
	shiftOf     = [...]shift{lir.ShiftLeft: shiftLeft, lir.ShiftRight: shiftRight, lir.ShiftRightSigned: shiftRightSigned}
	countOf     = [...]opcode{lir.OnesCount: opPopcnt, lir.LeadingZeros: opLzcnt, lir.TrailingZeros: opTzcnt}
	conditionOf = [...]condition{
		lir.Equal: ifEqual, lir.NotEqual: ifNotEqual, lir.Below: ifBelow, lir.NotBelow: ifNotBelow, lir.Less: ifLess, lir.NotLess: ifNotLess,
	}
)

func (e *emitter) Assign(assignments ...lir.Assignment) {
	if len(assignments) == 1 && e.assignInPlace(assignments[0]) {
		return
	}
	free, values := temporaries[:], [len(temporaries)]reg{}
	changesVariable := slices.ContainsFunc(assignments, func(a lir.Assignment) bool { return a.Place.Op == lir.Variable })
	for i, a := range assignments {
		values[i] = free[i]
		if a.Value.Op == lir.Variable && !changesVariable {
			values[i] = varRegs[a.Value.Var]
		} else {
			e.evaluate(a.Value, free[i:])
		}
	}
	for i, a := range assignments {
		if a.Place.Op == lir.Variable {
			e.move(varRegs[a.Place.Var], values[i])
		} else {
			e.store(e.address(a.Place, free[len(assignments):]), values[i], a.Place.Bytes)
		}
	}
}

// assignInPlace handles the assignments that need no temporary.
func (e *emitter) assignInPlace(a lir.Assignment) bool {
	place, value := a.Place, a.Value
	if place.Op == lir.Variable && !value.Mentions(place.Var) {
		var free [1 + len(temporaries)]reg
		free[0] = varRegs[place.Var]
		copy(free[1:], temporaries[:])
		e.evaluate(value, free[:])
		return true
	}
	if place.Op != lir.Read || place.Bytes < 4 {
		return false
	}
	switch {
	case value.Op == lir.Literal && (place.Bytes == 4 || fitsImmediate(value.Value)):
		e.storeImmediate(e.address(place, temporaries[:]), int32(value.Value), place.Bytes)
	case (value.Op == lir.Plus || value.Op == lir.Minus) && value.A == place && isImmediate(value.B):
		e.arithImmediate(aluOf[value.Op], place.Bytes, e.address(place, temporaries[:]), int32(value.B.Value))
	default:
		return false
	}
	return true
}

func (e *emitter) JumpIf(nonZero *lir.Expr, target lir.Label) {
	e.jumpIf(e.test(nonZero, temporaries[:]), target)
}

const lock = 0xf0

func (e *emitter) FetchAdd(place, value, old *lir.Expr) {
	e.evaluate(value, temporaries[:])
	at := e.address(place, temporaries[1:])
	e.code = append(e.code, lock)
	e.general(opXadd, place.Bytes, temporaries[0], at, 0)
	if old != nil {
		e.store(e.address(old, temporaries[1:]), temporaries[0], old.Bytes)
	}
}

func (e *emitter) CompareSwap(place, old, value *lir.Expr, changed lir.Label) {
	e.evaluate(old, temporaries[:]) // into rax, where the instruction wants it
	e.evaluate(value, temporaries[1:])
	at := e.address(place, temporaries[2:])
	e.code = append(e.code, lock)
	e.general(opCmpxchg, place.Bytes, temporaries[1], at, 0)
	e.jumpIf(ifNotEqual, changed)
}

func (e *emitter) JumpTo(hostAddress *lir.Expr) {
	e.jumpThrough(e.inRegister(hostAddress, temporaries[:]))
}

func (e *emitter) StoreLabel(place *lir.Expr, label lir.Label) {
	if place.Op == lir.Variable {
		e.addressOf(varRegs[place.Var], label)
		return
	}
	e.addressOf(rax, label)
	e.store(e.address(place, temporaries[1:]), rax, 8)
}

func (e *emitter) Broadcast(slot int, value *lir.Expr) {
	w := e.width()
	if value.Op == lir.Read && value.Bytes >= 4 {
		e.op2(&vpbroadcastd, w, spare0, e.address(value, temporaries[:]))
	} else {
		e.op2(&vmovd, xmm, spare0, e.inRegister(value, temporaries[:]).direct())
		e.op2(&vpbroadcastd, w, spare0, spare0.direct())
	}
	e.StoreVector(e.Slot(slot), spare0)
}

func isImmediate(x *lir.Expr) bool { return x.Op == lir.Literal && fitsImmediate(x.Value) }

// address gives the operand of a Read, which may use free[0].
func (e *emitter) address(x *lir.Expr, free []reg) operand {
	base, disp := varRegs[x.Var], int32(x.Value)
	switch {
	case x.A == nil:
		return base.at(disp)
	case x.A.Op == lir.Literal:
		return base.at(disp + int32(x.A.Value*x.B.Value))
	default:
		return base.indexed(e.inRegister(x.A, free), uint8(x.B.Value), disp)
	}
}

// inRegister gives a register that holds x, and must not be changed.
func (e *emitter) inRegister(x *lir.Expr, free []reg) reg {
	if x.Op == lir.Variable {
		return varRegs[x.Var]
	}
	e.evaluate(x, free)
	return free[0]
}

// source gives a 64-bit operand that holds x.
func (e *emitter) source(x *lir.Expr, free []reg) operand {
	if x.Op == lir.Read && x.Bytes == 8 {
		return e.address(x, free)
	}
	return e.inRegister(x, free).direct()
}

// evaluate leaves x in free[0].
func (e *emitter) evaluate(x *lir.Expr, free []reg) {
	dst, rest := free[0], free[1:]
	switch x.Op {
	case lir.Literal:
		e.moveImmediate(dst, x.Value)
	case lir.Variable:
		e.move(dst, varRegs[x.Var])
	case lir.Read:
		e.load(dst, e.address(x, free), x.Bytes, x.Signed)
	case lir.AddressOf:
		e.lea(dst, e.address(x.A, free))
	case lir.Extend:
		e.load(dst, e.inRegister(x.A, free).direct(), x.Bytes, x.Signed)
	case lir.Plus, lir.Minus, lir.BitAnd, lir.BitOr, lir.BitXor:
		if x.Op == lir.Plus && x.A.Op == lir.Variable && isImmediate(x.B) {
			e.lea(dst, varRegs[x.A.Var].at(int32(x.B.Value)))
			return
		}
		e.evaluate(x.A, free)
		e.combine(aluOf[x.Op], dst, x.B, rest)
	case lir.Times:
		e.evaluate(x.A, free)
		e.general(opImul, 8, dst, e.source(x.B, rest), 0)
	case lir.ShiftLeft, lir.ShiftRight, lir.ShiftRightSigned:
		e.evaluate(x.A, free)
		if x.B.Op == lir.Literal {
			e.shift(shiftOf[x.Op], dst, uint8(x.B.Value%64))
		} else {
			e.shiftBy(shiftOf[x.Op], dst, e.inRegister(x.B, rest))
		}
	case lir.OnesCount, lir.LeadingZeros, lir.TrailingZeros:
		e.general(countOf[x.Op], 8, dst, e.source(x.A, free), 0)
	case lir.FloatPlus:
		e.evaluate(x.A, free)
		in, add, out := &vmovd, &vaddps, &vmovdStore
		if x.Bytes == 8 {
			in, add, out = &vmovq, &vaddpd, &vmovqToGPR
		}
		e.op2(in, xmm, spare1, e.inRegister(x.B, rest).direct())
		e.op2(in, xmm, spare0, dst.direct())
		e.op3(add, xmm, spare0, spare0, spare1.direct())
		e.op2(out, xmm, spare0, dst.direct())
	case lir.Choose:
		e.evaluate(x.C, free)
		yes := e.source(x.B, rest)
		e.general(opCmov+opcode(e.test(x.A, rest[1:])), 8, dst, yes, 0)
	default:
		e.general(opSet+opcode(e.test(x, free)), 1, 0, dst.direct(), 0)
		e.load(dst, dst.direct(), 1, false)
	}
}

func (e *emitter) combine(op alu, r reg, x *lir.Expr, free []reg) {
	if isImmediate(x) {
		e.arithImmediate(op, 8, r.direct(), int32(x.Value))
	} else {
		e.arith(op, r, e.source(x, free))
	}
}

// test sets the flags, and returns the condition that holds if x is not zero.
func (e *emitter) test(x *lir.Expr, free []reg) condition {
	if !x.Op.IsComparison() {
		x = x.NonZero()
	}
	narrow := x.A.Bytes == 4 && !x.A.Signed && x.Op < lir.Less && x.B.Op == lir.Literal && x.B.Value>>32 == 0
	switch {
	case x.A.Op == lir.Read && (narrow || x.A.Bytes == 8 && isImmediate(x.B)):
		e.arithImmediate(aluCmp, x.A.Bytes, e.address(x.A, free), int32(x.B.Value))
	case x.A.Op == lir.Extend && narrow:
		e.arithImmediate(aluCmp, 4, e.inRegister(x.A.A, free).direct(), int32(x.B.Value))
	default:
		e.combine(aluCmp, e.inRegister(x.A, free), x.B, free[1:])
	}
	return conditionOf[x.Op]
}
