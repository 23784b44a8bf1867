package conformance

import (
	"context"
	"errors"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/runtime"
)

func signalCases() []Case {
	return []Case{
		{"signal/conditions", signalConditions},
		{"signal/any-and-all", anyAndAll},
		{"signal/no-lost-wake-up", noLostWakeUp},
		{"signal/ten-thousand-waiters", tenThousandWaiters},
		{"signal/close-while-waiting", signalCloseWhileWaiting},
	}
}

// stillWaits checks that a wait ends only with its context.
func (t *tester) stillWaits(wait func(context.Context) error) {
	ctx, cancel := context.WithTimeout(t.ctx, 2*time.Millisecond)
	defer cancel()
	failsWith(wait(ctx), context.DeadlineExceeded)
}

func signalConditions(t *tester) {
	for _, c := range []struct {
		relation     aql.Condition
		unmet, meets int64
	}{{aql.Equal, 6, 5}, {aql.NotEqual, 5, -5}, {aql.Less, 5, -1 << 40}, {aql.GreaterOrEqual, -6, 5}} {
		s := t.signal(c.unmet)
		t.stillWaits(func(ctx context.Context) error { return errOf(s.Wait(ctx, c.relation, 5)) })
		equal("the sum", must(s.Add(c.meets-c.unmet)), c.meets)
		equal("the value", must(s.Wait(t.ctx, c.relation, 5)), c.meets)
		expect(!must(s.CompareAndSwap(c.unmet, 0)) && must(s.CompareAndSwap(c.meets, 0)), "compare-and-swap is wrong")
		check(s.Close())
		failsWith(errOf(s.Load()), hw.ErrClosed)
	}
}

func anyAndAll(t *tester) {
	q := t.queue()
	conditions := table(70, func(int) runtime.Condition {
		return runtime.Condition{Signal: t.signal(1), Relation: aql.Less, Reference: 1}
	})
	wait := func(ctx context.Context, quorum runtime.Quorum) (int, error) {
		index, _, err := t.runtime().WaitMultiple(ctx, quorum, conditions...)
		return index, err
	}
	t.stillWaits(func(ctx context.Context) error { return errOf(wait(ctx, runtime.Any)) })
	must(q.Notify(t.ctx, conditions[66].Signal))
	equal("the satisfied signal", must(wait(t.ctx, runtime.Any)), 66)
	for _, c := range conditions[1:] {
		must(q.Notify(t.ctx, c.Signal))
	}
	check(q.Last().Wait(t.ctx))
	t.stillWaits(func(ctx context.Context) error { return errOf(wait(ctx, runtime.All)) })
	must(q.Notify(t.ctx, conditions[0].Signal))
	must(wait(t.ctx, runtime.All))
}

// A token goes round a ring of goroutines, too many to spin, and every other lap through the GPU.
func noLostWakeUp(t *tester) {
	const players, laps = 6, 60
	token, q := t.signal(0), t.queue()
	together(players, func(i int) {
		for lap := range laps {
			must(token.Wait(t.ctx, aql.Equal, -int64(lap*players+i)))
			if lap%2 == 0 {
				must(token.Add(-1))
			} else {
				must(q.Notify(t.ctx, token))
			}
		}
	})
	must(token.Wait(t.ctx, aql.Equal, -players*laps))
}

// The driver has 4096 events, and Go dies past 10,000 threads.
func tenThousandWaiters(t *tester) {
	const n = 10_000
	signals := table(n, func(int) *runtime.Signal { return t.signal(-1) })
	started := make(chan struct{}, n)
	together(n+1, func(i int) {
		if i < n {
			started <- struct{}{}
			equal("the value", must(signals[i].Wait(t.ctx, aql.GreaterOrEqual, 0)), int64(i))
			return
		}
		for range n {
			<-started
		}
		for i, s := range signals {
			check(s.Store(int64(i)))
		}
	})
}

func signalCloseWhileWaiting(t *tester) {
	s, q := t.signal(1), t.queue()
	mark := must(q.Await(t.ctx, s))
	together(5, func(i int) {
		var err error
		switch i {
		case 0:
			time.Sleep(2 * time.Millisecond)
			check(t.sys.Close())
			return
		case 1:
			err = mark.Wait(t.ctx)
		default:
			_, err = s.Wait(t.ctx, aql.Equal, 0)
		}
		expect(errors.Is(err, hw.ErrClosed), "waiter %d got %v", i, err)
	})
	failsWith(s.Store(0), hw.ErrClosed)
}
