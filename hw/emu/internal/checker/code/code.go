// Package code is a kernel as the checkers see it: decoded instructions, runs of them, and the calls that lead to them.
package code

import (
	"fmt"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An Operand is one that names registers.
type Operand struct {
	*isa.Operand
	First, End int
	Slot       int // the number of a source
}

// An Instruction is decoded for the checkers.
type Instruction struct {
	isa.Inst
	PC            hw.Addr
	banks         isa.Banks
	Index         int // in its program, for [Notes]
	Reads, Writes []Operand

	Waits     []Wait
	Counters  uint8 // a bit for each that it adds to
	Plain     bool  // it is a load, store or atomic with one address in each lane
	Arrives   bool  // it brings its wave to a barrier within the workgroup
	SkipsJump bool  // it is a conditional branch, and s_branch follows it

	next *Instruction // in memory; nil until it is needed
}

// A place is an address, and the banks of VGPRs that a wave has there.
type place struct {
	pc    hw.Addr
	banks isa.Banks
}

type span struct {
	from place
	to   hw.Addr
}

// A Program is the code that one thread has met in one address space.
type Program struct {
	code  map[place]*Instruction
	calls map[Call]*Call
	runs  map[span]*Run

	recentCode [1024]*Instruction
	recentRuns [1024]*Run
}

// NewProgram returns one that has met nothing. All that it is asked about must have one layout and one code generation.
func NewProgram() *Program {
	return &Program{code: map[place]*Instruction{}, calls: map[Call]*Call{}, runs: map[span]*Run{}}
}

// At gives an [isa.Invalid] of one dword for what cannot be decoded.
func (p *Program) At(env *wave.Env, pc hw.Addr, banks isa.Banks) *Instruction {
	cached := &p.recentCode[pc/4%hw.Addr(len(p.recentCode))]
	if in := *cached; in == nil || in.PC != pc || in.banks != banks {
		at := place{pc, banks}
		if p.code[at] == nil {
			in := decode(env, at)
			in.Index = len(p.code)
			p.code[at] = in
		}
		*cached = p.code[at]
	}
	return *cached
}

func decode(env *wave.Env, at place) *Instruction {
	in := &Instruction{PC: at.pc, banks: at.banks}
	if decoded, err := env.DecodeAt(at.pc, at.banks); err == nil {
		in.Inst = decoded
	}
	in.Size = max(in.Size, 4)
	for half := &in.Inst; half != nil; half = half.Dual {
		for i := range half.Src {
			in.Reads = appendOperand(in.Reads, &env.Layout, &half.Src[i], i)
		}
		in.Writes = appendOperand(in.Writes, &env.Layout, &half.Dst, 0)
		if half.Matrix.Scaled {
			in.Reads = appendOperand(in.Reads, &env.Layout, &half.Dst2, len(half.Src))
		} else {
			in.Writes = appendOperand(in.Writes, &env.Layout, &half.Dst2, 1)
		}
	}
	in.Waits, in.Counters = waitsOf(&in.Inst, env.Target.Gen), countersOf(&in.Inst, env.Target.Gen)
	in.Plain, in.Arrives = isPlain(&in.Inst), arrives(&in.Inst, env.Target.Gen)
	if in.Target() != 0 && in.Op != isa.SBranch {
		next, err := env.DecodeAt(at.pc+hw.Addr(in.Size), at.banks)
		in.SkipsJump = err == nil && next.Op == isa.SBranch
	}
	return in
}

func appendOperand(list []Operand, l *wave.Layout, o *isa.Operand, slot int) []Operand {
	switch o.Kind {
	case isa.SGPR:
		return append(list, Operand{o, int(o.Reg), min(int(o.Reg)+int(o.Dwords), FirstRow), slot})
	case isa.VGPR, isa.AGPR:
		return append(list, Operand{o, FirstRow + l.RowOf(o), FirstRow + min(l.RowOf(o)+int(o.Dwords), l.Rows), slot})
	}
	return list
}

// After gives the next instruction in memory.
func (p *Program) After(env *wave.Env, in *Instruction) *Instruction {
	if in.next == nil {
		banks := in.banks
		if in.Op == isa.SSetVgprMsb {
			banks = isa.BanksSetBy(&in.Inst)
		}
		in.next = p.At(env, in.PC+hw.Addr(in.Size), banks)
	}
	return in.next
}

// Overlaps reports whether two operands share a register.
func (o *Operand) Overlaps(other *Operand) bool { return o.First < other.End && other.First < o.End }

// IsCall reports whether an instruction calls a function.
func (in *Instruction) IsCall() bool { return in.Op == isa.SSwappcB64 || in.Op == isa.SCallB64 }

// Target is where a branch goes, or zero for another instruction.
func (in *Instruction) Target() hw.Addr {
	switch in.Op {
	case isa.SBranch, isa.SCbranchScc0, isa.SCbranchScc1, isa.SCbranchVccz, isa.SCbranchVccnz, isa.SCbranchExecz, isa.SCbranchExecnz:
		return in.PC + hw.Addr(in.Size) + hw.Addr(in.Imm)
	}
	return 0
}

// Stores reports whether an instruction writes memory that other waves can read.
func (in *Instruction) Stores() bool {
	return (in.Op == isa.Store || in.Op == isa.StoreFormat || in.Op == isa.Atomic) && in.Mem.Space != isa.Scratch
}

func isPlain(in *isa.Inst) bool {
	addr, base := in.Src[isa.SrcAddr].Kind, in.Src[isa.SrcBase].Kind
	switch space := in.Mem.Space; {
	case in.Op != isa.Load && in.Op != isa.Store && in.Op != isa.Atomic, in.Mem.GDS:
		return false
	case in.Unit == isa.ScalarMemory:
		return in.Op == isa.Load
	default:
		return addr == isa.VGPR && (space == isa.LDS || (space == isa.Global || space == isa.Flat) && (base == isa.SGPR || base == isa.None))
	}
}

// DataAt finds a byte of what a store writes for one lane.
func (in *Instruction) DataAt(position int) (register int, shift uint) {
	slot := isa.SrcData
	if size := int(in.Mem.Bytes); position >= size {
		slot = isa.SrcBase
		position -= size
	}
	for _, o := range in.Reads {
		if o.Slot == slot {
			shift, _ = o.Sel.Field()
			return o.First + position/4, shift + uint(position%4*8)
		}
	}
	return 0, 0
}

// RegisterValue reads one lane of a register.
func RegisterValue(w *wave.Wave, register, lane int) uint32 {
	if register < FirstRow {
		return w.SGPR[register]
	}
	return w.Row(register - FirstRow)[lane]
}

// Name is that of one of an operand's registers.
func (o *Operand) Name(register int) string {
	n := o.Reg + isa.Reg(register-o.First)
	switch {
	case o.Kind == isa.VGPR:
		return fmt.Sprint("v", n)
	case o.Kind == isa.AGPR:
		return fmt.Sprint("a", n)
	case n&^1 == isa.VCC:
		return "vcc"
	case n&^1 == isa.EXEC:
		return "exec"
	case n == isa.M0:
		return "m0"
	}
	return fmt.Sprint("s", n)
}

// OpsNamed is the set of the operations whose names start with any of the prefixes.
func OpsNamed(prefixes ...string) (is [isa.NumOps]bool) {
	for op := range isa.NumOps {
		for _, prefix := range prefixes {
			is[op] = is[op] || strings.HasPrefix(op.String(), prefix)
		}
	}
	return is
}

// IsMatrix reports whether an instruction multiplies matrices.
func (in *Instruction) IsMatrix() bool { return in.Matrix.M != 0 }

// arrives is for [Instruction.Arrives]. Where the barrier is split, [isa.SBarrier] is its wait.
func arrives(in *isa.Inst, gen isa.Gen) bool {
	if gen < isa.RDNA4 {
		return in.Op == isa.SBarrier
	}
	return (in.Op == isa.SBarrierSignal || in.Op == isa.SBarrierSignalIsfirst) && !wave.UsesClusterBarrier(in)
}

// LoadsIntoLDS reports whether an instruction loads from memory into LDS, with an address in each lane.
func (in *Instruction) LoadsIntoLDS() bool {
	return in.Op == isa.LoadToLDS || in.Op == isa.LoadAsyncToLDS
}
