// Package compute is the shader array: it places workgroups on compute units and runs them in the seeded
// rounds that make the emulator repeatable. One goroutine at a time may use a Pool and what comes from it.
package compute

import (
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/amdhsa"
)

// Launch is what a command processor knows of a dispatch.
type Launch struct {
	Space      *mem.Space
	Descriptor amdhsa.Descriptor
	Entry      hw.Addr

	Grid         [3]uint32 // in work-items
	Block        [3]uint16
	Cluster      [3]uint8 // in workgroups, or zeros
	LDSBytes     uint32
	PrivateBytes uint32 // per work-item

	Packet, Queue, Kernargs hw.Addr
	ID                      uint64 // the packet's index
	RingPackets             uint64 // how many its ring holds, or zero
	// UserData, unless nil, is the user SGPRs, in place of what the descriptor asks for.
	UserData *[32]uint32

	LDSAperture, ScratchAperture hw.Addr
	Scratch                      Scratch

	CUMask   hw.CUMask // nil for all
	Priority hw.Priority
	Context  *Context // nil for a dispatch that is never preempted
	Host     wave.Host
	// GlobalSync lets the waves use ds_gws_*, on counters that the Context keeps.
	GlobalSync bool

	// Observe, unless nil, is called as a workgroup starts, on any thread. Its observer is told what the hooks ask for.
	Observe func(wave.GroupID) wave.Observer
	Hooks   wave.Hooks

	// Name, unless nil, gives the kernel's, for a fault that goes to the trap handler.
	Name func() string
	// DataPath is for [wave.Env]. It is called on any thread.
	DataPath func(*wave.Wave) mem.DataPath

	// BeforeRound, unless nil, is called while no wave runs, before the workgroups of each round are chosen.
	BeforeRound func(*Dispatch)
	// Stepper, unless nil, needs a pool with one thread.
	Stepper Stepper

	// NeverStalls keeps spinning waves running, for an observer that will feed or interrupt them.
	NeverStalls bool
	// NeverDefersStores lets each wave of seed 0 run up to its next barrier, as when captures of revision 0 were recorded.
	NeverDefersStores bool
}

// Scratch is the private memory that a queue lends to a dispatch.
type Scratch struct {
	Descriptor   [4]uint32 // of the swizzled buffer, as in amd_queue_t
	Base         hw.Addr
	BytesPerWave uint32
	Slots        int // waves that it can hold, over the whole GPU
}

// Stats count a dispatch's work.
type Stats struct {
	Instructions uint64 // wave instructions
	Interpreted  uint64 // those of them that the interpreter executed
	Waves        uint64
	// Time is the host's. Dispatches that share a round share its time as they do its instructions.
	Time time.Duration
	// SerialTime is the part of that which was outside run phases, and so on one thread.
	SerialTime time.Duration
}
