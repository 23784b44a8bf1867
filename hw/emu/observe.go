package emu

import (
	"fmt"
	"slices"
	"testing/fstest"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
)

// An Observer hears of work as it ends. The machine stands still meanwhile, so the functions must not call it.
// Either may be nil.
type Observer struct {
	Dispatch func(*counters.Dispatch)
	// Count fills in the counts and sites of dispatches, which makes them slower.
	Count    bool
	Transfer func(Transfer)
}

// A Transfer is one packet of a copy engine, or on queue zero a prefetch of managed memory.
type Transfer struct {
	GPU        *hw.GPU
	Queue      uint64  // counts the machine's queues from 1
	Fill       bool    // or else it is a copy
	From, To   *hw.GPU // whose memory; nil for the host's
	Bytes      uint64
	Start, End time.Duration
	// Origin is as in [counters.Dispatch].
	Origin any
}

// Observe follows the work of every client of the machine, served programs included, until stop is called.
// A dispatch that has started by then is still reported.
func (m *Machine) Observe(o Observer) (stop func()) {
	core := driver.Observer{Dispatch: o.Dispatch, Count: o.Count}
	if o.Transfer != nil {
		core.Transfer = func(t driver.Transfer) { o.Transfer(Transfer(t)) }
	}
	return m.core.Observe(nil, core)
}

// Topology is the whole machine. Callers must not change it.
func (m *Machine) Topology() *hw.Topology { return m.core.Config().Topology }

// Now reads the machine's clock.
func (m *Machine) Now() time.Duration { return m.core.Now() }

// Health implements [hw.Monitor], for the first node.
func (m *Machine) Health(id hw.GPUID) (hw.Health, error) { return m.health(0, id) }

// health decodes the same files that a served program reads.
func (m *Machine) health(node int, id hw.GPUID) (hw.Health, error) {
	index := slices.IndexFunc(m.Topology().GPUs, func(gpu hw.GPU) bool { return gpu.ID == id })
	if index < 0 {
		return hw.Health{}, fmt.Errorf("%w: no GPU has the id %d", hw.ErrInvalid, id)
	}
	folder := fstest.MapFS{}
	for name, data := range m.core.DeviceFiles(node*len(m.Topology().GPUs) + index) {
		folder[name] = &fstest.MapFile{Data: data}
	}
	if len(folder) == 0 {
		return hw.Health{}, fmt.Errorf("reading the sensors: %w", hw.ErrDeviceLost)
	}
	return sysfs.ReadHealth(folder), nil
}

func (c *client) Health(id hw.GPUID) (hw.Health, error) {
	if err := c.checkGPU(id); err != nil {
		return hw.Health{}, wrap("reading the sensors", err)
	}
	return c.machine.health(c.node, id)
}

var _ counters.Source = (*client)(nil)

func (c *client) Count(report func(*counters.Dispatch)) (stop func()) {
	return c.machine.core.Observe(c.process, driver.Observer{Dispatch: report, Count: true})
}
