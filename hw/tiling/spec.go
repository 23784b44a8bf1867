// Package tiling says where a GPU keeps an image's texels: which swizzle mode the image gets, how large and how
// aligned its memory is, and the offset of each texel. It also converts whole images to and from plain rows.
//
// The answers are those of AMD's address library as ROCr calls it, for images with one mip level, one sample
// and no compression.
package tiling

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw"
)

// A Geometry is an image's shape, numbered as in HSA.
type Geometry uint8

// The geometries.
const (
	Image1D Geometry = iota
	Image2D
	Image3D
	Array1D
	Array2D
	Buffer // a long 1D image that cannot be sampled
)

var geometryNames = [...]string{"1D", "2D", "3D", "1DA", "2DA", "1DB"}

func (g Geometry) String() string {
	if g > Buffer {
		return fmt.Sprintf("Geometry(%d)", uint8(g))
	}
	return geometryNames[g]
}

// Dimensions is the number of axes along which the image can be filtered. An array's layers are not one.
func (g Geometry) Dimensions() int {
	switch g {
	case Image3D:
		return 3
	case Image2D, Array2D:
		return 2
	default:
		return 1
	}
}

// IsArray reports whether the image has layers.
func (g Geometry) IsArray() bool { return g == Array1D || g == Array2D }

// Limits of images.
const (
	MaxSide      = 16384 // of a width or height
	MaxSlices    = 8192  // of a depth or number of layers
	MaxElemBytes = 16
)

// MaxExtent is the largest image of the geometry.
func (g Geometry) MaxExtent() Extent {
	limit := Extent{MaxSide, 1, 1}
	if g == Buffer {
		limit.Width = min(math.MaxUint32, math.MaxInt)
	}
	if g.Dimensions() > 1 {
		limit.Height = MaxSide
	}
	if g == Image3D || g.IsArray() {
		limit.Slices = MaxSlices
	}
	return limit
}

// An Extent is a size in texels. Slices is a 3D image's depth or an array's number of layers.
type Extent struct{ Width, Height, Slices int }

func (e Extent) String() string { return fmt.Sprintf("%dx%dx%d", e.Width, e.Height, e.Slices) }

// Texels is the number of texels in the extent.
func (e Extent) Texels() uint64 { return uint64(e.Width) * uint64(e.Height) * uint64(e.Slices) }

// Contains reports whether a texel lies within the extent.
func (e Extent) Contains(x, y, z int) bool {
	return uint(x) < uint(e.Width) && uint(y) < uint(e.Height) && uint(z) < uint(e.Slices)
}

// A Spec is what decides an image's layout.
type Spec struct {
	Geometry  Geometry
	ElemBytes int // 1, 2, 4, 8 or 16
	Extent        // 1 along the axes that the geometry lacks
	// Linear asks for rows one after another, as the host can use them.
	Linear bool
	// RowPitch is the bytes from one row of a linear image to the next; zero for the least that the chip allows.
	RowPitch int
	// Swizzle3D lets a 3D image's blocks span several slices.
	Swizzle3D bool
}

// Swizzle3DVariable names the variable that, set to 1, asks for [Spec.Swizzle3D] on every image, as it does in ROCr.
const Swizzle3DVariable = "HSA_IMAGE_ENABLE_3D_SWIZZLE_DEBUG"

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", hw.ErrInvalid, fmt.Sprintf(format, args...))
}

func (c Chip) check(s Spec) error {
	if s.Geometry > Buffer {
		return invalidf("%v is not a geometry", s.Geometry)
	}
	if s.ElemBytes < 1 || s.ElemBytes > MaxElemBytes || bits.OnesCount(uint(s.ElemBytes)) != 1 {
		return invalidf("an element has 1, 2, 4, 8 or 16 bytes, not %d", s.ElemBytes)
	}
	limit := s.Geometry.MaxExtent()
	for _, axis := range [...]struct {
		name        string
		size, limit int
	}{{"width", s.Width, limit.Width}, {"height", s.Height, limit.Height}, {"number of slices", s.Slices, limit.Slices}} {
		switch {
		case axis.limit == 1 && axis.size != 1:
			return invalidf("the %s of a %v image must be 1, not %d", axis.name, s.Geometry, axis.size)
		case axis.size < 1 || axis.size > axis.limit:
			return invalidf("the %s of a %v image must be from 1 to %d, not %d", axis.name, s.Geometry, axis.limit, axis.size)
		}
	}
	return c.checkPitch(s)
}

func (c Chip) checkPitch(s Spec) error {
	// Descriptors have 16 bits for the pitch on gfx9 and gfx12, and 14 between.
	longest := MaxSide * s.ElemBytes
	if c.rules == &vega20 || c.rules == &navi48 {
		longest *= 4
	}
	row := s.Width * s.ElemBytes
	switch {
	case s.RowPitch == 0:
	case s.Geometry == Buffer:
		return invalidf("a 1DB image has no row pitch")
	case !s.Linear:
		return invalidf("only a linear image can be given a row pitch")
	case s.RowPitch < row:
		return invalidf("row pitch %d is less than the %d bytes of a row", s.RowPitch, row)
	case s.RowPitch%c.rowAlign != 0:
		return invalidf("row pitch %d is not a multiple of %d bytes, as %v needs", s.RowPitch, c.rowAlign, c.Target)
	case s.RowPitch > longest:
		return invalidf("row pitch %d is above the limit of %d bytes", s.RowPitch, longest)
	case c.rules != &vega20 && s.Geometry > Image2D && s.RowPitch != roundUp(row, c.rowAlign):
		return invalidf("the row pitch of this %v image must be %d: on %v only 1D and 2D descriptors hold a pitch",
			s.Geometry, roundUp(row, c.rowAlign), c.Target)
	}
	return nil
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }
