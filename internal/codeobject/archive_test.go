package codeobject

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
)

type member struct {
	bundle, target string
	code           []byte
}

type fields = map[string]any

// archiveOf lays members out as rocm-kpack does. The changes replace fields of the table of contents.
func archiveOf(tb testing.TB, scheme string, changes fields, members ...member) []byte {
	const start = 64
	le := binary.LittleEndian
	var body []byte
	var blobs []fields
	if scheme == "zstd-per-kernel" {
		body = le.AppendUint32(nil, uint32(len(members)))
	}
	bundles := map[string]fields{}
	for i, m := range members {
		if bundles[m.bundle] == nil {
			bundles[m.bundle] = fields{}
		}
		bundles[m.bundle][m.target] = fields{"type": "hsaco", "ordinal": i, "original_size": len(m.code)}
		if scheme == "zstd-per-kernel" {
			m.code = zstd.EncodeTo(nil, m.code)
			body = le.AppendUint32(body, uint32(len(m.code)))
		}
		blobs = append(blobs, fields{"offset": start + len(body), "size": len(m.code)})
		body = append(body, m.code...)
	}
	toc := fields{"format_version": 1, "group_name": "demo", "toc": bundles, "compression_scheme": scheme}
	if scheme == "none" {
		toc["blobs"] = blobs
	} else {
		toc["zstd_offset"], toc["zstd_size"] = start, len(body)
	}
	maps.Copy(toc, changes)
	packed, err := msgpack.Marshal(toc)
	require.NoError(tb, err)
	header := le.AppendUint64([]byte("KPAK\x01\x00\x00\x00"), uint64(start+len(body)))
	return slices.Concat(header, make([]byte, start-len(header)), body, packed)
}

var schemes = []string{"none", "zstd-per-kernel"}

func codeFor(tb testing.TB, device string) []byte {
	objects, err := load(fixture(tb, "plain.hipfb"), device)
	require.NoError(tb, err)
	return objects[0].Bytes()
}

func describe(objects []*Object) (list []string) {
	for _, o := range objects {
		list = append(list, fmt.Sprint(o.Target, " v", o.Version))
	}
	return list
}

func TestArchiveGivesEachBundlesBestCodeInOrder(t *testing.T) {
	for _, scheme := range schemes {
		data := archiveOf(t, scheme, nil,
			member{"a.so#10", "gfx90a", fixture(t, "v5.co")},
			member{"a.so#10", "gfx90a:xnack+", codeFor(t, "gfx90a:xnack+")},
			member{"a.so#10", "amdgcnspirv", []byte("other")},
			member{"a.so#9", "gfx90a", fixture(t, "v4.co")},
			member{"b.so", "gfx1100", codeFor(t, "gfx1100")})
		for device, want := range map[string][]string{
			"gfx90a:xnack-": {"gfx90a v4", "gfx90a v5"},
			"gfx90a:xnack+": {"gfx90a v4", "gfx90a:xnack+ v6"},
			"gfx1100":       {"gfx1100 v6"},
		} {
			objects, err := load(data, device)
			require.NoError(t, err)
			assert.Equal(t, want, describe(objects))
		}
		for size := 0; size < len(data); size += 1 + min(size, len(data)-size)/16 {
			_, err := load(data[:size], "gfx90a")
			require.ErrorIs(t, err, ErrFormat, "cut to %d", size)
		}
	}
}

func TestDamageToAnArchiveIsNamed(t *testing.T) {
	listing := func(target string, ordinal, size int) fields {
		item := fields{target: fields{"ordinal": ordinal, "original_size": size}}
		return fields{"toc": fields{"a#0": item, "a#1": item}}
	}
	for want, changes := range map[string]fields{
		`compression is "lz4"`:           {"compression_scheme": "lz4"},
		"table of contents is damaged":   {"toc": "text"},
		"compressed code needs":          {"zstd_size": 100},
		"lists code object 1, but has 1": listing("gfx90a", 1, 100),
		"shorter than it says":           listing("gfx90a", 0, 1<<20),
		"limit of 2 GiB":                 listing("gfx90a", 0, 1<<30),
	} {
		_, err := load(archiveOf(t, "zstd-per-kernel", changes, member{"a#0", "gfx90a", fixture(t, "v5.co")}), "gfx90a")
		require.ErrorIs(t, err, ErrFormat, want)
		assert.ErrorContains(t, err, want)
	}
	data := archiveOf(t, "none", nil, member{"a#0", "gfx1100", fixture(t, "v5.co")})
	_, err := load(data, "gfx1100")
	require.ErrorContains(t, err, "labelled gfx1100 is for gfx90a")
	data[4] = 2
	_, err = load(data, "gfx1100")
	assert.ErrorContains(t, err, "version 2")
}

func TestALibraryFindsItsArchives(t *testing.T) {
	t.Setenv("ROCM_KPACK_PATH", "")
	t.Setenv("ROCM_KPACK_PATH_PREFIX", "")
	root := t.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, data, 0o600))
		return path
	}
	library := write("rocm[7]/lib/split.so", fixture(t, "split.elf"))
	expect := func(path, device string, want ...string) {
		t.Helper()
		data, err := ReadFile(path)
		require.NoError(t, err)
		objects, err := load(data, device)
		require.NoError(t, err)
		assert.Equal(t, want, describe(objects))
	}

	_, err := Open(fixture(t, "split.elf"))
	require.ErrorContains(t, err, "demo_@GFXARCH@.kpack")
	_, err = ReadFile(library)
	require.ErrorIs(t, err, ErrNoTarget)
	require.ErrorContains(t, err, "demo_@GFXARCH@.kpack")

	write("rocm[7]/.kpack/demo_gfx1100.kpack", archiveOf(t, "none", nil, member{"lib/other.so#0", "gfx1100", codeFor(t, "gfx1100")}))
	_, err = ReadFile(library)
	require.ErrorContains(t, err, `no code for "lib/split.so"`)

	write("rocm[7]/.kpack/demo_gfx90a.kpack", archiveOf(t, "zstd-per-kernel", nil,
		member{"lib/split.so#0", "gfx90a", fixture(t, "v4.co")},
		member{"lib/split.so#1", "gfx90a", fixture(t, "v5.co")},
		member{"lib/split.so.1#0", "gfx90a", fixture(t, "v6.co")}))
	write("rocm[7]/.kpack/demo_gfx11-generic.kpack", archiveOf(t, "none", nil, member{"lib/split.so#0", "gfx11-generic", codeFor(t, "gfx1151")}))
	expect(library, "gfx90a", "gfx90a v4", "gfx90a v5")
	expect(library, "gfx1100", "gfx11-generic v6")
	if link := filepath.Join(root, "link.so"); os.Symlink(library, link) == nil { // Windows may forbid it
		expect(link, "gfx90a", "gfx90a v4", "gfx90a v5")
	}

	newer := write("newer.kpack", archiveOf(t, "none", nil, member{"lib/split.so#0", "gfx90a", fixture(t, "v6.co")}))
	t.Setenv("ROCM_KPACK_PATH_PREFIX", newer)
	expect(library, "gfx90a", "gfx90a v6", "gfx90a v5")
	t.Setenv("ROCM_KPACK_PATH", newer)
	expect(library, "gfx90a", "gfx90a v6")

	t.Setenv("ROCM_KPACK_PATH", write("damaged.kpack", []byte("KPAK")))
	_, err = ReadFile(library)
	require.ErrorIs(t, err, ErrFormat)
	assert.ErrorContains(t, err, "damaged.kpack")
}

// FuzzArchive also checks that a copy of an archive has the same code.
func FuzzArchive(f *testing.F) {
	for _, scheme := range schemes {
		f.Add(archiveOf(f, scheme, nil, member{"a#0", "gfx90a", []byte("code")}, member{"a#1", "gfx1100", []byte("more")}))
		f.Add(archiveOf(f, scheme, nil, member{"a#0", "gfx90a", fixture(f, "v4.co")}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := readArchive(data)
		if err != nil {
			require.ErrorIs(t, err, ErrFormat)
			return
		}
		objects, err := load(data, "gfx90a")
		w := archiveWriter{bundles: map[string]map[string]archived{}}
		for name, entries := range a {
			for _, e := range entries {
				require.NoError(t, w.add(name, e))
			}
		}
		copied, writeErr := w.bytes()
		require.NoError(t, writeErr)
		again, errAgain := load(copied, "gfx90a")
		assert.Equal(t, err == nil, errAgain == nil)
		assert.Equal(t, describe(objects), describe(again))
	})
}

func FuzzReference(f *testing.F) {
	file, err := openELF(fixture(f, "split.elf"))
	require.NoError(f, err)
	raw, err := file.named(".rocm_kpack_ref")
	require.NoError(f, err)
	f.Add(raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		if ref, err := parseReference(raw); err != nil {
			assert.ErrorIs(t, err, ErrFormat)
		} else {
			assert.NotEmpty(t, ref.Paths)
		}
	})
}
