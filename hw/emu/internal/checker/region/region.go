// Package region is the buffers and allocations of a process, as the checkers know them.
package region

import (
	"math"
	"slices"

	"github.com/google/btree"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/shadow"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/internal/symbol"
)

// rememberedFrees is how many freed allocations a report can name.
const rememberedFrees = 4096

// A Region is a buffer of the driver's, or an allocation that a program has claimed inside one.
type Region struct {
	Start    hw.Addr
	Size     uint64
	Reserved uint64 // at least Size; nothing else lies in the rest
	Freed    bool
	ReadOnly bool
	Host     bool
	Variable string // its symbol, if it is one of a code object
	IsView   bool   // it is a run of the elements of an array that a kernel was given

	// Relayed is set by the race checker for system memory in which waves compare and swap, as in the lists behind
	// printf. The host is likely to do so too, and to hand one wave's data on to another unseen.
	Relayed bool
	// Shadow is the uninit checker's. It is nil if all of the region counts as written.
	Shadow *shadow.Memory
}

// A Map is the regions of one process. It changes only while the machine stands still.
type Map struct {
	buffers, claims *btree.BTreeG[*Region]
	freed           []*Region // the latest last
	generation      uint64
}

// NewMap returns one with no regions.
func NewMap() *Map {
	byStart := func(a, b *Region) bool { return a.Start < b.Start }
	return &Map{buffers: btree.NewG(16, byStart), claims: btree.NewG(16, byStart)}
}

func (m *Map) newRegion(memory observe.Memory) *Region {
	m.generation++
	return &Region{Start: memory.Addr, Size: memory.Size, Reserved: max(memory.Reserved, memory.Size), ReadOnly: memory.ReadOnly, Host: memory.Host}
}

// Holds reports whether an address lies in what is reserved for the region, which may be nil.
func (r *Region) Holds(addr hw.Addr) bool { return r != nil && uint64(addr-r.Start) < r.Reserved }

// Describe gives nil for a nil region.
func (r *Region) Describe() *check.Allocation {
	if r == nil {
		return nil
	}
	return &check.Allocation{Addr: r.Start, Size: r.Size, Freed: r.Freed, Variable: symbol.Demangle(r.Variable)}
}

func below(tree *btree.BTreeG[*Region], addr hw.Addr) (found *Region) {
	tree.DescendLessOrEqual(&Region{Start: addr}, func(r *Region) bool {
		found = r
		return false
	})
	return found
}

func above(tree *btree.BTreeG[*Region], addr hw.Addr) (found *Region) {
	tree.AscendGreaterOrEqual(&Region{Start: addr}, func(r *Region) bool {
		found = r
		return false
	})
	return found
}

// dropClaims forgets the claims that overlap a range, and returns them.
func (m *Map) dropClaims(start hw.Addr, size uint64) (dropped []*Region) {
	if r := below(m.claims, start); r.Holds(start) {
		m.claims.Delete(r)
		dropped = append(dropped, r)
	}
	for r := above(m.claims, start); r != nil && uint64(r.Start-start) < size; r = above(m.claims, start) {
		m.claims.Delete(r)
		dropped = append(dropped, r)
	}
	return dropped
}

// Allocate adds a buffer.
func (m *Map) Allocate(memory observe.Memory) *Region {
	r := m.newRegion(memory)
	m.buffers.ReplaceOrInsert(r)
	return r
}

// Free removes a buffer with the claims in it, and returns it. It gives nil if there is none.
func (m *Map) Free(addr hw.Addr) *Region {
	r, found := m.buffers.Delete(&Region{Start: addr})
	if !found {
		return nil
	}
	m.generation++
	m.remember(slices.Insert(m.dropClaims(r.Start, r.Reserved), 0, r))
	return r
}

// Unmap frees the claims in some of the program's own memory.
func (m *Map) Unmap(addr hw.Addr, size uint64) {
	m.generation++
	m.remember(m.dropClaims(addr, size))
}

func (m *Map) remember(freed []*Region) {
	for _, gone := range freed {
		gone.Freed, gone.Shadow = true, nil
		m.freed = append(m.freed[max(len(m.freed)-rememberedFrees, 0):], gone)
	}
}

// DropShadows makes the regions that start in a range count as written.
func (m *Map) DropShadows(addr hw.Addr, size uint64) {
	for _, tree := range [...]*btree.BTreeG[*Region]{m.claims, m.buffers} {
		tree.AscendRange(&Region{Start: addr}, &Region{Start: addr + hw.Addr(size)}, func(r *Region) bool {
			r.Shadow = nil
			return true
		})
	}
}

// Claim adds an allocation, in place of any that it overlaps.
func (m *Map) Claim(memory observe.Memory) *Region {
	r := m.newRegion(memory)
	m.dropClaims(r.Start, r.Reserved)
	m.claims.ReplaceOrInsert(r)
	return r
}

// Release marks a claim as freed.
func (m *Map) Release(addr hw.Addr) {
	if r, found := m.claims.Get(&Region{Start: addr}); found {
		r.Freed, r.Shadow = true, nil
		m.generation++
	}
}

// An Extent is a range of addresses that all belong to one region, or to none.
type Extent struct {
	Start  hw.Addr
	Size   uint64
	Region *Region
}

// Holds reports whether an address lies in the extent.
func (e *Extent) Holds(addr hw.Addr) bool { return uint64(addr-e.Start) < e.Size }

// ExtentAt may be called by any thread.
func (m *Map) ExtentAt(addr hw.Addr) Extent {
	start, end := hw.Addr(0), hw.Addr(math.MaxUint64)
	for _, tree := range [...]*btree.BTreeG[*Region]{m.claims, m.buffers} {
		before := below(tree, addr)
		if before.Holds(addr) {
			start = max(start, before.Start)
			end = min(end, before.Start+hw.Addr(before.Reserved))
			return Extent{start, uint64(end - start), before}
		} else if before != nil {
			start = max(start, before.Start+hw.Addr(before.Reserved))
		}
		if after := above(tree, addr); after != nil {
			end = min(end, after.Start)
		}
	}
	return Extent{start, uint64(end - start), nil}
}

// Nearest is the allocation that a stray address was most likely meant for, or nil.
func (m *Map) Nearest(addr hw.Addr) (found *Region) {
	for _, r := range slices.Backward(m.freed) {
		if r.Holds(addr) {
			return r
		}
	}
	distance := uint64(16 << 20)
	for _, tree := range [...]*btree.BTreeG[*Region]{m.claims, m.buffers} {
		if r := below(tree, addr); r != nil && uint64(addr-r.Start)-r.Reserved < distance {
			found = r
			distance = uint64(addr-r.Start) - r.Reserved
		}
		if r := above(tree, addr); r != nil && uint64(r.Start-addr) < distance {
			found = r
			distance = uint64(r.Start - addr)
		}
	}
	return found
}
