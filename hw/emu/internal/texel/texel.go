// Package texel is the arithmetic of the texture unit: it converts between registers and the formats of images
// and typed buffers, and finds the texels and weights of a sample.
package texel

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A Format is the layout of an element in memory.
type Format imagedesc.Encoding

// IsUnbound reports whether a descriptor with this format stands for no buffer.
func IsUnbound(gen isa.Gen, code uint8) bool { return code == 0 || gen < isa.RDNA1 && code&15 == 0 }

// Lookup decodes a buffer's format, given as in [isa.Mem].
func Lookup(target *isa.Target, code uint8) (_ Format, known bool) {
	e, known := imagedesc.BufferEncoding(target.Number.Major(), code)
	return Format(e), known
}

// Bytes is the size of an element.
func (f Format) Bytes() int { return imagedesc.Encoding(f).Bytes() }

const (
	selectOne = uint8(imagedesc.One)
	selectRed = uint8(imagedesc.X)
)

// Identity gives the selectors that take each channel in order.
func (f Format) Identity() (selects [4]uint8) {
	for i, width := range f.Widths {
		if width != 0 {
			selects[i] = selectRed + uint8(i)
		}
	}
	return selects
}

// channel finds the bits that a selector names. Their width is zero if it names none.
func (f Format) channel(selector uint8) (offset, width int) {
	if selector < selectRed {
		return 0, 0
	}
	for _, before := range f.Widths[:selector-selectRed] {
		offset += int(before)
	}
	return offset, int(f.Widths[selector-selectRed])
}

// limits gives the range of a channel's bits, read as an integer.
func limits(k imagedesc.Number, width int) (lowest, highest float64) {
	if k == imagedesc.Snorm || k == imagedesc.Sscaled || k == imagedesc.Signed {
		return -fp.Pow2(width - 1), fp.Pow2(width-1) - 1
	}
	return 0, fp.Pow2(width) - 1
}

func registerFormat(half bool) *fp.Format {
	if half {
		return fp.F16
	}
	return fp.F32
}

// Read converts one channel of an element for a register, or for half of one.
func (f Format) Read(element []byte, selector uint8, half bool) uint32 {
	offset, width := f.channel(selector)
	switch {
	case selector == selectOne && f.Number.IsInteger():
		return 1
	case selector == selectOne:
		return uint32(registerFormat(half).Nearest(1))
	case width == 0:
		return 0
	}
	var raw uint64
	for i := offset / 8; i < (offset+width+7)/8; i++ {
		raw |= uint64(element[i]) << (8 * (i - offset/8))
	}
	raw = raw >> (offset % 8) & (1<<width - 1)

	lowest, highest := limits(f.Number, width)
	x := float64(raw)
	if x > highest {
		x += 2 * lowest
	}
	switch f.Number {
	case imagedesc.Unsigned, imagedesc.Signed:
		return uint32(int64(x))
	case imagedesc.Unorm, imagedesc.Snorm:
		x = max(x/highest, -1)
	case imagedesc.Float:
		if width == 32 {
			return uint32(registerFormat(half).Round(fp.F32.Value(raw), wave.TowardZero))
		}
		x = fp.F16.Value(raw << max(15-width, 0)) // the narrowest have no sign
	}
	return uint32(registerFormat(half).Nearest(x))
}

// Write converts a register, or half of one, into a channel of an element whose bits are zero so far.
func (f Format) Write(element []byte, selector uint8, v uint32, half bool) {
	offset, width := f.channel(selector)
	if width == 0 {
		return
	}
	raw := f.encode(v, width, half) & (1<<width - 1) << (offset % 8)
	for i := offset / 8; raw != 0; i, raw = i+1, raw>>8 {
		element[i] |= byte(raw)
	}
}

func (f Format) encode(v uint32, width int, half bool) uint64 {
	lowest, highest := limits(f.Number, width)
	x := registerFormat(half).Value(uint64(v))
	switch {
	case f.Number == imagedesc.Unsigned:
		x = float64(v)
	case f.Number == imagedesc.Signed && half:
		x = float64(int16(v))
	case f.Number == imagedesc.Signed:
		x = float64(int32(v))
	case f.Number == imagedesc.Float && width == 32:
		return fp.F32.Nearest(x)
	case f.Number == imagedesc.Float && width == 16:
		return fp.F16.Nearest(x)
	case f.Number == imagedesc.Float && math.IsNaN(x):
		return math.MaxUint64
	case f.Number == imagedesc.Float:
		return fp.F16.Round(max(x, 0), wave.TowardZero) >> (15 - width)
	case math.IsNaN(x):
		return 0
	case f.Number == imagedesc.Unorm || f.Number == imagedesc.Snorm:
		x = math.RoundToEven(max(x, -1) * highest)
	}
	return uint64(int64(min(max(x, lowest), highest)))
}
