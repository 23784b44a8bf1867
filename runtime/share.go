package runtime

import (
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/refcount"
)

func (r *Runtime) sharing() (hw.Sharing, error) {
	if sharing, ok := r.hw.(hw.Sharing); ok {
		return sharing, nil
	}
	return nil, fmt.Errorf("%w: this backend cannot share memory", hw.ErrNotSupported)
}

// Export names the memory to other runtimes of the machine, in any process of the same user, until it is
// closed. Locked and managed memory cannot be exported.
func (m *Memory) Export() (hw.Share, error) {
	if err := m.enter(); err != nil {
		return hw.Share{}, err
	}
	defer m.leave()
	if m.pool >= Locked {
		return hw.Share{}, invalid("%v memory cannot be shared; allocate host memory instead", m.pool)
	}
	sharing, err := m.agent.rt.sharing()
	if err != nil {
		return hw.Share{}, err
	}
	return sharing.Export(m.buffer.Handle)
}

// Import gives this runtime the pages of exported memory, whose size is rounded up to whole pages. They
// live until the exporter and every importer have closed them.
func (r *Runtime) Import(share hw.Share) (*Memory, error) {
	if err := r.enter(); err != nil {
		return nil, err
	}
	defer r.leave()
	return r.importAt(share, 0, nil)
}

// importAt releases within if it fails.
func (r *Runtime) importAt(share hw.Share, at hw.Addr, within *Range) (*Memory, error) {
	r.sweep()
	sharing, err := r.sharing()
	var got hw.Import
	if err == nil {
		got, err = sharing.Import(share, at)
	}
	if err != nil {
		if within != nil {
			within.release()
		}
		return nil, fmt.Errorf("importing memory: %w", err)
	}
	m := &Memory{agent: r.agents[0], pool: HostFine, buffer: got.Buffer, size: got.Size, imported: within == nil, within: within}
	owner := slices.IndexFunc(r.agents, func(a *Agent) bool { return a.gpu.ID == got.GPU })
	if owner >= 0 {
		m.agent = r.agents[owner]
	}
	if got.Heap == hw.VRAM {
		m.pool = DeviceCoarse
		if owner < 0 {
			m.free()
			return nil, invalid("the memory lies on a GPU that this process cannot see")
		}
	}
	if m, err = adopt(m); err == nil {
		r.register(m)
	}
	return m, err
}

// A Range is a stretch of addresses that has memory behind it only where some is mapped. It lets an array
// grow in place.
type Range struct {
	rt    *Runtime
	addr  hw.Addr
	size  uint64
	users refcount.Count
}

var errRangeClosed = fmt.Errorf("the range is %w", hw.ErrClosed)

// Reserve sets aside size bytes of addresses, rounded up to pages.
func (r *Runtime) Reserve(size uint64) (*Range, error) {
	if err := r.enter(); err != nil {
		return nil, err
	}
	defer r.leave()
	sharing, err := r.sharing()
	if err != nil {
		return nil, err
	}
	addr, err := sharing.Reserve(size)
	if err != nil {
		return nil, fmt.Errorf("reserving %d bytes of addresses: %w", size, err)
	}
	return &Range{rt: r, addr: addr, size: roundUp(size, hw.PageSize)}, nil
}

// Addr is the first address.
func (v *Range) Addr() hw.Addr { return v.addr }

// Size is the number of addresses.
func (v *Range) Size() uint64 { return v.size }

// Map makes the pages of m appear at an offset too, which is a multiple of [hw.PageSize]. Closing the
// result unmaps them. It keeps the pages alive, so m may be closed first.
func (v *Range) Map(offset uint64, m *Memory) (*Memory, error) {
	if m == nil || m.agent.rt != v.rt {
		return nil, invalid("the memory belongs to another runtime")
	}
	if offset%hw.PageSize != 0 || offset > v.size || m.size > v.size-offset {
		return nil, invalid("%d bytes at offset %d do not lie on whole pages of a range of %d bytes", m.size, offset, v.size)
	}
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.leave()
	share, err := m.Export()
	if err != nil {
		return nil, err
	}
	if !v.users.Acquire() {
		return nil, errRangeClosed
	}
	return v.rt.importAt(share, v.addr+hw.Addr(offset), v)
}

// Close gives the addresses back, once nothing is mapped in them.
func (v *Range) Close() error {
	if err := v.rt.enter(); err != nil {
		return err
	}
	defer v.rt.leave()
	first, last := v.users.Close()
	if !first {
		return errRangeClosed
	}
	if last {
		return v.unreserve()
	}
	return nil
}

func (v *Range) release() {
	if !v.users.Release() {
		return
	}
	if err := v.unreserve(); err != nil {
		v.rt.options.Logger.Error("addresses could not be freed", "address", v.addr, "error", err)
	}
}

func (v *Range) unreserve() error {
	sharing, err := v.rt.sharing()
	if err != nil {
		return err
	}
	return sharing.Unreserve(v.addr)
}
