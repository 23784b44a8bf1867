package driver

import (
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A FaultKind is something that goes wrong with a device.
type FaultKind string

// The kinds.
const (
	AllocFailure FaultKind = "alloc-fail"
	PageFault    FaultKind = "page-fault"
	ECCError     FaultKind = "ecc"
	QueueHang    FaultKind = "hang"
	Reset        FaultKind = "reset"
	DeviceLoss   FaultKind = "lost"
)

// An Injection is a fault that is yet to happen: at the first chance that is no earlier than After, and
// no earlier than the GPU's Count-th VRAM allocation (for AllocFailure) or dispatch (for the others).
type Injection struct {
	Kind  FaultKind
	GPU   int
	After time.Duration
	Count uint64
	Addr  hw.Addr
}

// A trigger is a kind of occasion that a GPU counts.
type trigger uint8

const (
	atAllocation trigger = iota
	atDispatch
	triggers
)

// Inject adds a fault. Its After and Count are from now.
func (m *Machine) Inject(in Injection) {
	defer m.sched.Kick()
	m.sched.Lock()
	defer m.sched.Unlock()
	if in.After > 0 {
		m.sched.Alarm(m.Now() + in.After)
	}
	in.After += m.sched.Clock.Elapsed()
	if in.Count > 0 {
		in.Count += m.devices[in.GPU].counts[in.trigger()]
	}
	m.pending = append(m.pending, in)
}

func (in *Injection) trigger() trigger {
	if in.Kind == AllocFailure {
		return atAllocation
	}
	return atDispatch
}

// take removes the first injection whose time has come, and that accept likes.
func (m *Machine) take(accept func(*Injection) bool) (in Injection, ok bool) {
	for i := range m.pending {
		in = m.pending[i]
		if in.After <= m.sched.Clock.Elapsed() && accept(&in) {
			m.pending = slices.Delete(m.pending, i, i+1)
			m.config.Log.Info("injecting a fault", "kind", in.Kind, "gpu", in.GPU, "time", m.sched.Clock.Elapsed())
			return in, true
		}
	}
	return in, false
}

func (m *Machine) takeAt(t trigger, d *device) (Injection, bool) {
	return m.take(func(in *Injection) bool { return in.GPU == d.index && in.trigger() == t && in.Count <= d.counts[t]+1 })
}

func (p *Process) failsAllocation(v *vm, size uint64) bool {
	retry := v.refused == size
	v.refused = 0
	if retry {
		return true
	}
	_, fails := p.machine.takeAt(atAllocation, v.device)
	v.counts[atAllocation]++
	if fails && p.config.Served {
		v.refused = size
	}
	return fails
}

func (m *Machine) injectAtDispatch(q *Queue) {
	if in, ok := m.takeAt(atDispatch, q.vm.device); ok {
		m.strike(&in, q)
	}
}

// injectDue causes a fault that waits only for its time, unless it needs a running kernel and none runs.
func (m *Machine) injectDue() bool {
	var victim *Queue
	in, ok := m.take(func(in *Injection) bool {
		if in.Kind == AllocFailure || in.Count > m.devices[in.GPU].counts[atDispatch] {
			return false
		}
		victim = m.runningQueue(m.devices[in.GPU])
		return victim != nil || in.Kind != PageFault && in.Kind != QueueHang
	})
	if ok {
		m.strike(&in, victim)
	}
	return ok
}

func (m *Machine) runningQueue(d *device) *Queue {
	for _, p := range m.processes {
		for _, q := range p.queues {
			if q != nil && q.vm.device == d && q.ring.Running() {
				return q
			}
		}
	}
	return nil
}

const injected = "as injected"

// IsInjected reports whether a fault is one that was asked for.
func IsInjected(fault *hw.Fault) bool { return fault.Detail == injected }

func (m *Machine) strike(in *Injection, victim *Queue) {
	switch d := m.devices[in.GPU]; in.Kind {
	case PageFault:
		victim.ring.Fail(&hw.Fault{Kind: hw.ErrMemoryFault, Addr: in.Addr, Detail: injected}, 0)
	case QueueHang:
		victim.ring.Halt()
		victim.hung = true
	case ECCError:
		d.uncorrectable++
		m.reset(d, hw.ErrECC, injected)
	case Reset:
		m.reset(d, hw.ErrDeviceReset, injected)
	case DeviceLoss:
		d.lost = true
		m.reset(d, hw.ErrDeviceLost, injected)
	}
}

// reset takes a GPU from every process that has it, and tells them as kfd_signal_reset_event does.
func (m *Machine) reset(d *device, kind error, cause string) {
	fault := &hw.Fault{Kind: kind, GPU: d.ID, Detail: cause, DeviceLost: true}
	for _, p := range m.processes {
		v, err := p.vm(d.ID)
		if err != nil || v.device != d || v.broken != nil { // each node has a GPU of that id
			continue
		}
		v.broken = fault
		p.stopQueues(v, fault)
		if p.config.Stopped != nil {
			p.config.Stopped(p.config.Name, fault)
		}
		exception := kfd.HardwareException{ResetCause: kfd.ResetCauseHang, MemoryLost: 1}
		if kind == hw.ErrECC { //nolint:errorlint // the kinds are never wrapped here
			exception.ResetCause = kfd.ResetCauseECC
			var data kfd.EventData
			*data.MemoryException() = kfd.MemoryException{GPU: d.ID, ErrorType: kfd.MemoryErrorSRAMECC, Imprecise: 1}
			p.raise(kfd.EventMemoryFault, data)
		}
		p.raiseReset(v, exception)
	}
}
