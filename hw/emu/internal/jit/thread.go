package jit

import (
	"math"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// maxHeldUnits is how many units a thread keeps alive before it forgets them all.
const maxHeldUnits = 1024

// noPC is an address at which no wave starts.
const noPC = ^hw.Addr(0)

// A Thread is a [wave.Engine].
type Thread struct {
	compiler    *Compiler
	interp      *interp.Interpreter
	interpreted uint64
	committing  bool

	frame  *frame // made on first use
	filled []uint16
	units  map[uint32]*unit // every one that frame.targets leads to
	last   *unit
	start  target  // the lockstep code of the bound dispatch
	ids    *uint32 // keeps on the heap what frame.batch points to

	// What the frame's caches are valid for.
	env                        *wave.Env
	generation, codeGeneration uint64
}

// NewThread returns an engine that shares the compiler's code.
func (c *Compiler) NewThread() *Thread {
	return &Thread{compiler: c, interp: interp.New(), units: make(map[uint32]*unit)}
}

// Fault is the cause of the last [wave.Faulted]. Only the interpreter ever faults.
func (t *Thread) Fault() *hw.Fault { return t.interp.Fault() }

// Interpreted counts the instructions that did not run as native code.
func (t *Thread) Interpreted() uint64 { return t.interpreted }

// Prepare implements [wave.Engine].
func (t *Thread) Prepare(env *wave.Env, k wave.Kernel) wave.Registers {
	if t.compiler.tiering == Tiered {
		t.compiler.chooseTier(env, k)
	}
	if t.interprets(env) {
		return wave.AllRegisters()
	}
	e, err := t.compiler.find(env, startOf(env, k.Entry, k.Mode))
	if err != nil {
		return wave.AllRegisters()
	}
	inputs := wave.Registers{SGPRs: e.inputs.sgprs, Rows: e.inputs.active}
	if !k.Full {
		inputs.Rows.Merge(&e.inputs.inactive)
	}
	return inputs
}

// CopyRows copies whole rows to a new wave.
func (t *Thread) CopyRows(dst, src []uint32) { t.compiler.host.copyRows(dst, src) }

// Commit executes the ordered operation that a wave stopped at.
func (t *Thread) Commit(w *wave.Wave) wave.Stop {
	if address := t.codeFor(w, true); address != 0 {
		t.committing = true
		stop := t.serve(w, t.call(w, address))
		t.committing = false
		t.frame.runs.report(w)
		return stop
	}
	return t.step(w)
}

// Bind implements [wave.Engine].
func (t *Thread) Bind(env *wave.Env) {
	t.rebind(env)
	clear(t.frame.resumes[:])
}

func (t *Thread) rebind(env *wave.Env) {
	if t.env != env || t.generation != env.Space.Generation() || t.codeGeneration != env.Space.CodeGeneration() {
		t.bind(env)
	}
}

// Run implements [wave.Engine]. Most turns are short, and take one call.
func (t *Thread) Run(w *wave.Wave) wave.Stop {
	code := uint64(wave.Running)
	if resume := &t.frame.resumes[w.Place.Index%maxWaves]; *resume != 0 {
		address := *resume
		*resume = 0
		code = t.call(w, address)
	} else if cached := &t.frame.targets[targetIndex(w.PC)]; cached.pc == w.PC && cached.mode == (point{mode: w.Mode}).tag() {
		code = t.call(w, cached.address)
	}
	stop := wave.Stop(code)
	if code >= firstExitCode || stop == wave.Running {
		stop = t.finishTurn(w, code)
	}
	if w.Env.Hooks&wave.HookSums != 0 {
		t.frame.runs.report(w)
	}
	return stop
}

// finishTurn goes on from an exit of native code.
func (t *Thread) finishTurn(w *wave.Wave, code uint64) wave.Stop {
	for {
		if stop := t.serve(w, code); stop != wave.Running {
			return stop
		}
		address := t.codeFor(w, false)
		if address == 0 {
			return t.interpretTurn(w)
		}
		code = t.call(w, address)
	}
}

func (t *Thread) call(w *wave.Wave, address uintptr) (code uint64) {
	return enter(address, unsafe.Pointer(w), unsafe.Pointer(unsafe.SliceData(w.VGPR)), unsafe.Pointer(t.frame))
}

// codeFor finds the native code at a wave's PC. There is none for an observer of every instruction, for a
// postponed dispatch, or if the host has no memory left for it.
func (t *Thread) codeFor(w *wave.Wave, commits bool) uintptr {
	t.rebind(w.Env)
	at, index := point{pc: w.PC, mode: w.Mode, commits: commits}, targetIndex(w.PC)
	if commits {
		index ^= numTargets / 2
	}
	if cached := &t.frame.targets[index]; cached.pc == at.pc && cached.mode == at.tag() || t.lookUp(at, cached) {
		return cached.address
	}
	return 0
}

// serve deals with the exits of native code, until the turn ends or the code has to be found again.
func (t *Thread) serve(w *wave.Wave, code uint64) wave.Stop {
	for code >= firstExitCode {
		if serial := uint32(code >> 32); t.last == nil || t.last.serial != serial {
			t.last = t.units[serial]
		}
		u := t.last
		x := &u.exits[uint32(code)]
		if x.kind == jumpExit {
			return yieldIfSpent(w)
		}
		resume := x.resume
		w.PC = x.pc
		switch {
		case x.kind == leaveExit:
			t.writeOut(w, x.ramps)
			w.Budget += int64(x.refund)
			return wave.Running
		case x.kind == stepExit:
			w.Budget += int64(x.refund)
			return t.step(w)
		case x.kind == beforeExit:
			w.Observer.Before(w, x.inst)
		case x.kind == runsExit:
			w.Observer.Runs(w, x.pc, x.end)
		case x.kind == sumsExit:
			reportRun(w, x)
		case x.kind == missExit && t.fill(w, x):
			resume = x.retry
		default:
			if stop := t.assist(w, x); stop != wave.Running {
				return stop
			}
		}
		if w.SingleStep {
			return t.singleStep(w, x)
		}
		code = t.call(w, u.base+uintptr(resume))
	}
	return wave.Stop(code)
}

func (t *Thread) assist(w *wave.Wave, x *exit) wave.Stop {
	t.writeOut(w, x.ramps)
	if hooks := w.Env.Hooks; hooks&wave.HookBounds != 0 && x.inst.Mem.Space != isa.NoSpace && !hooks.Selects(x.inst) {
		w.Observer.Before(w, x.inst)
	}
	stop := t.interp.Execute(w, x.inst)
	switch stop {
	case wave.Faulted:
		w.Budget += int64(x.refund)
		return stop
	case wave.Running:
	default:
		w.Budget += int64(x.refund) - 1
	}
	t.interpreted++
	return stop
}

func yieldIfSpent(w *wave.Wave) wave.Stop {
	if w.Budget <= 0 {
		return wave.Yielded
	}
	return wave.Running
}

func (t *Thread) step(w *wave.Wave) wave.Stop {
	budget := w.Budget
	stop := t.interp.Step(w)
	t.interpreted += uint64(budget - w.Budget)
	return stop
}

func (t *Thread) interpretTurn(w *wave.Wave) wave.Stop {
	budget := w.Budget
	stop := t.interp.Run(w)
	t.compiler.isPostponed(w.Env, budget-w.Budget, stop)
	t.interpreted += uint64(budget - w.Budget)
	return stop
}

func (t *Thread) interprets(env *wave.Env) bool {
	return env.Hooks&wave.HookEvery != 0 || t.compiler.isPostponed(env, 0, wave.Running)
}

func (t *Thread) lookUp(at point, cached *target) bool {
	if t.interprets(t.env) {
		return false
	}
	e, err := t.compiler.find(t.env, at)
	if err != nil {
		return false
	}
	if len(t.units) >= maxHeldUnits {
		t.forgetCode()
	}
	t.units[e.unit.serial] = e.unit
	discardFetched()
	*cached = target{pc: at.pc, mode: at.tag(), address: e.address}
	return true
}

func (t *Thread) forgetCode() {
	clear(t.frame.targets[:])
	clear(t.units)
	t.frame.batch.end()
	clear(t.frame.resumes[:])
	t.start.pc = noPC
}

func (t *Thread) bind(env *wave.Env) {
	if t.frame == nil {
		t.frame = new(frame)
		for lane := range t.frame.laneIndex {
			t.frame.laneIndex[lane], t.frame.laneBytes[lane] = uint32(lane), uint32(4*lane)
		}
		for i := range t.frame.ones {
			t.frame.ones[i] = math.MaxUint32
		}
	}
	sameSpace := t.env != nil && t.env.Space == env.Space && t.env.Hooks == env.Hooks
	// What one dispatch's observer has allowed says nothing of another's.
	observed := env.Hooks&wave.HookBounds != 0 && t.env != env
	if !sameSpace || observed || t.generation != env.Space.Generation() {
		for _, index := range t.filled {
			t.frame.windows[index] = window{}
		}
		t.filled = t.filled[:0]
	}
	if !sameSpace || t.codeGeneration != env.Space.CodeGeneration() || keyOf(t.env, point{}) != keyOf(env, point{}) {
		t.forgetCode()
	}
	t.env, t.generation, t.codeGeneration = env, env.Space.Generation(), env.Space.CodeGeneration()
	t.frame.ldsAperture, t.frame.scratchAperture = env.LDSAperture, env.ScratchAperture
	t.frame.scratchBytes = uint64(env.ScratchBytes)
	t.start.pc = noPC
	clear(t.frame.resumes[:])
}
