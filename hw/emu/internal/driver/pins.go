package driver

import (
	"cmp"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
)

// ROCr pins memory by making a range of it, and never takes that back: on a card it lasts until the pages are unmapped,
// which free does unseen. So here it lasts as long as the pin, and a kernel that uses the memory afterwards faults.

// A pinnedAddress is what has been pinned from one address. ROCr is not told which of several a program unpins.
type pinnedAddress struct {
	span
	count int
}

// Pinning comes before a program's runtime pins memory.
func (p *Process) Pinning(addr hw.Addr, size uint64) {
	_ = p.locked(func() error { // a process that is gone pins nothing
		pin, s := p.pins[addr], pagesAround(addr, size)
		p.pins[addr] = pinnedAddress{span{s.start, max(s.end, pin.end)}, pin.count + 1}
		return nil
	})
}

// Unpinned undoes Pinning.
func (p *Process) Unpinned(addr hw.Addr) {
	_ = p.locked(func() error { // a process that is gone has no pins
		pin := p.pins[addr]
		pin.count--
		if pin.count > 0 {
			p.pins[addr] = pin
			return nil
		}
		delete(p.pins, addr)
		for _, other := range p.pins {
			if overlap := other.within(pin.span); overlap.start < overlap.end {
				p.cut(overlap)
			}
		}
		for _, r := range p.cut(pin.span) {
			if r.pinned && !p.isPinned(r.span) {
				p.forgetRanges(r.span)
			}
		}
		return nil
	})
}

func (p *Process) isPinned(s span) bool {
	for _, pin := range p.pins {
		if pin.covers(s) {
			return true
		}
	}
	return false
}

// Managing comes before a program's runtime first gives GPUs access to memory that it has mapped for an allocation.
func (p *Process) Managing(addr hw.Addr, size uint64) {
	_ = p.locked(func() error { // a process that is gone has nothing to check
		if s := pagesAround(addr, size); s.start == addr && size > 0 && len(p.rangesIn(s)) == 0 && p.checkOwn(s) == nil {
			p.claim(addr, size)
		}
		return nil
	})
}

// claim notes an allocation in the program's own memory, for checkers and captures.
func (p *Process) claim(addr hw.Addr, size uint64) {
	if !p.machine.WantsAnnotations() {
		return
	}
	p.claims = append(p.claims, capture.Allocation{Addr: addr, Size: size})
	p.observer.Claimed(observe.Memory{Addr: addr, Size: size, Reserved: PageRound(size), Host: true})
}

func (p *Process) dropClaims(s span) {
	p.claims = slices.DeleteFunc(p.claims, func(a capture.Allocation) bool { return a.Addr < s.end && s.start < a.Addr+hw.Addr(a.Size) })
	p.observer.Unmapped(s.start, s.size())
}

// claimsIn lists the allocations that start in a span, by address.
func (p *Process) claimsIn(s span) []capture.Allocation {
	claims := slices.DeleteFunc(slices.Clone(p.claims), func(a capture.Allocation) bool { return a.Addr < s.start || a.Addr >= s.end })
	slices.SortFunc(claims, func(a, b capture.Allocation) int { return cmp.Compare(a.Addr, b.Addr) })
	return claims
}
