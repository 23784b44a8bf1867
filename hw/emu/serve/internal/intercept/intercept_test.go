//go:build linux && (amd64 || arm64)

package intercept

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/procmem"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

const childVariable = "PUMICE_TEST_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// child is the running test again, in another process.
func child(t *testing.T) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

func run(t *testing.T, cmd *exec.Cmd, answer func(*Call)) {
	t.Helper()
	var output strings.Builder
	if cmd.Path == os.Args[0] {
		cmd.Stdout, cmd.Stderr = &output, &output
	}
	listener, err := Start(cmd, Config{Answer: answer})
	if errors.Is(err, hw.ErrNotSupported) || errors.Is(err, ErrNested) {
		testenv.Missing(t, "%v", err)
	}
	require.NoError(t, err)
	assert.NoError(t, cmd.Wait(), &output)
	<-listener.Done()
	require.NoError(t, listener.Close())
}

func TestIoctlsRunOnceUnderSignals(t *testing.T) {
	const calls = 2000
	if isChild() {
		go func() {
			for range time.Tick(100 * time.Microsecond) {
				_ = unix.Kill(os.Getpid(), unix.SIGURG) // the count below is the check
			}
		}()
		for i := range uint32(calls) {
			got, err := unix.IoctlGetUint32(0, uint(kfd.GetVersion))
			require.NoError(t, err)
			require.Equal(t, i+1, got)
		}
		_, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
		require.ErrorIs(t, err, unix.ENOTTY)
		return
	}
	var count uint32
	var caller int
	cmd := child(t)
	run(t, cmd, func(call *Call) {
		if call.Op != Ioctl {
			call.Continue()
			return
		}
		count++
		caller, _ = call.Process()
		assert.NoError(t, call.Write(call.Buffer, kfd.Bytes(&count)))
		assert.ErrorIs(t, call.Write(8, []byte{1}), unix.EFAULT)
		call.Return(0)
	})
	assert.EqualValues(t, calls, count)
	assert.Equal(t, cmd.Process.Pid, caller)
}

func TestWaitingCallNoticesSignal(t *testing.T) {
	if isChild() {
		signal.Notify(make(chan os.Signal, 1), unix.SIGUSR1)
		runtime.LockOSThread()
		require.ErrorIs(t, unix.IoctlSetInt(0, uint(kfd.WaitEvents), 0), unix.EINTR)
		return
	}
	run(t, child(t), func(call *Call) {
		if call.Op != Ioctl {
			call.Continue()
			return
		}
		pid, err := call.Process()
		assert.NoError(t, err)
		assert.NoError(t, unix.Tgkill(pid, call.Thread, unix.SIGUSR1))
		assert.True(t, call.Interrupted())
		call.Fail(unix.EINTR)
		assert.False(t, call.Waiting())
	})
}

func TestSharedMappingsAndProcess(t *testing.T) {
	if isChild() {
		file, err := os.Open(os.Args[0])
		require.NoError(t, err)
		_, err = unix.Mmap(int(file.Fd()), 4096, 123, unix.PROT_READ, unix.MAP_PRIVATE)
		require.NoError(t, err)
		_, err = unix.Mmap(int(file.Fd()), 4096, 123, unix.PROT_READ, unix.MAP_SHARED)
		require.ErrorIs(t, err, unix.ENODEV)
		return
	}
	var process *procmem.Process
	run(t, child(t), func(call *Call) {
		if call.Op != Mmap || call.Size != 123 {
			call.Continue()
			return
		}
		assert.EqualValues(t, 4096, call.Offset)
		process, _ = call.OpenProcess()
		assert.ErrorIs(t, process.Write(8, []byte{0}), mem.ErrUnmapped)
		call.Fail(unix.ENODEV)
	})
	defer process.Close()
	assert.True(t, process.Ended())
	assert.ErrorContains(t, process.Write(8, []byte{0}), "has ended")
}

func TestOrphansAreServed(t *testing.T) {
	testenv.Shell(t)
	long := "/" + strings.Repeat("a/", 400) + "sys/kfd"
	var seen atomic.Bool
	run(t, exec.CommandContext(t.Context(), "sh", "-c", "(sleep 0.05; test -e "+long+") &"), func(call *Call) {
		if path, _ := call.Path(); path == long {
			seen.Store(true)
		}
		call.Continue()
	})
	assert.True(t, seen.Load())
}

func TestNesting(t *testing.T) {
	testenv.Shell(t)
	if isChild() {
		_, err := Start(exec.CommandContext(t.Context(), "true"), Config{Answer: (*Call).Continue})
		require.ErrorIs(t, err, ErrNested)
		return
	}
	run(t, child(t), (*Call).Continue)
	run(t, child(t), (*Call).Continue) // this process has stayed free
}

func TestMissingProgram(t *testing.T) {
	testenv.Shell(t)
	run(t, exec.CommandContext(t.Context(), "true"), (*Call).Continue)
	_, err := Start(exec.CommandContext(t.Context(), "/no/such/program"), Config{Answer: (*Call).Continue})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestGoIsKeptFromALowHeap(t *testing.T) {
	if isChild() {
		const arena = 64 << 20
		_, _, errno := unix.Syscall6(unix.SYS_MMAP, 4*arena, arena, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, ^uintptr(0), 0)
		require.Equal(t, unix.ENOMEM, errno)
		return
	}
	run(t, child(t), (*Call).Continue)
}

func TestLibraryAgreesOnItsQuestions(t *testing.T) {
	header, err := os.ReadFile("../native/src/preload.h")
	require.NoError(t, err)
	assert.Contains(t, string(header), fmt.Sprintf("QUESTION_REQUEST = %#x,", uint32(questionRequest)))
	assert.EqualValues(t, unsafe.Sizeof(question{}), questionRequest.Size())
	assert.Contains(t, string(header), fmt.Sprintf("MMAP = %d, OPEN, STAT, STATX, ACCESS, READLINK, READ_DIR, GET_ATTRIBUTE, RESOLVE = %d, EXIT, LAUNCHING, LAUNCHED", Mmap, Resolve))
}
