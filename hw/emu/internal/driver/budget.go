package driver

import (
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/internal/hostlimit"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// weighsOnHost reports whether an object counts against [Config.HostLimit]. A queue's context-save area does not: it
// is large, and is touched only as far as waves are saved.
func (o *Object) weighsOnHost() bool {
	switch o.Flags & heapFlags {
	case kfd.AllocVRAM:
		return !o.machine.config.SparseVRAM
	case kfd.AllocGTT, kfd.AllocUserPtr:
		return o.Size != cwsr.For(o.device.GPU).Total()
	}
	return false
}

// hostRoom is how much more the host's limit allows.
func (m *Machine) hostRoom() uint64 {
	if m.config.HostLimit == 0 {
		return ^uint64(0)
	}
	return m.config.HostLimit - min(m.hostUsed.Load(), m.config.HostLimit)
}

// checkAddresses leaves Go's heap room to grow beside a large buffer.
func (o *Object) checkAddresses() error {
	const large = 16 << 20
	if o.Size < large || o.Pages.Data == nil || hostlimit.CheckAddresses(0) == nil {
		return nil
	}
	return outOfMemory("%d bytes would leave the emulator none of the address space that the host allows", o.Size)
}

// Reserve implements [observe.Client].
func (p *Process) Reserve(bytes uint64) (release func(), fits bool) {
	m := p.machine
	if bytes > m.hostRoom() || hostlimit.CheckAddresses(bytes) != nil {
		return nil, false
	}
	m.hostUsed.Add(bytes)
	return func() { m.hostUsed.Add(-bytes) }, true
}
