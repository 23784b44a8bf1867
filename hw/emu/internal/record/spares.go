package record

import (
	"sync"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

const (
	slabSize = 2 << 20
	// keptSlabs serve the next dispatch, since fresh pages cost more than the copy into them.
	keptSlabs = 256
)

// A slab holds copies of chunks.
type slab struct {
	mem.Pages
	unreserve func()
}

// spares are the slabs that no dispatch uses.
type spares struct {
	mutex sync.Mutex
	slabs []slab
	most  int
	zeros [chunkSize]byte // stands for any chunk that has nothing else
}

// A reserver counts memory against the host's limit.
type reserver func(bytes uint64) (release func(), fits bool)

func (s *spares) take(reserve reserver) (slab, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.slabs) - 1; last >= 0 {
		taken := s.slabs[last]
		s.slabs = s.slabs[:last]
		return taken, true
	}
	unreserve, fits := reserve(slabSize)
	if !fits {
		return slab{}, false
	}
	pages, err := mem.Anonymous(slabSize, mem.Dense)
	if err != nil {
		unreserve()
	}
	return slab{pages, unreserve}, err == nil
}

func (s *spares) give(slabs ...slab) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.slabs = append(s.slabs, slabs...)
	kept := min(len(s.slabs), s.most)
	for _, extra := range s.slabs[kept:] {
		extra.Release()
		extra.unreserve()
	}
	s.slabs = s.slabs[:kept]
}

// copies is the memory that one dispatch has taken.
type copies struct {
	spares  *spares
	reserve reserver
	slabs   []slab
	free    []byte
	starved bool // the host's limit has refused it some
}

// room gives nil if the host has none.
func (c *copies) room(size uint64) []byte {
	if uint64(len(c.free)) < size && !c.starved {
		next, ok := c.spares.take(c.reserve)
		c.starved = !ok
		if ok {
			c.slabs = append(c.slabs, next)
			c.free = next.Data
		}
	}
	if c.starved {
		return nil
	}
	room := c.free[:size:size]
	c.free = c.free[size:]
	return room
}

func (c *copies) release() { c.spares.give(c.slabs...) }
