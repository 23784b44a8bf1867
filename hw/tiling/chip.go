package tiling

import (
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
)

// A Mode is a way of arranging texels, numbered as in the SW_MODE field of the chip's image descriptors.
type Mode uint8

// Linear is rows one after another, on every chip.
const Linear Mode = 0

// A Chip is a GPU's rules for laying out images.
type Chip struct {
	Target hw.Target
	// Assumed is set where the rules are those of the generation's reference chip. Modes and sizes carry
	// over, but before gfx12 the order of texels within a block depends on the chip's configuration.
	Assumed bool
	*rules
}

type rules struct {
	reference  hw.Target
	addrConfig uint32
	rowAlign   int // of a linear image, in bytes
	swizzles   []swizzle
	// The tiled modes that ROCr considers, from the least preferred.
	line, flat, sliced, slicedWide, interleaved, interleavedWide []Mode
}

// A swizzle is a tiled mode.
type swizzle struct {
	mode         Mode
	name         string
	blockBits    int
	thick        bool       // a block spans several slices
	flat, volume *equations // for images that are not 3D, and for those that are; nil if unknown
}

var vega20 = rules{
	reference: 90006, addrConfig: 0x2a114042, rowAlign: 256,
	swizzles: []swizzle{
		{20, "4KB_Z_X", 12, true, nil, &vega20Depth},
		{22, "4KB_D_X", 12, false, &vega20Display, &vega20DisplayVolume},
		{24, "64KB_Z_X", 16, true, nil, &vega20Depth},
		{26, "64KB_D_X", 16, false, &vega20Display, &vega20DisplayVolume},
	},
	flat: []Mode{22, 26}, sliced: []Mode{22, 26}, interleaved: []Mode{22, 20, 26, 24},
}

var navi10 = rules{
	reference: 100100, addrConfig: 0x00100044, rowAlign: 256,
	swizzles: []swizzle{
		{2, "256B_D", 8, false, &navi10Display, nil},
		{21, "4KB_S_X", 12, true, nil, &navi21Standard},
		{22, "4KB_D_X", 12, false, &navi10Display, nil},
		{25, "64KB_S_X", 16, true, nil, &navi21Standard},
		{27, "64KB_R_X", 16, false, &navi10Render, &navi10Render},
	},
	flat: navi21.flat, sliced: navi21.sliced, interleaved: navi21.interleaved,
}

var navi21 = rules{
	reference: 100300, addrConfig: 0x444, rowAlign: 256,
	swizzles: []swizzle{
		{2, "256B_D", 8, false, &navi21Display, nil},
		{21, "4KB_S_X", 12, true, nil, &navi21Standard},
		{22, "4KB_D_X", 12, false, &navi21Display, nil},
		{25, "64KB_S_X", 16, true, nil, &navi21Standard},
		{27, "64KB_R_X", 16, false, &navi21Render, &navi21Render},
	},
	flat: []Mode{2, 22, 27}, sliced: []Mode{27}, interleaved: []Mode{21, 27, 25},
}

var navi31 = rules{
	reference: 110000, addrConfig: 0x545, rowAlign: 256,
	swizzles: []swizzle{
		{2, "256B_D", 8, false, &navi31Display, nil},
		{21, "4KB_S_X", 12, true, nil, &navi31Standard4K},
		{22, "4KB_D_X", 12, false, &navi31Display, nil},
		{24, "64KB_Z_X", 16, false, &navi31Render64K, &navi31Render64K},
		{25, "64KB_S_X", 16, true, nil, &navi31Standard},
		{27, "64KB_R_X", 16, false, &navi31Render64K, &navi31Render64K},
		{28, "256KB_Z_X", 18, false, &navi31Render256K, &navi31Render256K},
		{29, "256KB_S_X", 18, true, nil, &navi31Standard},
		{31, "256KB_R_X", 18, false, &navi31Render256K, &navi31Render256K},
	},
	flat:   []Mode{2, 22, 27, 31},
	sliced: []Mode{24, 28}, interleaved: []Mode{21, 24, 25, 28, 29},
	slicedWide: []Mode{27, 31}, interleavedWide: []Mode{21, 27, 25, 31, 29},
}

var navi48 = rules{
	reference: 120001, addrConfig: 0x08200545, rowAlign: 128,
	swizzles: []swizzle{
		{1, "256B_2D", 8, false, &gfx12Flat, nil},
		{2, "4KB_2D", 12, false, &gfx12Flat, &gfx12Flat},
		{3, "64KB_2D", 16, false, &gfx12Flat, &gfx12Flat},
		{4, "256KB_2D", 18, false, &gfx12Flat, &gfx12Flat},
		{5, "4KB_3D", 12, true, nil, &gfx12Volume},
		{6, "64KB_3D", 16, true, nil, &gfx12Volume},
		{7, "256KB_3D", 18, true, nil, &gfx12Volume},
	},
	line: []Mode{1, 2, 3, 4}, flat: []Mode{1, 2, 3, 4}, sliced: []Mode{2, 3, 4}, interleaved: []Mode{5, 6, 7},
}

// Lookup returns a target's rules. The error for one without images, such as gfx942, wraps [hw.ErrNotSupported].
func Lookup(target hw.Target) (Chip, error) {
	var r *rules
	switch target / 100 {
	case 900:
		r = &vega20
	case 1001:
		r = &navi10
	case 1003:
		r = &navi21
	case 1100, 1105:
		r = &navi31
	case 1200:
		r = &navi48
	case 904, 905:
		return Chip{}, fmt.Errorf("images are %w on %v, which has no texture hardware; gfx906 and every Radeon have it",
			hw.ErrNotSupported, target)
	default:
		return Chip{}, fmt.Errorf("images are %w on %v: its layouts are not known", hw.ErrNotSupported, target)
	}
	return Chip{Target: target, Assumed: target != r.reference && r != &navi48, rules: r}, nil
}

// AddrConfig is the value of the GB_ADDR_CONFIG register that the layouts hold for.
func (c Chip) AddrConfig() uint32 { return c.addrConfig }

// Modes lists the chip's modes whose layouts are known, [Linear] first.
func (c Chip) Modes() []Mode {
	modes := []Mode{Linear}
	for _, s := range c.swizzles {
		modes = append(modes, s.mode)
	}
	return modes
}

// ModeName is AMD's name for a mode, such as 64KB_R_X, or "" if the mode is not known.
func (c Chip) ModeName(mode Mode) string {
	if mode == Linear {
		return "LINEAR"
	}
	if s := c.swizzle(mode); s != nil {
		return s.name
	}
	return ""
}

func (r *rules) swizzle(mode Mode) *swizzle {
	if i := slices.IndexFunc(r.swizzles, func(s swizzle) bool { return s.mode == mode }); i >= 0 {
		return &r.swizzles[i]
	}
	return nil
}

// candidates lists the tiled modes to choose from.
func (r *rules) candidates(s Spec) []Mode {
	wide := s.ElemBytes == MaxElemBytes && r.slicedWide != nil
	switch {
	case s.Linear || s.Geometry == Buffer:
		return nil
	case s.Geometry.Dimensions() == 1:
		return r.line
	case s.Geometry != Image3D:
		return r.flat
	case s.Swizzle3D && wide:
		return r.interleavedWide
	case s.Swizzle3D:
		return r.interleaved
	case wide:
		return r.slicedWide
	default:
		return r.sliced
	}
}
