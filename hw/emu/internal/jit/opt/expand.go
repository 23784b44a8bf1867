package opt

import (
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

const signBit = 1 << 31

// expand applies a lane operation, in terms that every back end has.
func (u *fuser) expand(n *ssa.Node) ssa.Value {
	if !n.Op.IsCompound() {
		return u.Apply(n.Op, n.Imm, n.Args[:]...)
	}
	if simpler := u.Simplify(n); simpler != 0 {
		return simpler
	}
	a, b := n.Args[0], n.Args[1]
	switch n.Op {
	case ssa.Above:
		return u.above(a, b)
	case ssa.Borrow:
		return u.above(b, a)
	case ssa.Carry:
		return u.above(b, u.op(ssa.Add, a, b)) // b is the one that may be a constant
	case ssa.MulHigh:
		return u.mulHigh(ssa.MulWide, a, b)
	case ssa.MulHighSigned:
		return u.mulHigh(ssa.MulWideSigned, a, b)
	case ssa.FloatToInt:
		tooLarge := u.Apply(ssa.FCompare, uint64(ssa.IsGreater|ssa.IsEqual), a, u.Const(math.Float32bits(0x1p31)))
		return u.op(ssa.AndNot, u.isNaN(ssa.FCompare, a), u.op(ssa.Xor, u.op(ssa.TruncateFloat, a), tooLarge))
	case ssa.IsSignalling:
		isQuiet := u.op(ssa.Sar, u.op(ssa.Shl, a, u.Const(9)), u.Const(31))
		return u.op(ssa.AndNot, isQuiet, u.isNaN(ssa.FCompare, a))
	default:
		lacksQuietBit := u.op(ssa.Eq64, u.op(ssa.And, a, u.Const64(1<<51)), u.Const(0))
		return u.op(ssa.And, u.isNaN(ssa.FCompare64, a), lacksQuietBit)
	}
}

func (u *fuser) op(op ssa.Op, args ...ssa.Value) ssa.Value { return u.Apply(op, 0, args...) }

func (u *fuser) isNaN(compare ssa.Op, a ssa.Value) ssa.Value {
	return u.Apply(compare, uint64(ssa.IsUnordered), a, a)
}

func (u *fuser) above(a, b ssa.Value) ssa.Value {
	if max(u.Bits(a), u.Bits(b)) < 32 {
		return u.op(ssa.Greater, a, b)
	}
	sign := u.Const(signBit)
	return u.op(ssa.Greater, u.op(ssa.Xor, a, sign), u.op(ssa.Xor, b, sign))
}

func (u *fuser) mulHigh(multiply ssa.Op, a, b ssa.Value) ssa.Value {
	half := func(zip ssa.Op) ssa.Value { return u.op(multiply, u.op(zip, a, a), u.op(zip, b, b)) }
	return u.op(ssa.Odd, half(ssa.ZipLow), half(ssa.ZipHigh))
}

func (u *fuser) expandAffine(n *ssa.Node) ssa.Value {
	pattern, column, sum := ssa.Pattern(n.Imm), u.row(ssa.LaneIndexRow), u.splat(n.Args[0])
	if width := uint32(pattern.Width()); int(width) < u.Lanes {
		line := u.op(ssa.Shr, column, u.Const(uint32(bits.TrailingZeros32(width))))
		sum = u.op(ssa.Add, sum, u.op(ssa.Mul, line, u.splat(n.Args[1])))
		column = u.op(ssa.And, column, u.Const(width-1))
	} else if pattern.Stride() == 4 {
		return u.op(ssa.Add, sum, u.row(ssa.LaneBytesRow))
	}
	return u.op(ssa.Add, sum, u.op(ssa.Mul, column, u.Const(pattern.Stride())))
}
