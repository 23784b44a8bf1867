package compute

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

// Processes run side by side while all find room. Once one is crowded out, they take the whole GPU in turns.
//
// A turn is measured in the host's work, counted as instructions. Virtual time would not do: a process that keeps the
// GPU full would get far more of the host than one that runs short kernels, which stays on the GPU between them.
const (
	turnWork     = 4 * roundBudget
	workPerRound = 256
	workPerGroup = 256
)

type turns struct {
	owner *mem.Space // the one process that is on the GPU; nil while all are
	work  uint64     // since the turn began, or since room was last looked at
}

func (c *Context) waitsForTurn() bool {
	owner := c.gpu.turns.owner
	return owner != nil && owner != c.space
}

// takeTurns ends a turn that is over, and decides who has the next.
func (g *GPU) takeTurns() {
	t := &g.turns
	ownerIsLeft := t.owner == nil || slices.ContainsFunc(g.contexts, func(c *Context) bool { return c.space == t.owner })
	if t.work < turnWork && ownerIsLeft && len(g.dispatches) > 0 {
		return
	}
	t.work = 0
	switch crowdedOut := slices.IndexFunc(g.dispatches, (*Dispatch).isCrowdedOut); {
	case !g.isShared():
		t.owner = nil
	case t.owner != nil:
		t.owner = g.processAfter(t.owner)
	case crowdedOut >= 0:
		t.owner = g.dispatches[crowdedOut].launch.Space
	}
	for _, d := range g.dispatches {
		d.foundRoom = false
	}
}

func (d *Dispatch) isCrowdedOut() bool { return d.blocked && !d.foundRoom && d.wantsRoom() }

// isShared reports whether more than one process has work that it wants run.
func (g *GPU) isShared() bool {
	var first *mem.Space
	for _, d := range g.dispatches {
		if c := d.launch.Context; c != nil && !c.suspended {
			if first != nil && first != c.space {
				return true
			}
			first = c.space
		}
	}
	return false
}

// processAfter goes round the processes that have work, in the order of their oldest queues.
func (g *GPU) processAfter(last *mem.Space) *mem.Space {
	var order []*mem.Space
	for _, c := range g.contexts {
		if !slices.Contains(order, c.space) {
			order = append(order, c.space)
		}
	}
	next := slices.Index(order, last) + 1
	for _, space := range slices.Concat(order[next:], order[:next]) {
		if slices.ContainsFunc(g.contexts, func(c *Context) bool { return c.space == space && !c.suspended && len(c.dispatches()) > 0 }) {
			return space
		}
	}
	return nil
}

// mayChangeTurns reports whether a later turn could let a wave run that cannot now.
func (g *GPU) mayChangeTurns() bool {
	return g.turns.owner != nil || g.isShared() && slices.ContainsFunc(g.dispatches, (*Dispatch).wantsRoom)
}
