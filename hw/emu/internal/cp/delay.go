package cp

import (
	"math/rand/v2"
	"time"
)

// Hardware promises no order between queues, and a missing dependency shows only when one of them falls far
// behind. So a seed other than zero makes queues notice packets late.
type packetDelay struct {
	delayDone bool // the next packet has been given its delay
	steps     int
	until     time.Duration
	holds     int
}

// delayed reports whether the next packet must wait, and whether that wait counts as work.
func (q *Queue) delayed() (waits, worked bool) {
	p := q.processor
	if p.random == nil {
		return false, false
	}
	if !q.delayDone {
		q.delayDone = true
		if p.random.IntN(2) == 0 {
			q.steps = 1 + p.random.IntN(1<<p.random.IntN(8))
		}
		if p.clock.IsWall() && q.isSlow() && p.clock.Now() > q.until+time.Millisecond {
			q.until = p.clock.Now() + q.holdTime()
			q.holds++
		}
	}
	if q.steps > 0 {
		q.steps--
		return true, true
	}
	return p.clock.Now() < q.until, false
}

// A free-running device outpaces its host, so there only a wait by the wall clock lets another queue's later
// packet overtake. Which queues are slow follows from the seed alone, and not from the host's timing.
func (q *Queue) isSlow() bool {
	return rand.NewPCG(q.processor.seed, uint64(q.DoorbellID)).Uint64()%2 == 0
}

// holdTime shrinks, so that all the holds of a long program come to seconds.
func (q *Queue) holdTime() time.Duration {
	const first, halfLife = 100 * time.Millisecond, 4
	return first * halfLife / time.Duration(halfLife+q.holds)
}
