// Package imagedesc encodes and decodes each generation's image and sampler descriptors.
package imagedesc

import (
	"fmt"
	"math"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/texture"
	"github.com/pumice-gpu/pumice/hw/tiling"
)

// ImageWords is an image descriptor.
type ImageWords [8]uint32

// An ImageObject is what a kernel's image argument points to: a descriptor, and then the words from which AMD's
// device library answers queries.
type ImageObject struct {
	Descriptor         ImageWords // for a 1DB image, a buffer descriptor and four zeros
	Type, Order, Width uint32
	_                  uint32
}

// A field is some bits of a descriptor. One that a generation lacks has no width.
type field struct{ first, width uint8 }

func (f field) get(words []uint32) uint32 {
	v := uint64(words[f.first/32])
	if f.first%32+f.width > 32 {
		v |= uint64(words[f.first/32+1]) << 32
	}
	return uint32(v >> (f.first % 32) & (1<<f.width - 1))
}

func (f field) set(words []uint32, value int) {
	v := uint64(value) & (1<<f.width - 1) << (f.first % 32)
	if words[f.first/32] |= uint32(v); v>>32 != 0 {
		words[f.first/32+1] |= uint32(v >> 32)
	}
}

// The fields that all generations share.
var (
	baseLowField    = field{0, 32}
	baseHighField   = field{32, 8}
	selectsField    = field{96, 12}
	modeField       = field{116, 5}
	typeField       = field{124, 4}
	depthField      = field{128, 13}
	compressedField = field{213, 1}
)

// imageFields are the fields that move. From gfx10 on, a 1D or 2D image's pitch takes the place of the depth.
type imageFields struct {
	format, width, height, pitch, firstLayer, borderSwizzle field
	baseLevel, lastLevel, maxLevel, cornerSampled           field
	resourceLevel                                           field
}

var fieldsByGeneration = [...]imageFields{
	9: {
		format: field{52, 10}, width: field{64, 14}, height: field{78, 14}, pitch: field{141, 16}, firstLayer: field{160, 13},
		borderSwizzle: field{157, 3}, baseLevel: field{108, 4}, lastLevel: field{112, 4}, maxLevel: field{188, 4},
	},
	10: {
		format: field{52, 9}, width: field{62, 14}, height: field{78, 14}, pitch: field{128, 14}, firstLayer: field{144, 13},
		borderSwizzle: field{121, 3}, baseLevel: field{108, 4}, lastLevel: field{112, 4}, maxLevel: field{164, 4},
		cornerSampled: field{183, 1}, resourceLevel: field{95, 1},
	},
	11: {
		format: field{52, 8}, width: field{62, 14}, height: field{78, 14}, pitch: field{128, 14}, firstLayer: field{144, 13},
		borderSwizzle: field{121, 3}, baseLevel: field{108, 4}, lastLevel: field{112, 4}, maxLevel: field{48, 4},
		cornerSampled: field{183, 1},
	},
	12: {
		format: field{49, 8}, width: field{62, 16}, height: field{78, 16}, pitch: field{128, 16}, firstLayer: field{144, 13},
		borderSwizzle: field{121, 3}, baseLevel: field{57, 5}, lastLevel: field{111, 5}, maxLevel: field{44, 5},
		cornerSampled: field{183, 1},
	},
}

// imageTypes gives the type field of each geometry.
var imageTypes = [...]uint32{tiling.Image1D: 8, tiling.Image2D: 9, tiling.Image3D: 10, tiling.Array1D: 12, tiling.Array2D: 13}

const cubeType = 11

// borderAlphas gives, for each value of the border swizzle, the stored channel that takes the border's alpha.
var borderAlphas = [...]Select{W, Y, X, X, W, Z}

func borderSwizzle(s Selects) int {
	const xwyz, wxyz, zyxw = 1, 3, 4
	switch {
	case s[3] == X && s[0] != X:
		return wxyz
	case s[0] == X && s[1] != Y && s != Selects{X, X, X, X}:
		return xwyz
	case s[0] == Z:
		return zyxw
	default:
		return 0
	}
}

// NewImage describes the image whose memory starts at base.
func NewImage(chip tiling.Chip, base hw.Addr, l *tiling.Layout, f texture.Format) (ImageObject, error) {
	if err := f.Check(l.Geometry); err != nil {
		return ImageObject{}, err
	}
	alignment := l.Alignment
	if l.Geometry == tiling.Buffer {
		alignment = uint64(l.ElemBytes)
	}
	switch {
	case f.Bytes() != l.ElemBytes:
		return ImageObject{}, fmt.Errorf("%w: format %v has %d bytes, and the layout's elements %d", hw.ErrInvalid, f, f.Bytes(), l.ElemBytes)
	case uint64(base)%alignment != 0:
		return ImageObject{}, fmt.Errorf("%w: image memory at %v is not aligned to %d bytes", hw.ErrInvalid, base, alignment)
	}
	o := ImageObject{Type: uint32(f.Type), Order: uint32(f.Order), Width: uint32(l.Width)}
	major, d, selects := chip.Target.Major(), o.Descriptor[:], orderSelects[f.Order]
	code := EncodingOf(f).code(major)
	selectsField.set(d, int(selects.bits()))
	if l.Geometry == tiling.Buffer {
		describeBuffer(d, major, base, l, code)
		return o, nil
	}
	if l.Geometry <= tiling.Image2D && !hasPitch(chip.Target, l.Geometry) && l.RowPitch != 0 {
		if usual, err := chip.LayoutIn(l.Mode, tiling.Spec{Geometry: l.Geometry, ElemBytes: l.ElemBytes, Extent: l.Extent}); err != nil || usual.Padded != l.Padded {
			return ImageObject{}, unsupported("a row pitch of %d bytes on %v", l.RowPitch, chip.Target)
		}
	}
	fields := &fieldsByGeneration[major]
	d[0] = uint32(base >> 8)
	baseHighField.set(d, int(base>>40))
	fields.format.set(d, int(code))
	fields.width.set(d, l.Width-1)
	fields.height.set(d, l.Height-1)
	fields.resourceLevel.set(d, 1)
	fields.borderSwizzle.set(d, borderSwizzle(selects))
	modeField.set(d, int(l.Mode))
	typeField.set(d, int(imageTypes[l.Geometry]))
	depthField.set(d, l.Slices-1)
	if hasPitch(chip.Target, l.Geometry) {
		fields.pitch.set(d, l.Padded.Width-1)
	}
	return o, nil
}

// hasPitch is false of gfx10.1, whose rows are always as short as they may be.
func hasPitch(target hw.Target, g tiling.Geometry) bool {
	return target.Major() == 9 || g <= tiling.Image2D && target/100 != 1001
}

func describeBuffer(d []uint32, major int, base hw.Addr, l *tiling.Layout, code uint32) {
	const resourceLevel = 1 << 24
	switch major {
	case 9:
		code = code>>gfx9NumberShift | code&15<<3
	case 10:
		d[3] |= resourceLevel
	}
	d[0], d[1], d[2] = uint32(base), uint32(base>>32)&math.MaxUint16|uint32(l.ElemBytes)<<16, uint32(l.Width)
	d[3] |= code << 12
}

// An Image is what a descriptor says.
type Image struct {
	// Layout is nil if the descriptor stands for no image: kernels read zeros from it, and their writes are dropped.
	*tiling.Layout
	Base        hw.Addr
	Encoding    Encoding
	Selects     Selects
	FirstLayer  int    // the layer of an array that kernels know as 0
	BorderAlpha Select // the stored channel that takes a border colour's alpha
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s, which is %w", fmt.Sprintf(format, args...), hw.ErrNotSupported)
}

// DecodeImage reads a descriptor. The error wraps [hw.ErrNotSupported] for a feature of the hardware that
// [Image] cannot express, and [hw.ErrInvalid] for fields that contradict each other.
func DecodeImage(chip tiling.Chip, words ImageWords) (Image, error) {
	major, d := chip.Target.Major(), words[:]
	fields, typ := &fieldsByGeneration[major], typeField.get(d)
	code := fields.format.get(d)
	if typ < imageTypes[tiling.Image1D] || code == 0 {
		return Image{}, nil
	}
	encoding, known := findEncoding(major, code)
	geometry := slices.Index(imageTypes[:], typ)
	switch {
	case typ == cubeType:
		return Image{}, unsupported("a cube map")
	case geometry < 0:
		return Image{}, unsupported("multisampling")
	case fields.baseLevel.get(d)|fields.lastLevel.get(d)|fields.maxLevel.get(d) != 0:
		return Image{}, unsupported("a mip chain")
	case compressedField.get(d) != 0:
		return Image{}, unsupported("compression")
	case fields.cornerSampled.get(d) != 0:
		return Image{}, unsupported("corner sampling")
	case !known || encoding.Bytes() == 12:
		return Image{}, unsupported("format %d (block compression, video, depth with stencil or 96 bits)", code)
	}
	im := Image{
		Base:     hw.Addr(baseLowField.get(d))<<8 | hw.Addr(baseHighField.get(d))<<40,
		Encoding: encoding, FirstLayer: int(fields.firstLayer.get(d)), BorderAlpha: W,
	}
	for i := range im.Selects {
		im.Selects[i] = Select(selectsField.get(d) >> (3 * i) & 7)
	}
	if swizzle := int(fields.borderSwizzle.get(d)); swizzle < len(borderAlphas) {
		im.BorderAlpha = borderAlphas[swizzle]
	}
	if err := im.decodeLayout(chip, d, tiling.Geometry(geometry)); err != nil {
		return Image{}, err
	}
	return im, nil
}

func (im *Image) decodeLayout(chip tiling.Chip, d []uint32, g tiling.Geometry) (err error) {
	major, mode, limit := chip.Target.Major(), tiling.Mode(modeField.get(d)), g.MaxExtent()
	fields := &fieldsByGeneration[major]
	spec := tiling.Spec{Geometry: g, ElemBytes: im.Encoding.Bytes(), Extent: tiling.Extent{Width: int(fields.width.get(d)) + 1, Height: 1, Slices: 1}}
	if limit.Height > 1 {
		spec.Height += int(fields.height.get(d))
	}
	if limit.Slices > 1 {
		spec.Slices += int(depthField.get(d))
	}
	pitch := 0
	if hasPitch(chip.Target, g) {
		pitch = int(fields.pitch.get(d)) + 1
	}
	if mode == tiling.Linear && pitch > spec.Width {
		spec.RowPitch = pitch * spec.ElemBytes
	}
	switch im.Layout, err = chip.LayoutIn(mode, spec); {
	case err != nil:
		return err
	case pitch > im.Padded.Width:
		return unsupported("a pitch of %d texels for a tiled image that needs %d", pitch, im.Padded.Width)
	case im.FirstLayer != 0 && !g.IsArray():
		return unsupported("a view of some slices of a %v image", g)
	case im.FirstLayer >= spec.Slices:
		return fmt.Errorf("%w: the first layer, %d, is beyond the last, %d", hw.ErrInvalid, im.FirstLayer, spec.Slices-1)
	}
	return nil
}

// Address places an offset in the image. The bits of a tiled image's base that lie within a block do not move it:
// they flip the same bits of every offset.
func (im *Image) Address(offset uint64) uint64 { return im.Join(offset, uint64(im.Base)) }
