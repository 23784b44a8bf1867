package driver

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A Tap sees each dispatch before it starts, and may change it. Unless what it returns is nil, that is
// called as the dispatch ends. The machine stands still during both, so they must not call it.
type Tap func(*Tapped) (ended func(error))

// Tapped is a dispatch as a [Tap] sees it.
type Tapped struct {
	*compute.Launch
	Kernel  string
	GPU     *hw.GPU
	Process *Process
	PID     int // zero for a client in this process

	vm *vm
}

// IsHostMemory reports whether a mapping of the dispatch's space is of system memory.
func (t *Tapped) IsHostMemory(m *mem.Mapping) bool {
	b := t.vm.mapped[m]
	return b == nil || b.Flags&kfd.AllocVRAM == 0
}

// A tappedProbe shows a launch to the taps, and then to the observers.
type tappedProbe struct{ probe }

func (p tappedProbe) Launching(l *compute.Launch, kernel func() string) func(error) {
	m := p.process.machine
	if !m.pool.Busy() {
		l.Space.ForgetPaged()
	}
	if p.process.config.Tap == nil && m.config.Tap == nil {
		return p.probe.Launching(l, kernel)
	}
	tapped := &Tapped{Launch: l, Kernel: kernel(), GPU: p.vm.GPU, Process: p.process, PID: p.process.config.PID, vm: p.vm}
	var ends [3]func(error)
	for i, tap := range []Tap{p.process.config.Tap, m.config.Tap} {
		if tap != nil {
			ends[1+i] = tap(tapped)
		}
	}
	ends[0] = p.probe.Launching(l, kernel)
	return func(err error) {
		if fault, ok := errors.AsType[*hw.Fault](err); ok && fault.Wave != nil {
			fault.Wave.Kernel = cmp.Or(fault.Wave.Kernel, tapped.Kernel)
		} else if err != nil && m.expired != nil {
			err = m.expired
		}
		for _, ended := range ends {
			if ended != nil {
				ended(err)
			}
		}
	}
}

// WantsAnnotations reports whether anything uses what a runtime can tell a process about its program.
func (m *Machine) WantsAnnotations() bool { return m.config.Tap != nil || m.config.Check.Checkers != 0 }

// noteClaim keeps for captures what the checkers keep for themselves, since a replay may turn them on.
func (p *Process) noteClaim(addr hw.Addr, change func(*capture.Allocation)) {
	if p.machine.config.Tap == nil {
		return
	}
	_ = p.locked(func() error { // a process that is gone has no dispatches
		if b := p.bufferAt(addr); b != nil {
			claim := b.claims[addr]
			claim.Addr = addr
			if change(&claim); b.claims == nil {
				b.claims = map[hw.Addr]capture.Allocation{}
			}
			b.claims[addr] = claim
		}
		return nil
	})
}

// Allocations lists, by address, what the program has asked for within a mapping.
func (t *Tapped) Allocations(m *mem.Mapping) []capture.Allocation {
	b := t.vm.mapped[m]
	switch {
	case b == nil:
		return t.Process.claimsIn(span{m.Start, m.End()})
	case !t.Process.config.Carves && b.asked != 0:
		return []capture.Allocation{{Addr: b.addr, Size: b.asked}}
	}
	return slices.SortedFunc(maps.Values(b.claims), func(a, b capture.Allocation) int { return cmp.Compare(a.Addr, b.Addr) })
}
