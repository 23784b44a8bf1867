package compute

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

const maxBlock = 1024 // work-items

// A Dispatch is a kernel that a GPU has been given.
type Dispatch struct {
	gpu    *GPU
	launch Launch
	env    wave.Env
	start  startState

	waves     int // in a full workgroup
	ldsBytes  int // allocated to one
	need      resources
	allowed   []bool // by unit; nil for all
	blocked   bool   // no unit had room when the GPU's vacancies were blockedAt
	blockedAt uint64
	foundRoom bool // since the GPU last saw to its turns

	counts        [3]uint32 // of workgroups
	next          [3]uint32 // the first that has not started
	started, size uint64
	cluster       *wave.Cluster            // that is being started
	waiting       []*group                 // started, and in no round now; longest waiting first
	saved         map[[3]uint32]savedGroup // in the context-save area, by id
	unplaced      []*group                 // read back from there, and without a unit
	scratch       scratchSlots

	groupBudget uint64
	turnBudget  int64
	// On a card, waves leave a barrier together. All can then read a value before any has worked out what replaces it, and
	// rocSOLVER counts on that. So with seed 0, a wave's first turn after a barrier ends before it stores where it has loaded.
	defers wave.Memories

	width          int    // how many workgroups the next round may run
	running        int    // how many the current one does
	slept          uint64 // cycles, by the workgroup that slept longest in the current round
	spent, longest uint64 // its instructions, and those of its busiest workgroup

	fault *hw.Fault
	done  bool
	stats Stats
}

// Launch gives the GPU a dispatch, which later rounds run.
func (g *GPU) Launch(l Launch) (*Dispatch, *hw.Fault) {
	l.Space.Cache().Flush() // the kernel must see what came before it
	d := &Dispatch{gpu: g, launch: l, allowed: g.allowedUnits(l.CUMask), width: firstWidth}
	d.groupBudget, d.turnBudget = groupBudget, turnBudget
	d.env = wave.Env{
		Layout:          layoutOf(g.target, &l),
		Space:           l.Space,
		LDSAperture:     l.LDSAperture,
		ScratchAperture: l.ScratchAperture,
		Host:            l.Host,
		Hooks:           l.Hooks,
		DataPath:        l.DataPath,
	}
	d.env.FastMatrices = g.pool.fastMatrices
	if l.GlobalSync {
		d.env.GlobalSync = &l.Context.sync
	}
	for _, step := range []func() *hw.Fault{d.measureGrid, d.measureNeeds, d.divideScratch, d.checkClusterFits, d.prepareStart} {
		if fault := step(); fault != nil {
			fault.GPU = g.info.ID
			return nil, fault
		}
	}
	if g.pool.seed == 0 && d.waves > 1 && !l.NeverDefersStores {
		d.defers = wave.Anywhere
	}
	d.done = d.size == 0
	if !d.done {
		g.startAfresh()
		g.enqueue(d)
		g.pool.unfinished++
	}
	return d, nil
}

// Done reports whether every wave has ended, or the dispatch has been stopped.
func (d *Dispatch) Done() bool { return d.done }

// Fault is what stopped the dispatch, or nil. It does not know the kernel's name.
func (d *Dispatch) Fault() *hw.Fault { return d.fault }

// Stats counts the work of the rounds that are complete.
func (d *Dispatch) Stats() Stats { return d.stats }

// Abort ends the dispatch's waves where they are.
func (d *Dispatch) Abort() {
	if d.done {
		return
	}
	for _, g := range d.waiting {
		d.retire(g)
	}
	d.dropDisplaced()
	d.launch.Space.Cache().Flush()
	d.waiting, d.done = nil, true
	d.gpu.pool.changes++
	d.gpu.dispatches = slices.DeleteFunc(d.gpu.dispatches, func(other *Dispatch) bool { return other == d })
	d.gpu.pool.unfinished--
}

func layoutOf(target *isa.Target, l *Launch) wave.Layout {
	layout := wave.Layout{Target: target, Lanes: 64}
	if target.IsRDNA() && l.Descriptor.Lanes() == 32 || target.Gen == isa.CDNA5 {
		layout.Lanes = 32
	}
	asked := target.Gen.EncodedVGPRs(layout.Lanes) * l.Descriptor.VGPRBlocks()
	if target.UnifiedAGPRs() {
		layout.Rows, layout.Accum = asked, l.Descriptor.AccumOffset()
		return layout
	}
	layout.Rows = min(roundUp(asked, target.VGPRGranule*64/layout.Lanes), target.Gen.MaxVGPRs())
	layout.Accum = layout.Rows
	if target.Gen == isa.CDNA1 {
		layout.Rows *= 2
	}
	return layout
}

func (d *Dispatch) measureGrid() *hw.Fault {
	l := &d.launch
	items := int(l.Block[0]) * int(l.Block[1]) * int(l.Block[2])
	if items == 0 || items > maxBlock {
		return badPacket("a workgroup of %dx%dx%d work-items; it needs 1 to %d", l.Block[0], l.Block[1], l.Block[2], maxBlock)
	}
	d.waves = ceilDiv(items, d.env.Lanes)
	for dim := range d.counts {
		d.counts[dim] = ceilDiv(l.Grid[dim], uint32(l.Block[dim]))
	}
	overflow, size := bits.Mul64(uint64(d.counts[0])*uint64(d.counts[1]), uint64(d.counts[2]))
	if overflow != 0 {
		return badPacket("a grid of %dx%dx%d workgroups is too many to count", d.counts[0], d.counts[1], d.counts[2])
	}
	d.size = size
	return nil
}

func (d *Dispatch) measureNeeds() *hw.Fault {
	g, l := d.gpu, &d.launch
	if l.LDSBytes > g.info.LDSBytes {
		return badPacket("%d bytes of LDS; a workgroup can have %d", l.LDSBytes, g.info.LDSBytes)
	}
	d.ldsBytes = int(min(roundUp(l.LDSBytes, uint32(g.target.Gen.LDSGranule())), g.info.LDSBytes))

	rows := d.env.Rows
	if g.target.Gen == isa.CDNA1 {
		rows = d.env.Accum // AGPRs have a file of their own
	}
	d.need = resources{
		waves:     int32(d.waves),
		vgprBytes: int32(d.waves * share(g.target.VGPRFileBytes, 4*d.env.Lanes*rows)),
		ldsBytes:  int32(d.ldsBytes),
	}
	if !g.target.IsRDNA() {
		d.need.sgprs = int32(d.waves * share(sgprsPerSIMD, min(l.Descriptor.SGPRs(), 112)))
	}
	if d.waves > 1 {
		d.need.barriers = 1
	}
	switch {
	case !g.capacity.covers(&d.need):
		return badPacket("%d waves of %d VGPRs each do not fit in a compute unit; use a smaller workgroup", d.waves, rows)
	case d.allowed != nil && !slices.Contains(d.allowed, true):
		return badPacket("the queue's CU mask leaves no compute unit")
	}
	return nil
}

// share is how much of a SIMD's file one wave takes, counting its part of what is too little for another.
func share(file, size int) int { return file / max(file/size, 1) }

// admit starts the next workgroup, if there is room for it.
func (d *Dispatch) admit() *group {
	if d.started == d.size || !d.scratch.available() {
		return nil
	}
	u := d.gpu.claim(d)
	if u == nil {
		return nil
	}
	g := d.gpu.pool.newGroup()
	*g = group{dispatch: d, unit: u, id: d.next, ordinal: d.started, scratchSlot: d.scratch.take()}
	d.started++
	if d.launch.Cluster != [3]uint8{} {
		d.admitToCluster(g)
		return g
	}
	for dim := range d.next {
		d.next[dim]++
		if d.next[dim] < d.counts[dim] {
			break
		}
		d.next[dim] = 0
	}
	return g
}

func (d *Dispatch) retire(g *group) {
	g.endObserver()
	if g.cluster != nil {
		g.cluster.Barrier.Leave()
	}
	if g.unit != nil {
		d.gpu.vacate(g.unit, &d.need)
	}
	d.scratch.give(g.scratchSlot)
	d.gpu.pool.freeGroup(g)
}

func badPacket(format string, args ...any) *hw.Fault {
	return &hw.Fault{Kind: hw.ErrBadPacket, Detail: fmt.Sprintf(format, args...)}
}
