package uninit

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/access"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/shadow"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

const everyLane = math.MaxUint64

// A taint is how a wave's registers differ in the second world.
type taint struct {
	differing code.RegisterSet // in some lane
	untouched code.RegisterSet // those of them that nothing has written; the arrays say nothing of these

	lanes       [code.NumRegisters]uint64 // in which they differ; all or none for a scalar register
	fresh       [code.NumRegisters]uint64 // those in which every bit does, whatever differences says
	differences [code.NumRegisters]*[64]uint32
	origins     [code.NumRegisters]shadow.Origin
	scc         bool
	sccOrigin   shadow.Origin
	private     shadow.Memory
	pending     []taintedLeftover // from the present run, to be applied after it
}

// reset makes the given registers and all private memory unwritten, and everything else written.
func (t *taint) reset(unset *code.RegisterSet) {
	t.scc, t.differing, t.untouched = false, *unset, *unset
	t.private.Reset()
	t.pending = t.pending[:0]
}

// lanesOf gives the lanes in which a register differs.
func (t *taint) lanesOf(register int) uint64 {
	switch {
	case !t.differing.Has(register):
		return 0
	case t.untouched.Has(register):
		return everyLane
	}
	return t.lanes[register]
}

func (t *taint) originOf(register int) shadow.Origin {
	if t.untouched.Has(register) {
		return shadow.Origin{}
	}
	return t.origins[register]
}

func (t *taint) difference(register, lane int) uint32 {
	if register < code.FirstRow {
		lane = 0
	}
	switch {
	case t.lanesOf(register)>>lane&1 == 0:
		return 0
	case t.untouched.Has(register) || t.fresh[register]>>lane&1 != 0:
		return math.MaxUint32
	}
	return t.differences[register][lane]
}

// defineLanes marks some lanes of a register as written.
func (t *taint) defineLanes(register int, lanes uint64) {
	left := t.lanesOf(register) &^ lanes
	if t.untouched.Has(register) {
		t.untouched.Remove(register)
		t.fresh[register], t.origins[register] = everyLane, shadow.Origin{}
	}
	t.lanes[register] = left
	if left == 0 || register < code.FirstRow {
		t.differing.Remove(register)
	}
}

func (t *taint) defineRange(first, end int) {
	for r := first; r < end; r++ {
		t.defineLanes(r, everyLane)
	}
}

func (t *taint) set(register, lane int, difference uint32) {
	mask := uint64(1) << (lane & 63)
	if register < code.FirstRow {
		mask, lane = everyLane, 0
	}
	t.defineLanes(register, mask)
	if difference == 0 {
		return
	}
	if t.differences[register] == nil {
		t.differences[register] = new([64]uint32)
	}
	t.differing.Add(register)
	t.lanes[register], t.fresh[register], t.differences[register][lane] = t.lanes[register]|mask, t.fresh[register]&^mask, difference
}

// setRow notes how a vector register differs between the worlds.
func (t *taint) setRow(register int, first, second []uint32) {
	t.defineLanes(register, everyLane)
	if access.SameWords(first, second) {
		return
	}
	if t.differences[register] == nil {
		t.differences[register] = new([64]uint32)
	}
	differences, lanes := t.differences[register], uint64(0)
	for lane, v := range first {
		differences[lane] = v ^ second[lane]
		if differences[lane] != 0 {
			lanes |= 1 << (lane & 63)
		}
	}
	t.differing.Add(register)
	t.lanes[register], t.fresh[register] = lanes, 0
}

// find gives a register of an operand that has unwritten bits in one of the lanes, or -1.
func (t *taint) find(o *code.Operand, lanes uint64) int {
	for r := o.First; r < o.End; r++ {
		if differing := t.lanesOf(r); differing&lanes != 0 || r < code.FirstRow && differing != 0 {
			return r
		}
	}
	return -1
}

func isPartial(o *code.Operand) bool { return o.Rest == isa.PreserveRest && o.Sel != isa.Dword }

// define marks what an instruction writes as written.
func (t *taint) define(in *code.Instruction, exec uint64) {
	for i := range in.Writes {
		o := &in.Writes[i]
		for r := o.First; r < o.End; r++ {
			if r < code.FirstRow || !isPartial(o) {
				t.defineLanes(r, exec)
				continue
			}
			shift, width := o.Sel.Field()
			for lanes := t.lanesOf(r) & exec; lanes != 0; lanes &= lanes - 1 {
				t.set(r, wave.FirstLane(lanes), t.difference(r, wave.FirstLane(lanes))&^((1<<width-1)<<shift))
			}
		}
	}
}
