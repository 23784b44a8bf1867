package audit

import (
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/amdhsa"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/source"
)

// An operation is a dispatch, or a packet of a copy engine.
type operation struct {
	queue    *Queue
	serial   uint64
	kernel   string
	entry    hw.Addr
	codeBase hw.Addr
	source   func() *source.Table // may be nil

	// What it knows happens before it, and so does what its queue did before start. That includes all before horizon.
	knows          clock
	horizon, start epochID
	listened       bool // it has taken something from another operation through memory
	spoke          bool // it has written what may be a flag for the host
	found          bool // it has shown a finding
}

// A dispatch watches a kernel.
type dispatch struct {
	*Process
	*operation
	descriptor             amdhsa.Descriptor
	ldsBytes, privateBytes uint32
	workers                []worker
	contested              map[hw.Addr]*contest
	gathered               epochID      // what its waves have brought to the global wave sync unit
	interrupted            bool         // a wave has sent the host an interrupt
	unset                  *registerSet // in a new wave; nil until one starts
}

// A worker is what one host thread keeps for a dispatch.
type worker struct {
	*program
	footprint     footprint // of the present instruction
	touches       []interp.Touch
	located       bool // they are the present instruction's
	patterns      [4]pattern
	oldestPattern uint

	extents    [4]extent
	oldest     int
	generation uint64
	spareWaves []*waveState
	anyWave    waveState // stands for the waves of which nothing is kept
	twins      *twins
}

// Launching watches a launch. What it returns is to be called as the dispatch ends.
func (q *Queue) Launching(l *compute.Launch, kernel string) (ended func()) {
	d := &dispatch{
		Process: q.process, operation: q.begin(l.ID), descriptor: l.Descriptor, ldsBytes: l.LDSBytes, privateBytes: l.PrivateBytes,
		workers: make([]worker, q.process.threads), contested: map[hw.Addr]*contest{},
	}
	d.kernel, d.entry = kernel, l.Entry
	d.codeBase, d.source = q.process.findCode(l.Entry)
	// The race checker keeps one read of a place. Deferred stores would let a wave's own read hide another's.
	l.NeverDefersStores = l.NeverDefersStores || d.Checkers&check.Race != 0
	l.Watch(d)
	q.running++
	return func() {
		d.settleContests()
		q.running--
		q.end(d.operation)
		l.Suspect = d.found
	}
}

// Hooks implements [compute.Watcher].
func (d *dispatch) Hooks() (hooks wave.Hooks) {
	// Engines know the sizes of LDS and scratch only as hardware rounds them.
	const ldsGranules = 512 * 5
	roundedLDS := d.ldsBytes%512 != 0 || d.queue.gen == isa.CDNA4 && d.ldsBytes%ldsGranules != 0
	if d.Checkers&check.Mem != 0 {
		if hooks = wave.HookBounds; roundedLDS || d.privateBytes != 0 {
			hooks |= wave.HookMemory
		}
	}
	if d.Checkers&^check.Mem != 0 {
		hooks |= wave.HookCounts
	}
	if d.Checkers&(check.Race|check.Uninit) != 0 {
		hooks |= wave.HookMemory
	}
	return hooks
}

// A group watches a workgroup.
type group struct {
	*dispatch
	identity *identity
	waves    []*waveState // those that have started; none if only mem is checked
	count    int
	thread   int // that last ran it

	meeting
	groupOrder
	lds shadow
}

// A waveState is what the checkers know of a wave.
type waveState struct {
	*group
	index int
	run   *run // its latest
	calls *call
	// If the wave has left native code in the middle of its run, the rest is announced again.
	again   bool
	singled bool // it is at an instruction that may read something unwritten

	attendance
	waveOrder
	timing   *timing
	pipeline *pipeline // while a run is explored
	taint    *taint
}

// Begin implements [compute.Watcher].
func (d *dispatch) Begin(id [3]uint32, ordinal uint64, waves int) compute.GroupObserver {
	g := &group{dispatch: d, identity: &identity{d.operation, id, ordinal}, count: waves, groupOrder: groupOrder{started: d.history.now()}}
	if d.Checkers != check.Mem {
		g.waves = make([]*waveState, waves)
	}
	return g
}

func (g *group) worker(w *wave.Wave) *worker {
	k := &g.workers[w.Thread]
	if k.program == nil || k.program.generation != w.Env.Space.CodeGeneration() {
		g.mutex.Lock()
		k.program = g.programFor(w.Env, w.Thread)
		g.mutex.Unlock()
	}
	g.thread = w.Thread
	return k
}

func (g *group) Started(w *wave.Wave) {
	if g.Checkers == check.Mem {
		return // which keeps nothing of a wave, so that it costs next to nothing
	}
	k, s := g.worker(w), new(waveState)
	if last := len(k.spareWaves) - 1; last >= 0 {
		s, k.spareWaves = k.spareWaves[last], k.spareWaves[:last]
	}
	*s = waveState{group: g, index: int(w.Place.Index), timing: idle, taint: s.taint, attendance: attendance{born: w.Exec(), stores: s.stores[:0]}}
	g.waves[s.index] = s
	if g.Checkers&check.Uninit != 0 {
		s.startTaint(w)
	}
}

func (g *group) Released() {
	if g.Checkers&check.Barrier != 0 {
		g.compareBarriers()
	}
	if g.Checkers&check.Race != 0 {
		g.orderAtBarrier()
	}
}

func (g *group) End() {
	if g.Checkers&check.Barrier != 0 {
		g.compareAttendance()
	}
	g.history.recycle(g.ldsPages)
	// Only a workgroup that has run to its end is sure to be on the thread that last ran it.
	if k := &g.workers[g.thread]; g.ended == g.count {
		k.spareWaves = append(k.spareWaves, g.waves[:g.count]...)
	}
}

// Runs feeds the checkers that need no addresses.
func (g *group) Runs(w *wave.Wave, from, to hw.Addr) {
	k, s := g.worker(w), g.waves[w.Place.Index]
	r := k.run(w.Env, from, to)
	if s.singled = g.Checkers&check.Uninit != 0 && !s.taint.passes(&r.registerFlow, w); s.singled && len(r.insts) > 1 {
		w.Singly = true
		return
	}
	if s.again {
		s.again = to < s.run.to
	} else {
		s.enter(k, w, r)
	}
	if s.singled && !r.last().accessesMemory() {
		s.trackArithmetic(k, w, r.last())
	}
}

func (s *waveState) enter(k *worker, w *wave.Wave, r *run) {
	if s.run != nil {
		switch last := s.run.last(); {
		case last.isCall():
			s.calls = k.enter(last, s.calls)
		case last.Op == isa.SSetpcB64 && s.calls != nil && s.calls.back == r.from:
			s.calls = s.calls.parent
		}
	}
	if s.Checkers&(check.Wait|check.Hazard) != 0 {
		s.checkTiming(k, r, w.Env.Target.Gen)
	}
	if s.Checkers&check.Barrier != 0 {
		for _, in := range r.meetings {
			s.checkAttendance(in, w.Exec())
		}
	}
	if s.Checkers&check.Race != 0 {
		s.passWaits(math.MaxUint64)
		s.storeWaits, s.interrupted = r.storeWaits, s.interrupted || r.interrupts
	}
	if s.run = r; r.last().Op == isa.SEndpgm {
		s.ended++
	}
}

// Before feeds the checkers that need addresses.
func (g *group) Before(w *wave.Wave, _ *isa.Inst) {
	k := g.worker(w)
	s := &k.anyWave
	if g.waves != nil {
		s = g.waves[w.Place.Index]
	} else {
		s.group, s.index = g, int(w.Place.Index)
	}
	in := k.at(w.Env, w.PC)
	k.located = false
	f := k.survey(w, in)
	if g.Checkers&check.Mem != 0 && (f == nil || !s.isInside(k, f)) {
		s.checkBounds(k, w, in)
	}
	if g.Checkers&check.Race != 0 {
		s.checkOrder(k, w, in, f)
	}
	if g.Checkers&check.Uninit != 0 && in.accessesMemory() && s.trackMemory(k, w, in, f) && !s.again && s.taint.mindsLoad(s.run, in) {
		w.Singly, s.again, s.taint.spoiled = true, true, s.taint.spoiled[:0]
	}
}

// extentAt is [Process.extentAt], through a cache.
func (k *worker) extentAt(p *Process, addr hw.Addr) *extent {
	if k.generation != p.generation {
		k.generation, k.extents = p.generation, [len(k.extents)]extent{}
	}
	for i := range k.extents {
		if k.extents[i].holds(addr) {
			return &k.extents[i]
		}
	}
	k.oldest = (k.oldest + 1) % len(k.extents)
	k.extents[k.oldest] = p.extentAt(addr)
	return &k.extents[k.oldest]
}

// as is the wave's part in a finding.
func (s *waveState) as(role string, in *instruction, lane int) party {
	return party{site{in, s.calls}, role, s.identity, s.index, lane}
}

func firstLane(mask uint64) int { return bits.TrailingZeros64(mask) }
