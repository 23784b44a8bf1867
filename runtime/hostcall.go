package runtime

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"structs"
	"sync/atomic"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/printf"
)

// A hostcallBuffer is how a running wave asks the host for a service, as AMD's device library lays it out.
// The wave takes a packet off the free stack, fills it, puts it on the ready stack, rings the doorbell and
// spins until the packet's flag is clear. It cannot cope with an empty stack, so every wave has a packet.
type hostcallBuffer struct {
	memory   *Memory
	doorbell *Signal
	control  *hostcallControl
	headers  []hostcallHeader
	payloads []hostcallPayload

	partial map[uint64][]byte // messages that span packets, by their id
	lastID  uint64
}

type hostcallControl struct {
	_                           structs.HostLayout
	headers, payloads, doorbell hw.Addr
	free, ready                 atomic.Uint64 // an index under a tag; zero is the empty stack
	indexMask                   uint64
}

type hostcallHeader struct {
	_       structs.HostLayout
	next    uint64
	lanes   uint64
	service uint32
	flag    atomic.Uint32
}

type hostcallPayload [64][8]uint64

func (a *Agent) newHostcallBuffer() (*hostcallBuffer, error) {
	const controlBytes = 64
	count := a.gpu.ComputeUnits * a.gpu.SIMDsPerCU * a.gpu.WavesPerSIMD
	payloadsAt := roundUp(controlBytes+count*int(unsafe.Sizeof(hostcallHeader{})), hw.PageSize)
	memory, err := a.alloc(HostFine, uint64(payloadsAt+count*int(unsafe.Sizeof(hostcallPayload{}))), 0)
	if err != nil {
		return nil, err
	}
	doorbell, err := a.rt.newSignal(0, a.rt.attention)
	if err != nil {
		memory.free()
		return nil, err
	}
	host := memory.buffer.Host
	b := &hostcallBuffer{
		memory: memory, doorbell: doorbell, partial: map[uint64][]byte{},
		control:  (*hostcallControl)(unsafe.Pointer(&host[0])),
		headers:  unsafe.Slice((*hostcallHeader)(unsafe.Pointer(&host[controlBytes])), count),
		payloads: unsafe.Slice((*hostcallPayload)(unsafe.Pointer(&host[payloadsAt])), count),
	}
	b.control.headers, b.control.payloads = memory.Addr()+controlBytes, memory.Addr()+hw.Addr(payloadsAt)
	b.control.doorbell, b.control.indexMask = doorbell.addr, b.indexMask()
	top := uint64(0)
	for i := range b.headers {
		b.headers[i].next, top = top, uint64(i)+b.indexMask()+1
	}
	b.control.free.Store(top)
	return b, nil
}

func (b *hostcallBuffer) indexMask() uint64 { return 1<<bits.Len(uint(len(b.headers))) - 1 }

func badHostcall(format string, args ...any) error {
	return &hw.Fault{Kind: hw.ErrBadPacket, Detail: "a kernel's call of the host: " + fmt.Sprintf(format, args...)}
}

// serveHostcalls answers the waiting waves, oldest first. The kernel wrote everything here, so nothing is trusted.
func (q *Queue) serveHostcalls() error {
	b := q.printer.hostcalls
	if b == nil || b.control.ready.Load() == 0 {
		return nil
	}
	var ready []uint64
	for top := b.control.ready.Swap(0); top != 0; {
		index := top & b.indexMask()
		if index >= uint64(len(b.headers)) || len(ready) == len(b.headers) {
			return badHostcall("its list of packets is damaged")
		}
		ready, top = append(ready, index), b.headers[index].next
	}
	for _, index := range slices.Backward(ready) {
		header := &b.headers[index]
		serve, err := q.service(header.service)
		for lanes := header.lanes; err == nil && lanes != 0; lanes &= lanes - 1 {
			err = serve(&b.payloads[index][bits.TrailingZeros64(lanes)])
		}
		if err != nil {
			return err
		}
		header.flag.Store(0)
	}
	return nil
}

// service gives the function that answers one lane.
func (q *Queue) service(id uint32) (func(*[8]uint64) error, error) {
	const printfService, memoryService = 2, 3
	switch id {
	case printfService:
		return func(piece *[8]uint64) error { return q.printer.hostcalls.receive(piece, q.print) }, nil
	case memoryService:
		return q.agent.serveHeap, nil
	}
	return nil, fmt.Errorf("%w: a kernel asked the host for service %d, and only printf and malloc are offered (not a sanitizer)",
		hw.ErrNotSupported, id)
}

// receive takes one lane's piece of a message: a descriptor and up to seven words. The answer replaces the
// descriptor: one that continues the message, or at its end printf's result.
func (b *hostcallBuffer) receive(piece *[8]uint64, print func(printf.Message)) error {
	const begins, ends, lengthShift, idShift, maxMessage = 1, 2, 5, 8, 1 << 20
	descriptor := piece[0]
	id := descriptor >> idShift
	message, known := b.partial[id]
	switch {
	case descriptor&begins != 0 && len(b.partial) < len(b.payloads)*len(b.payloads[0]):
		b.lastID++
		id, message = b.lastID, nil
	case !known || descriptor&begins != 0:
		return badHostcall("it continues no message, or leaves too many unfinished")
	case len(message) > maxMessage:
		return badHostcall("a message is longer than the limit of %d bytes", maxMessage)
	}
	for _, word := range piece[1:][:descriptor>>lengthShift&7] {
		message = binary.LittleEndian.AppendUint64(message, word)
	}
	if descriptor&ends == 0 {
		b.partial[id], piece[0] = message, id<<idShift
		return nil
	}
	delete(b.partial, id)
	printed := printf.Hostcall(message)
	print(printed)
	piece[0] = uint64(len(printed.Text))
	return nil
}
