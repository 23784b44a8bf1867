package audit

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/internal/symbol"
)

// maxFindings bounds the memory that a hopeless program takes. Those that are suppressed do not count.
const maxFindings = 1000

// A rule is one kind of finding of one checker.
type rule struct {
	checker check.Set
	name    string
}

// A site is an instruction, and the calls that led to it.
type site struct {
	inst  *instruction
	calls *call
}

// A party is somebody's part in a finding. A copy engine's has no instruction.
type party struct {
	site
	role       string
	group      *identity
	wave, lane int
}

// An identity is what a report needs of a workgroup, or of a copy. It outlives them.
type identity struct {
	*operation
	id      [3]uint32
	ordinal uint64
}

type siteKey struct {
	rule
	sites [2]site
}

// A lineKey is the same in every process that has the bug.
type lineKey struct {
	rule
	lines string
}

// A rank orders the occurrences of findings. The first is the one described.
type rank struct{ dispatch, ordinal uint64 }

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.dispatch, other.dispatch), cmp.Compare(r.ordinal, other.ordinal))
}

type record struct {
	check.Finding
	rank      rank
	hidden    bool // suppressed
	processes []string
}

func (p *Process) keyOf(r rule, parties []party) siteKey {
	key := siteKey{rule: r}
	for i := range parties {
		key.sites[i] = parties[i].site
	}
	return key
}

// report counts a finding, and describes it if no earlier workgroup has shown it. Any thread may call it.
func (p *Process) report(r rule, where *region, message func() string, parties ...party) {
	key, at := p.keyOf(r, parties), rank{parties[0].group.serial, parties[0].group.ordinal}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	found := p.bySite[key]
	defer func() {
		if found != nil && !found.hidden {
			parties[0].group.found = true
		}
	}()
	if found != nil && found.rank.compare(at) <= 0 {
		found.Count++
		return
	}
	f := check.Finding{Checker: r.checker, Message: message(), Process: p.name, Allocation: where.describe()}
	var lines [2]string
	for i := range parties {
		f.Sites = append(f.Sites, parties[i].describe())
		lines[i] = parties[i].lineOf(&f.Sites[i])
	}
	if found == nil {
		// An unrolled loop has many instructions for a line, and either side of a race may come first.
		found = p.recordFor(lineKey{r, min(lines[0], lines[1]) + "\n" + max(lines[0], lines[1])}, &f, at)
		p.bySite[key] = found
	}
	if at.compare(found.rank) < 0 {
		f.Count = found.Count
		found.Finding, found.rank = f, at
	}
	found.Count++
}

// recordFor gives a record that is in no list, and that nothing outranks, for a finding that is suppressed or past the limit.
func (p *Process) recordFor(key lineKey, f *check.Finding, at rank) *record {
	found := p.byLine[key]
	switch {
	case p.Suppress.Hides(f) || isKnown(f):
		return &record{hidden: true}
	case found == nil && len(p.findings) >= maxFindings:
		p.dropped[maphash.Comparable(p.seed, key)] = true
		return &record{}
	case found == nil:
		found = &record{Finding: *f, rank: at}
		p.byLine[key], p.findings = found, append(p.findings, found)
	}
	if !slices.Contains(found.processes, p.name) {
		found.processes = append(found.processes, p.name)
	}
	return found
}

// isKnown recognises a race within a kernel of HIP's own, which clears the device heap and then sets some of its
// fields with no barrier between. Programs can do nothing about it.
func isKnown(f *check.Finding) bool {
	const kernel = "__amd_rocclr_initHeap"
	return f.Checker == check.Race && f.Sites[0].Kernel == kernel && f.Sites[1].Kernel == kernel
}

// lineOf falls back on the instruction's place in its kernel, which does not depend on where that is loaded.
func (p *party) lineOf(s *check.Site) string {
	if p.inst != nil && (len(s.Frames) == 0 || s.Frames[0].Line == 0) {
		return fmt.Sprint(s.Kernel, s.PC-p.group.entry, s.Instruction)
	}
	return fmt.Sprint(s.Kernel, s.Frames)
}

func (p *party) describe() check.Site {
	op := p.group.operation
	s := check.Site{Role: p.role, GPU: op.queue.gpu, Workgroup: p.group.id, Wave: p.wave, Lane: p.lane}
	if p.inst == nil {
		return s
	}
	s.Kernel, s.PC, s.Instruction = symbol.Demangle(op.kernel), p.inst.pc, p.inst.String()
	s.Frames = op.frames(p.inst.pc)
	for c := p.calls; c != nil; c = c.parent {
		s.Frames = append(s.Frames, op.frames(c.pc)...)
	}
	return s
}

// frames borrows the line of a neighbour for an instruction to which the compiler gave none.
func (op *operation) frames(pc hw.Addr) []check.Frame {
	if op.source == nil {
		return nil
	}
	const reach = 256
	table, offset := op.source(), uint64(pc-op.codeBase)
	_, start, _, _ := table.Function(offset)
	for at := offset; at >= start && offset-at < reach; at -= 4 {
		if table.Line(at).Line != 0 {
			return table.Frames(at)
		}
	}
	return table.Frames(offset)
}
