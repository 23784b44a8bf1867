package runtime

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/texture"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
)

//go:generate go run ../cmd/pumice gen --bundle-only image.hip
//go:embed image.hipfb
var imageCode []byte

// A Point is a texel's place. An array's layer is Z, in a 1D array too.
type Point struct{ X, Y, Z int }

// A Region is a box of texels. A Height or Slices of zero means one.
type Region struct {
	Point
	tiling.Extent
}

func (r Region) normal() Region {
	r.Height, r.Slices = cmp.Or(r.Height, 1), cmp.Or(r.Slices, 1)
	return r
}

// CheckRegion reports whether a region lies within the image.
func (im *Image) CheckRegion(r Region) error {
	r, size := r.normal(), im.layout.Extent
	fits := func(start, length, limit int) bool { return start >= 0 && length >= 0 && length <= limit-start }
	if !fits(r.X, r.Width, size.Width) || !fits(r.Y, r.Height, size.Height) || !fits(r.Z, r.Slices, size.Slices) {
		return invalid("a region of %v at %d,%d,%d does not fit in an image of %v", r.Extent, r.X, r.Y, r.Z, size)
	}
	return nil
}

// ImportImage submits a copy of rows in memory into a region of an image. A Pitch or Slice of zero means no padding.
func (q *Queue) ImportImage(ctx context.Context, dst *Image, region Region, src Window) (Mark, error) {
	return q.exchangeTexels(ctx, dst, region, src, true)
}

// ExportImage is [Queue.ImportImage] the other way.
func (q *Queue) ExportImage(ctx context.Context, dst Window, src *Image, region Region) (Mark, error) {
	return q.exchangeTexels(ctx, src, region, dst, false)
}

func (q *Queue) exchangeTexels(ctx context.Context, im *Image, region Region, rows Window, toImage bool) (Mark, error) {
	if err := q.enterImage(im, region); err != nil {
		return Mark{}, err
	}
	defer im.leave()
	memory, err := q.memorySide(rows, region.normal().Extent, im.layout.ElemBytes)
	if err != nil {
		return Mark{}, err
	}
	job := texelJob{Dst: memory, Src: im.side(region.Point, imagedesc.Raw(im.format))}
	if toImage {
		job.Dst, job.Src = job.Src, job.Dst
	}
	return q.moveTexels(ctx, &job, region)
}

// CopyImage submits a copy of a region of src to a place in dst. Texels of the same format keep their bits.
// Others are converted as a kernel would read and write them, which cannot turn integers into floats or back.
func (q *Queue) CopyImage(ctx context.Context, dst *Image, to Point, src *Image, from Region) (Mark, error) {
	if err := q.enterImage(src, from); err != nil {
		return Mark{}, err
	}
	defer src.leave()
	if err := q.enterImage(dst, Region{to, from.Extent}); err != nil {
		return Mark{}, err
	}
	defer dst.leave()
	switch {
	case dst.data == src.data && overlap(to, from.normal()):
		return Mark{}, invalid("the source and the destination of the copy overlap")
	case dst.format == src.format:
		return q.moveTexels(ctx, &texelJob{Dst: dst.side(to, imagedesc.Raw(dst.format)), Src: src.side(from.Point, imagedesc.Raw(src.format))}, from)
	case dst.format.Type.IsInteger() != src.format.Type.IsInteger():
		return Mark{}, invalid("a copy cannot convert %v to %v: only one of them holds integers", src.format, dst.format)
	}
	return q.moveTexels(ctx, dst.converting(to, src.side(from.Point, src.format)), from)
}

func overlap(to Point, from Region) bool {
	near := func(a, b, size int) bool { return max(a-b, b-a) < size }
	return near(to.X, from.X, from.Width) && near(to.Y, from.Y, from.Height) && near(to.Z, from.Z, from.Slices)
}

// ClearImage submits the setting of a region to one colour.
func (q *Queue) ClearImage(ctx context.Context, dst *Image, region Region, color texture.Color) (Mark, error) {
	if err := q.enterImage(dst, region); err != nil {
		return Mark{}, err
	}
	defer dst.leave()
	if color.IsInteger != dst.format.Type.IsInteger() {
		return Mark{}, invalid("an image of %v cannot be cleared with this colour: IntColor is for integers, and FloatColor for the rest", dst.format)
	}
	src := texelSide{Kind: colorSide}
	copy(src.Words[:], color.Bits[:])
	return q.moveTexels(ctx, dst.converting(region.Point, src), region)
}

// enterImage checks an image and a region of it, and keeps the image open until its leave.
func (q *Queue) enterImage(im *Image, region Region) error {
	if im == nil || im.Agent() != q.agent {
		return invalid("the image is nil, or was made for another GPU than %v", q.agent)
	}
	if err := im.CheckRegion(region); err != nil {
		return err
	}
	if err := im.object.enter(); err != nil {
		return renameClosed("image", err)
	}
	if err := im.memory.enter(); err != nil {
		im.object.leave()
		return renameClosed("image's memory", err)
	}
	return nil
}

func (im *Image) leave() {
	im.memory.leave()
	im.object.leave()
}

// A texelJob is the arguments of move_texels in image.hip.
type texelJob struct {
	Dst, Src              texelSide
	Width, Height, Encode uint32
}

type texelSide struct {
	Words   imagedesc.ImageWords
	X, Y, Z uint32
	Kind    uint32 // a geometry, or one of the following
}

const (
	memorySide = uint32(tiling.Buffer) + 1 + iota
	colorSide
)

func (im *Image) side(at Point, f texture.Format) texelSide {
	object, _ := im.describe(im.Agent(), f) // only the format differs from a call that has worked
	return texelSide{object.Descriptor, uint32(at.X), uint32(at.Y), uint32(at.Z), uint32(im.layout.Geometry)}
}

// converting is the job that writes a kernel's colours to the image.
func (im *Image) converting(at Point, src texelSide) *texelJob {
	if im.format.Order == texture.SRGBA {
		return &texelJob{Dst: im.side(at, texture.Format{Order: texture.RGBA, Type: im.format.Type}), Src: src, Encode: 1}
	}
	return &texelJob{Dst: im.side(at, im.format), Src: src}
}

func (q *Queue) memorySide(s Window, extent tiling.Extent, elemBytes int) (texelSide, error) {
	const limit = 1 << 48
	row, height := uint64(extent.Width*elemBytes), uint64(extent.Height)
	s.Pitch = cmp.Or(s.Pitch, row)
	s.Slice = cmp.Or(s.Slice, s.Pitch*height)
	plane := (height-1)*s.Pitch + row
	if s.Pitch < row || extent.Slices > 1 && s.Slice < plane || max(s.Pitch, s.Slice) > limit {
		return texelSide{}, invalid("a pitch of %d bytes and a slice of %d do not suit %d rows of %d bytes", s.Pitch, s.Slice, height, row)
	}
	span, memory := uint64(extent.Slices-1)*s.Slice+plane, q.agent.rt.Lookup(s.Addr)
	if memory != nil && row > 0 && span > memory.Size()-uint64(s.Addr-memory.Addr()) {
		return texelSide{}, invalid("the rows span %d bytes, and the memory at %v ends after %d", span, s.Addr, memory.Size()-uint64(s.Addr-memory.Addr()))
	}
	side := texelSide{Kind: memorySide}
	for i, v := range [...]uint64{uint64(s.Addr), s.Pitch, s.Slice, uint64(elemBytes)} {
		side.Words[2*i], side.Words[2*i+1] = uint32(v), uint32(v>>32)
	}
	return side, nil
}

func (q *Queue) moveTexels(ctx context.Context, job *texelJob, region Region) (Mark, error) {
	const blockSize = 256
	if region = region.normal(); region.Width == 0 {
		return q.last(), q.usable()
	}
	kernel, err := q.agent.imageKernel(ctx)
	if err != nil {
		return Mark{}, err
	}
	job.Width, job.Height = uint32(region.Width), uint32(region.Height)
	args, err := binary.Append(nil, binary.LittleEndian, job)
	if err != nil {
		return Mark{}, err
	}
	// Squarish blocks suit tiled images.
	tall := uint64(1) << min(bits.Len32(job.Height-1), 4)
	wide := blockSize / tall
	return q.Dispatch(ctx, &Dispatch{
		Kernel: kernel, Args: args, Block: [3]uint32{uint32(wide), uint32(tall), 1},
		Grid: [3]uint32{
			uint32(min(roundUp(uint64(job.Width), wide), math.MaxUint32)), uint32(roundUp(uint64(job.Height), tall)), uint32(region.Slices),
		},
	})
}

// imageKernel loads the kernel at its first use.
func (a *Agent) imageKernel(ctx context.Context) (*Kernel, error) {
	if kernel := a.imageBlit.Load(); kernel != nil {
		return kernel, nil
	}
	exe, err := a.Load(ctx, imageCode)
	if err != nil {
		return nil, fmt.Errorf("loading the image kernel: %w", err)
	}
	kernel, err := exe.Kernel("move_texels")
	if err != nil || !a.imageBlit.CompareAndSwap(nil, kernel) {
		return a.imageBlit.Load(), errors.Join(err, exe.Close())
	}
	return kernel, nil
}
