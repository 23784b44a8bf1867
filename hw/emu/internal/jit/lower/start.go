package lower

import (
	"math/bits"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func inBatch(offset uintptr, bytes uint8) *lir.Expr {
	return inFrame(unsafe.Offsetof(abi.Frame{}.Batch)+offset, bytes)
}

// The fields of the frame's [abi.Batch].
var (
	presentIDs  = inBatch(unsafe.Offsetof(abi.Batch{}.IDs), 8)
	lastIDs     = inBatch(unsafe.Offsetof(abi.Batch{}.LastIDs), 8)
	nextWave    = inBatch(unsafe.Offsetof(abi.Batch{}.Next), 8)
	givenBudget = inBatch(unsafe.Offsetof(abi.Batch{}.Budget), 8)
	spentBudget = inBatch(unsafe.Offsetof(abi.Batch{}.Spent), 8)
)

// startWave emits the start of a batch's first wave, and that of each later one.
func (l *lowerer) startWave(idRows int) {
	inherited, again, begin := l.block.LiveIn.SGPRs, l.out.NewLabel(), l.out.NewLabel()
	inherited.Remove(isa.EXEC, 2)
	if bits.OnesCount64(inherited[0])+bits.OnesCount64(inherited[1]) > abi.MaxInherited {
		l.out.Assign(lastIDs.Set(presentIDs))
		inherited = wave.SGPRSet{}
	}
	saves, restores := l.inheritance(&inherited)
	l.out.StoreLabel(nextWave, again)
	l.assignEach(saves)
	l.out.Jump(begin)

	l.out.Bind(again)
	l.out.Assign(presentIDs.Set(presentIDs.Add(lir.Int(int32(idRows) * l.rowBytes()))))
	l.assignEach(restores)
	l.assignEach(l.renewal())

	l.out.Bind(begin)
	l.out.Assign(lir.TempA.Expr().Set(presentIDs))
	for row := range ssa.Row(idRows) {
		l.out.Assign(l.variable(ssa.FirstOf(row)).Set(lir.TempA.Field(int32(row)*l.rowBytes(), 4)))
	}
}

// inheritance copies scalar registers to the batch, and back.
func (l *lowerer) inheritance(inherited *wave.SGPRSet) (saves, restores []lir.Assignment) {
	at := unsafe.Offsetof(abi.Batch{}.SGPRs)
	for r := isa.Reg(0); r < isa.EXEC; r++ {
		if !inherited.Has(r) {
			continue
		}
		dwords := uint8(1)
		if r%2 == 0 && inherited.Has(r+1) {
			dwords++
		}
		register, kept := l.variable(ssa.SGPR(r, dwords)), inBatch(at, 4*dwords)
		saves, restores = append(saves, kept.Set(register)), append(restores, register.Set(kept))
		r += isa.Reg(dwords - 1)
		at += 4 * uintptr(dwords)
	}
	return saves, restores
}

// renewal turns a wave that has ended into the next, but for its registers.
func (l *lowerer) renewal() []lir.Assignment {
	return []lir.Assignment{
		spentBudget.Set(spentBudget.Add(givenBudget).Sub(budgetField)),
		budgetField.Set(givenBudget),
		indexField.Set(indexField.Add(lir.Int(1))),
		l.variable(ssa.SGPR(isa.EXEC, 2)).Set(lir.Int(l.AllLanes())),
		sccField.Set(lir.Int(0)),
		modeField.Set(lir.Int(l.Entry.Point.Mode)),
		signalsField.Set(lir.Int(0)),
		schedModeField.Set(lir.Int(0)),
	}
}

// startNextWave emits what comes before the end of a wave.
func (l *lowerer) startNextWave() {
	none := l.out.NewLabel()
	l.out.JumpIf(presentIDs.Compare(lir.Equal, lastIDs), none)
	l.out.JumpTo(nextWave)
	l.out.Bind(none)
}
