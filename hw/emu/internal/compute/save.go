package compute

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A savedGroup is all that stays of a workgroup while its waves are in the area: enough to notice that one is
// missing, and to go on with the same schedule.
type savedGroup struct {
	*group
	order     int
	waves     int // that it started with
	live      int
	turns     uint64
	deferring uint64 // the waves whose next turn is their first after a barrier
}

func (d *Dispatch) shape() cwsr.Shape {
	shape := cwsr.Shape{Lanes: d.env.Lanes, VGPRs: d.env.Rows, LDSBytes: d.ldsBytes}
	if d.env.Target.UnifiedAGPRs() || d.env.Target.Gen == isa.CDNA1 {
		shape.FirstAcc = d.env.Accum
	}
	return shape
}

// packetSlot is how a wave knows its dispatch.
func (d *Dispatch) packetSlot() uint32 {
	id := d.launch.ID
	if d.launch.RingPackets != 0 {
		id %= d.launch.RingPackets
	}
	return uint32(id) & cwsr.PacketMask
}

// save moves every wave of the queue into the area.
func (c *Context) save() {
	dispatches := c.dispatches()
	begun := slices.ContainsFunc(dispatches, func(d *Dispatch) bool { return d.started > 0 })
	if c.away || c.hasRemains || !begun && c.scheduled() {
		return
	}
	c.away = true
	if begun {
		c.gpu.pool.preemptions++
	}
	groups := c.residents()
	err := c.write(groups)
	for i, g := range groups {
		g.forget(i)
	}
	for _, d := range dispatches {
		d.waiting, d.unplaced = d.waiting[:0], nil
	}
	c.unplaced = 0
	c.fail(err)
}

// residents lists the workgroups whose waves are not in the area.
func (c *Context) residents() (groups []*group) {
	for _, d := range c.dispatches() {
		groups = slices.Concat(groups, d.waiting, d.unplaced)
	}
	return groups
}

func (c *Context) write(groups []*group) error {
	var plans []cwsr.Plan
	for _, g := range groups {
		f := g.frame
		plans = append(plans, cwsr.Plan{Shape: g.dispatch.shape(), Waves: f.live - (f.waves - f.started), XCC: g.xccToSaveIn()})
	}
	return c.withArea(mem.Write, func(buffer []byte) error {
		views, err := c.area.Lay(buffer, c.gpu.info.Target, plans)
		for i := range views {
			groups[i].store(&views[i])
		}
		return err
	})
}

// xccToSaveIn is the one whose part of scratch memory the workgroup uses, which is where a debugger will look.
func (g *group) xccToSaveIn() int {
	if d := g.dispatch; d.scratch.count > 0 {
		return g.scratchSlot * d.waves / d.scratchSlotsPerXCC()
	}
	return int(g.frame.slots[0].Place.XCC)
}

func (d *Dispatch) scratchSlotsPerXCC() int {
	return max(d.launch.Scratch.Slots/max(d.gpu.info.XCCs, 1), 1)
}

func (g *group) store(to *cwsr.Workgroup) {
	d, f, views := g.dispatch, g.frame, to.Waves
	copy(to.LDS, f.lds)
	for i := range f.slots[:f.used] {
		s := &f.slots[i]
		if s.Stop == wave.Ended {
			continue
		}
		copy(views[0].VGPRs, s.VGPR)
		clear(views[0].SGPRs[copy(views[0].SGPRs, s.SGPR[:isa.TTMP0]):])
		named, inCluster := f.phasesOf(s)
		views[0].SetState(cwsr.State{
			NamedBarrier: s.Membership.Named, NamedComplete: named != s.Membership.NamedPhase, ClusterComplete: inCluster != s.Membership.ClusterPhase,
			Cluster: d.launch.Cluster,
			PC:      s.PC, Exec: s.Pair(isa.EXEC), M0: s.SGPR[isa.M0], Mode: uint32(s.Mode), SCC: s.SCC != 0,
			AtBarrier: s.Stop == wave.AtBarrier, ScratchBase: s.ScratchBase, SchedMode: s.SchedMode,
			BarrierSignals: uint8(s.Arrival.Signals), BarrierComplete: s.Arrival.Complete, Ticket: uint32(s.Ticket),
			Packet: d.packetSlot(), Workgroup: g.id, Index: int(s.Place.Index),
		})
		if g.trapStates != nil {
			views[0].SetTrapState(g.trapStates[s.Place.Index].TrapState)
		}
		if d.scratch.count > 0 {
			slot := g.scratchSlot*d.waves + int(s.Place.Index) - to.XCC*d.scratchSlotsPerXCC()
			views[0].SetScratchSlot(slot, d.launch.Scratch.Slots/max(d.gpu.info.ShaderEngines, 1))
		}
		views = views[1:]
	}
	for i := range f.named {
		to.Waves[0].NamedBarriers()[i] = f.named[i].State()
	}
}

// phasesOf gives the present phases of a wave's named barrier and of its cluster's.
func (f *frame) phasesOf(w *wave.Wave) (named, inCluster uint8) {
	if n := int(w.Membership.Named); n > 0 && n <= len(f.named) {
		named = f.named[n-1].Phase
	}
	if f.cluster != nil {
		inCluster = f.cluster.Barrier.Phase
	}
	return named, inCluster
}

// restoreMembership puts a wave one phase behind each barrier that it may pass.
func (f *frame) restoreMembership(w *wave.Wave, state *cwsr.State) {
	m := &w.Membership
	m.Named = state.NamedBarrier
	m.NamedPhase, m.ClusterPhase = f.phasesOf(w)
	if state.NamedComplete {
		m.NamedPhase--
	}
	if state.ClusterComplete {
		m.ClusterPhase--
	}
}

// forget wipes the frame too, so that nothing but the area can bring a wave back.
func (g *group) forget(order int) {
	d, f := g.dispatch, g.frame
	if d.saved == nil {
		d.saved = map[[3]uint32]savedGroup{}
	}
	saved := savedGroup{group: g, order: order, waves: f.waves, live: f.live, turns: f.turns}
	for i := range f.slots[:f.used] {
		if s := &f.slots[i]; s.Defers != 0 {
			saved.deferring |= 1 << s.Place.Index
		}
	}
	d.saved[g.id] = saved
	if g.unit != nil {
		d.gpu.vacate(g.unit, &d.need)
	}
	for i := range f.slots[:f.used] {
		s := &f.slots[i]
		clear(s.VGPR)
		*s = wave.Wave{Env: s.Env, Workgroup: f, LDS: s.LDS, VGPR: s.VGPR}
	}
	clear(f.lds)
	d.gpu.pool.frames.Put(f)
	g.unit, g.frame = nil, nil
}

// restore reads the queue's waves back. They then wait for room, like new ones but ahead of them.
func (c *Context) restore() {
	dispatches := c.dispatches()
	c.away = false
	if !slices.ContainsFunc(dispatches, func(d *Dispatch) bool { return len(d.saved) > 0 }) {
		return
	}
	var restored []savedGroup
	err := c.withArea(mem.Read, func(buffer []byte) error {
		views, err := c.area.Read(buffer, c.gpu.info.Target)
		for i := 0; i < len(views) && err == nil; i++ {
			var s savedGroup
			if s, err = claimSaved(dispatches, &views[i]); err == nil {
				restored = append(restored, s)
				err = s.load(&views[i])
			}
		}
		return err
	})
	slices.SortFunc(restored, func(a, b savedGroup) int { return cmp.Compare(a.order, b.order) })
	for _, s := range restored {
		s.dispatch.unplaced = append(s.dispatch.unplaced, s.group)
		c.unplaced++
	}
	for _, d := range dispatches {
		if err == nil && len(d.saved) > 0 {
			err = fmt.Errorf("%w: %d workgroups of packet %d are missing", cwsr.ErrDamaged, len(d.saved), d.launch.ID)
		}
	}
	c.fail(err)
}

// claimSaved finds out whose waves these are.
func claimSaved(dispatches []*Dispatch, view *cwsr.Workgroup) (savedGroup, error) {
	state := view.Waves[0].State()
	for _, d := range dispatches {
		s, ok := d.saved[state.Workgroup]
		if !ok || d.packetSlot() != state.Packet {
			continue
		}
		if view.Shape != d.shape() || len(view.Waves) != s.live || len(view.Waves[0].SGPRs) < int(isa.TTMP0) {
			return s, fmt.Errorf("%w: workgroup %v of packet %d has changed its size", cwsr.ErrDamaged, state.Workgroup, state.Packet)
		}
		delete(d.saved, state.Workgroup)
		return s, nil
	}
	return savedGroup{}, fmt.Errorf("%w: it holds workgroup %v of packet %d, which is not due", cwsr.ErrDamaged, state.Workgroup, state.Packet)
}

func (s *savedGroup) load(from *cwsr.Workgroup) error {
	d := s.dispatch
	f := d.gpu.pool.workers[0].takeFrame()
	s.frame = f
	if f.dispatch != d {
		f.layOut(d)
	}
	f.ids, f.waves, f.started, f.turns = d.idsOf(s.group), s.waves, s.waves, s.turns
	f.used, f.live, f.arrived, f.held = s.live, s.live, 0, 0
	copy(f.lds, from.LDS)
	if d.env.Target.Gen == isa.CDNA5 {
		f.giveBarriers(s.group)
	}
	for i, state := range from.Waves[0].NamedBarriers()[:len(f.named)] {
		f.named[i] = wave.CountedBarrier{Members: uint8(state >> 4 & 0x7f), Signals: uint8(state >> 16 & 0x7f)}
	}
	var seen uint64
	for i, view := range from.Waves {
		state, to := view.State(), &f.slots[i]
		if state.Workgroup != s.id || state.Index >= s.waves || seen>>state.Index&1 != 0 || state.PC%4 != 0 {
			return fmt.Errorf("%w: workgroup %v holds wave %d of workgroup %v, at PC %v", cwsr.ErrDamaged, s.id, state.Index, state.Workgroup, state.PC)
		}
		seen |= 1 << state.Index
		*to = wave.Wave{
			Env: &d.env, LDS: f.lds, VGPR: to.VGPR, Observer: s.observer, Place: wave.Place{Index: uint8(state.Index), XCC: uint8(from.XCC)},
			PC: state.PC, Mode: wave.Mode(state.Mode), ScratchBase: state.ScratchBase, SchedMode: state.SchedMode, Workgroup: f,
			Arrival: wave.Arrival{Signals: uint32(state.BarrierSignals), Complete: state.BarrierComplete}, Ticket: wave.Ticket(state.Ticket),
		}
		if s.deferring>>state.Index&1 != 0 {
			to.Defers = d.defers
		}
		f.restoreMembership(to, &state)
		copy(to.VGPR, view.VGPRs)
		copy(to.SGPR[:isa.TTMP0], view.SGPRs)
		copy(to.SGPR[isa.TTMP0:isa.M0], view.TrapTemporaries())
		to.SGPR[isa.M0], to.Stop = state.M0, wave.Running
		to.SetPair(isa.EXEC, state.Exec&d.env.AllLanes())
		if state.SCC {
			to.SCC = 1
		}
		if state.AtBarrier {
			to.Stop = wave.AtBarrier
			f.arrived++
		}
		if traps := view.TrapState(); s.trapStates != nil || d.isDebugged() || traps.Status != 0 {
			s.giveTrapStates()
			s.trapStates[state.Index].TrapState = traps
			if d.env.Target.Gen < isa.RDNA4 {
				to.Mode &^= wave.Mode(traps.Enabled)
			}
		}
	}
	return nil
}

// withArea lends out the area's bytes. One in another process's memory goes through a sparse copy.
func (c *Context) withArea(access mem.Access, use func(buffer []byte) error) error {
	c.space.Cache().Flush() // a saved wave forgets its fences
	m, fault := c.space.Resolve(c.addr, access)
	if fault != nil {
		return fault
	}
	if m.Data != nil {
		return use(m.Data[c.addr-m.Start:])
	}
	pages, err := mem.Anonymous(c.area.Total(), mem.Sparse)
	if err != nil {
		return err
	}
	defer pages.Release()
	if access == mem.Read {
		if err := c.transfer(pages.Data, cwsr.HeaderSize, c.space.Read); err != nil {
			return err
		}
		return use(pages.Data)
	}
	if err := use(pages.Data); err != nil {
		return err
	}
	const savedFields = 16 // the rest of a header is the client's
	return c.transfer(pages.Data, savedFields, c.space.Write)
}

// transfer moves the start of each header, and what the headers say is saved.
func (c *Context) transfer(buffer []byte, headerBytes int, move func(hw.Addr, []byte) *hw.Fault) error {
	for xcc := range c.area.XCCs {
		addr, block := c.addr+hw.Addr(c.area.Block(xcc)), buffer[c.area.Block(xcc):]
		if fault := move(addr, block[:headerBytes]); fault != nil {
			return fault
		}
		header, err := cwsr.ReadHeader(block)
		if err != nil {
			return err
		}
		start, end, err := c.area.Saved(header)
		if err != nil {
			return err
		}
		if fault := move(addr+hw.Addr(start), block[start:end]); fault != nil {
			return fault
		}
	}
	return nil
}

// fail stops the queue's dispatches at the end of the next round, which they sit out.
func (c *Context) fail(err error) {
	if err == nil {
		return
	}
	fault, ok := errors.AsType[*hw.Fault](err)
	if !ok {
		fault = &hw.Fault{Kind: hw.ErrPreemption, Detail: err.Error()}
	}
	fault.GPU = c.gpu.info.ID
	for _, d := range c.dispatches() {
		d.fault = cmp.Or(d.fault, fault)
	}
}

// dropDisplaced retires the workgroups that have no compute unit.
func (d *Dispatch) dropDisplaced() {
	if len(d.saved)+len(d.unplaced) == 0 {
		return
	}
	d.launch.Context.unplaced -= len(d.unplaced)
	for _, s := range slices.SortedFunc(maps.Values(d.saved), func(a, b savedGroup) int { return cmp.Compare(a.order, b.order) }) {
		d.unplaced = append(d.unplaced, s.group)
	}
	for _, g := range d.unplaced {
		d.retire(g)
	}
	d.saved, d.unplaced = nil, nil
}
