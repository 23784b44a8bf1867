package interp

import (
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/alu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// simple is the shape of instructions that neither stop nor jump.
func simple(f func(w *wave.Wave, in *isa.Inst)) handler {
	return func(_ *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop {
		f(w, in)
		return wave.Running
	}
}

type word interface {
	int32 | uint32 | int64 | uint64
}

// flagged is the shape of all scalar arithmetic: two sources and SCC in, a result and SCC out.
//
//go:noinline
func flagged[T word](f func(a, b T, scc bool) (T, bool)) handler {
	return func(_ *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop {
		result, scc := f(T(scalar(w, &in.Src[0])), T(scalar(w, &in.Src[1])), w.SCC != 0)
		setScalar(w, &in.Dst, uint64(result))
		w.SCC = bit(scc)
		return wave.Running
	}
}

// plain leaves SCC alone.
func plain[T word](f func(a, b T) T) handler {
	return flagged(func(a, b T, scc bool) (T, bool) { return f(a, b), scc })
}

// tested sets SCC if the result is not zero.
func tested[T word](f func(a, b T) T) handler {
	return flagged(func(a, b T, _ bool) (T, bool) {
		result := f(a, b)
		return result, result != 0
	})
}

func comparing[T word](cond isa.Cond) handler {
	return flagged(func(a, b T, _ bool) (T, bool) {
		return 0, a < b && cond&isa.Less != 0 || a == b && cond&isa.Equal != 0 || a > b && cond&isa.Greater != 0
	})
}

// carrying sets SCC if the true result does not fit T.
func carrying[T int32 | uint32](f func(a, b, carry int64) int64) handler {
	return flagged(func(a, b T, scc bool) (T, bool) {
		result := f(int64(a), int64(b), int64(bit(scc)))
		return T(result), int64(T(result)) != result
	})
}

func shiftThenAdd(by int) handler {
	return carrying[uint32](func(a, b, _ int64) int64 { return a<<by + b })
}

// withExec combines a source with EXEC. The destination gets the old EXEC if it is saved, or else the new.
func withExec(width int, saved bool, f func(src, exec uint64) uint64) handler {
	mask := uint64(1)<<width - 1
	return simple(func(w *wave.Wave, in *isa.Inst) {
		both := w.Pair(isa.EXEC)
		old := both & mask
		exec := f(scalar(w, &in.Src[0]), old) & mask
		w.SetPair(isa.EXEC, both&^mask|exec)
		if saved {
			setScalar(w, &in.Dst, old)
		} else {
			setScalar(w, &in.Dst, exec)
		}
		w.SCC = bit(exec != 0)
	})
}

func scalarHandlers() handlerTable {
	conditionalMove := simple(func(w *wave.Wave, in *isa.Inst) {
		if w.SCC != 0 {
			setScalar(w, &in.Dst, scalar(w, &in.Src[0]))
		}
	})
	move := simple(func(w *wave.Wave, in *isa.Inst) { setScalar(w, &in.Dst, scalar(w, &in.Src[0])) })
	choose := flagged(func(a, b uint64, scc bool) (uint64, bool) {
		if scc {
			return a, scc
		}
		return b, scc
	})
	t := handlerTable{
		isa.SMovB32: move, isa.SMovB64: move, isa.SMovkI32: move,
		isa.SCmovB32: conditionalMove, isa.SCmovB64: conditionalMove, isa.SCmovkI32: conditionalMove,
		isa.SCselectB32: choose, isa.SCselectB64: choose,
	}
	t.addArithmetic()
	t.addLogic()
	t.addCompares()
	addBitOperations[uint32, int32](t, 0)
	addBitOperations[uint64, int64](t, 1)
	return t
}

func (t handlerTable) addArithmetic() {
	add := func(a, b, _ int64) int64 { return a + b }
	sub := func(a, b, _ int64) int64 { return a - b }
	t[isa.SAddU32], t[isa.SSubU32] = carrying[uint32](add), carrying[uint32](sub)
	t[isa.SAddI32], t[isa.SSubI32], t[isa.SAddkI32] = carrying[int32](add), carrying[int32](sub), carrying[int32](add)
	t[isa.SAddcU32] = carrying[uint32](func(a, b, carry int64) int64 { return a + b + carry })
	t[isa.SSubbU32] = carrying[uint32](func(a, b, borrow int64) int64 { return a - b - borrow })
	t[isa.SLshl1AddU32], t[isa.SLshl2AddU32] = shiftThenAdd(1), shiftThenAdd(2)
	t[isa.SLshl3AddU32], t[isa.SLshl4AddU32] = shiftThenAdd(3), shiftThenAdd(4)
	t[isa.SAddNcU64] = plain(func(a, b uint64) uint64 { return a + b })
	t[isa.SSubNcU64] = plain(func(a, b uint64) uint64 { return a - b })

	multiply := plain(func(a, b uint64) uint64 { return a * b })
	t[isa.SMulI32], t[isa.SMulkI32], t[isa.SMulU64] = multiply, multiply, multiply
	t[isa.SMulHiU32] = plain(func(a, b uint64) uint64 { return a * b >> 32 })
	t[isa.SMulHiI32] = plain(func(a, b int32) int32 { return int32(int64(a) * int64(b) >> 32) })

	t[isa.SAbsI32] = tested(func(a, _ int32) int32 { return max(a, -a) })
	t[isa.SAbsdiffI32] = tested(func(a, b int32) int32 { return max(a-b, b-a) })
	t[isa.SMinI32], t[isa.SMinU32] = flagged(smaller[int32]), flagged(smaller[uint32])
	t[isa.SMaxI32], t[isa.SMaxU32] = larger[int32](), larger[uint32]()

	t[isa.SSextI32I8] = plain(func(a, _ int32) int32 { return int32(int8(a)) })
	t[isa.SSextI32I16] = plain(func(a, _ int32) int32 { return int32(int16(a)) })
	pack := func(low, high int) handler {
		return plain(func(a, b uint32) uint32 { return a>>low&0xFFFF | b>>high<<16 })
	}
	t[isa.SPackLlB32B16], t[isa.SPackLhB32B16] = pack(0, 0), pack(0, 16)
	t[isa.SPackHlB32B16], t[isa.SPackHhB32B16] = pack(16, 0), pack(16, 16)
	t[isa.SBitreplicateB64B32] = plain(func(a, _ uint64) (doubled uint64) {
		for i := range 32 {
			doubled |= a >> i & 1 * 3 << (2 * i)
		}
		return doubled
	})
}

func smaller[T word](a, b T, _ bool) (T, bool) { return min(a, b), a < b }

// larger sets SCC if it takes the first source. Of equal ones, it takes the first since gfx940 and gfx11.
func larger[T word]() handler {
	return simple(func(w *wave.Wave, in *isa.Inst) {
		a, b, gen := T(scalar(w, &in.Src[0])), T(scalar(w, &in.Src[1])), w.Env.Target.Gen
		setScalar(w, &in.Dst, uint64(max(a, b)))
		w.SCC = bit(a > b || a == b && gen >= isa.CDNA3 && !gen.IsGFX10())
	})
}

func (t handlerTable) addLogic() {
	// Each pair is the 32-bit and the 64-bit form.
	type pair = [2]isa.Op
	for _, l := range []struct {
		f                      func(a, b uint64) uint64
		plain, saveExec, write pair
	}{
		{func(a, b uint64) uint64 { return a & b }, pair{isa.SAndB32, isa.SAndB64}, pair{isa.SAndSaveexecB32, isa.SAndSaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return a | b }, pair{isa.SOrB32, isa.SOrB64}, pair{isa.SOrSaveexecB32, isa.SOrSaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return a ^ b }, pair{isa.SXorB32, isa.SXorB64}, pair{isa.SXorSaveexecB32, isa.SXorSaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return ^(a & b) }, pair{isa.SNandB32, isa.SNandB64}, pair{isa.SNandSaveexecB32, isa.SNandSaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return ^(a | b) }, pair{isa.SNorB32, isa.SNorB64}, pair{isa.SNorSaveexecB32, isa.SNorSaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return ^(a ^ b) }, pair{isa.SXnorB32, isa.SXnorB64}, pair{isa.SXnorSaveexecB32, isa.SXnorSaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return a | ^b }, pair{isa.SOrNot1B32, isa.SOrNot1B64}, pair{isa.SOrNot1SaveexecB32, isa.SOrNot1SaveexecB64}, pair{}},
		{func(a, b uint64) uint64 { return ^a | b }, pair{}, pair{isa.SOrNot0SaveexecB32, isa.SOrNot0SaveexecB64}, pair{}},
		{func(a, _ uint64) uint64 { return ^a }, pair{isa.SNotB32, isa.SNotB64}, pair{}, pair{}},
		{
			func(a, b uint64) uint64 { return a &^ b }, pair{isa.SAndNot1B32, isa.SAndNot1B64},
			pair{isa.SAndNot1SaveexecB32, isa.SAndNot1SaveexecB64}, pair{isa.SAndNot1WrexecB32, isa.SAndNot1WrexecB64},
		},
		{
			func(a, b uint64) uint64 { return b &^ a }, pair{},
			pair{isa.SAndNot0SaveexecB32, isa.SAndNot0SaveexecB64}, pair{isa.SAndNot0WrexecB32, isa.SAndNot0WrexecB64},
		},
	} {
		for form, width := range [...]int{32, 64} {
			mask := uint64(1)<<width - 1
			t[l.plain[form]] = flagged(func(a, b uint64, _ bool) (uint64, bool) {
				result := l.f(a, b) & mask
				return result, result != 0
			})
			t[l.saveExec[form]], t[l.write[form]] = withExec(width, true, l.f), withExec(width, false, l.f)
		}
	}
	delete(t, isa.Invalid)
}

// addBitOperations adds the 32-bit forms, or the 64-bit ones, of the operations that exist in both.
func addBitOperations[U uint32 | uint64, S int32 | int64](t handlerTable, form int) {
	width := U(32 << form)
	last, spare := width-1, 64-width
	add := func(narrow, wide isa.Op, h handler) { t[[...]isa.Op{narrow, wide}[form]] = h }

	add(isa.SLshlB32, isa.SLshlB64, tested(func(a, b U) U { return a << (b & last) }))
	add(isa.SLshrB32, isa.SLshrB64, tested(func(a, b U) U { return a >> (b & last) }))
	add(isa.SAshrI32, isa.SAshrI64, tested(func(a, b S) S { return a >> (U(b) & last) }))
	add(isa.SBfmB32, isa.SBfmB64, plain(func(a, b U) U { return (1<<(a&last) - 1) << (b & last) }))
	add(isa.SBfeU32, isa.SBfeU64, tested(func(a, b U) U { return alu.Field(a, uint(b&last), uint(b>>16&0x7F)) }))
	add(isa.SBfeI32, isa.SBfeI64, tested(func(a, b S) S { return alu.Field(a, uint(U(b)&last), uint(b>>16&0x7F)) }))
	add(isa.SBrevB32, isa.SBrevB64, plain(func(a, _ U) U { return U(bits.Reverse64(uint64(a)) >> spare) }))

	add(isa.SBcnt0I32B32, isa.SBcnt0I32B64, tested(func(a, _ U) U { return U(bits.OnesCount64(uint64(^a))) }))
	add(isa.SBcnt1I32B32, isa.SBcnt1I32B64, tested(func(a, _ U) U { return U(bits.OnesCount64(uint64(a))) }))
	add(isa.SFf0I32B32, isa.SFf0I32B64, plain(func(a, _ U) U { return U(alu.FirstLow(uint64(^a))) }))
	add(isa.SCtzI32B32, isa.SCtzI32B64, plain(func(a, _ U) U { return U(alu.FirstLow(uint64(a))) }))
	add(isa.SClzI32U32, isa.SClzI32U64, plain(func(a, _ U) U { return U(alu.FirstHigh(uint64(a) << spare)) }))
	add(isa.SClsI32, isa.SClsI32I64, plain(func(a, _ S) S { return S(alu.FirstHigh(uint64(a^a>>last) << spare)) }))

	add(isa.SBitset0B32, isa.SBitset0B64, plain(func(at, old U) U { return old &^ (1 << (at & last)) }))
	add(isa.SBitset1B32, isa.SBitset1B64, plain(func(at, old U) U { return old | 1<<(at&last) }))
	add(isa.SBitcmp0B32, isa.SBitcmp0B64, tested(func(a, at U) U { return ^a >> (at & last) & 1 }))
	add(isa.SBitcmp1B32, isa.SBitcmp1B64, tested(func(a, at U) U { return a >> (at & last) & 1 }))

	add(isa.SWqmB32, isa.SWqmB64, tested(func(a, _ U) U { return U(quads(uint64(a)) * 15) }))
	add(isa.SQuadmaskB32, isa.SQuadmaskB64, tested(func(a, _ U) (mask U) {
		each(quads(uint64(a)), func(lane int) { mask |= 1 << (lane / 4) })
		return mask
	}))
}

// quads sets the first bit of each group of four that has any set.
func quads(v uint64) uint64 { return (v | v>>1 | v>>2 | v>>3) & (math.MaxUint64 / 15) }

func (t handlerTable) addCompares() {
	const less, equal, greater = isa.Less, isa.Equal, isa.Greater
	for cond, ops := range map[isa.Cond][4]isa.Op{
		equal:           {isa.SCmpEqI32, isa.SCmpkEqI32, isa.SCmpEqU32, isa.SCmpkEqU32},
		less | greater:  {isa.SCmpLgI32, isa.SCmpkLgI32, isa.SCmpLgU32, isa.SCmpkLgU32},
		less:            {isa.SCmpLtI32, isa.SCmpkLtI32, isa.SCmpLtU32, isa.SCmpkLtU32},
		less | equal:    {isa.SCmpLeI32, isa.SCmpkLeI32, isa.SCmpLeU32, isa.SCmpkLeU32},
		greater:         {isa.SCmpGtI32, isa.SCmpkGtI32, isa.SCmpGtU32, isa.SCmpkGtU32},
		greater | equal: {isa.SCmpGeI32, isa.SCmpkGeI32, isa.SCmpGeU32, isa.SCmpkGeU32},
	} {
		signed, unsigned := comparing[int32](cond), comparing[uint32](cond)
		t[ops[0]], t[ops[1]], t[ops[2]], t[ops[3]] = signed, signed, unsigned, unsigned
	}
	t[isa.SCmpEqU64], t[isa.SCmpLgU64] = comparing[uint64](equal), comparing[uint64](less|greater)
}
