package jit

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A ramp is a value that goes up by a stride from each lane to the next. If the wave covers several lines of its
// workgroup, it starts again on each, a pitch further on.
//
// One of 32 bits may wrap, and the high halves of its parts mean nothing, unless it is exact. One of 64 bits is exact
// if all lanes share its high half.
type ramp struct {
	first, pitch *ir.Expr
	stride       uint64
	exact        bool
}

// maxStride keeps all of a wave's strides well within 32 bits.
const maxStride = 1 << 20

func uniform(value *ir.Expr) ramp { return ramp{first: value, pitch: ir.Int(0)} }

func (a ramp) isUniform() bool { return a.stride == 0 && a.pitch.Is(0) }

// isModest reports whether what is known of a ramp keeps it rising, and slowly.
func (a ramp) isModest() bool {
	return a.stride <= maxStride && (a.pitch.Op != ir.Literal || a.pitch.Value <= maxStride)
}

// steadyBits is how many low bits are sure to be the same in every lane.
func (a ramp) steadyBits() uint64 {
	if a.pitch.Op != ir.Literal {
		return 0
	}
	return uint64(bits.TrailingZeros32(uint32(a.stride | a.pitch.Value)))
}

func (a ramp) plus(b ramp) ramp {
	return ramp{first: a.first.Add(b.first), pitch: a.pitch.Add(b.pitch), stride: a.stride + b.stride}
}

// spanOf is the distance from a ramp's first lane to its last.
func (l *lowerer) spanOf(r ramp) *ir.Expr {
	width := l.lockstep.width
	return r.pitch.Low(4).Mul(ir.Int(l.layout.Lanes/width - 1)).Add(ir.Int(r.stride * uint64(width-1)))
}

func (l *lowerer) linesOf(r ramp) ir.Lines {
	lines := ir.Lines{Width: l.lockstep.width, Stride: int32(r.stride), Pitch: r.pitch}
	if r.pitch.Is(r.stride * uint64(lines.Width)) {
		lines.Width = l.layout.Lanes
	}
	return lines
}

// rampArgs works out one instruction on ramps. It emits nothing, since it may yet fail.
type rampArgs struct {
	*lowerer
	inst     *isa.Inst
	failed   bool
	failures []*ir.Expr // of its assumptions, at run time

	result ramp
	carry  bool // bit 32 of the result is the carry
}

func (x *rampArgs) need(condition bool) { x.failed = x.failed || !condition }

// overflows is not zero if some lane of a ramp carries out of so many low bits.
func (x *rampArgs) overflows(r ramp, bits uint64) *ir.Expr {
	if r.isUniform() {
		return ir.Int(0)
	}
	low, span := r.first.Low(4), x.spanOf(r)
	if bits < 32 {
		low = r.first.And(ir.Int(uint64(1)<<bits - 1))
	}
	if low.Op != ir.Literal && span.Op == ir.Literal && span.Value < 1<<bits {
		return low.Compare(ir.NotBelow, ir.Int(uint64(1)<<bits-span.Value))
	}
	return low.Add(span).Shr(ir.Int(bits))
}

func (x *rampArgs) assumeWithin(r ramp, bits uint64) {
	if !r.exact || bits < 32 {
		x.failures = append(x.failures, x.overflows(r, bits))
	}
}

// unsigned and signed extend a 32-bit ramp.
func (x *rampArgs) unsigned(r ramp) ramp {
	x.assumeWithin(r, 32)
	return ramp{r.first.Low(4), r.pitch.Low(4), r.stride, true}
}

func (x *rampArgs) signed(r ramp) ramp {
	x.assumeWithin(r, 31)
	return ramp{r.first.Sign(4), r.pitch.Low(4), r.stride, true}
}

func (x *rampArgs) dword(index, part int) ramp {
	o := &x.inst.Src[index]
	x.need(o.Sel == isa.Dword && !o.Abs && !o.Neg)
	switch {
	case isVector(o) && x.lockstep.known.Has(x.layout.RowOf(o)+part):
		return x.lockstep.rows[x.layout.RowOf(o)+part].ramp
	case o.Kind == isa.SGPR && !x.stretch.isPending(o.Reg+isa.Reg(part), 1, x.maskDwords()):
		return uniform(x.sgpr(o.Reg + isa.Reg(part)))
	case o.Kind == isa.Const:
		return uniform(ir.Int(uint32(o.Value >> (32 * part))))
	}
	x.failed = true
	return uniform(ir.Int(0))
}

func (x *rampArgs) low(index int) ramp { return x.dword(index, 0) }

// source extends all of an operand to 64 bits.
func (x *rampArgs) source(index int) ramp {
	r := x.unsigned(x.low(index))
	if x.inst.Src[index].Dwords == 2 {
		high := x.dword(index, 1)
		x.need(high.isUniform())
		r.first = high.first.Shl(ir.Int(32)).Or(r.first)
	}
	return r
}

// minus may give a ramp that is not modest.
func (x *rampArgs) minus(a, b ramp) ramp {
	x.need(b.pitch.Op == ir.Literal)
	return ramp{first: a.first.Sub(b.first), pitch: a.pitch.Sub(b.pitch), stride: a.stride - b.stride}
}

func (x *rampArgs) times(a, b ramp) ramp {
	if a.isUniform() {
		a, b = b, a
	}
	x.need(b.isUniform() && (a.stride == 0 || b.first.Op == ir.Literal && b.first.Value <= maxStride))
	return ramp{first: a.first.Mul(b.first), pitch: a.pitch.Mul(b.first), stride: a.stride * b.first.Value}
}

func (x *rampArgs) shiftLeft(a, by ramp, limit int) ramp {
	count := by.first.And(ir.Int(limit))
	x.need(by.isUniform() && (a.isUniform() || count.Op == ir.Literal && count.Value < 32))
	r := uniform(a.first.Shl(count))
	if !a.isUniform() {
		r.pitch = a.pitch.Shl(count)
		r.stride = a.stride << count.Value
	}
	return r
}

// split parts a ramp at a bit. It assumes that no lane carries past that, if they usually do not, and gives what
// varies below the bit and the pitch above it.
func (x *rampArgs) split(a ramp, bit *ir.Expr) (below ramp, above *ir.Expr) {
	const usual, usualForAnyPitch = 8, 24
	below, above = a, ir.Int(0)
	if a.isUniform() {
		return below, above
	}
	at := min(bit.Value, 32)
	if a.pitch.Op == ir.Literal && a.pitch.Value%(1<<at) == 0 {
		below.pitch, above = ir.Int(0), a.pitch
	}
	span := x.spanOf(below)
	x.need(bit.Op == ir.Literal)
	x.need(below.isUniform() || at >= usual && (span.Op == ir.Literal && span.Value < 1<<at || span.Op != ir.Literal && at >= usualForAnyPitch))
	x.assumeWithin(below, at)
	return below, above
}

func (x *rampArgs) shiftRight(a, by ramp, signed bool) ramp {
	count := by.first.And(ir.Int(31))
	x.need(by.isUniform())
	_, above := x.split(a, count)
	r, bits := uniform(a.first.Low(4).Shr(count)), uint64(32)
	if signed {
		r.first = a.first.Sign(4).Sar(count)
		bits = 31
	}
	if !above.Is(0) {
		x.assumeWithin(a, bits)
		r.pitch = above.Low(4).Shr(count)
	}
	return r
}

func (x *rampArgs) and(a, b ramp) ramp {
	if a.isUniform() {
		a, b = b, a
	}
	mask := b.first.Low(4)
	x.need(a.isUniform() || b.isUniform() && mask.Op == ir.Literal && mask.Value&(mask.Value+1) == 0)
	below, _ := x.split(a, mask.Count(ir.OnesCount))
	return ramp{a.first.And(mask), below.pitch.Low(4), a.stride, true}
}

// or is an addition where the bits of one side all lie below those of the other.
func (x *rampArgs) or(a, b ramp) ramp {
	if a.isUniform() || !b.isUniform() && a.steadyBits() < b.steadyBits() {
		a, b = b, a
	}
	switch other, steady := b.first.Low(4), uint64(1)<<a.steadyBits(); {
	case a.isUniform(), b.isUniform() && other.Op == ir.Literal && other.Value < steady:
	case b.isUniform():
		below := other.Not().And(other.Sub(ir.Int(1)))
		x.failures = append(x.failures, below.Compare(ir.Below, a.first.Low(4).Add(x.spanOf(a))))
	default:
		span := x.spanOf(b)
		x.need(span.Op == ir.Literal && span.Value < steady)
		x.failures = append(x.failures, a.first.And(ir.Int(steady-1)), other.Add(span).Shr(ir.Int(a.steadyBits())))
	}
	r := a.plus(b)
	r.first = a.first.Or(b.first)
	return r
}
