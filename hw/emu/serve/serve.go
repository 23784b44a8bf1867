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

// ErrNested means that this process is itself served a machine. Linux allows only one server.
var ErrNested = errors.New("this process already runs under pumice run")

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
}

// Run is cmd.Run on a machine, which must be [emu.Config.FreeRunning]. It returns once the last descendant
// has ended, because none can open a file without the server. If ctx ends or the machine's time limit
// expires first, Run kills the program and every process that has opened the GPU, and returns the cause.
func Run(ctx context.Context, machine *emu.Machine, cmd *exec.Cmd, config Config) error {
	return run(ctx, machine, cmd, config)
}

// Active reports whether this process is being served a machine.
func Active() bool { return active() }
