package arm64

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// Arm's arithmetic gives a NaN in the same lanes as the layer's, but another one: its default is positive, a signalling
// operand goes before a quiet one, and a multiply-add looks at its addend first.
//
// Correcting each result takes about ten instructions. So a loop first runs without that, and only watches the results whose
// bits matter. If one is a NaN, a version that corrects takes over, before anything has been stored.

// A format is f32 or f64.
type format struct {
	lanes                opcode // added to an operation on f32
	quietBit, defaultNaN uint64 // repeated
}

var (
	single = format{0, 0x00400000_00400000, 0xffc00000_ffc00000}
	double = format{doubleLanes, 0x00080000_00000000, 0xfff80000_00000000}
)

// formatOf gives the format of a floating-point operation's operands, and its twin for f32.
func formatOf(op ssa.Op) (format, ssa.Op) {
	if op >= ssa.FAdd64 && op <= ssa.FRound64 {
		return double, op - ssa.FAdd64 + ssa.FAdd
	}
	return single, op
}

// isArithmetic reports whether an operation can give another NaN than it should. Each gives a NaN if it is given one.
func isArithmetic(op ssa.Op) bool {
	_, op = formatOf(op)
	return op >= ssa.FAdd && op <= ssa.FMA
}

// chooseNaN leaves in spare0 the NaN that an operation on these operands gives, if it gives one.
func (e *emitter) chooseNaN(f format, operands ...reg) {
	e.fill(spare0, f.defaultNaN)
	for _, operand := range slices.Backward(operands) {
		e.op3(fcmeq|f.lanes, spare1, operand, operand)
		e.op3(bif, spare0, operand, spare1)
	}
	e.fill(spare1, f.quietBit)
	e.op3(vorr, spare0, spare0, spare1)
}

// replaceNaN gives spare0 to the lanes of a result that are NaN.
func (e *emitter) replaceNaN(f format, result reg) {
	e.op3(fcmeq|f.lanes, spare1, result, result)
	e.op3(bif, result, spare0, spare1)
}

// findWatched marks the results of a planned body whose bits matter even for a NaN. It gives their formats.
func (e *emitter) findWatched(l *lir.Loop) (formats []format) {
	for _, step := range e.allocator.Steps[e.allocator.Prelude:] {
		for _, v := range step.Operands {
			source := l.Nodes[v].Op
			if !isArithmetic(source) || l.IsInvariant(v) {
				continue
			}
			f, _ := formatOf(source)
			if step.Kind == lir.Compute && takesAnyNaN(l.Nodes[step.Index].Op, f) {
				continue
			}
			e.traits[v].isWatched = true
			if !slices.Contains(formats, f) {
				formats = append(formats, f)
			}
		}
	}
	return formats
}

// takesAnyNaN reports whether an operation treats all NaNs of a format alike, but for which NaN it gives.
func takesAnyNaN(op ssa.Op, f format) bool {
	own, twin := formatOf(op)
	return own == f && (isArithmetic(op) || twin == ssa.FCompare)
}

// A watch is a register that becomes NaN in any lane in which a watched result is.
type watch struct {
	format
	reg reg
}

func (e *emitter) watch(p *pass, f format, result reg) {
	for _, w := range p.watches {
		if w.format == f {
			e.op3(fmax|f.lanes, w.reg, w.reg, result)
		}
	}
}

// leaveIfNaN jumps to the version that corrects, if a watch has seen a NaN.
func (e *emitter) leaveIfNaN(p *pass) {
	for _, w := range p.watches {
		e.op3(fcmeq|w.lanes, spare0, w.reg, w.reg)
		e.op2(uminv, spare0, spare0)
		e.op2(fmovFromS, loopScratch, spare0)
		e.jumpIfZero(loopScratch, p.correcting)
	}
}
