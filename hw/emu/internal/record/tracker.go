// Package record captures dispatches from a machine, and runs captured ones on another.
package record

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Memory is followed in chunks, which count from the start of their mapping. What page faults have brought is followed in
// pages, since the rest of it is the program's own business.
const chunkSize = 64 << 10

// readBlock is how many chunks of a large mapping a capture takes together, so that scattered reads soon know them all.
const readBlock = 16

// A tracker learns which memory a dispatch uses, just before it does. Native code is let loose on chunks
// that are known, so that the cost goes by the memory and not by the accesses.
type tracker struct {
	space   *mem.Space
	scratch *mem.Mapping // which is left out; may be nil
	// copies, unless nil, makes it copy each chunk before the first write.
	copies *copies
	// stable ranges of the host's memory do not change while the dispatch runs.
	stable []span
	// hostAccess hears of each ordered read of system memory, in the commit phase.
	hostAccess     func(who waveID, pc hw.Addr, touch interp.Touch)
	isHost, byPage func(*mem.Mapping) bool

	mutex sync.Mutex
	areas map[*mem.Mapping]*area
}

type span struct {
	start hw.Addr
	size  uint64
}

func (s span) holds(addr hw.Addr) bool { return uint64(addr-s.start) < s.size }

type waveID struct {
	workgroup uint64
	wave      uint8
}

// An area is what has been used of one mapping.
type area struct {
	*mem.Mapping
	host          bool
	chunkSize     uint64
	chunks        uint
	used          bitset.BitSet
	read, written bitset.BitSet   // the chunks in which such accesses need no further note
	before        map[uint][]byte // copies
}

func newTracker(l *observe.Dispatch, isHost func(*mem.Mapping) bool) *tracker {
	t := &tracker{space: l.Space, isHost: isHost, areas: map[*mem.Mapping]*area{}}
	t.byPage = func(m *mem.Mapping) bool { return m.Paged }
	if l.PrivateBytes > 0 {
		t.scratch = l.Space.Find(l.Scratch.Base)
	}
	l.Watch(wave.HookBounds|wave.HookCoherent, func(id wave.GroupID) wave.Observer {
		return &groupTracker{tracker: t, ordinal: id.Ordinal}
	})
	return t
}

func (a *area) bounds(index uint) span {
	offset := uint64(index) * a.chunkSize
	return span{a.Start + hw.Addr(offset), min(a.chunkSize, a.Size-offset)}
}

// runAround is the range of neighbouring chunks of a set.
func (a *area) runAround(index uint, set *bitset.BitSet) span {
	first, end := uint(0), set.Len()
	if gap, found := set.PreviousClear(index); found {
		first = gap + 1
	}
	if gap, found := set.NextClear(index); found {
		end = gap
	}
	start, last := a.bounds(first).start, a.bounds(end-1)
	return span{start, uint64(last.start-start) + last.size}
}

// sorted lists the areas by address.
func (t *tracker) sorted() []*area {
	return slices.SortedFunc(maps.Values(t.areas), func(a, b *area) int { return cmp.Compare(a.Start, b.Start) })
}

// use notes an access, and returns a range around it in which more of the kind need no note.
func (t *tracker) use(addr hw.Addr, write bool) span {
	m := t.space.Find(addr)
	switch m {
	case nil:
		return span{addr, 1}
	case t.scratch:
		return span{m.Start, m.Size}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	a := t.areas[m]
	if a == nil {
		a = (&area{Mapping: m, host: t.isHost(m), chunkSize: chunkSize})
		if t.byPage(m) {
			a.chunkSize = hw.PageSize
		}
		a.chunks, t.areas[m] = uint((m.Size+a.chunkSize-1)/a.chunkSize), a
	}
	index := uint(uint64(addr-m.Start) / a.chunkSize)
	a.used.Set(index)
	if i := slices.IndexFunc(t.stable, func(s span) bool { return s.holds(addr) }); i >= 0 && !write {
		return t.stable[i]
	}
	switch {
	case write:
		t.preserve(a, index)
		return a.runAround(index, a.written.Set(index))
	case t.copies == nil:
	case a.host:
		t.preserve(a, index) // the host may change its own memory at any time
	case a.Size <= wholeMapping:
		return span{m.Start, m.Size}
	default:
		for i := index &^ (readBlock - 1); i < min((index|(readBlock-1))+1, a.chunks); i++ {
			a.used.Set(i)
			a.read.Set(i)
		}
	}
	return a.runAround(index, a.read.Set(index))
}

func (t *tracker) preserve(a *area, index uint) {
	if t.copies == nil || a.before[index] != nil {
		return
	}
	if a.before == nil {
		a.before = map[uint][]byte{}
	}
	// A new buffer is all zeros, and looking costs far less than copying.
	chunk := a.bounds(index)
	if zeros := t.copies.spares.zeros[:chunk.size]; bytes.Equal(a.direct(chunk), zeros) {
		a.before[index] = zeros
	} else {
		a.before[index] = t.copyOf(chunk)
	}
}

// direct is nil unless this process can address the whole chunk.
func (a *area) direct(chunk span) []byte {
	if offset := uint64(chunk.start - a.Start); offset+chunk.size <= uint64(len(a.Data)) {
		return a.Data[offset:][:chunk.size]
	}
	return nil
}

// copyOf gives zeros for what the host has unmapped, and nil if there is no room.
func (t *tracker) copyOf(s span) []byte {
	data := t.copies.room(s.size)
	if t.space.Read(s.start, data) != nil {
		clear(data)
	}
	return data
}

// read gives what a wave would load in this commit phase, and zeros for what the host has unmapped.
func (t *tracker) read(addr hw.Addr, size uint64) []byte {
	data := make([]byte, size)
	_ = t.space.Cached(addr, data, mem.Read)
	return data
}

type groupTracker struct {
	wave.NopObserver
	*tracker
	ordinal uint64
	known   [2]span // to read and to write
	inVRAM  span    // the last mapping that an ordered read found not to be the host's
}

func (g *groupTracker) Allowed(addr hw.Addr, write bool) (hw.Addr, uint64) {
	allowed := g.use(addr, write)
	return allowed.start, allowed.size
}

func (g *groupTracker) Before(w *wave.Wave, in *isa.Inst) {
	if in.Mem.Space == isa.NoSpace || in.Mem.Space == isa.LDS {
		return
	}
	ordered := interp.IsOrdered(in)
	interp.Locate(w, in, func(touch interp.Touch) {
		if touch.Space != isa.Global {
			return
		}
		write := touch.Access&mem.Write != 0
		known := &g.known[0]
		if write {
			known = &g.known[1]
		}
		for _, addr := range [...]hw.Addr{touch.Addr, touch.Addr + hw.Addr(touch.Size-1)} {
			if !known.holds(addr) {
				*known = g.use(addr, write)
			}
		}
		if !ordered || touch.Access&mem.Read == 0 || g.inVRAM.holds(touch.Addr) {
			return
		}
		if m := g.space.Find(touch.Addr); m != nil && g.isHost(m) {
			g.hostAccess(waveID{g.ordinal, w.Place.Index}, w.PC, touch)
		} else if m != nil {
			g.inVRAM = span{m.Start, m.Size}
		}
	})
}
