package debug

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A Wave is where a running wave stands.
type Wave struct {
	ID    WaveID
	PC    hw.Addr
	Exec  uint64
	Lanes int
	SCC   bool
	// VGPRs is how many it has, AGPRs aside.
	VGPRs int
}

func (w *waveState) describe() Wave {
	return Wave{ID: w.id, PC: w.PC, Exec: w.Exec(), Lanes: w.Env.Lanes, SCC: w.SCC != 0, VGPRs: w.Env.Accum}
}

// Waves lists those that have started and not ended. A workgroup's waves start one by one.
func (s *Session) Waves() (waves []Wave) {
	for _, w := range s.run.live() {
		waves = append(waves, w.describe())
	}
	return waves
}

// Wave is the one in focus.
func (s *Session) Wave() (Wave, error) {
	w, err := s.wave(s.focus)
	if err != nil {
		return Wave{}, err
	}
	return w.describe(), nil
}

// Backtrace lists the functions that the wave in focus is in, inlined ones too, innermost first.
func (s *Session) Backtrace() ([]Frame, error) {
	w, err := s.wave(s.focus)
	if err != nil {
		return nil, err
	}
	frames := slices.Clone(s.program.frames(w.PC))
	for _, back := range slices.Backward(w.returns) {
		frames = append(frames, s.program.frames(back-4)...) // the call is 4 bytes
	}
	return frames, nil
}

// A Register is one or two consecutive registers.
type Register struct {
	kind  isa.Kind
	first isa.Reg
	count int
}

var (
	namedRegisters = map[string]Register{
		"exec": {isa.SGPR, isa.EXEC, 2}, "vcc": {isa.SGPR, isa.VCC, 2}, "m0": {isa.SGPR, isa.M0, 1},
	}
	registerName  = regexp.MustCompile(`^([sva])(?:(\d{1,3})|\[(\d{1,3}):(\d{1,3})\])$`)
	registerKinds = map[string]isa.Kind{"s": isa.SGPR, "v": isa.VGPR, "a": isa.AGPR}
)

// ParseRegister reads a name as the disassembly has it: v3, s[4:5], a0, vcc, exec or m0.
func ParseRegister(name string) (Register, bool) {
	parts := registerName.FindStringSubmatch(name)
	if parts == nil {
		r, ok := namedRegisters[name]
		return r, ok
	}
	first, _ := strconv.Atoi(parts[2] + parts[3]) // they are a few digits
	last, _ := strconv.Atoi(parts[2] + parts[4])
	return Register{registerKinds[parts[1]], isa.Reg(first), last - first + 1}, last == first || last == first+1
}

// IsVector reports whether each lane has a value of its own.
func (r Register) IsVector() bool { return r.kind != isa.SGPR }

// Bytes is the register's width.
func (r Register) Bytes() int { return 4 * r.count }

func (r Register) isWrittenBy(in *isa.Inst) bool {
	for _, o := range [...]*isa.Operand{&in.Dst, &in.Dst2} {
		if o.Kind == r.kind && int(o.Reg) < int(r.first)+r.count && r.first < o.Reg+isa.Reg(o.Dwords) {
			return true
		}
	}
	return in.WritesExec && r == namedRegisters["exec"] || in.Dual != nil && r.isWrittenBy(in.Dual)
}

// Read is a register's value in one lane of the wave in focus.
func (s *Session) Read(r Register, lane int) (value uint64, err error) {
	w, err := s.wave(s.focus)
	if err != nil {
		return 0, err
	}
	row, limit := int(r.first), isa.NumSGPRs
	switch r.kind {
	case isa.VGPR:
		limit = w.Env.Accum
	case isa.AGPR:
		row += w.Env.Accum
		limit = w.Env.Rows
	}
	if row+r.count > limit || lane < 0 || lane >= w.Env.Lanes {
		return 0, errors.New("the wave has no such register or lane")
	}
	for i := range r.count {
		if r.IsVector() {
			value |= uint64(w.Row(row + i)[lane]) << (32 * i)
		} else {
			value |= uint64(w.SGPR[row+i]) << (32 * i)
		}
	}
	if r == namedRegisters["exec"] || r == namedRegisters["vcc"] {
		value &= w.Env.AllLanes()
	}
	return value, nil
}

// MaxRead is the most that [Session.Memory] reads at once.
const MaxRead = 1 << 20

// Memory reads global memory, or the LDS of the workgroup in focus.
func (s *Session) Memory(r Range) ([]byte, error) {
	if r.Size > MaxRead {
		return nil, fmt.Errorf("%d bytes are too many; read at most %d", r.Size, MaxRead)
	}
	data := make([]byte, r.Size)
	if r.LDS {
		w, err := s.wave(s.focus)
		if err != nil {
			return nil, err
		}
		if size := uint64(len(w.LDS)); uint64(r.Addr) > size || r.Size > size-uint64(r.Addr) {
			return nil, fmt.Errorf("the workgroup has %d bytes of LDS", size)
		}
		copy(data, w.LDS[r.Addr:])
		return data, nil
	}
	if s.run.ended {
		return nil, errors.New("the dispatch has ended; reverse-stepi goes back to its last instruction")
	}
	if fault := s.run.current.Env.Space.Read(r.Addr, data); fault != nil {
		return nil, fmt.Errorf("the capture has no memory at %v", fault.Addr)
	}
	return data, nil
}

// A Line is one instruction of a disassembly.
type Line struct {
	Addr hw.Addr
	Text string
}

// Disassemble decodes up to count instructions.
func (s *Session) Disassemble(from hw.Addr, count int) (lines []Line) {
	env := s.run.current.Env
	for range count {
		code := s.program.code(from)
		if len(code) == 0 {
			break
		}
		line, size := Line{from, "(not an instruction)"}, 4
		if in, err := env.Target.Decode(code, env.Lanes); err == nil {
			line.Text = in.String()
			size = int(in.Size)
		}
		lines = append(lines, line)
		from += hw.Addr(size)
	}
	return lines
}

// Lanes is the size of the dispatch's waves.
func (s *Session) Lanes() int { return s.run.current.Env.Lanes }
