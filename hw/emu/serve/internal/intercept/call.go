//go:build linux && (amd64 || arm64)

package intercept

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"structs"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/internal/kfd"
)

// An Op is a family of system calls.
type Op uint8

// The families, and the fields that each sets besides FD.
const (
	Ioctl        Op = iota + 1 // Request, Buffer
	Mmap                       // shared or at a high offset, of a file: Buffer, Size, Mode (PROT_), MAP_ Flags, Offset
	Open                       // Flags of open(2)
	Stat                       // AT_ Flags, Buffer
	Statx                      // AT_ Flags, Buffer
	Access                     // AT_ Flags, Mode
	Readlink                   // Buffer, Size
	ReadDir                    // Buffer, Size
	GetAttribute               // AT_ Flags
	Position                   // a read or write at a high offset
	Resolve                    // realpath(3): Buffer, Size
	Exit                       // of a process that has opened a device: Mode is its status
	Launching                  // a kernel: Buffer lies in the file that should hold its code
	Launched                   // Buffer likewise; Mode, unless zero, is the error
	StaticStart                // a static C program has started, which gets no library
)

// A Call is a system call that waits for one answer: Continue, Return, Fail or ReturnFile. An answer to a
// caller that has been killed is dropped.
type Call struct {
	Op      Op
	Thread  int
	FD      int // what the call is about, or the directory of a relative path
	Request kfd.Request
	Flags   int
	Mode    uint32
	Buffer  uint64 // an address in the caller
	Size    int
	Offset  uint64
	Asked   bool // by the preloaded library

	listener *Listener
	id       uint64
	path     uint64
}

// Path is the path that the call names. It is empty if the call is about FD itself.
func (c *Call) Path() (string, error) {
	if c.path == 0 && c.Op != Open && c.Flags&unix.AT_EMPTY_PATH != 0 {
		return "", nil
	}
	// A piece never crosses a page, since the next may not be mapped.
	var piece [256]byte
	var path []byte
	for at := c.path; len(path) < unix.PathMax; {
		part := piece[at%uint64(len(piece)):]
		if err := c.Read(at, part); err != nil {
			return "", err
		}
		text, _, ended := bytes.Cut(part, []byte{0})
		path = append(path, text...)
		if ended {
			return string(path), nil
		}
		at += uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

// Read copies from the caller's memory.
func (c *Call) Read(addr uint64, into []byte) error { return Memory(c.Thread).Read(addr, into) }

// Write copies to the caller's memory, unless the caller is gone and its ID may be another's.
func (c *Call) Write(addr uint64, data []byte) error {
	if !c.Waiting() {
		return unix.ESRCH
	}
	return Memory(c.Thread).Write(addr, data)
}

// Waiting reports whether the caller is still alive and unanswered. If so, whatever has been learned
// through its thread ID was about the caller.
func (c *Call) Waiting() bool {
	for {
		if _, err := control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id); !errors.Is(err, unix.EINTR) {
			return err == nil
		}
	}
}

// Process is the ID of the caller's process.
func (c *Call) Process() (int, error) {
	if known, ok := c.listener.processes.Load(c.Thread); ok && unix.Tgkill(known.(int), c.Thread, 0) == nil {
		return known.(int), nil
	}
	status, err := c.proc("status")
	if err != nil {
		return 0, err
	}
	pid := int(status.number("Tgid", 10))
	c.listener.processes.Store(c.Thread, pid)
	return pid, nil
}

// Interrupted reports whether the caller is gone, or has a signal to handle. Linux holds signals back while
// a call waits, so whoever keeps one waiting must ask now and then, and fail it with EINTR.
func (c *Call) Interrupted() bool {
	status, err := c.proc("status")
	if err != nil || !c.Waiting() {
		return true
	}
	return (status.number("SigPnd", 16)|status.number("ShdPnd", 16))&^status.number("SigBlk", 16) != 0
}

// Traces reports whether the caller is the tracer of a process. It fails for one that does not exist.
func (c *Call) Traces(pid int) (bool, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return int(procFields(text).number("TracerPid", 10)) == c.Thread, err
}

// procFields is a file of /proc whose lines are a name, a colon and a value.
type procFields string

func (c *Call) proc(name string) (procFields, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", c.Thread, name))
	return procFields("\n" + string(text)), err
}

func (f procFields) number(name string, base int) uint64 {
	_, rest, _ := strings.Cut(string(f), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseUint(strings.TrimSpace(value), base, 64) // zero if it is missing
	return number
}

// Link is the path in /proc of one of the caller's descriptors, or for AT_FDCWD of its directory.
func (c *Call) Link(fd int) string {
	if fd == unix.AT_FDCWD {
		return "/proc/" + strconv.Itoa(c.Thread) + "/cwd"
	}
	return "/proc/" + strconv.Itoa(c.Thread) + "/fd/" + strconv.Itoa(fd)
}

// Getenv gives a variable of the environment with which a thread's program started.
func Getenv(thread int, name string) (value string, found bool) {
	all, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", thread)) // empty for one that is gone
	_, rest, found := strings.Cut("\x00"+string(all), "\x00"+name+"=")
	value, _, _ = strings.Cut(rest, "\x00")
	return value, found
}

// A FileID tells files apart, through any duplicate of a descriptor.
type FileID struct{ Device, Inode uint64 }

// File identifies the file behind one of the caller's descriptors.
func (c *Call) File(fd int) (FileID, error) { return FileOf(c.Thread, fd) }

// FileOf is [Call.File] for any thread.
func FileOf(thread, fd int) (FileID, error) {
	if fd < 0 {
		return FileID{}, unix.EBADF
	}
	return FileAt(fmt.Sprintf("/proc/%d/fd/%d", thread, fd))
}

// FileAt is [Call.File] for a path.
func FileAt(path string) (FileID, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return FileID{stat.Dev, stat.Ino}, err
}

// Identify is [Call.File] for a descriptor of this process.
func Identify(fd int) (FileID, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return FileID{stat.Dev, stat.Ino}, err
}

// Position is the file offset of one of the caller's descriptors, and its flags of open(2).
func (c *Call) Position(fd int) (offset int64, flags int, err error) {
	info, err := c.proc("fdinfo/" + strconv.Itoa(fd))
	return int64(info.number("pos", 10)), int(info.number("flags", 8)), err
}

// LockedByte is where the lock starts that belongs to the opening behind a thread's descriptor. It tells apart the
// openings of one file. It is zero if there is none.
func LockedByte(thread, fd int) uint64 {
	info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", thread, fd)) // empty for a bad descriptor
	for line := range strings.Lines(string(info)) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "lock:" && words[2] == "OFDLCK" {
			start, _ := strconv.ParseUint(words[len(words)-2], 10, 64) // zero if it is none
			return start
		}
	}
	return 0
}

// User is the ID with which the caller reaches files.
func (c *Call) User() (int, error) {
	status, err := c.proc("status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\nUid:")
	var real, effective, saved, files int
	_, err = fmt.Sscan(rest, &real, &effective, &saved, &files)
	return files, err
}

// Capable reports whether the caller has a capability, such as CAP_PERFMON.
func (c *Call) Capable(capability int) bool {
	status, _ := c.proc("status") // empty for one that is gone
	return status.number("CapEff", 16)>>capability&1 != 0
}

// response is struct seccomp_notif_resp.
type response struct {
	_     structs.HostLayout
	id    uint64
	value int64
	errno int32 // negated
	flags uint32
}

func (c *Call) respond(r response) {
	r.id = c.id
	for {
		if _, err := control(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &r); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// Continue leaves the call to the kernel.
func (c *Call) Continue() { c.respond(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) }

// Return makes the call succeed.
func (c *Call) Return(value int64) { c.respond(response{value: value}) }

// Fail makes the call fail with the errno in err, or else with EIO.
func (c *Call) Fail(err error) {
	errno := unix.EIO
	errors.As(err, &errno)
	c.respond(response{errno: -int32(errno)})
}

// ReturnFile answers with a duplicate of a descriptor, which is close-on-exec if an Open asked for that.
func (c *Call) ReturnFile(fd int) {
	// SECCOMP_ADDFD_FLAG_SEND would save a call, but a signal to this process during it loses the answer.
	if theirs, err := c.Give(fd, c.Flags&unix.O_CLOEXEC != 0); err != nil {
		c.Fail(err)
	} else {
		c.Return(int64(theirs))
	}
}

// addDescriptor is struct seccomp_notif_addfd.
type addDescriptor struct {
	_                   structs.HostLayout
	id                  uint64
	flags, ours, theirs uint32
	theirFlags          uint32
}

// Give duplicates a descriptor into the caller, and returns its number there. The call still waits.
func (c *Call) Give(fd int, closeOnExec bool) (int, error) {
	return c.add(addDescriptor{ours: uint32(fd)}, closeOnExec)
}

// Replace is Give to a number of the caller's, as dup2 does.
func (c *Call) Replace(theirs, fd int, closeOnExec bool) error {
	_, err := c.add(addDescriptor{flags: unix.SECCOMP_ADDFD_FLAG_SETFD, ours: uint32(fd), theirs: uint32(theirs)}, closeOnExec)
	return err
}

func (c *Call) add(request addDescriptor, closeOnExec bool) (int, error) {
	request.id = c.id
	if closeOnExec {
		request.theirFlags = unix.O_CLOEXEC
	}
	for {
		if theirs, err := control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request); !errors.Is(err, unix.EINTR) {
			return theirs, err
		}
	}
}
