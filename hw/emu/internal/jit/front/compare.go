package front

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func (t vectorTable) addCompares() {
	t.add(func(x *lanewise) {
		x.flags = x.eachHalf(func(x floatArgs) vec { return x.src(0).compare(ssa.Outcomes(x.inst.Cond), x.src(1)) })
	}, isa.VCmpF16, isa.VCmpF32, isa.VCmpF64)

	narrow := func(greater func(a, b vec) vec) vectorOp {
		return func(x *lanewise) { x.flags = compareIntegers(x.inst.Cond, x.bits(0), x.bits(1), vec.equals, greater) }
	}
	t.add(narrow(vec.greater), isa.VCmpI16, isa.VCmpU16, isa.VCmpI32)
	t.add(narrow(vec.above), isa.VCmpU32)

	wideEquals := func(a, b wide) vec { return a.low.equals(b.low).and(a.high.equals(b.high)) }
	for op, greater := range map[isa.Op]func(a, b vec) vec{isa.VCmpI64: vec.greater, isa.VCmpU64: vec.above} {
		t.add(func(x *lanewise) {
			x.flags = compareIntegers(x.inst.Cond, x.wide(0), x.wide(1), wideEquals, func(a, b wide) vec {
				return greater(a.high, b.high).or(a.high.equals(b.high).and(a.low.above(b.low)))
			})
		}, op)
	}
	t.add(testClass, isa.VCmpClassF16, isa.VCmpClassF32, isa.VCmpClassF64)
}

func compareIntegers[T vec | wide](cond isa.Cond, a, b T, equals, greater func(a, b T) vec) vec {
	const ordered = isa.Less | isa.Equal | isa.Greater
	cond &= ordered
	switch cond {
	case 0:
		return equals(a, b).k(0)
	case isa.Less:
		return greater(b, a)
	case isa.Equal:
		return equals(a, b)
	case isa.Greater:
		return greater(a, b)
	default:
		return compareIntegers(cond^ordered, a, b, equals, greater).not()
	}
}

// topOf gives the high 32 bits of a floating-point source, with the lowest set if any below it is, and
// where its exponent starts.
func (x *lanewise) topOf(index int) (top vec, mantissa uint32) {
	switch x.inst.Src[index].Type {
	case isa.F16:
		return x.bits(index).shl(16), 26
	case isa.F64:
		w := x.wide(index)
		return w.high.or(w.low.minUnsigned(w.low.k(1))), 20
	default:
		return x.bits(index), 23
	}
}

func testClass(x *lanewise) {
	const negativeZero, positiveZero = 5, 6 // the classes spread out from these
	top, mantissa := x.topOf(0)
	magnitude, infinity := top.keep(^signBit), ^signBit>>mantissa<<mantissa
	reaches := func(k uint32) vec { return magnitude.greater(top.k(k - 1)) }
	minusRank := reaches(1).add(reaches(1 << mantissa)).add(reaches(infinity))
	class := top.then(minusRank.add(top.k(negativeZero)), top.k(positiveZero).sub(minusRank))
	class = reaches(infinity+1).then(magnitude.field(uint(mantissa-1), 1, false), class)
	x.flags = x.bits(1).with(ssa.Shr, class).field(0, 1, true)
}
