package driver

import (
	"slices"
	"syscall"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
)

// control is for requests that change the GPUs. Linux takes them only while the runtime is enabled.
func (s *Session) control(f func() error) error {
	return s.locked(func() error {
		if !s.process.hasRuntime() {
			return refuse(syscall.EPERM, hw.ErrInvalid, "the program's runtime is not enabled")
		}
		s.process.machine.processor.Settle()
		return f()
	})
}

// holds gives a channel that is closed when the debugger resumes a queue, or nil if it has not suspended it. The session may be nil.
func (s *Session) holds(q *Queue) <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.suspended[q]
}

// Held gives a channel that is closed when a debugger resumes the queue, or nil. The queue must not be destroyed before.
func (q *Queue) Held() <-chan struct{} {
	q.process.sched.Lock()
	defer q.process.sched.Unlock()
	return q.process.session.holds(q)
}

// Suspend saves the waves of some queues, and counts those. It marks the ids of the others, among them any that the debugger has yet to hear of.
func (s *Session) Suspend(ids []kfd.QueueID, cleared kfd.Exceptions) (count int, err error) {
	err = s.control(func() error {
		for i, id := range ids {
			q := s.process.queueWithID(id)
			if q == nil || s.ofQueues[q]&kfd.QueueNew != 0 {
				ids[i] |= kfd.QueueInvalid
				continue
			}
			count++
			s.ofQueues[q] &^= cleared
			if s.suspended[q] == nil {
				s.suspended[q] = make(chan struct{})
				q.ring.FlushCaches()
				q.ring.Update(true, q.ring.Priority)
			}
		}
		return nil
	})
	return count, err
}

// Resume undoes Suspend.
func (s *Session) Resume(ids []kfd.QueueID) (count int, err error) {
	err = s.control(func() error {
		for i, id := range ids {
			q := s.process.queueWithID(id)
			if q == nil {
				ids[i] |= kfd.QueueInvalid
				continue
			}
			count++
			if s.suspended[q] != nil {
				s.resume(q)
			}
		}
		return nil
	})
	return count, err
}

func (s *Session) resume(q *Queue) {
	close(s.suspended[q])
	delete(s.suspended, q)
	q.ring.FlushCaches()
	q.ring.Update(q.paused, q.ring.Priority)
}

// SetLaunchMode says how new waves start.
func (s *Session) SetLaunchMode(mode uint32) error {
	return s.control(func() error {
		if mode != kfd.LaunchNormally && mode != kfd.LaunchHalted && mode != kfd.LaunchStepping {
			return Invalid("there is no launch mode %d", mode)
		}
		for _, d := range s.devices {
			d.LaunchMode = mode
		}
		return nil
	})
}

// OverrideTraps enables traps in new waves. It answers with those that were enabled, and those that can be: here, only watchpoints.
func (s *Session) OverrideTraps(args *kfd.DebugOverride) error {
	return s.control(func() error {
		wanted, enabled := args.Wanted, args.Enabled
		args.Wanted, args.Enabled = kfd.TrapOnWatch, 0
		switch {
		case args.Mode > kfd.OverrideReplace:
			return refuse(syscall.EPERM, hw.ErrInvalid, "there is no override mode %d", args.Mode)
		case wanted&^kfd.TrapOnWatch != 0:
			return refuse(syscall.EACCES, hw.ErrNotSupported, "waves can trap on watchpoints, but not on %#x", wanted&^kfd.TrapOnWatch)
		}
		for _, d := range s.devices {
			if d.NewWavesWatch {
				args.Enabled = kfd.TrapOnWatch
			}
			if wanted != 0 {
				d.NewWavesWatch = enabled&kfd.TrapOnWatch != 0
			}
		}
		return nil
	})
}

// SetFlags answers with the flags that were set. They change nothing, since every trap is precise here.
func (s *Session) SetFlags(flags *uint32) error {
	return s.control(func() error {
		wanted := *flags
		*flags = s.flags
		isImprecise := func(v *vm) bool { return sysfs.Capability(v.GPU)&kfd.CapPreciseMemory == 0 }
		if wanted&^kfd.PreciseMemory != 0 || wanted != 0 && slices.ContainsFunc(s.process.vms, isImprecise) {
			return refuse(syscall.EACCES, hw.ErrNotSupported, "a GPU lacks the debug flags %#x", wanted)
		}
		s.flags = wanted
		return nil
	})
}

func (s *Session) device(id hw.GPUID) (*vm, *debuggedDevice, error) {
	v, err := s.process.vm(id)
	if err != nil {
		return nil, nil, refuse(syscall.ENODEV, hw.ErrInvalid, "no GPU has the id %d", id)
	}
	return v, s.devices[v], nil
}

// Watch sets a watchpoint, and answers with its id.
func (s *Session) Watch(args *kfd.DebugWatch) error {
	return s.control(func() error {
		v, d, err := s.device(args.GPU)
		if err != nil {
			return err
		}
		id := slices.Index(d.Watches[:], nil)
		if id < 0 {
			return refuse(syscall.ENOMEM, hw.ErrExhausted, "a GPU has %d watchpoints", len(d.Watches))
		}
		lowest, highest := sysfs.WatchMaskBits(v.Target)
		ignored := hw.Addr(^args.Mask)&(2<<highest-1) | (1<<lowest - 1)
		d.Watches[id], args.ID = &trap.Watch{Addr: args.Addr, Mask: ^ignored, Mode: args.Mode}, uint32(id)
		return nil
	})
}

// Unwatch clears a watchpoint.
func (s *Session) Unwatch(args *kfd.DebugUnwatch) error {
	return s.control(func() error {
		_, d, err := s.device(args.GPU)
		if err != nil {
			return err
		}
		if args.ID >= uint32(len(d.Watches)) || d.Watches[args.ID] == nil {
			return Invalid("no watchpoint has the id %d", args.ID)
		}
		d.Watches[args.ID] = nil
		return nil
	})
}

// Queues describes all of the process's, and clears exceptions of the first few.
func (s *Session) Queues(cleared kfd.Exceptions, few int) (list []kfd.QueueSnapshot, err error) {
	err = s.locked(func() error {
		for _, q := range s.process.queues {
			if q == nil {
				continue
			}
			ring := q.ring
			list = append(list, kfd.QueueSnapshot{
				Exceptions: s.ofQueues[q], Queue: q.ID, GPU: q.vm.ID, Type: q.kind,
				Ring: ring.Ring, RingSize: uint32(ring.RingSize), WritePointer: ring.WritePointer, ReadPointer: ring.ReadPointer,
				SaveArea: q.saveArea, SaveAreaSize: q.area.Size,
			})
			if len(list) <= few {
				s.ofQueues[q] &^= cleared
			}
		}
		return nil
	})
	return list, err
}

// Devices is Queues for the GPUs.
func (s *Session) Devices(cleared kfd.Exceptions, few int) (list []kfd.DeviceSnapshot, err error) {
	err = s.locked(func() error {
		for i, v := range s.process.vms {
			a, xccs := AperturesOf(v.GPU), max(v.XCCs, 1)
			list = append(list, kfd.DeviceSnapshot{
				Exceptions: s.devices[v].exceptions, GPU: v.ID, Target: uint32(v.Target), Firmware: uint32(v.Firmware),
				LDSBase: a.LDSBase, LDSLimit: a.LDSLimit, ScratchBase: a.ScratchBase, ScratchLimit: a.ScratchLimit,
				GPUVMBase: a.GPUVMBase, GPUVMLimit: a.GPUVMLimit,
				LocationID: v.PCI.Location, VendorID: uint32(v.PCI.Vendor), DeviceID: uint32(v.PCI.Device),
				SIMDCount: uint32(v.ComputeUnits * v.SIMDsPerCU), MaxWavesPerSIMD: uint32(v.WavesPerSIMD), NumXCC: uint32(xccs),
				ArrayCount: uint32(v.ShaderEngines * v.ArraysPerEngine / xccs), SIMDArraysPerEngine: uint32(v.ArraysPerEngine),
				Capability: sysfs.Capability(v.GPU), DebugProp: sysfs.DebugProperties(v.Target),
			})
			if i < few {
				s.devices[v].exceptions &^= cleared
			}
		}
		return nil
	})
	return list, err
}
