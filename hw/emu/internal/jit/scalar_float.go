package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// isScalarFloat marks gfx12's scalar float operations whose vector twins have a lowering.
var isScalarFloat = func() (is [isa.NumOps]bool) {
	for op := range isa.NumOps {
		twin, _ := interp.VectorTwin(op)
		is[op] = vectorOps[twin] != nil
	}
	return is
}()

// lowerScalarFloat runs the twin on one host vector, whatever EXEC is.
func (l *lowerer) lowerScalarFloat() bool {
	l.flush()
	x := lanewise{lowerer: l, inst: l.in.Inst}
	x.inst.Op, x.inst.Cond = interp.VectorTwin(l.in.Op)
	x.computeOne()
	if x.declined {
		return false
	}
	isCompare, result := x.inst.Cond != 0, x.result.low
	if isCompare {
		result = x.flags.keep(1)
	}
	value := l.storeTemp(dataTemp, result).Lane(ir.Int(0))
	l.stretch.loop.Uniform = true
	l.flush()
	if isCompare {
		l.out.Assign(l.scc().Set(value))
	} else {
		l.setScalar(&l.in.Dst, value)
	}
	return true
}
