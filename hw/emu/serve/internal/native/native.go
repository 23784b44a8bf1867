//go:build linux && (amd64 || arm64)

// Package native holds the small parts of the server that cannot be Go: four libraries that run inside the job's
// programs, and two helper processes. Their C sources need no libc, and go generate rebuilds them.
package native

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

//go:generate sh build.sh

//go:embed bin
var binaries embed.FS

// A Part is a library or a program. Its source says what it does.
type Part string

// The parts.
const (
	Preload Part = "preload.so"
	Tracing Part = "tracing.so" // takes the place of Preload in a job that is traced, or checked for leaks
	Tool    Part = "tool.so"
	Network Part = "network.so"
	Keeper  Part = "keeper"
	Witness Part = "witness"
)

// Bytes is the part's ELF file for this host.
func (p Part) Bytes() ([]byte, error) {
	return binaries.ReadFile("bin/" + runtime.GOARCH + "-" + string(p))
}

// File is a memory file that holds the part.
func (p Part) File() (*os.File, error) {
	data, err := p.Bytes()
	if err != nil {
		return nil, err
	}
	return SealedFile(string(p), data)
}

// SealedFile makes a memory file that nobody can change, and that has the [Mark].
func SealedFile(name string, data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), name)
	if _, err = file.WriteAt(data, 0); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err = errors.Join(err, Mark(fd)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Mark sets a memory file's sticky bit, by which the preloaded library knows the server's files.
func Mark(fd int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	return os.NewSyscallError("fchmod", unix.Fchmod(fd, stat.Mode&^unix.S_IFMT|unix.S_ISVTX))
}

// A Helper is a running program. It ends, or begins its work, when its socket is closed.
type Helper struct {
	PID    int
	Socket *os.File
	Ended  <-chan struct{}
}

// Start runs a program with a socket as its descriptor 0, and these files after it.
func (p Part) Start(attributes syscall.SysProcAttr, files ...*os.File) (*Helper, error) {
	program, err := p.File()
	if err != nil {
		return nil, err
	}
	defer program.Close() //nolint:errcheck // It is in memory.
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(pair[0], true) // for deadlines; it cannot fail for a new socket
	ours, theirs := os.NewFile(uintptr(pair[0]), string(p)), os.NewFile(uintptr(pair[1]), string(p))
	defer theirs.Close() //nolint:errcheck // The helper has its own.

	files = append(append([]*os.File{theirs}, files...), program)
	path := "/proc/self/fd/" + strconv.Itoa(len(files)-1)
	process, err := os.StartProcess(path, []string{string(p)}, &os.ProcAttr{Dir: "/", Env: []string{}, Files: files, Sys: &attributes})
	if err != nil {
		cause := errors.Unwrap(err) // without the path, which would pass for the job's
		return nil, errors.Join(fmt.Errorf("cannot start a helper from memory, which needs /proc and vm.memfd_noexec=0: %w", cause), ours.Close())
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = process.Wait() // a stand-in may have reaped it
	}()
	return &Helper{PID: process.Pid, Socket: ours, Ended: ended}, nil
}
