package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// A version is a block's affine code for one state.
type version struct {
	state
	block *ssa.Block
}

// maxVersions is enough for a loop's first iteration, its steady state, and a vaguer one in case that is not steady.
const maxVersions = 3

// enterVersion ends the open block with a jump to a version of b, or else to b itself. If the version is new, it opens
// that and reports true.
func (a *affiner) enterVersion(b *ssa.Block, rows []ssa.AffineRow) bool {
	v, isNew := a.chooseVersion(b, rows)
	if v == nil {
		a.leaveFor(b)
		return false
	}
	a.conform(v, rows, b.LiveIn)
	a.Jump(v.block)
	if isNew {
		a.open(v.block, b.LiveIn, v.state)
	}
	return isNew
}

// conform brings the present rows into the form that a version assumes.
func (a *affiner) conform(v *version, rows []ssa.AffineRow, live *ssa.Live) {
	var unwanted []ssa.Row
	for _, have := range rows {
		want, isWanted := find(v.rows, have.Row)
		if !isWanted || want.IsStored {
			unwanted = append(unwanted, have.Row)
		}
		if isWanted && have.First.IsConst && !want.First.IsConst {
			a.Set(ssa.FirstOf(have.Row), a.rows[have.Row].first)
		}
		if isWanted && have.Pitch.IsConst && !want.Pitch.IsConst {
			a.Set(ssa.PitchOf(have.Row), a.rows[have.Row].pitch)
		}
	}
	a.Block.LiveOut, a.Block.Affine = live.WithAnyExec(), v.rows
	a.store(unwanted, a.Block.LiveOut)
}

func find(rows []ssa.AffineRow, row ssa.Row) (ssa.AffineRow, bool) {
	i, found := slices.BinarySearchFunc(rows, row, func(r ssa.AffineRow, row ssa.Row) int { return int(r.Row) - int(row) })
	if !found {
		return ssa.AffineRow{}, false
	}
	return rows[i], true
}

func (a *affiner) chooseVersion(b *ssa.Block, rows []ssa.AffineRow) (chosen *version, isNew bool) {
	g := &a.blocks[b.ID]
	var latest, usable *version
	for _, v := range g.versions {
		if v.exec != a.exec {
			continue
		}
		latest = v
		if !slices.ContainsFunc(v.rows, func(want ssa.AffineRow) bool { return !provides(rows, want) }) {
			usable = v
			if slices.EqualFunc(v.rows, rows, func(want, have ssa.AffineRow) bool { return want.IsStored == have.IsStored }) {
				return v, false
			}
		}
	}
	if len(g.versions) == maxVersions || g.insts > a.room {
		return usable, false
	}
	rows = slices.Clone(rows)
	if latest != nil {
		generalize(rows, latest.rows, len(g.versions) == maxVersions-1 && b.IsEntry)
	}
	v := &version{state{a.exec, rows}, a.NewBlock()}
	g.versions = append(g.versions, v)
	return v, true
}

// provides reports whether one of some rows is a case of the one wanted.
func provides(rows []ssa.AffineRow, want ssa.AffineRow) bool {
	have, found := find(rows, want.Row)
	return found && have.Stride() == want.Stride() && (have.IsExact || !want.IsExact) &&
		isCaseOf(have.First, want.First) && isCaseOf(have.Pitch, want.Pitch)
}

func isCaseOf(have, want ssa.AffinePart) bool { return !want.IsConst || have == want }

// generalize forgets the constants in which rows differ from earlier ones, or else all that may yet.
func generalize(rows, earlier []ssa.AffineRow, wholly bool) {
	for i := range rows {
		r := &rows[i]
		if wholly {
			r.First, r.IsExact = ssa.AffinePart{}, false
		}
		before, found := find(earlier, r.Row)
		if !found || before.Stride() != r.Stride() {
			continue
		}
		r.IsExact = r.IsExact && before.IsExact
		if !isCaseOf(before.First, r.First) {
			r.First = ssa.AffinePart{}
		}
		if !isCaseOf(before.Pitch, r.Pitch) {
			r.Pitch = ssa.AffinePart{}
		}
	}
}
