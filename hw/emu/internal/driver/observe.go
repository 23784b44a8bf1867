package driver

import (
	"errors"
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/count"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/occupancy"
)

// An Observer hears of work as it ends. The machine stands still meanwhile, so the functions must not call it.
// Either may be nil.
type Observer struct {
	Dispatch func(*counters.Dispatch)
	// Count fills in the counts and sites of dispatches, which makes them slower.
	Count    bool
	Transfer func(Transfer)
}

// A Transfer is one packet of a copy engine, or a migration of managed memory.
type Transfer struct {
	GPU        *hw.GPU
	Queue      uint64  // counts the machine's queues from 1; zero for a migration
	Fill       bool    // or else it is a copy
	From, To   *hw.GPU // whose memory; nil for the host's
	Bytes      uint64
	Start, End time.Duration
}

type subscription struct {
	Observer
	only *Process // or nil for all
}

// Observe follows the work of one process, or with nil of all, until stop is called.
func (m *Machine) Observe(only *Process, o Observer) (stop func()) {
	s := &subscription{o, only}
	m.sched.Lock()
	defer m.sched.Unlock()
	m.subscriptions = append(m.subscriptions, s)
	return func() {
		m.sched.Lock()
		defer m.sched.Unlock()
		m.subscriptions = slices.DeleteFunc(m.subscriptions, func(other *subscription) bool { return other == s })
	}
}

func (s *subscription) covers(p *Process) bool { return s.only == nil || s.only == p }

// A probe is a queue as its engine reports to it.
type probe struct {
	*Queue
	serial uint64
}

func (m *Machine) newProbe(q *Queue) probe {
	m.queuesMade++
	return probe{q, m.queuesMade}
}

func (p probe) Running(change int) {
	p.vm.activity.change(p.process.machine.sched.Clock.Elapsed(), change)
}

func (p probe) Launching(l *compute.Launch, kernel func() string) (ended func(error)) {
	m := p.process.machine
	var audience []*subscription
	for _, s := range m.subscriptions {
		if s.covers(p.process) && s.Dispatch != nil {
			audience = append(audience, s)
		}
	}
	if audience == nil {
		return nil
	}
	d := describeLaunch(p.vm.GPU, l)
	d.Kernel, d.Queue, d.Start = kernel(), p.serial, m.Now()
	var watcher *count.Watcher
	if slices.ContainsFunc(audience, func(s *subscription) bool { return s.Count }) {
		watcher = count.NewWatcher(l.Entry, m.config.Compute.Threads)
		l.Watch(watcher)
	}
	return func(err error) {
		if fault, ok := errors.AsType[*hw.Fault](err); ok && fault.Wave != nil {
			fault.Wave.Kernel = d.Kernel
		}
		if d.End, d.Err = m.Now(), err; watcher != nil {
			watcher.Finish(d)
		}
		for _, s := range audience {
			s.Dispatch(d)
		}
	}
}

func describeLaunch(gpu *hw.GPU, l *compute.Launch) *counters.Dispatch {
	// The descriptor rounds SGPRs up to eight, and the least that it can stand for decides the occupancy.
	const sgprSlack, sgprsOfRDNA = 7, 128
	d := &counters.Dispatch{
		GPU: gpu, Grid: l.Grid, Block: [3]uint32{uint32(l.Block[0]), uint32(l.Block[1]), uint32(l.Block[2])},
		LDSBytes: l.LDSBytes, ScratchBytes: l.PrivateBytes,
		Lanes: l.Descriptor.Lanes(), VGPRs: occupancy.VGPRs(gpu.Target, &l.Descriptor), SGPRs: l.Descriptor.SGPRs(),
	}
	if gpu.Target.Major() >= 10 {
		d.SGPRs = sgprsOfRDNA
	}
	d.Occupancy, _ = occupancy.Of(gpu, occupancy.Kernel{
		Descriptor: &l.Descriptor, SGPRs: d.SGPRs - sgprSlack, Block: int(d.Block[0] * d.Block[1] * d.Block[2]), LDSBytes: int(l.LDSBytes),
	}, d.Workgroups())
	return d
}

func (p probe) Moved(dst, src hw.Addr, bytes uint64, start time.Duration) {
	m, from, to := p.process.machine, p.vm.holderOf(src), p.vm.holderOf(dst)
	p.vm.countTraffic(from, to, bytes)
	t := Transfer{GPU: p.vm.GPU, Queue: p.serial, Fill: src == 0, Bytes: bytes, Start: start, End: m.Now()}
	m.tell(p.process, t, from, to)
}

// tell completes a transfer of a process, and hands it to its observers.
func (m *Machine) tell(p *Process, t Transfer, from, to *device) {
	if from != nil {
		t.From = from.GPU
	}
	if to != nil {
		t.To = to.GPU
	}
	for _, s := range m.subscriptions {
		if s.covers(p) && s.Transfer != nil {
			s.Transfer(t)
		}
	}
}

// holderOf is the GPU whose memory lies at an address, or nil.
func (v *vm) holderOf(addr hw.Addr) *device {
	if b := v.mapped[v.space.Find(addr)]; b != nil && b.Flags&kfd.AllocVRAM != 0 {
		return b.device
	}
	return nil
}
