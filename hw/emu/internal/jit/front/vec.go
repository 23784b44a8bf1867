package front

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"

// A vec is a lane value of the current instruction. Its methods build on it.
type vec struct {
	builder *ssa.Builder
	value   ssa.Value
}

const (
	allOnes = ^uint32(0)
	signBit = uint32(1) << 31
)

// apply is an operation with an immediate, whose first argument is a.
func (a vec) apply(op ssa.Op, imm uint64, b, c vec) vec {
	return vec{a.builder, a.builder.Apply(op, imm, a.value, b.value, c.value)}
}

func (a vec) unary(op ssa.Op) vec                 { return a.apply(op, 0, vec{}, vec{}) }
func (a vec) unaryWith(op ssa.Op, imm uint64) vec { return a.apply(op, imm, vec{}, vec{}) }
func (a vec) with(op ssa.Op, b vec) vec           { return a.apply(op, 0, b, vec{}) }
func (a vec) k(c uint32) vec                      { return vec{a.builder, a.builder.Const(c)} }
func (a vec) k64(c uint64) vec                    { return vec{a.builder, a.builder.Const64(c)} }
func (a vec) constant() (uint32, bool)            { return a.builder.ConstOf(a.value) }
func (a vec) add(b vec) vec                       { return a.with(ssa.Add, b) }
func (a vec) sub(b vec) vec                       { return a.with(ssa.Sub, b) }
func (a vec) mul(b vec) vec                       { return a.with(ssa.Mul, b) }
func (a vec) and(b vec) vec                       { return a.with(ssa.And, b) }
func (a vec) andNot(b vec) vec                    { return b.with(ssa.AndNot, a) }
func (a vec) or(b vec) vec                        { return a.with(ssa.Or, b) }
func (a vec) xor(b vec) vec                       { return a.with(ssa.Xor, b) }
func (a vec) not() vec                            { return a.xor(a.k(allOnes)) }
func (a vec) keep(bits uint32) vec                { return a.and(a.k(bits)) }
func (a vec) shl(n uint32) vec                    { return a.with(ssa.Shl, a.k(n)) }
func (a vec) shr(n uint32) vec                    { return a.with(ssa.Shr, a.k(n)) }
func (a vec) sar(n uint32) vec                    { return a.with(ssa.Sar, a.k(n)) }
func (a vec) equals(b vec) vec                    { return a.with(ssa.Eq, b) }
func (a vec) is(c uint32) vec                     { return a.equals(a.k(c)) }
func (a vec) greater(b vec) vec                   { return a.with(ssa.Greater, b) }
func (a vec) above(b vec) vec                     { return a.with(ssa.Above, b) }
func (a vec) minSigned(b vec) vec                 { return a.with(ssa.MinSigned, b) }
func (a vec) maxSigned(b vec) vec                 { return a.with(ssa.MaxSigned, b) }
func (a vec) minUnsigned(b vec) vec               { return a.with(ssa.MinUnsigned, b) }
func (a vec) maxUnsigned(b vec) vec               { return a.with(ssa.MaxUnsigned, b) }
func (a vec) between(lo, hi int32) vec {
	return a.maxSigned(a.k(uint32(lo))).minSigned(a.k(uint32(hi)))
}

// then is yes where the top bit of a is set, and otherwise no.
func (a vec) then(yes, no vec) vec { return a.apply(ssa.Select, 0, yes, no) }

// field extracts bits, and extends them.
func (a vec) field(shift, width uint, signed bool) vec {
	switch {
	case signed:
		return a.shl(uint32(32 - shift - width)).sar(uint32(32 - width))
	case shift+width == 32:
		return a.shr(uint32(shift))
	}
	return a.shr(uint32(shift)).keep(1<<width - 1)
}

// A wide is a 64-bit value as two rows hold it.
type wide struct{ low, high vec }

// A zipped is a 64-bit value in 64-bit lanes.
type zipped [2]vec

func (a wide) zip() zipped {
	return zipped{a.low.with(ssa.ZipLow, a.high), a.low.with(ssa.ZipHigh, a.high)}
}

func (z zipped) unzip() wide { return wide{z[0].with(ssa.Even, z[1]), z[0].with(ssa.Odd, z[1])} }

func (z zipped) with(op ssa.Op, b zipped) zipped {
	return zipped{z[0].with(op, b[0]), z[1].with(op, b[1])}
}

func (a vec) extended() wide { return wide{a, a.k(0)} }

// product is all 64 bits of a times b.
func (a vec) product(b vec, signed bool) wide {
	if signed {
		return wide{a.mul(b), a.with(ssa.MulHighSigned, b)}
	}
	return wide{a.mul(b), a.with(ssa.MulHigh, b)}
}

func (a wide) add(b wide) wide {
	return wide{a.low.add(b.low), a.high.add(b.high).sub(a.low.with(ssa.Carry, b.low))}
}

// shift applies Shl, Shr or Sar by a count below 64.
func (a wide) shift(op ssa.Op, count vec) wide {
	n, isConstant := count.constant()
	switch {
	case isConstant && op == ssa.Shl && n < 32:
		return wide{a.low.shl(n), a.high.shl(n).or(a.low.shr(32 - n))}
	case isConstant && op == ssa.Shl:
		return wide{count.k(0), a.low.shl(n - 32)}
	case isConstant && n < 32:
		return wide{a.low.shr(n).or(a.high.shl(32 - n)), a.high.with(op, count)}
	case isConstant:
		return wide{a.high.with(op, count.k(n-32)), a.high.with(op, count.k(32))}
	case op == ssa.Shl:
		return a.zip().with(ssa.Shl64, count.extended().zip()).unzip()
	case op == ssa.Shr:
		return a.zip().with(ssa.Shr64, count.extended().zip()).unzip()
	}
	sign := a.high.sar(31)
	shifted := wide{a.low.xor(sign), a.high.xor(sign)}.shift(ssa.Shr, count)
	return wide{shifted.low.xor(sign), shifted.high.xor(sign)}
}
