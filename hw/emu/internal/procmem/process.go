//go:build linux && (amd64 || arm64)

package procmem

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/agent"
)

// A Process is a hold on an address space, and a [mem.Host]. It never comes to mean another process of the same ID, nor
// the program that the process goes on to execute. Nothing may use it while it is being closed.
type Process struct {
	ID int
	// NoAgent, unless nil, is called when an update cannot be made atomically.
	NoAgent func()

	memory   int // this file of /proc stays with the address space that it was opened on
	areas    areas
	mailbox  mailbox
	isSelf   bool
	vanished atomic.Bool
}

var errEnded = errors.New("of a program that has ended")

// Open takes hold of the process that a thread belongs to.
func Open(pid, thread int) (*Process, error) {
	p := &Process{ID: pid, memory: -1, areas: areas{fd: -1}}
	for name, fd := range map[string]*int{"mem": &p.memory, "maps": &p.areas.fd} {
		path := fmt.Sprintf("/proc/%d/%s", thread, name)
		var err error
		if *fd, err = unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			p.Close()
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
	}
	return p, nil
}

// Close lets go of the process.
func (p *Process) Close() {
	_, _ = unix.Close(p.memory), unix.Close(p.areas.fd) // they were only for reading
	p.memory, p.areas.fd = -1, -1
}

// SetMailbox gives the process's agent its work from now on.
func (p *Process) SetMailbox(m *agent.Mailbox) { p.mailbox.shared.Store(m) }

// Ended reports whether the process has exited, or has become another program.
func (p *Process) Ended() bool {
	var probe [1]byte
	n, err := unix.Pread(p.memory, probe[:], 0)
	return n == 0 && err == nil || errors.Is(err, unix.EBADF)
}

// Vanished reports whether an access has failed because the process had ended. It is not to blame for that fault.
func (p *Process) Vanished() bool { return p.vanished.Load() }

func (p *Process) checkAlive() error {
	if p.isSelf || !p.Ended() {
		return nil
	}
	p.vanished.Store(true)
	return errEnded
}

// Read implements [mem.Host].
func (p *Process) Read(addr uint64, into []byte) (int, error) {
	done, err := transfer(unix.ProcessVMReadv, p.ID, into, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(into)}})
	if ended := p.checkAlive(); ended != nil {
		return 0, ended
	}
	return done, describe(err)
}

// Write implements [mem.Host].
func (p *Process) Write(addr uint64, data []byte) error {
	return p.scatter(data, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(data)}})
}

// scatter spreads data over some ranges, in order.
func (p *Process) scatter(data []byte, ranges []unix.RemoteIovec) error {
	if err := p.checkAlive(); err != nil {
		return err
	}
	done, err := transfer(unix.ProcessVMWritev, p.ID, data, ranges)
	if err == nil {
		return nil
	}
	if ended := p.checkAlive(); ended != nil {
		return ended
	}
	for _, r := range ranges {
		if done >= r.Len {
			done -= r.Len
		} else if area, found := p.Area(uint64(r.Base) + uint64(done)); found && area.Readable && !area.Writable {
			return mem.ErrReadOnly
		} else {
			break
		}
	}
	return describe(err)
}

type mover func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error)

func transfer(move mover, pid int, data []byte, ranges []unix.RemoteIovec) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	moved, err := move(pid, []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, ranges, 0)
	if err == nil && moved < len(data) {
		err = unix.EFAULT
	}
	return max(moved, 0), err
}

func describe(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EFAULT):
		return mem.ErrUnmapped
	}
	return fmt.Errorf("that the emulator may not reach: %w", err)
}
