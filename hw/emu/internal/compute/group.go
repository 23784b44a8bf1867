package compute

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A group is a resident workgroup.
type group struct {
	dispatch     *Dispatch
	unit         *unit
	cluster      *wave.Cluster
	id           [3]uint32
	ordinal      uint64 // in its dispatch
	scratchSlot  int
	frame        *frame // nil before its first turn and after its last
	observer     wave.Observer
	perturbation perturbation
	trapStates   []trap.State // by wave; nil unless a debugger has been able to see it

	// What its part of the current round came to.
	stats    Stats
	ordered  bool          // some wave waits for the commit phase
	traps    []pendingTrap // likewise
	fault    *hw.Fault
	slept    uint64 // cycles
	sleeping uint32 // the longest sleep of the present pass
}

// key is the seed of everything about the workgroup that the schedule may vary.
func (g *group) key() uint64 { return mix(g.dispatch.gpu.pool.seed, g.ordinal) }

func (g *group) observesWaves() bool { return g.dispatch.env.Hooks&wave.HookWaves != 0 }

func (g *group) endObserver() {
	if g.observer != nil {
		g.observer.End()
		g.observer = nil
	}
}

// A frame is the waves and LDS of a workgroup. Waves start one by one, and take the slot of one that has
// just ended, so a kernel without barriers keeps a single wave's registers in the host's cache.
type frame struct {
	dispatch *Dispatch // that the slots are laid out for
	slots    []wave.Wave
	vgprs    []uint32
	lds      []byte
	noise    *noise

	key     uint64 // the workgroup's
	ids     *workitemIDs
	waves   int
	started int // waves
	used    int // slots
	live    int // waves that have not ended, started or not
	arrived int // at the barrier
	held    int // halted
	turns   uint64

	cluster *wave.Cluster
	named   []wave.CountedBarrier
}

// occupy gives the frame to a workgroup that is about to start.
func (f *frame) occupy(g *group) {
	d := g.dispatch
	if f.dispatch != d {
		f.layOut(d)
	}
	g.frame, f.ids, f.key = f, d.idsOf(g), g.key()
	f.waves = d.waves
	if f.ids != &d.start.ids[0] {
		f.waves = ceilDiv(f.ids.items, d.env.Lanes)
	}
	f.started, f.used, f.live, f.arrived, f.held, f.turns = 0, 0, f.waves, 0, 0, 0
	if d.env.Target.Gen == isa.CDNA5 {
		f.giveBarriers(g)
	}
	if observe := d.launch.Observe; observe != nil {
		g.observer = observe(wave.GroupID{ID: g.id, Ordinal: g.ordinal, Waves: f.waves})
	}
	if len(f.lds) > 0 {
		f.noise.fillLDS(f.lds, f.key)
	}
}

func (f *frame) layOut(d *Dispatch) {
	perWave := d.env.Rows * d.env.Lanes
	f.dispatch, f.noise = d, d.gpu.pool.noise
	f.slots = aligned(f.slots, d.waves)
	f.vgprs = aligned(f.vgprs, d.waves*perWave)
	f.lds = aligned(f.lds, d.ldsBytes)
	f.cluster, f.named = nil, f.named[:0]
	for i := range f.slots {
		w := &f.slots[i]
		w.Workgroup = f
		w.ScratchBase = d.launch.Scratch.Base
		w.Env = &d.env
		w.Observer = nil
		w.LDS = f.lds
		w.VGPR = f.vgprs[i*perWave:][:perWave:perWave]
	}
}

// aligned resizes a slice, without keeping its contents. Numbers start on a cache line.
func aligned[T wave.Wave | uint32 | byte](s []T, n int) []T {
	if cap(s) >= n {
		return s[:n]
	}
	const line = 64
	size := int(unsafe.Sizeof(s[0]))
	s = make([]T, n+line/size)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(s)))%line) / size
	return s[skip:][:n]
}
