package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"

// An allocator assigns a loop's values to vector registers. The body is a straight line, so it knows each
// value's next use, and evicts the one needed last.
type allocator struct {
	*assembler
	w        width
	schedule ir.Schedule

	places  []place      // by value
	holders [32]ir.Value // by register
	limit   reg          // registers from here on are not for values
	pinned  uint32       // those that the current step uses

	spills     int // slots ever used
	freeSpills []int
}

// A place is where a value can be found: in a register, in memory, or both.
type place struct {
	reg   reg // spare0 for none
	home  operand
	spill int // the slot that home is, or zero
}

func (al *allocator) begin(limit reg) {
	al.places = append(al.places[:0], make([]place, len(al.schedule.NextUse))...)
	al.holders, al.limit, al.pinned = [32]ir.Value{}, limit, 0
	al.spills, al.freeSpills = 0, al.freeSpills[:0]
}

func (al *allocator) nextUse(v ir.Value) int32 { return al.schedule.NextUse[v] }

func (al *allocator) resident(v ir.Value) bool { return al.places[v].reg != spare0 }

// inRegister loads v, if need be, and keeps it there for this step.
func (al *allocator) inRegister(v ir.Value) reg {
	p := &al.places[v]
	if !al.resident(v) {
		al.assign(v, al.vacancy())
		al.op2(&vmovdqu, al.w, p.reg, p.home)
	}
	al.pinned |= 1 << p.reg
	return p.reg
}

// anywhere gives v without loading it.
func (al *allocator) anywhere(v ir.Value) operand {
	if al.resident(v) {
		return al.inRegister(v).direct()
	}
	return al.places[v].home
}

func (al *allocator) assign(v ir.Value, r reg) { al.places[v].reg, al.holders[r] = r, v }

// vacancy frees a register.
func (al *allocator) vacancy() reg {
	victim := spare0
	for r := firstAllocated; r < al.limit; r++ {
		switch {
		case al.pinned>>r&1 != 0:
		case al.holders[r] == 0:
			return r
		case victim == spare0 || al.keepingCost(r) > al.keepingCost(victim):
			victim = r
		}
	}
	al.evict(victim)
	return victim
}

func (al *allocator) evict(r reg) {
	p := &al.places[al.holders[r]]
	if p.home.kind == nowhere {
		p.spill = al.spillSlot()
		p.home = slotAt(p.spill)
		al.op2(&vmovdquStore, al.w, r, p.home)
	}
	p.reg, al.holders[r] = spare0, 0
}

// keepInMemory gives every value so far a home for as long as the loop runs.
func (al *allocator) keepInMemory() {
	for r := firstAllocated; r < al.limit; r++ {
		if al.holders[r] != 0 {
			al.evict(r)
		}
	}
	for i := range al.places {
		al.places[i].spill = 0
	}
}

// keepingCost ranks a register for eviction. A value that is in memory already goes more readily.
func (al *allocator) keepingCost(r reg) int32 {
	const storeCost = 32 // in steps
	v := al.holders[r]
	if al.places[v].home.kind != nowhere {
		return al.nextUse(v) + storeCost
	}
	return al.nextUse(v)
}

func (al *allocator) spillSlot() (slot int) {
	if last := len(al.freeSpills) - 1; last >= 0 {
		slot, al.freeSpills = al.freeSpills[last], al.freeSpills[:last]
		return slot
	}
	al.spills++
	if al.spills > ir.SpillSlots {
		panic("amd64: a loop has more live values than a work area can hold")
	}
	return ir.BroadcastSlots + al.spills - 1
}

// release notes that a step has taken its operands. The registers of those that die may hold its result.
func (al *allocator) release(step *ir.Step) {
	for i, v := range step.Operands {
		if v == 0 {
			continue
		}
		al.schedule.NextUse[v] = step.NextUse[i]
		if step.NextUse[i] != ir.Never {
			continue
		}
		if p := &al.places[v]; p.reg != spare0 {
			al.pinned &^= 1 << p.reg
			al.holders[p.reg], p.reg = 0, spare0
		}
	}
}

// endStep frees the slots of dead operands. Until now the step might still have read them.
func (al *allocator) endStep(step *ir.Step) {
	al.pinned = 0
	for i, v := range step.Operands {
		if p := &al.places[v]; p.spill != 0 && step.NextUse[i] == ir.Never {
			al.freeSpills = append(al.freeSpills, p.spill)
			p.spill = 0
		}
	}
}

// result gives the register for a step's value, which may be one that an operand is leaving.
func (al *allocator) result(step *ir.Step) reg {
	al.release(step)
	return al.define(step, al.vacancy())
}

func (al *allocator) define(step *ir.Step, r reg) reg {
	al.assign(step.Result, r)
	al.schedule.NextUse[step.Result] = step.FirstUse
	return r
}
