// Package interp executes waves one instruction at a time. It is the specification of the emulator: every
// other engine must leave the same bits in registers and memory, and stop at the same instructions.
//
// This package fetches operands, applies EXEC and the modifiers, and moves data. What an arithmetic
// operation computes is in packages alu and matrix.
package interp

//go:generate go run ./internal/page ../../../../docs/instructions.md

import (
	"fmt"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/matrix"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An Interpreter runs waves for one host thread. It keeps nothing of a wave between calls.
type Interpreter struct {
	fault *hw.Fault
	// next is where the wave goes on after the instruction in progress.
	next hw.Addr
	// jumped is set by a jump that may end a turn.
	jumped bool

	code      codeCache
	port      port
	stages    [2]stage // one for each half of a VOPD pair
	matrix    matrix.Unit
	transfer  transfer
	images    *imageUnit // made at the first image instruction
	rewritten isa.Inst   // an instruction whose registers an index has moved
}

// A handler executes an instruction that has passed [Check]. It leaves the PC to its caller.
type handler func(it *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop

// New returns an interpreter with nothing cached.
func New() *Interpreter { return new(Interpreter) }

// Fault is the cause of the last [wave.Faulted].
func (it *Interpreter) Fault() *hw.Fault { return it.fault }

// Port is the way to memory of this thread, ready for a wave.
func (it *Interpreter) Port(w *wave.Wave) *mem.Port {
	w.Env.Bind(&it.port.Port, w)
	return &it.port.Port
}

// Run gives a wave one turn.
func (it *Interpreter) Run(w *wave.Wave) wave.Stop {
	p := it.begin(w)
	for s := p.at(w); ; s = p.after(s, w) {
		if s.ordered {
			return wave.Ordered
		}
		if defers(w, &s.inst) {
			return wave.Deferred
		}
		if stop := it.charge(w, s); stop != wave.Running {
			return stop
		}
	}
}

// RunToJump is Run, but returns [wave.Running] after a jump at which a turn could have ended.
func (it *Interpreter) RunToJump(w *wave.Wave) wave.Stop {
	p := it.begin(w)
	for s := p.at(w); !s.ordered; s = p.after(s, w) {
		if defers(w, &s.inst) {
			return wave.Deferred
		}
		if stop := it.charge(w, s); stop != wave.Running || it.jumped {
			return stop
		}
	}
	return wave.Ordered
}

func defers(w *wave.Wave, in *isa.Inst) bool {
	return w.Loaded&w.Defers != 0 && w.Loaded&w.Defers&wave.StoresTo(in) != 0
}

// Step executes and charges the one instruction at w.PC, even an ordered one.
func (it *Interpreter) Step(w *wave.Wave) wave.Stop { return it.charge(w, it.begin(w).at(w)) }

// Peek gives the instruction at w.PC, which is empty if it cannot be decoded, and whether it is ordered.
func (it *Interpreter) Peek(w *wave.Wave) (in *isa.Inst, ordered bool) {
	s := it.begin(w).at(w)
	return &s.inst, s.ordered
}

// Execute executes in, which lies at w.PC, even if it is ordered. It moves w.PC on unless the instruction
// faults. It calls no observer, and neither charges nor reads Budget, so a jump returns [wave.Running].
func (it *Interpreter) Execute(w *wave.Wave, in *isa.Inst) wave.Stop {
	if fault := Check(&w.Env.Layout, in); fault != nil {
		return it.fail(fault)
	}
	w.Env.Bind(&it.port.Port, w)
	return it.execute(w, in)
}

func (it *Interpreter) begin(w *wave.Wave) *program {
	w.Env.Bind(&it.port.Port, w)
	return it.code.programFor(w.Env)
}

func (it *Interpreter) charge(w *wave.Wave, s *step) wave.Stop {
	if s.refusal != nil {
		return it.fail(s.refusal)
	}
	if w.Env.Hooks != 0 {
		observe(w, &s.inst)
	}
	stop := it.execute(w, &s.inst)
	if stop == wave.Faulted {
		return stop
	}
	w.Budget--
	if it.jumped && w.Budget <= 0 {
		return wave.Yielded
	}
	return stop
}

func observe(w *wave.Wave, in *isa.Inst) {
	hooks := w.Env.Hooks
	if hooks&wave.HookRuns != 0 {
		w.Observer.Runs(w, w.PC, w.PC+hw.Addr(in.Size))
	}
	if hooks&wave.HookSums != 0 {
		w.Observer.Sums(w, w.PC, w.PC+hw.Addr(in.Size), 1, uint64(bits.OnesCount64(w.Exec())))
	}
	if hooks.Selects(in) || hooks&wave.HookBounds != 0 && in.Mem.Space != isa.NoSpace {
		w.Observer.Before(w, in)
	}
}

func (it *Interpreter) execute(w *wave.Wave, in *isa.Inst) wave.Stop {
	it.next = w.PC + hw.Addr(in.Size)
	it.jumped = false
	run := handlers[in.Op]
	if w.Mode&(wave.GPRIndexing|skipVectors) != 0 && w.Env.Target.Gen < isa.RDNA1 {
		run = (*Interpreter).executeInSpecialMode
	}
	stop := run(it, w, in)
	if stop != wave.Faulted {
		w.PC = it.next
	}
	return stop
}

func (it *Interpreter) fail(fault *hw.Fault) wave.Stop {
	it.fault = fault
	return wave.Faulted
}

// outcome is the stop after an operation that may have faulted.
func (it *Interpreter) outcome(fault *hw.Fault) wave.Stop {
	if fault != nil {
		return it.fail(fault)
	}
	return wave.Running
}

// refuse makes a fault that names the instruction.
func refuse(kind error, in *isa.Inst, format string, args ...any) *hw.Fault {
	return &hw.Fault{Kind: kind, Detail: in.Mnemonic() + " " + fmt.Sprintf(format, args...)}
}

func memoryFault(addr hw.Addr, format string, args ...any) *hw.Fault {
	return &hw.Fault{Kind: hw.ErrMemoryFault, Addr: addr, Detail: fmt.Sprintf(format, args...)}
}
