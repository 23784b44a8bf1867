package agent

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	futexWait = 0 // FUTEX_WAIT
	futexWake = 1 // FUTEX_WAKE
)

// Wait sleeps while the mailbox is in a state, for at most timeout unless that is zero. It may return early.
func (m *Mailbox) Wait(state uint32, timeout time.Duration) {
	var limit *unix.Timespec
	if timeout != 0 {
		limit = new(unix.NsecToTimespec(int64(timeout)))
	}
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&m.State)), futexWait, uintptr(state), uintptr(unsafe.Pointer(limit)), 0, 0)
}

// Enter changes the mailbox's state, and wakes the other side.
func (m *Mailbox) Enter(state uint32) {
	m.State.Store(state)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&m.State)), futexWake, 1)
}

// A process has one agent, as it has one address space.
var (
	starting sync.Mutex
	running  atomic.Bool
)

func ask(request uintptr, argument unsafe.Pointer) (int, bool) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, ^uintptr(0), request, uintptr(argument))
	return int(result), errno == 0
}

// Start starts the agent of a process that has opened an emulated /dev/kfd. With a real one it does nothing.
func Start() {
	starting.Lock()
	defer starting.Unlock()
	fd, served := ask(OpenRequest, nil)
	if !served {
		return
	}
	defer unix.Close(fd) //nolint:errcheck // It is in memory.
	shared, err := unix.Mmap(fd, 0, int(unsafe.Sizeof(Mailbox{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return // the emulator says so if it comes to need the agent
	}
	ready := make(chan struct{})
	go (*Mailbox)(unsafe.Pointer(&shared[0])).serve(ready)
	<-ready
	running.Store(true)
}

// Unmapping comes before the process unmaps memory that it has shared with GPUs. A real driver hears of that from Linux.
func Unmapping(addr, size uint64) {
	if running.Load() {
		ask(UnmapRequest, unsafe.Pointer(&[2]uint64{addr, size}))
	}
}

func (m *Mailbox) serve(ready chan<- struct{}) {
	runtime.LockOSThread()
	m.Thread.Store(uint32(unix.Gettid()))
	close(ready)
	for {
		if !m.State.CompareAndSwap(Posted, Taken) {
			m.Wait(Idle, 0)
			continue
		}
		for i := range m.Patches[:m.PatchCount] {
			m.Patches[i].Apply()
		}
		m.Done = uint32(Apply(m.Updates[:m.UpdateCount]))
		m.Enter(Idle)
	}
}
