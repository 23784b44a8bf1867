package cp

import (
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/sdma"
)

// A Transit is a copy's way over the links. The zero Transit is that of one that crosses none.
type Transit struct {
	Ends  time.Duration // on the machine's clock
	Fault *hw.Fault     // what happens then, instead of its arrival
}

// charge spends a queue's time. Queues work side by side, so a step lasts as long as the busiest takes.
func (q *Queue) charge(d time.Duration) {
	p := q.processor
	q.busyUntil = max(q.busyUntil, p.phaseStart) + d
	if ahead := q.busyUntil - p.clock.Now(); ahead > 0 {
		p.clock.Advance(ahead)
	}
}

// A move is one stream of bytes of a packet. That of a fill has no source.
type move struct {
	dst, src hw.Addr
	bytes    uint64
}

func movesOf(packet sdma.Packet) (moves [2]move, count int) {
	switch p := packet.(type) {
	case sdma.Copy:
		return [2]move{{p.Dst, p.Src, uint64(p.Bytes)}}, 1
	case sdma.Broadcast:
		return [2]move{{p.Dst[0], p.Src, uint64(p.Bytes)}, {p.Dst[1], p.Src, uint64(p.Bytes)}}, 2
	case sdma.Swap:
		return [2]move{{p.A, p.B, uint64(p.Bytes)}, {p.B, p.A, uint64(p.Bytes)}}, 2
	case sdma.CopyRect:
		return [2]move{{p.Dst.Base, p.Src.Base, uint64(p.Width) << p.ElementShift * uint64(p.Height) * uint64(p.Depth)}}, 1
	case sdma.Fill:
		return [2]move{{p.Dst, 0, uint64(p.Bytes)}}, 1
	}
	return moves, 0
}

// depart books the links for the packet that has just been fetched. It ends with its last move, or its first failure.
func (e *copyEngine) depart() {
	e.transit = Transit{}
	moves, count := movesOf(e.packet)
	for _, m := range moves[:count] {
		if m.src == 0 || e.transit.Fault != nil {
			return
		}
		if transit := e.Driver.Carry(m.dst, m.src, m.bytes); transit.Fault != nil || transit.Ends > e.transit.Ends {
			e.transit = transit
		}
	}
}

// advance is execute, but a copy finishes only when its links have carried it.
func (e *copyEngine) advance(budget uint64) (moved uint64, finished bool) {
	if !e.executed && e.transit.Fault == nil {
		moved, e.executed = e.execute(budget)
	}
	switch {
	case e.transit.Ends == 0:
		e.charge(time.Duration(moved / bytesPerNanosecond))
	case e.processor.clock.Now() < e.transit.Ends:
		return moved, false
	case e.transit.Fault != nil:
		e.Fail(e.transit.Fault, 0)
	}
	return moved, e.executed
}
