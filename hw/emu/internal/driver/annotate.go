package driver

import (
	"bytes"
	"slices"
	"sync"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/audit"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/source"
)

// A Code is a loaded code object.
type Code struct {
	Base   hw.Addr
	Object []byte // the ELF file
	// Source reads the debug information on first use. It gives nil if the file is damaged.
	Source func() *source.Table

	buffer *buffer
}

// Loaded is [hw.Annotator.Loaded].
func (p *Process) Loaded(base hw.Addr, object []byte) {
	_ = p.locked(func() error { // a process that is gone has no code
		code := &Code{Base: base, Object: bytes.Clone(object), buffer: p.bufferAt(base)}
		code.Source = sync.OnceValue(func() *source.Table {
			table, _ := source.Open(code.Object)
			return table
		})
		p.code = slices.DeleteFunc(p.code, func(old *Code) bool { return old.Base == base })
		if code.buffer != nil {
			p.code = append(p.code, code)
		}
		if code.buffer != nil && p.checker != nil {
			p.checker.Loaded(base, object)
		}
		return nil
	})
}

// CodeAt finds the code object that an address lies in, or nil. It is for observers, which run while the
// machine stands still.
func (p *Process) CodeAt(addr hw.Addr) (found *Code) {
	for _, c := range p.code {
		if c.Base <= addr && uint64(addr-c.buffer.addr) < c.buffer.Size && (found == nil || c.Base > found.Base) {
			found = c
		}
	}
	return found
}

// findSource adds the line at which a wave faulted.
func (p *Process) findSource(w *hw.WaveLocation) {
	if code := p.CodeAt(w.PC); code != nil {
		place := source.Blame(code.Source().Frames(uint64(w.PC - code.Base)))
		w.File, w.Line = place.File, place.Line
	}
}

func (p *Process) bufferAt(addr hw.Addr) *buffer {
	for _, v := range p.vms {
		if v.space != nil {
			if b := v.mapped[v.space.Find(addr)]; b != nil {
				return b
			}
		}
	}
	return nil
}

// Allocated tells the checkers of an allocation that the program's libraries have made, of which the driver
// sees only the buffers. They reserve whole pages for it.
func (p *Process) Allocated(addr hw.Addr, size uint64) {
	p.noteClaim(addr, func(a *capture.Allocation) { a.Size, a.Freed = size, false })
	p.audited(func() {
		m := audit.Memory{Addr: addr, Size: size, Reserved: uint64(hw.Addr(PageRound(uint64(addr)+size)) - addr)}
		b := p.bufferAt(addr)
		if m.Host = b == nil || b.Flags&kfd.AllocVRAM == 0; !m.Host && uint64(addr-b.addr)+size <= uint64(len(b.Pages.Data)) {
			m.Unwritten = b.Pages.Data[addr-b.addr:][:size]
		}
		if size > 0 && size <= uint64(LastAddress) && addr <= LastAddress {
			p.checker.Claimed(m)
		}
	})
}

// Freed undoes Allocated.
func (p *Process) Freed(addr hw.Addr) {
	p.noteClaim(addr, func(a *capture.Allocation) { a.Freed = true })
	p.audited(func() { p.checker.Released(addr) })
}

// Signals is where to report what the host does with its signals, or nil if that is of no use.
func (p *Process) Signals() hw.SignalObserver {
	if p.checker == nil || p.checker.Checkers&check.Race == 0 {
		return nil
	}
	return p.checker
}

// NoticeSubmissions comes before the checkers hear what a served program has seen. Its doorbells are polled, and
// what it submitted earlier must not seem to come later.
func (p *Process) NoticeSubmissions() {
	p.audited(func() {
		for _, q := range p.queues {
			if q != nil {
				q.ring.NoticeSubmissions()
			}
		}
	})
}

func (p *Process) audited(f func()) {
	if p.checker != nil {
		_ = p.locked(func() error { // a process that is gone has nothing to check
			f()
			return nil
		})
	}
}

// Findings lists what the checkers have found so far.
func (m *Machine) Findings() []check.Finding {
	if m.auditor == nil {
		return nil
	}
	return m.auditor.Findings()
}

// DroppedFindings counts those that came after the checkers' limit.
func (m *Machine) DroppedFindings() int {
	if m.auditor == nil {
		return 0
	}
	return m.auditor.Dropped()
}

func (p *Process) startChecks() {
	if a := p.machine.auditor; a != nil {
		p.checker = a.NewProcess(p.config.Name, func(pc hw.Addr) (hw.Addr, func() *source.Table) {
			if code := p.CodeAt(pc); code != nil {
				return code.Base, code.Source
			}
			return 0, nil
		})
	}
}

// checkBuffer tells the checkers of a new buffer, of which size bytes were asked for.
func (p *Process) checkBuffer(b *buffer, size uint64, fresh bool) {
	if p.checker == nil {
		return
	}
	m := audit.Memory{Addr: b.addr, Size: size, Reserved: b.Size, ReadOnly: b.Flags&kfd.AllocWritable == 0, Hidden: b.Flags&kfd.AllocPublic == 0}
	if m.Host = b.Flags&kfd.AllocVRAM == 0; p.config.Carves {
		m.Size = b.Size
	} else if fresh && b.Flags&kfd.AllocVRAM != 0 && b.Flags&kfd.AllocExecutable == 0 {
		m.Unwritten = b.Pages.Data
	}
	p.checker.Allocated(m)
}

func (q *Queue) newChecker() *audit.Queue {
	if q.process.checker == nil {
		return nil
	}
	return q.process.checker.NewQueue(q.vm.index, isa.Lookup(q.vm.Target.String()))
}
