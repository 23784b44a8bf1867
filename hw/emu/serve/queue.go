//go:build linux && (amd64 || arm64)

package serve

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

func (r *request) createQueue(args *kfd.CreateQueueArgs) error {
	known := *args
	if r.config.Version < kfd.MinorMetadataRing {
		known.MetadataRingSize = 0 // it was padding
	}
	q, err := r.context.CreateQueue(&known, 0)
	if errors.Is(err, hw.ErrExhausted) {
		r.sweep()
		q, err = r.context.CreateQueue(&known, 0)
	}
	if err != nil {
		// The errno alone says little, and ROCm's own message less.
		if !errors.Is(err, hw.ErrExhausted) {
			r.diagnose("process %d: a queue is refused: %v", r.caller, err)
		}
		return err
	}
	args.Queue, args.DoorbellOffset = q.ID, doorbellOffset(r.gpuIndex(args.GPU))+8*uint64(q.ID)
	return nil
}

func (r *request) onQueue(id kfd.QueueID, f func(*driver.Queue) error) error {
	unknown := unix.EFAULT
	if r.call.Request.Canonical() == kfd.AllocQueueGWS {
		unknown = unix.EINVAL
	}
	q, err := r.context.Queue(id, unknown)
	if err != nil {
		return err
	}
	return f(q)
}

// destroyQueue waits while a debugger has the queue suspended.
func (r *request) destroyQueue() {
	args, ok := readArgs[kfd.DestroyQueueArgs](r)
	if !ok {
		return
	}
	q, err := r.context.Queue(args.Queue, unix.EINVAL)
	switch {
	case err != nil:
		finish(r, args, err)
	case q.Held() == nil:
		finish(r, args, q.Destroy())
	default:
		r.waits.Go(func() { finish(r, args, r.destroyOnceResumed(q)) })
	}
}

func (r *request) destroyOnceResumed(q *driver.Queue) error {
	ctx, stop := r.interruptible()
	defer stop()
	for resumed := q.Held(); resumed != nil; resumed = q.Held() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-resumed:
		}
	}
	return q.Destroy()
}

func (r *request) updateQueue(args *kfd.UpdateQueueArgs) error {
	return r.onQueue(args.Queue, func(q *driver.Queue) error { return q.Update(args) })
}

func (r *request) setCUMask(args *kfd.SetCUMaskArgs) error {
	const maxBits = 1024 // Linux ignores any more
	if args.Bits == 0 || args.Bits%32 != 0 {
		return driver.Invalid("a CU mask of %d bits; it needs a multiple of 32", args.Bits)
	}
	mask, err := readArray[uint32](r, args.Mask, min(args.Bits, maxBits)/32)
	if err != nil {
		return err
	}
	return r.onQueue(args.Queue, func(q *driver.Queue) error { return q.SetCUMask(mask) })
}

// getQueueWaveState gives the first XCC's sizes, as Linux does.
func (r *request) getQueueWaveState(args *kfd.GetQueueWaveStateArgs) error {
	return r.onQueue(args.Queue, func(q *driver.Queue) error {
		area, stacks, err := q.ControlStacks()
		for xcc := 0; xcc < len(stacks) && err == nil; xcc++ {
			err = r.write(args.ControlStack+kfd.Pointer(area.Block(xcc)), stacks[xcc])
		}
		if err != nil {
			return err
		}
		header, err := cwsr.ReadHeader(stacks[0])
		args.ControlStackUsed, args.SaveAreaUsed = header.ControlStackSize, header.WaveStateSize
		return err
	})
}

func (r *request) allocQueueGWS(args *kfd.AllocQueueGWSArgs) error {
	args.FirstGWS = 0
	return r.onQueue(args.Queue, func(q *driver.Queue) error { return q.SetGWS(args.NumGWS != 0) })
}
