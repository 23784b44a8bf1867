package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// isStepped reports whether the interpreter runs an instruction as a step of its own, which it reports itself.
func (in *inst) isStepped() bool { return in.route >= orderedRoute }

// observe emits the calls that the observer is owed before the current instruction.
func (l *lowerer) observe() {
	if l.in.isStepped() {
		return
	}
	if l.hooks&(wave.HookRuns|wave.HookSums) != 0 && (l.index == 0 || changesExec(&l.block.insts[l.index-1].Inst, l.layout)) {
		end := l.in.pc
		for i := l.index; i < len(l.block.insts) && !l.block.insts[i].isStepped(); i++ {
			end = l.block.insts[i].next.pc
			if changesExec(&l.block.insts[i].Inst, l.layout) {
				break
			}
		}
		if l.hooks&wave.HookSums != 0 {
			l.countRun(end)
		}
		if l.hooks&wave.HookRuns != 0 {
			l.flush()
			l.callOut(runsExit)
			l.unit.exits[len(l.unit.exits)-1].end = end
		}
	}
	hooks := l.hooks
	if !l.in.commits {
		hooks &^= wave.HookCoherent
	}
	if hooks.Selects(&l.in.Inst) {
		l.flush()
		l.callOut(beforeExit)
	}
}

func (l *lowerer) callOut(kind exitKind) {
	back := l.out.NewLabel()
	l.out.Exit(l.assistCode(kind, back, back, 0))
	l.out.Bind(back)
}

// singleStep serves an observer that has set [wave.Wave.SingleStep] at an exit.
func (t *Thread) singleStep(w *wave.Wave, x *exit) wave.Stop {
	w.SingleStep = false
	w.Budget += int64(x.refund)
	budget, stop := w.Budget, wave.Running
	if x.kind == beforeExit {
		stop = t.interp.Execute(w, x.inst)
		if stop != wave.Faulted {
			w.Budget--
		}
	}
	if stop == wave.Running {
		stop = t.interp.RunToJump(w)
	}
	t.interpreted += uint64(budget - w.Budget)
	return stop
}
