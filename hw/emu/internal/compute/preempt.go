package compute

import (
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

const (
	// A GPU with more queues than it has slots for, or more processes than address spaces, gives them turns.
	// Linux's turns last 10 ms; these are shorter, since a spinning grid costs the host far more than that.
	timeSlice     = 100 * time.Microsecond
	addressSpaces = 8

	// minTurn keeps the shortened turns of forced preemption longer than the saving.
	minTurn = 128
)

// A Context is a compute queue's standing on a GPU, and the area that its waves are saved in.
type Context struct {
	gpu   *GPU
	space *mem.Space
	addr  hw.Addr
	area  cwsr.Area
	sync  wave.GlobalSync
	traps *trap.Settings

	// Any of these keeps it off the GPU.
	suspended   bool
	unmapped    bool      // until a later time slice
	displacedBy *Dispatch // of a higher priority, until that has all the room it needs

	away       bool // its waves are in the area
	unplaced   int  // workgroups that have been read back, and wait for room
	hasRemains bool // the area holds the waves with which it failed
}

// NewContext adds a queue whose context-save area lies at addr.
func (g *GPU) NewContext(space *mem.Space, addr hw.Addr, area cwsr.Area, traps *trap.Settings) *Context {
	c := &Context{gpu: g, space: space, addr: addr, area: area, traps: traps}
	g.contexts = append(g.contexts, c)
	return c
}

// Close removes a queue, whose dispatches must be done.
func (c *Context) Close() {
	c.gpu.contexts = slices.DeleteFunc(c.gpu.contexts, func(other *Context) bool { return other == c })
	c.gpu.pool.changes++
}

// Update preempts the queue, and sets how the next round resumes it. No round may be in progress.
func (c *Context) Update(suspended bool, priority hw.Priority, mask hw.CUMask) {
	g := c.gpu
	c.suspended = suspended
	c.save()
	allowed := g.allowedUnits(mask)
	for _, d := range c.dispatches() {
		d.launch.Priority, d.blocked = priority, false
		if allowed == nil || slices.Contains(allowed, true) {
			d.allowed = allowed
		}
	}
	g.sortDispatches()
	g.pool.changes++
}

// Preemptions counts the times that a queue with a dispatch in progress was taken off its GPU.
func (p *Pool) Preemptions() uint64 { return p.preemptions }

func (c *Context) dispatches() (own []*Dispatch) {
	for _, d := range c.gpu.dispatches {
		if d.launch.Context == c {
			own = append(own, d)
		}
	}
	return own
}

func (g *GPU) sortDispatches() {
	slices.SortStableFunc(g.dispatches, func(a, b *Dispatch) int { return int(b.launch.Priority) - int(a.launch.Priority) })
}

// arbitrate decides, between rounds, which queues are on each GPU.
func (p *Pool) arbitrate() {
	forced, before := p.preemptEvery > 0 && p.sincePreemption >= p.preemptEvery, p.preemptions
	for _, g := range p.gpus {
		g.takeTurns()
		if len(g.dispatches) > 1 {
			g.shareTime()
			g.servePriorities()
		}
		for _, d := range g.dispatches {
			c := d.launch.Context
			if c == nil {
				continue
			}
			if by := c.displacedBy; by != nil && (!by.wantsRoom() || by.launch.Priority <= d.launch.Priority) {
				c.displacedBy = nil
			}
			c.unmapped = c.unmapped && len(g.dispatches) > 1
			if forced || !c.scheduled() {
				c.save()
			}
		}
		for _, d := range g.dispatches {
			if c := d.launch.Context; c != nil && c.away && c.scheduled() {
				c.restore()
			}
		}
	}
	if p.preemptions != before {
		p.sincePreemption = 0
	}
}

func (c *Context) scheduled() bool {
	return !c.suspended && !c.unmapped && c.displacedBy == nil && !c.waitsForTurn()
}

func (d *Dispatch) away() bool { return d.launch.Context != nil && d.launch.Context.away }

// wantsRoom reports whether the dispatch has a workgroup that lacks only a compute unit.
func (d *Dispatch) wantsRoom() bool {
	c := d.launch.Context
	switch {
	case d.done || c != nil && !c.scheduled():
		return false
	case len(d.unplaced)+len(d.saved) > 0:
		return true
	}
	return (c == nil || c.unplaced == 0) && d.started < d.size && d.scratch.available() && !d.scratchIsBusy()
}

func (d *Dispatch) hasRoom() bool {
	for i := range d.gpu.units {
		if d.gpu.units[i].free.covers(&d.need) && (d.allowed == nil || d.allowed[i]) {
			return true
		}
	}
	return false
}

func (g *GPU) servePriorities() {
	lowest := g.dispatches[len(g.dispatches)-1].launch.Priority
	for i, d := range g.dispatches {
		if d.launch.Priority == lowest {
			return
		}
		if !d.wantsRoom() || d.hasRoom() {
			continue
		}
		for _, other := range g.dispatches[i+1:] {
			if c := other.launch.Context; c != nil && other.launch.Priority < d.launch.Priority && len(other.waiting) > 0 {
				c.displacedBy = d
			}
		}
	}
}

func (g *GPU) oversubscribed() bool {
	if len(g.contexts) <= min(addressSpaces, g.info.ComputeQueues) {
		return false
	}
	spaces := map[*mem.Space]bool{}
	for _, c := range g.contexts {
		spaces[c.space] = true
	}
	return len(g.contexts) > g.info.ComputeQueues || len(spaces) > addressSpaces
}

// shareTime ends a time slice: every queue leaves, the one that was first goes last, and those that fit return.
func (g *GPU) shareTime() {
	if g.sliceUsed < timeSlice {
		return
	}
	g.sliceUsed = 0
	over := g.oversubscribed()
	if first := g.dispatches[0].launch.Context; over && first != nil {
		g.dispatches = append(slices.DeleteFunc(slices.Clone(g.dispatches), func(d *Dispatch) bool { return d.launch.Context == first }), first.dispatches()...)
		g.sortDispatches()
	}
	mapped, spaces := map[*Context]bool{}, map[*mem.Space]bool{}
	for _, d := range g.dispatches {
		c := d.launch.Context
		if c == nil || mapped[c] || c.waitsForTurn() {
			continue
		}
		if over {
			c.save()
		}
		c.unmapped = over && (len(mapped) == max(g.info.ComputeQueues, 1) || len(spaces) == addressSpaces && !spaces[c.space])
		if !c.unmapped && !c.suspended {
			mapped[c], spaces[c.space] = true, true
		}
	}
}

// place finds room for the workgroups that have been read back, and reports whether all of the queue's have it.
func (d *Dispatch) place() bool {
	c := d.launch.Context
	if c == nil || c.unplaced == 0 {
		return true
	}
	for len(d.unplaced) > 0 {
		g := d.unplaced[0]
		g.unit = d.gpu.claim(d)
		if g.unit == nil {
			break
		}
		for i := range g.frame.slots[:g.frame.used] {
			w := &g.frame.slots[i]
			g.unit.assign(w, w.Place.Index)
		}
		d.unplaced = d.unplaced[1:]
		d.waiting = append(d.waiting, g)
		c.unplaced--
	}
	return c.unplaced == 0
}

// chooseBriefly is choose under forced preemption. The round lasts about one period, and every workgroup that
// will have to be saved runs in it.
func (d *Dispatch) chooseBriefly(round []*group, mayStart bool) []*group {
	period := min(d.gpu.pool.preemptEvery, roundBudget)
	round = append(round, d.waiting...)
	d.running = len(d.waiting)
	d.waiting = d.waiting[:0]
	width := min(d.width, int(period)/(4*minTurn*d.waves))
	for room := max(width-d.running, 1+d.running/16); mayStart && room > 0; room-- {
		g := d.admit()
		if g == nil {
			break
		}
		round = append(round, g)
		d.running++
	}
	d.groupBudget = min(max(period/uint64(max(d.running, 1)), 1), groupBudget)
	d.turnBudget = min(max(int64(d.groupBudget)/int64(d.waves), minTurn), turnBudget)
	return round
}
