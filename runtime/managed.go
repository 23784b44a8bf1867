package runtime

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
)

// HasManaged reports whether the driver offers the [Managed] pool.
func (r *Runtime) HasManaged() bool {
	return !slices.ContainsFunc(r.agents, func(a *Agent) bool { return !a.gpu.SVM })
}

// Location is how advice and prefetches name the agent.
func (a *Agent) Location() hw.Location { return hw.Location(a.gpu.ID) }

// guide checks a part of managed memory, and calls f with its address.
func (m *Memory) guide(offset, size uint64, f func(hw.Migration, hw.Addr) error) error {
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave()
	switch {
	case m.pool != Managed:
		return invalid("%v memory does not migrate; only managed memory does", m.pool)
	case size == 0 || offset > m.size || size > m.size-offset:
		return invalid("%d bytes at offset %d are not a part of %d", size, offset, m.size)
	}
	return f(m.agent.rt.hw, m.Addr()+hw.Addr(offset))
}

// Advise tells the driver how the pages that hold some bytes of [Managed] memory will be used.
func (m *Memory) Advise(offset, size uint64, advice hw.Advice, where hw.Location) error {
	return m.guide(offset, size, func(driver hw.Migration, addr hw.Addr) error { return driver.Advise(addr, size, advice, where) })
}

// Prefetch moves those pages now.
func (m *Memory) Prefetch(offset, size uint64, to hw.Location) error {
	return m.guide(offset, size, func(driver hw.Migration, addr hw.Addr) error { return driver.Prefetch(addr, size, to) })
}

// Placement reports the advice and prefetches that hold for all of those pages.
func (m *Memory) Placement(offset, size uint64) (p hw.Placement, err error) {
	err = m.guide(offset, size, func(driver hw.Migration, addr hw.Addr) (err error) {
		p, err = driver.Placement(addr, size)
		return err
	})
	return p, err
}

// Prefetch is [Memory.Prefetch] once the queue's earlier work is done. The memory may be closed meanwhile.
func (q *Queue) Prefetch(ctx context.Context, m *Memory, offset, size uint64, to hw.Location) (mark Mark, err error) {
	if to != hw.OnHost && !slices.ContainsFunc(q.agent.rt.agents, func(a *Agent) bool { return a.Location() == to }) {
		return Mark{}, invalid("no agent is at location %d", to)
	}
	if m == nil || m.agent.rt != q.agent.rt {
		return Mark{}, invalid("the memory is nil, or belongs to another runtime")
	}
	err = m.guide(offset, size, func(driver hw.Migration, addr hw.Addr) (err error) {
		mark, err = q.Call(ctx, func(context.Context) error { return driver.Prefetch(addr, size, to) })
		return err
	})
	return mark, err
}

// managedSuffix marks the first value of a __managed__ variable. The variable's own symbol is a pointer, for the loader to set.
const managedSuffix = ".managed"

// placeManaged gives the __managed__ variables of the code that has just been added their memory.
func (e *Executable) placeManaged(ctx context.Context, names []string) error {
	const pointerSize = 8
	pool := Managed
	if !e.agent.rt.HasManaged() {
		pool = HostFine
	}
	for _, name := range names {
		plain, isValue := strings.CutSuffix(name, managedSuffix)
		first, pointer := e.globals[name], e.globals[plain]
		if !isValue || pointer.Size != pointerSize || pointer.Memory != nil {
			continue
		}
		m, err := e.agent.allocWaiting(pool, max(first.Size, 1), 0)
		if err != nil {
			return fmt.Errorf("variable %q: %w", plain, err)
		}
		e.variables = append(e.variables, m)
		e.agent.rt.register(m)
		if err := e.agent.Read(ctx, m.buffer.Host[:first.Size], first.Addr); err != nil {
			return err
		}
		if err := e.agent.Write(ctx, pointer.Addr, binary.LittleEndian.AppendUint64(nil, uint64(m.Addr()))); err != nil {
			return err
		}
		e.globals[plain] = Global{Addr: m.Addr(), Size: first.Size, Memory: m}
		delete(e.globals, name)
	}
	return nil
}
