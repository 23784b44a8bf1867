package record

import (
	"slices"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A correctionFinder finds which of the corrections made since a capture its dispatch comes under.
type correctionFinder struct {
	wave.NopObserver
	since []interp.Correction
	met   []atomic.Bool
}

func correctionsSince(revision int) *correctionFinder {
	since := slices.DeleteFunc(interp.Corrections(), func(c interp.Correction) bool { return c.Revision <= revision })
	return &correctionFinder{since: since, met: make([]atomic.Bool, len(since))}
}

// rules lists those that were met.
func (c *correctionFinder) rules() (rules []string) {
	for i := range c.since {
		if c.met[i].Load() {
			rules = append(rules, c.since[i].Rule)
		}
	}
	return rules
}

func (c *correctionFinder) Before(w *wave.Wave, in *isa.Inst) {
	for i := range c.since {
		if !c.met[i].Load() && c.since[i].Affects(w, in) {
			c.met[i].Store(true)
		}
	}
	if in.Dual != nil {
		c.Before(w, in.Dual)
	}
}
