package mem

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/agent"
)

// A Host is a program's own memory, by the program's addresses. The emulator cannot map it, and the program's threads
// may use it at any time. Any number of threads may read and write it at once.
type Host interface {
	// Read counts the bytes before the first page that it cannot read, and then fails.
	Read(addr uint64, into []byte) (int, error)
	// Write stores bytes.
	Write(addr uint64, data []byte) error
	// WriteInOrder stores pieces, of which none can be seen before an earlier one.
	WriteInOrder([]Piece) error
	// WriteMarked stores those bytes of whole pages whose marks are set, and touches no other.
	WriteMarked(addr uint64, data, marks []byte) error
	// Update makes atomic updates in order, and calls each one's Done.
	Update([]Update) error
	// Area finds the program's mapping that holds an address.
	Area(addr uint64) (Area, bool)
}

// A Piece is some bytes, and where they belong.
type Piece struct {
	Addr uint64
	Data []byte
}

// An Area is one of a program's mappings.
type Area struct {
	Start, End         uint64
	Readable, Writable bool
	Device             bool // it shows a GPU's buffer or registers
}

// An Update is an atomic operation on a [Host].
type Update struct {
	// Its Op is agent.Expect if the agent has no other for it.
	agent.Update
	Operation
}

// An Operation is what an [Update] means.
type Operation interface {
	// Apply gives the value that replaces old.
	Apply(old uint64) uint64
	// Done is given the old value once the update has been made.
	Done(old uint64)
}

// Foreign is the [Remote] of a mapping whose pages are a program's own. Waves reach them through a cache.
type Foreign struct {
	Cache *Cache
	Addr  uint64 // the program's address of the mapping's start
}

// ReadAt passes the cache by.
func (f *Foreign) ReadAt(p []byte, offset int64) (int, error) {
	return f.Cache.host.Read(f.Addr+uint64(offset), p)
}

// WriteAt passes the cache by.
func (f *Foreign) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.Cache.host.Write(f.Addr+uint64(offset), p)
}

// Foreign is nil unless the mapping's memory is.
func (m *Mapping) Foreign() *Foreign {
	f, _ := m.Remote.(*Foreign)
	return f
}

// A Window is memory that can be accessed in place, until the space's generation changes.
type Window struct {
	Start hw.Addr
	Data  []byte
	// Marks are for a copy of foreign memory. Whoever stores a byte then sets its mark to all ones.
	Marks []byte
}

// Holds reports whether all size bytes at addr lie in the window.
func (w *Window) Holds(addr hw.Addr, size int) bool {
	offset := uint64(addr - w.Start)
	return offset < uint64(len(w.Data)) && size <= len(w.Data)-int(offset)
}

// Store is for bytes that the window holds.
func (w *Window) Store(addr hw.Addr, p []byte) {
	offset := int(addr - w.Start)
	copy(w.Data[offset:], p)
	Fence() // another thread may take a mark at once
	for i := range p {
		w.Marks[offset+i] = stored
	}
}

// Window gives a copy of size bytes at addr, and of as much around them as is at hand. It is empty unless the mapping
// is foreign, and they can all be had in one piece at a fair cost.
func (m *Mapping) Window(addr hw.Addr, size uint64, access Access) Window {
	f := m.Foreign()
	if f == nil || m.Access&access != access || !m.Contains(addr, size) {
		return Window{}
	}
	from := f.Addr + uint64(addr-m.Start)
	w := f.Cache.window(span{from, from + size}, span{f.Addr, f.Addr + m.Size}, access)
	w.Start += m.Start - hw.Addr(f.Addr)
	return w
}

// Post queues an atomic update of a foreign mapping's word until [Cache.Sync]. It is for the commit phase.
func (m *Mapping) Post(addr hw.Addr, u Update) *hw.Fault {
	f := m.Foreign()
	u.Addr = f.Addr + uint64(addr-m.Start)
	if err := f.Cache.post(u); err != nil {
		return hostFault(addr, Write, err)
	}
	return nil
}

// transfer moves bytes of one mapping through the cache.
func (f *Foreign) transfer(m *Mapping, addr hw.Addr, p []byte, access Access) error {
	for len(p) > 0 {
		part := p[:min(len(p), int(hw.PageSize-addr%hw.PageSize))]
		w := m.Window(addr, uint64(len(part)), access)
		var err error
		switch {
		case w.Data != nil && access == Write:
			w.Store(addr, part)
		case w.Data != nil:
			copy(part, w.Data[addr-w.Start:])
		case access == Write: // the cache is full, or this will fail and say why
			_, err = f.WriteAt(part, int64(addr-m.Start))
		default:
			err = f.Cache.readPast(f.Addr+uint64(addr-m.Start), part)
		}
		if err != nil {
			return err
		}
		addr += hw.Addr(len(part))
		p = p[len(part):]
	}
	return nil
}

func hostFault(addr hw.Addr, access Access, err error) *hw.Fault {
	return fault(addr, "%v of host memory %v", access, err)
}
