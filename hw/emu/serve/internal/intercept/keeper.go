//go:build linux && (amd64 || arm64)

package intercept

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
)

// A keeper is the process that lets calls through once the listener has closed, or this process has been killed.
type keeper struct {
	*native.Helper
	shared []byte // calls are received here, so that it can answer one that this process took to its grave
}

func startKeeper(listener int) (*keeper, error) {
	copied, err := unix.FcntlInt(uintptr(listener), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	calls := os.NewFile(uintptr(copied), "seccomp")
	defer calls.Close() //nolint:errcheck // The helper has its own.
	fd, err := unix.MemfdCreate("latest call", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	latest, size := os.NewFile(uintptr(fd), "latest call"), int(unsafe.Sizeof(notification{}))
	defer latest.Close() //nolint:errcheck // It is in memory.
	if err := latest.Truncate(int64(size)); err != nil {
		return nil, err
	}
	k := new(keeper)
	if k.shared, err = unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	// In a session of its own, it survives a SIGKILL to the job's process group.
	if k.Helper, err = native.Keeper.Start(syscall.SysProcAttr{Setsid: true}, calls, latest); err != nil {
		return nil, errors.Join(err, unix.Munmap(k.shared))
	}
	return k, nil
}

func (k *keeper) latest() *notification { return (*notification)(unsafe.Pointer(&k.shared[0])) }

// takeOver waits for a keeper that has nothing to do, since a container may have nobody to reap an orphan.
func (k *keeper) takeOver(isIdle bool) {
	_, _ = k.Socket.Close(), unix.Munmap(k.shared) // neither can lose anything
	if isIdle {
		<-k.Ended
	}
}
