package cp

import (
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/amdhsa"
	"github.com/pumice-gpu/pumice/internal/cluster"
)

const (
	maxBlock      = 1024 // work-items
	codeAlignment = 256
)

// launch is not ok if the packet must wait, or has stopped the queue.
func (e *commandProcessor) launch(packet *aql.Dispatch, cluster [3]uint8) (_ flight, ok bool) {
	if !e.checkDispatch(packet) {
		return flight{}, false
	}
	var raw [amdhsa.DescriptorSize]byte
	e.Caches.Through(packet.Kernel, amdhsa.DescriptorSize, mem.Read)
	e.port.Read(packet.Kernel, raw[:])
	if e.port.Fault != nil {
		return flight{}, false
	}
	l := compute.Launch{
		Descriptor: amdhsa.ParseDescriptor(&raw),
		Grid:       packet.Grid, Block: packet.Block, Cluster: cluster, LDSBytes: packet.LDSBytes, PrivateBytes: packet.PrivateBytes,
		Packet: e.slot(e.next), Queue: e.base, Kernargs: packet.Kernargs, ID: e.next, RingPackets: e.RingSize / aql.PacketSize,
	}
	l.Entry = packet.Kernel + hw.Addr(l.Descriptor.EntryOffset)
	switch {
	case l.Descriptor.EntryOffset == 0 || l.Entry%codeAlignment != 0:
		e.refuse(hw.ErrBadPacket, aql.StatusBadCode, "%v holds no kernel descriptor: its entry point would be %v", packet.Kernel, l.Entry)
		return flight{}, false
	case l.PrivateBytes > 0 && !e.findScratch(&l):
		return flight{}, false
	}
	e.acquire()
	return e.launchKernel(&l, packet.Kernel, e.commands.isCounted())
}

func (e *commandProcessor) launchClusters(packet *aql.ClusterDispatch) (_ flight, ok bool) {
	plain, fits := packet.Plain()
	block, size := packet.Block, packet.Cluster
	err := cluster.Check(e.GPU.Target, plain.Grid, [3]uint32{uint32(block[0]), uint32(block[1]), uint32(block[2])}, [3]uint32{uint32(size[0]), uint32(size[1]), uint32(size[2])})
	switch {
	case !fits:
		e.refuse(hw.ErrUnimplemented, aql.StatusBadDimensions, "a grid with 2^32 work-items or more in one dimension")
	case err != nil:
		e.refuse(hw.ErrBadPacket, aql.StatusBadDimensions, "%v", err)
	case packet.Dependency == 0:
		return e.launch(&plain, size)
	case e.signalValue(packet.Dependency) == 0 && e.port.Fault == nil:
		e.Observer.Waited(packet.Dependency + aql.SignalValueOffset)
		return e.launch(&plain, size)
	}
	return flight{}, false
}

func (e *commandProcessor) checkDispatch(packet *aql.Dispatch) bool {
	switch {
	case packet.Dimensions() == 0:
		e.refuse(hw.ErrBadPacket, aql.StatusBadDimensions, "a dispatch of no dimensions")
	case !e.checkBlock(packet.Block, packet.LDSBytes):
	case packet.Kernel == 0 || packet.Kernel%amdhsa.DescriptorSize != 0:
		e.refuse(hw.ErrBadPacket, aql.StatusBadCode, "%v cannot be the address of a kernel descriptor", packet.Kernel)
	default:
		return true
	}
	return false
}
