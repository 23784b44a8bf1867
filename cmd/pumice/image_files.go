package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"

	"github.com/pumice-gpu/pumice/hw/auto"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/atomicfile"
	"github.com/pumice-gpu/pumice/internal/hostlimit"
)

// maxImageBytes limits the images that are converted in memory.
const maxImageBytes = 4 << 30

func (o *imageOptions) writeFiles(l *tiling.Layout) error {
	switch converts := o.tile != "" || o.untile != ""; {
	case o.tile != "" && o.untile != "":
		return usagef("give --tile or --untile, not both")
	case o.output == "" && (o.tile != "" || o.untile != "" && o.png == ""):
		return usagef("--tile needs --output, and --untile needs --output or --png")
	case o.output != "" && !converts:
		return usagef("--output needs --tile or --untile")
	case o.slice < 0 || o.slice >= l.Slices:
		return usagef("--slice must be from 0 to %d", l.Slices-1)
	case converts && l.Size > maxImageBytes:
		return usagef("the image has %d bytes, and the limit for converting is %d GiB", l.Size, maxImageBytes>>30)
	case o.png != "" && l.Width > tiling.MaxSide:
		return usagef("--png draws at most %d texels in a row", tiling.MaxSide)
	}
	if err := new(auto.Options).CheckFiles([]string{o.tile, o.untile}, []string{o.output, o.png}); err != nil {
		return usageError{err}
	}
	if err := hostlimit.Check(2 * l.Size); err != nil && (o.tile != "" || o.untile != "") {
		return err
	}
	converted, err := o.convert(l)
	if err != nil {
		return err
	}
	var files []atomicfile.File
	if o.output != "" {
		files = append(files, atomicfile.File{Path: o.output, Data: converted})
	}
	if o.png != "" {
		var encoded bytes.Buffer
		if err := png.Encode(&encoded, o.picture(l, converted)); err != nil {
			return err
		}
		files = append(files, atomicfile.File{Path: o.png, Data: encoded.Bytes()})
	}
	return atomicfile.WriteAll(files...)
}

func (o *imageOptions) picture(l *tiling.Layout, converted []byte) texelPicture {
	if o.untile == "" {
		return texelPicture{l, func(x, y int) color.NRGBA { return orderColor(l, l.Offset(x, y, o.slice)) }}
	}
	return texelPicture{l, func(x, y int) color.NRGBA {
		return pixelColor(converted[((o.slice*l.Height+y)*l.Width+x)*l.ElemBytes:][:l.ElemBytes])
	}}
}

func (o *imageOptions) convert(l *tiling.Layout) ([]byte, error) {
	path, inSize, outSize, convert := o.tile, l.PackedSize(), l.Size, l.Tile
	if o.untile != "" {
		path, inSize, outSize, convert = o.untile, l.Size, l.PackedSize(), l.Untile
	}
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	in, err := io.ReadAll(io.LimitReader(file, int64(inSize)+1))
	switch {
	case err != nil:
		return nil, err
	case uint64(len(in)) < inSize:
		return nil, fmt.Errorf("%s has %d bytes, and the image needs %d", path, len(in), inSize)
	case uint64(len(in)) > inSize && o.tile != "": // a dump may run on to the end of its allocation
		return nil, fmt.Errorf("%s has more than the %d bytes of the image's packed rows", path, inSize)
	}
	out := make([]byte, outSize)
	return out, convert(out, in)
}

// A texelPicture is one slice of an image, coloured as it is encoded.
type texelPicture struct {
	layout *tiling.Layout
	at     func(x, y int) color.NRGBA
}

func (texelPicture) ColorModel() color.Model { return color.NRGBAModel }
func (p texelPicture) Bounds() image.Rectangle {
	return image.Rect(0, 0, p.layout.Width, p.layout.Height)
}
func (p texelPicture) At(x, y int) color.Color { return p.at(x, y) }

// orderColor runs through the hues once in each block, or in a linear image once in all. Each 256 bytes brighten
// from their start.
func orderColor(l *tiling.Layout, offset uint64) color.NRGBA {
	period := l.Alignment
	if l.Mode == tiling.Linear || period == 256 {
		period = l.Size
	}
	hue, light := float64(offset%period)/float64(period), 0.55+0.45*float64(offset%256)/256
	channel := func(peak float64) uint8 { return uint8(127.5 * light * (1 + math.Cos(2*math.Pi*(hue*5/6-peak)))) }
	return color.NRGBA{R: channel(0), G: channel(1.0 / 3), B: channel(2.0 / 3), A: math.MaxUint8}
}

// pixelColor takes a texel for the commonest format of its size: 8- or 16-bit grey, or RGBA of bytes, shorts or
// floats. It leaves out alpha, which would hide the pixels of many dumps.
func pixelColor(texel []byte) color.NRGBA {
	channel := func(i int) uint8 {
		switch len(texel) {
		case 1, 2:
			return texel[len(texel)-1]
		case 4:
			return texel[i]
		case 8:
			return texel[2*i+1]
		}
		if x := math.Float32frombits(binary.LittleEndian.Uint32(texel[4*i:])); x > 0 {
			return uint8(min(x, 1)*math.MaxUint8 + 0.5)
		}
		return 0
	}
	return color.NRGBA{R: channel(0), G: channel(1), B: channel(2), A: math.MaxUint8}
}
