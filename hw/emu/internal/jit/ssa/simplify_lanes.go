package ssa

import (
	"math"
	"math/bits"
)

func (b *Builder) simplifyLanes(n *Node) Value {
	x, y := n.Args[0], n.Args[1]
	first, isKnown := b.ConstOf(x)
	switch n.Op {
	case Splat, Spread:
		return b.simplifyBroadcast(n.Op, x)
	case Even, Odd:
		return b.simplifyUnzip(n.Op, x, y)
	case ZipLow, ZipHigh:
		return b.simplifyZip(n.Op, x, y)
	case Select:
		switch {
		case isKnown && int32(first) >= 0, y == n.Args[2]:
			return n.Args[2]
		case isKnown:
			return y
		}
		return 0
	case AndNot:
		if isKnown && first == 0 {
			return y
		}
	case Carry:
		if max(b.Bits(x), b.Bits(y)) < 32 {
			return b.Const(0)
		}
	case MulHigh:
		if b.Bits(x)+b.Bits(y) <= 32 {
			return b.Const(0)
		}
	case IsSignalling:
		if op := b.Nodes[x].Op; op >= FAdd && op <= FMA {
			return b.Const(0)
		}
	case FCompare:
		if isKnown && x == y && Outcomes(n.Imm) == IsUnordered && !math.IsNaN(float64(math.Float32frombits(first))) {
			return b.Const(0)
		}
	default:
	}
	second, hasConstant := b.ConstOf(y)
	if !hasConstant {
		return 0
	}
	if folded, ok := foldLanes(n.Op, first, second); ok && isKnown {
		return b.Const(folded)
	}
	return b.simplifyWithConst(n.Op, x, y, second)
}

func (b *Builder) simplifyBroadcast(op Op, scalar Value) Value {
	k, isKnown := b.IntOf(scalar)
	if all := b.AllLanes(); isKnown && (op == Splat || k&all == 0 || k&all == all) {
		return b.Const(uint32(k))
	}
	return 0
}

func (b *Builder) simplifyUnzip(op Op, x, y Value) Value {
	low, high, half := &b.Nodes[x], &b.Nodes[y], op-Even
	switch {
	case low.Op == ZipLow && high.Op == ZipHigh && low.Args == high.Args:
		return low.Args[half]
	case low.Op == Const && x == y:
		return b.Const(uint32(low.Imm >> (32 * half)))
	}
	return 0
}

func (b *Builder) simplifyZip(op Op, x, y Value) Value {
	low, high := &b.Nodes[x], &b.Nodes[y]
	isUniform := func(n *Node) bool { return n.Op == Const || n.Op == Splat }
	switch {
	case low.Op == Even && high.Op == Odd && low.Args == high.Args:
		return low.Args[op-ZipLow]
	case low.Op == Const && high.Op == Const:
		return b.Const64(high.Imm<<32 | low.Imm&0xffffffff)
	case isUniform(low) && x == y:
		return x
	case isUniform(low) && isUniform(high) && op == ZipHigh:
		return b.Apply(ZipLow, 0, x, y)
	}
	return 0
}

// simplifyWithConst is for an operation whose second operand y is the constant k.
func (b *Builder) simplifyWithConst(op Op, x, y Value, k uint32) Value {
	n := b.Nodes[x]
	switch op {
	case Add, Sub, Or, Xor, Shl, Shr, Sar, Add64, Sub64, Shl64, Shr64:
		switch {
		case k == 0:
			return x
		case op == Shr && k >= uint32(n.Bits.Unsigned):
			return b.Const(0)
		case op == Sar && n.Op == Shl && n.Args[1] == y && k+uint32(b.Nodes[n.Args[0]].Bits.Signed) <= 32:
			return n.Args[0] // the field has its sign already
		}
	case And, Mul, MulWide, MulWideSigned, MulHigh, MulHighSigned, Carry, Borrow:
		switch {
		case k == 0:
			return y
		case op == And && bits.TrailingZeros32(^k) >= int(n.Bits.Unsigned):
			return x
		case op == Mul && bits.OnesCount32(k) == 1:
			return b.Apply(Shl, 0, x, b.Const(uint32(bits.TrailingZeros32(k))))
		}
	default:
	}
	return 0
}

func foldLanes(op Op, x, y uint32) (uint32, bool) {
	switch op {
	case Add:
		return x + y, true
	case Sub:
		return x - y, true
	case And:
		return x & y, true
	case Or:
		return x | y, true
	case Xor:
		return x ^ y, true
	case Shl:
		return x << y, true
	case Shr:
		return x >> y, true
	case Sar:
		return uint32(int32(x) >> y), true
	case Mul:
		return x * y, true
	case AndNot:
		return ^x & y, true
	case Eq:
		return -uint32(truth(x == y)), true
	case Greater:
		return -uint32(truth(int32(x) > int32(y))), true
	default:
		return 0, false
	}
}
