package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// compareRamps decides a compare for all lanes at once, unless the threshold falls among them.
func (l *lowerer) compareRamps() bool {
	x := rampArgs{lowerer: l, inst: &l.in.Inst}
	var sign *ir.Expr
	switch l.in.Op {
	case isa.VCmpU32, isa.VCmpU64:
		sign = ir.Int(0)
	case isa.VCmpI32, isa.VCmpI64:
		sign = ir.Int(uint64(1) << (32*l.in.Src[0].Dwords - 1))
	default:
		return false
	}
	a, b, cond := x.source(0), x.source(1), l.in.Cond&(isa.Less|isa.Equal|isa.Greater)
	if a.isUniform() {
		a, b, cond = b, a, cond&isa.Equal|cond&isa.Less<<2|cond>>2
	}
	a.first, b.first = a.first.Xor(sign), b.first.Xor(sign)
	if l.in.Op == isa.VCmpI32 {
		x.failures = append(x.failures, x.overflows(a, 32))
	}
	holds, mixed := x.outcome(cond, a, b.first)
	if x.failed || !b.isUniform() || !l.prepare(x.inst) {
		return false
	}

	l.flush()
	byLane, done := l.out.NewLabel(), l.out.NewLabel()
	doubts := slices.DeleteFunc(append(x.failures, mixed), isZero)
	for _, doubt := range doubts {
		l.out.JumpIf(doubt, byLane)
	}
	mask := ir.TempA.Expr()
	l.out.Assign(mask.Set(ir.Int(0).Sub(holds)))
	if l.in.Dst.Kind == isa.SGPR {
		l.out.Assign(l.mask(l.in.Dst.Reg).Set(mask))
	}
	if l.in.WritesExec {
		l.out.Assign(l.mask(isa.EXEC).Set(mask))
	}
	if len(doubts) == 0 {
		if l.in.Dst.Kind == isa.SGPR {
			l.afterScalarWrite(l.in.Dst.Reg, l.in.Dst.Dwords)
		}
		return true
	}
	l.out.Jump(done)
	l.out.Bind(byLane)
	l.lowerStraight()
	l.flushFor(l.liveAfter())
	l.out.Bind(done)
	return true
}

// outcome gives a compare's result for the first lane, and whether another lane's differs.
func (x *rampArgs) outcome(cond isa.Cond, a ramp, b *ir.Expr) (holds, mixed *ir.Expr) {
	const all = isa.Less | isa.Equal | isa.Greater
	gap := b.Sub(a.first)
	switch cond {
	case isa.Less:
		holds, mixed = a.first.Compare(ir.Below, b), gap.Sub(ir.Int(1)).Compare(ir.Below, x.spanOf(a))
	case isa.Greater:
		holds, mixed = b.Compare(ir.Below, a.first), gap.Compare(ir.Below, x.spanOf(a))
	case isa.Equal:
		holds, mixed = a.first.Compare(ir.Equal, b), gap.Compare(ir.Below, x.spanOf(a).Add(ir.Int(1)))
	case 0, all:
		x.failed = true
		return gap, gap
	default:
		holds, mixed = x.outcome(cond^all, a, b)
		holds = holds.Zero()
	}
	if a.isUniform() {
		mixed = ir.Int(0)
	}
	return holds, mixed
}
