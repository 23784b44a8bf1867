package cp

import (
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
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

func movesOf(packet sdma.Packet) (moves [2]observe.Move, count int) {
	add := func(dst, src hw.Addr, bytes uint64) {
		moves[count] = observe.Move{Dst: dst, Src: src, Bytes: bytes}
		count++
	}
	switch p := packet.(type) {
	case sdma.Copy:
		add(p.Dst, p.Src, uint64(p.Bytes))
	case sdma.Broadcast:
		add(p.Dst[0], p.Src, uint64(p.Bytes))
		add(p.Dst[1], p.Src, uint64(p.Bytes))
	case sdma.Swap:
		add(p.A, p.B, uint64(p.Bytes))
		add(p.B, p.A, uint64(p.Bytes))
	case sdma.CopyRect:
		add(p.Dst.Base, p.Src.Base, uint64(p.Width)<<p.ElementShift*uint64(p.Height)*uint64(p.Depth))
	case sdma.Fill:
		add(p.Dst, 0, uint64(p.Bytes))
	}
	return moves, count
}

// depart books the links for the packet that has just been fetched. It ends with its last move, or its first failure.
func (e *copyEngine) depart() {
	e.transit = Transit{}
	moves, count := movesOf(e.packet)
	for _, m := range moves[:count] {
		if m.Src == 0 || e.transit.Fault != nil {
			return
		}
		if transit := e.Driver.Carry(m.Dst, m.Src, m.Bytes); transit.Fault != nil || transit.Ends > e.transit.Ends {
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
