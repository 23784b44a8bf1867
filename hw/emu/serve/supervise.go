//go:build linux && (amd64 || arm64)

package serve

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/job"
)

const (
	// sweepPeriod is how often the server looks for what clients have closed, which no system call tells it.
	sweepPeriod = 100 * time.Millisecond
	// lingerTime is how long what the program has left in the background may take to open a GPU, or to end after an interrupt.
	lingerTime = 2 * time.Second
	// An interrupt that the program outlives by this long was not meant to end the job.
	interruptLifetime = 30 * time.Second
	// blockedThreads wait in system calls. Go takes up to 20 ms to hand the processor of such a thread to another, so they get their own.
	blockedThreads = 3
)

func run(ctx context.Context, machine *emu.Machine, cmd *exec.Cmd, config Config) error {
	s, err := newServer(driver.Of(machine), config)
	if err != nil {
		return err
	}
	if config.StandIn {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), machine.Threads()+blockedThreads))
	}
	all := s.interceptsAll(cmd.Path)
	if all {
		cmd.Env = withSettings(cmd.Environ())
		if s.nodes() > 1 {
			cmd.Env = append([]string{"NCCL_NET_PLUGIN=" + networkPath, "NCCL_PROFILER_PLUGIN=" + networkPath}, cmd.Env...)
		}
	}
	v := &supervisor{server: s}
	if v.job, err = job.New(config.StandIn); err != nil {
		return err
	}
	defer v.job.Close()
	if v.listener, err = intercept.Start(cmd, intercept.Config{Answer: s.answer, All: all, Traces: config.Trace != nil || s.machine.ChecksLeaks(), Prepare: v.job.Prepare}); err != nil {
		return err
	}
	exited := make(chan error, 1)
	cause := v.job.Started(cmd.Process)
	go func() {
		<-v.job.Ended()
		defer v.job.Reaped()
		exited <- cmd.Wait()
	}()

	if cause == nil {
		cause = v.supervise(ctx)
	}
	if cause != nil {
		v.job.Kill(v.listener.Helper())
		s.killClients()
		v.awaitLastProcess()
	}
	closeErr := v.listener.Close()
	s.close()
	return cmp.Or(cause, closeErr, <-exited, v.interrupted, s.verdict())
}

// A supervisor decides when a run is over.
type supervisor struct {
	*server
	job      *job.Job
	listener *intercept.Listener

	programEnded, lastUse, lastInterrupt time.Time // zero until it happens
	signal                               unix.Signal
	interrupted                          error // if that has cut the job short
	saidWhy                              bool
}

// supervise returns nil when the program and all users of the GPU have ended, or the reason to kill them.
func (v *supervisor) supervise(ctx context.Context) error {
	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	for ended := v.job.Ended(); ; {
		select {
		case <-v.listener.Done():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-v.machine.Expired():
			return v.machine.Err()
		case <-ended:
			ended, v.programEnded, v.lastUse = nil, time.Now(), time.Now()
		case v.signal = <-v.job.Interrupts():
			v.lastInterrupt = time.Now()
			if v.config.Interrupted != nil {
				v.config.Interrupted()
			}
		case <-ticker.C:
			v.killOnLostNodes()
			if users := v.users(); ended == nil && v.isOver(users) {
				return nil
			}
		}
	}
}

func (v *supervisor) users() (ids []int) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.sweep()
	for pid, c := range v.clients {
		v.reportHang(c)
		c.trim()
		ids = append(ids, pid)
	}
	return ids
}

// isOver is for the time after the program.
func (v *supervisor) isOver(users []int) bool {
	if len(users) == 0 {
		if time.Since(v.lastUse) < lingerTime {
			return false
		}
		for _, p := range v.job.Members(v.listener.Helper()) {
			v.diagnose("%v is left running, and will find no GPU", p)
		}
		return true
	}
	v.lastUse = time.Now()
	switch {
	case time.Since(v.programEnded) < lingerTime:
	case v.programEnded.Sub(v.lastInterrupt) < interruptLifetime:
		for _, pid := range users {
			v.diagnose("killing %v, which still uses the GPU after %s", job.Describe(pid), unix.SignalName(v.signal))
		}
		v.killClients()
		v.interrupted = fmt.Errorf("%w by %s", context.Canceled, unix.SignalName(v.signal))
	case !v.saidWhy:
		v.saidWhy = true
		for _, pid := range users {
			v.diagnose("the program has ended; waiting for %v, which uses the GPU", job.Describe(pid))
		}
	}
	return false
}

// awaitLastProcess spares the keeper a life of its own, if all that were killed go soon.
func (v *supervisor) awaitLastProcess() {
	select {
	case <-v.listener.Done():
	case <-time.After(time.Second):
	}
}
