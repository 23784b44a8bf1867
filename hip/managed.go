package hip

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/runtime"
)

// Advice tells the driver how [ManagedMemory] will be used. It changes where the pages lie, and never what they hold.
type Advice = hw.Advice

// The advice. The device that goes with it matters only where that is said.
const (
	SetReadMostly          = hw.SetReadMostly // readers may keep copies
	UnsetReadMostly        = hw.UnsetReadMostly
	SetPreferredLocation   = hw.SetPreferredLocation // the pages should stay on the device, or with nil on the host
	UnsetPreferredLocation = hw.UnsetPreferredLocation
	SetAccessedBy          = hw.SetAccessedBy // the device should reach them where they are
	UnsetAccessedBy        = hw.UnsetAccessedBy
	SetCoarseGrain         = hw.SetCoarseGrain // they need be coherent only between kernels
	UnsetCoarseGrain       = hw.UnsetCoarseGrain
)

// A Location is a device, the host, or with the zero value neither.
type Location struct {
	Device *Device
	Host   bool
}

// A Placement is what holds for all the pages of a managed buffer, or of a view.
type Placement struct {
	Preferred    Location
	LastPrefetch Location
	ReadMostly   bool
	CoarseGrain  bool
	AccessedBy   []*Device
}

// checkManaged checks all that does not change with time, and gives the location of a device, or of the host for nil.
func (r region) checkManaged(d *Device) (hw.Location, error) {
	switch err := r.belongsTo(nil); {
	case err != nil:
		return 0, err
	case r.alloc.kind != ManagedMemory:
		return 0, invalid("%v memory does not migrate; only managed memory does", r.alloc.kind)
	case !r.alloc.sys.rt.HasManaged():
		return 0, fmt.Errorf("migration is %w by this driver, so managed memory stays on the host", ErrNotSupported)
	case r.size == 0:
		return 0, invalid("the buffer is empty")
	case d == nil:
		return hw.OnHost, nil
	case d.sys != r.alloc.sys:
		return 0, foreign("device")
	}
	return d.agent.Location(), nil
}

func (r region) guide(d *Device, f func(*runtime.Memory, hw.Location) error) error {
	where, err := r.checkManaged(d)
	if err == nil {
		err = acquireAll(nil, r)
	}
	if err != nil {
		return err
	}
	defer releaseAll(r)
	return f(r.alloc.memory, where)
}

// Advise gives advice about each page that a buffer of [ManagedMemory] touches. A nil device is the host.
func (b *Buffer[T]) Advise(advice Advice, d *Device) error {
	r := b.bytes()
	return r.guide(d, func(m *runtime.Memory, where hw.Location) error { return m.Advise(r.offset, r.size, advice, where) })
}

// Placement reports the advice and prefetches that hold for a buffer of [ManagedMemory].
func (b *Buffer[T]) Placement() (p Placement, err error) {
	r := b.bytes()
	err = r.guide(nil, func(m *runtime.Memory, _ hw.Location) error {
		found, err := m.Placement(r.offset, r.size)
		if err != nil {
			return err
		}
		sys := r.alloc.sys
		p = Placement{
			Preferred: sys.locate(found.Preferred), LastPrefetch: sys.locate(found.LastPrefetch),
			ReadMostly: found.ReadMostly, CoarseGrain: found.CoarseGrain,
		}
		for _, gpu := range found.AccessedBy {
			p.AccessedBy = append(p.AccessedBy, sys.locate(hw.Location(gpu)).Device)
		}
		return nil
	})
	return p, err
}

func (s *System) locate(where hw.Location) Location {
	for _, d := range s.devices {
		if d.agent.Location() == where {
			return Location{Device: d}
		}
	}
	return Location{Host: where == hw.OnHost}
}

// PrefetchOp moves the pages of a buffer of [ManagedMemory] to a device, or with nil to the host.
func PrefetchOp(m Memory, to *Device) Op {
	r := regionOf(m)
	where, err := r.checkManaged(to)
	return Op{err: err, uses: []region{r}, do: func(s *Stream) error {
		_, err := s.queue.Prefetch(s.submitting(), r.alloc.memory, r.offset, r.size, where)
		return err
	}}
}

// Prefetch is [Stream.Do] of [PrefetchOp].
func (s *Stream) Prefetch(m Memory, to *Device) error { return s.Do(PrefetchOp(m, to)) }
