package alu

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func conversions() table {
	same := of(func(x float64) float64 { return x })
	convert := func(to, from number) Kernel { return float(same, to, from) }
	signedNorm := of(func(x float64) float64 { return math.RoundToEven(min(max(x, -1), 1) * math.MaxInt16) })
	unsignedNorm := of(func(x float64) float64 { return math.RoundToEven(x * math.MaxUint16) })
	toByte := float(roundedByMode, u8, f32)
	return table{
		isa.VCvtF16F32: convert(f16, f32), isa.VCvtF32F16: convert(f32, f16), isa.VCvtF32Bf16: convert(f32, bf16),
		isa.VCvtF32F64: convert(f32, f64), isa.VCvtF64F32: convert(f64, f32),

		isa.VCvtF16I16: convert(f16, i16), isa.VCvtF16U16: convert(f16, u16),
		isa.VCvtF32I32: toSingle(convert(f32, i32), 0, 32, true), isa.VCvtF32U32: toSingle(convert(f32, u32), 0, 32, false),
		isa.VCvtF64I32: convert(f64, i32), isa.VCvtF64U32: convert(f64, u32),
		isa.VCvtI16F16: convert(i16, f16), isa.VCvtU16F16: convert(u16, f16),
		isa.VCvtI32F32: convert(i32, f32), isa.VCvtU32F32: convert(u32, f32),
		isa.VCvtI32F64: convert(i32, f64), isa.VCvtU32F64: convert(u32, f64),

		isa.VCvtF32Ubyte0: fromByte(0), isa.VCvtF32Ubyte1: fromByte(1),
		isa.VCvtF32Ubyte2: fromByte(2), isa.VCvtF32Ubyte3: fromByte(3),

		isa.VCvtFloorI32F32:   float(of(math.Floor), i32, f32),
		isa.VCvtNearestI32F32: float(of(func(x float64) float64 { return math.Floor(x + 0.5) }), i32, f32),
		isa.VCvtOffF32I4:      float(of(func(x float64) float64 { return x / 16 }), f32, i4),
		isa.VCvtNormI16F16:    float(signedNorm, i16, f16),
		isa.VCvtNormU16F16:    float(unsignedNorm, u16, f16),

		isa.VPackB32F16:      onEach(float(func(_ *floatUnit, a, _, _ float64) float64 { return a }, f16, f16)),
		isa.VCvtPkRtzF16F32:  onEach(convert(f16.toward(wave.TowardZero), f32)),
		isa.VCvtPkF16F32:     onEach(convert(f16.nearest(), f32)),
		isa.VCvtPkBf16F32:    onEach(convert(bf16.nearest(), f32)),
		isa.VCvtPkI16F32:     onEach(convert(i16, f32)),
		isa.VCvtPkU16F32:     onEach(convert(u16, f32)),
		isa.VCvtPkNormI16F16: onEach(float(signedNorm, i16, f16)),
		isa.VCvtPkNormU16F16: onEach(float(unsignedNorm, u16, f16)),
		isa.VCvtPkNormI16F32: onEach(float(signedNorm, i16, f32)),
		isa.VCvtPkNormU16F32: onEach(float(unsignedNorm, u16, f32)),
		isa.VCvtPkU8F32: func(l *Lanes) {
			toByte(l)
			each(l.Active, func(i int) {
				shift := l.Src[1][i] & 3 * 8
				l.Dst[i] = l.Src[2][i]&^(0xFF<<shift) | l.Dst[i]<<shift
			})
		},
	}
}

//go:noinline
func fromByte(index uint) Kernel {
	general := float(func(_ *floatUnit, a, _, _ float64) float64 { return float64(uint8(uint32(a) >> (8 * index))) }, f32, u32)
	return toSingle(general, 8*index, 8, false)
}

// roundedByMode rounds to an integer in the direction for f32.
func roundedByMode(u *floatUnit, a, _, _ float64) float64 {
	return [...]func(float64) float64{
		wave.NearestEven: math.RoundToEven, wave.TowardPositive: math.Ceil, wave.TowardNegative: math.Floor, wave.TowardZero: math.Trunc,
	}[u.mode.Rounding32()](a)
}
