//go:build linux && (amd64 || arm64)

package job

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Job is a program and all its descendants.
type Job struct {
	standIn *standIn // may be nil
	pid     int
	tether  *Tether
	ended   chan struct{}
}

// New comes before the program starts. With standIn, this process hands on signals and adopts orphans, whose memory
// Yama would otherwise put out of reach. It then reaps every child.
func New(standIn bool) (j *Job, err error) {
	j = &Job{ended: make(chan struct{})}
	if standIn {
		j.standIn, err = newStandIn()
	}
	return j, err
}

// Prepare is for the thread that is about to start the program.
func (j *Job) Prepare() {
	if j.standIn != nil {
		j.standIn.prepare()
	}
}

// Started begins to watch the program. The caller still has to reap it, once it has [Job.Ended].
func (j *Job) Started(program *os.Process) (err error) {
	j.pid = program.Pid
	if j.standIn != nil {
		j.standIn.begin(program, j.ended)
	}
	go j.watch()
	j.tether, err = NewTether(j.pid)
	return err
}

// Ended is closed when the program has.
func (j *Job) Ended() <-chan struct{} { return j.ended }

// Interrupts gives the signals that ask the job to end, as from a CI's time limit. The program has been given them too.
func (j *Job) Interrupts() <-chan unix.Signal {
	if j.standIn == nil {
		return nil
	}
	return j.standIn.interrupts
}

// Reaped says that the caller has reaped the program. Orphans are then reaped in the background until none is left.
func (j *Job) Reaped() {
	if j.standIn != nil {
		go waitFor(0, true, func(unix.Signal) {})
	}
}

// Close lets signals act on this process again.
func (j *Job) Close() {
	j.tether.Cut()
	if j.standIn != nil {
		j.standIn.close()
	}
}

func (j *Job) watch() {
	defer close(j.ended)
	waitFor(j.pid, j.standIn != nil, func(signal unix.Signal) {
		if j.standIn != nil {
			j.standIn.stops <- signal
		}
	})
}

// childInfo is siginfo_t for SIGCHLD.
type childInfo struct {
	_, _, code, _  int32
	pid, _, status int32
	_              [25]int32
}

// waitFor returns when there is no child, or one with this ID has ended, which it leaves. It tells of that child's stops.
func waitFor(pid int, reapsOthers bool, stopped func(unix.Signal)) {
	const childStopped = 5 // CLD_STOPPED
	kind, id := unix.P_PID, pid
	if reapsOthers {
		kind, id = unix.P_ALL, 0
	}
	for {
		var info childInfo
		err := unix.Waitid(kind, id, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil)
		switch isProgram := int(info.pid) == pid; {
		case errors.Is(err, unix.EINTR):
		case err != nil || isProgram && info.code != childStopped:
			return
		case isProgram:
			_ = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOHANG, nil) // it only clears the event
			stopped(unix.Signal(info.status))
		default:
			_, _ = unix.Wait4(int(info.pid), nil, unix.WNOHANG|unix.WUNTRACED, nil) // nobody wants an orphan's status
		}
	}
}
