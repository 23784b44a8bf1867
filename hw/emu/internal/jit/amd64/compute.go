package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"

// instructionOf gives the instruction at the heart of each operation.
var instructionOf = [ir.NumOps]*instruction{
	ir.Add: &vpaddd, ir.Sub: &vpsubd, ir.Mul: &vpmulld,
	ir.And: &vpand, ir.AndNot: &vpandn, ir.Or: &vpor, ir.Xor: &vpxor,
	ir.Shl: &vpsllvd, ir.Shr: &vpsrlvd, ir.Sar: &vpsravd,
	ir.MinSigned: &vpminsd, ir.MaxSigned: &vpmaxsd, ir.MinUnsigned: &vpminud, ir.MaxUnsigned: &vpmaxud,
	ir.Eq: &vpcmpeqd, ir.Greater: &vpcmpgtd,
	ir.ZipLow: &vpunpckldq, ir.ZipHigh: &vpunpckhdq, ir.Even: &vshufps, ir.Odd: &vshufps,
	ir.Add64: &vpaddq, ir.Sub64: &vpsubq, ir.Shl64: &vpsllvq, ir.Shr64: &vpsrlvq,
	ir.Eq64: &vpcmpeqq, ir.Greater64: &vpcmpgtq, ir.MulWide: &vpmuludq, ir.MulWideSigned: &vpmuldq,
	ir.FAdd: &vaddps, ir.FSub: &vsubps, ir.FMul: &vmulps, ir.FDiv: &vdivps, ir.FSqrt: &vsqrtps,
	ir.FMin: &vminps, ir.FMax: &vmaxps, ir.FCompare: &vcmpps, ir.FRound: &vroundps,
	ir.FAdd64: &vaddpd, ir.FSub64: &vsubpd, ir.FMul64: &vmulpd, ir.FDiv64: &vdivpd, ir.FSqrt64: &vsqrtpd,
	ir.FMin64: &vminpd, ir.FMax64: &vmaxpd, ir.FCompare64: &vcmppd, ir.FRound64: &vroundpd,
	ir.IntToFloat: &vcvtdq2ps, ir.FloatToInt: &vcvttps2dq, ir.HalfToFloat: &vcvtph2ps, ir.FloatToHalf: &vcvtps2ph,
	ir.FloatToDouble: &vcvtps2pd, ir.IntToDouble: &vcvtdq2pd, ir.DoubleToFloat: &vcvtpd2ps, ir.DoubleToInt: &vcvttpd2dq,
}

var constantShiftOf = [ir.NumOps]*instruction{
	ir.Shl: &vpslld, ir.Shr: &vpsrld, ir.Sar: &vpsrad, ir.Shl64: &vpsllq, ir.Shr64: &vpsrlq,
}

// predicateOf gives the immediate of vcmpps for each ir.Outcomes.
var predicateOf = [16]byte{0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f}

// Immediates of vshufps.
const (
	pickEven = 0x88
	pickOdd  = 0xdd
)

func (e *emitter) compute(l *ir.Loop, step *ir.Step) {
	al, node := &e.allocator, l.Nodes[step.Index]
	count, isConstant := constantCount(l, &node)
	node.A, node.B, node.C = step.Operands[0], step.Operands[1], step.Operands[2]
	n, in, w := &node, instructionOf[node.Op], e.width()
	if isConstant {
		src := al.InRegister(n.A)
		e.shiftLanes(constantShiftOf[n.Op], w, al.Result(step), src, count)
		return
	}
	switch n.Op {
	case ir.LaneMask:
		e.expand(al.Result(step), e.cursors[bitsCursor].at(int32(n.Imm), step.Copy))
	case ir.Select:
		mask, no := al.InRegister(n.A), al.InRegister(n.C)
		yes := e.anywhere(n.B)
		e.choose(al.Result(step), mask, yes, no)
	case ir.FMA:
		e.multiplyAdd(n, step, &vfmadd132ps, &vfmadd231ps)
	case ir.FMA64:
		e.multiplyAdd(n, step, &vfmadd132pd, &vfmadd231pd)
	case ir.FSqrt, ir.FSqrt64, ir.IntToFloat, ir.FloatToInt:
		src := e.anywhere(n.A)
		e.op2(in, w, al.Result(step), src)
	case ir.FRound, ir.FRound64:
		src := e.anywhere(n.A)
		e.op2(in, w, al.Result(step), src, byte(n.Imm))
	case ir.HalfToFloat, ir.FloatToHalf, ir.FloatToDouble, ir.IntToDouble, ir.DoubleToFloat, ir.DoubleToInt:
		e.resize(n, step)
	default:
		e.binary(n, step)
	}
}

// constantCount recognises a shift whose count can be an immediate.
func constantCount(l *ir.Loop, n *ir.Node) (byte, bool) {
	if constantShiftOf[n.Op] == nil {
		return 0, false
	}
	if count := &l.Nodes[n.B]; n.Op == ir.Shl64 || n.Op == ir.Shr64 {
		return byte(min(count.Imm, 64)), count.Op == ir.Const
	}
	count, ok := l.ConstOf(n.B)
	return byte(min(count, 32)), ok
}

func (e *emitter) binary(n *ir.Node, step *ir.Step) {
	al, in := &e.allocator, instructionOf[n.Op]
	first, second := n.A, n.B
	if n.Op.Commutes() && !al.IsResident(first) && al.IsResident(second) {
		first, second = second, first
	}
	a := al.InRegister(first)
	b := e.anywhere(second)
	dst := al.Result(step)
	switch n.Op {
	case ir.Eq, ir.Greater, ir.Eq64, ir.Greater64:
		e.compare(in, dst, a, b)
	case ir.FCompare, ir.FCompare64:
		e.compare(in, dst, a, b, predicateOf[n.Imm])
	case ir.Even:
		e.op3(in, e.width(), dst, a, b, pickEven)
	case ir.Odd:
		e.op3(in, e.width(), dst, a, b, pickOdd)
	default:
		e.op3(in, e.width(), dst, a, b)
	}
}

// multiplyAdd overwrites an operand that dies, or else a copy. Both forms rank NaNs as A, B, C.
func (e *emitter) multiplyAdd(n *ir.Node, step *ir.Step, intoA, intoC *instruction) {
	al := &e.allocator
	a, c := al.InRegister(n.A), al.InRegister(n.C)
	b := e.anywhere(n.B)
	dst := a
	switch {
	case al.MayOverwrite(step, 2):
		dst = c
		e.op3(intoC, e.width(), c, a, b)
	case al.MayOverwrite(step, 0):
		e.op3(intoA, e.width(), a, c, b)
	default:
		dst = al.Vacancy()
		e.op2(&vmovdqu, e.width(), dst, a.direct())
		e.op3(intoA, e.width(), dst, c, b)
	}
	al.Release(step)
	al.Define(step, dst)
}

// resize converts between lanes of different sizes. The hardware takes the narrow lanes from, or leaves
// them in, the low half of a register, so they are put in the order of a zip on the way.
func (e *emitter) resize(n *ir.Node, step *ir.Step) {
	al, in := &e.allocator, instructionOf[n.Op]
	w, pairs := e.width(), int(e.width()/8)
	a := al.InRegister(n.A)
	switch n.Op {
	case ir.HalfToFloat:
		e.narrow(spare0, a)
		e.op2(in, w, al.Result(step), spare0.direct())
	case ir.FloatToHalf:
		e.op2(in, w, a, spare0.direct(), byte(n.Imm))
		e.op2(&vpmovzxwd, w, al.Result(step), spare0.direct())
	case ir.FloatToDouble, ir.IntToDouble:
		e.orderPairs(spare0, a, func(i int) int { return (2*i + int(n.Imm)) % pairs })
		e.op2(in, w, al.Result(step), spare0.direct())
	default:
		e.op2(in, w, spare0, a.direct())
		e.op2(in, w, spare1, e.anywhere(n.B))
		e.join(spare0, spare1)
		e.orderPairs(al.Result(step), spare0, func(i int) int { return i/2 + i%2*pairs/2 })
	}
}

// orderPairs sets each pair of lanes to the one that from names.
func (e *emitter) orderPairs(dst, src reg, from func(pair int) int) {
	if w := e.width(); w == zmm {
		e.op2(&vmovdqu, w, spare1, e.constant(int(w), func(i int) uint32 { return uint32(2*from(i/2) + i%2) }))
		e.op3(&vpermd, w, dst, spare1, src.direct())
		return
	}
	e.op2(&vpermq, ymm, dst, src.direct(), byte(from(0)|from(1)<<2|from(2)<<4|from(3)<<6))
}
