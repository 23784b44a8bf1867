// Package shadow records, bit by bit, what has not been written in a piece of memory.
package shadow

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
)

const pageBytes = 4096

// A Memory says which bits are unwritten. Its zero value is memory that only waves can write, and that none has.
type Memory struct {
	pages []*page // nil where nothing has been written
	whole int     // pages that are all written
	// Device memory can be written unseen, by the host. So a byte of it counts as unwritten only while it keeps the
	// value that it had then, which at first is the poison.
	data []byte // nil if the host cannot write it
}

type page struct {
	details   *pageDetails           // nil if the unwritten bytes are as they were at first
	unwritten [pageBytes / 64]uint64 // a bit for each byte
	count     int                    // of those bits
}

// pageDetails describe the unwritten values that waves have stored.
type pageDetails struct {
	origins             [pageBytes / 4]Origin
	differences, values [pageBytes]byte // no difference stands for a byte as it was at first
}

// written is every page that holds nothing unwritten.
var written = new(page)

// An Origin says where an unwritten value came from, and whether arithmetic has used it since.
type Origin struct {
	Load     *code.Instruction // nil for a register that was never set
	Computed bool
}

// poison fills memory that the host can write. No fill with one byte or half gives it.
var poison = [4]byte{0xB9, 0xD3, 0xA7, 0xE5}

// largestShadow is the size above which an allocation is taken for an arena, and not touched.
const largestShadow = 1 << 30

// OfDevice shadows new device memory, which it fills with poison unless that is hidden from the host. It gives nil for
// memory that counts as written.
func OfDevice(data []byte, hidden bool) *Memory {
	if len(data) > largestShadow {
		return nil
	} else if hidden {
		return new(Memory)
	}
	for filled := copy(data, poison[:]); filled < len(data); {
		filled += copy(data[filled:], data[:min(filled, 16<<10)])
	}
	return &Memory{data: data}
}

// Reset makes all of it unwritten.
func (s *Memory) Reset() {
	clear(s.pages)
	s.whole = 0
}

func (s *Memory) pageAt(offset uint64) *page {
	index := offset / pageBytes
	if index < uint64(len(s.pages)) && s.pages[index] != nil {
		return s.pages[index]
	}
	return s.firstLook(int(index))
}

var unwrittenPage = func() (p page) {
	for i := range p.unwritten {
		p.unwritten[i] = math.MaxUint64
	}
	p.count = pageBytes
	return p
}()

// firstLook makes a page, and notes what the host has written in it by now.
func (s *Memory) firstLook(index int) *page {
	if index >= len(s.pages) {
		s.pages = append(s.pages, make([]*page, index+1-len(s.pages))...)
	}
	start := uint64(index) * pageBytes
	data := s.data[min(start, uint64(len(s.data))):min(start+pageBytes, uint64(len(s.data)))]
	if len(data) == pageBytes && !bytes.Contains(data, poison[:]) {
		s.pages[index] = written
		s.whole++
		return written
	}
	s.pages[index] = new(unwrittenPage)
	if len(data) > 4 && !bytes.Equal(data[4:], data[:len(data)-4]) {
		for at := start; at < start+uint64(len(data)); at += 4 {
			s.noticeHost(at)
		}
	}
	return s.pages[index]
}

func (s *Memory) isPoison(dword uint64) bool {
	return bytes.HasPrefix(poison[:], s.data[dword:min(dword+4, uint64(len(s.data)))])
}

// noticeHost marks a dword as written if the host has changed its unwritten bytes.
func (s *Memory) noticeHost(dword uint64) {
	p, end := s.pageAt(dword), min(dword+4, uint64(len(s.data)))
	for at := dword; at < end; at++ {
		value := poison[at%4]
		if p.details != nil && p.details.differences[at%pageBytes] != 0 {
			value = p.details.values[at%pageBytes]
		}
		if p.unwritten[at%pageBytes/64]>>(at%64)&1 != 0 && s.data[at] != value {
			s.Define(dword, 4)
			return
		}
	}
	// Among many numbers, one may equal the poison by chance.
	if next := dword + 4; dword >= 4 && next < uint64(len(s.data)) && p.isFresh(dword) && p.isFresh(next) && next%pageBytes != 0 &&
		!s.isPoison(dword-4) && !s.isPoison(next) {
		s.Define(dword, 4)
	}
}

// isFresh reports whether no wave has written a dword.
func (p *page) isFresh(dword uint64) bool {
	return p.unwritten[dword%pageBytes/64]>>(dword%64)&15 == 15 && (p.details == nil || p.details.differences[dword%pageBytes] == 0)
}

// wordMask gives the bits, in the word of a page's bitmap that holds offset, of as many of size bytes as it can.
func wordMask(offset, size uint64) (mask, n uint64) {
	n = min(size, 64-offset%64)
	return math.MaxUint64 >> (64 - n) << (offset % 64), n
}

// IsWritten is a quick test. It may say no where read finds nothing.
func (s *Memory) IsWritten(offset, size uint64) bool {
	for size > 0 {
		p, n := s.pageAt(offset), min(size, pageBytes-offset%pageBytes)
		if p != written {
			var mask uint64
			mask, n = wordMask(offset, size)
			if p.unwritten[offset%pageBytes/64]&mask != 0 {
				return false
			}
		}
		offset += n
		size -= n
	}
	return true
}

// Read gives the unwritten bits of a byte.
func (s *Memory) Read(offset uint64) (difference byte, from Origin) {
	if s.data != nil && !s.IsWritten(offset, 1) {
		s.noticeHost(offset &^ 3)
	}
	switch p, at := s.pageAt(offset), offset%pageBytes; {
	case s.IsWritten(offset, 1):
		return 0, from
	case p.details == nil || p.details.differences[at] == 0:
		return 0xFF, from
	default:
		return p.details.differences[at], p.details.origins[at/4]
	}
}

// Define marks bytes as written.
func (s *Memory) Define(offset, size uint64) {
	for size > 0 {
		p, n := s.pageAt(offset), min(size, pageBytes-offset%pageBytes)
		if p != written {
			var mask uint64
			mask, n = wordMask(offset, size)
			word := &p.unwritten[offset%pageBytes/64]
			p.count -= bits.OnesCount64(*word & mask)
			*word &^= mask
			if p.count == 0 {
				s.pages[offset/pageBytes] = written
				s.whole++
			}
		}
		offset += n
		size -= n
	}
}

// Taint notes that a byte is about to be given a value with unwritten bits.
func (s *Memory) Taint(offset uint64, difference, value byte, from Origin) {
	p, at := s.pageAt(offset), offset%pageBytes
	if p == written {
		p = new(page)
		s.pages[offset/pageBytes] = p
		s.whole--
	}
	if word := &p.unwritten[at/64]; *word>>(at%64)&1 == 0 {
		*word |= 1 << (at % 64)
		p.count++
	}
	if p.details == nil {
		p.details = new(pageDetails)
	}
	p.details.differences[at], p.details.values[at], p.details.origins[at/4] = difference, value, from
}

// IsWhole reports whether the first size bytes are known to be written, provided that there are no others.
func (s *Memory) IsWhole(size uint64) bool { return uint64(s.whole)*pageBytes >= size }
