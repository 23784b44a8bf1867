package code

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A Call is a function's call in progress. Equal chains of calls in one program are one object.
type Call struct {
	PC     hw.Addr
	Parent *Call
	back   hw.Addr
	depth  int
}

// Follow gives the calls that a wave is in, as it goes on at pc from an instruction at which it was in others.
func (p *Program) Follow(calls *Call, last *Instruction, pc hw.Addr) *Call {
	switch {
	case last.IsCall():
		return p.enter(last, calls)
	case last.Op == isa.SSetpcB64 && calls != nil && calls.back == pc:
		return calls.Parent
	}
	return calls
}

func (p *Program) enter(in *Instruction, parent *Call) *Call {
	const deepest = 32
	c := Call{PC: in.PC, back: in.PC + hw.Addr(in.Size), Parent: parent}
	if parent != nil {
		c.depth = parent.depth + 1
	}
	if c.depth > deepest {
		return parent
	}
	if p.calls[c] == nil {
		p.calls[c] = new(c)
	}
	return p.calls[c]
}

// A Site is an instruction, and the calls that led to it.
type Site struct {
	Inst  *Instruction
	Calls *Call
}

// Same compares sites that different threads may have decoded.
func (a Site) Same(b Site) bool {
	x, y := a.Calls, b.Calls
	for x != nil && y != nil && x.PC == y.PC {
		x, y = x.Parent, y.Parent
	}
	return a.Inst.PC == b.Inst.PC && x == nil && y == nil
}
