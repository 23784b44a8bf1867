package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/texture"
	"github.com/pumice-gpu/pumice/hw/tiling"
)

var (
	oneWord  = texture.Format{Order: texture.R, Type: texture.Uint32}
	oneFloat = texture.Format{Order: texture.R, Type: texture.Float32}
	rgba8    = texture.Format{Order: texture.RGBA, Type: texture.Unorm8}
)

// On a GPU without texture hardware, each case checks that its images are refused.
func imageCases() []Case {
	cases := []Case{
		{"image/raw-bytes", func(t *tester) {
			for _, g := range []tiling.Geometry{tiling.Image1D, tiling.Image2D, tiling.Array1D, tiling.Array2D, tiling.Buffer} {
				rawBytes(t, hip.ArrayConfig{Geometry: g})
			}
		}},
		{"image/raw-bytes-linear", func(t *tester) {
			if t.agent().GPU().Target/100 != 1001 { // whose descriptors have no pitch
				rawBytes(t, hip.ArrayConfig{Geometry: tiling.Image2D, Linear: true, RowPitch: 2560})
			}
			rawBytes(t, hip.ArrayConfig{Geometry: tiling.Image3D, Linear: true})
		}},
		{"image/raw-bytes-3d", func(t *tester) { rawBytes(t, hip.ArrayConfig{Geometry: tiling.Image3D}) }},
		{"image/raw-bytes-3d-swizzled", func(t *tester) { rawBytes(t, hip.ArrayConfig{Geometry: tiling.Image3D, Swizzle3D: true}) }},
		{"image/regions", func(t *tester) { regions(t, false); regions(t, true) }},
		{"image/channel-orders", channelOrders},
		{"image/filters-and-address-modes", filters},
		{"image/atomics", imageAtomics},
	}
	for i, c := range cases {
		cases[i].body = func(t *tester) {
			if t.agent().ImageCapability(rgba8, tiling.Image2D) != 0 {
				c.body(t)
				return
			}
			failsWith(errOf(hip.NewArray(t.gpu(), hip.ArrayConfig{Geometry: tiling.Image1D, Format: rgba8, Width: 1})), hip.ErrNotSupported)
			failsWith(errOf(t.agent().NewSampler(texture.Sampler{})), hip.ErrNotSupported)
		}
	}
	return cases
}

func (t *tester) imageKernel(name string) *hip.Kernel {
	return must(t.load(t.gpu(), "image").Kernel(name))
}

func arrayOf[T any](t *tester, config hip.ArrayConfig, texels []T) *hip.Array {
	a := must(hip.NewArray(t.gpu(), config))
	check(hip.WriteArray(t.ctx, t.stream(), a, texels))
	return a
}

func texelsOf(t *tester, a *hip.Array) []byte {
	texels := make([]byte, a.Layout().PackedSize())
	check(hip.ReadArray(t.ctx, t.stream(), texels, a))
	return texels
}

// rawBytes paints images of each element size by kernel, and compares all of their memory with the layout's.
func rawBytes(t *tester, config hip.ArrayConfig) {
	paint, limit := t.imageKernel("paint"), config.Geometry.MaxExtent()
	for _, f := range []struct {
		texture.Format
		channel int // its bytes
	}{
		{texture.Format{Order: texture.R, Type: texture.Uint8}, 1},
		{texture.Format{Order: texture.RG, Type: texture.Uint8}, 1},
		{oneWord, 4},
		{texture.Format{Order: texture.RGBA, Type: texture.Uint16}, 2},
		{texture.Format{Order: texture.RGBA, Type: texture.Uint32}, 4},
	} {
		config.Format, config.Width, config.Height, config.Slices = f.Format, 137, min(limit.Height, 35), min(limit.Slices, 5)
		a := must(hip.NewArray(t.gpu(), config))
		l, shift := a.Layout(), 32-8*f.channel
		check(hip.Fill(t.stream(), a.Bytes(), 0))
		check(t.stream().Launch(paint, hip.Shape{Grid: hip.Dim{X: 3, Y: l.Height, Z: l.Slices}, Block: hip.Dim{X: 64}},
			must(hip.NewSurface(a)), int32(l.Geometry), int32(l.Width), int32(shift)))

		var packed []byte
		for i := range int(l.Texels()) {
			for c := range l.ElemBytes / f.channel {
				packed = binary.LittleEndian.AppendUint32(packed, uint32(4*i+c+1)*2654435761>>shift)[:len(packed)+f.channel]
			}
		}
		what := fmt.Sprintf("a %v image of %v in mode %d", l.Geometry, f.Format, l.Mode)
		equalSlices("the texels of "+what, texelsOf(t, a), packed)
		want, got := make([]byte, l.Size), must(a.Bytes().Download(t.ctx, t.stream()))
		check(l.Tile(want, packed))
		if must(tiling.Lookup(t.agent().GPU().Target)).Assumed && l.Mode != tiling.Linear {
			sortBlocks(want, l)
			sortBlocks(got, l)
		}
		if !bytes.Equal(got, want) {
			equalSlices("the memory of "+what, got, want)
		}
		check(a.Close())
	}
}

// sortBlocks hides the order within blocks, for a chip on which that is not known.
func sortBlocks(memory []byte, l *tiling.Layout) {
	for block := range slices.Chunk(memory, int(l.Alignment)) {
		slices.Sort(block)
	}
}

func regions(t *tester, swizzle3D bool) {
	const side = 20
	s, config := t.stream(), hip.ArrayConfig{Geometry: tiling.Image3D, Format: oneWord, Width: side, Height: side, Slices: side, Swizzle3D: swizzle3D}
	want := counting(side * side * side)
	a := arrayOf(t, config, want)
	config.Geometry = tiling.Array2D
	other := arrayOf(t, config, want)
	box := func(x, y, z int) hip.Region {
		return hip.Region{Point: hip.Point{X: x, Y: y, Z: z}, Extent: tiling.Extent{Width: 7, Height: 5, Slices: 3}}
	}
	set := func(r hip.Region, value func(x, y, z int) int) {
		for i := range int(r.Texels()) {
			x, y, z := i%r.Width, i/r.Width%r.Height, i/r.Width/r.Height
			want[((r.Z+z)*side+r.Y+y)*side+r.X+x] = uint32(value(x, y, z))
		}
	}

	rows := hip.Window[uint32]{Buffer: upload(t, counting(1000)), Pitch: 11, Rows: 9, X: 2, Y: 1}
	check(s.Do(hip.CopyToArrayOp(a, box(1, 2, 3), rows)))
	set(box(1, 2, 3), func(x, y, z int) int { return (z*9+y+1)*11 + x + 2 })
	check(s.Do(hip.CopyArrayOp(a, box(13, 15, 17).Point, other, box(4, 0, 6))))
	set(box(13, 15, 17), func(x, y, z int) int { return ((z+6)*side+y)*side + x + 4 })
	check(s.Do(hip.ClearArrayOp(a, box(0, 14, 9), texture.IntColor(77, 0, 0, 0))))
	set(box(0, 14, 9), func(_, _, _ int) int { return 77 })
	got := make([]uint32, len(want))
	check(hip.ReadArray(t.ctx, s, got, a))
	equalSlices("the image", got, want)

	check(s.Do(hip.CopyFromArrayOp(rows, a, box(0, 14, 9))))
	holds(t, rows.Buffer.Slice(12, 21), 12, 77, 77, 77, 77, 77, 77, 77, 20)
	failsWith(s.Do(hip.ClearArrayOp(a, box(14, 0, 0), texture.IntColor(0, 0, 0, 0))), hip.ErrInvalid)
}

// samples reads an array at some places.
func samples(t *tester, kernel *hip.Kernel, a *hip.Array, s texture.Sampler, places ...[4]float32) [][4]float32 {
	buffer := upload(t, places)
	check(t.stream().Launch(kernel, hip.Cover(len(places), 1), must(hip.NewTexture(a, s)), int32(a.Layout().Geometry), buffer))
	return must(buffer.Download(t.ctx, t.stream()))
}

// channelOrders clears a texel of each order, and checks its bytes and what a kernel reads.
func channelOrders(t *tester) {
	const r, g, b, alpha = 0.2, 0.4, 0.6, 0.8
	kernel := t.imageKernel("sample")
	for _, c := range []struct {
		order texture.Order
		typ   texture.Type
		bytes []byte
		read  [4]float32
	}{
		{texture.A, texture.Unorm8, []byte{204}, [4]float32{0, 0, 0, alpha}},
		{texture.RA, texture.Unorm8, []byte{51, 204}, [4]float32{r, 0, 0, alpha}},
		{texture.BGRA, texture.Unorm8, []byte{153, 102, 51, 204}, [4]float32{r, g, b, alpha}},
		{texture.ARGB, texture.Snorm8, []byte{102, 25, 51, 76}, [4]float32{r, g, b, alpha}},
		{texture.SRGBA, texture.Unorm8, []byte{124, 170, 203, 204}, [4]float32{r, g, b, alpha}},
		{texture.Intensity, texture.Unorm16, []byte{51, 51}, [4]float32{r, r, r, r}},
		{texture.Luminance, texture.Unorm8, []byte{51}, [4]float32{r, r, r, 1}},
		{texture.RGB, texture.Unorm565, []byte{0x33, 0x33}, [4]float32{6. / 31, 25. / 63, 19. / 31, 1}},
		{texture.RGB, texture.Unorm555, []byte{0x93, 0x19}, [4]float32{6. / 31, 12. / 31, 19. / 31, 1}},
		{texture.RGB, texture.Unorm101010, []byte{0x66, 0x66, 0xD6, 0x0C}, [4]float32{r, g, b, 1}},
	} {
		for _, geometry := range []tiling.Geometry{tiling.Image1D, tiling.Buffer} {
			f := texture.Format{Order: c.order, Type: c.typ}
			if t.agent().ImageCapability(f, geometry) == 0 && geometry == tiling.Buffer {
				continue
			}
			a := must(hip.NewArray(t.gpu(), hip.ArrayConfig{Geometry: geometry, Format: f, Width: 1}))
			check(t.stream().Do(hip.ClearArrayOp(a, a.Whole(), texture.FloatColor(r, g, b, alpha))))
			equalSlices(f.String(), texelsOf(t, a), c.bytes)
			got := samples(t, kernel, a, texture.Sampler{}, [4]float32{})[0]
			expect(slices.EqualFunc(got[:], c.read[:], func(x, y float32) bool { return math.Abs(float64(x-y)) < 0.005 }),
				"%v reads as %v, not %v", f, got, c.read)
		}
	}
}

// filters samples at places where every weight is exact.
func filters(t *tester) {
	kernel := t.imageKernel("sample")
	red := func(a *hip.Array, s texture.Sampler, places ...[4]float32) []float32 {
		got := samples(t, kernel, a, s, places...)
		return table(len(got), func(i int) float32 { return got[i][0] })
	}
	line := arrayOf(t, hip.ArrayConfig{Geometry: tiling.Image1D, Format: oneFloat, Width: 4}, []float32{4, 8, 16, 32})
	places := [][4]float32{{-1.25 / 4}, {0}, {1.75 / 4}, {5.25 / 4}}
	for mode, want := range [...][2][]float32{
		texture.ClampToEdge:   {{4, 4, 8, 32}, {4, 4, 10, 32}},
		texture.ClampToBorder: {{0, 4, 8, 0}, {0, 2, 10, 0}},
		texture.Repeat:        {{16, 4, 8, 8}, {20, 18, 10, 7}},
		texture.Mirror:        {{8, 4, 8, 16}, {7, 4, 10, 20}},
	} {
		for filter, want := range want {
			s := texture.Sampler{Address: [3]texture.AddressMode{texture.AddressMode(mode)}, Filter: texture.Filter(filter), Normalized: true}
			equalSlices(fmt.Sprintf("the samples with %+v", s), red(line, s, places...), want)
		}
	}
	ramp := table(4*4*4, func(i int) float32 { return float32(i) })
	for _, c := range []struct {
		config hip.ArrayConfig
		want   float32
	}{
		{hip.ArrayConfig{Geometry: tiling.Image3D}, 0.75 + 4*1.5 + 16*2.25},
		{hip.ArrayConfig{Geometry: tiling.Image3D, Swizzle3D: true}, 0.75 + 4*1.5 + 16*2.25},
		{hip.ArrayConfig{Geometry: tiling.Array2D}, 0.75 + 4*1.5 + 16*2},
	} {
		c.config.Format, c.config.Width, c.config.Height, c.config.Slices = oneFloat, 4, 4, 4
		got := red(arrayOf(t, c.config, ramp), texture.Sampler{Filter: texture.Linear}, [4]float32{1.25, 2, 2.75})
		equal(fmt.Sprintf("the sample of %+v", c.config), got[0], c.want)
	}
}

func imageAtomics(t *tester) {
	const texels, each = 16, 32
	a := arrayOf(t, hip.ArrayConfig{Geometry: tiling.Image2D, Format: oneWord, Width: 4, Height: 4}, make([]uint32, texels))
	tickets := must(hip.Alloc[uint32](t.gpu(), texels*each))
	check(t.stream().Launch(t.imageKernel("count"), hip.Cover(tickets.Len(), 64), must(hip.NewSurface(a)), tickets))
	got := must(tickets.Download(t.ctx, t.stream()))
	slices.Sort(got)
	equalSlices("the sorted tickets", got, table(len(got), func(i int) uint32 { return uint32(i / texels) }))
	equalSlices("the counts", texelsOf(t, a), bytes.Repeat([]byte{each, 0, 0, 0}, texels))
}
