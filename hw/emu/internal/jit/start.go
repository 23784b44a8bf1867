package jit

import (
	"math/bits"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A waveBatch is new waves that differ in nothing but their ids and their index. A short wave takes less time than a trip
// to Go, so native code starts the next in place of one that ends in its first turn.
type waveBatch struct {
	ids, lastIDs uintptr // of the present wave, and the last
	next         uintptr // the code that starts another
	budget       int64   // that each starts with
	spent        int64   // by those that have ended
	sgprs        [maxInherited]uint32
}

func (b *waveBatch) end() { b.lastIDs = b.ids }

// maxInherited is the most scalar registers that native code gives a new wave.
const maxInherited = 24

// startOf is where new waves start, which is in lockstep if they can.
func startOf(env *wave.Env, pc hw.Addr, mode wave.Mode) point {
	if env.Hooks&^(wave.HookBounds|wave.HookCoherent|wave.HookWaves) != 0 {
		return point{pc: pc, mode: mode}
	}
	return point{pc: pc, mode: mode, ids: env.IDs}
}

// Start implements [wave.Engine].
func (t *Thread) Start(w *wave.Wave, batch wave.Batch) (stop wave.Stop, spent int64) {
	ids, waves := batch.IDs, int(batch.Waves)
	if !batch.Regular || t.start.pc != w.PC && !t.findStart(w) {
		t.CopyRows(w.VGPR, ids)
		return t.Run(w), 0
	}
	b := &t.frame.batch
	b.ids, b.lastIDs = uintptr(unsafe.Pointer(&ids[0])), uintptr(unsafe.Pointer(&ids[:waves*len(ids)][(waves-1)*len(ids)]))
	b.budget, b.spent, t.ids = w.Budget, 0, &ids[0]
	code := t.call(w, t.start.address)
	stop = wave.Stop(code)
	if code >= firstExitCode || stop == wave.Running {
		stop = t.finishTurn(w, code)
	}
	b.end()
	return stop, b.spent
}

// findStart looks up the lockstep code of the kernel that a new wave is at, and reports whether there is any.
func (t *Thread) findStart(w *wave.Wave) bool {
	at := startOf(w.Env, w.PC, w.Mode)
	return at.ids.Rows != 0 && t.lookUp(at, &t.start)
}

func batchField(offset uintptr, bytes uint8) *ir.Expr {
	return ir.Frame.Field(int32(unsafe.Offsetof(frame{}.batch)+offset), bytes)
}

// lowerWaveStart emits the entry of lockstep code, which puts the first lanes of the ids in their leads.
func (l *lowerer) lowerWaveStart(entry ir.Label, first *block, ids wave.IDs) {
	var b waveBatch
	present, last := batchField(unsafe.Offsetof(b.ids), 8), batchField(unsafe.Offsetof(b.lastIDs), 8)
	inherited, again, begin := first.liveIn.sgprs, l.out.NewLabel(), l.out.NewLabel()
	inherited.Remove(isa.EXEC, 2)
	l.out.Bind(entry)
	if bits.OnesCount64(inherited[0])+bits.OnesCount64(inherited[1]) > maxInherited {
		l.out.Assign(last.Set(present))
		inherited = wave.SGPRSet{}
	}
	var saves, restores []ir.Assignment
	for r, at := isa.Reg(0), unsafe.Offsetof(b.sgprs); r < isa.EXEC; r++ {
		if !inherited.Has(r) {
			continue
		}
		dwords := uint8(1)
		if r%2 == 0 && inherited.Has(r+1) {
			dwords++
		}
		register, kept := l.sgprField(r, dwords), batchField(at, 4*dwords)
		saves, restores = append(saves, kept.Set(register)), append(restores, register.Set(kept))
		r += isa.Reg(dwords - 1)
		at += 4 * uintptr(dwords)
	}

	l.out.StoreLabel(batchField(unsafe.Offsetof(b.next), 8), again)
	for _, save := range saves {
		l.out.Assign(save)
	}
	l.out.Jump(begin)

	l.out.Bind(again)
	l.out.Assign(present.Set(present.Add(ir.Int(4 * int(ids.Rows) * l.layout.Lanes))))
	for _, change := range append(restores, l.renewal(first.insts[0].mode)...) {
		l.out.Assign(change)
	}

	l.out.Bind(begin)
	l.out.Assign(ir.TempA.Expr().Set(present))
	for row := range int(ids.Rows) {
		lead, _ := l.leadOf(row)
		l.out.Assign(lead.Set(ir.TempA.Field(int32(4*row*l.layout.Lanes), 4)))
	}
}

// startNextWave emits what comes before the end of a wave.
func (l *lowerer) startNextWave() {
	var b waveBatch
	none := l.out.NewLabel()
	l.out.JumpIf(batchField(unsafe.Offsetof(b.ids), 8).Compare(ir.Equal, batchField(unsafe.Offsetof(b.lastIDs), 8)), none)
	l.out.JumpTo(batchField(unsafe.Offsetof(b.next), 8))
	l.out.Bind(none)
}

// renewal turns a wave that has ended into the next, but for its registers.
func (l *lowerer) renewal(mode wave.Mode) []ir.Assignment {
	var b waveBatch
	given, spent := batchField(unsafe.Offsetof(b.budget), 8), batchField(unsafe.Offsetof(b.spent), 8)
	budget, index := ir.Wave.Field(budgetOffset, 8), ir.Wave.Field(waveIndexOffset, 1)
	return []ir.Assignment{
		spent.Set(spent.Add(given).Sub(budget)),
		budget.Set(given),
		index.Set(index.Add(ir.Int(1))),
		l.sgprField(isa.EXEC, 2).Set(ir.Int(l.layout.AllLanes())),
		l.scc().Set(ir.Int(0)),
		ir.Wave.Field(modeOffset, 4).Set(ir.Int(mode)),
		ir.Wave.Field(signalsOffset, 4).Set(ir.Int(0)),
		ir.Wave.Field(schedModeOffset, 1).Set(ir.Int(0)),
	}
}
