package region

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
)

// Pools is the blocks that stream-ordered pools have given out or taken back, in the order of the host's calls. A kernel is
// judged by the blocks as they were when it was submitted, so each change makes a new map, and the old ones stay as they are.
type Pools struct {
	// Blocks is nil while there are none.
	Blocks *Map
}

func (p *Pools) change() *Map {
	next := NewMap()
	if p.Blocks != nil {
		next.claims = p.Blocks.claims.Clone() // which shares its nodes until they are written
	}
	p.Blocks = next
	return next
}

// Give adds a block. What lies after it, up to the next page or to the end of the block that was there, is outside it.
func (p *Pools) Give(addr hw.Addr, size uint64) {
	m := p.change()
	end := (addr + hw.Addr(size) + hw.PageSize - 1) &^ (hw.PageSize - 1)
	for _, old := range m.dropClaims(addr, size) {
		if old.Start == addr {
			end = max(end, old.Start+hw.Addr(old.Reserved))
		} else if old.Start < addr {
			head := *old
			head.Reserved = uint64(addr - old.Start)
			head.Size = min(head.Size, head.Reserved)
			m.claims.ReplaceOrInsert(&head)
		}
	}
	if next := above(m.claims, addr); next != nil {
		end = min(end, next.Start)
	}
	m.claims.ReplaceOrInsert(&Region{Start: addr, Size: size, Reserved: uint64(end - addr)})
}

// Confine makes a block of each part of an allocation. What lies between them is outside all.
func (p *Pools) Confine(whole observe.Range, parts []observe.Range) {
	m := p.change()
	m.dropClaims(whole.Addr, whole.Size)
	end := whole.End()
	for _, part := range slices.Backward(parts) {
		m.claims.ReplaceOrInsert(&Region{Start: part.Addr, Size: part.Size, Reserved: uint64(end - part.Addr), IsView: true})
		end = part.Addr
	}
	if end > whole.Addr {
		m.claims.ReplaceOrInsert(&Region{Start: whole.Addr, Reserved: uint64(end - whole.Addr), IsView: true})
	}
}

// TakeBack marks a block as freed.
func (p *Pools) TakeBack(addr hw.Addr) {
	if p.Blocks == nil {
		return
	}
	if old, found := p.Blocks.claims.Get(&Region{Start: addr}); found {
		freed := *old
		freed.Freed = true
		p.change().claims.ReplaceOrInsert(&freed)
	}
}

// Forget drops the blocks in memory that is gone, or that has been allocated anew.
func (p *Pools) Forget(addr hw.Addr, size uint64) {
	if p.Blocks == nil {
		return
	}
	if next := above(p.Blocks.claims, addr); !below(p.Blocks.claims, addr).Holds(addr) && (next == nil || uint64(next.Start-addr) >= size) {
		return
	}
	m := p.change()
	m.dropClaims(addr, size)
	if m.claims.Len() == 0 {
		p.Blocks = nil
	}
}
