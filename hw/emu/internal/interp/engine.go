package interp

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// NewEngine returns an interpreter as the scheduler uses it.
func NewEngine() wave.Engine { return &engine{interpreter: New()} }

type engine struct {
	interpreter *Interpreter
	count       uint64
}

func (*engine) Prepare(*wave.Env, wave.Kernel) wave.Registers { return wave.AllRegisters() }

func (*engine) Bind(*wave.Env) {}

func (e *engine) Start(w *wave.Wave, b wave.Batch) (stop wave.Stop, spent int64) {
	copy(w.VGPR, b.IDs)
	return e.Run(w), 0
}

func (e *engine) Run(w *wave.Wave) wave.Stop {
	budget := w.Budget
	stop := e.interpreter.Run(w)
	e.count += uint64(budget - w.Budget)
	return stop
}

func (e *engine) Pass(p *wave.Pass, waves []wave.Wave) int { return p.Each(e, waves) }

func (e *engine) Commit(w *wave.Wave) wave.Stop {
	budget := w.Budget
	stop := e.interpreter.Step(w)
	e.count += uint64(budget - w.Budget)
	return stop
}

func (*engine) CopyRows(dst, src []uint32) { copy(dst, src) }

func (e *engine) Fault() *hw.Fault { return e.interpreter.Fault() }

func (e *engine) Interpreted() uint64 { return e.count }
