package lower

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

var hasBudget = budgetField.Compare(lir.NotLess, lir.Int(1))

func (l *lowerer) lowerEnd(n *ssa.Node, following *ssa.Block) {
	switch first, second := l.block.Succs[0], l.block.Succs[1]; n.Op {
	case ssa.Jump:
		l.goTo(first, following)
	case ssa.Branch:
		condition := l.use(n.Args[0])
		if first == following {
			condition, first, second = condition.Zero(), second, first
		}
		l.out.JumpIf(condition, l.edgeTo(first, l.scalars.pins))
		l.goTo(second, following)
	case ssa.JumpIndirect:
		l.jumpIndirect(l.use(n.Args[0]))
	case ssa.Stop, ssa.Pause:
		l.stop(ssa.StopAt(n.Imm), first)
	default:
		l.exit(l.addExit(abi.Exit{Kind: abi.StepExit}, l.text))
	}
}

// loadsFor gives the pins of a block what they lack, after those given.
func (l *lowerer) loadsFor(to *ssa.Block, pins []pin) (loads []lir.Assignment) {
	for i, v := range l.scalars.pinnedOf(to) {
		if i >= len(pins) || pins[i] != (pin{v, true}) {
			loads = append(loads, (lir.Kept + lir.Var(i)).Expr().Set(l.variable(v)))
		}
	}
	return loads
}

func (l *lowerer) assignEach(assignments []lir.Assignment) {
	for _, a := range assignments {
		l.out.Assign(a)
	}
}

func (l *lowerer) goTo(to, following *ssa.Block) {
	l.assignEach(l.loadsFor(to, l.scalars.pins))
	if to != following {
		l.out.Jump(l.labels[to.ID].body)
	}
}

// edgeTo is where to jump for a block, with the given pins.
func (l *lowerer) edgeTo(to *ssa.Block, pins []pin) lir.Label {
	loads, body := l.loadsFor(to, pins), l.labels[to.ID].body
	if len(loads) == 0 {
		return body
	}
	return l.coldPath(func() {
		l.assignEach(loads)
		l.out.Jump(body)
	}, noExit)
}

// entryOf is where to enter a block from outside.
func (l *lowerer) entryOf(b *ssa.Block) lir.Label {
	labels := &l.labels[b.ID]
	if !labels.hasEntry {
		labels.entry, labels.hasEntry = l.edgeTo(b, nil), true
	}
	return labels.entry
}

// stop ends a turn. The next starts at a block, unless that is nil.
func (l *lowerer) stop(at ssa.StopAt, next *ssa.Block) {
	if at.Stop() == wave.Ended {
		l.startNextWave()
	}
	l.out.Assign(pcField.Set(l.guestAddress(at.Offset())))
	if next != nil {
		l.out.StoreLabel(resumeField, l.entryOf(next))
	}
	switch stop := at.Stop(); stop {
	case wave.AtBarrier, wave.Deferred, wave.Ended:
		l.out.Jump(l.chainLabel(stop))
	default:
		l.out.Exit(lir.Int(stop))
	}
}

// jumpIndirect goes straight to the code that the frame has for an address, if it has any and the turn may go on.
func (l *lowerer) jumpIndirect(destination *lir.Expr) {
	var t abi.Target
	pc, at := lir.TempA.Expr(), lir.TempB.Expr()
	field := func(offset uintptr) *lir.Expr {
		return lir.Frame.Indexed(int32(unsafe.Offsetof(abi.Frame{}.Targets)+offset), at, 1, 8)
	}
	l.out.Assign(pc.Set(destination))
	l.out.Assign(at.Set(pc.And(lir.Int(4 * (abi.NumTargets - 1))).Mul(lir.Int(unsafe.Sizeof(t) / 4))))
	slow := l.coldPath(func() { l.out.Assign(pcField.Set(pc)) }, l.addExit(abi.Exit{Kind: abi.JumpExit}, l.text))
	l.out.JumpIf(hasBudget.Zero(), slow)
	l.out.JumpIf(pc.Compare(lir.NotEqual, field(unsafe.Offsetof(t.PC))), slow)
	l.out.JumpIf(field(unsafe.Offsetof(t.Tag)).Compare(lir.NotEqual, lir.Int(abi.Tag(l.site.Mode, false))), slow)
	l.out.JumpTo(field(unsafe.Offsetof(t.Address)))
}
