//go:build amd64 || arm64

package signals

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Last is the highest number of a signal.
const Last unix.Signal = 64

// The handlers that are no functions.
const (
	byDefault = 0
	ignoring  = 1
)

// An action is Linux's struct sigaction. It starts with the handler.
type action [4]uintptr

// exchange cannot fail for a signal that can be caught.
func exchange(signal unix.Signal, to *action) (old action) {
	const setSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(&old)), setSize, 0, 0)
	return old
}

// An Inheritance is what this process's parent had it ignore and block.
type Inheritance struct {
	Ignored []unix.Signal
	mask    uint64
}

// Inherited finds it out. In a program that has been stripped of its symbols, it knows only of SIGHUP, SIGINT and the
// signals that stop a process.
func Inherited() Inheritance {
	f := readFirst()
	in := Inheritance{mask: f.Mask}
	for signal := unix.Signal(1); signal <= Last; signal++ {
		if f.Handlers[signal] == ignoring || exchange(signal, nil)[0] == ignoring {
			in.Ignored = append(in.Ignored, signal)
		}
	}
	return in
}

// Block gives the calling thread the inherited mask. The thread must be locked, and about to end.
func (in Inheritance) Block() {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{in.mask}}, nil) // any mask is valid
}

// Exec is unix.Exec that passes the inheritance on.
func Exec(path string, args, environment []string) error {
	in := Inherited()
	runtime.LockOSThread()
	for _, signal := range in.Ignored {
		exchange(signal, &action{ignoring})
	}
	in.Block()
	return unix.Exec(path, args, environment)
}

// Raise lets a signal do to this process what it does by default, without Go's handlers, which would print a trace.
// If that is to stop, Raise returns when the process is continued.
func Raise(signal unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var mask unix.Sigset_t
	handler := exchange(signal, &action{byDefault})
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (signal - 1)}}, &mask) // any mask is valid
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), signal)                                                // the thread exists
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil)
	exchange(signal, &handler)
}
