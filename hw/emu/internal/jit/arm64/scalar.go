package arm64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// An expression is evaluated on a stack of registers, from x0 up. The functions here are given the first that is free.
const numTemporaries reg = 12

var (
	generalOpOf = [...]opcode{
		lir.Plus: add, lir.Minus: sub, lir.Times: mul, lir.BitAnd: and, lir.BitOr: orr, lir.BitXor: eor,
		lir.ShiftLeft: lslv, lir.ShiftRight: lsrv, lir.ShiftRightSigned: asrv,
	}
	conditionOf = [...]condition{
		lir.Equal: ifEqual, lir.NotEqual: ifNotEqual, lir.Below: ifBelow, lir.NotBelow: ifNotBelow, lir.Less: ifLess, lir.NotLess: ifNotLess,
	}
)

func (e *emitter) Assign(assignments ...lir.Assignment) {
	if len(assignments) == 1 {
		place, value := assignments[0].Place, assignments[0].Value
		switch {
		case place.Op == lir.Variable:
			e.evaluate(varRegs[place.Var], value, 0)
		case value.Is(0):
			e.store(e.address(place, 0), zeroReg, place.Bytes)
		default:
			r := e.inRegister(value, 0)
			e.store(e.address(place, 1), r, place.Bytes)
		}
		return
	}
	for i, a := range assignments {
		e.evaluate(reg(i), a.Value, reg(i))
	}
	for i, a := range assignments {
		if a.Place.Op == lir.Variable {
			e.move(varRegs[a.Place.Var], reg(i))
		} else {
			e.store(e.address(a.Place, reg(len(assignments))), reg(i), a.Place.Bytes)
		}
	}
}

func (e *emitter) JumpIf(nonZero *lir.Expr, target lir.Label) {
	switch x := nonZero; {
	case !x.Op.IsComparison():
		e.jumpUnlessZero(e.inRegister(x, 0), target)
	case x.Op == lir.NotEqual && x.B.Is(0):
		e.jumpUnlessZero(e.inRegister(x.A, 0), target)
	case x.Op == lir.Equal && x.B.Is(0):
		e.jumpIfZero(e.inRegister(x.A, 0), target)
	default:
		e.jumpIf(e.test(x, 0), target)
	}
}

func (e *emitter) JumpTo(hostAddress *lir.Expr) { e.op2(br, 0, e.inRegister(hostAddress, 0)) }

func (e *emitter) StoreLabel(place *lir.Expr, label lir.Label) {
	if place.Op == lir.Variable {
		e.addressOf(varRegs[place.Var], label)
		return
	}
	e.addressOf(0, label)
	e.store(e.address(place, 1), 0, 8)
}

func (e *emitter) Broadcast(slot int, value *lir.Expr) {
	e.op2(dup, spare0, e.inRegister(value, 0))
	e.StoreVector(e.Slot(slot), spare0)
}

func (e *emitter) Prefetch(place *lir.Expr) { e.prefetch(e.address(place, 0)) }

func (e *emitter) Fence(nonZero *lir.Expr) {
	skip := e.NewLabel()
	if !nonZero.Is(1) {
		e.JumpIf(nonZero.Zero(), skip)
	}
	e.emit(dmb)
	e.Bind(skip)
}

// The registers of an atomic.
const (
	atomicPlace reg = iota
	atomicOperand
	atomicExpected
	atomicOld
	atomicNew
	atomicFailed
)

func (e *emitter) FetchAdd(place, value, old *lir.Expr) {
	e.addressInto(atomicPlace, e.address(place, atomicPlace))
	e.evaluate(atomicOperand, value, atomicOperand)
	e.exclusively(place.Bytes, atomicNew, func() { e.op3(add, atomicNew, atomicOld, atomicOperand) })
	if old != nil {
		e.store(e.address(old, atomicOld+1), atomicOld, old.Bytes)
	}
}

func (e *emitter) CompareSwap(place, old, value *lir.Expr, changed lir.Label) {
	e.addressInto(atomicPlace, e.address(place, atomicPlace))
	e.evaluate(atomicOperand, value, atomicOperand)
	e.evaluate(atomicExpected, old.Low(place.Bytes), atomicExpected)
	e.exclusively(place.Bytes, atomicOperand, func() {
		e.compare(atomicOld, atomicExpected)
		e.jumpIf(ifNotEqual, changed)
	})
}

// exclusively loads atomicOld, runs body and stores a register, until nothing has come between.
func (e *emitter) exclusively(bytes uint8, stored reg, body func()) {
	const longest = 8
	load, store := ldaxrW, stlxrW
	if bytes == 8 {
		load, store = ldaxrX, stlxrX
	}
	e.makeRoom(longest)
	retry := e.here()
	e.op2(load, atomicOld, atomicPlace)
	body()
	e.op3(store, stored, atomicPlace, atomicFailed)
	e.jumpUnlessZero(atomicFailed, retry)
}

// address gives the memory of a Read.
func (e *emitter) address(x *lir.Expr, free reg) address {
	base, offset := varRegs[x.Var], int32(x.Value)
	switch {
	case x.A == nil:
		return base.at(offset)
	case x.A.Op == lir.Literal:
		return base.at(offset + int32(x.A.Value*x.B.Value))
	default:
		return base.indexed(e.inRegister(x.A, free), uint8(x.B.Value), offset)
	}
}

// inRegister gives a register that holds x, and must not be changed.
func (e *emitter) inRegister(x *lir.Expr, free reg) reg {
	if x.Op == lir.Variable {
		return varRegs[x.Var]
	}
	if free >= numTemporaries {
		panic("arm64: an expression is too deep")
	}
	e.evaluate(free, x, free)
	return free
}

// evaluate leaves x in dst, which it writes only once it has read every variable.
func (e *emitter) evaluate(dst reg, x *lir.Expr, free reg) {
	switch x.Op {
	case lir.Literal:
		e.moveImmediate(dst, x.Value)
	case lir.Variable:
		e.move(dst, varRegs[x.Var])
	case lir.Read:
		e.load(dst, e.address(x, free), x.Bytes, x.Signed)
	case lir.AddressOf:
		e.addressInto(dst, e.address(x.A, free))
	case lir.Extend:
		e.extend(dst, e.inRegister(x.A, free), x.Bytes, x.Signed)
	case lir.Plus, lir.Minus, lir.Times, lir.BitAnd, lir.BitOr, lir.BitXor, lir.ShiftLeft, lir.ShiftRight, lir.ShiftRightSigned:
		e.combine(generalOpOf[x.Op], dst, x, free)
	case lir.OnesCount:
		e.op2(fmovToD, spare0, e.inRegister(x.A, free))
		e.op2(cnt, spare0, spare0)
		e.op2(addBytes, spare0, spare0)
		e.op2(fmovFromS, dst, spare0)
	case lir.LeadingZeros:
		e.op2(clz, dst, e.inRegister(x.A, free))
	case lir.TrailingZeros:
		e.trailingZeros(dst, e.inRegister(x.A, free))
	case lir.FloatPlus:
		e.addFloats(dst, x, free)
	case lir.Choose:
		yes := e.inRegister(x.B, free)
		no := e.inRegister(x.C, free+1)
		e.choose(e.test(x.A, free+2), dst, yes, no)
	default:
		e.setIf(e.test(x, free), dst)
	}
}

// combine is dst = x.A op x.B.
func (e *emitter) combine(op opcode, dst reg, x *lir.Expr, free reg) {
	a := e.inRegister(x.A, free)
	switch {
	case x.B.Op != lir.Literal || op == mul:
		e.op3(op, dst, a, e.inRegister(x.B, free+1))
	case op == lslv || op == lsrv || op == asrv:
		e.shift(op, dst, a, uint8(x.B.Value%64))
	default:
		e.opImmediate(op, dst, a, x.B.Value)
	}
}

// test sets the flags, and returns the condition that holds if x is not zero.
func (e *emitter) test(x *lir.Expr, free reg) condition {
	if !x.Op.IsComparison() {
		x = x.NonZero()
	}
	e.combine(subs, zeroReg, x, free)
	return conditionOf[x.Op]
}

func (e *emitter) addFloats(dst reg, x *lir.Expr, free reg) {
	const a, b, sum = firstAllocated, firstAllocated + 1, firstAllocated + 2
	f, out := single, fmovFromS
	if x.Bytes == 8 {
		f, out = double, fmovFromD
	}
	first := e.inRegister(x.A, free)
	second := e.inRegister(x.B, free+1)
	e.op2(fmovToD, a, first)
	e.op2(fmovToD, b, second)
	e.chooseNaN(f, a, b)
	e.op3(fadd|f.lanes, sum, a, b)
	e.replaceNaN(f, sum)
	e.op2(out, dst, sum)
}
