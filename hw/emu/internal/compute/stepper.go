package compute

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// A Stepper chooses the stretches of a dispatch in which its observers see every instruction. A part is what one workgroup does
// in one phase of a round. The choice changes no result.
type Stepper interface {
	// BeginPart reports whether to interpret the part, with [wave.HookEvery] in place of the hooks for runs.
	BeginPart(workgroup [3]uint32) bool
	// EndPart counts the part's instructions, with one that has faulted.
	EndPart(instructions uint64)
}

// take gives a workgroup its part in a phase.
func (wk *worker) take(g *group, part func(*worker, *group)) {
	switch d := g.dispatch; {
	case d.launch.Stepper != nil:
		wk.takeStepped(g, part)
	case g.trapStates != nil || d.isDebugged():
		wk.takeDebugged(g, part)
	default:
		part(wk, g)
	}
}

func (wk *worker) takeStepped(g *group, part func(*worker, *group)) {
	d := g.dispatch
	before, engine, hooks := g.stats.Instructions, wk.engine, d.env.Hooks
	if d.launch.Stepper.BeginPart(g.id) {
		if wk.watched == nil {
			wk.watched = interp.NewEngine()
		}
		wk.engine = wk.watched
		d.env.Hooks = hooks&^(wave.HookRuns|wave.HookSums) | wave.HookEvery
	}
	part(wk, g)
	wk.engine, d.env.Hooks = engine, hooks
	instructions := g.stats.Instructions - before
	if g.fault != nil {
		instructions++
	}
	d.launch.Stepper.EndPart(instructions)
}
