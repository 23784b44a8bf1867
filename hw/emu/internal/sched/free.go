package sched

import (
	"context"
	"time"

	"github.com/pumice-gpu/pumice/hw"
)

// spinTime is how long doorbells are watched closely after the last work, because more tends to follow.
const spinTime = 2 * time.Millisecond

// A yieldingContext cuts a long step short when somebody wants the lock. The next step carries on from there.
// It works because the device only ever asks for Err.
type yieldingContext struct {
	context.Context
	scheduler *Scheduler
	started   time.Time
}

func (c *yieldingContext) Err() error {
	const fairShare = 200 * time.Microsecond
	if c.scheduler.contenders.Load() > 0 && time.Since(c.started) > fairShare {
		return context.Canceled
	}
	return c.Context.Err()
}

// Run steps a free-running device until ctx ends. It takes the lock itself.
func (s *Scheduler) Run(ctx context.Context) {
	s.Lock()
	defer s.Unlock()
	lastWork, warned := time.Now(), false
	step := &yieldingContext{Context: ctx, scheduler: s}
	for ctx.Err() == nil {
		step.started = time.Now()
		worked := s.device.Step(step)
		s.wakePollers()
		if worked {
			lastWork = time.Now()
			warned = false
			s.admit()
			continue
		}
		switch idle := time.Since(lastWork); {
		case !s.device.Watching():
			s.doze(ctx, nil, hw.Forever)
			lastWork = time.Now()
		case idle < spinTime:
			s.Unlock()
			yieldProcessor()
			s.Lock()
		case idle > s.StallTime && !warned:
			warned = true
			s.device.Stalled()
		default:
			s.doze(ctx, nil, pollInterval(idle))
		}
	}
}

func (s *Scheduler) waitFreely(ctx context.Context, w *Waiter, timeout time.Duration) {
	s.Kick()
	var expired <-chan time.Time
	if timeout != hw.Forever {
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		expired = timer.C
	}
	for !w.ready && !w.timedOut && ctx.Err() == nil {
		late := false
		s.Unlock()
		select {
		case <-w.wake:
		case <-expired:
			late = true
		case <-ctx.Done():
		}
		s.Lock()
		w.timedOut = late && !w.ready
	}
}
