package front

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func (a vec) toFloat() float { return single(a.unary(ssa.IntToFloat)) }

func (t vectorTable) addConversions() {
	t.float(func(x floatArgs) float { return x.bits(0).toFloat() }, isa.VCvtF32I32, isa.VCvtF16I16, isa.VCvtF16U16)
	t.float(func(x floatArgs) float {
		a := x.bits(0)
		high := a.shr(16).toFloat()
		return high.fma(high.number(0x1p16), a.keep(0xffff).toFloat())
	}, isa.VCvtF32U32)
	for i, op := range [...]isa.Op{isa.VCvtF32Ubyte0, isa.VCvtF32Ubyte1, isa.VCvtF32Ubyte2, isa.VCvtF32Ubyte3} {
		t.float(func(x floatArgs) float { return x.bits(0).field(8*uint(i), 8, false).toFloat() }, op)
	}
	toDouble := func(a vec, half int) float { return double(a.unaryWith(ssa.IntToDouble, uint64(half))) }
	t.float(func(x floatArgs) float { return toDouble(x.bits(0), x.half) }, isa.VCvtF64I32)
	t.float(func(x floatArgs) float {
		biased := toDouble(x.bits(0).xor(x.constant(signBit)), x.half)
		return biased.plus(biased.number(0x1p31))
	}, isa.VCvtF64U32)

	t.float(func(x floatArgs) float { return x.src(0) }, isa.VCvtF32F16, isa.VCvtF16F32)
	t.float(func(x floatArgs) float { return x.src(0).doubles()[x.half] }, isa.VCvtF64F32)
	t.float(func(x floatArgs) float {
		return single(x.src(0).with(ssa.DoubleToFloat, floatArgs{x.lanewise, 1}.src(0).vec))
	}, isa.VCvtF32F64)
	t.add(func(x *lanewise) {
		x.declined = x.declined || x.in.mode.Denormals64() != keepDenormals
		x.result.low = x.bits(0).or(x.bits(1).shl(16))
	}, isa.VPackB32F16)
	for op, direction := range map[isa.Op]ssa.Direction{isa.VCvtPkRtzF16F32: ssa.TowardZero, isa.VCvtPkF16F32: ssa.Nearest} {
		t.add(func(x *lanewise) {
			x.declined = x.declined || x.in.mode&wave.FP16Overflow != 0
			x.result.low = x.toHalf(floatArgs{x, 0}.src(0), direction).or(x.toHalf(floatArgs{x, 0}.src(1), direction).shl(16))
		}, op)
	}
	t.addTruncations()
}

// addTruncations adds the conversions to integers, which saturate, and give zero for a NaN.
func (t vectorTable) addTruncations() {
	truncating := func(f func(a float) vec, ops ...isa.Op) {
		t.add(func(x *lanewise) { x.result.low, x.saturated = f(floatArgs{x, 0}.src(0)), true }, ops...)
	}
	signed := func(a float) vec { return a.unary(ssa.FloatToInt) }
	truncating(signed, isa.VCvtI32F32)
	truncating(func(a float) vec { return signed(a.round(ssa.Down)) }, isa.VCvtFloorI32F32)
	truncating(func(a float) vec { return signed(a).between(math.MinInt16, math.MaxInt16) }, isa.VCvtI16F16)
	truncating(func(a float) vec { return signed(a).between(0, math.MaxUint16) }, isa.VCvtU16F16)
	truncating(func(a float) vec {
		a = a.atLeast(0)
		small, large := a.unary(ssa.TruncateFloat), a.minus(a.number(0x1p31)).unary(ssa.TruncateFloat)
		return small.then(small.or(large).or(large.sar(31)), small)
	}, isa.VCvtU32F32)

	fromDouble := func(f func(a float) float, bias uint32, op isa.Op) {
		t.add(func(x *lanewise) {
			x.result.low = f(floatArgs{x, 0}.src(0)).with(ssa.TruncateDoubles, f(floatArgs{x, 1}.src(0)).vec).xor(x.constant(bias))
			x.saturated = true
		}, op)
	}
	fromDouble(func(a float) float { return a.like(a.andNot(a.isNaN())).atMost(math.MaxInt32) }, 0, isa.VCvtI32F64)
	fromDouble(func(a float) float {
		return a.atLeast(0).atMost(math.MaxUint32).round(ssa.TowardZero).minus(a.number(0x1p31))
	}, signBit, isa.VCvtU32F64)
}
