package agent

import (
	"encoding/binary"
	"math"
	"structs"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hw"
)

// The ioctls of pumice run's own. Their descriptor is -1, so that anywhere else they fail and do nothing.
const (
	// OpenRequest returns a descriptor of a new [Mailbox], to a process that has opened /dev/kfd and has none.
	OpenRequest = 0x40084bfc
	// UnmapRequest tells of two words, an address and a size, that the process is about to unmap.
	UnmapRequest = 0x40104bfb
)

// A Patch is a page of which only some bytes are to be stored.
type Patch struct {
	_     structs.HostLayout
	Addr  uint64
	Data  [hw.PageSize]byte
	Marks [hw.PageSize]byte // all ones for a byte to store, and otherwise zero
}

// Apply stores the marked bytes in this process, and touches no other. The page must be writable.
//
//go:nocheckptr
//go:norace
func (p *Patch) Apply() {
	page := (*[hw.PageSize]byte)(pointerTo(p.Addr))
	for at := 0; at < hw.PageSize; at += 8 {
		switch binary.NativeEndian.Uint64(p.Marks[at:]) {
		case 0:
		case math.MaxUint64:
			*(*[8]byte)(page[at:]) = [8]byte(p.Data[at:])
		default:
			p.applyHalf(page, at)
			p.applyHalf(page, at+4)
		}
	}
}

//go:norace
func (p *Patch) applyHalf(page *[hw.PageSize]byte, at int) {
	if binary.NativeEndian.Uint32(p.Marks[at:]) == math.MaxUint32 {
		*(*[4]byte)(page[at:]) = [4]byte(p.Data[at:])
		return
	}
	for i := at; i < at+4; i++ {
		if p.Marks[i] != 0 {
			page[i] = p.Data[i]
		}
	}
}

// The states of a [Mailbox]. The emulator may take back a request that is only posted.
const (
	Idle uint32 = iota
	Posted
	Taken
)

// watchedSpan is how many addresses one of a mailbox's Watched bytes stands for.
const watchedSpan = 2 << 20

// A Mailbox is the memory that the emulator and an agent share. A request is its patches and then its updates.
type Mailbox struct {
	_      structs.HostLayout
	State  atomic.Uint32 // a futex
	Thread atomic.Uint32 // the agent's ID, once it runs
	// SpacesMappings asks a C program's library to leave a page free after each mapping that may become managed memory.
	SpacesMappings uint32

	PatchCount, UpdateCount uint32
	Done                    uint32 // the answer: how many updates were made

	// Watched is a hash of the addresses whose unmapping the emulator needs to hear of.
	Watched [1 << 14]byte
	Updates [4096]Update
	Patches [64]Patch
}

// Watch adds a range to those that are watched.
func (m *Mailbox) Watch(addr, size uint64) {
	for i := range min((addr+size-1)/watchedSpan-addr/watchedSpan+1, uint64(len(m.Watched))) {
		m.Watched[(addr/watchedSpan+i)%uint64(len(m.Watched))] = 1
	}
}
