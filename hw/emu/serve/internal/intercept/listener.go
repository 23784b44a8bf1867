//go:build linux && (amd64 || arm64)

package intercept

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"structs"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
)

// A Listener receives the calls of one program and its descendants.
type Listener struct {
	done    chan struct{}
	err     error // why the receiver ended early
	unused  bool  // no process is left that has the filter
	preload *os.File
	keeper  *keeper

	// mu is held for reading while the descriptors are used.
	mu       sync.RWMutex
	fd, stop int // -1 once closed

	processes sync.Map // from thread to process ID; entries may be stale
}

// Config says what to intercept, and who answers.
type Config struct {
	// Answer gets each call, one at a time. The program's thread waits until it is answered, which any goroutine may do later.
	Answer func(*Call)
	// All intercepts every call that names a file. That reaches any program, but a signal can then make such a call fail.
	All bool
	// Traces has programs tell of their calls of HIP.
	Traces bool
	// Prepare, unless nil, runs on the thread that is about to start the program.
	Prepare func()
}

// Start starts a command, for which the caller waits as usual. SysProcAttr.Pdeathsig must not be set, since the thread
// that starts the command ends.
func Start(cmd *exec.Cmd, config Config) (*Listener, error) {
	l := &Listener{done: make(chan struct{}), fd: -1}
	var err error
	if l.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	listening := false
	onDisposableThread(func() {
		if l.fd, err = confineThread(filter(config.All)); err != nil {
			return
		}
		listening = true
		ready := make(chan error)
		go l.listen(unix.Gettid(), config, ready)
		if err = <-ready; err != nil {
			return
		}
		if config.Prepare != nil {
			config.Prepare()
		}
		err = cmd.Start()
	})
	switch {
	case !listening:
		return nil, errors.Join(err, unix.Close(l.stop))
	case err != nil:
		return nil, errors.Join(err, l.Close())
	}
	if err := checkAccess(cmd.Process.Pid); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait() // the error that matters is err
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// listen runs on threads that do not have the filter, which the keeper must not inherit.
func (l *Listener) listen(starter int, config Config, ready chan<- error) {
	defer close(l.done)
	// From Linux 6.6 this hands the processor straight to the other side, which halves a call's cost.
	_ = unix.IoctlSetInt(l.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	library, answer := native.Preload, config.Answer
	if config.Traces {
		library = native.Tracing
	}
	var err error
	if l.preload, err = library.File(); err == nil {
		l.keeper, err = startKeeper(l.fd)
	}
	ready <- err
	if err == nil {
		l.err = l.receive(starter, answer)
	}
}

// onDisposableThread runs f on a thread that then ends. A filter can be put on such a thread without
// touching the rest of the process: Go starts no thread from one that is locked.
func onDisposableThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The main thread never ends. While it is locked here, f cannot land on it.
		onDisposableThread(f)
		runtime.UnlockOSThread()
	}()
	<-done
}

// checkAccess fails if the host will not let this process read a child's memory.
func checkAccess(pid int) error {
	err := Memory(pid).Read(0, make([]byte, 1))
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return fmt.Errorf("cannot read the program's memory: %w; that needs kernel.yama.ptrace_scope at most 1, "+
			"a seccomp profile that allows process_vm_readv, and a program file that is readable", err)
	}
	return nil
}

// Done is closed when the last descendant has ended and been waited for, or the listener is closed.
func (l *Listener) Done() <-chan struct{} { return l.done }

// Helper is the ID of the listener's own child process.
func (l *Listener) Helper() int { return l.keeper.PID }

// Close stops receiving. The processes that are left go on as they would have without the filter, but for their GPUs.
func (l *Listener) Close() error {
	l.mu.RLock()
	_, _ = unix.Write(l.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only if it is closed
	l.mu.RUnlock()
	<-l.done
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fd < 0 {
		return nil
	}
	err := errors.Join(l.err, unix.Close(l.fd), unix.Close(l.stop))
	l.fd, l.stop = -1, -1
	_ = l.preload.Close() // it is in memory, or was never made
	if l.keeper != nil {
		l.keeper.takeOver(l.unused)
	}
	return err
}

// notification is struct seccomp_notif.
type notification struct {
	_                    structs.HostLayout
	id                   uint64
	thread, flags        uint32
	number, architecture uint32
	pc                   uint64
	arguments            [6]uint64
}

// receive lets the calls of the thread that starts the program through.
func (l *Listener) receive(starter int, answer func(*Call)) error {
	ready := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}, {Fd: int32(l.stop), Events: unix.POLLIN}}
	for {
		switch _, err := unix.Poll(ready, -1); {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return os.NewSyscallError("poll", err)
		case ready[1].Revents != 0 || ready[0].Revents&unix.POLLHUP != 0:
			l.unused = ready[0].Revents&unix.POLLHUP != 0
			return nil
		case ready[0].Revents&unix.POLLIN == 0:
			continue // Linux says POLLERR when a signal comes
		}
		n := l.keeper.latest()
		*n = notification{}
		switch _, err := control(l, unix.SECCOMP_IOCTL_NOTIF_RECV, n); {
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EINTR):
			continue // the caller was interrupted, or we were
		case err != nil:
			return os.NewSyscallError("receiving a system call", err)
		}
		call := &Call{listener: l, id: n.id, Thread: int(n.thread), FD: unix.AT_FDCWD}
		call.decode(n.number, n.arguments)
		if call.Thread == starter && unix.Tgkill(unix.Getpid(), starter, 0) == nil {
			call.Continue()
		} else if !call.preload(n.pc) {
			answer(call)
		}
	}
}

// control makes a request of the listener.
func control[T any](l *Listener, request uintptr, argument *T) (int, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}
