package front

import (
	"math"

	"github.com/pumice-gpu/pumice/internal/isa"
)

// addMedia adds the operations on the bytes and words of a register.
func (t vectorTable) addMedia() {
	t.ternary(func(a, b, c vec) vec { return distances(a, b, 8).add(c) }, isa.VSadU8)
	t.ternary(func(a, b, c vec) vec { return distances(a, b, 8).shl(16).add(c) }, isa.VSadHiU8)
	t.ternary(func(a, b, c vec) vec { return distances(a, b, 16).add(c) }, isa.VSadU16)
	t.ternary(func(a, b, c vec) vec {
		odd := a.xor(b)
		return a.and(b).add(odd.shr(1).keep(0x7f7f7f7f)).add(odd.and(c).keep(0x01010101))
	}, isa.VLerpU8)

	pack := func(f func(a vec) vec, op isa.Op) {
		t.binary(func(a, b vec) vec { return f(a).keep(0xffff).or(f(b).shl(16)) }, op)
	}
	pack(func(a vec) vec { return a.minUnsigned(a.k(math.MaxUint16)) }, isa.VCvtPkU16U32)
	pack(func(a vec) vec { return a.between(math.MinInt16, math.MaxInt16) }, isa.VCvtPkI16I32)
	t.add(func(x *lanewise) { x.result.low = dotOfHalves(x) }, isa.VDot2F32F16, isa.VDot2accF32F16)
}

func distances(a, b vec, width uint) vec {
	sum := a.k(0)
	for at := uint(0); at < 32; at += width {
		p, q := a.field(at, width, false), b.field(at, width, false)
		sum = sum.add(p.maxUnsigned(q).sub(p.minUnsigned(q)))
	}
	return sum
}
