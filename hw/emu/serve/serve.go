// Package serve offers an emulated machine to another program and all its descendants, as /dev/kfd, the
// render nodes and their files in /sys. The program needs no change, and nobody needs privileges.
//
// It works on Linux 5.19 and newer, on amd64 and arm64.
package serve

import (
	"context"
	"errors"
	"io"
	"os/exec"

	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// The minor versions of the driver's interface that can be served.
const (
	OldestVersion  = 1
	DefaultVersion = kfd.MinorSDMAByEngine // Linux 6.12's
	NewestVersion  = kfd.MinorProfiler     // Linux 7.3's; it grows with Linux
)

var (
	// ErrNested means that this process is itself served a machine. Linux allows only one server.
	ErrNested = errors.New("this process already runs under pumice run")
	// ErrUnnoticedFault means that a process made the GPU fault, and yet ended as if all were well.
	ErrUnnoticedFault = errors.New("a fault went unnoticed")
	// ErrUnserved means that a process wanted to run kernels, but could not on this machine.
	ErrUnserved = errors.New("no kernel could run")
)

// Config says how to serve a machine. Its writers get whole lines, from one goroutine at a time.
type Config struct {
	// Version is the minor version of the driver's interface; zero means DefaultVersion.
	Version int
	// Diagnostics hears of GPU faults, and of requests that are not implemented. Nil means standard error.
	Diagnostics io.Writer
	// Log, unless nil, gets every ioctl and packet.
	Log io.Writer
	// StandIn makes this process pass for the program: it hands on signals and adopts orphans. It then
	// reaps every child, so the process must start no other.
	StandIn bool
	// Interrupted, unless nil, is called when a stand-in gets a signal that asks the job to end, such as SIGTERM. SIGKILL may follow.
	Interrupted func()
	// Sending, unless nil, hears of each transfer between nodes. The function that it returns is called as that ends.
	Sending func(Transfer) (ended func())
	// Trace, unless nil, is the span within which the job's calls of HIP and its ROCTX ranges begin.
	Trace Span
	// ExpectFaults declares that the job makes the GPU fault, or launches fail, on purpose.
	ExpectFaults bool
	// JobReports lets the job read the findings and faults so far from /sys/devices/pumice/report. It is then for the job to
	// report them, as a test runner does, and those findings no longer count for the run.
	JobReports bool
	// InterceptAll intercepts every call that names a file. It is for programs that open the GPU neither through glibc nor
	// from Go. They run slower, and a signal can make such a call fail with EINTR.
	InterceptAll bool
}

// Run is cmd.Run on a machine, which must be [emu.Config.FreeRunning]. It returns once the program and every process that
// has opened the GPU have ended; other descendants go on without one. If ctx ends or the machine's time limit expires first,
// Run kills them all, and returns the cause. If the program succeeds, the error may still wrap [ErrUnnoticedFault] or
// [ErrUnserved], of which Diagnostics has heard.
func Run(ctx context.Context, machine *emu.Machine, cmd *exec.Cmd, config Config) error {
	return run(ctx, machine, cmd, config)
}

// Active reports whether this process is being served a machine.
func Active() bool { return active() }

// EnterNode moves a process that is being served, and the children that it starts later, to a node of the machine. It must
// not have opened a GPU. Others are on node 0.
func EnterNode(node int) error { return enterNode(node) }

// A Transfer is a message of RCCL's between two nodes.
type Transfer struct {
	Communicator      uint64 // RCCL's hash, which is the same on all its ranks
	Rank, Peer, Ranks int    // Ranks is zero if the program has a profiler of its own
	Bytes             uint64
}

// A Span is a call of HIP or a ROCTX range that has begun. The methods of all spans are called from one goroutine at a time.
type Span interface {
	// Call and Range begin a span within this one.
	Call(name string) Span
	Range(name string) Span
	// Mark notes an instant within it.
	Mark(name string)
	// Submit says that it gives a GPU work. An [emu.Observer] finds the result as the origin of that work.
	Submit() (origin any)
	// End is given an error for a call that has failed, or if the process has ended first.
	End(err error)
}
