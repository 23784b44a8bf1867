package mem

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hw"
)

const (
	lineSize = 2 << 20
	// A block is the most that is fetched at once: enough to hide a system call, and little enough to stay in the host's cache.
	pagesPerBlock = 32
	blockSize     = pagesPerBlock * hw.PageSize
)

// A line has room for an aligned range of a program's memory, and holds some of its pages. A wide one is several times
// lineSize, for instructions whose lanes lie far apart.
type line struct {
	span
	data, marks []byte
	release     func()
	blocks      []block
	written     atomic.Bool
	published   bool // some marks say so
}

type block struct {
	fetching sync.Mutex
	// These have a bit for each page. One that is unfetched holds only what has been stored.
	held, unfetched atomic.Uint32
}

func (b *block) pagesFor(access Access) uint32 {
	if access == Write {
		return b.held.Load() | b.unfetched.Load()
	}
	return b.held.Load()
}

// newLine gives nil if the host has no memory for one.
func newLine(size uint64) *line {
	pages, err := Anonymous(2*size, size > lineSize)
	if err != nil {
		return nil
	}
	return &line{data: pages.Data[:size], marks: pages.Data[size:], release: pages.Release, blocks: make([]block, size/blockSize)}
}

// pagesIn gives a block's bits for the pages that a span touches.
func (l *line) pagesIn(index int, s span) uint32 {
	start := l.start + uint64(index)*blockSize
	s = s.within(span{start, start + blockSize})
	if s.start >= s.end {
		return 0
	}
	first, last := (s.start-start)/hw.PageSize, (s.end-1-start)/hw.PageSize
	return uint32(uint64(2)<<last - 1<<first)
}

// fetch readies what is wanted for an access, as far as it can. It may read ahead within bounds.
func (l *line) fetch(host Host, wanted, bounds span, access Access, evenToWrite bool) {
	for index := int((wanted.start - l.start) / blockSize); index <= int((wanted.end-1-l.start)/blockSize); index++ {
		b, needed := &l.blocks[index], l.pagesIn(index, wanted)
		if b.pagesFor(Write)&needed == needed {
			continue
		}
		if !b.fetching.TryLock() {
			if access == Read {
				l.readAhead(host, index+1, bounds) // threads that work side by side then take turns at fetching
			}
			b.fetching.Lock()
		}
		held := b.held.Load()
		switch isSequential := index > 0 && l.blocks[index-1].held.Load()>>(pagesPerBlock-1) != 0; {
		case access == Write && held == 0 && !evenToWrite && bounds.size() >= blockSize:
			b.unfetched.Or(l.pagesIn(index, bounds))
		case isSequential || bits.OnesCount32(held) > 1:
			l.read(host, index, l.pagesIn(index, bounds))
		}
		l.read(host, index, needed) // a hole may have cut the other short
		b.fetching.Unlock()
	}
}

func (l *line) isUnfetched(addr uint64) bool {
	page := (addr - l.start) / hw.PageSize
	return l.blocks[page/pagesPerBlock].unfetched.Load()>>(page%pagesPerBlock)&1 != 0
}

// overlay puts what has been stored over some bytes.
func (l *line) overlay(addr uint64, p []byte) {
	for i, mark := range l.marks[addr-l.start:][:len(p)] {
		if mark != unmarked {
			p[i] = l.data[int(addr-l.start)+i]
		}
	}
}

func (l *line) readAhead(host Host, index int, bounds span) {
	if index < len(l.blocks) && l.blocks[index].fetching.TryLock() {
		l.read(host, index, l.pagesIn(index, bounds))
		l.blocks[index].fetching.Unlock()
	}
}

// read gets those of a block's pages that it lacks, and can.
func (l *line) read(host Host, index int, pages uint32) {
	b := &l.blocks[index]
	for first, count := range runsOf(pages &^ b.pagesFor(Write)) {
		offset := index*blockSize + first*hw.PageSize
		got, _ := host.Read(l.start+uint64(offset), l.data[offset:][:count*hw.PageSize]) // whoever needs the rest finds out
		b.held.Or(uint32(uint64(1)<<(got/hw.PageSize)-1) << first)
	}
}

// runsOf gives the start and length of each run of ones.
func runsOf(set uint32) iter.Seq2[int, int] {
	return func(yield func(first, count int) bool) {
		for set != 0 {
			first := bits.TrailingZeros32(set)
			count := bits.TrailingZeros32(^(set >> first))
			if !yield(first, count) {
				return
			}
			set &^= uint32(uint64(1)<<(first+count) - 1)
		}
	}
}

// runAround is the pages that allow an access without a gap around an address. It looks little further than bounds.
func (l *line) runAround(addr uint64, bounds span, access Access) span {
	page := int((addr - l.start) / hw.PageSize)
	first, end := page+1, page
	for whole := true; whole && l.start+uint64(first)*hw.PageSize > bounds.start; {
		top := (first - 1) % pagesPerBlock
		count := bits.LeadingZeros32(^(l.blocks[(first-1)/pagesPerBlock].pagesFor(access) << (pagesPerBlock - 1 - top)))
		first -= count
		whole = count == top+1
	}
	for whole := true; whole && l.start+uint64(end)*hw.PageSize < bounds.end; {
		bottom := end % pagesPerBlock
		count := bits.TrailingZeros32(^(l.blocks[end/pagesPerBlock].pagesFor(access) >> bottom))
		end += count
		whole = count == pagesPerBlock-bottom
	}
	return span{l.start + uint64(first)*hw.PageSize, l.start + uint64(end)*hw.PageSize}.within(bounds)
}

// writeBack stores the marked bytes of one block. It clears their marks, unless the line stays in use.
func (l *line) writeBack(host Host, index int, stays bool) (fault *hw.Fault) {
	if stays {
		l.published = true
	}
	for first, count := range runsOf(l.blocks[index].pagesFor(Write)) {
		offset, size := index*blockSize+first*hw.PageSize, count*hw.PageSize
		addr, marks := l.start+uint64(offset), l.marks[offset:][:size]
		due := marks
		if l.published {
			due = takeMarks(marks)
		}
		if err := host.WriteMarked(addr, l.data[offset:][:len(due)], due); err != nil && fault == nil {
			fault = hostFault(hw.Addr(addr), Write, err)
		}
		for page := range slices.Chunk(marks, hw.PageSize) {
			// A page of marks that is never written costs the host nothing.
			if !stays && (l.published || bytes.IndexByte(page, stored) >= 0) {
				clear(page)
			}
		}
	}
	return fault
}

// reset follows the write-back.
func (l *line) reset() {
	clear(l.blocks)
	l.written.Store(false)
	l.published = false
}
