package interp

import (
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/alu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/texel"
	"github.com/pumice-gpu/pumice/hw/texture"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An axisPlan is one axis's share of the taps of a sample.
type axisPlan struct {
	texel.Footprint
	sides  int // 2 for a linear filter, and otherwise 1
	offset [2][texel.MaxLanes]uint64
}

func widenHalf(v uint32) uint32 { return fp.Nearest32(fp.F16.Value(uint64(v))) }

func (u *imageUnit) describeSampler() *hw.Fault {
	a := u.in.Image
	words := imagedesc.SamplerWords(u.w.SGPR[u.in.Src[isa.SrcSampler].Reg:])
	s, err := imagedesc.DecodeSampler(u.w.Env.Target.Number, words)
	switch {
	case err != nil:
		return u.badDescriptor("a sampler", err)
	case a.Kind == isa.ImageGather && u.image.Geometry.Dimensions() != 2:
		return refuse(hw.ErrIllegalInstruction, u.in, "needs a 2D image or an array of them, not a %v image", u.image.Geometry)
	case a.Kind == isa.ImageGather:
		s.Filter = texture.Linear
	case s.ByScale && !a.Has(isa.PartLevelZero):
		return refuse(hw.ErrUnimplemented, u.in, "has a sampler that is anisotropic, or has one filter to shrink and another to enlarge")
	case u.format.Number.IsInteger() && (s.Filter == texture.Linear || s.DepthFilter == texture.Linear):
		return refuse(hw.ErrIllegalInstruction, u.in, "applies a linear filter to an image of integers, whose result is undefined")
	}
	if s.SkipGamma && u.format.Number == imagedesc.Gamma {
		u.format.Number = imagedesc.Unorm
	}
	s.Normalized = s.Normalized && !a.Unnormalized
	u.sampler = s
	return nil
}

// planSample makes a tap for each corner of the box of texels around the sample, with x changing fastest.
// With one mip level, the level of detail changes nothing.
func (u *imageUnit) planSample() *hw.Fault {
	if fault := u.describeSampler(); fault != nil {
		return fault
	}
	for axis := range u.axes {
		u.planAxis(axis)
	}
	l, lanes := u.image.Layout, u.w.Env.Lanes
	x, y, z := &u.axes[0], &u.axes[1], &u.axes[2]
	u.tapCount = x.sides * y.sides * z.sides
	for n := range u.tapCount {
		t, i, j, k := &u.taps[n], n%x.sides, n/x.sides%y.sides, n/x.sides/y.sides
		l.JoinAll(t.addr[:lanes], x.offset[i][:], y.offset[j][:], z.offset[k][:])
		used := u.w.Exec()
		if u.tapCount > 1 && u.in.Image.Kind == isa.ImageSample {
			// A tap without weight is not read, so an infinity there does no harm.
			used &= x.counts(i) & y.counts(j) & z.counts(k)
			t.weights = [...]*[texel.MaxLanes]int32{&x.Weight[i], &y.Weight[j], &z.Weight[k]}
		}
		t.border = used & (x.Border[i] | y.Border[j] | z.Border[k])
		t.inside = used &^ t.border
	}
	return nil
}

// counts gives the lanes in which a side has weight. The first always has.
func (p *axisPlan) counts(side int) uint64 {
	if side == 0 {
		return math.MaxUint64
	}
	return p.Between
}

func (u *imageUnit) planAxis(axis int) {
	im, s, p, lanes := u.image, &u.sampler, &u.axes[axis], u.w.Env.Lanes
	p.sides, p.Border = 1, [2]uint64{}
	switch filtered := im.Geometry.Dimensions(); {
	case axis < filtered:
		a := texel.Axis{
			Size: [...]int{im.Width, im.Height, im.Slices}[axis], Mode: s.Address[axis], Normalized: s.Normalized,
			Linear: [...]texture.Filter{s.Filter, s.Filter, s.DepthFilter}[axis] == texture.Linear, Truncate: s.Truncate,
		}
		var offsets [texel.MaxLanes]int32
		if u.in.Image.Has(isa.PartOffsets) {
			for lane, packed := range u.w.Row(int(u.in.Image.Address[0])) {
				offsets[lane] = alu.Field(int32(packed), 8*uint(axis), 6)
			}
		}
		a.Place(&p.Footprint, u.address[axis][:lanes], offsets[:])
		p.sides += int(bit(a.Linear))
	case axis == 2 && im.Geometry.IsArray():
		for lane, coordinate := range u.address[filtered][:lanes] {
			p.Texel[0][lane] = int32(im.FirstLayer) + texel.Layer(coordinate, im.Slices-im.FirstLayer)
		}
	default:
		p.Weight[0] = fullWeights
		for lane := range p.offset[0][:lanes] {
			p.offset[0][lane] = uint64(im.Base) * uint64(axis/2)
		}
		return
	}
	if p.sides == 1 {
		p.Weight[0] = fullWeights
	}
	for side := range p.sides {
		u.locateSide(axis, side)
	}
}

var fullWeights = func() (weights [texel.MaxLanes]int32) {
	for i := range weights {
		weights[i] = texel.FullWeight
	}
	return weights
}()

// locateSide turns texels along an axis into offsets. Those along z include the image's base.
func (u *imageUnit) locateSide(axis, side int) {
	im, p := u.image, &u.axes[axis]
	texels := p.Texel[side][:u.w.Env.Lanes]
	im.Along(axis, p.offset[side][:], texels)
	if axis == 2 {
		for lane, offset := range p.offset[side][:len(texels)] {
			p.offset[side][lane] = im.Address(offset)
		}
	}
}

// borderIsOne reports whether a stored channel of the border colour is one rather than zero.
func (u *imageUnit) borderIsOne(c int) bool {
	return u.sampler.Border == texture.OpaqueWhite ||
		u.sampler.Border == texture.OpaqueBlack && u.image.BorderAlpha == imagedesc.X+imagedesc.Select(c)
}

// sample filters the taps into u.channels.
func (u *imageUnit) sample() (fault *hw.Fault) {
	switch f := u.format; {
	case u.tapCount == 1:
		fault = u.readTap(&u.taps[0])
	case f.Number == imagedesc.Unorm && f.Widths[0] == 8:
		fault = u.blendBytes()
	default:
		fault = u.blendFloats()
	}
	u.flushChannels()
	return fault
}

// wholeWeight is the sum of the weights of a sample's taps.
const wholeWeight = texel.FullWeight * texel.FullWeight * texel.FullWeight

func (u *imageUnit) blendFloats() *hw.Fault {
	needed, lanes := u.neededChannels(), u.w.Env.Lanes
	var sums [4][texel.MaxLanes]float64
	var weights [texel.MaxLanes]float64
	for n := range u.tapCount {
		t := &u.taps[n]
		if fault := u.readTap(t); fault != nil {
			return fault
		}
		x, y, z := t.weights[0], t.weights[1], t.weights[2]
		for lane := range weights[:lanes] {
			weights[lane] = float64(x[lane]*y[lane]*z[lane]) / wholeWeight
		}
		// The products are exact, so a host that fuses them with the sums gets the same bits.
		each(needed, func(c int) {
			sums, values := &sums[c], &u.channels[c]
			for lane, weight := range weights[:lanes] {
				sums[lane] += weight * float64(math.Float32frombits(values[lane]))
			}
		})
	}
	const quietNaN = 0x7FC0_0000
	each(needed, func(c int) {
		for lane, sum := range sums[c][:lanes] {
			u.channels[c][lane] = math.Float32bits(float32(sum))
			if math.IsNaN(sum) {
				u.channels[c][lane] = quietNaN
			}
		}
	})
	return nil
}

// blendBytes sums normalised bytes as integers, and converts only the result.
func (u *imageUnit) blendBytes() *hw.Fault {
	const outerBytes = 0xFF_0000_00FF
	lanes := u.w.Env.Lanes
	var sums [2][texel.MaxLanes]uint64 // channels X and Z, and Y and W, in 32 bits each
	var border uint32
	for c := range 4 {
		border |= 0xFF * bit(u.borderIsOne(c) && u.format.Widths[c] != 0) << (8 * c)
	}
	for n := range u.tapCount {
		t := &u.taps[n]
		if fault := u.fetch(t); fault != nil {
			return fault
		}
		each(t.border, func(lane int) { u.elements[0][lane] = border })
		x, y, z := t.weights[0], t.weights[1], t.weights[2]
		for lane, element := range u.elements[0][:lanes] {
			weight, spread := uint64(x[lane]*y[lane]*z[lane]), uint64(element&0xFFFF)|uint64(element>>16)<<32
			sums[0][lane] += spread & outerBytes * weight
			sums[1][lane] += spread >> 8 & outerBytes * weight
		}
	}
	each(u.neededChannels(), func(c int) {
		dst, shift := &u.channels[c], c/2*32&63
		for lane, sum := range sums[c%2][:lanes] {
			dst[lane] = math.Float32bits(float32(float64(uint32(sum>>shift)) * (1.0 / (0xFF * wholeWeight))))
		}
	})
	return nil
}

// flushChannels makes denormals zero, as everything that passes through a sampler does.
func (u *imageUnit) flushChannels() {
	const exponent, sign = 0x7F80_0000, 1 << 31
	if u.format.Number != imagedesc.Float {
		return
	}
	each(u.neededChannels(), func(c int) {
		for lane, v := range u.channels[c][:u.w.Env.Lanes] {
			if v&exponent == 0 {
				u.channels[c][lane] = v & sign
			}
		}
	})
}

// gather returns one channel of the four texels that a linear filter would blend, anticlockwise from the lower left.
func (u *imageUnit) gather() *hw.Fault {
	for row, corner := range [...]int{2, 3, 1, 0} {
		if fault := u.readTap(&u.taps[corner]); fault != nil {
			return fault
		}
		u.flushChannels()
		u.selectInto(row, bits.TrailingZeros8(u.in.Image.Mask))
	}
	return nil
}
