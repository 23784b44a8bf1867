package wave

// A Stop is why a wave's turn ended, and what it waits for before its next. Every engine stops at the same instructions.
type Stop uint8

// The reasons.
const (
	// Running is no stop: the wave may go on.
	Running Stop = iota
	// Ended follows s_endpgm.
	Ended
	// AtBarrier follows s_barrier, or gfx12's s_barrier_wait. The PC is past it.
	AtBarrier
	// Yielded follows s_sleep, or a ds_gws_* that must be tried again; and, if Budget is no longer positive, a taken branch to an address no
	// higher than its own or a jump through a register. The PC is the next instruction's.
	Yielded
	// Deferred comes before a store that [Wave.Defers] puts off, unless that is [Ordered]. The PC is the store's.
	Deferred
	// Ordered comes before an operation that must wait for the round's commit phase: an atomic outside
	// LDS and scratch, a global, flat, buffer or scalar access with agent or system scope, a clock
	// read, a message to the host, ds_gws_* or s_icache_inv. The PC is that instruction's, and it has not been charged.
	Ordered
	// Faulted comes in place of an instruction, which is not charged. The PC is that instruction's.
	Faulted

	// The rest are for waves that a debugger can see.

	// Trapped waits for the commit phase, in which the program's trap handler runs.
	Trapped
	// Halted lasts until the wave has been saved and restored, in which time the debugger may have resumed it.
	Halted
)
