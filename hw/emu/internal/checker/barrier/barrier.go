// Package barrier finds barriers that only part of a workgroup meets.
//
// Work-items that return early miss the later barriers, and hardware does not mind. So missing a barrier is
// reported only for those that go on to work with the others.
package barrier

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A Group is the barriers of one workgroup.
type Group struct {
	waves    []*Wave // nil until one starts
	hasStack bool
	ended    int       // waves
	skipped  code.Site // the first barrier that came after one had ended
}

// NewGroup is for a workgroup of so many waves. With a stack, buffer stores are taken to go there.
func NewGroup(waves int, hasStack bool) *Group {
	return &Group{waves: make([]*Wave, waves), hasStack: hasStack}
}

// A Wave is one wave's part in them.
type Wave struct {
	*report.Wave
	initial    uint64    // the lanes that it started with
	absent     uint64    // those of them that have missed a barrier
	missed     code.Site // which
	barriers   int       // that it has met
	waiting    bool
	latest     code.Site // the last of them
	storeSites []storeSite
}

// A storeSite is a store that a wave has executed, with the number of barriers that came before the first and last time.
type storeSite struct {
	code.Site
	first, last int
}

// Start makes s, which may have been used before, the state of a new wave.
func (g *Group) Start(s *Wave, who *report.Wave, exec uint64) {
	*s = Wave{Wave: who, initial: exec, storeSites: s.storeSites[:0]}
	g.waves[who.Index] = s
}

// Run follows a run that a wave is about to execute.
func (g *Group) Run(s *Wave, r *code.Run, exec uint64) {
	for _, in := range r.BarriersAndStores {
		s.meet(in, exec, g.hasStack)
	}
	if r.Last().Op == isa.SEndpgm {
		g.ended++
	}
}

func (s *Wave) meet(in *code.Instruction, exec uint64, hasStack bool) {
	barrier := in.Op == isa.SBarrier
	if !barrier && (!in.Stores() || exec == 0 || hasStack && in.Mem.Space == isa.Buffer) {
		return
	}
	here := code.Site{Inst: in, Calls: s.Calls}
	if back := exec & s.absent; back != 0 {
		s.Report(report.Rule{Checker: check.Barrier, Name: "lanes"}, nil, func() string {
			return fmt.Sprintf("barrier under divergence: %d of a wave's %d work-items skip it, and then go on", bits.OnesCount64(back), bits.OnesCount64(s.initial))
		}, s.At("barrier skipped", s.missed, wave.FirstLane(back)), s.At("later work", here, wave.FirstLane(back)))
		s.absent = 0
	}
	if barrier {
		s.barriers++
		s.waiting = true
		s.latest = here
		if s.initial&^exec&^s.absent != 0 {
			s.absent = s.initial &^ exec
			s.missed = here
		}
		return
	}
	const mostSites = 64
	if i := slices.IndexFunc(s.storeSites, func(old storeSite) bool { return old.Same(here) }); i >= 0 {
		s.storeSites[i].last = s.barriers
	} else if len(s.storeSites) < mostSites {
		s.storeSites = append(s.storeSites, storeSite{here, s.barriers, s.barriers})
	}
}

// Released wants the waves that are released together to be at one barrier.
func (g *Group) Released() {
	var first *Wave
	for _, s := range g.waves {
		if s == nil || !s.waiting {
			continue
		}
		s.waiting = false
		if first == nil {
			first = s
		} else if !s.latest.Same(first.latest) {
			s.Report(report.Rule{Checker: check.Barrier, Name: "different"}, nil, func() string { return "the waves of a workgroup meet at different barriers" },
				s.At("barrier", s.latest, check.NoLane), first.At("other barrier", first.latest, check.NoLane))
			break
		}
	}
	for _, s := range g.waves {
		if s != nil {
			s.waiting = false
		}
	}
	if first != nil && g.ended > 0 && g.skipped.Inst == nil {
		g.skipped = first.latest
	}
}

// End looks for a wave that ended without a barrier, yet made a store that others make only after it.
func (g *Group) End() {
	if g.skipped.Inst == nil || g.ended < len(g.waves) {
		return
	}
	full := slices.MaxFunc(g.waves, func(a, b *Wave) int { return a.barriers - b.barriers })
	for _, s := range g.waves {
		for _, store := range s.storeSites {
			if store.last == s.barriers && slices.ContainsFunc(full.storeSites, func(other storeSite) bool { return other.first > s.barriers && other.Same(store.Site) }) {
				s.Report(report.Rule{Checker: check.Barrier, Name: "lanes"}, nil, func() string { return "barrier under divergence: a wave skips it, and then goes on" },
					s.At("barrier skipped", g.skipped, check.NoLane), s.At("later work", store.Site, check.NoLane))
				return
			}
		}
	}
}
