package audit

import (
	"bytes"
	"debug/elf"
	"math"
	"slices"

	"github.com/google/btree"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
)

// rememberedFrees is how many freed allocations a report can name.
const rememberedFrees = 4096

// A region is a buffer of the driver's, or an allocation that a program has claimed inside one.
type region struct {
	start    hw.Addr
	size     uint64
	reserved uint64 // at least size; nothing else lies in the rest
	freed    bool
	readOnly bool
	host     bool
	// relayed is system memory in which waves compare and swap, as in the lists behind printf. The host is likely
	// to do so too, and to hand one wave's data on to another unseen.
	relayed bool
	shadow  *shadow // nil if all of it counts as written
}

// A Memory describes a buffer or an allocation.
type Memory struct {
	Addr     hw.Addr
	Size     uint64 // as it was asked for
	Reserved uint64
	ReadOnly bool
	Host     bool // it is system memory
	// Unwritten is its bytes if a program must write them before it reads them, or else nil.
	Unwritten []byte
	// Hidden is set if the bytes are zero, and only GPUs can change them.
	Hidden bool
}

func (p *Process) newRegion(m Memory) *region {
	p.generation++
	r := &region{start: m.Addr, size: m.Size, reserved: max(m.Reserved, m.Size), readOnly: m.ReadOnly, host: m.Host}
	if p.Checkers&check.Uninit != 0 && m.Unwritten != nil {
		r.shadow = newDeviceShadow(m.Unwritten, m.Hidden)
	}
	return r
}

func (r *region) holds(addr hw.Addr) bool { return r != nil && uint64(addr-r.start) < r.reserved }

func (r *region) describe() *check.Allocation {
	if r == nil {
		return nil
	}
	return &check.Allocation{Addr: r.start, Size: r.size, Freed: r.freed}
}

func below(tree *btree.BTreeG[*region], addr hw.Addr) (found *region) {
	tree.DescendLessOrEqual(&region{start: addr}, func(r *region) bool {
		found = r
		return false
	})
	return found
}

func above(tree *btree.BTreeG[*region], addr hw.Addr) (found *region) {
	tree.AscendGreaterOrEqual(&region{start: addr}, func(r *region) bool {
		found = r
		return false
	})
	return found
}

// dropClaims forgets the claims that overlap a range, and returns them.
func (p *Process) dropClaims(start hw.Addr, size uint64) (dropped []*region) {
	if r := below(p.claims, start); r.holds(start) {
		p.claims.Delete(r)
		dropped = append(dropped, r)
	}
	for r := above(p.claims, start); r != nil && uint64(r.start-start) < size; r = above(p.claims, start) {
		p.claims.Delete(r)
		dropped = append(dropped, r)
	}
	return dropped
}

// Allocated notes a buffer of the driver's.
func (p *Process) Allocated(m Memory) { p.buffers.ReplaceOrInsert(p.newRegion(m)) }

// Freed undoes Allocated.
func (p *Process) Freed(addr hw.Addr) {
	r, found := p.buffers.Delete(&region{start: addr})
	if !found {
		return
	}
	p.generation++
	p.history.forget(r.start, r.reserved)
	p.remember(slices.Insert(p.dropClaims(r.start, r.reserved), 0, r))
}

// Unmapped says that some of the program's own memory is no longer a GPU's to use.
func (p *Process) Unmapped(addr hw.Addr, size uint64) {
	p.generation++
	p.history.forget(addr, size)
	p.remember(p.dropClaims(addr, size))
}

func (p *Process) remember(freed []*region) {
	for _, gone := range freed {
		gone.freed, gone.shadow = true, nil
		p.freed = append(p.freed[max(len(p.freed)-rememberedFrees, 0):], gone)
	}
}

// Shared says that others may write a buffer unseen.
func (p *Process) Shared(addr hw.Addr, size uint64) {
	for _, tree := range [...]*btree.BTreeG[*region]{p.claims, p.buffers} {
		tree.AscendRange(&region{start: addr}, &region{start: addr + hw.Addr(size)}, func(r *region) bool {
			r.shadow = nil
			return true
		})
	}
}

// Claimed notes an allocation that a library has carved out of buffers.
func (p *Process) Claimed(m Memory) {
	r := p.newRegion(m)
	p.dropClaims(r.start, r.reserved)
	p.claims.ReplaceOrInsert(r)
}

// Released undoes Claimed.
func (p *Process) Released(addr hw.Addr) {
	if r, found := p.claims.Get(&region{start: addr}); found {
		r.freed, r.shadow = true, nil
		p.generation++
	}
}

// Loaded makes the segments of a code object read-only that its file says are. The driver maps all of it writable.
func (p *Process) Loaded(base hw.Addr, object []byte) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 && segment.Memsz > 0 {
			p.Claimed(Memory{Addr: base + hw.Addr(segment.Vaddr), Size: (segment.Memsz + 63) &^ 63, ReadOnly: true})
		}
	}
}

// An extent is a range of addresses that all belong to one region, or to none.
type extent struct {
	start  hw.Addr
	size   uint64
	region *region
}

func (e *extent) holds(addr hw.Addr) bool { return uint64(addr-e.start) < e.size }

// extentAt may be called by any thread.
func (p *Process) extentAt(addr hw.Addr) extent {
	start, end := hw.Addr(0), hw.Addr(math.MaxUint64)
	for _, tree := range [...]*btree.BTreeG[*region]{p.claims, p.buffers} {
		before := below(tree, addr)
		if before.holds(addr) {
			start, end = max(start, before.start), min(end, before.start+hw.Addr(before.reserved))
			return extent{start, uint64(end - start), before}
		} else if before != nil {
			start = max(start, before.start+hw.Addr(before.reserved))
		}
		if after := above(tree, addr); after != nil {
			end = min(end, after.start)
		}
	}
	return extent{start, uint64(end - start), nil}
}

// nearest is the allocation that a stray address was most likely meant for, or nil.
func (p *Process) nearest(addr hw.Addr) (found *region) {
	for _, r := range slices.Backward(p.freed) {
		if r.holds(addr) {
			return r
		}
	}
	distance := uint64(16 << 20)
	for _, tree := range [...]*btree.BTreeG[*region]{p.claims, p.buffers} {
		if r := below(tree, addr); r != nil && uint64(addr-r.start)-r.reserved < distance {
			found, distance = r, uint64(addr-r.start)-r.reserved
		}
		if r := above(tree, addr); r != nil && uint64(r.start-addr) < distance {
			found, distance = r, uint64(r.start-addr)
		}
	}
	return found
}
