//go:build linux && (amd64 || arm64)

package serve

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/job"
	"github.com/pumice-gpu/pumice/internal/served"
)

const (
	// drainTime is how long a process that exits with work in its queues is held, so that a fault in that work is seen.
	drainTime = time.Second
	// hangTime is how long a process may leave work on a GPU that has been reset before it is taken to hang.
	hangTime = 3 * time.Second
)

// A conduct is what decides whether a client fails the run: a fault that it neither expected nor died of.
type conduct struct {
	who      job.Process
	pidfd    int  // -1 if the host has none
	tellsEnd bool // it has the preloaded library, so it says nothing only if it is killed
	told     *uint32
	expects  bool
	xnack    bool
	// unproven is the file of the launch in progress, or before any launch the program, whose code HIP may load at its start.
	unproven string

	// The machine sets these, without the server's lock.
	fault, reset atomic.Pointer[hw.Fault]

	stuckSince   time.Time
	hangReported bool
}

func (s *server) newConduct(pid int, tellsEnd bool) *conduct {
	c := &conduct{who: job.Describe(pid), tellsEnd: tellsEnd, expects: s.expectsFaults(pid), xnack: s.topology.GPUs[0].XNACK}
	c.unproven, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // empty for one that is gone
	var err error
	if c.pidfd, err = unix.PidfdOpen(pid, 0); err != nil {
		c.pidfd = -1
	}
	return c
}

func (s *server) expectsFaults(thread int) bool {
	value, _ := intercept.Getenv(thread, served.FaultsVariable)
	expects, _ := strconv.ParseBool(strings.TrimSpace(value)) // anything else leaves the fault to fail the run, and to name the variable
	return expects || s.config.ExpectFaults
}

// declareFaults is for a caller that has opened the file of that purpose, perhaps before it opens a GPU.
func (s *server) declareFaults(call *intercept.Call) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sweep()
	if c, err := s.clientFor(call); err == nil {
		c.expects = true
	}
	return nil
}

func (c *conduct) noteFault(fault *hw.Fault) {
	switch {
	case fault.DeviceLost:
		c.reset.Store(fault)
	case !driver.IsInjected(fault):
		c.fault.CompareAndSwap(nil, fault)
	}
}

func (s *server) hasFaulted(call *intercept.Call) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.userOf(call)
	return c != nil && c.fault.Load() != nil
}

// noteExit keeps the caller waiting while its work goes on, as a card would have run that work by now.
func (s *server) noteExit(call *intercept.Call) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	pid, _ := call.Process() // zero for one that is gone
	c := s.clients[pid]
	if c == nil || c.told != nil || len(c.contexts) == 0 {
		call.Continue()
		return
	}
	c.told = &call.Mode
	process := c.contexts[0].Process
	s.waits.Go(func() {
		defer call.Continue()
		for start := time.Now(); call.Mode == 0 && process.HasWork() && time.Since(start) < drainTime; {
			time.Sleep(time.Millisecond)
		}
	})
}

// judgeLater is for a client that has gone. Linux gives a status only once the parent has taken it.
func (s *server) judgeLater(c *conduct) {
	if crashed := c.tellsEnd && c.told == nil && c.fault.Load() == nil; crashed && !c.expects {
		s.checkTargets(c.unproven, c.xnack)
	}
	if c.fault.Load() != nil && !c.expects {
		s.suspects = append(s.suspects, c)
	} else {
		c.close()
	}
}

func (c *conduct) close() { _ = unix.Close(c.pidfd) } // it may be none

// status is that of wait(2), if Linux tells it.
func (c *conduct) status() (status unix.WaitStatus, known bool) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	err := unix.IoctlPidfdInfo(c.pidfd, &info)
	return unix.WaitStatus(info.Exit_code), err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
}

// judgeSuspects closes the cases that can be, or at the end all.
func (s *server) judgeSuspects(isEnd bool) {
	var open []*conduct
	for _, c := range s.suspects {
		status, known := c.status()
		if !known && !isEnd && len(open) < maxOpenSuspects {
			open = append(open, c)
			continue
		}
		c.close()
		switch {
		case known && status == 0, !known && c.told != nil && *c.told == 0:
			s.fail(c.accusation("exited with status 0"))
		case !known && !c.tellsEnd:
			s.fail(c.accusation("ended with a status that only Linux 6.15 or newer would tell"))
		}
	}
	s.suspects = open
}

// maxOpenSuspects bounds the descriptors on a host that never tells a status.
const maxOpenSuspects = 64

func (c *conduct) accusation(ending string) error {
	return fmt.Errorf("%w: %v %s, after: %w; if that was meant, use --expect-faults or %s=1",
		ErrUnnoticedFault, c.who, ending, c.fault.Load().Kind, served.FaultsVariable)
}

// fail makes the run fail, whatever the program's status.
func (s *server) fail(reason error) {
	const kept = 10
	s.diagnose("%v", reason)
	s.output.Lock()
	defer s.output.Unlock()
	if len(s.failures) < kept {
		s.failures = append(s.failures, reason)
	}
}

// verdict is for when the server has closed.
func (s *server) verdict() error {
	s.judgeSuspects(true)
	return errors.Join(s.failures...)
}

// reportHang is for ROCm 5, which takes no notice of a reset.
func (s *server) reportHang(c *client) {
	reset := c.reset.Load()
	switch {
	case reset == nil || !c.tellsEnd || c.hangReported:
	case len(c.contexts) == 0 || !c.contexts[0].HasStrandedWork():
		c.stuckSince = time.Time{}
	case c.stuckSince.IsZero():
		c.stuckSince = time.Now()
	case time.Since(c.stuckSince) > hangTime:
		c.hangReported = true
		s.diagnose("%v hangs: its queues have work that will never be done, after: %v. ROCm 5 takes no notice of that, "+
			"and waits for ever, as it would on a card; --timeout ends such a run", c.who, reset.Kind)
	}
}
