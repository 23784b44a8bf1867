package front

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// isStepped reports whether an instruction is run as a step of its own, which is charged and reported there.
func (in *inst) isStepped() bool { return in.route >= orderedRoute }

// observe makes the calls that the observer is owed before the current instruction.
func (l *lifter) observe() {
	hooks := l.Hooks
	if hooks == 0 || l.in.isStepped() {
		return
	}
	startsRun := l.index == 0 || changesExec(&l.block.insts[l.index-1].Inst, &l.Layout)
	if startsRun && hooks&wave.HookSums != 0 {
		l.Emit(ssa.CountRun, l.runBytes(), l.exec().Value)
	}
	if startsRun && hooks&wave.HookRuns != 0 {
		l.Emit(ssa.NotifyRun, l.runBytes())
	}
	if !l.in.commits {
		hooks &^= wave.HookCoherent
	}
	if hooks.Selects(&l.in.Inst) {
		l.Emit(ssa.NotifyBefore, 0)
	}
}

// runBytes is the size of the instructions, from the current one on, that execute with one EXEC.
func (l *lifter) runBytes() uint64 {
	end := l.in.pc
	for i := l.index; i < len(l.block.insts) && !l.block.insts[i].isStepped(); i++ {
		end = l.block.insts[i].next.pc
		if changesExec(&l.block.insts[i].Inst, &l.Layout) {
			break
		}
	}
	return uint64(end - l.in.pc)
}
