package opt

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// A uniformMask records that some bits are those of a mask whose lanes are all the same.
type uniformMask struct{ bits, lane ssa.Scalar }

// uniformMask is the form of a scalar that is zero or all ones.
func (a *affiner) uniformMask(lane ssa.Scalar) form {
	f := a.uniform(lane)
	f.isMask = true
	return f
}

// ballot gives a bit for each lane of a mask.
func (a *affiner) ballot(mask form) ssa.Scalar {
	all := a.Int(a.AllLanes())
	if mask.bits.Value != 0 {
		return mask.bits.And(all)
	}
	lane := mask.first
	if !mask.isMask {
		lane = lane.Sign(4).Sar(a.Int(63))
	}
	result := lane.And(all)
	a.uniformMasks = append(a.uniformMasks, uniformMask{result, lane})
	return result
}

func (a *affiner) spread(bits ssa.Scalar) form {
	if bits.Is(0) || bits.Is(a.AllLanes()) {
		return a.uniformMask(bits.Sign(4))
	}
	for _, known := range a.uniformMasks {
		if known.bits == bits {
			return a.uniformMask(known.lane)
		}
	}
	return form{bits: bits}
}

func (a *affiner) combineMasks(op ssa.Op, x, y form) (f form, ok bool) {
	var operands [2]ssa.Scalar
	for i, mask := range [...]form{x, y} {
		switch {
		case mask.isMask:
			operands[i] = mask.first
		case mask.bits.Value != 0:
			operands[i] = mask.bits
		default:
			return f, false
		}
	}
	var result ssa.Scalar
	switch p, q := operands[0], operands[1]; op {
	case ssa.And:
		result = p.And(q)
	case ssa.AndNot:
		result = p.Not().And(q)
	case ssa.Or:
		result = p.Or(q)
	case ssa.Xor:
		result = p.Xor(q)
	default:
		return f, false
	}
	if x.isMask && y.isMask {
		return a.uniformMask(result), true
	}
	return form{bits: result}, true
}

// compare applies Eq, Greater or Above. It needs no guard: the lanes at which the outcome changes can be worked out.
func (a *affiner) compare(op ssa.Op, x, y form) (f form, ok bool) {
	if op == ssa.Greater {
		sign := a.uniform(a.Int(signBit))
		x, y = x.plus(sign), y.plus(sign)
	}
	p, q := x.first.Low(4), y.first.Low(4)
	switch {
	case x.isUniform() && y.isUniform() && op == ssa.Eq:
		return a.uniformMask(a.Int(0).Sub(p.Apply(ssa.SEqual, q))), true
	case x.isUniform() && y.isUniform():
		return a.uniformMask(a.Int(0).Sub(q.Apply(ssa.SBelow, p))), true
	case x.isUniform():
		f.bits, ok = a.lanesBelow(y, p)
	case y.isUniform() && op == ssa.Eq:
		x.isExact = true // a wrap would change both masks alike
		below, _ := a.lanesBelow(x, q)
		f.bits, ok = a.lanesBelow(x, q.Add(a.Int(1)))
		f.bits = f.bits.Xor(below)
	case y.isUniform():
		f.bits, ok = a.lanesBelow(x, q.Add(a.Int(1)))
		f.bits = f.bits.Not()
	}
	return f, ok
}

// lanesBelow has a bit for each lane that is below a limit of up to 2³². The outcome is that of the first lane, until the form
// crosses the limit or wraps.
func (a *affiner) lanesBelow(f form, limit ssa.Scalar) (ssa.Scalar, bool) {
	s, ok := a.stepsOf(f)
	if !ok {
		return a.Int(0), false
	}
	first := f.first.Low(4)
	past := func(boundary ssa.Scalar) ssa.Scalar {
		steps := boundary.Add(first.Not()).Low(4).Shr(a.Int(s.logSize)) // that stay short of it
		later := first.Int(-1 << s.lanes).Shl(steps.Mul(a.Int(s.lanes)))
		return steps.Apply(ssa.SBelow, a.Int(s.count)).Then(later, a.Int(0))
	}
	result := a.Int(0).Sub(first.Apply(ssa.SBelow, limit)).Xor(past(limit))
	if !f.isExact {
		result = result.Xor(past(a.Int(0)))
	}
	if period := s.count * s.lanes; int(period) < a.Lanes {
		line := uint64(1)<<period - 1
		result = result.And(a.Int(line)).Mul(a.Int(a.AllLanes() / line))
	}
	return result, true
}

// steps describe a form that rises by a power of two so many times, every so many lanes, and then repeats.
type steps struct{ logSize, lanes, count uint64 }

func (a *affiner) stepsOf(f form) (s steps, ok bool) {
	pitch, isKnown := f.pitch.Constant()
	size, width := f.stride, uint64(a.patternOf(f).Width())
	switch {
	case int(width) == a.Lanes, isKnown && pitch == 0:
		s = steps{lanes: 1, count: width}
	case isKnown && f.stride == 0:
		size, s = pitch, steps{lanes: width, count: uint64(a.Lanes) / width}
	default:
		return s, false
	}
	s.logSize = uint64(bits.TrailingZeros64(size))
	return s, bits.OnesCount64(size) == 1
}
