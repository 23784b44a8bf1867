package tiling_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

var targets = []hw.Target{90006, 100300, 110000, 120001}

func chipOf(tb testing.TB, target hw.Target) tiling.Chip {
	tb.Helper()
	chip, err := tiling.Lookup(target)
	require.NoError(tb, err)
	return chip
}

// A record is a row of a CSV file, by column.
type record map[string]string

func (r record) number(column string) int {
	n, err := strconv.Atoi(r[column])
	if err != nil {
		panic(err)
	}
	return n
}

func (r record) extent(width, height, slices string) tiling.Extent {
	return tiling.Extent{Width: r.number(width), Height: r.number(height), Slices: r.number(slices)}
}

func readVectors(t *testing.T, target hw.Target, kind string) []record {
	t.Helper()
	text, err := os.ReadFile(testenv.Data(t, fmt.Sprintf("swizzle/%v_%s.csv", target, kind)))
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	require.Greater(t, len(rows), 100)
	records := make([]record, len(rows)-1)
	for i := range records {
		records[i] = record{}
		for j, column := range rows[0] {
			records[i][column] = rows[i+1][j]
		}
	}
	return records
}

// layOut returns nil for a surface that has no texels to compare.
func layOut(t *testing.T, chip tiling.Chip, r record) *tiling.Layout {
	t.Helper()
	var geometry tiling.Geometry
	for ; geometry.String() != r["geometry"]; geometry++ {
		require.Less(t, geometry, tiling.Buffer, r["geometry"])
	}
	spec := tiling.Spec{
		Geometry: geometry, ElemBytes: r.number("elem_bytes"), Extent: r.extent("width", "height", "slices"),
		Linear: r["layout"] == "linear", RowPitch: r.number("row_pitch_in"), Swizzle3D: r["swizzle3d"] == "1",
	}
	l, err := chip.Layout(spec)
	forced := r["layout"] == "forced"
	if chip.Target == 110000 && geometry == tiling.Image3D && spec.Linear {
		// ROCr refuses or tiles these. We give what was asked for, and check ROCr's tiled layout too.
		require.NoError(t, err)
		require.Equal(t, tiling.Linear, l.Mode)
		if r["mode_name"] == "ERROR" {
			return nil
		}
		forced = true
	}
	if forced {
		l, err = chip.LayoutIn(tiling.Mode(r.number("mode")), spec)
	}
	if r["mode_name"] == "ERROR" {
		require.ErrorIs(t, err, hw.ErrInvalid, "%v", r)
		return nil
	}
	require.NoError(t, err, "%v", r)
	return l
}

func TestAddressLibraryVectors(t *testing.T) {
	for _, target := range targets {
		t.Run(target.String(), func(t *testing.T) {
			chip, layouts := chipOf(t, target), map[string]*tiling.Layout{}
			for _, r := range readVectors(t, target, "surfaces") {
				l := layOut(t, chip, r)
				if l == nil {
					continue
				}
				layouts[r["id"]] = l
				padded := r.extent("pitch", "padded_height", "padded_slices")
				if l.Mode == tiling.Linear {
					padded.Width = r.number("row_stride") / l.ElemBytes // on gfx1201 the library misreports it
				}
				assert.Equal(t, r["mode_name"], chip.ModeName(l.Mode), "%v", r)
				assert.Equal(t, []tiling.Extent{padded, r.extent("block_w", "block_h", "block_d")},
					[]tiling.Extent{l.Padded, l.Block}, "%v", r)
				assert.Equal(t,
					[]int{r.number("mode"), r.number("slice_size"), r.number("size"), r.number("alignment"), r.number("row_stride")},
					[]int{int(l.Mode), int(l.SliceSize), int(l.Size), int(l.Alignment), l.RowStride()}, "%v", r)
			}
			for _, r := range readVectors(t, target, "texels") {
				require.EqualValues(t, r.number("offset"), layouts[r["surface"]].Offset(r.number("x"), r.number("y"), r.number("z")), "%v", r)
			}
		})
	}
}

// randomLayouts calls f with images of every geometry and element size, in every mode that they can have.
func randomLayouts(t *testing.T, f func(*tiling.Layout)) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for _, target := range append(slices.Clip(targets), 100100) {
		chip := chipOf(t, target)
		for _, mode := range chip.Modes() {
			tried := 0
			for geometry := range tiling.Buffer + 1 {
				for elem := 1; elem <= tiling.MaxElemBytes; elem *= 2 {
					limit, side := geometry.MaxExtent(), 600/(1+elem/2)
					extent := tiling.Extent{Width: 1 + random.IntN(side), Height: 1 + random.IntN(min(limit.Height, side))}
					extent.Slices = 1 + random.IntN(min(limit.Slices, 9, 1+200_000/(extent.Width*extent.Height)))
					if l, err := chip.LayoutIn(mode, tiling.Spec{Geometry: geometry, ElemBytes: elem, Extent: extent}); err == nil {
						f(l)
						tried++
					} else {
						require.ErrorIs(t, err, hw.ErrNotSupported)
					}
				}
			}
			require.GreaterOrEqual(t, tried, 5)
		}
	}
}

func eachTexel(e tiling.Extent, f func(x, y, z int)) {
	for z := range e.Slices {
		for y := range e.Height {
			for x := range e.Width {
				f(x, y, z)
			}
		}
	}
}

func TestTexelsAreDisjointAndInside(t *testing.T) {
	randomLayouts(t, func(l *tiling.Layout) {
		elem := uint64(l.ElemBytes)
		taken := make([]bool, l.Size/elem)
		eachTexel(l.Padded, func(x, y, z int) {
			at := l.Offset(x, y, z)
			if at%elem != 0 || at+elem > l.Size || taken[at/elem] {
				t.Fatalf("%+v in mode %d: texel %d,%d,%d is at %d", l.Spec, l.Mode, x, y, z, at)
			}
			taken[at/elem] = true
		})
	})
}

func TestTileAgreesWithOffset(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	randomLayouts(t, func(l *tiling.Layout) {
		packed, want := make([]byte, l.PackedSize()), make([]byte, l.Size)
		_, _ = source.Read(packed)
		rest := packed
		eachTexel(l.Extent, func(x, y, z int) { rest = rest[copy(want[l.Offset(x, y, z):], rest[:l.ElemBytes]):] })

		tiled, back := make([]byte, l.Size), make([]byte, len(packed))
		require.NoError(t, l.Tile(tiled, packed))
		require.True(t, bytes.Equal(want, tiled), "%+v in mode %d", l.Spec, l.Mode)
		require.NoError(t, l.Untile(back, tiled))
		require.True(t, bytes.Equal(packed, back), "%+v in mode %d", l.Spec, l.Mode)
		require.ErrorIs(t, l.Tile(tiled[1:], packed), hw.ErrInvalid)
		require.ErrorIs(t, l.Untile(packed[1:], tiled), hw.ErrInvalid)
	})
}

func TestErrorsNameTheLimit(t *testing.T) {
	for want, change := range map[string]func(*tiling.Spec){
		"width of a 2D image must be from 1 to 16384, not 0":      func(s *tiling.Spec) { s.Width = 0 },
		"height of a 2D image must be from 1 to 16384, not 16385": func(s *tiling.Spec) { s.Height = 16385 },
		"slices of a 2D image must be 1, not 2":                   func(s *tiling.Spec) { s.Slices = 2 },
		"from 1 to 8192, not -1":                                  func(s *tiling.Spec) { s.Geometry, s.Slices = tiling.Image3D, -1 },
		"1, 2, 4, 8 or 16 bytes, not 12":                          func(s *tiling.Spec) { s.ElemBytes = 12 },
		"Geometry(9) is not":                                      func(s *tiling.Spec) { s.Geometry = 9 },
		"only a linear image":                                     func(s *tiling.Spec) { s.Linear, s.RowPitch = false, 512 },
		"less than the 400 bytes":                                 func(s *tiling.Spec) { s.RowPitch = 256 },
		"not a multiple of 256":                                   func(s *tiling.Spec) { s.RowPitch = 640 },
		"above the limit of 65536":                                func(s *tiling.Spec) { s.RowPitch = 1 << 17 },
		"must be 512":                                             func(s *tiling.Spec) { s.Geometry, s.RowPitch = tiling.Array2D, 768 },
	} {
		spec := tiling.Spec{Geometry: tiling.Image2D, ElemBytes: 4, Extent: tiling.Extent{Width: 100, Height: 100, Slices: 1}, Linear: true}
		change(&spec)
		_, err := chipOf(t, 110000).Layout(spec)
		require.ErrorIs(t, err, hw.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestLookup(t *testing.T) {
	for _, target := range []hw.Target{90402, 90500, 80003} {
		_, err := tiling.Lookup(target)
		require.ErrorIs(t, err, hw.ErrNotSupported)
		require.ErrorContains(t, err, target.String())
	}
	for _, target := range targets {
		assert.False(t, chipOf(t, target).Assumed)
	}
	assert.True(t, chipOf(t, 90010).Assumed)
}

// BenchmarkTile reports the speed of each direction as a fraction of copy's.
func BenchmarkTile(b *testing.B) {
	for _, target := range targets {
		l, err := chipOf(b, target).Layout(tiling.Spec{Geometry: tiling.Image2D, ElemBytes: 4, Extent: tiling.Extent{Width: 4096, Height: 4096, Slices: 1}})
		require.NoError(b, err)
		b.Run(target.String(), func(b *testing.B) {
			packed, tiled := bytes.Repeat([]byte{1}, int(l.PackedSize())), bytes.Repeat([]byte{2}, int(l.Size))
			steps := []func(){func() { copy(tiled, packed) }, func() { _ = l.Tile(tiled, packed) }, func() { _ = l.Untile(packed, tiled) }}
			best := make([]float64, len(steps))
			for b.Loop() {
				for i, step := range steps {
					start := b.Elapsed()
					step()
					best[i] = max(best[i], 1/(b.Elapsed()-start).Seconds())
				}
			}
			b.ReportMetric(best[0]*float64(l.Size)/1e9, "copy-GB/s")
			b.ReportMetric(best[1]/best[0], "tile/copy")
			b.ReportMetric(best[2]/best[0], "untile/copy")
		})
	}
}

func Example() {
	chip, _ := tiling.Lookup(110000)
	l, _ := chip.Layout(tiling.Spec{Geometry: tiling.Image2D, ElemBytes: 4, Extent: tiling.Extent{Width: 640, Height: 480, Slices: 1}})
	fmt.Println(chip.ModeName(l.Mode), l.Size, l.Offset(1, 1, 0))
	// Output: 256KB_R_X 1572864 12
}
