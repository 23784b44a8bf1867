package sched

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
)

// A device has a list of jobs, and does one in each step.
type device struct {
	jobs    []func()
	stalled func()
}

func (d *device) Step(context.Context) bool {
	if len(d.jobs) == 0 {
		return false
	}
	job := d.jobs[0]
	d.jobs = d.jobs[1:]
	job()
	return true
}

func (*device) Watching() bool { return true }

func (d *device) Stalled() { d.stalled() }

func sleep(ctx context.Context, s *Scheduler, d time.Duration) error {
	s.Lock()
	defer s.Unlock()
	return s.Wait(ctx, s.NewWaiter(), d)
}

// await gives the device a job that ends the wait.
func await(ctx context.Context, s *Scheduler, d *device) error {
	s.Lock()
	defer s.Unlock()
	w := s.NewWaiter()
	d.jobs = append(d.jobs, func() { s.Wake(w) })
	return s.Wait(ctx, w, hw.Forever)
}

func TestVirtualTimeSkipsToTheDeadline(t *testing.T) {
	s := New(new(device), 0, false)
	require.ErrorIs(t, sleep(t.Context(), s, 24*time.Hour), hw.ErrTimeout)
	assert.Equal(t, 24*time.Hour, s.Clock.Elapsed())
}

func TestTheDeviceRunsOnlyWhileSomebodyWaits(t *testing.T) {
	d := new(device)
	s := New(d, 0, false)
	d.jobs = append(d.jobs, func() {
		s.Clock.Advance(time.Second)
		d.jobs = append(d.jobs, func() { t.Error("the device ran on after the wait had ended") })
	})
	require.NoError(t, await(t.Context(), s, d))
	assert.Equal(t, time.Second, s.Clock.Elapsed())
}

func TestAPollTakesOneStep(t *testing.T) {
	d := &device{jobs: []func(){func() {}, func() {}}}
	s := New(d, 0, false)
	s.Lock()
	defer s.Unlock()
	require.NoError(t, s.Poll(t.Context()))
	assert.Len(t, d.jobs, 1)
}

// taskOrder is when each of some tasks runs. They all sleep for the same times.
func taskOrder(t *testing.T, seed uint64) (order []string) {
	s := New(new(device), seed, false)
	s.Lock()
	for task := range 4 {
		s.Go(t.Context(), func(ctx context.Context) {
			for range 3 {
				order = append(order, fmt.Sprint(task, " at ", s.Clock.Elapsed()))
				assert.ErrorIs(t, sleep(ctx, s, time.Microsecond), hw.ErrTimeout)
			}
		})
	}
	s.Unlock()
	require.ErrorIs(t, sleep(t.Context(), s, 10*time.Microsecond), hw.ErrTimeout)
	return order
}

func TestTasksRunInAnOrderThatFollowsFromTheSeed(t *testing.T) {
	plain := taskOrder(t, 0)
	require.Len(t, plain, 12)
	assert.Equal(t, []string{"0 at 0s", "1 at 0s", "2 at 0s", "3 at 0s", "0 at 1µs"}, plain[:5])
	shuffled := taskOrder(t, 7)
	assert.ElementsMatch(t, plain, shuffled)
	assert.NotEqual(t, plain, shuffled)
	assert.Equal(t, shuffled, taskOrder(t, 7))
}

func TestATaskThatBlocksOnTheProgramIsLeftBehind(t *testing.T) {
	d := new(device)
	s := New(d, 0, false)
	unblock := make(chan struct{})
	defer close(unblock)
	s.Lock()
	s.Go(t.Context(), func(context.Context) { <-unblock })
	s.Unlock()
	assert.NoError(t, await(t.Context(), s, d))
}

func TestEveryWaitOfManyGoroutinesEnds(t *testing.T) {
	for _, free := range []bool{false, true} {
		d := new(device)
		s := New(d, 3, free)
		ctx, cancel := context.WithCancel(t.Context())
		var runner, waiters sync.WaitGroup
		if free {
			runner.Go(func() { s.Run(ctx) })
		}
		for range 8 {
			waiters.Go(func() {
				for range 100 {
					assert.NoError(t, await(ctx, s, d))
				}
			})
		}
		waiters.Wait()
		cancel()
		runner.Wait()
	}
}

func TestAStallIsToldAndCancellingEndsTheWait(t *testing.T) {
	for _, free := range []bool{false, true} {
		stalled := errors.New("stalled")
		ctx, cancel := context.WithCancelCause(t.Context())
		s := New(&device{stalled: func() { cancel(stalled) }}, 0, free)
		s.StallTime = 5 * time.Millisecond
		var runner sync.WaitGroup
		if free {
			runner.Go(func() { s.Run(ctx) })
		}
		assert.ErrorIs(t, sleep(ctx, s, hw.Forever), stalled)
		runner.Wait()
	}
}

func TestAnAlarmStepsTheDeviceAtItsTime(t *testing.T) {
	d := new(timedDevice)
	d.scheduler = New(d, 0, false)
	d.scheduler.Alarm(d.scheduler.Clock.Now() + 3*time.Microsecond)
	require.ErrorIs(t, sleep(t.Context(), d.scheduler, 9*time.Microsecond), hw.ErrTimeout)
	assert.Contains(t, d.times, 3*time.Microsecond)
}

type timedDevice struct {
	device
	scheduler *Scheduler
	times     []time.Duration
}

func (d *timedDevice) Step(context.Context) bool {
	d.times = append(d.times, d.scheduler.Clock.Elapsed())
	return false
}
