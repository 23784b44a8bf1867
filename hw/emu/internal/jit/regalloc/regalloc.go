// Package regalloc assigns the values of a lane loop to a host's vector registers. A loop's body is a straight line,
// so the next use of each value is known, and the one that is needed last is evicted.
package regalloc

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// A Machine emits the moves that an [Allocator] needs. R is a register and H a home, which is where a value can be loaded
// from. The zero of each means none.
type Machine[R ~uint8, H comparable] interface {
	LoadVector(dst R, from H)
	StoreVector(to H, src R)
	// Slot is one of the slots of an [lir.WorkArea].
	Slot(index int) H
}

// An Allocator follows the steps of its Schedule.
type Allocator[R ~uint8, H comparable] struct {
	lir.Schedule
	machine Machine[R, H]

	places       []place[R, H] // by value
	holders      [32]lir.Value // by register
	first, limit R             // the registers that are handed out
	pinned       uint32        // those that the current step uses

	spills     int // slots ever used
	freeSpills []int
}

// A place is where a value can be found: in a register, at its home, or both.
type place[R ~uint8, H comparable] struct {
	reg   R
	home  H
	spill int // the slot that home is, or zero
}

func (p *place[R, H]) hasHome() bool {
	var none H
	return p.home != none
}

// Begin starts on the schedule with the registers from first, which is not zero, up to limit.
func (al *Allocator[R, H]) Begin(machine Machine[R, H], first, limit R) {
	al.machine = machine
	al.places = append(al.places[:0], make([]place[R, H], len(al.NextUse))...)
	al.holders = [32]lir.Value{}
	al.first, al.limit = first, limit
	al.pinned = 0
	al.spills = 0
	al.freeSpills = al.freeSpills[:0]
}

// IsUsed reports whether a step that is yet to come reads v.
func (al *Allocator[R, H]) IsUsed(v lir.Value) bool { return al.NextUse[v] != lir.Never }

// IsResident reports whether v is in a register.
func (al *Allocator[R, H]) IsResident(v lir.Value) bool { return al.places[v].reg != 0 }

// Home is where v can be loaded from.
func (al *Allocator[R, H]) Home(v lir.Value) H { return al.places[v].home }

// SetHome says where a leaf can be loaded from.
func (al *Allocator[R, H]) SetHome(v lir.Value, home H) { al.places[v].home = home }

// InRegister loads v, if need be, and keeps it there for this step.
func (al *Allocator[R, H]) InRegister(v lir.Value) R {
	p := &al.places[v]
	if !al.IsResident(v) {
		al.assign(v, al.Vacancy())
		al.machine.LoadVector(p.reg, p.home)
	}
	al.pinned |= 1 << p.reg
	return p.reg
}

func (al *Allocator[R, H]) assign(v lir.Value, r R) {
	al.places[v].reg = r
	al.holders[r] = v
}

// Vacancy frees a register.
func (al *Allocator[R, H]) Vacancy() R {
	var victim R
	for r := al.first; r < al.limit; r++ {
		switch {
		case al.pinned>>r&1 != 0:
		case al.holders[r] == 0:
			return r
		case victim == 0 || al.evictionRank(r) > al.evictionRank(victim):
			victim = r
		}
	}
	al.evict(victim)
	return victim
}

// evictionRank is higher for a register whose value is needed later, or is in memory already.
func (al *Allocator[R, H]) evictionRank(r R) int32 {
	const storeCost = 32 // in steps
	v := al.holders[r]
	if al.places[v].hasHome() {
		return al.NextUse[v] + storeCost
	}
	return al.NextUse[v]
}

func (al *Allocator[R, H]) evict(r R) {
	p := &al.places[al.holders[r]]
	if !p.hasHome() {
		p.spill = al.spillSlot()
		p.home = al.machine.Slot(p.spill)
		al.machine.StoreVector(p.home, r)
	}
	p.reg = 0
	al.holders[r] = 0
}

func (al *Allocator[R, H]) spillSlot() int {
	if last := len(al.freeSpills) - 1; last >= 0 {
		slot := al.freeSpills[last]
		al.freeSpills = al.freeSpills[:last]
		return slot
	}
	al.spills++
	if al.spills > lir.SpillSlots {
		panic("regalloc: a loop has more live values than a work area can hold")
	}
	return lir.BroadcastSlots + al.spills - 1
}

// KeepInMemory empties the registers, and gives every value so far a home for as long as the loop runs.
func (al *Allocator[R, H]) KeepInMemory() {
	for r := al.first; r < al.limit; r++ {
		if al.holders[r] != 0 {
			al.evict(r)
		}
	}
	for i := range al.places {
		al.places[i].spill = 0
	}
}

// Reserve takes a register away for as long as the loop runs. No value may be in one yet.
func (al *Allocator[R, H]) Reserve() R {
	al.limit--
	return al.limit
}

// KeepInRegister loads an invariant value into a register that it reserves.
func (al *Allocator[R, H]) KeepInRegister(v lir.Value) {
	p := &al.places[v]
	p.reg = al.Reserve()
	al.machine.LoadVector(p.reg, p.home)
}

// MayOverwrite reports whether a step may put its result in the register of one of its operands.
func (al *Allocator[R, H]) MayOverwrite(step *lir.Step, operand int) bool {
	return step.NextUse[operand] == lir.Never && al.places[step.Operands[operand]].reg < al.limit
}

// Release notes that a step has taken its operands. The registers of those that die may hold its result.
func (al *Allocator[R, H]) Release(step *lir.Step) {
	for i, v := range step.Operands {
		if v == 0 {
			continue
		}
		al.NextUse[v] = step.NextUse[i]
		if p := &al.places[v]; step.NextUse[i] == lir.Never && p.reg != 0 {
			al.pinned &^= 1 << p.reg
			al.holders[p.reg] = 0
			p.reg = 0
		}
	}
}

// Result releases a step's operands, and gives the register for its value.
func (al *Allocator[R, H]) Result(step *lir.Step) R {
	al.Release(step)
	return al.Define(step, al.Vacancy())
}

// Define notes that a step leaves its value in a register.
func (al *Allocator[R, H]) Define(step *lir.Step, r R) R {
	al.assign(step.Result, r)
	al.NextUse[step.Result] = step.FirstUse
	return r
}

// StoreRow has store write a step's value to a row, once nothing needs the row's contents from memory.
func (al *Allocator[R, H]) StoreRow(step *lir.Step, row H, store func(value R)) {
	v := step.Operands[0]
	value := al.InRegister(v)
	if old := step.Replaces; old != 0 && old != v && al.IsUsed(old) {
		var none H
		al.InRegister(old)
		al.places[old].home = none
	}
	store(value)
	// The row now holds the value in every lane that matters.
	if p := &al.places[v]; !p.hasHome() {
		p.home = row
	}
	al.Release(step)
}

// EndStep frees the slots of dead operands. Until now the step might still have read them.
func (al *Allocator[R, H]) EndStep(step *lir.Step) {
	al.pinned = 0
	for i, v := range step.Operands {
		if p := &al.places[v]; p.spill != 0 && step.NextUse[i] == lir.Never {
			al.freeSpills = append(al.freeSpills, p.spill)
			p.spill = 0
		}
	}
}
