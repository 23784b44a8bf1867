package record

import (
	"slices"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A correctionWatcher finds which of the corrections made since a capture its dispatch comes under.
type correctionWatcher struct {
	since []interp.Correction
	met   []atomic.Bool
}

func correctionsSince(revision int) *correctionWatcher {
	since := slices.DeleteFunc(interp.Corrections(), func(c interp.Correction) bool { return c.Revision <= revision })
	return &correctionWatcher{since: since, met: make([]atomic.Bool, len(since))}
}

// rules lists those that were met.
func (c *correctionWatcher) rules() (rules []string) {
	for i := range c.since {
		if c.met[i].Load() {
			rules = append(rules, c.since[i].Rule)
		}
	}
	return rules
}

func (c *correctionWatcher) Before(w *wave.Wave, in *isa.Inst) {
	for i := range c.since {
		if !c.met[i].Load() && c.since[i].Affects(w, in) {
			c.met[i].Store(true)
		}
	}
}

func (*correctionWatcher) Hooks() wave.Hooks { return wave.HookEvery }

func (c *correctionWatcher) Begin([3]uint32, uint64, int) compute.GroupObserver { return c }

func (*correctionWatcher) Allowed(hw.Addr, bool) (hw.Addr, uint64) { return 0, 0 }
func (*correctionWatcher) Runs(*wave.Wave, hw.Addr, hw.Addr)       {}
func (*correctionWatcher) Started(*wave.Wave)                      {}
func (*correctionWatcher) Released()                               {}
func (*correctionWatcher) End()                                    {}
