package trap

import (
	"errors"
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

const (
	debugTrap = 3 // llvm.debugtrap

	// maxInstructions is far more than a handler needs. One that waits for the host would never return, since it runs in one piece.
	maxInstructions = 1 << 16

	messageInterrupt, messageDoorbell = 1, 10
	doorbellBits                      = 10 // of an interrupt's payload; the exceptions lie above
)

// Handles reports whether a fault would bring a wave to the program's handler. What the emulator lacks does not.
func (s *Settings) Handles(fault *hw.Fault) bool {
	return s.Handler != 0 && (errors.Is(fault, hw.ErrTrap) || errors.Is(fault, hw.ErrMemoryFault) || errors.Is(fault, hw.ErrIllegalInstruction))
}

// Handle executes the handler for a wave that has stopped with a fault which it [Settings.Handles]. The wave is then
// [wave.Running], if perhaps halted, or [wave.Ended]; or else the handler has itself failed.
func (e *Engine) Handle(w *wave.Wave, fault *hw.Fault) (wave.Stop, *hw.Fault) {
	h := &handling{Engine: e, w: w, state: &e.states[w.Place.Index], layout: &layouts[w.Env.Target.Gen], cause: fault}
	h.enter()
	defer h.leave()
	for range maxInstructions {
		in, _ := e.interpreter.Peek(w)
		switch {
		case in.Op == isa.SRfeB64:
			w.PC = hw.Addr(w.Pair(in.Src[0].Reg)) & (1<<48 - 4)
			return wave.Running, nil
		case in.Op == isa.SSethalt && in.Imm&1 != 0:
			h.state.Status |= h.layout.halt
			return wave.Running, nil
		case h.executePrivileged(in):
			w.PC += hw.Addr(in.Size)
			continue
		}
		switch e.interpreter.Execute(w, in) {
		case wave.Ended:
			return wave.Ended, nil
		case wave.Faulted:
			return wave.Faulted, h.failure("cannot go on at %v: %v", w.PC, e.interpreter.Fault())
		}
	}
	return wave.Faulted, h.failure("has not returned after %d instructions", maxInstructions)
}

// A handling is one wave's time in the handler.
type handling struct {
	*Engine
	w      *wave.Wave
	state  *State
	layout *layout
	cause  *hw.Fault
}

func (h *handling) failure(format string, args ...any) *hw.Fault {
	fault := *h.cause
	fault.Detail += "; the program's trap handler " + fmt.Sprintf(format, args...)
	return &fault
}

// enter does the work of the hardware and of the driver's handler.
func (h *handling) enter() {
	w, s, l := h.w, h.state, h.layout
	var id uint32
	switch in, _ := h.interpreter.Peek(w); {
	case errors.Is(h.cause, hw.ErrMemoryFault):
		s.Causes |= l.memory
	case errors.Is(h.cause, hw.ErrIllegalInstruction):
		s.Causes |= l.illegal
	case in.Op == isa.STrap && !s.isDue(l):
		id = uint32(uint8(in.Imm))
	}
	ttmp := w.SGPR[isa.TTMP0:][:len(s.Temporaries)]
	copy(ttmp, s.Temporaries[:])
	ttmp[0], ttmp[1] = uint32(w.PC), uint32(w.PC>>32)|id<<l.idShift
	ttmp[12] = h.status()
	ttmp[14], ttmp[15] = uint32(h.settings.Data), uint32(h.settings.Data>>32)
	ttmp[l.debugRegister] &^= debugFlag
	if h.settings.Debugger != nil {
		ttmp[l.debugRegister] |= debugFlag
	}
	w.PC = h.settings.Handler
}

func (h *handling) leave() {
	copy(h.state.Temporaries[:], h.w.SGPR[isa.TTMP0:])
	h.state.stepped = false
}

func (h *handling) status() uint32 { return h.state.Status | h.w.SCC*h.layout.scc }

// executePrivileged reports false for an instruction that a kernel may execute too.
func (h *handling) executePrivileged(in *isa.Inst) bool {
	w := h.w
	switch {
	case in.Op == isa.SGetregB32 || in.Op == isa.SSetregB32 || in.Op == isa.SSetregImm32B32:
		return h.accessRegister(in)
	case in.Op == isa.SSendmsg && uint8(in.Imm) == messageInterrupt:
		if d, payload := h.settings.Debugger, w.SGPR[isa.M0]; d != nil {
			d.Raise(kfd.QueueID(payload%(1<<doorbellBits)), kfd.Exceptions(payload>>doorbellBits), h.cause)
		}
	case in.Op == isa.SSendmsg && uint8(in.Imm) == messageDoorbell && w.Env.Target.Gen < isa.RDNA3:
		w.SGPR[isa.EXEC] = w.Env.Host.Doorbell()
	default:
		return false
	}
	return true
}

// accessRegister reads or writes a field of a privileged hardware register.
func (h *handling) accessRegister(in *isa.Inst) bool {
	imm := uint(uint16(in.Imm))
	offset, mask := imm>>6&31, uint32(uint64(1)<<(imm>>11+1)-1)
	value, write := h.register(imm & 63)
	switch {
	case write == nil:
		return false
	case in.Op == isa.SGetregB32:
		h.w.SGPR[in.Dst.Reg] = value >> offset & mask
	default:
		write(value&^(mask<<offset) | (h.source(in)&mask)<<offset)
	}
	return true
}

// register gives no function for one that is not privileged.
func (h *handling) register(id uint) (value uint32, write func(uint32)) {
	const mode, status, causes, statePriv, buffers, causesPriv, causesUser, control = 1, 2, 3, 4, 7, 17, 18, 19
	w, s, l := h.w, h.state, h.layout
	switch isGFX12 := w.Env.Target.Gen >= isa.RDNA4; {
	case id == status && !isGFX12, id == statePriv && isGFX12:
		return h.status(), func(v uint32) { s.Status, w.SCC = v&l.kept, v/l.scc&1 }
	case id == causes && !isGFX12, id == causesPriv && isGFX12:
		return s.Causes, func(v uint32) { s.Causes = v }
	case id == control && isGFX12:
		return s.Enabled, func(v uint32) { s.Enabled = v }
	case id == mode && !isGFX12:
		const traps = 0x7ff << 11
		return uint32(w.Mode) | s.Enabled, func(v uint32) { w.Mode, s.Enabled = wave.Mode(v&^traps), v&traps }
	case id == buffers, id == causesUser && isGFX12: // no access is ever outstanding, and arithmetic leaves no flags
		return 0, func(uint32) {}
	}
	return 0, nil
}

// source is what s_setreg writes.
func (h *handling) source(in *isa.Inst) uint32 {
	if in.Op == isa.SSetregB32 {
		return h.w.SGPR[in.Src[0].Reg]
	}
	return uint32(in.Src[0].Value)
}
