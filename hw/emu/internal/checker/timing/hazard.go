package timing

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// The numbers here are from the manuals' tables of required wait states. Each instruction is one wait state.

// longestHazard is the most wait states that anything needs.
const longestHazard = 20

// An event is an instruction, and the time at which the next one may issue.
type event struct {
	by *code.Instruction
	at uint64
}

var (
	execOperand = code.Operand{Operand: &isa.Operand{Kind: isa.SGPR, Reg: isa.EXEC}, First: int(isa.EXEC), End: int(isa.EXEC) + 1}
	m0Operand   = code.Operand{Operand: &isa.Operand{Kind: isa.SGPR, Reg: isa.M0}, First: int(isa.M0), End: int(isa.M0) + 1}

	isDot, isTranscendental = code.OpsNamed("VDot"), code.OpsNamed("VExp", "VLog", "VRcp", "VRsq", "VSqrt", "VSin", "VCos")
)

// mostStatesAfter is the most wait states that a use of an instruction's result can need.
func mostStatesAfter(in *code.Instruction) uint64 {
	switch {
	case in.IsMatrix():
		return longestHazard
	case in.Unit == isa.VectorALU:
		return 5
	}
	return 1
}

func (p *pipeline) need(in *code.Instruction, since event, states int, what func() string) {
	if had := int(p.now - since.at); since.by != nil && had < states {
		p.report(report.Rule{Checker: check.Hazard, Name: "states"}, func() string {
			return fmt.Sprintf("%s after %d of the %d wait states that it needs", what(), had, states)
		}, p.who.As("second instruction", in, check.NoLane), p.who.As("first instruction", since.by, check.NoLane))
	}
}

func (p *pipeline) checkHazards(in *code.Instruction, gen isa.Gen) {
	if gen >= isa.RDNA1 {
		if in.Unit == isa.VectorALU {
			p.checkWMMA(in)
			p.lastALU = in
		}
		return
	}
	for i := range in.Reads {
		p.checkRead(in, &in.Reads[i], gen)
	}
	switch {
	case in.DPP.Kind != isa.NoDPP || in.IsMatrix():
		p.checkRead(in, &execOperand, gen)
	case in.Op == isa.SGetregB32 && p.setting.by != nil && p.setting.by.Imm&63 == in.Imm&63:
		p.need(in, p.setting, 2, func() string { return "a hardware register is read" })
	case in.Op == isa.SSendmsg, in.Op == isa.LoadToLDS, in.Op == isa.SMovrelsB32, in.Op == isa.SMovrelsB64, in.Op == isa.SMovreldB32,
		in.Op == isa.SMovreldB64, in.Op == isa.DsLoadAddtidB32, in.Op == isa.DsStoreAddtidB32:
		if since := p.written[isa.M0]; since.by != nil && since.by.Unit == isa.ScalarALU {
			p.need(in, since, 1, func() string { return m0Operand.Name(m0Operand.First) + " is used" })
		}
	}
	if in.Unit == isa.VectorALU && p.now-p.wideStore.at < 2 {
		p.checkOverwrite(in, gen)
	}

	p.now++
	if in.Op == isa.SNop {
		p.now += uint64(in.Imm & 15)
	}
	now := event{in, p.now}
	for _, o := range in.Writes {
		for r := o.First; r < o.End; r++ {
			p.written[r] = now
		}
	}
	switch {
	case in.WritesExec:
		p.written[isa.EXEC] = now
	case in.Op == isa.SSetregB32 || in.Op == isa.SSetregImm32B32:
		p.setting = now
	case in.Op == isa.Store && in.Unit == isa.VectorMemory && in.Mem.Bytes > 8 && in.Src[isa.SrcOffset].Kind != isa.SGPR:
		p.wideStore = now
	}
}

func (p *pipeline) checkRead(in *code.Instruction, o *code.Operand, gen isa.Gen) {
	for r := o.First; r < o.End; r++ {
		if since := p.written[r]; p.now-since.at < longestHazard && since.by != nil && since.by.Unit == isa.VectorALU {
			if states := statesAfterALU(since.by, in, o, gen); states > int(p.now-since.at) {
				p.need(in, since, states, func() string { return o.Name(r) + " is read" })
				return
			}
		}
	}
}

// checkOverwrite guards the data of a store of more than two dwords, which is read late.
func (p *pipeline) checkOverwrite(in *code.Instruction, gen isa.Gen) {
	since, states := p.wideStore, 1
	if gen >= isa.CDNA3 {
		states = 2
	}
	for _, data := range since.by.Reads {
		if data.Slot == isa.SrcData && len(in.Writes) > 0 && in.Writes[0].Overlaps(&data) {
			p.need(in, since, states, func() string { return "the data of a store is overwritten" })
		}
	}
}

func (p *pipeline) checkWMMA(in *code.Instruction) {
	last := p.lastALU
	if !in.IsMatrix() || last == nil || !last.IsMatrix() {
		return
	}
	for _, o := range in.Reads {
		if o.Slot != 2 && o.Overlaps(&last.Writes[0]) {
			p.report(report.Rule{Checker: check.Hazard, Name: "WMMA"}, func() string {
				return fmt.Sprintf("%s is multiplied right after a WMMA wrote it; a v_nop or another vector instruction must come between", o.Name(o.First))
			}, p.who.As("second instruction", in, check.NoLane), p.who.As("first instruction", last, check.NoLane))
			return
		}
	}
}

// statesAfterALU is how many wait states must lie between a vector ALU instruction and one that reads its result.
func statesAfterALU(first, second *code.Instruction, o *code.Operand, gen isa.Gen) int {
	alu := second.Unit == isa.VectorALU
	if o.Kind == isa.SGPR {
		switch {
		case o == &execOperand && second.IsMatrix():
			return 4
		case o == &execOperand, second.Unit == isa.VectorMemory:
			return 5
		case (second.Op == isa.VReadlaneB32 || second.Op == isa.VWritelaneB32) && o.Slot == 1,
			(second.Op == isa.VDivFmasF32 || second.Op == isa.VDivFmasF64) && o.Slot == 3:
			return 4
		case alu && gen >= isa.CDNA3 && o.Type != isa.LaneMask:
			return 2
		}
		return 0
	}
	switch {
	case first.IsMatrix():
		return statesAfterMFMA(first, second, o, gen)
	case isDot[first.Op] && gen >= isa.CDNA2 && !second.IsMatrix() && (first.Op != second.Op || o.Slot != 2):
		return 3
	case second.DPP.Kind != isa.NoDPP && o.Slot == 0, second.IsMatrix() && !isDot[first.Op] && (o.Kind == isa.VGPR || gen >= isa.CDNA2):
		return 2
	case gen < isa.CDNA3 || !alu:
		return 0
	case isTranscendental[first.Op] && !isTranscendental[second.Op], second.Op == isa.VReadlaneB32, second.Op == isa.VReadfirstlaneB32:
		return 1
	}
	return 0
}

func statesAfterMFMA(first, second *code.Instruction, o *code.Operand, gen isa.Gen) int {
	m := &first.Matrix
	passes, single := map[uint8]int{4: 2, 16: 8, 32: 16}[m.M], m.A == isa.ElemF32
	if gen >= isa.CDNA3 && m.Blocks == 1 && !single {
		passes /= 2
	}
	switch accumulates := second.IsMatrix() && o.Slot == 2; {
	case accumulates && (o.First == first.Writes[0].First && o.End == first.Writes[0].End || second.Matrix.A != m.A):
		return 0
	case accumulates && gen == isa.CDNA1:
		return 2
	case accumulates:
		return passes
	case m.A == isa.ElemF64 && second.Unit != isa.VectorALU:
		return map[uint8]int{4: 9, 16: 18}[m.M]
	case m.A == isa.ElemF64:
		return map[uint8]int{4: 6, 16: 11}[m.M]
	case gen == isa.CDNA1 && second.IsMatrix():
		return 4
	case gen == isa.CDNA1, gen >= isa.CDNA3 && single:
		return passes + 2
	default:
		return passes + 3
	}
}
