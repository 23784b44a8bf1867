package jit

import (
	"math/bits"
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A rampRow is a row whose lanes are a ramp. Its first lane and its pitch are literals, or are in the row's lead.
type rampRow struct {
	ramp
	row    int
	stored bool // the row holds it too, or will once the stretch is emitted
}

// An unstoredRamp is what Go needs to write a row out.
type unstoredRamp struct {
	literals                   lead
	stride                     uint32
	row, width                 uint16
	literalFirst, literalPitch bool
}

func (t *Thread) writeOut(w *wave.Wave, ramps []unstoredRamp) {
	for _, r := range ramps {
		parts := t.frame.leads[r.row]
		if r.literalFirst {
			parts.first = r.literals.first
		}
		if r.literalPitch {
			parts.pitch = r.literals.pitch
		}
		for line := range slices.Chunk(w.Row(int(r.row)), int(r.width)) {
			for lane := range line {
				line[lane] = parts.first + uint32(lane)*r.stride
			}
			parts.first += parts.pitch
		}
	}
}

func (s *lockstep) unstored() (ramps []unstoredRamp) {
	for row := range s.known.All() {
		if r := &s.rows[row]; !r.stored {
			ramps = append(ramps, unstoredRamp{
				lead{uint32(r.first.Value), uint32(r.pitch.Value)}, uint32(r.stride), uint16(row), uint16(s.width),
				r.first.Op == ir.Literal, r.pitch.Op == ir.Literal,
			})
		}
	}
	return ramps
}

// setRamp adds to changes what makes a row a ramp.
func (l *lowerer) setRamp(changes []ir.Assignment, row int, r ramp) []ir.Assignment {
	l.stretch.written.Remove(row, 1)
	l.stretch.ramps.Remove(row, 1)
	l.surveys.forget(row, 1)
	l.lockstep.known.Remove(row, 1)
	if !l.liveAfter().active.Has(row) {
		return changes
	}
	place := func(value, field *ir.Expr) *ir.Expr {
		if value.Op == ir.Literal {
			return value.Low(4)
		}
		if *value != *field {
			changes = append(changes, field.Set(value))
		}
		return field
	}
	first, pitch := l.leadOf(row)
	r.first, r.pitch = place(r.first, first), place(r.pitch, pitch)
	l.lockstep.learn(rampRow{ramp: r, row: row})
	return changes
}

// recoverLeads reads them back from the rows, after other waves have had the frame.
func (l *lowerer) recoverLeads(ramps []rampRow) {
	for _, r := range ramps {
		first := l.rowAt(r.row).Lane(ir.Int(0))
		if r.first.Op != ir.Literal {
			l.out.Assign(r.first.Set(first))
		}
		if r.pitch.Op != ir.Literal {
			l.out.Assign(r.pitch.Set(l.rowAt(r.row).Lane(ir.Int(l.lockstep.width)).Sub(first)))
		}
	}
}

// storeRamps writes out the live rows, on a path that leaves lockstep. The stretch is empty.
func (l *lowerer) storeRamps(live *liveSet) {
	everywhere := *live
	everywhere.active.Merge(&live.inactive)
	for row := range l.lockstep.known.All() {
		if r := &l.lockstep.rows[row]; !r.stored && everywhere.active.Has(row) {
			if l.stretch.isFull() {
				l.flushFor(&everywhere)
			}
			l.stretch.write(row, l.lanesOf(r.ramp))
		}
	}
	l.flushFor(&everywhere)
}

// storeOperands has the stretch write out the ramps that the current instruction will read from their rows.
func (l *lowerer) storeOperands() {
	_, isRamp := l.rampAddress()
	for _, o := range [...]*isa.Operand{&l.in.Src[0], &l.in.Src[1], &l.in.Src[2], &l.in.Src[3], &l.in.Dst, &l.in.Dst2} {
		if !isVector(o) || isRamp && (o == &l.in.Src[isa.SrcAddr] || o == &l.in.Dst && o.Sel == isa.Dword) {
			continue
		}
		for row := l.layout.RowOf(o); row < l.layout.RowOf(o)+int(o.Dwords); row++ {
			if r := &l.lockstep.rows[row]; l.lockstep.known.Has(row) && !r.stored {
				l.makeRoom()
				l.stretch.write(row, l.lanesOf(r.ramp))
				r.stored = true
			}
		}
	}
	l.makeRoom()
}

func (l *lowerer) lanesOf(r ramp) vec {
	lane, lines := l.laneIndex(), l.linesOf(r)
	if lines.Width == l.layout.Lanes {
		return l.splat(r.first).add(lane.mul(l.constant(uint32(r.stride))))
	}
	column, line := lane.keep(uint32(lines.Width-1)), lane.shr(uint32(bits.TrailingZeros(uint(lines.Width))))
	return l.splat(r.first).add(column.mul(l.constant(uint32(r.stride)))).add(line.mul(l.splat(r.pitch)))
}

// lowerInLockstep lowers an instruction that goes straight on.
func (l *lowerer) lowerInLockstep() {
	if l.lowerRamps() || l.isUniformLoad() && l.lowerMemory() {
		return
	}
	if !isLanewise(&l.in.Inst) || l.in.DPP.Kind != isa.NoDPP {
		l.storeOperands()
	}
	l.lowerStraight()
	for in := &l.in.Inst; in != nil; in = in.Dual {
		for _, o := range [...]*isa.Operand{&in.Dst, &in.Dst2} {
			if isVector(o) {
				l.lockstep.known.Remove(l.layout.RowOf(o), int(o.Dwords))
			}
		}
	}
}

func isZero(x *ir.Expr) bool { return x.Is(0) }

// leaveIf ends lockstep before the current instruction if one of its assumptions fails, which is rare.
func (l *lowerer) leaveIf(failures ...*ir.Expr) {
	failures = slices.DeleteFunc(failures, isZero)
	if len(failures) == 0 {
		return
	}
	l.flush()
	code := l.exitCode(exit{kind: leaveExit, pc: l.in.pc, refund: int32(len(l.block.insts) - l.index), ramps: l.lockstep.unstored()})
	leave := l.coldPath(nil, code)
	for _, failure := range failures {
		l.out.JumpIf(failure, leave)
	}
}

// isUniformLoad reports whether every lane loads the same, which then need be loaded only once. Scalar code would
// tear 16 bytes, which matters outside LDS.
func (l *lowerer) isUniformLoad() bool {
	address, isRamp := l.rampAddress()
	return isRamp && address.isUniform() && l.in.Op == isa.Load && l.in.Dst.Sel == isa.Dword &&
		(l.in.Mem.Bytes < 16 || l.in.Mem.Space == isa.LDS)
}

// loadLeads is the move of a uniform load. It reads each pair of dwords at once, so that they are not torn.
func (t *transfer) loadLeads(to ir.Row, displacement int32) {
	row := int(to.Offset) / (4 * t.layout.Lanes)
	for done := uint8(0); done < t.element.Bytes; done, row = done+8, row+2 {
		value := ir.Host.Field(displacement+int32(done), min(t.element.Bytes-done, 8))
		value.Signed = t.element.Signed
		low, _ := t.leadOf(row)
		if t.element.Bytes-done < 8 {
			t.out.Assign(low.Set(value))
			return
		}
		high, _ := t.leadOf(row + 1)
		pair := ir.TempA.Expr()
		t.out.Assign(pair.Set(value))
		t.out.Assign(low.Set(pair))
		t.out.Assign(high.Set(pair.Shr(ir.Int(32))))
	}
}

// moveUniformly makes ramps of the rows that a uniform load writes. Where the interpreter has taken it, they are read back.
func (t *transfer) moveUniformly(move func()) {
	var loaded []rampRow
	for i := range int(t.in.Dst.Dwords) {
		row := t.layout.RowOf(&t.in.Dst) + i
		lead, _ := t.leadOf(row)
		loaded = append(loaded, rampRow{ramp: uniform(lead), row: row})
	}
	l, end := t.lowerer, t.out.NewLabel()
	t.done = l.coldPath(func() {
		l.recoverLeads(loaded)
		l.out.Jump(end)
	}, 0)
	move()
	l.out.Bind(end)
	for _, r := range loaded {
		l.setRamp(nil, r.row, r.ramp)
	}
}

// rampAddress is the vector address of a plain load or store, if it is a ramp.
func (l *lowerer) rampAddress() (ramp, bool) {
	in, space := l.in, l.in.Mem.Space
	if o := &in.Src[isa.SrcAddr]; !l.lockstep.on || in.Op != isa.Load && in.Op != isa.Store || !isVector(o) ||
		!isUnderstood(&in.Inst) || space != isa.Global && space != isa.LDS && (space != isa.Flat || l.stack) {
		return ramp{}, false
	}
	x := rampArgs{lowerer: l, inst: &in.Inst}
	address := x.source(isa.SrcAddr)
	return address, !x.failed
}
