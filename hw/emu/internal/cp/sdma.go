package cp

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/sdma"
)

const (
	// A step moves about bytesPerStep, so that a long copy neither holds up other queues nor outlasts a cancellation.
	bytesPerStep = 8 << 20
	// Each packet and each row of a rectangle counts as at least minBytes.
	minBytes = 256
)

// A copyEngine consumes an SDMA ring, one packet after another.
type copyEngine struct {
	*Queue
	read, limit uint64 // in bytes

	packet   sdma.Packet // the one at read, or nil
	size     uint64
	started  time.Duration
	progress uint64 // its bytes or rows that are done
	executed bool
	transit  Transit
}

func (e *copyEngine) take() (worked bool) {
	if value, ok := e.rung(); ok {
		if value < e.limit || value-e.read > e.RingSize || value%4 != 0 {
			e.refuse(hw.ErrBadPacket, aql.StatusBadPacket, "an SDMA doorbell of %d, after %d, on a ring of %d bytes that is read up to %d",
				value, e.limit, e.RingSize, e.read)
			return true
		}
		e.limit = value
		e.Observer.Submitted(value)
	}
	if e.read == e.limit {
		return false
	}
	if waits, counts := e.delayed(); waits {
		return counts
	}
	for budget := int64(bytesPerStep); budget > 0 && e.read < e.limit; {
		if e.packet == nil && !e.fetch() {
			return true
		}
		moved, finished := e.advance(uint64(budget))
		if e.port.Fault != nil || e.halted {
			return true
		}
		if moved == 0 && !finished {
			break
		}
		worked = true
		budget -= int64(max(moved, minBytes))
		if finished {
			e.retire()
		}
	}
	return worked
}

func (e *copyEngine) retire() {
	if _, padding := e.packet.(sdma.Nop); !padding {
		e.charge(packetCost)
	}
	// A trap or the ring's end closes one submission; the next may be noticed late again.
	if _, trap := e.packet.(sdma.Trap); trap || e.read+e.size == e.limit {
		e.delayDone = false
	}
	e.reportMoves()
	e.read += e.size
	e.packet, e.progress, e.executed = nil, 0, false
	e.port.Store64(e.ReadPointer, e.read)
}

func (e *copyEngine) reportMoves() {
	moves, count := movesOf(e.packet)
	for _, m := range moves[:count] {
		e.Observer.Moved(m, e.started)
	}
	if count > 0 {
		e.CopyTime += e.processor.clock.Now() - e.started
	}
}

func (e *copyEngine) fetch() bool {
	const longestPacket = 64 << 10
	offset := e.read % e.RingSize
	addr, available := e.Ring+hw.Addr(offset), min(e.limit-e.read, e.RingSize-offset, longestPacket)
	raw := e.port.Direct(addr, available, mem.Read)
	if raw == nil {
		raw = make([]byte, available)
		e.port.Read(addr, raw)
	}
	packet, size, err := sdma.Parse(raw, e.GPU.Target)
	switch {
	case e.port.Fault != nil:
		return false
	case errors.Is(err, sdma.ErrUnknown):
		e.refuse(hw.ErrUnimplemented, aql.StatusBadPacket, "%v", err)
		return false
	case err != nil:
		e.refuse(hw.ErrBadPacket, aql.StatusBadPacket, "%v", err)
		return false
	}
	e.packet, e.size, e.started = packet, uint64(size), e.processor.clock.Now()
	e.depart()
	if _, padding := packet.(sdma.Nop); e.Trace != nil && !padding {
		e.Trace(describePacket(packet))
	}
	return true
}

func describePacket(packet sdma.Packet) string {
	return strings.TrimPrefix(fmt.Sprintf("%T%+v", packet, packet), "sdma.")
}

// execute does some more of the packet. A poll that must wait moves nothing and does not finish.
func (e *copyEngine) execute(budget uint64) (moved uint64, finished bool) {
	done := hw.Addr(e.progress)
	switch p := e.packet.(type) {
	case sdma.Copy:
		moved = min(uint64(p.Bytes)-e.progress, budget)
		e.Observer.Copying(e.read, observe.Move{Dst: p.Dst + done, Src: p.Src + done, Bytes: moved})
		e.port.Copy(p.Dst+done, p.Src+done, moved)
		e.progress += moved
		return moved, e.progress == uint64(p.Bytes)
	case sdma.Broadcast:
		return e.broadcast(&p, budget)
	case sdma.Swap:
		return e.swap(&p, budget)
	case sdma.Fill:
		if e.aligned(p.Dst, 4) {
			moved = min(uint64(p.Bytes)-e.progress, (budget+3)&^3)
			e.Observer.Copying(e.read, observe.Move{Dst: p.Dst + done, Bytes: moved})
			e.port.Fill(p.Dst+done, p.Value, moved)
		}
		e.progress += moved
		return moved, e.progress == uint64(p.Bytes)
	case sdma.CopyRect:
		return e.copyRows(&p, budget)
	case sdma.Poll:
		passed := e.aligned(p.Addr, 4) && p.Holds(e.port.Load32(p.Addr))
		if passed {
			e.Observer.Waited(p.Addr)
		}
		return 0, passed
	case sdma.Fence:
		if e.aligned(p.Addr, 4) {
			e.Observer.Fencing(p.Addr, p.Value)
			e.port.Store32(p.Addr, p.Value)
		}
	case sdma.AtomicAdd:
		if e.aligned(p.Addr, 8) {
			e.addToSignal(p.Addr, p.Value)
		}
	case sdma.Timestamp:
		if e.aligned(p.Addr, 8) {
			e.port.Store64(p.Addr, e.processor.ticks())
		}
	case sdma.Trap:
		e.Driver.Interrupt(p.Event)
	case sdma.Nop, sdma.FlushCaches, sdma.FlushHostWrites: // memory here has no caches
	default:
		e.refuse(hw.ErrUnimplemented, aql.StatusBadPacket, "SDMA packet %s", describePacket(p))
	}
	return 0, true
}

// aligned refuses an address whose low bits hardware would drop.
func (e *copyEngine) aligned(addr, alignment hw.Addr) bool {
	if addr%alignment != 0 {
		e.refuse(hw.ErrBadPacket, aql.StatusBadPacket, "SDMA packet %s needs an address that is a multiple of %d", describePacket(e.packet), uint64(alignment))
	}
	return !e.halted
}

func (e *copyEngine) broadcast(p *sdma.Broadcast, budget uint64) (moved uint64, finished bool) {
	if (p.Dst[0]^p.Dst[1])%32 != 0 {
		e.refuse(hw.ErrBadPacket, aql.StatusBadPacket, "SDMA packet %s needs destinations at the same offset in 32 bytes", describePacket(*p))
		return 0, false
	}
	done, moved := hw.Addr(e.progress), min(uint64(p.Bytes)-e.progress, budget)
	for _, dst := range p.Dst {
		e.Observer.Copying(e.read, observe.Move{Dst: dst + done, Src: p.Src + done, Bytes: moved})
		e.port.Copy(dst+done, p.Src+done, moved)
	}
	e.progress += moved
	return moved, e.progress == uint64(p.Bytes)
}

func (e *copyEngine) swap(p *sdma.Swap, budget uint64) (moved uint64, finished bool) {
	const bounce = 256 << 10
	if !e.aligned(p.A, 64) || !e.aligned(p.B, 64) {
		return 0, false
	}
	a, b := p.A+hw.Addr(e.progress), p.B+hw.Addr(e.progress)
	moved = min(uint64(p.Bytes)-e.progress, budget, bounce)
	e.Observer.Copying(e.read, observe.Move{Dst: a, Src: b, Bytes: moved})
	e.Observer.Copying(e.read, observe.Move{Dst: b, Src: a, Bytes: moved})
	kept := make([]byte, moved)
	e.port.Read(a, kept)
	e.port.Copy(a, b, moved)
	e.port.Write(b, kept)
	e.progress += moved
	return moved, e.progress == uint64(p.Bytes)
}

func (e *copyEngine) copyRows(p *sdma.CopyRect, budget uint64) (moved uint64, finished bool) {
	if !e.aligned(p.Dst.Base, 4) || !e.aligned(p.Src.Base, 4) {
		return 0, false
	}
	rows, rowBytes := uint64(p.Height)*uint64(p.Depth), uint64(p.Width)<<p.ElementShift
	for ; e.progress < rows && moved < budget && e.port.Fault == nil; e.progress++ {
		y, z := e.progress%uint64(p.Height), e.progress/uint64(p.Height)
		row := func(w *sdma.Window) hw.Addr {
			return w.Base + hw.Addr((uint64(w.Z)+z)*w.Slice+(uint64(w.Y)+y)*uint64(w.Pitch)+uint64(w.X))<<p.ElementShift
		}
		e.Observer.Copying(e.read, observe.Move{Dst: row(&p.Dst), Src: row(&p.Src), Bytes: rowBytes})
		e.port.Copy(row(&p.Dst), row(&p.Src), rowBytes)
		moved += max(rowBytes, minBytes)
	}
	return moved, e.progress == rows
}

func (*copyEngine) collect() {}

func (*copyEngine) abort() {}

func (e *copyEngine) describe() string {
	switch p := e.packet.(type) {
	case nil:
		if e.read < e.limit || e.Doorbell.Load() != silent {
			return fmt.Sprintf("the packet at byte %d has not started", e.read)
		}
		return ""
	case sdma.Poll:
		return fmt.Sprintf("the packet at byte %d waits for %v (now %d): %s", e.read, p.Addr, e.port.Load32(p.Addr), describePacket(p))
	default:
		return fmt.Sprintf("the packet at byte %d runs: %s", e.read, describePacket(p))
	}
}
