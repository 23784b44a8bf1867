package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// scalarConstants are the registers that the current block has set to known values.
type scalarConstants struct {
	known  wave.SGPRSet
	values [isa.NumSGPRs]uint32

	uniformMasks wave.SGPRSet // all of their bits are equal
	pairs        wave.SGPRSet // last written along with their neighbour
}

func (l *lowerer) scc() *ir.Expr { return ir.Wave.Field(sccOffset, 4) }

func (l *lowerer) sgpr(r isa.Reg) *ir.Expr {
	if l.constants.known.Has(r) {
		return ir.Int(l.constants.values[r])
	}
	return l.sgprField(r, 1)
}

// sgprHalves reads a pair one register at a time, as it was probably written: a load that spans two
// stores has to wait for both to reach the cache.
func (l *lowerer) sgprHalves(r isa.Reg) *ir.Expr {
	if l.constants.pairs.Has(r) && l.constants.pairs.Has(r+1) {
		return l.sgprField(r, 2)
	}
	return l.sgpr(r + 1).Shl(ir.Int(32)).Or(l.sgpr(r))
}

// scalarSource gives an operand's bits, zero-extended, once no vector work is pending on it.
func (l *lowerer) scalarSource(o *isa.Operand) (*ir.Expr, bool) {
	switch {
	case o.Kind == isa.None:
		return ir.Int(0), true
	case o.Kind == isa.Const && o.Dwords == 2:
		return ir.Int(o.Value), true
	case o.Kind == isa.Const:
		return ir.Int(uint32(o.Value)), true
	case o.Kind == isa.Special:
		return specialSource(o)
	case o.Kind != isa.SGPR:
		return nil, false
	}
	l.settle(o.Reg, o.Dwords)
	switch {
	case o.Dwords == 1:
		return l.sgpr(o.Reg), true
	case l.constants.known.Has(o.Reg) || l.constants.known.Has(o.Reg+1):
		return l.sgprHalves(o.Reg), true
	}
	return l.sgprField(o.Reg, 2), true
}

func specialSource(o *isa.Operand) (*ir.Expr, bool) {
	switch {
	case o.Reg == isa.SharedBase && o.Dwords == 2:
		return ir.Frame.Field(ldsApertureOffset, 8), true
	case o.Reg == isa.PrivateBase && o.Dwords == 2:
		return ir.Frame.Field(scratchApertureOffset, 8), true
	}
	return nil, false
}

// scalarAddress is scalarSource for a pair that arithmetic has made.
func (l *lowerer) scalarAddress(o *isa.Operand) (*ir.Expr, bool) {
	if o.Kind == isa.SGPR && o.Dwords >= 2 {
		l.settle(o.Reg, 2)
		return l.sgprHalves(o.Reg), true
	}
	return l.scalarSource(o)
}

// beforeScalarWrite makes way for a write to scalar registers.
func (l *lowerer) beforeScalarWrite(first isa.Reg, dwords uint8) {
	if first+isa.Reg(dwords) > isa.EXEC {
		l.flush()
		l.surveys = surveyCache{}
	}
	if l.stretch.overlapsPartly(first, dwords, l.maskDwords()) {
		l.flush()
	}
}

// afterScalarWrite forgets what was known of scalar registers.
func (l *lowerer) afterScalarWrite(first isa.Reg, dwords uint8) {
	l.constants.known.Remove(first, int(dwords))
	l.constants.uniformMasks.Remove(first, int(dwords))
	l.constants.pairs.Remove(first, int(dwords))
	l.stretch.forgetScalars(first, dwords, l.maskDwords())
}

// setScalar stores up to 64 bits, along with other assignments.
func (l *lowerer) setScalar(o *isa.Operand, value *ir.Expr, with ...ir.Assignment) {
	if o.Kind != isa.SGPR {
		l.out.Assign(with...)
		return
	}
	l.beforeScalarWrite(o.Reg, o.Dwords)
	needed := l.liveAfter().needs(o.Reg, o.Dwords)
	if needed {
		with = append(with, l.sgprField(o.Reg, o.Dwords).Set(value))
	}
	l.out.Assign(with...)
	l.afterScalarWrite(o.Reg, o.Dwords)
	if value.Op == ir.Literal && !touchesExec(o) {
		l.constants.known.Add(o.Reg, int(o.Dwords))
		for i := range isa.Reg(o.Dwords) {
			l.constants.values[o.Reg+i] = uint32(value.Value >> (32 * i))
		}
	}
}

// scalarArgs are what a scalar operation is made from.
type scalarArgs struct {
	a, b, old, scc *ir.Expr
	bytes          uint8 // of a
	gen            isa.Gen
}

func (l *lowerer) lowerScalar() bool {
	in, op := l.in, &scalarOps[l.in.Op]
	if op.lower == nil || in.Dst.Kind != isa.SGPR && in.Dst.Kind != isa.None && in.Dst.Kind != isa.Null {
		return false
	}
	if l.lowerMaskLogic() {
		return true
	}
	x := scalarArgs{scc: l.scc(), bytes: 4 * max(in.Src[0].Dwords, 1), old: ir.Int(0), gen: l.layout.Target.Gen}
	read := l.scalarSource
	if op.flags&isArithmetic != 0 {
		read = l.scalarAddress
	}
	var okA, okB bool
	x.a, okA = read(&in.Src[0])
	x.b, okB = read(&in.Src[1])
	if !okA || !okB {
		return false
	}
	if op.flags&readsDst != 0 && in.Dst.Kind == isa.SGPR {
		x.old, _ = l.scalarSource(&in.Dst)
	}
	if in.Op == isa.SGetpcB64 {
		x.a = ir.Int(l.nextPC())
	}
	if op.flags&writesExec != 0 {
		return l.saveExec(op, x)
	}
	result, scc := op.lower(x)
	if result == nil {
		return false
	}
	var with []ir.Assignment
	if scc != nil && l.liveAfter().scc {
		with = append(with, l.scc().Set(scc))
	}
	l.setScalar(&in.Dst, result, with...)
	return true
}

// saveExec lowers an operation that combines its source with EXEC, and keeps the old EXEC.
func (l *lowerer) saveExec(op *scalarOp, x scalarArgs) bool {
	dst := &l.in.Dst
	if touchesExec(dst) || 8*int(x.bytes) != l.layout.Lanes {
		return false
	}
	l.beforeScalarWrite(isa.EXEC, 2)
	x.b = l.mask(isa.EXEC)
	result, scc := op.lower(x)
	with := []ir.Assignment{x.b.Set(result)}
	if l.liveAfter().scc {
		with = append(with, l.scc().Set(scc))
	}
	l.setScalar(dst, x.b, with...)
	l.afterScalarWrite(isa.EXEC, 2)
	return true
}

// lowerScalarLoad does not end a stretch, whose scalar inputs have been copied.
func (l *lowerer) lowerScalarLoad() bool {
	in := l.in
	if in.Op != isa.Load || in.Mem.Space != isa.Scalar || in.Dst.Kind != isa.SGPR {
		return false
	}
	base, okBase := l.scalarAddress(&in.Src[isa.SrcBase])
	offset, okOffset := l.scalarSource(&in.Src[isa.SrcOffset])
	if !okBase || !okOffset {
		return false
	}
	l.beforeScalarWrite(in.Dst.Reg, in.Dst.Dwords)
	done := l.out.NewLabel()
	aligned := ir.Int(-int(min(in.Mem.Bytes, 4)))
	address := base.And(aligned).Add(offset.And(aligned)).Add(ir.Int(in.Mem.Offset).And(aligned))
	l.translate(access{lowest: address, extent: ir.Int(int(in.Mem.Bytes)), done: done})
	for i := uint8(0); i < in.Dst.Dwords; i += 2 {
		if r, dwords := in.Dst.Reg+isa.Reg(i), min(in.Dst.Dwords-i, 2); l.liveAfter().needs(r, dwords) {
			value := ir.Host.Field(4*int32(i), min(4*dwords, in.Mem.Bytes))
			value.Signed = in.Mem.Signed
			l.out.Assign(l.sgprField(r, dwords).Set(value))
		}
	}
	l.out.Bind(done)
	l.afterScalarWrite(in.Dst.Reg, in.Dst.Dwords)
	l.constants.pairs.Add(in.Dst.Reg, int(in.Dst.Dwords&^1))
	return true
}
