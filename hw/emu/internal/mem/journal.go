package mem

import (
	"bytes"
	"slices"
	"sync"

	"github.com/pumice-gpu/pumice/hw"
)

// A Journal notes which bytes of a program's memory GPUs write, so that those can be told from the program's own changes.
type Journal struct {
	mutex sync.Mutex
	pages map[uint64]*[hw.PageSize]byte // marks; nil for a page that has been written whole
}

// journaled is a Host whose writes are noted.
type journaled struct {
	Host
	journals []*Journal
}

// OpenJournal starts a journal, between rounds.
func (c *Cache) OpenJournal() *Journal {
	j := &Journal{pages: map[uint64]*[hw.PageSize]byte{}}
	c.host.journals = append(c.host.journals, j)
	return j
}

// CloseJournal ends one, between rounds.
func (c *Cache) CloseJournal(j *Journal) {
	c.host.journals = slices.DeleteFunc(c.host.journals, func(other *Journal) bool { return other == j })
}

// Undo puts back in now, which are bytes of the program's at addr, those of before that no GPU has written.
func (j *Journal) Undo(addr uint64, now, before []byte) {
	for len(now) > 0 {
		offset := int(addr % hw.PageSize)
		size := min(len(now), hw.PageSize-offset)
		marks, written := j.pages[addr-uint64(offset)]
		if !written {
			copy(now[:size], before)
		}
		for i := 0; marks != nil && i < size; i++ {
			if marks[offset+i] == unmarked {
				now[i] = before[i]
			}
		}
		addr += uint64(size)
		now = now[size:]
		before = before[size:]
	}
}

// note is for size bytes, or unless marks is nil for the marked ones.
func (j *Journal) note(addr uint64, size int, marks []byte) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for done := 0; done < size; {
		offset := int((addr + uint64(done)) % hw.PageSize)
		part := min(size-done, hw.PageSize-offset)
		var these []byte
		if marks != nil {
			these = marks[done:][:part]
		}
		j.notePage(addr+uint64(done-offset), offset, part, these)
		done += part
	}
}

func (j *Journal) notePage(page uint64, offset, size int, marks []byte) {
	known, found := j.pages[page]
	switch {
	case found && known == nil, marks != nil && bytes.IndexByte(marks, stored) < 0:
		return
	case size == hw.PageSize && bytes.IndexByte(marks, unmarked) < 0:
		j.pages[page] = nil
		return
	case !found:
		known = new([hw.PageSize]byte)
		j.pages[page] = known
	}
	for i := range size {
		if marks == nil || marks[i] == stored {
			known[offset+i] = stored
		}
	}
}

func (h *journaled) note(addr uint64, size int, marks []byte) {
	for _, j := range h.journals {
		j.note(addr, size, marks)
	}
}

func (h *journaled) Write(addr uint64, data []byte) error {
	h.note(addr, len(data), nil)
	return h.Host.Write(addr, data)
}

func (h *journaled) WriteInOrder(pieces []Piece) error {
	for _, piece := range pieces {
		h.note(piece.Addr, len(piece.Data), nil)
	}
	return h.Host.WriteInOrder(pieces)
}

func (h *journaled) WriteMarked(addr uint64, data, marks []byte) error {
	h.note(addr, len(data), marks)
	return h.Host.WriteMarked(addr, data, marks)
}

func (h *journaled) Update(updates []Update) error {
	for i := range updates {
		h.note(updates[i].Addr, int(updates[i].Bytes), nil)
	}
	return h.Host.Update(updates)
}
