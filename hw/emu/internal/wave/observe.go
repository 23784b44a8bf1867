package wave

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Hooks choose what an [Observer] is told. Code is compiled for its hooks, so those not chosen cost nothing.
type Hooks uint8

// The hooks.
const (
	// HookMemory calls Before for scalar memory, vector memory and data-share instructions, cache
	// operations among them.
	HookMemory Hooks = 1 << iota
	// HookWaits calls Before for waits, barriers, branches and the other control instructions.
	HookWaits
	// HookEvery calls Before for every instruction, with all registers up to date.
	HookEvery
	// HookCounts calls Runs.
	HookCounts
	// HookBounds calls Allowed, and Before for any memory instruction that is not sure to stay within
	// what that returns, or within the wave's LDS or scratch memory. It may call Before for others too.
	HookBounds
	// HookSums calls Sums, for an observer that is a [Summer]. It costs far less than HookCounts.
	HookSums
	// HookCoherent calls Before for atomics outside LDS, and for loads and stores of agent or system scope. Those are
	// ordered, so it costs other code nothing.
	HookCoherent
)

// Selects reports whether the hooks always call Before for an instruction.
func (h Hooks) Selects(in *isa.Inst) bool {
	switch in.Unit {
	case isa.ScalarMemory, isa.VectorMemory, isa.DataShare:
		coherent := in.Mem.Scope >= isa.AgentScope || in.Mem.Atomic != isa.NoAtomic && in.Unit != isa.DataShare
		return h&(HookEvery|HookMemory) != 0 || h&HookCoherent != 0 && coherent
	case isa.Control:
		return h&(HookEvery|HookWaits) != 0
	default:
		return h&HookEvery != 0
	}
}

// An Observer watches the waves of one workgroup. One thread calls it at a time, in the order of execution,
// but other workgroups' observers run alongside. It must not change a wave, apart from [Wave.Singly].
type Observer interface {
	// Before comes before the instruction at w.PC; for an ordered one, in the commit phase. EXEC, M0 and the
	// active lanes of the registers that the instruction reads hold their values.
	Before(w *Wave, in *isa.Inst)
	// Runs says that the instructions from one address up to another are about to run once, with the wave's
	// present EXEC. Engines cut these runs differently; only the sums agree, and only if nothing faults.
	// The registers that will be read hold their values.
	Runs(w *Wave, from, to hw.Addr)
	// Allowed is the range around an address that accesses may use unobserved, until [mem.Space.Revoke].
	// It must be the same for all workgroups.
	Allowed(addr hw.Addr, write bool) (start hw.Addr, size uint64)
}

// A Summer is an observer that needs to know how often code ran, but not in which order.
type Summer interface {
	// Sums says, by the end of a turn, that the instructions from one address up to another ran so many times in
	// it, with so many active lanes in all. Engines cut these runs differently, as for [Observer.Runs].
	Sums(w *Wave, from, to hw.Addr, times, lanes uint64)
}
