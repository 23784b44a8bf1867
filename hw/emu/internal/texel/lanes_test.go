package texel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/imagedesc"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Images convert whole waves, and buffers one element at a time. The two must agree.
func TestLanesAgreeWithElements(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for code := range uint8(128) {
		f, known := Lookup(isa.Lookup("gfx1030"), code)
		for c := 0; known && c < 4; c++ {
			var stored, packed Elements
			var registers, unpacked [MaxLanes]uint32
			for lane := range MaxLanes {
				for d := range stored {
					stored[d][lane] = r.Uint32() &^ (1 << 23) // no signaling NaN, which only Read would touch
				}
				registers[lane] = []uint32{r.Uint32() &^ (1 << 23), r.Uint32N(300), math.Float32bits(3*r.Float32() - 1.5), 0x3F00_0000}[lane%4]
			}
			f.Unpack(unpacked[:], &stored, c)
			f.Pack(&packed, registers[:], c, false)
			for lane := range MaxLanes {
				element := func(e *Elements) []byte {
					bytes, _ := binary.Append(nil, binary.LittleEndian, []uint32{e[0][lane], e[1][lane], e[2][lane], e[3][lane]})
					return bytes
				}
				require.Equal(t, f.Read(element(&stored), selectRed+uint8(c), false), unpacked[lane], "%+v", f)
				want := make([]byte, 16)
				f.Write(want, selectRed+uint8(c), registers[lane], false)
				require.Equal(t, want, element(&packed), "%+v of %#x", f, registers[lane])
			}
		}
	}
}

func TestSRGBDecodes(t *testing.T) {
	f, e := Format{Widths: [4]uint8{8, 8, 8, 8}, Number: imagedesc.Gamma}, Elements{{0x80_FF_80_05}}
	for c, want := range []float32{0.0015176, 0.2158605, 1, 128. / 255} {
		var got [1]uint32
		f.Unpack(got[:], &e, c)
		require.InDelta(t, want, math.Float32frombits(got[0]), 1e-6)
	}
}
