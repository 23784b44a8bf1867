package texel

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/texture"
)

// Hardware places a sample to 1/256 of a texel, so that is also the step of a linear filter's weights.
const (
	weightBits = 8
	FullWeight = 1 << weightBits
)

// border stands for a texel that has the border colour.
const border = -1

// An Axis is how samples are taken along one side of an image.
type Axis struct {
	Size       int
	Mode       texture.AddressMode
	Normalized bool
	Linear     bool
	Truncate   bool
}

// A Footprint is, for each lane, the one or two texels along an axis that a sample blends.
type Footprint struct {
	Texel  [2][MaxLanes]int32
	Weight [2][MaxLanes]int32
	// Border is the lanes in which each is the border colour instead, and Between those in which the second has weight.
	Border  [2]uint64
	Between uint64
}

// Place finds the footprints of some coordinates, which are the bits of floats, moved by whole texels.
// Unless the axis is Linear, only the first texel is set.
func (a Axis) Place(p *Footprint, coordinates []uint32, offsets []int32) {
	// Beyond these limits a float is an even whole number, so no address mode can tell it from the limit.
	scale, limit := float64(FullWeight), float32(1<<40)
	if a.Normalized {
		scale = float64(FullWeight * a.Size)
		limit = 1 << 25
	}
	lowest, highest := a.halfBorder()
	rounding, centre, size := 0.5, int64(0), int64(a.Size)
	switch {
	case a.Linear:
		centre = FullWeight / 2
	case a.Truncate:
		rounding = 0
	}
	offsets = offsets[:len(coordinates)]
	p.Border = [2]uint64{}
	var between uint64
	for lane, bits := range coordinates {
		x := math.Float32frombits(bits)
		if !(x > -limit && x < limit) {
			x = limit * sign(x)
		}
		fixed := int64(math.Floor(float64(x)*scale+rounding)) + int64(offsets[lane])<<weightBits
		fixed = min(max(fixed, lowest), highest) - centre
		first, second := fixed>>weightBits, fixed>>weightBits+1
		lane &= MaxLanes - 1
		if first < 0 || second >= size {
			first, second = a.wrap(first), a.wrap(second)
			p.Border[0] |= uint64(first) >> 63 << lane
			p.Border[1] |= uint64(second) >> 63 << lane
		}
		weight := int32(fixed & (FullWeight - 1))
		between |= uint64(weight+FullWeight-1) >> weightBits << lane
		p.Texel[0][lane], p.Texel[1][lane] = int32(first), int32(second)
		p.Weight[0][lane], p.Weight[1][lane] = FullWeight-weight, weight
	}
	p.Between = between
}

// sign is zero for a NaN.
func sign(x float32) float32 {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	default:
		return 0
	}
}

// halfBorder gives the range that the mode confines a fixed-point coordinate to.
func (a Axis) halfBorder() (lowest, highest int64) {
	edge := int64(a.Size) * FullWeight
	highest = edge
	if !a.Linear {
		highest--
	}
	switch a.Mode {
	case texture.ClampToHalfBorder:
		return 0, highest
	case texture.MirrorOnceToHalfBorder:
		return -edge, highest
	default:
		return math.MinInt64, math.MaxInt64
	}
}

func (a Axis) wrap(i int64) int64 {
	size := int64(a.Size)
	switch a.Mode {
	case texture.Repeat:
		return (i%size + size) % size
	case texture.Mirror:
		i = (i%(2*size) + 2*size) % (2 * size)
		return min(i, 2*size-1-i)
	case texture.MirrorOnceToEdge, texture.MirrorOnceToBorder, texture.MirrorOnceToHalfBorder:
		i = max(i, -1-i)
	default:
	}
	switch {
	case a.Mode == texture.ClampToEdge || a.Mode == texture.MirrorOnceToEdge:
		return min(max(i, 0), size-1)
	case i < 0 || i >= size:
		return border
	default:
		return i
	}
}

// Layer is the layer of an array that a coordinate, the bits of a float, picks.
func Layer(coordinate uint32, layers int) int32 {
	if x := float64(math.Float32frombits(coordinate)); x > 0 {
		return int32(min(math.RoundToEven(x), float64(layers-1)))
	}
	return 0
}
