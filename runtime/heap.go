package runtime

import (
	"context"
	"encoding/binary"
	"sync"
)

// A deviceHeap is behind malloc and new in an agent's kernels. They keep their own books in its table, and call the host
// for slabs and large blocks.
type deviceHeap struct {
	table *Memory

	mu     sync.Mutex
	blocks map[uint64]*Memory // by address
}

// newHeapTable is the state that AMD's device library starts from: zeros, but for the room in each of its lists of slabs.
func newHeapTable() []byte {
	const size, kinds, capacities, stride, slabsPerList = 128 << 10, 16, 4096, 128, 256
	table := make([]byte, size)
	for kind := range kinds {
		binary.LittleEndian.PutUint32(table[capacities+kind*stride:], slabsPerList)
	}
	return table
}

// prepareHeap comes before a kernel that may allocate.
func (a *Agent) prepareHeap(ctx context.Context) error {
	if a.heap.Load() != nil {
		return nil
	}
	contents := newHeapTable()
	table, err := a.allocWaiting(DeviceCoarse, uint64(len(contents)), 0)
	if err != nil {
		return err
	}
	if err = a.Write(ctx, table.Addr(), contents); err == nil && a.heap.CompareAndSwap(nil, &deviceHeap{table: table, blocks: map[uint64]*Memory{}}) {
		a.rt.register(table)
		return nil
	}
	a.rt.retire(table.free)
	return err
}

// serveHeap frees the block at a request's first word, or else allocates as many bytes as its second says. The
// answer replaces the first: an address, or zero if memory has run out.
func (a *Agent) serveHeap(request *[8]uint64) error {
	h := a.heap.Load()
	if h == nil {
		return badHostcall("it asks for memory, but has no heap")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if addr := request[0]; addr != 0 {
		block := h.blocks[addr]
		if block == nil {
			return badHostcall("it frees %#x, which malloc has not given, or which is free already", addr)
		}
		delete(h.blocks, addr)
		a.rt.unregister(block)
		block.free()
		return nil
	}
	if block, err := a.alloc(DeviceCoarse, request[1], 0); err == nil {
		request[0], h.blocks[uint64(block.Addr())] = uint64(block.Addr()), block
		a.rt.register(block)
	}
	return nil
}
