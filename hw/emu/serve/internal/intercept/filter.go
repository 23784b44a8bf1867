//go:build linux && (amd64 || arm64)

package intercept

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A decoder gives the arguments of one system call their meaning.
type decoder func(c *Call, a [6]uint64)

func descriptor(argument uint64) int { return int(int32(argument)) }

func position(c *Call, a [6]uint64) { c.Op, c.FD = Position, descriptor(a[0]) }

// HighOffset is a place in a file that no ordinary program comes near. Calls that name it or a higher one are intercepted.
const HighOffset = 1 << 56

// offsetArguments say which argument is the offset, for the calls that are intercepted by it.
var offsetArguments = map[uint32]uint32{
	unix.SYS_MMAP: 5, unix.SYS_LSEEK: 1, unix.SYS_FALLOCATE: 2,
	unix.SYS_PREAD64: 3, unix.SYS_PREADV: 3, unix.SYS_PREADV2: 3, unix.SYS_PWRITE64: 3, unix.SYS_PWRITEV: 3, unix.SYS_PWRITEV2: 3,
}

// decoders are the calls that are intercepted, besides the architecture's oldDecoders.
var decoders = map[uint32]decoder{
	unix.SYS_IOCTL: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.Request, c.Buffer = Ioctl, descriptor(a[0]), kfd.Request(a[1]), a[2]
	},
	unix.SYS_MMAP: func(c *Call, a [6]uint64) {
		c.Op, c.Buffer, c.Size, c.Mode, c.Flags, c.FD, c.Offset = Mmap, a[0], int(a[1]), uint32(a[2]), int(a[3]), descriptor(a[4]), a[5]
	},
	unix.SYS_OPENAT: func(c *Call, a [6]uint64) { c.Op, c.FD, c.path, c.Flags = Open, descriptor(a[0]), a[1], int(a[2]) },
	unix.SYS_OPENAT2: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path = Open, descriptor(a[0]), a[1]
		var how unix.OpenHow
		if c.Read(a[2], kfd.Bytes(&how)) != nil {
			c.path = 0 // the kernel will refuse it
		}
		c.Flags = int(how.Flags)
	},
	unix.SYS_FSTAT: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.Buffer, c.Flags = Stat, descriptor(a[0]), a[1], unix.AT_EMPTY_PATH
	},
	unix.SYS_NEWFSTATAT: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Buffer, c.Flags = Stat, descriptor(a[0]), a[1], a[2], int(a[3])
	},
	unix.SYS_STATX: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Flags, c.Buffer = Statx, descriptor(a[0]), a[1], int(a[2]), a[4]
	},
	unix.SYS_FACCESSAT: func(c *Call, a [6]uint64) { c.Op, c.FD, c.path, c.Mode = Access, descriptor(a[0]), a[1], uint32(a[2]) },
	unix.SYS_FACCESSAT2: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Mode, c.Flags = Access, descriptor(a[0]), a[1], uint32(a[2]), int(a[3])
	},
	unix.SYS_READLINKAT: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Buffer, c.Size = Readlink, descriptor(a[0]), a[1], a[2], int(int32(a[3]))
	},
	unix.SYS_GETDENTS64: func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.Buffer, c.Size, c.Flags = ReadDir, descriptor(a[0]), a[1], int(uint32(a[2])), unix.AT_EMPTY_PATH
	},
	unix.SYS_LSEEK: position, unix.SYS_FALLOCATE: position,
	unix.SYS_PREAD64: position, unix.SYS_PREADV: position, unix.SYS_PREADV2: position,
	unix.SYS_PWRITE64: position, unix.SYS_PWRITEV: position, unix.SYS_PWRITEV2: position,
	unix.SYS_GETXATTR:  func(c *Call, a [6]uint64) { c.Op, c.path = GetAttribute, a[0] },
	unix.SYS_LGETXATTR: func(c *Call, a [6]uint64) { c.Op, c.path, c.Flags = GetAttribute, a[0], unix.AT_SYMLINK_NOFOLLOW },
}

func filter() []unix.SockFilter {
	const (
		// Offsets in struct seccomp_data.
		number, architecture, firstArgument, secondArgument, thirdArgument, fourthArgument = 0, 4, 16, 24, 32, 40

		load     = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		atLeast  = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
		mask     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		conclude = unix.BPF_RET | unix.BPF_K
	)
	allow := unix.SockFilter{Code: conclude, K: unix.SECCOMP_RET_ALLOW}
	notify := unix.SockFilter{Code: conclude, K: unix.SECCOMP_RET_USER_NOTIF}
	program := []unix.SockFilter{
		{Code: load, K: architecture},
		{Code: equals, K: auditArchitecture, Jt: 1}, allow,
		{Code: load, K: number},
	}
	for _, call := range slices.Concat(slices.Sorted(maps.Keys(decoders)), slices.Sorted(maps.Keys(oldDecoders))) {
		if _, byOffset := offsetArguments[call]; call != unix.SYS_IOCTL && !byOffset {
			program = append(program, unix.SockFilter{Code: equals, K: call, Jf: 1}, notify)
		}
	}
	for _, call := range slices.Sorted(maps.Keys(offsetArguments)) {
		program = append(program, []unix.SockFilter{
			{Code: equals, K: call, Jf: 5},
			{Code: load, K: firstArgument + 8*offsetArguments[call] + 4}, // the high half
			{Code: atLeast, K: 1 << 31, Jt: 2},                           // negative
			{Code: atLeast, K: HighOffset >> 32, Jf: 1}, notify,
			{Code: load, K: number},
		}...)
	}
	return append(program, []unix.SockFilter{
		{Code: equals, K: unix.SYS_LSEEK, Jf: 4},
		{Code: load, K: thirdArgument},
		{Code: atLeast, K: unix.SEEK_DATA, Jf: 1}, notify,
		allow,

		{Code: equals, K: unix.SYS_MMAP, Jf: 5},
		{Code: load, K: fourthArgument},
		{Code: mask, K: unix.MAP_SHARED | unix.MAP_ANONYMOUS},
		{Code: equals, K: unix.MAP_SHARED, Jf: 1}, notify,
		allow,

		{Code: equals, K: unix.SYS_IOCTL, Jt: 1}, allow,
		{Code: load, K: secondArgument},
		{Code: mask, K: 0xff00},
		{Code: equals, K: kfd.TypeKFD << 8, Jf: 1}, notify,
		{Code: equals, K: kfd.TypeDRM << 8, Jf: 1}, notify,
		allow,
	}...)
}

// ErrNested means that this process's calls are intercepted already; Linux allows one listener.
var ErrNested = errors.New("another supervisor already intercepts this process's system calls")

// confineThread puts the filter on the calling thread and its future children, and returns the listener.
func confineThread() (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("this host forbids prctl(PR_SET_NO_NEW_PRIVS), which seccomp needs: %w", err)
	}
	// Without WAIT_KILLABLE_RECV, a signal would restart a call that has taken effect.
	// SPEC_ALLOW keeps Linux from slowing the program down as if it were in a sandbox.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	instructions := filter()
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch errno {
	case 0:
		return int(listener), nil
	case unix.EBUSY:
		return 0, fmt.Errorf("%w: an outer pumice run, a sandbox, or WSL2's mirrored networking", ErrNested)
	case unix.EINVAL, unix.ENOSYS:
		return 0, fmt.Errorf("seccomp user notification is %w here (%w): it needs Linux 5.19 or newer, and gVisor and qemu-user lack it",
			hw.ErrNotSupported, errno)
	}
	return 0, fmt.Errorf("this host forbids the seccomp system call; allow it in the container's or service's profile: %w", errno)
}
