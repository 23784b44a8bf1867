package sched

import (
	"context"
	"slices"
	"time"
)

// maxTurnTime is how long a task may keep its turn. One that takes longer is probably a user's callback that
// waits for the leader's goroutine, and losing repeatability is better than hanging.
const maxTurnTime = 200 * time.Millisecond

type task struct {
	turnEnded chan struct{}
	overdue   bool
}

type taskKey struct{ *Scheduler }

// Go starts background work. Once ctx has ended, the work no longer waits for turns.
func (s *Scheduler) Go(ctx context.Context, work func(context.Context)) {
	if s.free {
		go work(ctx)
		return
	}
	t := &task{turnEnded: make(chan struct{}, 1)}
	first := &Waiter{wake: make(chan struct{}, 1), task: t}
	s.Wake(first)
	go func() {
		s.Lock()
		s.awaitTurn(ctx, first)
		s.Unlock()
		defer func() {
			s.Lock()
			defer s.Unlock()
			s.endTurn(t)
		}()
		work(context.WithValue(ctx, taskKey{s}, t))
	}()
}

func (s *Scheduler) awaitTurn(ctx context.Context, w *Waiter) {
	for !w.released && ctx.Err() == nil {
		s.sleep(ctx, w)
	}
	if w.ready && !w.released {
		s.runnable = remove(s.runnable, w)
	}
}

func (s *Scheduler) endTurn(t *task) {
	if t.overdue {
		t.overdue = false
		s.overdue--
	}
	if s.running == t {
		s.running = nil
		signal(t.turnEnded)
	}
}

// runTasks gives out as many turns as tasks are ready now, so that they cannot starve the device.
func (s *Scheduler) runTasks(ctx context.Context) {
	s.awaitTask(ctx)
	for turns := len(s.runnable); turns > 0 && len(s.runnable) > 0 && ctx.Err() == nil; turns-- {
		next := 0
		if s.random != nil {
			next = s.random.IntN(len(s.runnable))
		}
		w := s.runnable[next]
		s.runnable = slices.Delete(s.runnable, next, next+1)
		w.released, s.running = true, w.task
		signal(w.wake)
		s.awaitTask(ctx)
	}
}

func (s *Scheduler) awaitTask(ctx context.Context) {
	for s.running != nil && ctx.Err() == nil {
		if !s.doze(ctx, s.running.turnEnded, maxTurnTime) && s.running != nil {
			s.running.overdue, s.running = true, nil
			s.overdue++
		}
	}
}
