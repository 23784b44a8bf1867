package alu

import (
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func compares() table {
	return table{
		isa.VCmpI16: compareIntegers[int16], isa.VCmpU16: compareIntegers[uint16],
		isa.VCmpI32: compareIntegers[int32], isa.VCmpU32: compareIntegers[uint32],
		isa.VCmpI64: compareWide[int64], isa.VCmpU64: compareWide[uint64],
		isa.VCmpF16: compareFloats(f16), isa.VCmpF32: compareFloats(f32), isa.VCmpF64: compareFloats(f64),
		isa.VCmpClassF16: classify(f16), isa.VCmpClassF32: classify(f32), isa.VCmpClassF64: classify(f64),
	}
}

// decide sets the lanes whose outcome is among those of the instruction's condition.
func (l *Lanes) decide(less, equal, greater uint64) {
	l.MaskOut = 0
	for outcome, lanes := range [...]uint64{less, equal, greater, ^(less | equal | greater)} {
		if l.Inst.Cond&(isa.Less<<outcome) != 0 {
			l.MaskOut |= lanes
		}
	}
}

// compareOrdered serves types that have no NaN, so that one test a lane decides any condition.
func (l *Lanes) compareOrdered(equal, less func(a, b []uint32, count int) uint64) {
	a, b, cond, flip := l.Src[0], l.Src[1], l.Inst.Cond&^isa.Unordered, uint64(0)
	if bits.OnesCount8(uint8(cond)) > 1 {
		cond ^= isa.Less | isa.Equal | isa.Greater
		flip = math.MaxUint64
	}
	switch cond {
	case isa.Less:
		l.MaskOut = less(a, b, l.Count) ^ flip
	case isa.Greater:
		l.MaskOut = less(b, a, l.Count) ^ flip
	case isa.Equal:
		l.MaskOut = equal(a, b, l.Count) ^ flip
	default:
		l.MaskOut = flip
	}
}

func compareIntegers[T integer](l *Lanes) {
	l.compareOrdered(func(a, b []uint32, count int) (lanes uint64) {
		for i, a, b := count-1, a[:count], b[:count]; i >= 0; i-- {
			lanes = 2*lanes + bit(T(a[i]) == T(b[i]))
		}
		return lanes
	}, func(a, b []uint32, count int) (lanes uint64) {
		for i, a, b := count-1, a[:count], b[:count]; i >= 0; i-- {
			lanes = 2*lanes + bit(T(a[i]) < T(b[i]))
		}
		return lanes
	})
}

func compareWide[T int64 | uint64](l *Lanes) {
	l.compareOrdered(func(a, b []uint32, count int) (lanes uint64) {
		aLow, aHigh := halves(a, count)
		bLow, bHigh := halves(b, count)
		for i := count - 1; i >= 0; i-- {
			lanes = 2*lanes + bit(join(aLow[i], aHigh[i]) == join(bLow[i], bHigh[i]))
		}
		return lanes
	}, func(a, b []uint32, count int) (lanes uint64) {
		aLow, aHigh := halves(a, count)
		bLow, bHigh := halves(b, count)
		for i := count - 1; i >= 0; i-- {
			lanes = 2*lanes + bit(T(join(aLow[i], aHigh[i])) < T(join(bLow[i], bHigh[i])))
		}
		return lanes
	})
}

//go:noinline
func compareFloats(n number) Kernel {
	return func(l *Lanes) {
		if n.format == fp.F32 && n.keeps(wave.KeepInputs, l.Mode) {
			l.decide(order(asSingles(l.Src[0][:l.Count]), asSingles(l.Src[1])))
			return
		}
		l.widen(0, &n)
		l.widen(1, &n)
		l.decide(order(l.float.values[0][:l.Count], l.float.values[1][:]))
	}
}

func order[T float32 | float64](a, b []T) (less, equal, greater uint64) {
	var atMost uint64
	for i, b := len(a)-1, b[:len(a)]; i >= 0; i-- {
		less, atMost, greater = 2*less+bit(a[i] < b[i]), 2*atMost+bit(a[i] <= b[i]), 2*greater+bit(a[i] > b[i])
	}
	return less, atMost &^ less, greater
}

//go:noinline
func classify(n number) Kernel {
	n = n.keeping()
	return func(l *Lanes) {
		l.widen(0, &n)
		l.MaskOut = 0
		each(l.Active, func(i int) { l.MaskOut |= uint64(l.Src[1][i]>>class(n.format, l.float.values[0][i])&1) << i })
	}
}

// class numbers the signaling and quiet NaNs, and then the eight kinds of number from -infinity up.
func class(format *fp.Format, x float64) int {
	const negativeZero, positiveZero = 5, 6
	var fromZero int
	switch size := math.Abs(x); {
	case fp.IsSignaling(x):
		return 0
	case math.IsNaN(x):
		return 1
	case math.IsInf(x, 0):
		fromZero = 3
	case size >= format.SmallestNormal():
		fromZero = 2
	case size > 0:
		fromZero = 1
	}
	if math.Signbit(x) {
		return negativeZero - fromZero
	}
	return positiveZero + fromZero
}
