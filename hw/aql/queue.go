package aql

import (
	"structs"
	"sync/atomic"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/scratch"
)

// A Queue is an amd_queue_t: the state of a compute queue that the host, the command processor and
// kernels share.
type Queue struct {
	_            structs.HostLayout
	Type         uint32 // 0 for many producers, 1 for one, 2 for cooperative
	Features     uint32 // 1 for kernel dispatch
	Ring         hw.Addr
	Doorbell     hw.Addr
	Size         uint32 // in packets
	_            uint32
	ID           uint64
	Capabilities atomic.Uint32 // of Capability bits
	_            [3]uint32

	WriteIndex                           atomic.Uint64
	LDSApertureHigh, ScratchApertureHigh uint32
	MaxCU, MaxWave                       uint32 // the highest ids
	_                                    [12]uint32

	ReadIndex       atomic.Uint64
	ReadIndexOffset uint32 // must be ReadIndexOffset: the GPU finds the queue from its read pointer
	TmpRingSize     uint32
	// The scratch fields are set by [Queue.SetScratch].
	ScratchDescriptor  [4]uint32
	ScratchBase        hw.Addr
	ScratchBytesPerXCC uint64
	ScratchLaneBytes   uint32        // as if waves had 64 lanes
	Properties         atomic.Uint32 // of Property bits
	// ScratchLastIndex is the last packet that may use the memory. It counts only with [CapabilityHostReclaim].
	ScratchLastIndex uint64
	// Inactive is the address of a [Signal] in which the GPU leaves a [Status] when it stops.
	Inactive hw.Addr
	// Alternate counts only with [CapabilityHostReclaim].
	Alternate AlternateScratch
}

// AlternateScratch is a second scratch memory of a queue, for small dispatches that need much for each lane.
type AlternateScratch struct {
	_           structs.HostLayout
	LastIndex   uint64 // of the packets that may use it
	Descriptor  [4]uint32
	Base        hw.Addr
	MaxGrid     [3]uint32
	LaneBytes   uint32 // as if waves had 64 lanes
	TmpRingSize uint32
	_           uint32
}

// Scratch is the memory that the GPU finds there.
func (a *AlternateScratch) Scratch(gpu *hw.GPU) Scratch { return scratchOf(gpu, a.Base, a.TmpRingSize) }

// ScratchUse is where an XCC notes the last packets that have used a queue's two scratch memories. With
// [CapabilityHostReclaim], one for each XCC follows the [Queue], which makes it an amd_queue_v2_t.
type ScratchUse struct {
	_               structs.HostLayout
	Main, Alternate uint64
}

// The bits of Queue.Capabilities. They let the host take scratch memory back while the queue runs: it suspends
// the queue, lowers the last index that may use the memory to the last that has, and waits for that packet.
const (
	// CapabilityFirmwareReclaim is set by firmware that can do its part, as that of gfx942 and gfx950 can.
	CapabilityFirmwareReclaim uint32 = 1 << 0
	// CapabilityHostReclaim is set by a host whose queue has the fields for it.
	CapabilityHostReclaim uint32 = 1 << 1
)

// The layout of a [Queue].
const (
	QueueSize        = 256
	WriteIndexOffset = hw.Addr(unsafe.Offsetof(Queue{}.WriteIndex))
	ReadIndexOffset  = hw.Addr(unsafe.Offsetof(Queue{}.ReadIndex))
)

// The bits of Queue.Properties.
const (
	PropertyPointer64 uint32 = 1 << 1
	// PropertyProfiling makes the GPU stamp completion signals.
	PropertyProfiling uint32 = 1 << 3
	// PropertyScratchOnce makes the GPU report [StatusScratchDone] after the next dispatch that uses
	// scratch memory, and wait until the bit is clear.
	PropertyScratchOnce uint32 = 1 << 4
)

// QueueAt lays a queue over the start of some aligned memory.
func QueueAt(memory []byte) *Queue { return overlay[Queue](memory) }

// Init fills a zeroed queue, for a ring of the given number of packets.
func (q *Queue) Init(gpu *hw.GPU, ring hw.Addr, packets uint32, inactive hw.Addr) {
	q.Features, q.Ring, q.Size, q.Inactive = 1, ring, packets, inactive
	q.LDSApertureHigh, q.ScratchApertureHigh = uint32(gpu.LDSAperture>>32), uint32(gpu.ScratchAperture>>32)
	q.MaxCU, q.MaxWave = uint32(gpu.ComputeUnits-1), uint32(gpu.WavesPerSIMD*gpu.SIMDsPerCU-1)
	q.ReadIndexOffset = uint32(ReadIndexOffset)
	q.Properties.Store(PropertyPointer64)
	q.SetScratch(gpu, Scratch{})
}

// A Status is why the GPU stopped taking packets from a queue.
type Status int64

// A dispatch that needs more scratch memory stays at the read index, and is tried again once the host has
// set the signal to zero. The other bits but StatusScratchDone are errors.
const (
	StatusNeedsScratch       Status = 1
	StatusBadDimensions      Status = 2
	StatusBadLDSSize         Status = 4
	StatusBadCode            Status = 8
	StatusBadPacket          Status = 32
	StatusBadBlockSize       Status = 64
	StatusOutOfVGPRs         Status = 128
	StatusBadVendorPacket    Status = 256
	StatusScratchDone        Status = 512
	StatusNeedsScratch32     Status = 0x400 // for wave32
	StatusApertureViolation  Status = 0x20000000
	StatusIllegalInstruction Status = 0x40000000
	StatusTrap               Status = 0x80000000
)

// Scratch is the private memory of a queue's waves.
type Scratch struct {
	Base         hw.Addr
	BytesPerWave uint32 // a multiple of 1,024, or from gfx11 on of 256
	Slots        int    // waves that it holds, over the whole GPU; a multiple of the GPU's shader engines
}

// Bytes is the size of the memory.
func (s Scratch) Bytes() uint64 { return uint64(s.BytesPerWave) * uint64(s.Slots) }

const maxTmpRingWaves = 1<<12 - 1

// scratchBanks is how many parts of the GPU each get the count of waves that TmpRingSize holds.
func scratchBanks(gpu *hw.GPU) int {
	if gpu.Target.Major() >= 11 {
		return max(gpu.ShaderEngines, 1)
	}
	return max(gpu.XCCs, 1)
}

// SetScratch lends memory to a queue that is idle or stopped. The zero Scratch takes it back.
func (q *Queue) SetScratch(gpu *hw.GPU, s Scratch) {
	const (
		selectXYZW = 4 | 5<<3 | 6<<6 | 7<<9
		addTID     = 1 << 23
		unchecked  = 2 << 28
		format     = 20 << 12 // 32-bit unsigned, since gfx10
	)
	swizzle, word3 := uint32(1<<31), uint32(selectXYZW|addTID)
	switch major := gpu.Target.Major(); {
	case major >= 11:
		swizzle, word3 = 1<<30, word3|format|unchecked
	case major == 10:
		word3 |= format | unchecked | 1<<24
	default:
		word3 |= 4<<12 | 4<<15 | 1<<19 | 3<<21 // 32-bit unsigned, in dwords, for 64 lanes
	}
	q.ScratchBase, q.ScratchBytesPerXCC = s.Base, s.Bytes()/uint64(max(gpu.XCCs, 1))
	q.ScratchDescriptor = [4]uint32{uint32(s.Base), uint32(s.Base>>32)&0xffff | swizzle, uint32(q.ScratchBytesPerXCC), word3}
	q.ScratchLaneBytes = s.BytesPerWave / 64
	q.TmpRingSize = uint32(min(s.Slots/scratchBanks(gpu), maxTmpRingWaves)) | s.BytesPerWave/scratch.Granule(gpu.Target)<<12
}

// Scratch is the memory that the GPU finds in the queue.
func (q *Queue) Scratch(gpu *hw.GPU) Scratch { return scratchOf(gpu, q.ScratchBase, q.TmpRingSize) }

func scratchOf(gpu *hw.GPU, base hw.Addr, tmpRingSize uint32) Scratch {
	return Scratch{
		Base:         base,
		BytesPerWave: tmpRingSize >> 12 & scratch.MaxGranules(gpu.Target) * scratch.Granule(gpu.Target),
		Slots:        int(tmpRingSize&maxTmpRingWaves) * scratchBanks(gpu),
	}
}
