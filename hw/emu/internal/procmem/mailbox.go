//go:build linux && (amd64 || arm64)

package procmem

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pumice-gpu/pumice/internal/agent"
)

const (
	// lookTime is how often a wait for the agent looks at whether it can still answer.
	lookTime = 2 * time.Millisecond
	// patience is how long the machine stands still for an agent that has been stopped in the middle of a request.
	patience = 30 * time.Second
)

var errSilent = fmt.Errorf("of a program that has been stopped for %v in the middle of a GPU's atomic operation", patience)

// A mailbox is the emulator's side of an [agent.Mailbox].
type mailbox struct {
	shared atomic.Pointer[agent.Mailbox]
	mutex  sync.Mutex
}

// call has the agent serve a request, and then reads its answer. It reports false, with nothing done, if there is no agent,
// or if that is stopped. Then so are the program's other threads, and nothing can come between a read and a write.
func (b *mailbox) call(p *Process, request, answer func(*agent.Mailbox)) (served bool, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	m := b.shared.Load()
	if !b.hasAgent() {
		return false, nil
	}
	if m.State.Load() != agent.Idle {
		return false, errSilent
	}
	request(m)
	m.Enter(agent.Posted)
	start := time.Now()
	for state := m.State.Load(); state != agent.Idle; state = m.State.Load() {
		m.Wait(state, lookTime)
		switch waited := time.Since(start); {
		case waited < lookTime:
		case p.checkAlive() != nil:
			return false, errEnded
		case isStopped(p.ID, m.Thread.Load()) && m.State.CompareAndSwap(agent.Posted, agent.Idle):
			return false, nil
		case waited > patience:
			return false, errSilent
		}
	}
	if answer != nil {
		answer(m)
	}
	return true, nil
}

func (b *mailbox) hasAgent() bool {
	m := b.shared.Load()
	return m != nil && m.Thread.Load() != 0
}

// isStopped is by a signal or a debugger. A thread that cannot be found, as in another namespace, has its process's state.
func isStopped(pid int, thread uint32) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", pid, thread))
	if err != nil {
		status, _ = os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // one that is gone is not stopped
	}
	return bytes.Contains(status, []byte("\nState:\tT")) || bytes.Contains(status, []byte("\nState:\tt"))
}
