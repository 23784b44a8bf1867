package cp

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/internal/pm4"
)

// A Driver is whom a queue tells what happens.
type Driver interface {
	// Interrupt follows a write to an event's mailbox. The id may be only a part of the event's.
	Interrupt(id hw.EventID)
	// Stopped says that the queue has failed. Status is the firmware's code, or zero for a page fault.
	Stopped(fault *hw.Fault, status aql.Status)
	// Dispatched says that a kernel has been launched.
	Dispatched()
	// Retired undoes Dispatched.
	Retired()
	// Expired is why the whole machine has stopped, or nil.
	Expired() error
	// Erratum says that the queue has met a fault of the hardware, which explains what follows.
	Erratum(text string)
	// FollowLinks watches a kernel that is about to start. It gives nil, or a function that books the accesses so far.
	FollowLinks(*observe.Dispatch) func() Transit
	// Carry books the links that a copy crosses.
	Carry(dst, src hw.Addr, bytes uint64) Transit
}

// Config is a queue's descriptor. The driver has checked it.
type Config struct {
	Kind     hw.QueueKind
	GPU      *hw.GPU
	Shaders  *compute.GPU
	Space    *mem.Space
	Driver   Driver
	Observer observe.Queue
	Caches   Caches
	Counters *Counters
	XCC      uint8 // of a PM4 queue
	Engine   int   // of a copy queue
	Priority hw.Priority
	SaveArea hw.Addr // of a compute queue
	Area     cwsr.Area
	Traps    *trap.Settings

	Ring                      hw.Addr
	RingSize                  uint64
	ReadPointer, WritePointer hw.Addr
	Doorbell                  *atomic.Uint64
	DoorbellID                uint32

	Trace func(packet string) // nil for none
}

// silent is what a doorbell holds once its last ring has been heard. A first ring may well write zero.
const silent = math.MaxUint64

// An engine consumes one format of packets.
type engine interface {
	// take starts what packets it can, and reports whether anything happened.
	take() bool
	// collect completes the packets whose waves have ended.
	collect()
	// abort ends whatever is in flight.
	abort()
	// describe says what the queue is doing, or nothing if it is empty.
	describe() string
	// isBehind reports whether the ring holds packets that are not complete.
	isBehind() bool
	// isRunning reports whether a kernel is in flight.
	isRunning() bool
}

// A Queue is a ring that the processor watches.
type Queue struct {
	Config
	// GWS says that the queue's waves may use the global wave sync resources.
	GWS bool
	// CopyTime is how long the queue has spent on copies and fills.
	CopyTime time.Duration

	cuMask    hw.CUMask
	context   *compute.Context // nil for a copy queue
	processor *Processor
	port      mem.Port
	engine    engine
	suspended bool
	halted    bool
	busyUntil time.Duration

	packetDelay
}

// NewQueue starts to watch a ring.
func (p *Processor) NewQueue(config Config) *Queue {
	q := &Queue{Config: config, processor: p, port: mem.Port{Space: config.Space}}
	q.Doorbell.Store(silent)
	switch q.Kind {
	case hw.AQL:
		q.engine = newAQL(q)
	case hw.PM4:
		q.engine = newPM4Ring(q)
	default:
		q.engine = &copyEngine{Queue: q}
	}
	if q.Kind != hw.SDMA {
		q.context = q.Shaders.NewContext(q.Space, q.SaveArea, q.Area, q.Traps)
	}
	p.queues = append(p.queues, q)
	return q
}

// Update takes the queue off the GPU, saving its waves, and puts it back unless it is to be suspended.
func (q *Queue) Update(suspended bool, priority hw.Priority) {
	q.processor.Settle()
	q.suspended, q.Priority = suspended, priority
	if q.context != nil {
		q.context.Update(suspended, priority, q.cuMask)
	}
	if e, ok := q.engine.(*commandProcessor); ok && !suspended {
		e.connect()
	}
}

// SetCUMask confines the queue's waves to some compute units, those that run too.
func (q *Queue) SetCUMask(mask hw.CUMask) {
	q.cuMask = mask
	q.Update(q.suspended, q.Priority)
}

// Suspended reports whether the queue is off the GPU at its client's wish.
func (q *Queue) Suspended() bool { return q.suspended }

// Halt ends the queue's waves. It never takes a packet again, and tells nobody.
func (q *Queue) Halt() {
	if q.context != nil && !q.processor.midRound {
		q.context.SaveRemains()
	}
	q.halt()
}

func (q *Queue) halt() {
	q.halted = true
	q.engine.abort()
}

// FlushCaches lets the queue's waves and a debugger see what the other has written, code included.
func (q *Queue) FlushCaches() {
	q.actOnCaches(pm4.DataCaches | pm4.InvalidateInstructions | pm4.FlushHostWrites)
}

// Destroy ends the queue.
func (q *Queue) Destroy() {
	q.halt()
	if q.context != nil {
		q.context.Close()
	}
	q.processor.remove(q)
}

// Describe says what the queue is doing. It says nothing of one that is empty or halted.
func (q *Queue) Describe() string {
	if q.halted {
		return ""
	}
	defer func(fault *hw.Fault) { q.port.Fault = fault }(q.port.Fault)
	text := q.engine.describe()
	if text != "" && q.suspended {
		text = "suspended; " + text
	}
	return text
}

// Fail stops the queue with a fault.
func (q *Queue) Fail(fault *hw.Fault, status aql.Status) {
	if q.halted {
		return
	}
	q.Halt()
	fault.GPU = q.GPU.ID
	q.Driver.Stopped(fault, status)
}

// ReportStatus leaves a code in a compute queue's inactive signal, as the firmware and ROCr's trap handler do.
func (q *Queue) ReportStatus(status aql.Status) {
	if e, ok := q.engine.(*commandProcessor); ok {
		q.port.Fault = nil
		e.report(status)
	}
}

// Working reports whether the queue takes packets.
func (q *Queue) Working() bool { return !q.halted && !q.suspended }

// Behind reports whether the ring holds packets that are not complete.
func (q *Queue) Behind() bool { return q.engine.isBehind() }

func (q *Queue) isBehind() bool {
	read, written := q.Indexes()
	return read < written
}

// Indexes are those that the host sees, or zeros if they are out of reach.
func (q *Queue) Indexes() (read, written uint64) {
	port := mem.Port{Space: q.Space}
	read, written = port.Load64(q.ReadPointer), port.Load64(q.WritePointer)
	if port.Fault != nil {
		return 0, 0
	}
	return read, written
}

// refuse stops the queue because of a packet, unless the packet could not even be read.
func (q *Queue) refuse(kind error, status aql.Status, format string, args ...any) {
	if !q.checkPort() {
		q.Fail(&hw.Fault{Kind: kind, Detail: fmt.Sprintf(format, args...)}, status)
	}
}

// checkPort stops the queue if one of its own accesses has faulted, and reports whether it did.
func (q *Queue) checkPort() bool {
	fault := q.port.Fault
	if fault == nil || q.halted {
		return false
	}
	if q.Kind != hw.SDMA {
		fault.Detail += " by the command processor"
	} else {
		fault.Detail += " by a copy engine"
	}
	q.Fail(fault, 0)
	return true
}

// rung returns the doorbell's value, if it has been written since the last call.
func (q *Queue) rung() (value uint64, ok bool) {
	if q.Doorbell.Load() == silent {
		return 0, false
	}
	value = q.Doorbell.Swap(silent)
	return value, value != silent
}

// Running reports whether the queue has a kernel in flight.
func (q *Queue) Running() bool { return q.engine.isRunning() }

// RingDoorbell may be called by any thread.
func (q *Queue) RingDoorbell(value uint64) {
	limit := value
	if q.Kind == hw.AQL {
		limit++ // the value is the index of the last packet
	}
	q.Observer.Ringing(limit)
	q.Doorbell.Store(value)
}

// NoticeSubmissions tells the observer of the packets that have been written, whether or not the doorbell has been heard.
func (q *Queue) NoticeSubmissions() {
	var limit [8]byte
	if q.Space.Read(q.WritePointer, limit[:]) == nil {
		q.Observer.Submitted(binary.LittleEndian.Uint64(limit[:]))
	}
}

// addToSignal tells the observer first, because the host may act on the change at once.
func (q *Queue) addToSignal(value hw.Addr, delta int64) {
	q.Observer.Signaling(value, delta)
	q.port.Add64(value, delta)
}
