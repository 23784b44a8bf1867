package front

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// isScalarFloat marks gfx12's scalar float operations whose vector twins are lifted.
var isScalarFloat = func() (is [isa.NumOps]bool) {
	for op := range isa.NumOps {
		twin, _ := interp.VectorTwin(op)
		is[op] = vectorOps[twin] != nil
	}
	return is
}()

// liftScalarFloat runs the twin on one lane, whatever EXEC is.
func (l *lifter) liftScalarFloat() bool {
	x := lanewise{lifter: l, inst: l.in.Inst}
	x.inst.Op, x.inst.Cond = interp.VectorTwin(l.in.Op)
	x.computeOne()
	if x.declined {
		return false
	}
	isCompare, result := x.inst.Cond != 0, x.result.low
	if isCompare {
		result = x.flags.keep(1)
	}
	l.Emit(ssa.Widen, uint64(ssa.FirstLane))
	l.setRow(ssa.DataRow, result)
	value := l.readLane(ssa.DataRow, l.Int(0))
	if isCompare {
		l.setSCC(value)
	} else {
		l.setScalar(&l.in.Dst, value)
	}
	return true
}
