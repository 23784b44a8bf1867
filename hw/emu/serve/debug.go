//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/procmem"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/vfs"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// debugTrap answers a debugger, or a process that dumps its own core.
func (r *request) debugTrap(args *kfd.DebugTrapArgs) error {
	target, err := r.debuggee(int(args.PID), args.Op)
	if err != nil {
		return err
	}
	if args.Op == kfd.DebugOpEnable {
		return r.attach(target, kfd.DebugArgs[kfd.DebugEnable](args))
	}
	s := target.Session()
	if s == nil {
		return driver.Invalid("process %d has no debugger", args.PID)
	}
	switch args.Op {
	case kfd.DebugOpDisable:
		return s.Close()
	case kfd.DebugOpTellRuntime:
		return s.TellRuntime(kfd.DebugArgs[kfd.DebugEvent](args))
	case kfd.DebugOpSubscribe:
		return s.Subscribe(kfd.DebugArgs[kfd.DebugEnable](args).Exceptions)
	case kfd.DebugOpOverrideTraps:
		return s.OverrideTraps(kfd.DebugArgs[kfd.DebugOverride](args))
	case kfd.DebugOpSetLaunchMode:
		return s.SetLaunchMode(kfd.DebugArgs[kfd.DebugSetting](args).Value)
	case kfd.DebugOpSuspend:
		a := kfd.DebugArgs[kfd.DebugSuspend](args)
		return r.onQueues(a.Queues, a.Count, func(ids []kfd.QueueID) (int, error) { return s.Suspend(ids, a.Cleared) })
	case kfd.DebugOpResume:
		a := kfd.DebugArgs[kfd.DebugResume](args)
		return r.onQueues(a.Queues, a.Count, s.Resume)
	case kfd.DebugOpWatch:
		return s.Watch(kfd.DebugArgs[kfd.DebugWatch](args))
	case kfd.DebugOpUnwatch:
		return s.Unwatch(kfd.DebugArgs[kfd.DebugUnwatch](args))
	case kfd.DebugOpSetFlags:
		return s.SetFlags(&kfd.DebugArgs[kfd.DebugSetting](args).Value)
	case kfd.DebugOpQueryEvent:
		return s.NextEvent(kfd.DebugArgs[kfd.DebugEvent](args))
	case kfd.DebugOpQueryException:
		return r.describeException(s, kfd.DebugArgs[kfd.DebugException](args))
	case kfd.DebugOpListQueues:
		return writeSnapshot(r, kfd.DebugArgs[kfd.DebugSnapshot](args), s.Queues)
	case kfd.DebugOpListDevices:
		return writeSnapshot(r, kfd.DebugArgs[kfd.DebugSnapshot](args), s.Devices)
	}
	return driver.Invalid("there is no debug operation %d", args.Op)
}

// debuggee finds the primary context of a process. A tracer may attach before the process has opened the driver.
func (r *request) debuggee(pid int, op kfd.DebugOp) (*kfdContext, error) {
	if r.context.secondary() {
		return nil, fmt.Errorf("%w: a secondary context cannot debug", unix.EOPNOTSUPP)
	}
	if pid == r.caller {
		return r.context, nil
	}
	if c := r.clients[pid]; c != nil && c.process.Ended() {
		r.dismiss(c)
	}
	traces, err := r.call.Traces(pid)
	c := r.clients[pid]
	switch isOpen := c != nil && len(c.contexts) > 0; {
	case err != nil, !isOpen && (op != kfd.DebugOpEnable || !traces):
		return nil, fmt.Errorf("%w: process %d does not use a GPU", unix.ESRCH, pid)
	case !traces && op != kfd.DebugOpDisable:
		return nil, fmt.Errorf("%w: the caller does not trace process %d", unix.EPERM, pid)
	case isOpen:
		return c.contexts[0], nil
	case c == nil:
		if c, err = r.adopt(pid); err != nil {
			return nil, err
		}
	}
	return r.newContext(c, &vfs.Device{Path: kfd.DevicePath})
}

func (s *server) adopt(pid int) (*client, error) {
	process, err := procmem.Open(pid, pid)
	if err != nil {
		return nil, err
	}
	c, err := s.admit(process, false)
	if err == nil {
		c.isAdopted = true
	}
	return c, err
}

func (r *request) attach(target *kfdContext, args *kfd.DebugEnable) error {
	pipe, err := r.openNotifier(int(int32(args.NotifyFD)))
	if err != nil {
		return err
	}
	runtime, err := target.Debug(r.caller, args.Exceptions, pipe)
	if err != nil {
		pipe.Close()
		return err
	}
	return r.writeSized(args.Runtime, &args.RuntimeSize, kfd.Bytes(&runtime))
}

// detachDebugger ends the sessions of a process that has gone.
func (s *server) detachDebugger(pid int) {
	for _, c := range s.clients {
		if len(c.contexts) == 0 {
			continue
		}
		if session := c.contexts[0].Session(); session != nil && session.Owner == pid {
			_ = session.Close() // fails only if the machine has closed
		}
	}
}

// A notifier is the server's end of a debugger's pipe, or -1.
type notifier int

// openNotifier gives none for a file that is not a pipe. ROCr names /dev/kfd itself, and subscribes to nothing.
func (r *request) openNotifier(fd int) (notifier, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", r.call.Thread, fd)
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil {
		return -1, unix.EBADF
	}
	if status.Mode&unix.S_IFMT != unix.S_IFIFO {
		return -1, nil
	}
	// Opened for reading too, it raises no SIGPIPE once the debugger has gone.
	own, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return notifier(own), err
}

func (n notifier) Notify() { _, _ = unix.Write(int(n), []byte{'.'}) } // a full pipe wakes its reader too

func (n notifier) Close() { _ = unix.Close(int(n)) } // it may be none

// writeSized gives the caller as much as it has room for, and tells it how much there is.
func (r *request) writeSized(at kfd.Pointer, size *uint32, data []byte) error {
	room := *size
	*size = uint32(len(data))
	return r.write(at, data[:min(room, *size)])
}

func (r *request) onQueues(at kfd.Pointer, count uint32, change func([]kfd.QueueID) (int, error)) error {
	ids, err := readArray[kfd.QueueID](r, at, count)
	if err != nil {
		return err
	}
	if r.result, err = change(ids); err != nil {
		return err
	}
	return r.write(at, kfd.SliceBytes(ids))
}

func (r *request) describeException(s *driver.Session, args *kfd.DebugException) error {
	if args.Info == 0 {
		return driver.Invalid("no room for the answer")
	}
	info, err := s.Describe(kfd.Exceptions(1)<<(args.Code-1), args.Source, args.Clear != 0)
	if err != nil {
		return err
	}
	return r.writeSized(args.Info, &args.InfoSize, info)
}

// writeSnapshot fills the caller's array, whose entries may be shorter or longer than ours.
func writeSnapshot[T any](r *request, args *kfd.DebugSnapshot, list func(kfd.Exceptions, int) ([]T, error)) error {
	room, stride := int(args.Count), kfd.Pointer(args.EntrySize)
	if args.Entries == 0 && room > 0 || stride == 0 {
		return driver.Invalid("no room for a snapshot")
	}
	entries, err := list(args.Cleared, room)
	args.Count, args.EntrySize = uint32(len(entries)), min(args.EntrySize, uint32(len(kfd.Bytes(new(T)))))
	for i := 0; i < min(room, len(entries)) && err == nil; i++ {
		err = r.write(args.Entries+kfd.Pointer(i)*stride, kfd.Bytes(&entries[i])[:args.EntrySize])
	}
	return err
}
