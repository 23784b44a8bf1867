package timing

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A pipeline is what a wave has in flight.
type pipeline struct {
	issued, finished [code.NumCounters]uint64
	pending          [code.NumRegisters]result

	open []openHazard // the oldest first

	who      *report.Wave
	reported bool
}

func (p *pipeline) report(r report.Rule, message func() string, parties ...report.Party) {
	p.reported = true
	p.who.Report(r, nil, message, parties...)
}

// A result is one that a memory instruction owes to a register.
type result struct {
	by      *code.Instruction
	numbers [code.NumCounters]uint64 // in each of its streams
}

// owed reports whether a result may still be on its way. A flat load takes one of its two ways, and which is
// not judged: either wait will do.
func (p *pipeline) owed(r *result) bool {
	for c := range code.NumCounters {
		if r.by.Counters>>c&1 != 0 && r.numbers[c] <= p.finished[c] {
			return false
		}
	}
	return true
}

func (p *pipeline) checkWaits(in *code.Instruction) {
	for _, w := range in.Waits {
		if w.Counter != code.Scalars || w.Left == 0 {
			p.finished[w.Counter] = max(p.finished[w.Counter], p.issued[w.Counter]-min(w.Left, p.issued[w.Counter]))
		}
	}
	if p.issued[code.Loads] != p.finished[code.Loads] || p.issued[code.Shared] != p.finished[code.Shared] || p.issued[code.Scalars] != p.finished[code.Scalars] {
		p.checkOperands(in, in.Reads, "read")
		if in.Counters == 0 {
			p.checkOperands(in, in.Writes, "overwritten")
		}
	}
	if in.Counters == 0 {
		return
	}
	for c := range code.NumCounters {
		p.issued[c] += uint64(in.Counters >> c & 1)
	}
	for _, o := range in.Writes {
		for r := o.First; r < o.End && o.Dwords < 32; r++ { // M0 picks the registers of a block
			p.pending[r] = result{in, p.issued}
		}
	}
}

func (p *pipeline) checkOperands(in *code.Instruction, operands []code.Operand, how string) {
	for i := range operands {
		o := &operands[i]
		for r := o.First; r < o.End; r++ {
			owed := &p.pending[r]
			if owed.by == nil {
				continue
			} else if !p.owed(owed) {
				owed.by = nil
				continue
			}
			if half := owed.by.Dst.Sel; half != isa.Dword && partUsed(in, o) != isa.Dword && partUsed(in, o) != half {
				continue
			}
			p.report(report.Rule{Checker: check.Wait, Name: how}, func() string {
				return fmt.Sprintf("%s is %s before a wait covers the load into it", o.Name(r), how)
			}, p.who.As("use", in, check.NoLane), p.who.As("load", owed.by, check.NoLane))
			owed.by = nil
			return
		}
	}
}

// partUsed is the half of a register that an operand stands for, or the whole.
func partUsed(in *code.Instruction, o *code.Operand) isa.Sel {
	if in.Op == isa.Store && in.Mem.Bytes <= 2 && o.Slot == isa.SrcData && o.Sel == isa.Dword {
		return isa.Word0
	}
	return o.Sel
}
