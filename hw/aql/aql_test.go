package aql_test

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw/aql"
)

func Example() {
	ring := make([]aql.Packet, 64) // on a GPU, aql.RingAt of a buffer
	for i := range ring {
		ring[i].Invalidate()
	}
	dispatch := aql.Dispatch{
		Header: aql.NewHeader(aql.TypeDispatch, aql.ScopeSystem, aql.ScopeSystem) | aql.BarrierBit,
		Setup:  1, Grid: [3]uint32{1024, 1, 1}, Block: [3]uint16{256, 1, 1}, Kernel: 0x1000,
	}
	dispatch.Packet().Publish(&ring[0])
	fmt.Println(ring[0].Header().Type(), ring[0].Dispatch().Grid, ring[1].Header().Type())
	// Output: dispatch [1024 1 1] invalid
}
