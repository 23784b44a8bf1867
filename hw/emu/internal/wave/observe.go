package wave

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Hooks choose what an [Observer] is told. Code is compiled for its hooks, so those not chosen cost nothing.
type Hooks uint16

// The hooks.
const (
	// HookMemory calls Before for scalar memory, vector memory and data-share instructions, cache
	// operations among them.
	HookMemory Hooks = 1 << iota
	// HookEvery calls Before for every instruction, with all registers up to date.
	HookEvery
	// HookRuns calls Runs.
	HookRuns
	// HookBounds calls Allowed, and Before for any memory instruction that is not sure to stay within
	// what that returns, or within the wave's LDS or scratch memory. It may call Before for others too.
	HookBounds
	// HookSums calls Sums. It costs far less than HookRuns.
	HookSums
	// HookCoherent calls Before for atomics, and for loads and stores of agent or system scope, outside LDS and scratch.
	// Those are ordered, so it costs other code nothing.
	HookCoherent
	// HookWaves calls Started and Released. Waves then start one at a time.
	HookWaves
	// HookRegisters calls nothing. Between turns every register then holds its value, even one that will not be read.
	HookRegisters
)

// Selects reports whether the hooks always call Before for an instruction.
func (h Hooks) Selects(in *isa.Inst) bool {
	switch in.Unit {
	case isa.ScalarMemory, isa.VectorMemory, isa.DataShare:
		return h&(HookEvery|HookMemory) != 0 || h&HookCoherent != 0 && isCoherent(in)
	default:
		return h&HookEvery != 0 || h&HookMemory != 0 && UsesClusterBarrier(in)
	}
}

func isCoherent(in *isa.Inst) bool {
	if space := in.Mem.Space; space == isa.NoSpace || space == isa.LDS || space == isa.Scratch || space == isa.ScalarScratch {
		return false
	}
	return in.Mem.Scope >= isa.AgentScope || in.Mem.Atomic != isa.NoAtomic
}

// An Observer follows the waves of one workgroup. One thread calls it at a time, in the order of execution,
// but other workgroups' observers run alongside. It must not change a wave, apart from [Wave.SingleStep].
type Observer interface {
	// Started follows the start of a wave, which w.Place.Index names. It may reuse the memory of one that has ended.
	Started(w *Wave)
	// Runs says that the instructions from one address up to another are about to run once, with the wave's
	// present EXEC. Engines cut these runs differently; only the sums agree, and only if nothing faults.
	// The registers that will be read hold their values.
	Runs(w *Wave, from, to hw.Addr)
	// Sums says, by the end of a turn, that the instructions from one address up to another ran so many times in
	// it, with so many active lanes in all. Engines cut these runs differently too.
	Sums(w *Wave, from, to hw.Addr, times, lanes uint64)
	// Before comes before the instruction at w.PC; for an ordered one, in the commit phase. EXEC, M0 and the
	// active lanes of the registers that the instruction reads hold their values.
	Before(w *Wave, in *isa.Inst)
	// Allowed is the range around an address that accesses may use unobserved, until [mem.Space.Revoke].
	// It must be the same for all workgroups.
	Allowed(addr hw.Addr, write bool) (start hw.Addr, size uint64)
	// Released says that the waves at the barrier may go on.
	Released()
	// End comes last, also if the dispatch is stopped.
	End()
}

// NopObserver ignores every event. An observer embeds it for those that its hooks do not ask for.
type NopObserver struct{}

// Started implements [Observer].
func (NopObserver) Started(*Wave) {}

// Runs implements [Observer].
func (NopObserver) Runs(*Wave, hw.Addr, hw.Addr) {}

// Sums implements [Observer].
func (NopObserver) Sums(*Wave, hw.Addr, hw.Addr, uint64, uint64) {}

// Before implements [Observer].
func (NopObserver) Before(*Wave, *isa.Inst) {}

// Allowed implements [Observer], and allows nothing.
func (NopObserver) Allowed(addr hw.Addr, _ bool) (start hw.Addr, size uint64) { return addr, 0 }

// Released implements [Observer].
func (NopObserver) Released() {}

// End implements [Observer].
func (NopObserver) End() {}

// A GroupID names a workgroup of a dispatch.
type GroupID struct {
	ID      [3]uint32
	Ordinal uint64 // counts workgroups along x, then y, then z
	Waves   int
}
