package sdma_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/sdma"
)

func Example() {
	const gfx942 hw.Target = 90402
	ring := sdma.Copy{Dst: 0x2000, Src: 0x1000, Bytes: 256}.Append(nil, gfx942)
	ring = sdma.AtomicAdd{Addr: 0x3008, Value: -1}.Append(ring, gfx942)

	for len(ring) > 0 {
		packet, size, err := sdma.Parse(ring, gfx942)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%T%+[1]v in %d bytes\n", packet, size)
		ring = ring[size:]
	}
	// Output:
	// sdma.Copy{Dst:0x2000 Src:0x1000 Bytes:256} in 28 bytes
	// sdma.AtomicAdd{Addr:0x3008 Value:-1} in 32 bytes
}

// FuzzParse checks that whatever parses is the same packet once it has been built again.
func FuzzParse(f *testing.F) {
	window := sdma.Window{Base: 0x1000, X: 1, Y: 2, Z: 3, Pitch: 64, Slice: 4096}
	for _, packet := range []sdma.Packet{
		sdma.Nop{Skip: 1}, sdma.Copy{Bytes: 1}, sdma.CopyRect{Dst: window, Src: window, Width: 4, Height: 5, Depth: 6}, sdma.Fill{Bytes: 4},
		sdma.Fence{}, sdma.Trap{}, sdma.Poll{}, sdma.AtomicAdd{}, sdma.Timestamp{}, sdma.FlushCaches{}, sdma.FlushHostWrites{},
		sdma.Broadcast{Bytes: 1}, sdma.Swap{Bytes: 1}, sdma.Write{Values: []uint32{1}},
	} {
		f.Add(packet.Append(nil, 110000))
	}
	f.Fuzz(func(t *testing.T, ring []byte) {
		for _, target := range []hw.Target{90006, 90402, 100300, 110000, 120001} {
			packet, size, err := sdma.Parse(ring, target)
			if err != nil {
				continue
			}
			again, _, err := sdma.Parse(packet.Append(nil, target), target)
			if size < 4 || size > len(ring) || err != nil || !reflect.DeepEqual(again, packet) {
				t.Errorf("%v: %#v, of %d bytes, came back as %#v (%v)", target, packet, size, again, err)
			}
		}
	})
}
