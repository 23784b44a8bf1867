package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Lockstep code is a second copy of a kernel's blocks, for a new wave whose ids are ramps, for as long as its lanes
// are all on or all off. Much of a kernel turns ids into addresses, and there this code works on the first lane alone.
//
// A block gets a [version] for each set of ramps that it is reached with, up to a limit. The wave leaves lockstep for
// good by writing out the rows that it has kept as ramps, and going on in the general code.
type lockstep struct {
	on    bool
	idle  bool // no lane is active
	width int  // the lanes in a line
	known wave.RowSet
	rows  [wave.MaxRows]rampRow // of those known

	room    int      // for more instructions
	pending []func() // lower the paths that have been put off
}

// maxLockstep bounds the instructions that are compiled again.
const maxLockstep = 1536

func (s *lockstep) learn(r rampRow) {
	s.known.Add(r.row, 1)
	s.rows[r.row] = r
}

// ramps lists those that are live.
func (s *lockstep) ramps(live *liveSet) (ramps []rampRow) {
	for row := range s.known.All() {
		if live.active.Has(row) || live.inactive.Has(row) {
			ramps = append(ramps, s.rows[row])
		}
	}
	return ramps
}

func (s *lockstep) assume(ramps []rampRow, idle bool) {
	s.known, s.idle = wave.RowSet{}, idle
	for _, r := range ramps {
		s.learn(r)
	}
}

func (l *lowerer) lowerLockstep(b *block, ids wave.IDs) ir.Label {
	s, label := &l.lockstep, l.out.NewLabel()
	l.lowerWaveStart(label, b, ids)
	s.on = true
	s.idle = false
	s.width = int(ids.Width)
	s.room = maxLockstep
	for row := range int(ids.Rows) {
		first, _ := l.leadOf(row)
		stride, pitch := ids.Steps(row)
		s.learn(rampRow{ramp: ramp{first, ir.Int(pitch), uint64(stride), true}, row: row})
	}
	for l.goOn(b); len(s.pending) > 0; {
		path := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		path()
	}
	s.on, s.known = false, wave.RowSet{}
	return label
}

// goOn lowers the path from a block, until that joins code that there is already.
func (l *lowerer) goOn(b *block) {
	for b != nil {
		v := l.enter(b)
		if v == nil {
			l.out.Jump(b.label)
			return
		}
		if v.isLowered {
			l.out.Jump(v.label)
			return
		}
		b = l.lowerVersion(v)
	}
}

// aside puts off a path that starts with what is known now, and returns its label.
func (l *lowerer) aside(path func()) ir.Label {
	s, label := &l.lockstep, l.out.NewLabel()
	ramps, idle := s.ramps(&allLive), s.idle
	s.pending = append(s.pending, func() {
		l.out.Bind(label)
		s.assume(ramps, idle)
		path()
	})
	return label
}

var allLive = everything()

// lowerVersion returns the block that its code goes straight on to, if any.
func (l *lowerer) lowerVersion(v *version) *block {
	b, last := v.block, v.block.last()
	v.isLowered = true
	l.out.Bind(v.label)
	l.lockstep.assume(v.ramps, v.idle)
	if first := &b.insts[0]; first.mayDefer {
		l.out.JumpIf(isDeferred(first), l.aside(func() {
			l.pause(b, wave.Yielded, v.ramps)
			l.out.Jump(v.label)
		}))
	}
	l.lowerBody(b)
	switch {
	case last.route == branchRoute:
		return l.branchInLockstep(b)
	case last.route == stopRoute && b.next != nil:
		return l.pauseBefore(b.next, stopOf[last.Op])
	case last.route.endsBlock():
		l.storeRamps(l.liveBefore())
		l.endBlock(nil)
		return nil
	case changesExec(&last.Inst, l.layout):
		l.checkExec(b.next)
	}
	return b.next
}

// checkExec goes straight on if every lane is active. With none, a wave skips to where they are turned on again.
func (l *lowerer) checkExec(next *block) {
	exec := l.mask(isa.EXEC)
	l.out.JumpIf(exec.Compare(ir.NotEqual, ir.Int(l.layout.AllLanes())), l.aside(func() {
		l.lockstep.idle = true
		if next.taken == nil || next.last().Op != isa.SCbranchExecz || !l.suitsLockstep(next) {
			l.leaveFor(next)
			return
		}
		l.out.JumpIf(exec, l.aside(func() { l.leaveFor(next) }))
		l.goOn(next)
	}))
	l.lockstep.idle = false
}

func (l *lowerer) leaveFor(b *block) {
	l.storeRamps(&b.liveIn)
	l.out.Jump(b.label)
}

func (l *lowerer) branchInLockstep(b *block) *block {
	last, condition := b.last(), l.branchCondition()
	if last.Op == isa.SCbranchExecz || last.Op == isa.SCbranchExecnz {
		condition = nil
		if l.lockstep.idle != (last.Op == isa.SCbranchExecz) {
			return b.next
		}
	}
	switch {
	case last.branchesBack():
		if condition != nil {
			l.out.JumpIf(condition.Zero(), l.aside(func() { l.goOn(b.next) }))
		}
		l.loopTo(b.taken)
		return nil
	case condition == nil:
		return b.taken
	}
	l.out.JumpIf(condition, l.aside(func() { l.goOn(b.taken) }))
	return b.next
}

// loopTo takes a backward branch, at which the turn may end.
func (l *lowerer) loopTo(b *block) {
	v := l.enter(b)
	if v == nil {
		l.branch(nil)
		return
	}
	if !v.isLowered {
		l.lockstep.pending = append(l.lockstep.pending, func() {
			if !v.isLowered {
				l.goOn(l.lowerVersion(v))
			}
		})
	}
	l.out.JumpIf(hasBudget(), v.label)
	l.pause(b, wave.Yielded, v.ramps)
	l.out.Jump(v.label)
}

// pauseBefore ends the turn. It returns the block if the next turn may go on in lockstep.
func (l *lowerer) pauseBefore(b *block, stop wave.Stop) *block {
	ramps := l.lockstep.ramps(&b.liveIn)
	if len(ramps) == 0 || !l.suitsLockstep(b) {
		l.storeRamps(&b.liveIn)
		l.stop(stop, b.insts[0].pc)
		return nil
	}
	l.pause(b, stop, ramps)
	for _, r := range ramps {
		l.lockstep.rows[r.row].stored = true
	}
	return b
}

// pause leaves the wave as any engine could resume it. The code that follows is for a thread that knows better.
func (l *lowerer) pause(before *block, stop wave.Stop, ramps []rampRow) {
	l.lockstep.assume(ramps, l.lockstep.idle)
	l.storeRamps(&before.liveIn)
	back := l.out.NewLabel()
	l.out.StoreLabel(ir.Frame.Indexed(resumesOffset, waveIndex(), 8, 8), back)
	l.stop(stop, before.insts[0].pc)
	l.out.Bind(back)
	l.recoverLeads(ramps)
}

func (l *lowerer) suitsLockstep(b *block) bool {
	return !slices.ContainsFunc(b.insts[:len(b.insts)-1], func(in inst) bool { return changesExec(&in.Inst, l.layout) }) &&
		!slices.ContainsFunc(b.insts, func(in inst) bool {
			return in.route == indexingRoute || l.lockstep.idle && in.Unit >= isa.VectorALU
		})
}
