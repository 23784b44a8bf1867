package cp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/sched"
	"github.com/pumice-gpu/pumice/internal/pm4"
)

var errAborted = errors.New("its queue was stopped")

// A flight is a packet that has started.
type flight struct {
	dispatch   *compute.Dispatch // nil for other packets
	kernel     hw.Addr
	completion hw.Addr
	release    aql.Scope
	started    uint64
	observed   *observe.Dispatch
	traffic    func() Transit // nil unless its accesses can meet the fault of a link
}

// hasEnded reports whether a kernel has run to its end, and its accesses have arrived. It stops the queue if they never will.
func (q *Queue) hasEnded(f *flight) bool {
	var transit Transit
	if f.traffic != nil {
		transit = f.traffic()
	}
	if transit.Fault != nil {
		transit.Fault.Detail += " (" + q.kernelLabel(f.kernel) + ")"
		q.Fail(transit.Fault, 0)
		return false
	}
	return f.dispatch.Done() && f.dispatch.Fault() == nil && (f.traffic == nil || transit.Ends <= q.processor.clock.Now())
}

// collectArrivals is for a kernel whose waves have ended, so that no round comes to collect it. It reports whether that was done.
func (q *Queue) collectArrivals(flights *[]flight, collect func()) bool {
	before := len(*flights)
	if before == 0 || (*flights)[0].traffic == nil {
		return false
	}
	collect()
	return len(*flights) < before
}

// launchKernel adds what belongs to the queue to a launch, and starts it. Otherwise it stops the queue.
func (q *Queue) launchKernel(l *compute.Launch, kernel hw.Addr, isCounted bool) (_ flight, ok bool) {
	l.Space, l.LDSAperture, l.ScratchAperture = q.Space, q.GPU.LDSAperture, q.GPU.ScratchAperture
	l.Context, l.CUMask, l.Priority, l.Host, l.GlobalSync = q.context, q.cuMask, q.Priority, (*waveHost)(q), q.GWS
	if !q.processor.pool.Busy() {
		q.Space.ForgetPaged() // the program may have changed its mappings since the last kernel
	}
	if q.Traps.Debugger != nil {
		q.actOnCaches(pm4.InvalidateInstructions) // it may have planted a breakpoint
		l.Name = q.nameOnce(kernel)
	}
	observed := &observe.Dispatch{Launch: *l, GPU: q.GPU, Kernel: q.nameOnce(kernel)}
	q.Observer.Dispatching(observed)
	if isCounted {
		q.Counters.follow(observed)
	}
	traffic := q.Driver.FollowLinks(observed)
	var dispatch *compute.Dispatch
	fault := q.Caches.Dispatching(observed)
	if fault == nil {
		dispatch, fault = q.Shaders.Launch(observed.Launch)
	}
	if fault != nil {
		fault.Detail += " (" + q.kernelLabel(kernel) + ")"
		q.failDispatch(fault, kernel)
		return flight{}, false
	}
	return flight{dispatch: dispatch, kernel: kernel, started: q.processor.ticks(), observed: observed, traffic: traffic}, true
}

func (q *Queue) checkBlock(block [3]uint16, ldsBytes uint32) bool {
	switch items := uint64(block[0]) * uint64(block[1]) * uint64(block[2]); {
	case items == 0 || items > maxBlock:
		q.refuse(hw.ErrBadPacket, aql.StatusBadBlockSize, "a workgroup of %dx%dx%d work-items; it needs 1 to %d", block[0], block[1], block[2], maxBlock)
	case ldsBytes > q.GPU.LDSBytes:
		q.refuse(hw.ErrBadPacket, aql.StatusBadLDSSize, "%d bytes of LDS; a workgroup can have %d", ldsBytes, q.GPU.LDSBytes)
	}
	return !q.halted
}

// actOnCaches is for a command that names its actions. Decoded code is a cache in any kind of memory.
func (q *Queue) actOnCaches(actions pm4.CacheActions) {
	if actions&pm4.InvalidateInstructions != 0 {
		q.Space.InvalidateCode()
	}
	q.Caches.Act(actions)
}

func (q *Queue) retire(f flight, err error) {
	if f.dispatch == nil {
		return
	}
	if fault := f.dispatch.Fault(); fault != nil {
		err = fault
	}
	q.Driver.Retired()
	f.observed.End(err)
	q.processor.count(f.observed.Kernel, f.dispatch.Stats())
}

func (q *Queue) abortAll(flights []flight) {
	for _, f := range flights {
		if f.dispatch != nil {
			f.dispatch.Abort()
			q.retire(f, cmp.Or(q.Driver.Expired(), errAborted))
		}
	}
}

// failIfFaulted stops the queue for the first kernel that has a fault, and reports whether one has.
func (q *Queue) failIfFaulted(flights []flight) bool {
	for _, f := range flights {
		if f.dispatch != nil && f.dispatch.Done() && f.dispatch.Fault() != nil {
			q.failDispatch(f.dispatch.Fault(), f.kernel)
			return true
		}
	}
	return false
}

// nameOnce puts off the search for a kernel's name, which most dispatches never need.
func (q *Queue) nameOnce(kernel hw.Addr) func() string {
	var name string
	return func() string {
		if name == "" {
			name = cmp.Or(kernelName(q.Space, kernel), "kernel at "+kernel.String())
		}
		return name
	}
}

func (q *Queue) failDispatch(fault *hw.Fault, kernel hw.Addr) {
	if fault.Wave != nil {
		fault.Wave.Kernel = kernelName(q.Space, kernel)
	}
	status := aql.StatusIllegalInstruction
	switch {
	case errors.Is(fault, hw.ErrMemoryFault):
		status = 0
	case errors.Is(fault, hw.ErrPreemption):
		status = aql.StatusBadPacket
	case errors.Is(fault, hw.ErrTrap):
		status = aql.StatusTrap
	case errors.Is(fault, hw.ErrBadPacket):
		status = aql.StatusOutOfVGPRs // what checkDispatch leaves to the shader array
	}
	q.Fail(fault, status)
}

func (q *Queue) kernelLabel(kernel hw.Addr) string {
	if name := kernelName(q.Space, kernel); name != "" {
		return fmt.Sprintf("kernel %q", name)
	}
	return fmt.Sprintf("the kernel at %v", kernel)
}

func (q *Queue) describeDispatch(f flight) string {
	return q.kernelLabel(f.kernel) + ", " + strings.Join(f.dispatch.Census(), "\n")
}

// A waveHost is a queue as its waves see it.
type waveHost Queue

func (h *waveHost) Clock() (cycles, realtime uint64) {
	now, megahertz := h.processor.clock.Now(), uint64(h.GPU.ClockMHz)
	if !h.processor.clock.IsWall() {
		now += h.processor.pool.RunTime()
	}
	return uint64(now/time.Microsecond)*megahertz + uint64(now%time.Microsecond)*megahertz/1000, sched.Ticks(now)
}

func (h *waveHost) Interrupt(payload uint32) { h.Driver.Interrupt(hw.EventID(payload)) }

func (h *waveHost) Doorbell() uint32 { return h.DoorbellID }
