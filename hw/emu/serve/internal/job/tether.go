//go:build linux && (amd64 || arm64)

package job

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A Tether has Linux kill a process when this one ends, even by SIGKILL. It is a pipe whose two ends are both here:
// whichever closes first makes the other signal its owner.
type Tether struct{ ends [2]int }

// NewTether ties a process to this one.
func NewTether(pid int) (*Tether, error) {
	t := new(Tether)
	if err := unix.Pipe2(t.ends[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	for _, fd := range t.ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(fd), setting[0], setting[1]); err != nil && !errors.Is(err, unix.ESRCH) {
				t.Cut()
				return nil, os.NewSyscallError("fcntl", err)
			}
		}
	}
	return t, nil
}

// Cut lets the process go. It does nothing to a nil tether.
func (t *Tether) Cut() {
	if t == nil {
		return
	}
	for _, fd := range t.ends {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // cannot fail for a pipe
	}
	_, _ = unix.Close(t.ends[0]), unix.Close(t.ends[1])
}
