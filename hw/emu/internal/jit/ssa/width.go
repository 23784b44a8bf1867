package ssa

import "math/bits"

// A Width is how many bits are sure to hold a scalar, or each lane of a value, as an unsigned and as a signed number.
type Width struct{ Unsigned, Signed uint8 }

func (b *Builder) widthOf(n *Node) Width {
	full, unsigned, signed := 64, b.scalarBits(n), 64
	if n.Op.IsLanes() {
		full = 32
		unsigned, signed = b.laneBits(n)
	}
	return Width{uint8(min(unsigned, full)), uint8(min(signed, unsigned+1))}
}

// Bits is how many low bits of a value may be set.
func (f *Func) Bits(v Value) int { return int(f.Nodes[v].Bits.Unsigned) }

func (b *Builder) scalarBits(n *Node) int {
	x, y := b.Bits(n.Args[0]), b.Bits(n.Args[1])
	count, isConstant := b.IntOf(n.Args[1])
	switch op := n.Op; {
	case op == Int:
		return bits.Len64(n.Imm)
	case op == Get && Var(n.Imm) == SCC, op.IsComparison():
		return 1
	case op == Get:
		return 32 * Var(n.Imm).Dwords()
	case op == ZeroExtend:
		return 8 * int(n.Imm)
	case op == SAdd:
		return max(x, y) + 1
	case op == SMul:
		return x + y
	case op == SAnd:
		return min(x, y)
	case op == SOr, op == SXor:
		return max(x, y)
	case op == SShl && isConstant:
		return x + int(count%64)
	case op == SShr && isConstant:
		return max(x-int(count%64), 0)
	case op == SShr:
		return x
	case op == SSelect:
		return max(y, b.Bits(n.Args[2]))
	case op == SOnesCount, op == SLeadingZeros, op == STrailingZeros:
		return 7
	case op == ReadLane:
		return 32
	case op == Ballot:
		return b.Lanes
	default:
		return 64
	}
}

func (b *Builder) laneBits(n *Node) (unsigned, signed int) {
	x, y := b.Bits(n.Args[0]), b.Bits(n.Args[1])
	k, isConstant := b.ConstOf(n.Args[1])
	count := int(min(k, 32))
	unsigned, signed = 32, 32
	switch op := n.Op; {
	case op == Const:
		unsigned = bits.Len32(uint32(n.Imm) | uint32(n.Imm>>32))
	case op == Splat:
		unsigned = x
	case op == GetRow && Row(n.Imm) == LaneIndexRow:
		unsigned = 6
	case op == And:
		unsigned = min(x, y)
	case op == Or, op == Xor:
		unsigned = max(x, y)
	case op == Add:
		unsigned = max(x, y) + 1
	case op == Mul:
		unsigned = x + y
	case op == FloatToHalf:
		unsigned = 16
	case op == Shl && isConstant:
		unsigned = x + count
	case op == Shr && isConstant:
		unsigned = max(x-count, 0)
	case op == Sar && isConstant:
		signed = max(int(b.Nodes[n.Args[0]].Bits.Signed)-count, 1)
	}
	return unsigned, signed
}
