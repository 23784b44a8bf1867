package driver

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// subscribe gives a new process its observers. The checkers come after the others, so that they see a dispatch as those
// have changed it, and hear of its end before them.
func (p *Process) subscribe() {
	m := p.machine
	subscribers := slices.Concat(p.config.Subscribers, m.config.Subscribers)
	subscribers = append(subscribers, func(observe.Client) observe.Process { return workReporter{process: p} })
	if m.checker != nil {
		subscribers = append(subscribers, m.checker.Subscribe)
	}
	p.observer = observe.Subscribe(p, subscribers...)
}

// Subscribe follows the processes that are yet to come.
func (m *Machine) Subscribe(s observe.Subscriber) {
	m.Paused(func() { m.config.Subscribers = append(m.config.Subscribers, s) })
}

// announceBuffer tells the observers of a new buffer, of which size bytes were asked for.
func (p *Process) announceBuffer(b *buffer, size uint64, fresh bool) {
	m := observe.Memory{
		Addr: b.addr, Size: size, Reserved: b.Size,
		ReadOnly: b.Flags&kfd.AllocWritable == 0, Host: b.Flags&kfd.AllocVRAM == 0, Hidden: b.Flags&kfd.AllocPublic == 0,
	}
	if p.config.Carves {
		m.Size = b.Size
	} else if fresh && !m.Host && b.Flags&kfd.AllocExecutable == 0 {
		m.Unwritten = b.Pages.Data
	}
	p.observer.Allocated(m)
}

// Name implements [observe.Client].
func (p *Process) Name() string { return p.config.Name }

// Command implements [observe.Client].
func (p *Process) Command() string { return p.config.Command }

// PID implements [observe.Client].
func (p *Process) PID() int { return p.config.PID }

// IsHostMemory implements [observe.Client].
func (p *Process) IsHostMemory(m *mem.Mapping) bool {
	b := p.bufferOf(m)
	return b == nil || b.Flags&kfd.AllocVRAM == 0
}

// Allocations implements [observe.Client].
func (p *Process) Allocations(m *mem.Mapping) []capture.Allocation {
	b := p.bufferOf(m)
	switch {
	case b == nil:
		return p.claimsIn(span{m.Start, m.End()})
	case !p.config.Carves && b.asked != 0:
		return []capture.Allocation{{Addr: b.addr, Size: b.asked}}
	}
	return slices.SortedFunc(maps.Values(b.claims), func(a, b capture.Allocation) int { return cmp.Compare(a.Addr, b.Addr) })
}

// bufferOf is nil for a mapping of the program's own memory.
func (p *Process) bufferOf(m *mem.Mapping) *buffer {
	for _, v := range p.vms {
		if b := v.mapped[m]; b != nil {
			return b
		}
	}
	return nil
}

// Findings lists what the checkers have found so far.
func (m *Machine) Findings() []check.Finding {
	if m.checker == nil {
		return nil
	}
	return m.checker.Findings()
}

// TakeFindings is Findings, which then no longer lists them.
func (m *Machine) TakeFindings() []check.Finding {
	if m.checker == nil {
		return nil
	}
	m.sched.Lock()
	defer m.sched.Unlock()
	return m.checker.Take()
}

// DroppedFindings counts those that came after the checkers' limit.
func (m *Machine) DroppedFindings() int {
	if m.checker == nil {
		return 0
	}
	return m.checker.Dropped()
}

// ChecksLeaks reports whether the leak checker is on.
func (m *Machine) ChecksLeaks() bool { return m.config.Check.Checkers&check.Leak != 0 }

// ReportLeak tells of memory that the process had not freed when it ended, and of the calls that allocated it.
func (p *Process) ReportLeak(a check.Allocation, frames []check.Frame) {
	p.machine.checker.Leaked(p.Name(), p.Command(), a, frames)
}
