package lower

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Moves among rows whose sources are known only at run time are loads and stores, with the rows as their memory.

// ownRange is the slot that no access shares.
const ownRange = ssa.NumRangeSlots

// withinRow describes a move between one row and the bytes of another that a third names, and points Host for it.
func (l *lowerer) withinRow(other *lir.Expr, offsets ssa.Row, data ssa.Access) lir.Move {
	l.out.FindRange(ownRange, lir.Addresses{Low: l.row(offsets)})
	l.out.Assign(lir.Host.Expr().Set(other.Add(l.rangeIn(ownRange).anchor)))
	return lir.Move{Range: ownRange, Data: l.row(data.Row()), Element: lir.Element{Bytes: 4}, Merge: l.merges(data)}
}

func (l *lowerer) merges(data ssa.Access) bool { return data&ssa.Merging != 0 && !l.block.IsFull }

// skipIfIdle jumps if no lane is active.
func (l *lowerer) skipIfIdle(target lir.Label) {
	if !l.block.IsFull {
		l.out.JumpIf(l.exec().Zero(), target)
	}
}

func (l *lowerer) gather(to ssa.Access) {
	done := l.out.NewLabel()
	l.skipIfIdle(done)
	l.out.Load(l.withinRow(l.row(ssa.DataRow).Address(), ssa.AddressRow, to))
	l.out.Bind(done)
}

// moveIndexed leaves an index that is out of range to the interpreter.
func (l *lowerer) moveIndexed(sourceIndex, resultIndex *lir.Expr) {
	in, outside := l.site.Inst, l.fallback(l.resumeLabel())
	indexed := func(o *isa.Operand, index *lir.Expr) lir.Move {
		row := l.rowOf(o)
		l.out.JumpIf(index.Compare(lir.NotBelow, lir.Int(l.Rows-int(row))), outside)
		return l.withinRow(index.Mul(lir.Int(l.rowBytes())).Add(l.row(row).Address()), ssa.LaneBytesRow, ssa.Access(ssa.DataRow))
	}
	l.skipIfIdle(l.resumeLabel())
	if isVector(&in.Src[0]) {
		l.out.Load(indexed(&in.Src[0], sourceIndex))
	}
	l.out.Store(indexed(&in.Dst, resultIndex))
}
