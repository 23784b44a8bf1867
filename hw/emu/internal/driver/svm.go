package driver

import (
	"slices"
	"syscall"

	"github.com/google/btree"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A span is the addresses from start up to end.
type span struct{ start, end hw.Addr }

func (s span) size() uint64 { return uint64(s.end - s.start) }

func (s span) covers(other span) bool { return s.start <= other.start && other.end <= s.end }

func (s span) within(bounds span) span {
	return span{max(s.start, bounds.start), min(s.end, bounds.end)}
}

// pagesAround is the pages that some bytes touch.
func pagesAround(addr hw.Addr, size uint64) span {
	size = min(size, uint64(LastAddress))
	addr = min(addr, LastAddress)
	return span{addr &^ (hw.PageSize - 1), hw.Addr(PageRound(uint64(addr) + size))}
}

// A gpuSet has a bit for each of a process's GPUs.
type gpuSet uint64

// An svmRange is pages of the program's own that have the same attributes of shared virtual memory.
type svmRange struct {
	span
	preferred, prefetched uint32 // locations
	flags                 uint32
	granularity           uint32
	access, inPlace       gpuSet

	holder *device // to which they were last moved; nil for the host
	weighs bool    // they count against the limits on system memory
	pinned bool    // they are in a range only for the sake of a pin; see [Process.Pinning]
}

func newRanges() *btree.BTreeG[*svmRange] {
	return btree.NewG(16, func(a, b *svmRange) bool { return a.end < b.end })
}

// newRange has Linux's defaults.
func (p *Process) newRange(s span) *svmRange {
	const hugePageOrder = 9
	r := &svmRange{
		span: s, preferred: kfd.SVMUndefined, prefetched: kfd.SVMUndefined,
		flags: kfd.SVMHostAccess | kfd.SVMCoherent, granularity: hugePageOrder,
	}
	if p.xnack {
		r.access = ^gpuSet(0)
	}
	return r
}

// rangesIn lists the ranges that overlap a span, in order.
func (p *Process) rangesIn(s span) (ranges []*svmRange) {
	p.ranges.AscendGreaterOrEqual(&svmRange{span: span{end: s.start + 1}}, func(r *svmRange) bool {
		if r.start < s.end {
			ranges = append(ranges, r)
		}
		return r.end < s.end
	})
	return ranges
}

// cut is rangesIn after a split of those that reach beyond the span.
func (p *Process) cut(s span) []*svmRange {
	for _, at := range [...]hw.Addr{s.start, s.end} {
		for _, r := range p.rangesIn(span{at, at + 1}) {
			if r.start < at {
				head := *r
				head.end, r.start = at, at
				p.ranges.ReplaceOrInsert(&head)
			}
		}
	}
	return p.rangesIn(s)
}

// gapsIn lists the parts of a span that are in no range.
func (p *Process) gapsIn(s span) (gaps []span) {
	for _, r := range p.rangesIn(s) {
		if r.start > s.start {
			gaps = append(gaps, span{s.start, r.start})
		}
		s.start = r.end
	}
	if s.start < s.end {
		gaps = append(gaps, s)
	}
	return gaps
}

// SVM sets or gets attributes of the program's own pages.
func (p *Process) SVM(op kfd.SVMOp, addr hw.Addr, size uint64, attributes []kfd.SVMAttribute) error {
	return p.locked(func() error {
		switch {
		case addr == 0 || size == 0 || (uint64(addr)|size)%hw.PageSize != 0:
			return Invalid("%d bytes at %v are not whole pages", size, addr)
		case addr > LastAddress || size > uint64(LastAddress-addr)+1:
			return refuse(syscall.EFAULT, hw.ErrInvalid, "%d bytes at %v are not in user space", size, addr)
		case op == kfd.SVMSet:
			return p.setAttributes(span{addr, addr + hw.Addr(size)}, attributes)
		case op == kfd.SVMGet:
			return p.getAttributes(span{addr, addr + hw.Addr(size)}, attributes)
		}
		return Invalid("shared virtual memory has no operation %d", op)
	})
}

// gpuBit is zero for an unknown GPU.
func (p *Process) gpuBit(id uint32) gpuSet {
	if i := slices.IndexFunc(p.vms, func(v *vm) bool { return v.ID == hw.GPUID(id) }); i >= 0 {
		return 1 << i
	}
	return 0
}

func (p *Process) checkAttribute(a kfd.SVMAttribute) error {
	switch {
	case a.Type > kfd.SVMGranularity:
		return Invalid("no attribute is of type %d", a.Type)
	case a.Type > kfd.SVMNoAccess, p.gpuBit(a.Value) != 0:
	case a.Type <= kfd.SVMPrefetchLocation && a.Value == kfd.SVMSystemMemory:
	case a.Type == kfd.SVMPreferredLocation && a.Value == kfd.SVMUndefined:
	default:
		return Invalid("no GPU has the id %d", a.Value)
	}
	return nil
}

func (p *Process) setAttributes(s span, attributes []kfd.SVMAttribute) error {
	for _, a := range attributes {
		if err := p.checkAttribute(a); err != nil {
			return err
		}
	}
	if err := p.checkOwn(s); err != nil {
		return err
	}
	// Linux pins the pages unless GPUs can wait for them. A context-save area is touched only as far as waves are saved.
	weighs := !p.xnack && !slices.ContainsFunc(attributes, func(a kfd.SVMAttribute) bool {
		return a.Type == kfd.SVMSetFlags && a.Value&kfd.SVMAlwaysMapped != 0
	})
	if err := p.addRanges(s, weighs); err != nil {
		return err
	}
	for _, r := range p.cut(s) {
		for _, a := range attributes {
			r.apply(a, p.gpuBit(a.Value))
		}
		p.remap(r)
	}
	if slices.ContainsFunc(attributes, func(a kfd.SVMAttribute) bool { return a.Type == kfd.SVMPrefetchLocation }) {
		p.migrate(p.rangesIn(s))
	}
	return nil
}

func (p *Process) addRanges(s span, weighs bool) error {
	m, gaps, total := p.machine, p.gapsIn(s), uint64(0)
	for _, gap := range gaps {
		total += gap.size()
	}
	switch {
	case weighs && total > m.hostRoom():
		return outOfMemory("%d bytes of system memory, where the cgroup's limit leaves %d", total, m.hostRoom())
	case weighs && total > m.SystemBytes()-m.gttUsed:
		return outOfMemory("%d bytes of system memory, of which GPUs may have %d more", total, m.SystemBytes()-m.gttUsed)
	}
	for _, gap := range gaps {
		r := p.newRange(gap)
		r.weighs, r.pinned = weighs, p.isPinned(s)
		p.ranges.ReplaceOrInsert(r)
		p.account(r, gap.size())
	}
	return nil
}

// account is as [Object.account].
func (p *Process) account(r *svmRange, size uint64) {
	if r.weighs {
		p.machine.gttUsed += size
		p.machine.hostUsed.Add(size)
	}
}

func (r *svmRange) apply(a kfd.SVMAttribute, gpu gpuSet) {
	const maxGranularity = 0x3f
	switch a.Type {
	case kfd.SVMPreferredLocation:
		r.preferred = a.Value
	case kfd.SVMPrefetchLocation:
		r.prefetched = a.Value
	case kfd.SVMAccess:
		r.access |= gpu
		r.inPlace &^= gpu
	case kfd.SVMAccessInPlace:
		r.access &^= gpu
		r.inPlace |= gpu
	case kfd.SVMNoAccess:
		r.access &^= gpu
		r.inPlace &^= gpu
	case kfd.SVMSetFlags:
		r.flags |= a.Value
	case kfd.SVMClearFlags:
		r.flags &^= a.Value
	case kfd.SVMGranularity:
		r.granularity = min(a.Value, maxGranularity)
	}
}

// getAttributes gives what the ranges have in common. As on Linux, pages in none count only if all are so.
func (p *Process) getAttributes(s span, attributes []kfd.SVMAttribute) error {
	if err := p.checkOwn(s); err != nil {
		return err
	}
	ranges := p.rangesIn(s)
	if len(ranges) == 0 {
		ranges = append(ranges, p.newRange(s))
	}
	common, anyFlags := *ranges[0], uint32(0)
	for _, r := range ranges {
		if r.preferred != common.preferred {
			common.preferred = kfd.SVMUndefined
		}
		if r.prefetched != common.prefetched {
			common.prefetched = kfd.SVMUndefined
		}
		common.access &= r.access
		common.inPlace &= r.inPlace
		common.flags, anyFlags = common.flags&r.flags, anyFlags|r.flags
		common.granularity = min(common.granularity, r.granularity)
	}
	for i := range attributes {
		switch a, gpu := &attributes[i], p.gpuBit(attributes[i].Value); {
		case a.Type == kfd.SVMPreferredLocation:
			a.Value = common.preferred
		case a.Type == kfd.SVMPrefetchLocation:
			a.Value = common.prefetched
		case a.Type == kfd.SVMSetFlags:
			a.Value = common.flags
		case a.Type == kfd.SVMClearFlags:
			a.Value = ^anyFlags
		case a.Type == kfd.SVMGranularity:
			a.Value = common.granularity
		case a.Type != kfd.SVMAccess:
			return Invalid("an attribute of type %d cannot be asked for", a.Type)
		case gpu == 0:
			return Invalid("no GPU has the id %d", a.Value)
		case common.inPlace&gpu != 0:
			a.Type = kfd.SVMAccessInPlace
		case common.access&gpu == 0:
			a.Type = kfd.SVMNoAccess
		}
	}
	return nil
}

// destination is where a prefetch puts pages. They stay with the host if a GPU that maps them could not reach them otherwise.
func (p *Process) destination(r *svmRange) *device {
	to, err := p.vm(hw.GPUID(r.prefetched))
	if err != nil || to.Integrated {
		return nil
	}
	mappers := r.inPlace
	if !p.xnack {
		mappers |= r.access
	}
	for i, v := range p.vms {
		if mappers>>i&1 != 0 && v != to && (v.HiveID == 0 || v.HiveID != to.HiveID) {
			return nil
		}
	}
	return to.device
}

// migrate follows a prefetch. The bytes stay in the program's pages, so what moves is what links and traces count.
func (p *Process) migrate(ranges []*svmRange) {
	for _, r := range ranges {
		if to := p.destination(r); to != r.holder {
			// A context-save area is moved before anything has touched it, and Linux copies only pages that exist.
			if r.flags&kfd.SVMAlwaysMapped == 0 {
				p.migrated(r.holder, to, r.size())
			}
			r.holder = to
		}
	}
}
