package cp

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/scratch"
)

// A dispatch reads its amd_queue_t in parts, which leave out the words that the host changes meanwhile.
const (
	capabilitiesOffset = hw.Addr(unsafe.Offsetof(aql.Queue{}.Capabilities))
	scratchOffset      = hw.Addr(unsafe.Offsetof(aql.Queue{}.TmpRingSize))
	lastIndexOffset    = hw.Addr(unsafe.Offsetof(aql.Queue{}.ScratchLastIndex))
	alternateOffset    = hw.Addr(unsafe.Offsetof(aql.Queue{}.Alternate))

	useSize            = hw.Addr(unsafe.Sizeof(aql.ScratchUse{}))
	mainUseOffset      = aql.QueueSize + hw.Addr(unsafe.Offsetof(aql.ScratchUse{}.Main))
	alternateUseOffset = aql.QueueSize + hw.Addr(unsafe.Offsetof(aql.ScratchUse{}.Alternate))
)

// A scratchState is where a queue stands in its exchange with the host about scratch memory.
type scratchState uint8

const (
	scratchReady     scratchState = iota
	scratchRequested              // until the host clears the inactive signal
	scratchBorrowed               // for the dispatch in flight alone
	scratchReturned               // until the host clears aql.PropertyScratchOnce
)

// connect tells the host what the firmware can do, each time that the queue is put on the GPU.
func (e *commandProcessor) connect() {
	if scratch.IsReclaimed(e.GPU) {
		port := mem.Port{Space: e.Space} // the first dispatch reports an amd_queue_t that is out of reach
		port.Store32(e.base+capabilitiesOffset, port.Load32(e.base+capabilitiesOffset)|aql.CapabilityFirmwareReclaim)
	}
}

func (e *commandProcessor) resumeAfterScratch() bool {
	switch {
	case e.scratch == scratchRequested && e.signalValue(e.inactiveSignal()) == 0:
		e.held = false // ROCr raises the packet's release fence as it lends memory
	case e.scratch == scratchReturned && e.port.Load32(e.base+propertiesOffset)&aql.PropertyScratchOnce == 0:
	default:
		return false
	}
	e.scratch = scratchReady
	return true
}

// findScratch gives a launch one of the queue's scratch memories, or asks the host for more.
func (e *commandProcessor) findScratch(l *compute.Launch) bool {
	reclaims := scratch.IsReclaimed(e.GPU) && e.port.Load32(e.base+capabilitiesOffset)&aql.CapabilityHostReclaim != 0
	switch found := e.useMainScratch(l, reclaims) || reclaims && e.useAlternateScratch(l); {
	case e.port.Fault != nil:
	case found:
		return true
	case len(e.inFlight) > 0: // the host will free what they use, and looks for the packet at the read index
	case e.inactiveSignal() == 0:
		e.refuse(hw.ErrBadPacket, aql.StatusBadPacket, "a dispatch needs scratch memory, and the queue has no inactive signal to ask for it")
	case l.Descriptor.Lanes() == 32:
		e.scratch = scratchRequested
		e.report(aql.StatusNeedsScratch32)
	default:
		e.scratch = scratchRequested
		e.report(aql.StatusNeedsScratch)
	}
	return false
}

func (e *commandProcessor) useMainScratch(l *compute.Launch, reclaims bool) bool {
	if reclaims && e.next > e.port.Load64(e.base+lastIndexOffset) {
		return false
	}
	queue := e.readQueue(scratchOffset, propertiesOffset)
	if !lend(l, queue.Scratch(e.GPU), queue.ScratchDescriptor) {
		return false
	}
	if reclaims {
		e.noteUse(mainUseOffset)
	}
	if e.port.Load32(e.base+propertiesOffset)&aql.PropertyScratchOnce != 0 {
		e.scratch = scratchBorrowed
	}
	return true
}

func (e *commandProcessor) useAlternateScratch(l *compute.Launch) bool {
	alternate := &e.readQueue(alternateOffset, aql.QueueSize).Alternate
	for i, limit := range alternate.MaxGrid {
		if l.Grid[i] > limit {
			return false
		}
	}
	if e.next > alternate.LastIndex || !lend(l, alternate.Scratch(e.GPU), alternate.Descriptor) {
		return false
	}
	e.noteUse(alternateUseOffset)
	return true
}

// readQueue leaves the rest of the queue zero.
func (e *commandProcessor) readQueue(from, to hw.Addr) *aql.Queue {
	queue := new(aql.Queue)
	e.port.Read(e.base+from, (*[aql.QueueSize]byte)(unsafe.Pointer(queue))[from:to])
	return queue
}

// noteUse tells the host that the next packet uses a scratch memory, on every XCC.
func (e *commandProcessor) noteUse(offset hw.Addr) {
	for xcc := range hw.Addr(e.GPU.XCCs) {
		e.port.Store64(e.base+offset+xcc*useSize, e.next)
	}
}

// lend gives a launch a scratch memory, if that holds one of its workgroups.
func lend(l *compute.Launch, have aql.Scratch, descriptor [4]uint32) bool {
	lanes := l.Descriptor.Lanes()
	waves := (int(l.Block[0])*int(l.Block[1])*int(l.Block[2]) + lanes - 1) / lanes
	if uint64(have.BytesPerWave) < uint64(l.PrivateBytes)*uint64(lanes) || have.Slots < waves {
		return false
	}
	l.Scratch = compute.Scratch{Descriptor: descriptor, Base: have.Base, BytesPerWave: have.BytesPerWave, Slots: have.Slots}
	return true
}
