package driver

import (
	"bytes"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/source"
)

// A loadedCode is a code object, and the buffer that it lies in.
type loadedCode struct {
	*observe.Code
	buffer *buffer
}

// Loaded is [hw.Annotator.Loaded].
func (p *Process) Loaded(base hw.Addr, object []byte) {
	_ = p.locked(func() error { // a process that is gone has no code
		p.code = slices.DeleteFunc(p.code, func(old loadedCode) bool { return old.Base == base })
		b := p.bufferAt(base)
		if b == nil {
			return nil
		}
		code := observe.NewCode(base, bytes.Clone(object))
		p.code = append(p.code, loadedCode{code, b})
		p.observer.Loaded(code)
		return nil
	})
}

// CodeAt implements [observe.Client].
func (p *Process) CodeAt(addr hw.Addr) (found *observe.Code) {
	for _, c := range p.code {
		if c.Base <= addr && uint64(addr-c.buffer.addr) < c.buffer.Size && (found == nil || c.Base > found.Base) {
			found = c.Code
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

// WantsAnnotations reports whether anything uses what a runtime can tell a process about its program.
func (m *Machine) WantsAnnotations() bool { return len(m.config.Subscribers) > 0 || m.checker != nil }

// annotated runs f under the lock, if the machine wants annotations and the process still exists.
func (p *Process) annotated(f func()) {
	if !p.machine.WantsAnnotations() {
		return
	}
	_ = p.locked(func() error { // a process that is gone has no observers
		f()
		return nil
	})
}

// Allocated tells of an allocation that the program's libraries have made, of which the driver sees only the buffers.
// They reserve whole pages for it.
func (p *Process) Allocated(addr hw.Addr, size uint64) {
	p.annotated(func() {
		b := p.bufferAt(addr)
		if latest := p.latestBuffer; b == nil && latest != nil && latest.addr == addr { // no GPU has system memory mapped yet
			b = latest
		}
		if b != nil {
			b.noteClaim(capture.Allocation{Addr: addr, Size: size})
		}
		if size == 0 || size > uint64(LastAddress) || addr > LastAddress {
			return
		}
		m := observe.Memory{Addr: addr, Size: size, Reserved: PageRound(uint64(addr)+size) - uint64(addr)}
		m.Host = b == nil || b.Flags&kfd.AllocVRAM == 0
		if !m.Host && uint64(addr-b.addr)+size <= uint64(len(b.Pages.Data)) {
			m.Unwritten = b.Pages.Data[addr-b.addr:][:size]
		}
		p.observer.Claimed(m)
	})
}

// Freed undoes Allocated.
func (p *Process) Freed(addr hw.Addr) {
	p.annotated(func() {
		if b := p.bufferAt(addr); b != nil {
			b.noteClaim(capture.Allocation{Addr: addr, Size: b.claims[addr].Size, Freed: true})
		}
		p.observer.Released(addr)
	})
}

// noteClaim keeps for captures what the checkers keep for themselves, since a replay may turn them on.
func (b *buffer) noteClaim(a capture.Allocation) {
	if b.claims == nil {
		b.claims = map[hw.Addr]capture.Allocation{}
	}
	b.claims[a.Addr] = a
}

// Signals is where to report what the host does with its signals, or nil if that is of no use.
func (p *Process) Signals() hw.SignalObserver {
	if p.machine.config.Check.Checkers&check.Race == 0 {
		return nil
	}
	return p.observer
}

// NoticeSubmissions comes before observers hear what a served program has seen. Its doorbells are polled, and
// what it submitted earlier must not seem to come later.
func (p *Process) NoticeSubmissions() { p.annotated(p.noticeSubmissions) }

func (p *Process) noticeSubmissions() {
	for _, q := range p.queues {
		if q != nil {
			q.ring.NoticeSubmissions()
		}
	}
}

// Seen is [hw.SignalObserver.Seen] for a served program. The machine stands still meanwhile.
func (p *Process) Seen(signal hw.Addr, value int64) {
	p.annotated(func() {
		p.noticeSubmissions()
		p.observer.Seen(signal, value)
	})
}

// Pooled is [hw.Annotator.Pooled].
func (p *Process) Pooled(addr hw.Addr, size uint64) {
	p.annotated(func() {
		if size <= uint64(LastAddress) && addr <= LastAddress {
			p.noticeSubmissions()
			p.observer.Pooled(addr, size)
		}
	})
}

// Confined is [observe.Process.Confined]. It fails unless the parts lie in order within the whole.
func (p *Process) Confined(whole observe.Range, parts []observe.Range) error {
	next := whole.Addr
	for _, part := range append(parts[:len(parts):len(parts)], observe.Range{Addr: whole.End()}) {
		if part.Addr < next || part.Addr > LastAddress || part.Size > uint64(LastAddress) {
			return Invalid("the part at %v is out of order", part.Addr)
		}
		next = part.End()
	}
	p.annotated(func() {
		p.noticeSubmissions()
		p.observer.Confined(whole, parts)
	})
	return nil
}
