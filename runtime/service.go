package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/internal/scratch"
)

// serve is the task that answers the GPUs: their errors, their need of scratch memory and their host calls.
func (r *Runtime) serve(ctx context.Context) {
	event := []hw.EventWait{{ID: r.attention.ID, Age: hw.FirstAge}}
	for !r.users.Closed() {
		r.watching.Store(false)
		timeout := hw.Forever
		for _, line := range *r.lines.Load() {
			running, err := line.attend()
			if err != nil {
				line.fail(err)
			} else if running {
				r.watching.Store(true)
				timeout = max(r.options.Watchdog/8, time.Microsecond)
			}
		}
		if err := r.hw.WaitEvents(ctx, event, timeout); err != nil && !errors.Is(err, hw.ErrTimeout) {
			for _, line := range *r.lines.Load() {
				line.stop(&Failure{Cause: err, Agent: line.agent, DeviceLost: true})
			}
			return
		}
	}
}

// attend reports whether the watchdog has a kernel to time, or else what has stopped the timeline.
func (t *timeline) attend() (running bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.end.Load() != nil {
		return false, nil
	}
	if err := t.hw.Err(); err != nil {
		if deviceLost(err) {
			t.agent.counters.lost.Store(true)
		}
		return false, err
	}
	q := t.compute
	if q == nil {
		return false, nil
	}
	if err := q.serveHostcalls(); err != nil {
		return false, err
	}
	const needsScratch = aql.StatusNeedsScratch | aql.StatusNeedsScratch32
	switch status := aql.Status(q.inactive.raw.Value.Load()); {
	case status == 0:
	case status&^needsScratch == 0:
		if err := q.growScratch(status); err != nil {
			return false, err
		}
		q.inactive.raw.Value.Store(0)
	default:
		if err := t.hw.Err(); err != nil {
			return false, err // it came meanwhile, and says more
		}
		return false, faultOfStatus(status, t.agent.gpu.ID)
	}
	return q.checkWatchdog()
}

func faultOfStatus(status aql.Status, gpu hw.GPUID) *hw.Fault {
	for _, known := range []struct {
		bit    aql.Status
		kind   error
		detail string
	}{
		{aql.StatusTrap, hw.ErrTrap, ""},
		{aql.StatusIllegalInstruction, hw.ErrIllegalInstruction, ""},
		{aql.StatusApertureViolation, hw.ErrMemoryFault, "an address beyond every aperture"},
		{aql.StatusBadDimensions, hw.ErrBadPacket, "its dimensions are invalid"},
		{aql.StatusBadLDSSize, hw.ErrBadPacket, "it needs too much LDS"},
		{aql.StatusBadCode, hw.ErrBadPacket, "its kernel is invalid"},
		{aql.StatusBadPacket | aql.StatusBadVendorPacket, hw.ErrBadPacket, "its format is invalid"},
		{aql.StatusBadBlockSize, hw.ErrBadPacket, "its block is too large"},
		{aql.StatusOutOfVGPRs, hw.ErrBadPacket, "its block needs too many registers"},
	} {
		if status&known.bit != 0 {
			return &hw.Fault{Kind: known.kind, GPU: gpu, Detail: known.detail}
		}
	}
	return &hw.Fault{Kind: hw.ErrBadPacket, GPU: gpu, Detail: fmt.Sprintf("the queue stopped with status %#x", int64(status))}
}

// A watch is the operation that the watchdog last saw at the head of a queue, and since when.
type watch struct {
	op    uint64
	since time.Duration
}

// checkWatchdog times kernels only: a queue may wait for a signal or a callback as long as it likes.
func (q *Queue) checkWatchdog() (pending bool, err error) {
	limit, head := q.agent.rt.options.Watchdog, q.completed()+1
	if limit == 0 || head > q.submitted.Load() {
		return false, nil
	}
	now := q.agent.rt.hw.Now()
	if q.watch.op != head {
		q.watch = watch{head, now}
	} else if q.ops[head%uint64(len(q.ops))].kernel != nil && now-q.watch.since >= limit {
		return false, fmt.Errorf("%w after %v", ErrHung, limit)
	}
	return true, nil
}

// armWatchdog follows the submission of a kernel.
func (r *Runtime) armWatchdog() {
	if r.options.Watchdog > 0 && !r.watching.Swap(true) {
		r.notify(r.attention)
	}
}

// growScratch gives the dispatch at the head of the stalled queue the private memory that it asks for: for
// every wave that the GPU can hold, unless that would take more than half of the free memory.
func (q *Queue) growScratch(status aql.Status) error {
	const maxBytes = 8 << 30
	gpu := q.agent.gpu
	packet := q.packets[q.state.ReadIndex.Load()%uint64(len(q.packets))].Dispatch()
	lanes := uint64(64)
	if status&aql.StatusNeedsScratch32 != 0 {
		lanes = 32
	}
	perWave := roundUp(max(uint64(packet.PrivateBytes), 1)*lanes, uint64(scratch.Granule(gpu.Target)))
	if limit := uint64(scratch.MaxPerWave(gpu.Target)); perWave > limit {
		return invalid("a wave needs %d bytes of scratch memory, and the limit is %d", perWave, limit)
	}
	q.state.SetScratch(gpu, aql.Scratch{})
	q.setScratch(nil)

	free, err := q.agent.rt.hw.Available(gpu.ID)
	if err != nil {
		return err
	}
	engines := uint64(max(gpu.ShaderEngines, 1))
	wavesPerBlock := ceilDiv(uint64(packet.Block[0])*uint64(packet.Block[1])*uint64(packet.Block[2]), lanes)
	most := roundUp(uint64(gpu.ComputeUnits*gpu.ScratchSlots), engines)
	slots := max(min(most, min(free/2, maxBytes)/perWave/engines*engines), wavesPerBlock*engines)
	scratch, err := q.agent.alloc(DeviceCoarse, slots*perWave, 0)
	if err != nil {
		return fmt.Errorf("the kernel needs scratch memory: %w", err)
	}
	q.setScratch(scratch)
	q.state.SetScratch(gpu, aql.Scratch{Base: q.scratch.Addr(), BytesPerWave: uint32(perWave), Slots: int(slots)})
	q.agent.rt.options.Logger.Debug("scratch memory grew", "gpu", q.agent.index, "bytes_per_wave", perWave, "waves", slots)
	return nil
}
