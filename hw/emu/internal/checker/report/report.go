// Package report turns what the checkers notice into findings: it describes, folds, suppresses and orders them.
package report

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/region"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
)

// maxFindings bounds the memory that a hopeless program takes. Those that are suppressed do not count.
const maxFindings = 1000

// A Log is the findings of one machine.
type Log struct {
	suppress check.Suppressions

	mutex    sync.Mutex // guards what follows, and the reporters
	byLine   map[lineKey]*record
	findings []*record
	dropped  map[uint64]bool // hashes of their keys
	seed     maphash.Seed
	takings  int
}

// NewLog returns one with no findings.
func NewLog(suppress check.Suppressions) *Log {
	return &Log{suppress: suppress, byLine: map[lineKey]*record{}, dropped: map[uint64]bool{}, seed: maphash.MakeSeed()}
}

// Findings lists what has been found, in an order that the host's threads have no part in.
func (l *Log) Findings() []check.Finding {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.list()
}

// Take is Findings, and then forgets them, so that a repeat is found afresh. No wave may be running.
func (l *Log) Take() []check.Finding {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	findings := l.list()
	if len(findings) > 0 {
		l.findings = nil
		clear(l.byLine)
		clear(l.dropped)
		l.takings++
	}
	return findings
}

func (l *Log) list() (findings []check.Finding) {
	slices.SortStableFunc(l.findings, func(x, y *record) int { return cmp.Or(x.rank.compare(y.rank), cmp.Compare(x.Message, y.Message)) })
	for _, r := range l.findings {
		f := r.Finding
		for _, name := range r.processes {
			if name != f.Process {
				f.OtherProcesses = append(f.OtherProcesses, name)
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// Dropped counts the findings that came after the limit.
func (l *Log) Dropped() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.dropped)
}

// A Reporter adds the findings of one process to a log.
type Reporter struct {
	log           *Log
	name, command string
	bySite        map[siteKey]*record
	takings       int // of the log, when bySite was last cleared
}

// NewReporter is for a process of the given name and command line.
func (l *Log) NewReporter(name, command string) *Reporter {
	return &Reporter{log: l, name: name, command: command, bySite: map[siteKey]*record{}}
}

// A Rule is one kind of finding of one checker.
type Rule struct {
	Checker check.Set
	Name    string
}

type siteKey struct {
	Rule
	sites [2]code.Site
}

// A lineKey is the same in every process that has the bug.
type lineKey struct {
	Rule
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

func keyOf(r Rule, parties []Party) siteKey {
	key := siteKey{Rule: r}
	for i := range parties {
		key.sites[i] = parties[i].Site
	}
	return key
}

// HasReported reports whether a finding has been made before, at the same instructions. No other thread may be reporting.
func (p *Reporter) HasReported(r Rule, parties ...Party) bool {
	return p.takings == p.log.takings && p.bySite[keyOf(r, parties)] != nil
}

// Report counts a finding, and describes it if no earlier workgroup has shown it. Any thread may call it.
func (p *Reporter) Report(r Rule, where *region.Region, message func() string, parties ...Party) {
	key, at := keyOf(r, parties), rank{parties[0].Group.Serial, parties[0].Group.Ordinal}
	p.log.mutex.Lock()
	defer p.log.mutex.Unlock()
	if p.takings != p.log.takings {
		clear(p.bySite)
		p.takings = p.log.takings
	}
	found := p.bySite[key]
	defer func() {
		if found != nil && !found.hidden {
			parties[0].Group.Found = true
		}
	}()
	if found != nil && found.rank.compare(at) <= 0 {
		found.Count++
		return
	}
	f := check.Finding{Checker: r.Checker, Message: message(), Process: p.name, Command: p.command, Allocation: where.Describe()}
	var lines [2]string
	for i := range parties {
		f.Sites = append(f.Sites, parties[i].describe())
		lines[i] = parties[i].lineOf(&f.Sites[i])
	}
	if found == nil {
		// An unrolled loop has many instructions for a line, and either side of a race may come first.
		found = p.recordFor(lineKey{r, min(lines[0], lines[1]) + "\n" + max(lines[0], lines[1])}, &f, at)
		p.bySite[key] = found
		if op := parties[0].Group.Operation; found.Count == 0 && found.Message != "" {
			op.First = append(op.First, observe.Finding{Finding: f, Touched: parties[0].Touched})
		}
	}
	if at.compare(found.rank) < 0 {
		f.Count = found.Count
		found.Finding, found.rank = f, at
	}
	found.Count++
}

// recordFor gives a record that is in no list, and that nothing outranks, for a finding that is suppressed or past the limit.
func (p *Reporter) recordFor(key lineKey, f *check.Finding, at rank) *record {
	found := p.log.byLine[key]
	switch {
	case p.log.suppress.Hides(f) || isKnown(f):
		return &record{hidden: true}
	case found == nil && len(p.log.findings) >= maxFindings:
		p.log.dropped[maphash.Comparable(p.log.seed, key)] = true
		return &record{}
	case found == nil:
		found = &record{Finding: *f, rank: at}
		p.log.byLine[key] = found
		p.log.findings = append(p.log.findings, found)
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
