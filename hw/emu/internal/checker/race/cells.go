package race

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/access"
)

// The race checker remembers the last write to each dword, and one read since. Most memory is swept by whole waves,
// so a line holds that as a few stripes, and gets a cell for each dword only when those will not do.

const (
	lineBytes    = 128
	lineDwords   = lineBytes / 4
	linesPerPage = pageBytes / lineBytes
)

// A cell is the last write to a dword, and one read since.
type cell struct{ write, read record }

type lineCells [lineDwords]cell

// A stripe is plain accesses by one instruction of a wave to some dwords of a line. Its lane is the last that took part.
type stripe struct {
	record
	dwords uint32 // none if it is vacant
	origin int16  // the line's start, in bytes from where lane 0 would be
	stride uint16 // zero if one lane stands for all
}

// In a line, no two stripes of one kind share a dword.
type line [4]stripe

type cellPage struct {
	cells [linesPerPage]*lineCells // where it is not nil, the line is unused
	lines [linesPerPage]line
}

// at gives a stripe's access to one of its dwords.
func (s *stripe) at(dword int) record {
	if s.stride == 0 {
		return s.record
	}
	return s.withLane(min(int(uint16(int(s.origin)+4*dword)/s.stride), s.lane()))
}

func (c *cell) put(a record) {
	if a.kind() == plainWrite {
		c.write = a
	} else {
		c.read = a
	}
}

// peek gives a copy of a dword's cell.
func (p *cellPage) peek(addr hw.Addr) (found cell) {
	index, dword := addr%pageBytes/lineBytes, int(addr%lineBytes/4)
	if cells := p.cells[index]; cells != nil {
		return cells[dword]
	}
	for i := range p.lines[index] {
		if s := &p.lines[index][i]; s.dwords>>dword&1 != 0 {
			found.put(s.at(dword))
		}
	}
	return found
}

// A directory is the pages of 2 MiB of global memory.
type directory struct {
	number hw.Addr
	pages  [directoryBytes / pageBytes]*cellPage
}

const directoryBytes = 2 << 20

// A cellStore holds the pages of global memory, and lends those of LDS.
type cellStore struct {
	directories map[hw.Addr]*directory // by their numbers
	recent      [256]*directory
	fetched     epochID       // only so that prefetch is not optimised away
	sweptPages  [64]*cellPage // of the instruction in hand
	sparePages  []*cellPage
	spareCells  []*lineCells
}

func take[T any](spare *[]*T) *T {
	last := len(*spare) - 1
	if last < 0 {
		return new(T)
	}
	found := (*spare)[last]
	*spare, *found = (*spare)[:last], *new(T)
	return found
}

// slot gives the place of an address's page, which may be nil.
func (s *cellStore) slot(addr hw.Addr) **cellPage {
	number := addr / directoryBytes
	d := s.recent[uint8(number)]
	if d == nil || d.number != number {
		d = s.directories[number]
		if d == nil {
			d = &directory{number: number}
			s.directories[number] = d
		}
		s.recent[uint8(number)] = d
	}
	return &d.pages[addr%directoryBytes/pageBytes]
}

// prefetch looks at what scattered sweeps will use, so that the host's cache misses overlap.
func (s *cellStore) prefetch(pages []*cellPage, base hw.Addr, sweeps []access.Sweep) {
	var sum epochID
	for i := range sweeps {
		addr := base + hw.Addr(sweeps[i].Offset)
		if index := addr % pageBytes / lineBytes; pages[i].cells[index] != nil {
			sum += pages[i].cells[index][addr%lineBytes/4].read.epoch
		} else {
			sum += pages[i].lines[index][0].epoch
		}
	}
	s.fetched = sum
}

// expand gives a line its cells.
func (s *cellStore) expand(p *cellPage, index hw.Addr) *lineCells {
	cells := take(&s.spareCells)
	for i := range p.lines[index] {
		stripe := &p.lines[index][i]
		for dwords := stripe.dwords; dwords != 0; dwords &= dwords - 1 {
			dword := bits.TrailingZeros32(dwords)
			cells[dword].put(stripe.at(dword))
		}
	}
	p.cells[index] = cells
	return cells
}

// recycle takes back the pages of a workgroup's LDS.
func (s *cellStore) recycle(pages []*cellPage) {
	for _, p := range pages {
		if p == nil {
			continue
		}
		for _, cells := range &p.cells {
			if cells != nil {
				s.spareCells = append(s.spareCells, cells)
			}
		}
		s.sparePages = append(s.sparePages, p)
	}
}

func (s *cellStore) forget(start hw.Addr, size uint64) {
	for number, d := range s.directories {
		base := number * directoryBytes
		from, to := max(start, base), min(start+hw.Addr(size), base+directoryBytes)
		if from >= to {
			continue
		}
		clear(d.pages[(from-base)/pageBytes : (to-base+pageBytes-1)/pageBytes])
		if d.pages == [len(d.pages)]*cellPage{} {
			delete(s.directories, number)
			s.recent[uint8(number)] = nil
		}
	}
}
