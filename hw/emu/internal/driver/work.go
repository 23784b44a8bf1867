package driver

import (
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/count"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/occupancy"
	"github.com/pumice-gpu/pumice/internal/perfcounter"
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
	Origin     any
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

// A workReporter turns the events of a process into the dispatches and transfers that an [Observer] is given.
type workReporter struct {
	observe.NopProcess
	process *Process
}

func (r workReporter) QueueCreated(info observe.QueueInfo) observe.Queue {
	v, _ := r.process.vm(info.GPU.ID) // which has just made the queue
	index := slices.IndexFunc(r.process.queues, func(q *Queue) bool { return q != nil && q.serial == info.ID })
	return queueReporter{process: r.process, vm: v, id: info.ID, queue: r.process.queues[index]}
}

type queueReporter struct {
	observe.NopQueue
	process *Process
	vm      *vm
	id      uint64
	queue   *Queue
}

func (r queueReporter) Dispatching(d *observe.Dispatch) {
	m := r.process.machine
	var audience []*subscription
	for _, s := range m.subscriptions {
		if s.covers(r.process) && s.Dispatch != nil {
			audience = append(audience, s)
		}
	}
	if audience == nil {
		return
	}
	report := describeLaunch(d.GPU, &d.Launch)
	report.Kernel, report.Queue, report.Start = d.Kernel(), r.id, m.Now()
	report.Origin = r.queue.originAt(d.ID)
	if code := r.process.CodeAt(d.Entry); code != nil {
		report.Code = code.Object
	}
	d.OnEnd(func(err error) {
		report.End = m.Now()
		report.Err = err
		for _, s := range audience {
			s.Dispatch(report)
		}
	})
	if slices.ContainsFunc(audience, func(s *subscription) bool { return s.Count }) {
		count.Dispatch(d, m.config.Compute.Threads, report)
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

func (r queueReporter) Moved(move observe.Move, start time.Duration) {
	m, from, to := r.process.machine, r.vm.holderOf(move.Src), r.vm.holderOf(move.Dst)
	r.vm.countTraffic(from, to, move.Bytes)
	t := Transfer{GPU: r.vm.GPU, Queue: r.id, Fill: move.Src == 0, Bytes: move.Bytes, Start: start, End: m.Now()}
	if len(m.subscriptions) > 0 {
		read, _ := r.queue.ring.Indexes()
		t.Origin = r.queue.originAt(read)
	}
	m.tell(r.process, t, from, to)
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

func (m *Machine) countByPlace(d *observe.Dispatch, instanceOf func(wave.Place) perfcounter.Instance, report func(perfcounter.Instance, *counters.Counts)) {
	count.ByPlace(d, m.config.Compute.Threads, instanceOf, report)
}
