package trap

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// An Engine interprets waves that a debugger can see, so that every register holds its value after every instruction.
// A wave that must enter the handler stops as [wave.Faulted].
type Engine struct {
	interpreter *interp.Interpreter
	settings    *Settings
	states      []State
	fault       *hw.Fault
	count       uint64
}

// NewEngine is for one host thread.
func NewEngine() *Engine { return &Engine{interpreter: interp.New()} }

// Serve comes before the turns of a workgroup, whose states are by the index of the wave.
func (e *Engine) Serve(settings *Settings, states []State) { e.settings, e.states = settings, states }

// errAfterInstruction stands for a trap that is no fault: a step, or a watchpoint.
var errAfterInstruction = &hw.Fault{Kind: hw.ErrTrap, Detail: "a debugger has set the wave to trap after an instruction"}

// Prepare is part of [wave.Engine], as are the methods below.
func (*Engine) Prepare(*wave.Env, wave.Kernel) wave.Registers { return wave.AllRegisters() }

// Bind has nothing to do.
func (*Engine) Bind(*wave.Env) {}

// Start also applies the debugger's settings for new waves.
func (e *Engine) Start(w *wave.Wave, b wave.Batch) (stop wave.Stop, spent int64) {
	copy(w.VGPR, b.IDs)
	d, l, s := e.settings.Debugger, &layouts[w.Env.Target.Gen], &e.states[w.Place.Index]
	if d == nil {
		return e.Run(w), 0
	}
	if d.NewWavesWatch {
		s.Enabled |= l.watching
	}
	switch d.LaunchMode {
	case kfd.LaunchHalted:
		s.Status |= l.halt
	case kfd.LaunchStepping:
		s.Enabled |= l.stepping
	}
	return e.Run(w), 0
}

// Run may also stop with [wave.Halted].
func (e *Engine) Run(w *wave.Wave) wave.Stop {
	l, s := &layouts[w.Env.Target.Gen], &e.states[w.Place.Index]
	for s.Status&l.halt == 0 {
		if s.isDue(l) {
			e.fault = errAfterInstruction
			return wave.Faulted
		}
		in, ordered := e.interpreter.Peek(w)
		switch {
		case ordered:
			return wave.Ordered
		case w.Loaded&w.Defers&wave.StoresTo(in) != 0:
			return wave.Deferred
		}
		if stop := e.step(w, in); stop != wave.Running {
			return stop
		}
	}
	return wave.Halted
}

// isDue reports whether the last instruction has left a trap to be taken.
func (s *State) isDue(l *layout) bool {
	if s.stepped && s.Enabled&l.stepping != 0 {
		s.Causes |= l.step
		return true
	}
	return s.stepped && s.Enabled&l.watching != 0 && s.Causes&l.anyWatch() != 0
}

func (e *Engine) step(w *wave.Wave, in *isa.Inst) wave.Stop {
	d, l, s := e.settings.Debugger, &layouts[w.Env.Target.Gen], &e.states[w.Place.Index]
	var watched uint32
	switch {
	case d == nil:
	case in.Op == isa.STrap && uint8(in.Imm) == debugTrap: // which the interpreter would pass over
		e.fault = &hw.Fault{Kind: hw.ErrTrap, Detail: "s_trap 3"}
		return wave.Faulted
	case in.Op == isa.SSethalt && in.Imm&1 != 0:
		w.PC += hw.Addr(in.Size)
		s.Status |= l.halt
		return wave.Running
	case d.Watches != [4]*Watch{} && in.Mem.Space != isa.NoSpace && interp.Check(&w.Env.Layout, in) == nil:
		watched = d.watchedBy(w, in, l)
	}
	stop := e.interpreter.Step(w)
	if stop == wave.Faulted {
		e.fault = e.interpreter.Fault()
		return stop
	}
	e.count++
	s.Causes |= watched
	s.stepped = watched != 0 || s.Enabled&l.stepping != 0
	return stop
}

// watchedBy gives the causes of the watchpoints that an instruction is about to meet.
func (d *Debugger) watchedBy(w *wave.Wave, in *isa.Inst, l *layout) (causes uint32) {
	interp.Locate(w, in, func(t interp.Touch) {
		for i, watch := range d.Watches {
			if watch.matches(t) {
				causes |= l.watches[i]
			}
		}
	})
	return causes
}

// Pass gives turns one by one.
func (e *Engine) Pass(p *wave.Pass, waves []wave.Wave) int { return p.Each(e, waves) }

// Commit executes an ordered operation.
func (e *Engine) Commit(w *wave.Wave) wave.Stop {
	in, _ := e.interpreter.Peek(w)
	return e.step(w, in)
}

// CopyRows copies.
func (*Engine) CopyRows(dst, src []uint32) { copy(dst, src) }

// Fault is the cause of the last [wave.Faulted].
func (e *Engine) Fault() *hw.Fault { return e.fault }

// Interpreted counts the kernel's instructions, and not the handler's.
func (e *Engine) Interpreted() uint64 { return e.count }
