// Package audit is the checkers. The driver tells it of memory and of queues, and it watches dispatches through
// the engines' hooks. Unless a comment says otherwise, its methods are called while the machine stands still.
package audit

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/google/btree"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/internal/source"
)

// Serial is the checkers that keep shadows of global memory, and so need the machine to run on one thread.
const Serial = check.Race | check.Uninit

// An Auditor checks one machine.
type Auditor struct {
	check.Config
	threads    int
	dispatches uint64

	mutex    sync.Mutex // guards what follows, which waves add to
	byLine   map[lineKey]*record
	findings []*record
	dropped  map[uint64]bool // hashes of their keys
	seed     maphash.Seed
}

// New makes an auditor for a pool of so many threads.
func New(config check.Config, threads int) *Auditor {
	return &Auditor{Config: config, threads: threads, byLine: map[lineKey]*record{}, dropped: map[uint64]bool{}, seed: maphash.MakeSeed()}
}

// Findings lists what has been found, in an order that the host's threads have no part in.
func (a *Auditor) Findings() (findings []check.Finding) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	slices.SortStableFunc(a.findings, func(x, y *record) int { return cmp.Or(x.rank.compare(y.rank), cmp.Compare(x.Message, y.Message)) })
	for _, r := range a.findings {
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
func (a *Auditor) Dropped() int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return len(a.dropped)
}

// A CodeFinder gives the debug information for an address, and where its code object lies. It may give nil.
type CodeFinder func(pc hw.Addr) (base hw.Addr, table func() *source.Table)

// A Process is the checkers' view of one address space.
type Process struct {
	*Auditor
	name     string
	findCode CodeFinder
	bySite   map[siteKey]*record // under the auditor's mutex

	buffers, claims *btree.BTreeG[*region]
	freed           []*region // the latest last
	generation      uint64    // of the regions
	programs        map[programKey]*program
	history         history
	queues          []*Queue
	host
}

// NewProcess starts to check a process.
func (a *Auditor) NewProcess(name string, findCode CodeFinder) *Process {
	byStart := func(a, b *region) bool { return a.start < b.start }
	return &Process{
		Auditor: a, name: name, findCode: findCode, bySite: map[siteKey]*record{}, programs: map[programKey]*program{},
		buffers: btree.NewG(16, byStart), claims: btree.NewG(16, byStart), history: newHistory(),
		host: host{signals: map[hw.Addr]*signal{}},
	}
}
