package texel

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
)

// MaxLanes is the size of the widest wave.
const MaxLanes = 64

// Elements holds an element for each lane, a dword to a row. No channel spans two dwords.
type Elements [4][MaxLanes]uint32

// Values of 8-bit channels, as the bits of floats.
var (
	unorm8 = byteTable(func(x float64) float64 { return x })
	gamma8 = byteTable(func(x float64) float64 {
		if x <= 0.04045 {
			return x / 12.92
		}
		return math.Pow((x+0.055)/1.055, 2.4)
	})
)

func byteTable(f func(float64) float64) *[256]uint32 {
	var table [256]uint32
	for i := range table {
		table[i] = fp.Nearest32(f(float64(i) / 255))
	}
	return &table
}

// Unpack is [Format.Read] for stored channel c of many elements, into whole registers.
func (f Format) Unpack(dst []uint32, from *Elements, c int) {
	offset, width := f.channel(selectRed + uint8(c))
	src, shift, mask := from[offset/32%4][:len(dst)], offset&31, uint32(1<<width-1)
	up, down := (32-shift-width)&31, (32-width)&31
	switch n := f.Number; {
	case width == 0:
		clear(dst)
	case width == 32:
		copy(dst, src)
	case width == 8 && (n == imagedesc.Unorm || n == imagedesc.Gamma):
		table := unorm8
		if n == imagedesc.Gamma && c < 3 {
			table = gamma8
		}
		for i, v := range src {
			dst[i] = table[uint8(v>>shift)]
		}
	case n == imagedesc.Unsigned:
		for i, v := range src {
			dst[i] = v >> shift & mask
		}
	case n == imagedesc.Signed:
		for i, v := range src {
			dst[i] = uint32(int32(v<<up) >> down)
		}
	case n == imagedesc.Float:
		for i, v := range src {
			dst[i] = fp.Nearest32(fp.F16.Value(uint64(v >> shift & mask << max(15-width, 0))))
		}
	default:
		lowest, highest := limits(n, width)
		unit, least := float32(highest), float32(-1)
		if n == imagedesc.Uscaled || n == imagedesc.Sscaled {
			unit = 1
			least = float32(lowest)
		}
		if lowest < 0 {
			mask = math.MaxUint32
		}
		for i, v := range src {
			dst[i] = math.Float32bits(max(float32(int32(v<<up)>>down&int32(mask))/unit, least))
		}
	}
}

// Pack is [Format.Write] for stored channel c of many elements, whose bits there are zero so far.
func (f Format) Pack(to *Elements, src []uint32, c int, half bool) {
	offset, width := f.channel(selectRed + uint8(c))
	dst, shift, mask := to[offset/32%4][:len(src)], offset&31, uint32(1<<width-1)
	switch {
	case width == 0:
	case width == 32 && !half:
		copy(dst, src)
	case f.Number == imagedesc.Unorm && !half:
		const one, infinity, round = 0x3F80_0000, 0x7F80_0000, 1 << 52
		for i, v := range src {
			if v > infinity { // negative or NaN
				v = 0
			}
			x := float64(math.Float32frombits(min(v, one)))*float64(mask) + round
			dst[i] |= uint32(math.Float64bits(x)) << shift
		}
	case f.Number == imagedesc.Unsigned:
		for i, v := range src {
			dst[i] |= min(v, mask) << shift
		}
	default:
		for i, v := range src {
			dst[i] |= uint32(f.encode(v, width, half)) & mask << shift
		}
	}
}

// One is the value 1 in a whole register.
func (f Format) One() uint32 { return f.Read(nil, selectOne, false) }

// Narrow converts a register's value to 16 bits, for a D16 load.
func (f Format) Narrow(v uint32) uint32 {
	switch {
	case f.Number.IsInteger():
		return v & math.MaxUint16
	case f.Widths[0] == 32:
		return uint32(fp.F16.Round(fp.Value32(v), wave.TowardZero))
	default:
		return uint32(fp.F16.Nearest(fp.Value32(v)))
	}
}
