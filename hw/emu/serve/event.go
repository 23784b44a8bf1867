//go:build linux && (amd64 || arm64)

package serve

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// signalPeriod is how often a parked thread is checked for signals, which Linux holds back meanwhile.
const signalPeriod = 50 * time.Millisecond

func (r *request) createEvent(args *kfd.CreateEventArgs) (err error) {
	c := r.context
	hasMailbox := args.Type == kfd.EventSignal || args.Type == kfd.EventDebug
	if args.EventPage != 0 {
		err = c.SetEventPage(kfd.Handle(args.EventPage))
	} else if hasMailbox {
		err = c.OfferEventPage((*[kfd.EventPageSize]byte)(c.eventPage))
	}
	if err != nil {
		return err
	}
	if args.Event, err = c.CreateEvent(args.Type, args.AutoReset != 0); err != nil {
		return err
	}
	args.EventPage = 0
	args.TriggerData = uint32(args.Event)
	if hasMailbox {
		args.EventPage = eventPageOffset
		args.Slot = uint32(args.Event)
	}
	return nil
}

func (r *request) destroyEvent(args *kfd.DestroyEventArgs) error {
	return r.context.DestroyEvent(args.Event)
}

func (r *request) setEvent(args *kfd.SetEventArgs) error { return r.context.SetEvent(args.Event, true) }

func (r *request) resetEvent(args *kfd.ResetEventArgs) error {
	return r.context.SetEvent(args.Event, false)
}

func (r *request) waitEvents() {
	args, ok := readArgs[kfd.WaitEventsArgs](r)
	if !ok {
		return
	}
	args.Result = kfd.WaitFailed
	events, wait, err := r.beginWait(args)
	if err != nil {
		finish(r, args, err)
		return
	}
	r.waits.Go(func() { finish(r, args, r.finishWait(args, events, wait)) })
}

// beginWait runs before any later request is answered. Otherwise a later wait could take an event's only wake-up,
// and ROCm 5, which has no ages to tell it so, would sleep for ever.
func (r *request) beginWait(args *kfd.WaitEventsArgs) ([]kfd.EventData, *driver.Wait, error) {
	events, err := readArray[kfd.EventData](r, args.Events, args.Count)
	if err != nil {
		return nil, nil, err
	}
	if r.config.Version < kfd.MinorEventAges {
		for i := range events {
			*events[i].Age() = 0
		}
	}
	wait, err := r.context.BeginWait(events, args.WaitForAll != 0)
	return events, wait, err
}

// finishWait runs without the server's lock.
func (r *request) finishWait(args *kfd.WaitEventsArgs, events []kfd.EventData, wait *driver.Wait) error {
	timeout, start := time.Duration(args.Milliseconds)*time.Millisecond, time.Now()
	if args.Milliseconds == kfd.WaitForever {
		timeout = hw.Forever
	}
	ctx, stop := r.interruptible()
	defer stop()

	switch err := wait.Finish(ctx, timeout); {
	case err == nil:
		args.Result = kfd.WaitComplete
		return r.write(args.Events, kfd.SliceBytes(events))
	case errors.Is(err, hw.ErrTimeout):
		args.Result = kfd.WaitTimeout
		return nil
	case errors.Is(err, unix.EINTR) && timeout != hw.Forever:
		args.Milliseconds = uint32(max(timeout-time.Since(start), 0) / time.Millisecond)
		return err
	default:
		return err
	}
}

// interruptible gives a context that ends with EINTR when the caller has a signal to handle, or is gone.
func (r *request) interruptible() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	watch := time.AfterFunc(signalPeriod, func() { r.watchSignals(ctx, cancel) })
	return ctx, func() {
		watch.Stop()
		cancel(nil)
	}
}

func (r *request) watchSignals(ctx context.Context, cancel context.CancelCauseFunc) {
	for !r.call.Interrupted() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(signalPeriod):
		}
	}
	cancel(unix.EINTR)
}
