package front

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A scalarOp gives an operation's result, whose excess bits are ignored, and its SCC. A result of no value leaves
// the instruction to the interpreter.
type scalarOp struct {
	lift   scalarLifting
	flags  scalarFlags
	change execChange // if EXEC is one source and the destination
}

type scalarLifting func(x scalarArgs) (result, scc ssa.Scalar)

type scalarFlags uint8

const (
	setsSCC scalarFlags = 1 << iota
	readsSCC
	readsDst
	writesExec   // the second source and the result are EXEC
	isArithmetic // its 64-bit sources are numbers, not masks
)

var scalarOps = func() (ops [isa.NumOps]scalarOp) {
	table := scalarTable{&ops}
	table.addMoves()
	table.addLogic()
	table.addArithmetic()
	table.addBitFields()
	table.addCompares()
	return ops
}()

type scalarTable struct{ ops *[isa.NumOps]scalarOp }

type scalarFunc func(x scalarArgs) ssa.Scalar

func (t scalarTable) add(flags scalarFlags, lift scalarLifting, ops ...isa.Op) {
	for _, op := range ops {
		t.ops[op] = scalarOp{lift: lift, flags: flags, change: replacesExec}
	}
}

// plain adds operations that leave SCC alone.
func (t scalarTable) plain(flags scalarFlags, f scalarFunc, ops ...isa.Op) {
	t.add(flags, func(x scalarArgs) (_, _ ssa.Scalar) { return f(x), ssa.Scalar{} }, ops...)
}

// tested adds operations whose SCC says whether the result is not zero.
func (t scalarTable) tested(flags scalarFlags, f scalarFunc, ops ...isa.Op) {
	t.add(flags|setsSCC, func(x scalarArgs) (_, _ ssa.Scalar) {
		result := f(x)
		return result, result.Low(x.bytes).NonZero()
	}, ops...)
}

func (t scalarTable) addMoves() {
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.a }, isa.SMovB32, isa.SMovB64, isa.SMovkI32, isa.SGetpcB64)
	t.plain(readsSCC, func(x scalarArgs) ssa.Scalar { return x.scc.Then(x.a, x.b) }, isa.SCselectB32, isa.SCselectB64)
	t.plain(readsSCC|readsDst, func(x scalarArgs) ssa.Scalar { return x.scc.Then(x.a, x.old) }, isa.SCmovB32, isa.SCmovB64, isa.SCmovkI32)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.a.Sign(1) }, isa.SSextI32I8)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.a.Sign(2) }, isa.SSextI32I16)

	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.b.Shl(x.int(16)).Or(x.a.Low(2)) }, isa.SPackLlB32B16)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.b.Shr(x.int(16)).Shl(x.int(16)).Or(x.a.Low(2)) }, isa.SPackLhB32B16)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.b.Shl(x.int(16)).Or(x.a.Shr(x.int(16))) }, isa.SPackHlB32B16)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.b.Shr(x.int(16)).Shl(x.int(16)).Or(x.a.Shr(x.int(16))) }, isa.SPackHhB32B16)
}

func (t scalarTable) addLogic() {
	logic := func(f scalarFunc, change execChange, ops ...isa.Op) {
		t.tested(0, f, ops...)
		for _, op := range ops {
			t.ops[op].change = change
		}
	}
	saving := func(f scalarFunc, change execChange, ops ...isa.Op) {
		logic(f, change, ops...)
		for _, op := range ops {
			t.ops[op].flags |= writesExec
		}
	}
	and := func(x scalarArgs) ssa.Scalar { return x.a.And(x.b) }
	or := func(x scalarArgs) ssa.Scalar { return x.a.Or(x.b) }
	xor := func(x scalarArgs) ssa.Scalar { return x.a.Xor(x.b) }
	andNot := func(x scalarArgs) ssa.Scalar { return x.b.Not().And(x.a) }
	orNot := func(x scalarArgs) ssa.Scalar { return x.b.Not().Or(x.a) }
	logic(and, narrowsExec, isa.SAndB32, isa.SAndB64)
	logic(or, widensExec, isa.SOrB32, isa.SOrB64)
	logic(xor, replacesExec, isa.SXorB32, isa.SXorB64)
	logic(andNot, replacesExec, isa.SAndNot1B32, isa.SAndNot1B64)
	logic(orNot, replacesExec, isa.SOrNot1B32, isa.SOrNot1B64)
	saving(and, narrowsExec, isa.SAndSaveexecB32, isa.SAndSaveexecB64)
	saving(or, widensExec, isa.SOrSaveexecB32, isa.SOrSaveexecB64)
	saving(xor, replacesExec, isa.SXorSaveexecB32, isa.SXorSaveexecB64)
	saving(andNot, replacesExec, isa.SAndNot1SaveexecB32, isa.SAndNot1SaveexecB64)
	saving(orNot, replacesExec, isa.SOrNot1SaveexecB32, isa.SOrNot1SaveexecB64)
	t.tested(0, func(x scalarArgs) ssa.Scalar { return x.a.Not() }, isa.SNotB32, isa.SNotB64)
	t.tested(0, func(x scalarArgs) ssa.Scalar { return and(x).Not() }, isa.SNandB32, isa.SNandB64)
	t.tested(0, func(x scalarArgs) ssa.Scalar { return or(x).Not() }, isa.SNorB32, isa.SNorB64)
	t.tested(0, func(x scalarArgs) ssa.Scalar { return xor(x).Not() }, isa.SXnorB32, isa.SXnorB64)
}

func (t scalarTable) addArithmetic() {
	// An unsigned carry or borrow shows in the high half; a signed overflow changes the value when it is cut.
	carrying := func(flags scalarFlags, f scalarFunc, ops ...isa.Op) {
		t.add(flags|setsSCC, func(x scalarArgs) (_, _ ssa.Scalar) { return f(x), f(x).Shr(x.int(32)).NonZero() }, ops...)
	}
	overflowing := func(f func(a, b ssa.Scalar) ssa.Scalar, ops ...isa.Op) {
		t.add(setsSCC, func(x scalarArgs) (_, _ ssa.Scalar) {
			exact := f(x.a.Sign(4), x.b.Sign(4))
			return f(x.a, x.b), exact.Apply(ssa.SNotEqual, exact.Sign(4))
		}, ops...)
	}
	carrying(0, func(x scalarArgs) ssa.Scalar { return x.a.Add(x.b) }, isa.SAddU32)
	carrying(0, func(x scalarArgs) ssa.Scalar { return x.a.Sub(x.b) }, isa.SSubU32)
	carrying(readsSCC, func(x scalarArgs) ssa.Scalar { return x.a.Add(x.b).Add(x.scc) }, isa.SAddcU32)
	carrying(readsSCC, func(x scalarArgs) ssa.Scalar { return x.a.Sub(x.b).Sub(x.scc) }, isa.SSubbU32)
	for i, op := range []isa.Op{isa.SLshl1AddU32, isa.SLshl2AddU32, isa.SLshl3AddU32, isa.SLshl4AddU32} {
		carrying(0, func(x scalarArgs) ssa.Scalar { return x.a.Shl(x.int(i + 1)).Add(x.b) }, op)
	}
	overflowing(ssa.Scalar.Add, isa.SAddI32, isa.SAddkI32)
	overflowing(ssa.Scalar.Sub, isa.SSubI32)
	t.plain(isArithmetic, func(x scalarArgs) ssa.Scalar { return x.a.Add(x.b) }, isa.SAddNcU64)
	t.plain(isArithmetic, func(x scalarArgs) ssa.Scalar { return x.a.Sub(x.b) }, isa.SSubNcU64)
	t.plain(isArithmetic, func(x scalarArgs) ssa.Scalar { return x.a.Mul(x.b) }, isa.SMulI32, isa.SMulkI32, isa.SMulU64)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.a.Mul(x.b).Shr(x.int(32)) }, isa.SMulHiU32)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.a.Sign(4).Mul(x.b.Sign(4)).Shr(x.int(32)) }, isa.SMulHiI32)
	t.tested(0, func(x scalarArgs) ssa.Scalar {
		return x.a.Sign(4).Apply(ssa.SLess, x.int(0)).Then(x.int(0).Sub(x.a), x.a)
	}, isa.SAbsI32)

	choosing := func(first scalarFunc, op isa.Op) {
		t.add(setsSCC, func(x scalarArgs) (_, _ ssa.Scalar) { return first(x).Then(x.a, x.b), first(x) }, op)
	}
	choosing(func(x scalarArgs) ssa.Scalar { return x.a.Apply(ssa.SBelow, x.b) }, isa.SMinU32)
	choosing(func(x scalarArgs) ssa.Scalar { return x.a.Sign(4).Apply(ssa.SLess, x.b.Sign(4)) }, isa.SMinI32)
	choosing(func(x scalarArgs) ssa.Scalar { return x.prevails(x.a, x.b) }, isa.SMaxU32)
	choosing(func(x scalarArgs) ssa.Scalar { return x.prevails(x.a.Sign(4), x.b.Sign(4)) }, isa.SMaxI32)
}

// prevails is the SCC of s_max. Generations differ on a tie.
func (x scalarArgs) prevails(a, b ssa.Scalar) ssa.Scalar {
	if x.gen >= isa.CDNA3 && !x.gen.IsGFX10() {
		return a.Apply(ssa.SNotLess, b)
	}
	return b.Apply(ssa.SLess, a)
}

func (x scalarArgs) count(of ssa.Scalar) ssa.Scalar { return of.And(x.int(8*int(x.bytes) - 1)) }

func (t scalarTable) addBitFields() {
	t.tested(isArithmetic, func(x scalarArgs) ssa.Scalar { return x.a.Shl(x.count(x.b)) }, isa.SLshlB32, isa.SLshlB64)
	t.tested(isArithmetic, func(x scalarArgs) ssa.Scalar { return x.a.Shr(x.count(x.b)) }, isa.SLshrB32, isa.SLshrB64)
	t.tested(isArithmetic, func(x scalarArgs) ssa.Scalar { return x.a.Sign(x.bytes).Sar(x.count(x.b)) }, isa.SAshrI32, isa.SAshrI64)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.int(1).Shl(x.count(x.a)).Sub(x.int(1)).Shl(x.count(x.b)) }, isa.SBfmB32)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.int(1).Shl(x.a).Sub(x.int(1)).Shl(x.b) }, isa.SBfmB64)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.int(1).Shl(x.count(x.a)).Or(x.b) }, isa.SBitset1B32)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.int(1).Shl(x.count(x.a)).Not().And(x.b) }, isa.SBitset0B32)
	t.tested(0, func(x scalarArgs) ssa.Scalar { return x.a.Count(ssa.SOnesCount) }, isa.SBcnt1I32B32, isa.SBcnt1I32B64)
	t.plain(0, func(x scalarArgs) ssa.Scalar { return x.a.Then(x.a.Count(ssa.STrailingZeros), x.int(-1)) }, isa.SCtzI32B32, isa.SCtzI32B64)
	t.plain(0, func(x scalarArgs) ssa.Scalar {
		return x.a.Then(x.a.Count(ssa.SLeadingZeros).Sub(x.int(64-8*int(x.bytes))), x.int(-1))
	}, isa.SClzI32U32, isa.SClzI32U64)
	t.plain(0, func(x scalarArgs) ssa.Scalar {
		k, isKnown := x.a.Constant()
		if !isKnown {
			return ssa.Scalar{}
		}
		return x.int(int(bits.Reverse64(k) >> (64 - 8*x.bytes)))
	}, isa.SBrevB32, isa.SBrevB64)

	extract := func(signed bool) scalarLifting {
		return func(x scalarArgs) (result, scc ssa.Scalar) {
			field, isKnown := x.b.Constant()
			width, start := int(field>>16&0x7f), int(field%uint64(8*x.bytes))
			if !isKnown || width == 0 || start+width > 8*int(x.bytes) {
				return result, scc
			}
			top := x.a.Shl(x.int(64 - width - start))
			result = top.Shr(x.int(64 - width))
			if signed {
				result = top.Sar(x.int(64 - width))
			}
			return result, result.NonZero()
		}
	}
	t.add(setsSCC|isArithmetic, extract(false), isa.SBfeU32, isa.SBfeU64)
	t.add(setsSCC|isArithmetic, extract(true), isa.SBfeI32, isa.SBfeI64)
}

func (t scalarTable) addCompares() {
	compare := func(f scalarFunc, ops ...isa.Op) {
		t.add(setsSCC, func(x scalarArgs) (_, _ ssa.Scalar) { return x.int(0), f(x) }, ops...)
	}
	order := func(op ssa.Op, swapped bool, ops ...isa.Op) {
		compare(func(x scalarArgs) ssa.Scalar {
			if op == ssa.SLess || op == ssa.SNotLess {
				x.a, x.b = x.a.Sign(4), x.b.Sign(4)
			}
			if swapped {
				return x.b.Apply(op, x.a)
			}
			return x.a.Apply(op, x.b)
		}, ops...)
	}
	order(ssa.SEqual, false, isa.SCmpEqI32, isa.SCmpEqU32, isa.SCmpEqU64, isa.SCmpkEqI32, isa.SCmpkEqU32)
	order(ssa.SNotEqual, false, isa.SCmpLgI32, isa.SCmpLgU32, isa.SCmpLgU64, isa.SCmpkLgI32, isa.SCmpkLgU32)
	order(ssa.SLess, false, isa.SCmpLtI32, isa.SCmpkLtI32)
	order(ssa.SLess, true, isa.SCmpGtI32, isa.SCmpkGtI32)
	order(ssa.SNotLess, false, isa.SCmpGeI32, isa.SCmpkGeI32)
	order(ssa.SNotLess, true, isa.SCmpLeI32, isa.SCmpkLeI32)
	order(ssa.SBelow, false, isa.SCmpLtU32, isa.SCmpkLtU32)
	order(ssa.SBelow, true, isa.SCmpGtU32, isa.SCmpkGtU32)
	order(ssa.SNotBelow, false, isa.SCmpGeU32, isa.SCmpkGeU32)
	order(ssa.SNotBelow, true, isa.SCmpLeU32, isa.SCmpkLeU32)

	bit := func(x scalarArgs) ssa.Scalar { return x.a.Shr(x.count(x.b)).And(x.int(1)) }
	compare(bit, isa.SBitcmp1B32, isa.SBitcmp1B64)
	compare(func(x scalarArgs) ssa.Scalar { return bit(x).Zero() }, isa.SBitcmp0B32, isa.SBitcmp0B64)
}
