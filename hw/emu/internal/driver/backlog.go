package driver

import (
	"fmt"
	"slices"
)

// HasWork reports whether the process has submitted packets that the machine has yet to finish.
func (p *Process) HasWork() bool {
	return p.anyQueue(func(q *Queue) bool { return q.ring.Working() && q.ring.Behind() })
}

// HasStrandedWork reports whether it has submitted any to a queue that a fault has stopped.
func (p *Process) HasStrandedWork() bool { return p.anyQueue((*Queue).isStranded) }

func (q *Queue) isStranded() bool { return q.Fault() != nil && q.ring.Behind() }

// reportStranded is about served processes, whose runtimes may wait for such work.
func (m *Machine) reportStranded() (lines []string) {
	for _, p := range m.processes {
		for _, q := range p.queues {
			if q != nil && p.config.Served && q.isStranded() {
				lines = append(lines, fmt.Sprintf("%v: has work that will never be done, after: %v", q, q.Fault().Kind))
			}
		}
	}
	return lines
}

func (p *Process) anyQueue(holds func(*Queue) bool) (found bool) {
	defer p.sched.Kick()
	_ = p.locked(func() error { // a process that is gone has no queue
		found = slices.ContainsFunc(p.queues, func(q *Queue) bool { return q != nil && holds(q) })
		return nil
	})
	return found
}
