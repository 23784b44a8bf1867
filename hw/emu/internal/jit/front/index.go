package front

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// The fields of M0 under s_set_gpr_idx_on.
const (
	indexBits       = 0xff
	operandsShift   = 12
	indexesSource   = 1 << operandsShift
	indexesResult   = 8 << operandsShift
	indexedOperands = 15 << operandsShift
)

// isIndexing recognises what compilers emit for an array in vector registers.
func (in *inst) isIndexing() bool {
	switch in.Op {
	case isa.SSetGprIdxOn:
		return in.Src[0].Kind != isa.Special
	case isa.SSetGprIdxOff:
		return true
	case isa.VMovB32, isa.VMovrelsB32, isa.VMovreldB32:
		o, byMode := &in.Src[0], wave.Mode(0)
		if in.Op == isa.VMovB32 {
			byMode = wave.GPRIndexing
		}
		return in.mode&alteredVectors == byMode && in.Dual == nil && in.DPP.Kind == isa.NoDPP && in.Dst.Sel == isa.Dword &&
			o.Sel == isa.Dword && !o.Abs && !o.Neg && (isVector(o) || o.Kind == isa.Const || o.Kind == isa.SGPR && in.Op != isa.VMovrelsB32)
	default:
		return false
	}
}

func (l *lifter) liftIndexing() {
	in, m0, none := l.in, l.sgpr(isa.M0), l.Int(0)
	switch in.Op {
	case isa.VMovrelsB32:
		l.moveIndexed(m0, none)
	case isa.VMovreldB32:
		l.moveIndexed(none, m0)
	case isa.VMovB32:
		index := m0.And(l.Int(indexBits))
		l.moveIndexed(m0.And(l.Int(indexesSource)).Then(index, none), m0.And(l.Int(indexesResult)).Then(index, none))
	case isa.SSetGprIdxOn:
		index, _ := l.scalarSource(&in.Src[0])
		fields := index.And(l.Int(indexBits)).Or(l.Int(uint64(in.Imm) << operandsShift & indexedOperands))
		l.Set(ssa.SGPR(isa.M0, 1), m0.And(m0.Int(^(indexBits | indexedOperands))).Or(fields))
		l.Emit(ssa.SetMode, uint64(in.next.mode))
	default:
		l.Emit(ssa.SetMode, uint64(in.next.mode))
	}
}

func (l *lifter) moveIndexed(sourceIndex, resultIndex ssa.Scalar) {
	if o := &l.in.Src[0]; !isVector(o) {
		value, _ := l.scalarSource(o)
		l.setRow(ssa.DataRow, l.splat(value))
	}
	l.Emit(ssa.MoveIndexed, 0, sourceIndex.Value, resultIndex.Value)
	l.Emit(ssa.Resume, 0)
}
