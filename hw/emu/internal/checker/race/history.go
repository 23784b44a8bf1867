package race

import (
	"container/heap"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
)

// An epochID numbers the nodes of the graph in the order of their making, so it also serves as the time.
// Zero is none.
type epochID uint32

// A reach is how far a wave's stores are known to have got.
type reach uint8

const (
	issued reach = iota
	waited
	flushedForGPU
	flushedForSystem
	numReaches
)

// An epoch is a part of one wave's execution in which it neither learns nor releases anything. To read what it wrote is to
// learn all that it knows. A node without a group is instead the union of two others.
type epoch struct {
	group        *identity
	knows, other epochID
	// The wave's stores up to these epochs, and its workgroup's before these barriers, have got that far.
	stored [numReaches]epochID
	phases [numReaches]uint32
	wave   uint8
}

const (
	pageBytes      = 4096
	epochsPerChunk = 1 << 12
	chunksKept     = 1 << 10 // what is older is forgotten, and then counts as ordered
)

// A history is the race checker's memory of a process.
type history struct {
	chunks [chunksKept]*[epochsPerChunk]epoch
	next   epochID
	latest epochID // of a wave's access to global memory

	cellStore
	copies []span

	sites   []code.Site
	numbers map[code.Site]uint32
	views   []*view
}

func newHistory() history {
	return history{next: 1, cellStore: cellStore{directories: map[hw.Addr]*directory{}}, sites: []code.Site{{}}, numbers: map[code.Site]uint32{}}
}

func (h *history) now() epochID { return h.next }

func (h *history) add(e epoch) epochID {
	chunk := &h.chunks[h.next/epochsPerChunk%chunksKept]
	if *chunk == nil {
		*chunk = new([epochsPerChunk]epoch)
	}
	(*chunk)[h.next%epochsPerChunk] = e
	h.next++
	return h.next - 1
}

// get gives nil for none, or for what has been forgotten.
func (h *history) get(id epochID) *epoch {
	if id == 0 || h.next-id >= epochsPerChunk*chunksKept {
		return nil
	}
	return &h.chunks[id/epochsPerChunk%chunksKept][id%epochsPerChunk]
}

func (h *history) union(a, b epochID) epochID {
	if a == 0 || b == 0 || a == b {
		return max(a, b)
	}
	return h.add(epoch{knows: a, other: b})
}

// authorOf is the epoch of an access. That of an atomic is joined with those of the atomics before it.
func (h *history) authorOf(a record) epochID {
	if e := h.get(a.epoch); e != nil && e.group == nil {
		return e.knows
	}
	return a.epoch
}

func (h *history) epochOf(a record) *epoch { return h.get(h.authorOf(a)) }

func (h *history) party(a record) report.Party {
	e, lane := h.epochOf(a), a.lane()
	where := h.sites[a.site()]
	if where.Inst != nil && where.Inst.Counters == 1<<code.Scalars {
		lane = check.NoLane
	}
	return report.Party{Site: where, Role: "earlier " + a.kind().String(), Group: &e.group.Group, Wave: int(e.wave), Lane: lane}
}

// number gives zero once there are too many sites to tell apart.
func (h *history) number(s code.Site) uint32 {
	n, known := h.numbers[s]
	if !known && len(h.sites) < maxSites {
		n = uint32(len(h.sites))
		h.sites = append(h.sites, s)
		h.numbers[s] = n
	}
	return n
}

type waveName struct {
	group *identity
	wave  uint8
}

// A view is all that one node knows, worked out from the newest back and only as far as it has been asked.
type view struct {
	root     epochID
	frontier frontier
	seen     map[epochID]bool
	waves    map[waveName][numReaches]epochID
	groups   map[*identity][numReaches]uint32
}

// A lead is a node that is yet to be visited, and the GPU of the wave that learned of it, or -1.
type lead struct {
	id  epochID
	via int
}

type frontier []lead

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].id > f[j].id }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(x any)        { *f = append(*f, x.(lead)) }

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

func (h *history) viewFrom(root epochID) *view {
	for _, v := range h.views {
		if v.root == root {
			return v
		}
	}
	const kept = 8
	v := &view{
		root: root, frontier: frontier{{root, -1}}, seen: map[epochID]bool{},
		waves: map[waveName][numReaches]epochID{}, groups: map[*identity][numReaches]uint32{},
	}
	h.views = append(h.views[max(len(h.views)-kept, 0):], v)
	return v
}

// covers reports whether a node knows that what was done in an epoch has got far enough.
func (h *history) covers(root, id epochID, needed reach) bool {
	if root < id {
		return false
	}
	e, v := h.get(id), h.viewFrom(root)
	for {
		if v.waves[waveName{e.group, e.wave}][needed] >= id || v.groups[e.group][needed] > e.phases[issued] {
			return true
		}
		if len(v.frontier) == 0 || v.frontier[0].id < id {
			return false
		}
		v.visit(h, heap.Pop(&v.frontier).(lead))
	}
}

func (v *view) visit(h *history, l lead) {
	e := h.get(l.id)
	if e == nil || v.seen[l.id] {
		return
	}
	v.seen[l.id] = true
	if e.group != nil {
		stored, phases := e.stored, e.phases
		stored[issued] = l.id
		if l.via == e.group.queue.gpu { // the other wave's flush took these stores along
			stored[flushedForSystem], phases[flushedForSystem] = stored[flushedForGPU], phases[flushedForGPU]
			if !flushesForGPU(e.group.queue.gen) {
				stored[flushedForSystem], phases[flushedForSystem] = stored[waited], phases[waited]
			}
		}
		name := waveName{e.group, e.wave}
		ofWave, ofGroup := v.waves[name], v.groups[e.group]
		for r := range numReaches {
			ofWave[r], ofGroup[r] = max(ofWave[r], stored[r]), max(ofGroup[r], phases[r])
		}
		v.waves[name], v.groups[e.group], l.via = ofWave, ofGroup, e.group.queue.gpu
	}
	for _, id := range [...]epochID{e.knows, e.other} {
		if id != 0 {
			heap.Push(&v.frontier, lead{id, l.via})
		}
	}
}
