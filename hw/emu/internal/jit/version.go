package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
)

// A version is a block's lockstep code for one set of ramps.
type version struct {
	block     *block
	ramps     []rampRow // in order of row
	idle      bool
	label     ir.Label
	isLowered bool
}

// maxBlockVersions is enough for a loop's first iteration, its steady state, and a vaguer one in case that is not steady.
const maxBlockVersions = 3

// enter finds or makes a version of a block for the present ramps, and emits what brings them into its form.
// Failing that it writes them out, for the general code, and returns nil. The stretch is empty.
func (l *lowerer) enter(b *block) *version {
	ramps := l.lockstep.ramps(&b.liveIn)
	v := l.chooseVersion(b, ramps)
	if v == nil {
		l.storeRamps(&b.liveIn)
		return nil
	}
	unwanted := b.liveIn
	for _, want := range v.ramps {
		have := &l.lockstep.rows[want.row]
		if !want.stored {
			unwanted.active.Remove(want.row, 1)
			unwanted.inactive.Remove(want.row, 1)
		}
		if want.first.Op != have.first.Op {
			l.out.Assign(want.first.Set(have.first))
		}
		if want.pitch.Op != have.pitch.Op {
			l.out.Assign(want.pitch.Set(have.pitch))
		}
	}
	l.storeRamps(&unwanted)
	return v
}

func (l *lowerer) chooseVersion(b *block, ramps []rampRow) *version {
	s := &l.lockstep
	if len(ramps) == 0 || !l.suitsLockstep(b) {
		return nil
	}
	var latest, usable *version
	for _, v := range b.versions {
		if v.idle != s.idle {
			continue
		}
		latest = v
		if !slices.ContainsFunc(v.ramps, func(want rampRow) bool { return !s.provides(want) }) {
			usable = v
			if slices.EqualFunc(v.ramps, ramps, func(want, have rampRow) bool { return want.stored == have.stored }) {
				return v
			}
		}
	}
	if len(b.versions) == maxBlockVersions || len(b.insts) > s.room {
		return usable
	}
	if latest != nil {
		l.generalise(ramps, latest.ramps, len(b.versions) == maxBlockVersions-1 && b.isEntry)
	}
	s.room -= len(b.insts)
	v := &version{block: b, ramps: ramps, idle: s.idle, label: l.out.NewLabel()}
	b.versions = append(b.versions, v)
	return v
}

// provides reports whether a row's ramp is a case of the one wanted.
func (s *lockstep) provides(want rampRow) bool {
	have := &s.rows[want.row]
	return s.known.Has(want.row) && have.stride == want.stride && (have.exact || !want.exact) &&
		isCaseOf(have.first, want.first) && isCaseOf(have.pitch, want.pitch)
}

func isCaseOf(have, want *ir.Expr) bool { return want.Op != ir.Literal || have.Is(want.Value) }

// generalise forgets the literals in which ramps differ from earlier ones, or else all that may yet.
func (l *lowerer) generalise(ramps, earlier []rampRow, wholly bool) {
	for i := range ramps {
		r := &ramps[i]
		first, pitch := l.leadOf(r.row)
		if wholly {
			r.first, r.exact = first, false
		}
		at := slices.IndexFunc(earlier, func(other rampRow) bool { return other.row == r.row && other.stride == r.stride })
		if at < 0 {
			continue
		}
		r.exact = r.exact && earlier[at].exact
		if !isCaseOf(earlier[at].first, r.first) {
			r.first = first
		}
		if !isCaseOf(earlier[at].pitch, r.pitch) {
			r.pitch = pitch
		}
	}
}
