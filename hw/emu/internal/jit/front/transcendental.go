package front

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// These repeat package fp's functions, step for step, on f64.

func horner(terms []float64, x float) float {
	sum := x.number(terms[0])
	for _, term := range terms[1:] {
		sum = sum.fma(x, x.number(term))
	}
	return sum
}

// integerBias is a number whose last place is 1, so that adding a small integer to it changes its low bits.
const integerBias = 0x1.8p52

func exp2(x float) float {
	limited := x.atLeast(-160).atMost(160)
	n := limited.round(ssa.Nearest)
	scale := double(n.plus(x.number(integerBias+1023)).with(ssa.Shl64, x.k64(52)))
	return horner(fp.Exp2Terms[:], limited.minus(n)).times(scale).where(x.isNaN(), x)
}

func log2(x float) float {
	const sqrtHalf, offset = 0x3fe6a09e667f3bcd, 1024 // which keeps the exponent positive
	raised := x.with(ssa.Add64, x.k64(offset<<52-sqrtHalf)).with(ssa.Shr64, x.k64(52))
	m := double(x.with(ssa.Sub64, raised.with(ssa.Shl64, x.k64(52))).with(ssa.Add64, x.k64(offset<<52)))
	exponent := double(raised.or(x.number(0x1p52).vec)).minus(x.number(0x1p52 + offset))
	s := m.minus(x.number(1)).over(m.plus(x.number(1)))
	return s.fma(horner(fp.Log2Terms[:], s.times(s)), exponent)
}

// log2Specials corrects an f32 logarithm of x wherever x is not positive and finite.
func log2Specials(r, x float) float {
	r = r.where(x.isZero(), x.number(math.Inf(-1))).where(x.below(0), x.defaultNaN())
	return r.where(x.compare(ssa.IsEqual|ssa.IsUnordered, x.number(math.Inf(1))), x.plus(x))
}

func sine(x float) float {
	r := x.minus(x.round(ssa.Nearest))
	folded := r.abs().with(ssa.FMin64, x.number(0.5).minus(r.abs()).vec)
	t := double(folded.or(r.sign()))
	return t.fma(horner(fp.SinTerms[:], t.times(t)), x.number(0)).where(x.isZero(), x)
}

func cosine(x float) float {
	t := x.number(0.25).minus(x.minus(x.round(ssa.Nearest)).abs())
	return t.times(horner(fp.SinTerms[:], t.times(t)))
}

// periodicSpecials corrects an f32 sine or cosine of x wherever x is not finite.
func periodicSpecials(r, x float) float {
	invalid := x.minus(x)
	return r.where(invalid.isNaN(), invalid)
}

func reciprocalRoot(x float) float {
	one := x.number(1)
	if x.isWide {
		return one.over(x.sqrt())
	}
	large := x.exceeds(1)
	r := one.where(large, x.number(4)).over(x).sqrt().times(one.where(large, x.number(0.5)))
	// 1/sqrt(x) is the infinity of a zero's sign, and invalid for the rest below zero.
	return r.where(x.isZero(), single(x.or(x.number(math.Inf(1)).vec))).where(x.below(0), x.defaultNaN())
}
