package wavetest

import (
	"cmp"
	"encoding/binary"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/agent"
)

// A Host is a [mem.Host] with one mapping.
type Host struct {
	Addr  uint64
	Data  []byte
	Calls atomic.Int64 // that would be system calls
}

// MakeForeign moves a mapping's bytes behind a cache, as if they were a program's own, at another address.
func MakeForeign(space *mem.Space, m *mem.Mapping) *Host {
	const addr = 5<<21 + 3*hw.PageSize
	host := &Host{Addr: addr, Data: m.Data}
	cache := mem.NewCache(host, 1<<30, 1)
	space.SetCache(cache)
	m.Data, m.Remote, m.System = nil, &mem.Foreign{Cache: cache, Addr: addr}, true
	return host
}

func (h *Host) from(addr uint64) []byte {
	h.Calls.Add(1)
	return h.Data[min(addr-h.Addr, uint64(len(h.Data))):]
}

// Read implements [mem.Host].
func (h *Host) Read(addr uint64, into []byte) (int, error) {
	n := copy(into, h.from(addr))
	if n < len(into) {
		return n, mem.ErrUnmapped
	}
	return n, nil
}

// Write implements [mem.Host].
func (h *Host) Write(addr uint64, data []byte) error {
	if copy(h.from(addr), data) < len(data) {
		return mem.ErrUnmapped
	}
	return nil
}

// WriteInOrder implements [mem.Host].
func (h *Host) WriteInOrder(pieces []mem.Piece) (err error) {
	for _, piece := range pieces {
		err = cmp.Or(err, h.Write(piece.Addr, piece.Data))
	}
	return err
}

// WriteMarked implements [mem.Host].
func (h *Host) WriteMarked(addr uint64, data, marks []byte) error {
	to := h.from(addr)
	for i, mark := range marks {
		if mark != 0 {
			to[i] = data[i]
		}
	}
	return nil
}

// Update implements [mem.Host]. Like an agent, it goes by an update's Op where that accepts.
func (h *Host) Update(updates []mem.Update) error {
	for _, u := range updates {
		var word [8]byte
		at := h.from(u.Addr)[:u.Bytes]
		copy(word[:], at)
		old := binary.LittleEndian.Uint64(word[:])
		next, accepts := u.Next(old)
		if !accepts || u.Op == agent.Expect {
			next = u.Apply(old)
		}
		copy(at, binary.LittleEndian.AppendUint64(nil, next))
		u.Done(old)
	}
	return nil
}

// Area implements [mem.Host].
func (h *Host) Area(addr uint64) (mem.Area, bool) {
	return mem.Area{Start: h.Addr, End: h.Addr + uint64(len(h.Data)), Readable: true, Writable: true}, addr-h.Addr < uint64(len(h.Data))
}
