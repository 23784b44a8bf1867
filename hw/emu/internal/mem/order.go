package mem

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
)

// A program that sees a kernel's flag must see the data before it. But most GPUs store a flag as they store anything else,
// and a cache writes back by address. So waves say which stores may be flags. In foreign memory those are written
// back last, and in their order. Before one goes anywhere else that the host can see, all is written back.

// What a byte's mark says.
const (
	unmarked  = 0
	flagged   = 1 // it is listed in flags
	published = 2 // it has been written back already
	stored    = 0xff
)

// StoreFlag is [Space.Cached] for a store that the host must not see before the wave's earlier ones.
func (s *Space) StoreFlag(addr hw.Addr, p []byte) *hw.Fault {
	for len(p) > 0 {
		part := p[:min(len(p), int(hw.PageSize-addr%hw.PageSize))]
		m, fault := s.Resolve(addr, Write)
		if fault != nil {
			return fault
		}
		if w := m.Window(addr, uint64(len(part)), Write); w.Data != nil {
			s.cache.noteFlag(&w, addr, m.Foreign().Addr+uint64(addr-m.Start), part)
		} else {
			s.cache.Publish()
			fault = s.Write(addr, part)
		}
		if fault != nil {
			return fault
		}
		addr += hw.Addr(len(part))
		p = p[len(part):]
	}
	return nil
}

// noteFlag is given the GPU's address and the program's.
func (c *Cache) noteFlag(w *Window, addr hw.Addr, own uint64, p []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	offset := int(addr - w.Start)
	for i := range copy(w.Data[offset:], p) {
		w.Marks[offset+i] = flagged
	}
	if last := len(c.flags) - 1; last >= 0 && c.flags[last].end == own && own%hw.PageSize != 0 {
		c.flags[last].end += uint64(len(p))
	} else {
		c.flags = append(c.flags, span{own, own + uint64(len(p))})
	}
}

// takeFlags gives the bytes whose last store was a flag's, in the order of those stores. It leaves them with a mark.
func (c *Cache) takeFlags(mark byte) (pieces []Piece) {
	for _, s := range slices.Backward(c.flags) {
		l := c.lines[s.start&^(lineSize-1)]
		for end := s.end - l.start; end > s.start-l.start; {
			start := end
			for ; start > s.start-l.start && l.marks[start-1] == flagged; start-- {
				l.marks[start-1] = mark
			}
			if start < end {
				pieces = append(pieces, Piece{l.start + start, slices.Clone(l.data[start:end])})
			}
			end = start - min(start, 1)
		}
	}
	c.flags = c.flags[:0]
	slices.Reverse(pieces)
	return pieces
}

func (c *Cache) writeFlags(pieces []Piece) {
	if len(pieces) == 0 {
		return
	}
	if err := c.host.WriteInOrder(pieces); err != nil && c.fault == nil {
		c.fault = hostFault(hw.Addr(pieces[0].Addr), Write, err)
	}
}

// Publish writes back what has been stored so far. Unlike Sync, it lets other threads go on storing. The cache may be nil.
func (c *Cache) Publish() {
	if c == nil || !c.written.Load() {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	flags := c.takeFlags(published)
	for _, l := range c.held {
		for i := 0; l.written.Load() && i < len(l.blocks); i++ {
			if fault := l.writeBack(c.host, i, true); c.fault == nil {
				c.fault = fault
			}
		}
	}
	c.writeFlags(flags)
}

// takeMarks gives marks for just the bytes that are yet to be written back, or nil if there are none, and notes
// them as published. A thread that stores meanwhile sets its mark after the byte, so nothing is lost.
func takeMarks(marks []byte) (taken []byte) {
	const tops = 0x8080808080808080
	for at := 0; at < len(marks); at += 8 {
		word := (*atomic.Uint64)(unsafe.Pointer(&marks[at]))
		for old := word.Load(); old&tops != 0; old = word.Load() {
			each := old & tops >> 7
			if !word.CompareAndSwap(old, old&^(each*stored)|each*published) {
				continue
			}
			if taken == nil {
				taken = make([]byte, len(marks))
			}
			binary.NativeEndian.PutUint64(taken[at:], each*stored)
			break
		}
	}
	return taken
}
