package alu

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func dots() table {
	return table{
		isa.VDot2I32I16: integerDot[int32](16, true), isa.VDot2U32U16: integerDot[uint32](16, false),
		isa.VDot4I32I8: integerDot[int32](8, true), isa.VDot4U32U8: integerDot[uint32](8, false),
		isa.VDot8I32I4: integerDot[int32](4, true), isa.VDot8U32U4: integerDot[uint32](4, false),
		isa.VDot4I32Iu8: integerDot[int32](8, false), isa.VDot8I32Iu4: integerDot[int32](4, false),

		isa.VDot2F32F16:    floatDot(f32.flushing(), fp.F16, fp.F16),
		isa.VDot2F32Bf16:   floatDot(f32.flushing(), fp.BF16, fp.BF16),
		isa.VDot2F16F16:    floatDot(f16.keeping(), fp.F16, fp.F16),
		isa.VDot2Bf16Bf16:  floatDot(bf16.flushing(), fp.BF16, fp.BF16),
		isa.VDot4F32Fp8Fp8: floatDot(f32.keeping(), fp.FP8, fp.FP8), isa.VDot4F32Fp8Bf8: floatDot(f32.keeping(), fp.FP8, fp.BF8),
		isa.VDot4F32Bf8Fp8: floatDot(f32.keeping(), fp.BF8, fp.FP8), isa.VDot4F32Bf8Bf8: floatDot(f32.keeping(), fp.BF8, fp.BF8),
	}
}

// integerDot takes a source's elements as signed if the operation says so, or the source's modifier.
//
//go:noinline
func integerDot[T int32 | uint32](width uint, signed bool) Kernel {
	return func(l *Lanes) {
		element := func(s, lane int, offset uint) int64 {
			if v := l.Src[s][lane]; !signed && !l.Inst.Src[s].Sext {
				return int64(Field(v, offset, width))
			}
			return int64(Field(int32(l.Src[s][lane]), offset, width))
		}
		each(l.Active, func(i int) {
			total := int64(T(l.Src[2][i]))
			for offset := uint(0); offset < 32; offset += width {
				total += element(0, i, offset) * element(1, i, offset)
			}
			l.Dst[i] = uint32(total)
			if l.Inst.Clamp {
				l.Dst[i] = uint32(saturate[T](total))
			}
		})
	}
}

// floatDot adds its exact products in f64, and rounds once to nearest. The manuals fix no inner precision.
//
//go:noinline
func floatDot(total number, a, b *fp.Format) Kernel {
	return func(l *Lanes) {
		flushSum := !total.keeps(wave.KeepInputs, l.Mode)
		// Of the f16 products, only gfx90a's lose their denormal factors.
		flushFactors := total.format == fp.BF16 || a == fp.F16 && l.Gen == isa.CDNA2
		read := func(f *fp.Format, s, lane, index int, flush bool) float64 {
			x := f.Value(l.item(s, lane, index, int(f.Bits)))
			if flush {
				return f.Flush(x)
			}
			return x
		}
		each(l.Active, func(i int) {
			x := read(total.format, 2, i, 0, flushSum)
			for k := range int(32 / a.Bits) {
				p, q := read(a, 0, i, k, flushFactors), read(b, 1, i, k, flushFactors)
				x = propagate(fp.OddSum(x, p*q), x, p, q)
			}
			x = total.format.Rounded(x, wave.NearestEven)
			if flushSum {
				x = total.format.Flush(x)
			}
			l.Dst[i] = uint32(total.format.Nearest(x))
		})
	}
}
