// Package trap is what a GPU does for a debugger: it halts and single-steps waves, watches addresses, and executes the
// program's trap handler. The driver's own handler, which comes before that one on a card, is not executed; its effect is.
package trap

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// Settings are those of one process on one GPU. They change only between rounds.
type Settings struct {
	Handler, Data hw.Addr // zero if the program has none
	// KeepsWaves leaves the waves of a queue that has failed in its context-save area, for a core dump.
	KeepsWaves bool
	// Debugger is nil unless one is attached.
	Debugger *Debugger
}

// A Debugger is what one has asked for.
type Debugger struct {
	LaunchMode    uint32 // such as [kfd.LaunchHalted]
	NewWavesWatch bool   // they start with their trap on watchpoints enabled
	Watches       [4]*Watch
	// Raise is given the interrupts of the handler, and the fault if there is one. It must not stop a queue.
	Raise func(queue kfd.QueueID, exceptions kfd.Exceptions, fault *hw.Fault)
}

// A Watch is for the addresses that equal Addr in the bits of Mask, all of which lie above those that it lacks.
type Watch struct {
	Addr, Mask hw.Addr
	Mode       kfd.WatchMode
}

func (w *Watch) matches(t interp.Touch) bool {
	if w == nil || t.Space != isa.Global || t.Addr > w.Addr|^w.Mask || t.Addr+hw.Addr(t.Size) <= w.Addr&w.Mask {
		return false
	}
	switch w.Mode {
	case kfd.WatchReads:
		return t.Access == mem.Read
	case kfd.WatchWrites:
		return t.Access != mem.Read
	case kfd.WatchAtomics:
		return t.Access == mem.Read|mem.Write
	}
	return true
}

// State is what a wave has besides its ordinary registers.
type State struct {
	cwsr.TrapState
	stepped bool // it has completed an instruction since it was last in the handler
}

// A layout is the bits of a target's registers. They are from AMD's debugger library and ROCr's handlers.
type layout struct {
	// In Status.
	halt, kept, scc uint32
	// In Causes. Older targets have no bit for a step.
	memory, illegal, step uint32
	watches               [4]uint32
	// In Enabled.
	stepping, watching uint32

	idShift       int // in ttmp1
	debugRegister int // the temporary that tells the handler of a debugger
}

const debugFlag = 1 << 23

var layouts = func() (all [isa.CDNA5 + 1]layout) {
	for gen := range isa.Gen(len(all)) {
		l := layout{
			halt: 1 << 13, kept: 1<<13 | 1<<18, scc: 1,
			memory: 1<<8 | 1<<28, illegal: 1 << 11, watches: [4]uint32{1 << 7, 1 << 12, 1 << 13, 1 << 14},
			stepping: 1 << 11, watching: 1 << 19, idShift: 16, debugRegister: 11,
		}
		switch {
		case gen == isa.CDNA3 || gen == isa.CDNA4:
			l.step, l.debugRegister = 1<<25, 13
		case gen == isa.RDNA3:
			l.step = 1 << 20
		case gen >= isa.RDNA4:
			l = layout{
				halt: 1 << 14, kept: 1 << 14, scc: 1 << 9,
				memory: 1<<4 | 1<<12, illegal: 1 << 6, step: 1 << 11, watches: [4]uint32{1, 2, 4, 8},
				stepping: 1 << 9, watching: 1 << 7, idShift: 28, debugRegister: 11,
			}
		}
		all[gen] = l
	}
	return all
}()

func (l *layout) anyWatch() uint32 { return l.watches[0] | l.watches[1] | l.watches[2] | l.watches[3] }
