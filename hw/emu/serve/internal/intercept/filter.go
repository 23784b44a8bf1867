//go:build linux && (amd64 || arm64)

package intercept

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// HighOffset is a place in a file that no ordinary program comes near. Calls that name it or a higher one are intercepted.
const HighOffset = 1 << 56

// offsetArguments say which argument is the offset. lseek is not among them: a folder's offsets can be any number.
var offsetArguments = map[uint32]int{
	unix.SYS_MMAP: 5, unix.SYS_FALLOCATE: 2,
	unix.SYS_PREAD64: 3, unix.SYS_PREADV: 3, unix.SYS_PREADV2: 3, unix.SYS_PWRITE64: 3, unix.SYS_PWRITEV: 3, unix.SYS_PWRITEV2: 3,
}

// filter chooses the calls to intercept. With all, it takes those that name files from every program, and not only from Go's.
func filter(all bool) rules {
	r := rules{}
	r.notifyOfDevices()
	r.notifyOfLoader()
	if all {
		r.notifyOfFiles(func(int) []test { return nil }, nil)
		return r
	}
	// Only Go makes calls from the program's own code with addresses in this range. C has its data below it, and its
	// stacks and mappings above.
	inGoHeap := func(pointer int) []test { return []test{argument(pointer).high().in(1, lastGoHeap)} }
	inFixedProgram := pc.high().is(0)
	for _, inProgram := range []test{inFixedProgram, pc.high().in(firstProgram, lastProgram)} {
		r.notifyOfFiles(inGoHeap, []test{inProgram})
		r.keepGoHeapHigh(inProgram)
	}
	r.notify(unix.SYS_SET_TID_ADDRESS, inFixedProgram) // libc's first call, when no signal has a handler
	return r
}

func (r rules) notifyOfDevices() {
	const kind = 0xff00
	request := argument(1)
	r.notify(unix.SYS_IOCTL, request.has(kind, kfd.TypeDRM<<8))
	// The console has the same letter, but no sizes, and none of the lowest numbers.
	const firstOfConsole = 0x4b2f // KIOCSOUND
	r.notify(unix.SYS_IOCTL, request.has(kind, kfd.TypeKFD<<8), request.in(1<<16, math.MaxUint32))
	r.notify(unix.SYS_IOCTL, request.in(kfd.TypeKFD<<8, firstOfConsole-1))
	for call, offset := range offsetArguments {
		r.notify(call, argument(offset).high().in(HighOffset>>32, math.MaxInt32))
	}
}

const loaderReach = 128 << 10

// notifyOfLoader knows the loader's look at /etc/ld.so.preload by a path that lies as close to the calling code as only
// a small library's own constant can. No signal has a handler at that time.
func (r rules) notifyOfLoader() {
	path, mode := argument(loaderAccessPath), argument(loaderAccessPath+1)
	r.notify(loaderAccess, mode.is(unix.R_OK), pc.high().in(1, math.MaxUint32), path.high().near(pc.high(), 1), path.near(pc, loaderReach))
}

func (r rules) notifyOfFiles(byPointer func(argument int) []test, byCaller []test) {
	calls := maps.Clone(fileCalls)
	maps.Copy(calls, oldFileCalls)
	for number, call := range calls {
		r.notify(number, append(byPointer(call.pointer), byCaller...)...)
	}
	r.notify(unix.SYS_MMAP, append([]test{argument(3).has(unix.MAP_SHARED|unix.MAP_ANONYMOUS, unix.MAP_SHARED)}, byCaller...)...)
}

// keepGoHeapHigh is for the one Go process in 16,384 that draws a place below 4 GiB for its heap. Its first reservation
// there is refused, as if the place were taken, and it goes on to its next choice.
func (r rules) keepGoHeapHigh(inProgram test) {
	const arena = 64 << 20
	at := argument(0)
	r.refuse(unix.SYS_MMAP, unix.ENOMEM, inProgram, at.high().is(0), at.in(arena, math.MaxUint32), at.has(arena-1, 0),
		argument(1).is(arena), argument(2).is(unix.PROT_NONE), argument(3).is(unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
}

// ErrNested means that this process's calls are intercepted already; Linux allows one listener.
var ErrNested = errors.New("another supervisor already intercepts this process's system calls")

// confineThread puts the filter on the calling thread and its future children, and returns the listener.
func confineThread(r rules) (int, error) {
	// Without WAIT_KILLABLE_RECV, a signal would restart a call that has taken effect.
	// SPEC_ALLOW keeps Linux from slowing the program down as if it were in a sandbox.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	instructions := r.compile()
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	install := func() (uintptr, unix.Errno) {
		listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		return listener, errno
	}
	listener, errno := install()
	if errno == unix.EACCES { // without CAP_SYS_ADMIN, the job must first give up what setuid programs would gain
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return 0, fmt.Errorf("this host forbids prctl(PR_SET_NO_NEW_PRIVS), which seccomp needs: %w", err)
		}
		listener, errno = install()
	}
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
