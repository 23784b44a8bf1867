package alu

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// The adders of RDNA 3 and 4 bring their terms to a common unit, and drop what lies below it. The widths and rules
// are those that the authors of AMD's rocjitsu found on a gfx1100 and a gfx1201.
const (
	// ProductBits is how far the unit lies below the largest product's exponent.
	ProductBits = 24
	// AddendBits is how far it lies below the addend's, if that gives a larger unit.
	AddendBits = 26
	// FactorNaN is the f32 result if a factor is a NaN.
	FactorNaN = 0xffc00a3d
)

// A term is the exact product of two narrow factors.
type term struct {
	value float64
	unit  float64 // the least that an adder keeps of it; zero for a zero
}

// An adder gives the f32 sum of finite products and a finite addend.
type adder func(products []term, addend float64) float64

// termOf takes the exponents from the factors' fields, as if neither were denormal and their product below 2.
func termOf(a, b float64, formatA, formatB *fp.Format) term {
	if a*b == 0 {
		return term{value: a * b}
	}
	return term{a * b, leadingPower(a, formatA) * leadingPower(b, formatB) / (1 << ProductBits)}
}

func leadingPower(x float64, f *fp.Format) float64 {
	const exponent = 0x7FF << 52
	return max(math.Float64frombits(math.Float64bits(x)&exponent), f.SmallestNormal())
}

func addendUnit(addend float64) float64 { return leadingPower(addend, fp.F32) / (1 << AddendBits) }

func largestUnit(products []term) (unit float64) {
	for _, p := range products {
		unit = max(unit, p.unit)
	}
	return unit
}

// addOnRDNA3 adds magnitudes. It takes the one's complement of those whose sign is not the addend's, even of a zero.
func addOnRDNA3(products []term, addend float64) float64 {
	addend = fp.F32.Flush(addend)
	unit := largestUnit(products)
	if addend != 0 {
		unit = max(unit, addendUnit(addend))
	}
	if unit == 0 {
		return 0
	}
	total := math.Trunc(math.Abs(addend) / unit)
	for _, p := range products {
		magnitude := math.Trunc(math.Abs(p.value) / unit)
		if math.Signbit(p.value) != math.Signbit(addend) {
			magnitude = -magnitude - 1
		}
		total += magnitude
	}
	sum := float64(float32(total)) * math.Copysign(unit, addend)
	if math.Abs(sum) < fp.F32.SmallestNormal() {
		return 0
	}
	return fp.F32.Rounded(sum, wave.NearestEven)
}

// addOnRDNA4 adds the products first, and rounds each term down. An addend below the unit counts for nothing.
func addOnRDNA4(products []term, addend float64) float64 {
	own, total := largestUnit(products), 0.0
	unit := max(own, addendUnit(addend))
	if own != 0 {
		for _, p := range products {
			total += math.Floor(p.value / own)
		}
		total = math.Floor(total * own / unit)
	}
	if math.Abs(addend) >= unit {
		total += math.Floor(addend / unit)
	}
	if sum := fp.F32.Rounded(total*unit, wave.NearestEven); sum != 0 {
		return sum
	}
	return 0
}
