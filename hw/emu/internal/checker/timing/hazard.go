package timing

import (
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// The hazards and their counts are those of the manuals' tables, as LLVM's hazard recogniser applies them. A test holds
// them against it.

// A hazard is a kind of dependence that the hardware does not wait for by itself.
type hazard struct {
	// opens reports whether an instruction can be the first of a pair.
	opens func(first *code.Instruction) bool
	// advance gives the distance from the first instruction once another has passed, or [over].
	advance func(first, between *code.Instruction, distance int) int
	// fault says what is wrong if the second instruction comes at that distance. It is empty if nothing is.
	fault func(first, second *code.Instruction, distance int) string
}

// over is the distance at which an instruction is no danger any more.
const over = -1

// An openHazard is an instruction that a later one may still come too soon after.
type openHazard struct {
	kind     int // in the target's list
	first    *code.Instruction
	distance int
}

// A demand is how far apart two instructions must be, and what the second does.
type demand struct {
	distance int
	action   string
}

// or keeps the greater of two demands. It applies only if the instructions share a register.
func (d demand) or(distance int, register, verb string) demand {
	if register == "" || distance <= d.distance {
		return d
	}
	return demand{distance, register + " is " + verb}
}

// A measure is how distances are counted.
type measure struct {
	unit string
	of   func(*code.Instruction) int
}

var (
	waitStates = measure{"wait states", func(in *code.Instruction) int {
		switch {
		case in.Op == isa.SNop:
			return 1 + int(in.Imm&15)
		case in.SkipsJump: // LLVM counts the whole of a block, whichever of its branches is taken
			return 2
		}
		return 1
	}}
	vectorInstructions = measure{"vector ALU instructions", func(in *code.Instruction) int {
		if isVALU(in) {
			return 1
		}
		return 0
	}}
)

// spaced is a hazard that enough distance removes. No demand on an instruction exceeds its longest.
func spaced(m measure, longest func(first *code.Instruction) int, needs func(first, second *code.Instruction) demand) hazard {
	return hazard{
		opens: func(first *code.Instruction) bool { return longest(first) > 0 },
		advance: func(first, between *code.Instruction, distance int) int {
			distance += m.of(between)
			if distance >= longest(first) {
				return over
			}
			return distance
		},
		fault: func(first, second *code.Instruction, distance int) string {
			if d := needs(first, second); distance < d.distance {
				return fmt.Sprintf("%s after %d of the %d %s that it needs", d.action, distance, d.distance, m.unit)
			}
			return ""
		},
	}
}

// unless is a hazard that also ends with an instruction of some kind.
func (h hazard) unless(ends func(first, between *code.Instruction) bool) hazard {
	advance := h.advance
	h.advance = func(first, between *code.Instruction, distance int) int {
		if ends(first, between) {
			return over
		}
		return advance(first, between, distance)
	}
	return h
}

// upTo is the longest demand on some instructions.
func upTo(distance int, applies func(*code.Instruction) bool) func(*code.Instruction) int {
	return func(in *code.Instruction) int {
		if applies(in) {
			return distance
		}
		return 0
	}
}

// until is a hazard that lasts until an instruction of some kind has come.
func until(cures, opens func(*code.Instruction) bool, fault func(first, second *code.Instruction) string) hazard {
	return hazard{
		opens: opens,
		advance: func(_, between *code.Instruction, _ int) int {
			if cures(between) {
				return over
			}
			return 0
		},
		fault: func(first, second *code.Instruction, _ int) string { return fault(first, second) },
	}
}

func hazardsOf(target *isa.Target) []hazard {
	if target.IsRDNA() {
		return rdnaHazards(target)
	}
	return append(gfx9Hazards(target.Gen), mfmaHazards(target.Gen)...)
}

// maxOpenHazards bounds a state, as some hazards last for any number of instructions. The oldest are dropped.
const maxOpenHazards = 64

func (p *pipeline) checkHazards(in *code.Instruction, hazards []hazard) {
	if first, fault := nearestFault(p.open, in, hazards); fault != "" {
		p.report(report.Rule{Checker: check.Hazard, Name: "hazard"}, func() string { return fault + p.blame() },
			p.who.As("second instruction", in, check.NoLane), p.who.As("first instruction", first, check.NoLane))
	}
	p.open = pass(p.open, in, hazards)
}

// nearestFault finds the latest instruction that another comes too soon after.
func nearestFault(open []openHazard, in *code.Instruction, hazards []hazard) (first *code.Instruction, fault string) {
	for _, o := range slices.Backward(open) {
		if fault := hazards[o.kind].fault(o.first, in, o.distance); fault != "" {
			return o.first, fault
		}
	}
	return nil, ""
}

// pass updates the open hazards for an instruction.
func pass(open []openHazard, in *code.Instruction, hazards []hazard) []openHazard {
	if in.IsCall() || in.Op == isa.SSetpcB64 { // compilers pad nothing across a call or a return
		return open[:0]
	}
	kept := open[:0]
	for _, o := range open {
		o.distance = hazards[o.kind].advance(o.first, in, o.distance)
		if o.distance != over && o.first != in {
			kept = append(kept, o)
		}
	}
	for kind := range hazards {
		if hazards[kind].opens(in) {
			kept = append(kept, openHazard{kind: kind, first: in})
		}
	}
	return slices.Delete(kept, 0, max(len(kept)-maxOpenHazards, 0))
}

// blame tells the users of a compiler that they may be unable to mend a hazard themselves.
func (p *pipeline) blame() string {
	if object := p.who.Group.Code; object != nil && object.Compiler() != "" {
		return fmt.Sprintf("; the code is from %s, which is at fault unless this is inline assembly", object.Compiler())
	}
	return ""
}
