package driver

import (
	"cmp"
	"context"
	"errors"
	"syscall"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A Session is a debugger's hold on one context, as in Linux's kfd_debug.c. This file has its exceptions; what it
// sets on the GPUs is in debug_control.go.
type Session struct {
	process *Process
	// Owner is the process id of the debugger.
	Owner    int
	notifier Notifier

	subscribed, ofProcess kfd.Exceptions
	ofQueues              map[*Queue]kfd.Exceptions
	devices               map[*vm]*debuggedDevice
	suspended             map[*Queue]chan struct{} // closed when it is resumed
	flags                 uint32

	awaited      bool // the runtime waits for the debugger to take note of it
	acknowledged chan struct{}
}

// A Notifier wakes a debugger. It must not block.
type Notifier interface {
	Notify()
	Close()
}

type debuggedDevice struct {
	trap.Debugger
	exceptions kfd.Exceptions
	violation  *hw.Fault // the first page fault that the debugger has not cleared
}

// Debug attaches a debugger, and describes the runtime. The session closes the notifier when it ends.
func (p *Process) Debug(owner int, subscribed kfd.Exceptions, notifier Notifier) (runtime kfd.RuntimeInfo, err error) {
	err = p.locked(func() error {
		if p.session != nil {
			return refuse(syscall.EALREADY, hw.ErrBusy, "the process already has a debugger")
		}
		s := &Session{
			process: p, Owner: owner, notifier: notifier, subscribed: subscribed,
			ofQueues: map[*Queue]kfd.Exceptions{}, devices: map[*vm]*debuggedDevice{}, suspended: map[*Queue]chan struct{}{},
		}
		p.machine.processor.Settle()
		for _, v := range p.vms {
			s.devices[v] = &debuggedDevice{Debugger: trap.Debugger{Raise: s.raiseFromWave}}
			v.traps.Debugger = &s.devices[v].Debugger
		}
		p.session, runtime = s, p.runtime
		return nil
	})
	return runtime, err
}

// Session is nil unless a debugger is attached.
func (p *Process) Session() *Session {
	p.sched.Lock()
	defer p.sched.Unlock()
	return p.session
}

func (s *Session) locked(f func() error) error {
	defer s.process.sched.Kick()
	return s.process.locked(func() error {
		if s.process.session != s {
			return Invalid("the debugger has been detached")
		}
		return f()
	})
}

// Close detaches the debugger. Waves that it has left halted stay so.
func (s *Session) Close() error {
	return s.locked(func() error {
		s.process.machine.processor.Settle()
		for q := range s.suspended {
			s.resume(q)
		}
		s.end()
		return nil
	})
}

func (s *Session) end() {
	for _, resumed := range s.suspended {
		close(resumed)
	}
	for v := range s.devices {
		v.traps.Debugger = nil
	}
	s.acknowledge()
	s.notifier.Close()
	s.process.session = nil
}

func (s *Session) announceRuntime() {
	s.awaited, s.acknowledged = true, make(chan struct{})
	s.ofProcess |= kfd.ProcessRuntime
	s.tell(kfd.ProcessRuntime)
}

func (s *Session) acknowledge() {
	if s.acknowledged == nil {
		return
	}
	select {
	case <-s.acknowledged:
	default:
		close(s.acknowledged)
	}
}

// AwaitAcknowledgement follows [Process.EnableRuntime]. If ctx ends first, the request must be made again.
func (s *Session) AwaitAcknowledgement(ctx context.Context) error {
	s.process.sched.Lock()
	acknowledged := s.acknowledged
	s.process.sched.Unlock()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-acknowledged:
	}
	return s.process.locked(func() error {
		s.awaited = false
		return nil
	})
}

// tell reports whether the debugger has subscribed to some of the exceptions.
func (s *Session) tell(exceptions kfd.Exceptions) bool {
	if s.subscribed&exceptions == 0 {
		return false
	}
	s.notifier.Notify()
	return true
}

func (s *Session) raiseForQueue(q *Queue, exceptions kfd.Exceptions) bool {
	s.ofQueues[q] |= exceptions
	return s.tell(exceptions)
}

func (s *Session) raisePageFault(v *vm, fault *hw.Fault) bool {
	d := s.devices[v]
	d.exceptions |= kfd.DeviceMemoryViolation
	d.violation = cmp.Or(d.violation, fault)
	return s.tell(kfd.DeviceMemoryViolation)
}

func (s *Session) forgetQueue(q *Queue) {
	delete(s.ofQueues, q)
	if resumed := s.suspended[q]; resumed != nil {
		close(resumed)
		delete(s.suspended, q)
	}
	s.devices[q.vm].exceptions |= kfd.DeviceQueueDeleted
	s.tell(kfd.DeviceQueueDeleted)
}

// raiseFromWave takes an interrupt of the program's trap handler.
func (s *Session) raiseFromWave(id kfd.QueueID, exceptions kfd.Exceptions, fault *hw.Fault) {
	p := s.process
	exceptions &= kfd.OfQueues
	q := p.queueWithID(id)
	if q == nil {
		return
	}
	if exceptions&^kfd.WaveTrap != 0 && s.ofQueues[q]&exceptions == 0 && p.config.Stopped != nil {
		p.findSource(fault.Wave)
		p.config.Stopped(q.String(), fault)
	}
	if errors.Is(fault, hw.ErrMemoryFault) {
		s.raisePageFault(q.vm, fault)
	}
	if !s.raiseForQueue(q, exceptions) {
		q.reportException(exceptions)
	}
}

// takes reports whether the debugger hears of a fault that has stopped a queue, in place of the runtime.
func (s *Session) takes(q *Queue, fault *hw.Fault, status aql.Status) bool {
	if errors.Is(fault, hw.ErrMemoryFault) {
		return s.raisePageFault(q.vm, fault)
	}
	// The waves are gone, and a debugger passes an exception on only by resuming one.
	exception := exceptionOf(fault, status)
	return q.engines == nil && fault.Wave == nil && exception != kfd.WaveIllegalInstruction && s.raiseForQueue(q, exception)
}

// Subscribe chooses the exceptions of which the debugger hears.
func (s *Session) Subscribe(exceptions kfd.Exceptions) error {
	return s.locked(func() error {
		s.subscribed = exceptions
		pending := s.ofProcess
		for _, raised := range s.ofQueues {
			pending |= raised
		}
		for _, d := range s.devices {
			pending |= d.exceptions
		}
		s.tell(pending)
		return nil
	})
}

// NextEvent finds a source with an exception that is subscribed to. It replaces those that are to be cleared with all that the source had.
func (s *Session) NextEvent(event *kfd.DebugEvent) error {
	return s.locked(func() error {
		cleared := event.Exceptions
		for _, q := range s.process.queues {
			if raised := s.ofQueues[q]; raised&s.subscribed != 0 {
				*event = kfd.DebugEvent{Exceptions: raised, GPU: q.vm.ID, Queue: q.ID}
				s.ofQueues[q] &^= cleared
				return nil
			}
		}
		for _, v := range s.process.vms {
			if d := s.devices[v]; d.exceptions&s.subscribed != 0 {
				*event = kfd.DebugEvent{Exceptions: d.exceptions, GPU: v.ID}
				d.exceptions &^= cleared
				return nil
			}
		}
		*event = kfd.DebugEvent{}
		if s.ofProcess&s.subscribed == 0 {
			return syscall.EAGAIN
		}
		event.Exceptions = s.ofProcess
		s.ofProcess &^= cleared
		return nil
	})
}

// Describe gives what is known of an exception that a queue, a GPU or the process has raised.
func (s *Session) Describe(exception kfd.Exceptions, source uint32, clears bool) (info []byte, err error) {
	var cleared kfd.Exceptions
	if clears {
		cleared = exception
	}
	err = s.locked(func() error {
		var raised kfd.Exceptions
		p := s.process
		switch v, _ := p.vm(hw.GPUID(source)); {
		case exception&kfd.OfQueues != 0 && p.queueWithID(kfd.QueueID(source)) != nil:
			q := p.queues[source]
			raised = s.ofQueues[q]
			s.ofQueues[q] &^= cleared
		case exception&kfd.OfDevices != 0 && v != nil:
			d := s.devices[v]
			raised = d.exceptions
			d.exceptions &^= cleared
			if exception == kfd.DeviceMemoryViolation && d.violation != nil {
				info = kfd.Bytes(new(v.describePageFault(d.violation)))
			}
			if cleared == kfd.DeviceMemoryViolation {
				d.violation = nil
			}
		case exception&kfd.OfProcess != 0:
			raised = s.ofProcess
			s.ofProcess &^= cleared
			info = kfd.Bytes(new(p.runtime))
		default:
			return Invalid("source %d cannot have the exception %#x", source, uint64(exception))
		}
		if raised&exception == 0 {
			return refuse(syscall.ENODATA, hw.ErrInvalid, "source %d has not raised the exception %#x", source, uint64(exception))
		}
		return nil
	})
	return info, err
}

// TellRuntime passes exceptions on to the program, or lets its runtime start or end.
func (s *Session) TellRuntime(event *kfd.DebugEvent) error {
	return s.locked(func() error {
		p := s.process
		if event.Exceptions&kfd.DeviceMemoryViolation != 0 {
			v, err := p.vm(event.GPU)
			if err != nil {
				return syscall.ENODEV
			}
			p.machine.processor.Settle()
			p.pageFault(v, cmp.Or(s.devices[v].violation, &hw.Fault{Kind: hw.ErrMemoryFault, GPU: v.ID, Detail: "passed on by the debugger"}))
		}
		if event.Exceptions&kfd.ProcessRuntime != 0 {
			s.acknowledge()
		}
		rest := event.Exceptions &^ (kfd.DeviceMemoryViolation | kfd.ProcessRuntime)
		q := p.queueWithID(event.Queue)
		switch {
		case rest == 0:
		case q == nil:
			return refuse(syscall.EBADF, hw.ErrInvalid, "no queue has the id %d", event.Queue)
		default:
			q.reportException(rest)
		}
		return nil
	})
}
