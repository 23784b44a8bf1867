package interp_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/hw/texture"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
	"github.com/pumice-gpu/pumice/internal/isa"
)

var (
	rgbaFloats = texture.Format{Order: texture.RGBA, Type: texture.Float32}
	oneWord    = texture.Format{Order: texture.R, Type: texture.Uint32}
	bilinear   = texture.Sampler{Filter: texture.Linear}
)

// bindImage describes a 4x4 image, with two slices if it can have them, in s[0:7], and a sampler in s[8:11].
// Channel c of texel x,y,z holds 1000c + 100z + 10y + x.
func bindImage(t testing.TB, m *wavetest.Machine, g tiling.Geometry, f texture.Format, s texture.Sampler) *tiling.Layout {
	chip, err := tiling.Lookup(m.Env.Target.Number)
	require.NoError(t, err)
	limit := g.MaxExtent()
	l, err := chip.Layout(tiling.Spec{
		Geometry: g, ElemBytes: f.Bytes(), Extent: tiling.Extent{Width: 4, Height: min(limit.Height, 4), Slices: min(limit.Slices, 2)},
		Linear: g == tiling.Image3D,
	})
	require.NoError(t, err)
	image, err := imagedesc.NewImage(chip, wavetest.MemoryAddr, l, f)
	require.NoError(t, err)
	sampler, err := imagedesc.NewSampler(chip.Target, s)
	require.NoError(t, err)
	copy(m.SGPR[:], slices.Concat(image.Descriptor[:], sampler[:]))
	for i := range int(l.Texels()) * f.Bytes() / 4 {
		n, c := i/(f.Bytes()/4), i%(f.Bytes()/4)
		x, y, z := n%4, n/4%l.Height, n/4/l.Height
		v := uint32(1000*c + 100*z + 10*y + x)
		if f.Type == texture.Float32 {
			v = math.Float32bits(float32(v))
		}
		binary.LittleEndian.PutUint32(m.Memory[l.Offset(x, y, z)+uint64(4*c):], v)
	}
	return l
}

func floats(values ...float32) (bits []uint32) {
	for _, v := range values {
		bits = append(bits, math.Float32bits(v))
	}
	return bits
}

// An imageCase is one instruction, whose address is in v0 and up and whose data is in v8 and up.
type imageCase struct {
	gpu, code string
	geometry  tiling.Geometry
	format    texture.Format // RGBA floats if zero
	sampler   texture.Sampler
	flip      map[int]uint32 // bits of the descriptors

	address, data []uint32
	want          []uint32 // in v8 and up
	stored        []uint32 // in texel 1,2,0
	fault         string
}

func imageCases() []imageCase {
	const (
		d2     = " dim:SQ_RSRC_IMG_2D"
		sample = "image_sample_lz v8, v[0:1], s[0:7], s[8:11] dmask:0x1" + d2
		load   = "image_load v8, v[0:1], s[0:7] dmask:0x1" + d2
	)
	edges := func(mode texture.AddressMode, b texture.Border) texture.Sampler {
		return texture.Sampler{Filter: texture.Linear, Address: [3]texture.AddressMode{mode, mode}, Border: b}
	}
	flat, nan := tiling.Image2D, float32(math.NaN())
	return []imageCase{
		{gpu: "gfx906", code: "image_load v[8:9], v0, s[0:7] dmask:0xa unorm da", geometry: tiling.Array2D, address: []uint32{3, 2, 1}, want: floats(1123, 3123)},
		{gpu: "gfx906", code: "image_load v8, v0, s[0:7] dmask:0x1 unorm", geometry: tiling.Array2D, address: []uint32{3, 2, 1}, want: floats(23)},
		{gpu: "gfx906", code: "image_sample_b v8, v[0:1], s[0:7], s[8:11] dmask:0x1", geometry: tiling.Image3D, sampler: bilinear, address: floats(9, 1, 1, 1), want: floats(55.5)},
		{gpu: "gfx906", code: "image_get_resinfo v[8:11], v0, s[0:7] dmask:0xf da", geometry: tiling.Array2D, address: []uint32{0}, want: []uint32{4, 4, 2, 1}},
		{gpu: "gfx1100", code: "image_get_resinfo v[8:9], v0, s[0:7] dmask:0x9" + d2, geometry: flat, address: []uint32{1}, want: []uint32{0, 1}},
		{gpu: "gfx1030", code: "image_load v[8:9], v0, s[0:7] dmask:0x7" + d2 + " a16 d16", geometry: flat, address: []uint32{2<<16 | 1}, want: []uint32{0x63FA_4D40, 0x67E5}},
		{gpu: "gfx1030", code: "image_load v[8:9], [v3, v1], s[0:7] dmask:0x1" + d2 + " tfe", geometry: flat, address: []uint32{9, 1, 9, 2}, data: []uint32{7, 7}, want: floats(12, 0)},
		{gpu: "gfx1100", code: load, geometry: flat, address: []uint32{4, 0}, data: []uint32{7}, want: floats(0)},
		{gpu: "gfx1100", code: "image_load_mip v8, v[0:2], s[0:7] dmask:0x1" + d2, geometry: flat, address: []uint32{1, 1, 1}, data: []uint32{7}, want: floats(0)},
		{gpu: "gfx1100", code: load, geometry: flat, flip: map[int]uint32{3: 9 << 28}, address: []uint32{1, 1}, data: []uint32{7}, want: floats(0)},
		{gpu: "gfx1100", code: "image_load v8, v[0:1], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_1D_ARRAY", geometry: tiling.Array1D, flip: map[int]uint32{4: 1 << 16}, address: []uint32{2, 0}, want: floats(102)},
		{gpu: "gfx1100", code: "image_load v8, v[0:2], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_CUBE", geometry: tiling.Array2D, address: []uint32{3, 2, 1}, want: floats(123)},
		{gpu: "gfx1030", code: "image_store v8, v[0:2], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_CUBE", geometry: flat, address: []uint32{1, 2, 0}, data: floats(5), stored: floats(5)},
		{gpu: "gfx1100", code: "image_load v8, v[0:2], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D_ARRAY", geometry: tiling.Array1D, address: []uint32{3, 0, 1}, want: floats(103)},

		// Weights have eight bits, and coordinates round to them.
		{gpu: "gfx1100", code: sample, geometry: flat, sampler: bilinear, address: floats(0.6, 0.5), want: floats(26. / 256)},
		{gpu: "gfx1100", code: sample, geometry: flat, address: floats(0.999, 0), want: floats(1)},
		{gpu: "gfx1100", code: sample, geometry: flat, flip: map[int]uint32{8: 1 << 27}, address: floats(0.999, 0), want: floats(0)},
		{gpu: "gfx1100", code: sample, geometry: flat, sampler: bilinear, address: floats(float32(math.Inf(1)), nan), want: floats(3)},
		{gpu: "gfx1100", code: sample + " unorm", geometry: flat, sampler: texture.Sampler{Normalized: true}, address: floats(2, 1), want: floats(12)},
		{gpu: "gfx1100", code: sample, geometry: flat, sampler: edges(texture.ClampToHalfBorder, texture.TransparentBlack), address: floats(9, 1.5), want: floats(6.5)},
		{gpu: "gfx1100", code: sample, geometry: flat, sampler: edges(texture.MirrorOnceToEdge, 0), address: floats(-1.5, -9), want: floats(31)},
		{gpu: "gfx1100", code: sample, geometry: flat, sampler: edges(texture.MirrorOnceToBorder, texture.OpaqueWhite), address: floats(-4, 0.5), want: floats(2)},
		{gpu: "gfx1201", code: "image_sample v[8:9], [v0, v1], s[0:7], s[8:11] dmask:0xc" + d2, geometry: flat, sampler: edges(texture.ClampToBorder, texture.OpaqueBlack), address: floats(9, 9), want: floats(0, 1)},
		{gpu: "gfx1201", code: "image_sample_d_o v8, [v0, v1, v2, v[3:6]], s[0:7], s[8:11] dmask:0x1" + d2, geometry: flat, address: append([]uint32{0x3F<<8 | 2}, floats(9, 9, 9, 9, 1, 3)...), want: floats(23)},
		{gpu: "gfx1201", code: "image_sample_l v8, [v0, v1], s[0:7], s[8:11] dmask:0x1" + d2 + " a16", geometry: flat, sampler: bilinear, address: []uint32{0x4000_3C00, 0}, want: floats(15.5)},
		{gpu: "gfx1030", code: "image_gather4_lz v[8:11], v[0:1], s[0:7], s[8:11] dmask:0x2" + d2, geometry: flat, address: floats(1.5, 2), want: floats(1021, 1022, 1012, 1011)},

		{gpu: "gfx1100", code: "image_store v[8:9], v[0:1], s[0:7] dmask:0x9" + d2, geometry: flat, address: []uint32{1, 2}, data: floats(5, 6), stored: floats(5, 0, 0, 6)},
		{gpu: "gfx1201", code: "image_store v[8:9], [v0, v1], s[0:7] dmask:0x3" + d2, geometry: flat, address: []uint32{1, 2}, data: floats(5, 6), stored: floats(5, 6, 5, 5)},
		{gpu: "gfx906", code: "image_store v[8:9], v0, s[0:7] dmask:0xf unorm d16", geometry: flat, address: []uint32{1, 2}, data: []uint32{0x4000_3C00, 0x3800_C200}, stored: floats(1, 2, -3, 0.5)},
		{gpu: "gfx1030", code: "image_atomic_cmpswap v[8:9], v[0:1], s[0:7] dmask:0x3" + d2 + " glc", geometry: flat, format: oneWord, address: []uint32{1, 2}, data: []uint32{5, 21}, want: []uint32{21, 21}, stored: []uint32{5}},
		{gpu: "gfx1201", code: "image_atomic_min_int v8, [v0, v1], s[0:7] dmask:0x1" + d2, geometry: flat, format: oneWord, address: []uint32{1, 2}, data: []uint32{1 << 31}, want: []uint32{1 << 31}, stored: []uint32{1 << 31}},
		{gpu: "gfx906", code: "image_atomic_add v[8:9], v0, s[0:7] dmask:0x3 unorm glc", geometry: flat, format: texture.Format{Order: texture.RG, Type: texture.Uint32}, address: []uint32{1, 2}, data: []uint32{math.MaxUint32, 0}, want: []uint32{21, 1021}, stored: []uint32{20, 1022}},

		{gpu: "gfx1100", code: load, geometry: flat, flip: map[int]uint32{3: 1 << 16}, fault: "mip chain"},
		{gpu: "gfx1100", code: load, geometry: flat, flip: map[int]uint32{6: 1 << 21}, fault: "compression"},
		{gpu: "gfx1100", code: load, geometry: flat, flip: map[int]uint32{3: 7 << 28}, fault: "multisampling"},
		{gpu: "gfx1100", code: load, geometry: flat, flip: map[int]uint32{3: 7 << 20}, fault: "swizzle mode 5"},
		{gpu: "gfx1100", code: load, geometry: flat, flip: map[int]uint32{0: 1 << 20}, fault: "unmapped memory"},
		{gpu: "gfx1100", code: "image_sample_lz v8, v[0:2], s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_CUBE", geometry: flat, fault: "cube map"},
		{gpu: "gfx1100", code: sample, geometry: flat, format: oneWord, sampler: bilinear, fault: "image of integers"},
		{gpu: "gfx1100", code: "image_atomic_add v8, v[0:1], s[0:7] dmask:0x1" + d2, geometry: flat, fault: "texels have 16"},
	}
}

func TestImageInstructions(t *testing.T) {
	cases, sources := imageCases(), map[string][]string{}
	for _, c := range cases {
		sources[c.gpu] = append(sources[c.gpu], c.code+"\ns_endpgm")
	}
	codes := map[string][][]byte{}
	for gpu, texts := range sources {
		codes[gpu] = wavetest.AssembleEach(t, isa.Lookup(gpu), 64, texts)
	}
	for _, c := range cases {
		const lane = 37
		m := wavetest.New(isa.Lookup(c.gpu), 64, codes[c.gpu][0])
		codes[c.gpu] = codes[c.gpu][1:]
		if c.format == (texture.Format{}) {
			c.format = rgbaFloats
		}
		l := bindImage(t, m, c.geometry, c.format, c.sampler)
		for register, bits := range c.flip {
			m.SGPR[register] ^= bits
		}
		m.SetPair(isa.EXEC, 1<<lane)
		for i, v := range c.address {
			m.Row(i)[lane] = v
		}
		for i, v := range c.data {
			m.Row(8 + i)[lane] = v
		}
		it := interp.New()
		stop := m.Finish(it)
		if c.fault != "" {
			require.Equal(t, wave.Faulted, stop, c.code)
			assert.ErrorContains(t, it.Fault(), c.fault)
			continue
		}
		require.Equal(t, wave.Ended, stop, "%s: %v", c.code, it.Fault())
		for i, want := range c.want {
			assert.Equal(t, []uint32{0, want}, m.Row(8 + i)[lane-1:lane+1], "v%d after %+v", 8+i, c)
		}
		for i, want := range c.stored {
			assert.Equal(t, want, binary.LittleEndian.Uint32(m.Memory[l.Offset(1, 2, 0)+uint64(4*i):]), "channel %d after %+v", i, c)
		}
	}
}

// runMalformed runs a random image instruction with damaged descriptors. It may fault, but must not panic, and
// it must write only where [interp.Locate] says.
func runMalformed(t testing.TB, it *interp.Interpreter, seed uint64) (ran bool) {
	r := rand.New(rand.NewPCG(seed, 7))
	target := isa.Lookup([]string{"gfx906", "gfx90a", "gfx1030", "gfx1100", "gfx1201"}[r.IntN(5)])
	prefix := uint32(0xF000_0000)
	if target.Gen == isa.RDNA4 {
		prefix = []uint32{0xD000_0000, 0xE400_0000}[r.IntN(2)]
	}
	words := []uint32{prefix | r.Uint32()&r.Uint32()>>6, r.Uint32() & 0x8000_3E3E, r.Uint32(), r.Uint32(), r.Uint32()}
	if target.Gen == isa.RDNA4 {
		words[1] = words[1]&0xFF | 8<<23*(prefix>>29&1)
	} else {
		words[1] |= 2<<21 | 2<<26
	}
	code, _ := binary.Append(nil, binary.LittleEndian, words)
	in, err := target.Decode(code, 64)
	if err != nil || in.Image == nil {
		return false
	}
	m := wavetest.New(target, 64, code)
	if interp.Check(&m.Env.Layout, &in) != nil {
		return false
	}
	bindImage(t, m, tiling.Geometry(r.IntN(5)), []texture.Format{rgbaFloats, oneWord}[r.IntN(2)], bilinear)
	for range r.IntN(6) {
		m.SGPR[r.IntN(12)] ^= r.Uint32() & r.Uint32() & r.Uint32() & r.Uint32()
	}
	for i := range m.VGPR[:256*64] {
		m.VGPR[i] = []uint32{r.Uint32N(5), r.Uint32N(3), r.Uint32(), 0x3F80_0000 + r.Uint32N(1<<24)}[i%4]
	}
	before := slices.Clone(m.Memory)
	var touches []interp.Touch
	interp.Locate(m.Wave, &in, func(touch interp.Touch) { touches = append(touches, touch) })
	stop := it.Step(m.Wave)
	for _, touch := range touches {
		if at := touch.Addr - wavetest.MemoryAddr; at < hw.Addr(len(before)) {
			copy(before[at:], m.Memory[at:][:touch.Size])
		}
	}
	require.True(t, slices.Equal(before, m.Memory), "seed %d: %v", seed, &in)
	return stop != wave.Faulted
}

func TestMalformedImages(t *testing.T) {
	it, ran := interp.New(), 0
	for seed := range uint64(4000) {
		if runMalformed(t, it, seed) {
			ran++
		}
	}
	assert.Greater(t, ran, 400)
}

func FuzzImages(f *testing.F) {
	f.Add(uint64(0))
	f.Fuzz(func(t *testing.T, seed uint64) { runMalformed(t, interp.New(), seed) })
}
