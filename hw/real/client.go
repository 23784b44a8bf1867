//go:build linux && (amd64 || arm64)

package real

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/managed"
)

// A client is an [hw.Context]. Clients that share a process cannot name each other's objects.
type client struct {
	*managed.Heap

	process  *process
	topology hw.Topology
	devices  map[hw.GPUID]*device
	opened   time.Time
	leave    func() // gives the process up

	life  context.Context // ends with hw.ErrClosed
	end   context.CancelCauseFunc
	tasks sync.WaitGroup
	polls atomic.Uint32

	// mu guards the tables, and is held for reading by whatever must not outlast Close.
	mu           sync.RWMutex
	closing      bool // no new task starts
	closed       bool
	buffers      map[hw.Handle]*buffer
	reservations map[hw.Addr]*reservation
	events       map[hw.EventID]*event
	queues       map[*queue]bool
	exporter     *exporter
}

var _ interface {
	hw.Context
	hw.Sharing
} = (*client)(nil)

var errClosed = fmt.Errorf("the context is %w", hw.ErrClosed)

func newClient(p *process, topology hw.Topology, devices map[hw.GPUID]*device, leave func()) *client {
	c := &client{
		process: p, topology: topology, devices: devices, opened: time.Now(), leave: leave,
		buffers: map[hw.Handle]*buffer{}, reservations: map[hw.Addr]*reservation{},
		events: map[hw.EventID]*event{}, queues: map[*queue]bool{},
	}
	c.Heap = managed.NewHeap(p.svm, topology.GPUs)
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

func (c *client) Topology() *hw.Topology { return &c.topology }

// device needs mu.
func (c *client) device(id hw.GPUID) (*device, error) {
	if c.closed {
		return nil, errClosed
	}
	d := c.devices[id]
	if d == nil {
		return nil, fmt.Errorf("%w: the context has no GPU %d", hw.ErrInvalid, id)
	}
	return d, nil
}

func (c *client) describe(d *device) *hw.GPU {
	return &c.topology.GPUs[slices.IndexFunc(c.topology.GPUs, func(gpu hw.GPU) bool { return gpu.ID == d.id })]
}

func (c *client) Clock(id hw.GPUID) (hw.ClockSample, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	d, err := c.device(id)
	if err != nil {
		return hw.ClockSample{}, err
	}
	// The driver's system clocks are not Go's, so the call is timed from outside.
	args := kfd.GetClockCountersArgs{GPU: id}
	before := c.Now()
	if err := call(c.process.driver, kfd.GetClockCounters, &args); err != nil {
		return hw.ClockSample{}, err
	}
	return hw.ClockSample{GPUTicks: args.GPUClockCounter, Frequency: d.frequency, System: (before + c.Now()) / 2}, nil
}

func (c *client) Now() time.Duration { return time.Since(c.opened) }

func (c *client) Poll(ctx context.Context) error {
	// Most polls end within microseconds. One that does not should leave the core to others now and then.
	const spinsPerNap, nap = 256, 20 * time.Microsecond
	if c.polls.Add(1)%spinsPerNap == 0 {
		return c.Sleep(ctx, nap)
	}
	runtime.Gosched()
	return c.interrupted(ctx)
}

func (c *client) interrupted(ctx context.Context) error {
	if err := context.Cause(c.life); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (c *client) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.life.Done():
	}
	return c.interrupted(ctx)
}

func (c *client) Go(task func(ctx context.Context)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.closing {
		go task(c.life)
	} else {
		c.tasks.Go(func() { task(c.life) })
	}
}

// Close waits for the context's tasks, which may still be using its memory.
func (c *client) Close() error {
	c.mu.Lock()
	again := c.closing
	c.closing = true
	c.end(errClosed)
	c.mu.Unlock()
	if again {
		return errClosed
	}
	c.tasks.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	var errs []error
	for q := range c.queues {
		errs = append(errs, q.destroy())
	}
	for _, e := range c.events {
		errs = append(errs, e.destroy())
	}
	if c.exporter != nil {
		c.exporter.close()
	}
	for handle, b := range c.buffers {
		// A queue that could not be destroyed still reads its buffers, and older drivers would free them.
		if b.queues == 0 {
			err := b.discard()
			if errs = append(errs, err); err == nil {
				c.forget(handle)
				continue
			}
		}
		c.process.abandon(b)
		if b.share != nil {
			c.exporter.withdraw(*b.share)
		}
	}
	c.Heap.Close()
	for _, r := range c.reservations {
		if len(r.buffers) == 0 {
			r.release()
		}
	}
	c.leave()
	return errors.Join(errs...)
}
