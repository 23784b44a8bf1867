package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// An affineRow is a row whose lanes follow a form. Its first lane and its pitch are constants, or are in its variables.
type affineRow struct {
	form
	isStored bool // the row holds the lanes too
}

func (a *affiner) isKnown(row ssa.Row) bool { return row.IsRegister() && a.known.Has(int(row)) }

func (a *affiner) learn(row ssa.Row, f form) {
	a.known.Add(int(row), 1)
	a.rows[row] = affineRow{form: f}
}

// recall learns a row from its description, with functions that give the parts that are not constants.
func (a *affiner) recall(r ssa.AffineRow, first, pitch func() ssa.Scalar) {
	part := func(p ssa.AffinePart, variable func() ssa.Scalar) ssa.Scalar {
		if p.IsConst {
			return a.Int(uint64(p.Value))
		}
		return variable()
	}
	a.learn(r.Row, form{first: part(r.First, first), pitch: part(r.Pitch, pitch), stride: uint64(r.Stride()), isExact: r.IsExact})
	a.rows[r.Row].isStored = r.IsStored
}

// setAffine gives a row a form in place of lanes.
func (a *affiner) setAffine(row ssa.Row, f form) {
	keep := func(v ssa.Var, x ssa.Scalar) ssa.Scalar {
		if _, isKnown := x.Constant(); isKnown {
			return x.Low(4)
		}
		return a.Set(v, x)
	}
	isExact := f.isExact || a.hasPassed(a.overflows(f, 32))
	a.Emit(ssa.DropRow, uint64(row))
	a.learn(row, form{first: keep(ssa.FirstOf(row), f.first), pitch: keep(ssa.PitchOf(row), f.pitch), stride: f.stride, isExact: isExact})
}

// liveRows describes the affine rows that are live, in order.
func (a *affiner) liveRows(live *ssa.Live) (rows []ssa.AffineRow) {
	part := func(x ssa.Scalar) ssa.AffinePart {
		if k, isKnown := x.Constant(); isKnown {
			return ssa.AffinePart{Value: uint32(k), IsConst: true}
		}
		return ssa.AffinePart{}
	}
	for i := range a.known.All() {
		if row, r := ssa.Row(i), &a.rows[i]; live.HasRow(row) {
			rows = append(rows, ssa.AffineRow{
				Pattern: ssa.NewPattern(uint32(r.stride), a.width), Row: row, First: part(r.first), Pitch: part(r.pitch),
				IsExact: r.isExact, IsStored: r.isStored,
			})
		}
	}
	return rows
}

// lanesOf makes the lanes of a form.
func (a *affiner) lanesOf(f form) ssa.Value {
	if f.isUniform() {
		return a.Apply(ssa.Splat, 0, f.first.Value)
	}
	return a.Apply(ssa.Affine, uint64(a.patternOf(f)), f.first.Value, f.pitch.Value)
}

// store writes out those of some rows that are affine and not stored yet, between two instructions.
func (a *affiner) store(rows []ssa.Row, live *ssa.Live) {
	var site ssa.SiteID
	for _, row := range rows {
		if !a.isKnown(row) || a.rows[row].isStored {
			continue
		}
		if site == 0 {
			site = a.AddSite(ssa.Site{Before: live, After: live})
		}
		a.Begin(site)
		a.Emit(ssa.SetRow, uint64(row), a.lanesOf(a.rows[row].form))
		a.rows[row].isStored = true
	}
}

// storeAll writes out every live row, at the end of a block after which the wave needs no variable.
func (a *affiner) storeAll(live *ssa.Live) {
	var rows []ssa.Row
	for _, r := range a.liveRows(live) {
		rows = append(rows, r.Row)
	}
	a.Block.LiveOut = live.WithAnyExec()
	a.store(rows, a.Block.LiveOut)
}

// emitExit emits an operation at which Go may need the wave, and so the rows that are not stored.
func (a *affiner) emitExit(op ssa.Op, imm uint64, args ...ssa.Value) {
	own := a.Site
	site := a.Sites[own]
	site.Unstored = slices.DeleteFunc(a.liveRows(site.Before), func(r ssa.AffineRow) bool { return r.IsStored })
	if len(site.Unstored) > 0 {
		a.Site = a.AddSite(site)
	}
	a.Emit(op, imm, args...)
	a.Site = own
}

// leaveUnlessGuarded leaves affine code before the current instruction if one of its guards fails, which is rare.
func (a *affiner) leaveUnlessGuarded() {
	for _, guard := range a.guards {
		if !a.hasPassed(guard) {
			a.emitExit(ssa.LeaveIf, 0, guard.Value)
			a.passed = append(a.passed, guard.Value)
		}
	}
	a.guards = a.guards[:0]
}

func (a *affiner) hasPassed(guard ssa.Scalar) bool {
	return guard.Is(0) || slices.Contains(a.passed, guard.Value)
}
