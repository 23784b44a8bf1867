package race

import (
	"maps"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/access"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A record of an access is an epoch, and in its details a site, a lane, a mask of bytes, a scope and a kind.
type record struct {
	epoch   epochID
	details uint32
}

const (
	maxSites = 1 << 17
	allBytes = 15 << 5
)

func (a record) kind() kind       { return kind(a.details & 7) }
func (a record) scope() isa.Scope { return isa.Scope(a.details >> 3 & 3) }
func (a record) bytes() uint32    { return a.details >> 5 & 15 }
func (a record) lane() int        { return int(a.details >> 9 & 63) }
func (a record) site() uint32     { return a.details >> 15 }

func (a record) withLane(lane int) record {
	return record{a.epoch, a.details&^(63<<9) | uint32(lane)<<9}
}

func byteMask(first hw.Addr, count int) uint32 { return (1<<min(count, 4) - 1) << first & 15 }

type kind uint8

const (
	plainRead kind = iota
	plainWrite
	markedRead
	markedWrite
	update // an atomic whose result is not read
	fetch  // one whose result is
	swap   // one that may take a lock
)

func (k kind) writes() bool { return k != plainRead && k != markedRead }
func (k kind) marked() bool { return k > plainWrite }

func (k kind) String() string {
	return [...]string{"read", "write", "atomic read", "atomic write", "atomic update", "atomic update", "atomic update"}[k]
}

// classify says how an instruction takes part in a race.
func (p *Program) classify(env *wave.Env, in *code.Instruction, how mem.Access, unmarked bool) (kind, isa.Scope) {
	scope := in.Mem.Scope
	if unmarked {
		scope = isa.WaveScope
	} else if !marksStores(env.Target.Gen) && scope == isa.AgentScope {
		scope = isa.SystemScope
	}
	switch atomic := in.Mem.Atomic; {
	case atomic == isa.AtomicSwap || atomic == isa.AtomicCompareSwap:
		return swap, scope
	case how == mem.Read|mem.Write && in.Dst.Kind != isa.None:
		return fetch, scope
	case how == mem.Read|mem.Write:
		return update, scope
	case how == mem.Write && scope > isa.WaveScope:
		return markedWrite, scope
	case how == mem.Write:
		return plainWrite, scope
	case scope > isa.WaveScope:
		return markedRead, scope
	case in.Op == isa.Load && p.roleOf(env, in) == forCompareSwap:
		return markedRead, isa.SystemScope
	case in.Op == isa.Load && p.roleOf(env, in) == forPolling:
		return markedRead, isa.WorkgroupScope
	}
	return plainRead, scope
}

// concurrentCopies lists what copy engines have done that is not known to happen before the wave's next access.
func (s *Wave) concurrentCopies() []span {
	copies := s.history.copies
	first := len(copies)
	for first > 0 && copies[first-1].at >= max(s.operation.horizon, s.horizon, s.tentative) {
		first--
	}
	if first == len(copies) {
		return nil
	}
	return copies[first:]
}

func (c *step) checkAgainstCopies(start hw.Addr, s access.Sweep) {
	kind := record{details: c.details}.kind()
	for i := range c.copies {
		other := &c.copies[i]
		if c.reported || !other.write && kind == plainRead || !other.overlaps(start, uint64(s.Bytes(c.size))) || c.operation.follows(other.by.operation, other.at) {
			continue
		}
		addr, lane := max(start, other.start), int(s.Lane)
		if s.Stride != 0 {
			lane += min(int(addr-start)/int(s.Stride), int(s.Lanes-1))
		}
		c.group.dispatch.process.reportRace(addr, isa.Global, "a copy and a kernel", c.As(kind.String(), c.in, lane), other.party("earlier "))
		c.reported = true
	}
}

func (c *step) visit(cell *cell, now record, addr hw.Addr) {
	kind, global := now.kind(), c.space == isa.Global
	if kind >= markedRead && kind != markedWrite {
		if global && len(c.group.dispatch.storePairs) > 0 {
			delete(c.group.dispatch.storePairs, addr&^3)
		}
		if kind == update { // which learns nothing, unless an acquire follows
			c.passed = cell.write
		} else {
			c.observe(cell.write, global)
		}
	}
	now.epoch = c.currentEpoch()
	own := c.history.authorOf(cell.write) == now.epoch
	if cell.write.epoch >= c.settled && !own {
		c.compare(cell, cell.write, now, addr)
	}
	if !kind.writes() {
		// Of two reads that nothing orders, the older is kept: the newer one's wave is the likelier to write next.
		if old := cell.read; old.epoch == now.epoch {
			cell.read.details |= now.details & allBytes
		} else if old.epoch == 0 || kind == markedRead && old.kind() == markedRead || c.isBehind(old.epoch) {
			cell.read = now
		}
		return
	}
	if cell.read.epoch != 0 && cell.read.epoch != now.epoch {
		c.compare(cell, cell.read, now, addr)
	}
	switch previous := cell.write; {
	case kind >= update && own:
		now.epoch = previous.epoch
	case kind == update && previous.epoch != 0 && !c.isBehind(previous.epoch):
		now.epoch = c.history.add(epoch{knows: now.epoch, other: previous.epoch})
	case previous.epoch == now.epoch:
		now.details |= previous.details & allBytes
	}
	cell.write = now
	if global {
		c.noteStore(kind)
	}
	if cell.read.kind() == plainRead && cell.read.bytes()&^now.bytes() == 0 {
		cell.read = record{}
	}
}

// isBehind reports whether an epoch is ordered before the wave's present by the cheap rules.
func (s *Wave) isBehind(id epochID) bool {
	e := s.history.get(id)
	switch {
	case e == nil:
		return true
	case e.group == nil:
		return id < s.operation.horizon
	case e.group == s.group.identity:
		return int(e.wave) == s.Index || e.phases[issued] < s.group.phases[issued]
	default:
		return e.group.operation != s.operation && (s.operation.follows(e.group.operation, id) || id < max(s.horizon, s.tentative))
	}
}

// compare reports two accesses to a cell if they conflict and nothing orders them.
func (c *step) compare(cell *cell, old, now record, addr hw.Addr) {
	h := c.history
	id := h.authorOf(old)
	if c.reported || old.bytes()&now.bytes() == 0 || c.isBehind(id) {
		return
	}
	e, gen := h.get(id), c.w.Env.Target.Gen
	apart, between := isa.WorkgroupScope, "waves of one workgroup"
	switch {
	case e.group.queue.gpu != c.operation.queue.gpu:
		apart, between = isa.SystemScope, "GPUs"
	case e.group.operation != c.operation:
		apart, between = isa.AgentScope, "kernels on different queues"
	case e.group != c.group.identity:
		apart, between = isa.AgentScope, "workgroups"
	}
	lds := c.space == isa.LDS
	if isAtomic(old, now, apart, gen, lds) && isAtomic(now, old, apart, gen, lds) {
		return
	}

	if !lds && (c.isRelayed(addr) || c.isPolledPastCaches(old, now, addr)) {
		return
	}

	knowledge, needed := c.observed, issued
	if old.kind().writes() && apart > isa.WorkgroupScope {
		if now.kind() == plainRead {
			knowledge = c.fenced[apart]
		}
		needed = reachFor(old, now, apart, e.group.queue.gen)
	} else if old.kind() == plainWrite && !lds && c.group.dispatch.splitsGroups {
		needed = waited
	}
	later, earlier := c.As(now.kind().String(), c.in, c.touch.Lane), h.party(old)
	// A race that is known is not searched for again: that could take as long as the grid, each time.
	if knowledge >= id && c.HasReported(raceRule, later, earlier) || h.covers(knowledge, id, needed) {
		return
	}
	switch {
	case old.kind().marked() && now.kind().marked():
		between += "; the scope of an atomic access is too narrow"
	case h.covers(c.observed, id, needed):
		between += "; the reader lacks an acquire fence of that scope"
	case needed != issued && h.covers(c.observed, id, issued):
		between += "; the writer lacks a release fence of that scope"
	}
	if old.kind() == plainWrite && now.kind() == plainWrite {
		if cell.read.kind() == markedRead || c.changesNothing(addr, now.bytes()) {
			return
		}
		if !lds && !marksStores(gen) {
			if c.group.dispatch.storePairs[addr&^3] == nil && len(c.group.dispatch.storePairs) < maxStorePairs {
				c.group.dispatch.storePairs[addr&^3] = &storePair{between, later, earlier}
			}
			return
		}
	}
	c.group.dispatch.process.reportRace(addr, c.space, between, later, earlier)
	c.reported = true
}

func (c *step) isRelayed(addr hw.Addr) bool {
	r := c.regions.ExtentAt(addr).Region
	return r != nil && r.Relayed
}

// isPolledPastCaches reports whether one access is a non-temporal read of memory that no L2 cache keeps. It sees the other's
// store without a fence, which is how RCCL's LL protocol waits for lines that hold both data and a flag.
func (c *step) isPolledPastCaches(old, now record, addr hw.Addr) bool {
	read := c.in
	if now.kind().writes() {
		read = c.history.sites[old.site()].Inst
	}
	if read == nil || read.Op != isa.Load || !read.Mem.NonTemporal {
		return false
	}
	m := c.w.Env.Space.Find(addr)
	return m != nil && (m.FineGrained || m.Uncached)
}

// isAtomic reports whether an access is atomic for waves that far apart. Where stores are not marked, one counts
// as atomic if the other access reads it as a flag.
func isAtomic(a, other record, apart isa.Scope, gen isa.Gen, lds bool) bool {
	switch a.kind() {
	case plainRead:
		return false
	case plainWrite:
		reads := other.kind() == markedRead || other.kind() == swap || other.kind() == fetch && !lds
		return reads && (lds || !marksStores(gen) || apart == isa.WorkgroupScope)
	default:
		return apart == isa.WorkgroupScope || a.scope() >= apart
	}
}

// reachFor is how far a write must have got, for a wave that far away to use it.
func reachFor(write, now record, apart isa.Scope, gen isa.Gen) reach {
	switch {
	case write.kind() >= update, write.kind() == markedWrite && now.kind() != plainRead:
		return issued
	case write.kind() == markedWrite:
		return waited
	case apart == isa.SystemScope && (marksStores(gen) || gen == isa.CDNA2):
		return flushedForSystem
	case flushesForGPU(gen):
		return flushedForGPU
	}
	return waited
}

// changesNothing reports whether a store writes what is there already, as when many waves set one flag.
func (c *step) changesNothing(addr hw.Addr, bytes uint32) bool {
	if c.in.Op != isa.Store {
		return false
	}
	var present [4]byte
	if c.space == isa.LDS {
		copy(present[:], c.w.LDS[addr&^3:])
	} else if c.w.Env.Space.Read(addr&^3, present[:]) != nil {
		return false
	}
	for i := range hw.Addr(4) {
		if bytes>>i&1 != 0 {
			register, shift := c.in.DataAt(c.position + int(addr&^3+i-c.touch.Addr))
			if present[i] != byte(code.RegisterValue(c.w, register, c.touch.Lane)>>shift) {
				return false
			}
		}
	}
	return true
}

const maxStorePairs = 1 << 12

// A storePair is two stores to one place that nothing orders, on a target where they may both be relaxed atomics.
// It is a race unless some wave reads the place as a flag.
type storePair struct {
	between        string
	later, earlier report.Party
}

func (d *Dispatch) reportStorePairs() {
	for _, addr := range slices.Sorted(maps.Keys(d.storePairs)) {
		if r := d.process.regions.ExtentAt(addr).Region; d.interrupted && (r == nil || r.Host) {
			continue // the host may read it as one, as it does a signal's mailbox
		}
		c := d.storePairs[addr]
		d.process.reportRace(addr, isa.Global, c.between, c.later, c.earlier)
	}
}
