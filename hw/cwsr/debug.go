package cwsr

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/chip"
)

// TrapState is the registers of a wave that only its trap handler and a debugger change. Their bits are the target's.
type TrapState struct {
	Status      uint32 // the bits of STATUS, or of gfx12's STATE_PRIV, that halt the wave and say who did
	Causes      uint32 // TRAPSTS, or gfx12's EXCP_FLAG_PRIV
	Enabled     uint32 // the bits of MODE that enable traps, or gfx12's TRAP_CTRL
	Temporaries [16]uint32
}

// The bits of a [TrapState] within other registers.
const (
	haltAndMark = 1<<13 | 1<<18
	gfx12Halt   = 1 << 14
	modeTraps   = 0x7ff << 11
)

// NewTrapState is that of a wave that has just started. It uses only the part of s that says where the wave belongs.
func NewTrapState(target hw.Target, s State) TrapState {
	return TrapState{Temporaries: formatOf(target).temporaries(&s)}
}

// TrapState decodes those registers.
func (w Wave) TrapState() TrapState {
	f, r := w.format, w.registers
	t := TrapState{Causes: r[wordCauses], Temporaries: [16]uint32(r[firstTTMP:])}
	if f.major >= 12 {
		t.Status, t.Enabled = r[wordStatus]&gfx12Halt, r[wordTrapControl]
	} else {
		t.Status, t.Enabled = r[wordStatus]&haltAndMark, r[f.wordMode]&modeTraps
	}
	return t
}

// SetTrapState adds to what [Wave.SetState] has written.
func (w Wave) SetTrapState(t TrapState) {
	f, r := w.format, w.registers
	r[wordCauses] = t.Causes
	copy(r[firstTTMP:], t.Temporaries[:])
	if f.major >= 12 {
		r[wordStatus] |= t.Status & gfx12Halt
		r[wordTrapControl] = t.Enabled
	} else {
		r[wordStatus] |= t.Status & haltAndMark
		r[f.wordMode] |= t.Enabled & modeTraps
	}
}

// scratchFields are the parts of a wave's word in the control stack that lead to its private memory.
type scratchFields struct {
	enabled              uint32
	slots                int
	engines, engineShift int
}

func scratchFieldsOf(gen chip.Gen) scratchFields {
	switch {
	case gen >= chip.RDNA3:
		return scratchFields{1 << 11, 1 << 10, 8, 24}
	case gen >= chip.RDNA1:
		return scratchFields{1 << 11, 1 << 10, 4, 24}
	case gen >= chip.CDNA3:
		return scratchFields{1 << 15, 1 << 9, 4, 9}
	case gen == chip.CDNA2:
		return scratchFields{1 << 15, 1 << 9, 8, 9}
	case gen == chip.CDNA1:
		return scratchFields{1 << 15, 1 << 9, 8, 11}
	}
	return scratchFields{1 << 15, 1 << 9, 4, 11}
}

// SetScratchSlot says which wave's worth of its XCC's scratch memory the wave has, where each shader engine has perEngine.
// A slot that the control stack cannot express is left out, and a debugger then finds no private memory.
func (w Wave) SetScratchSlot(slot, perEngine int) {
	f := w.format.scratch
	if slot < 0 || perEngine <= 0 {
		return
	}
	engine := min(slot/perEngine, f.engines-1)
	if within := slot - engine*perEngine; within < f.slots {
		*w.entry |= f.enabled | uint32(engine)<<f.engineShift | uint32(within)
	}
}
