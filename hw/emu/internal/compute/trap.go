package compute

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// A pendingTrap is a wave that waits for the commit phase, to enter the program's handler.
type pendingTrap struct {
	wave  *wave.Wave
	fault *hw.Fault
}

// isDebugged reports whether a debugger is attached to the dispatch's process.
func (d *Dispatch) isDebugged() bool {
	return d.launch.Context != nil && d.launch.Context.traps.Debugger != nil
}

// giveTrapStates has the workgroup run on the debugger's engine from now on.
func (g *group) giveTrapStates() {
	if g.trapStates != nil {
		return
	}
	d := g.dispatch
	g.trapStates = make([]trap.State, d.waves)
	for i := range g.trapStates {
		place := cwsr.State{Packet: d.packetSlot(), Workgroup: g.id, Index: i, Cluster: d.launch.Cluster}
		g.trapStates[i].TrapState = cwsr.NewTrapState(d.gpu.info.Target, place)
	}
}

// trapEngine is ready for the workgroup's waves.
func (wk *worker) trapEngine(g *group) *trap.Engine {
	if wk.debugged == nil {
		wk.debugged = trap.NewEngine()
	}
	g.giveTrapStates()
	wk.debugged.Serve(g.dispatch.launch.Context.traps, g.trapStates)
	return wk.debugged
}

func (wk *worker) takeDebugged(g *group, part func(*worker, *group)) {
	engine := wk.engine
	wk.engine = wk.trapEngine(g)
	part(wk, g)
	wk.engine = engine
}

// trap takes a wave's fault. Without a debugger, that is the end of the dispatch.
func (g *group) trap(w *wave.Wave, cause *hw.Fault) {
	fault := g.locate(cause, w)
	if d := g.dispatch; !d.isDebugged() || !d.launch.Context.traps.Handles(fault) {
		w.Stop, g.fault = wave.Faulted, fault
		return
	}
	w.Stop, g.ordered = wave.Trapped, true
	g.traps = append(g.traps, pendingTrap{w, fault})
}

func (wk *worker) handleTraps(g *group) {
	for i := 0; i < len(g.traps) && g.fault == nil; i++ {
		t := g.traps[i]
		if name := g.dispatch.launch.Name; name != nil {
			t.fault.Wave.Kernel = name()
		}
		t.wave.Stop, g.fault = wk.trapEngine(g).Handle(t.wave, t.fault)
		if t.wave.Stop == wave.Ended {
			g.frame.live--
		}
	}
	g.traps, g.ordered = nil, false
}

// isHeldUp reports whether no wave can run until the debugger resumes one.
func (f *frame) isHeldUp() bool { return f.held+f.arrived == f.live }

// SaveRemains is for a queue that is about to stop for good. If its program can dump core, its waves are left in the area as
// on a card, where those that have faulted have been through the trap handler.
func (c *Context) SaveRemains() {
	if !c.traps.KeepsWaves || c.hasRemains {
		return
	}
	c.hasRemains = true
	if c.away {
		return
	}
	groups := c.residents()
	for _, g := range groups {
		for i := range g.frame.slots[:g.frame.used] {
			if w := &g.frame.slots[i]; w.Stop == wave.Faulted && c.traps.Handles(g.fault) {
				_, _ = c.gpu.pool.workers[0].trapEngine(g).Handle(w, g.fault) // a handler that fails leaves the wave where it stood
			}
		}
	}
	_ = c.write(groups) // the queue already has its fault
}

// locate adds to a fault where it happened.
func (g *group) locate(cause *hw.Fault, w *wave.Wave) *hw.Fault {
	fault := *cause
	fault.GPU = g.dispatch.gpu.info.ID
	fault.Wave = &hw.WaveLocation{
		Entry:       g.dispatch.launch.Entry,
		PC:          w.PC,
		Instruction: disassemble(w),
		Workgroup:   g.id,
		Wave:        int(w.Place.Index),
	}
	return &fault
}

func disassemble(w *wave.Wave) string {
	in, err := w.Env.DecodeAt(w.PC, w.Mode.Banks())
	if err != nil {
		return ""
	}
	return in.String()
}
