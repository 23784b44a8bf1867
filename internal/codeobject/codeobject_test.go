package codeobject

import (
	"bytes"
	"crypto/md5"
	"debug/elf"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

//go:generate sh testdata/generate

var containers = []string{"plain.hipfb", "compressed2.hipfb", "compressed3.hipfb", "host.elf"}

func fixture(tb testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(tb, err)
	return data
}

func load(data []byte, device string) ([]*Object, error) {
	id, err := ParseTargetID(device)
	if err != nil {
		return nil, err
	}
	file, err := Open(data)
	if err != nil {
		return nil, err
	}
	return file.Select(id)
}

func TestEachVersion(t *testing.T) {
	const base = 0x7f00_0000_0000
	for version := 4; version <= 6; version++ {
		object, err := Parse(fixture(t, fmt.Sprintf("v%d.co", version)))
		require.NoError(t, err)
		assert.Equal(t, version, object.Version)
		require.Len(t, object.Kernels, 1)
		k := object.Kernels[0]
		assert.EqualValues(t, 100, k.Descriptor.GroupSegmentSize)
		assert.Equal(t, []Arg{{Kind: "by_value", Size: 1}, {Kind: "by_value", Offset: 8, Size: 8}, {Kind: "global_buffer", Offset: 16, Size: 8}},
			slices.DeleteFunc(k.Args, func(a Arg) bool { return a.Hidden() }))

		offsets := map[string]uint64{}
		for _, s := range object.Symbols {
			offsets[s.Name] = s.Offset
		}
		image := object.Image(base)
		assert.Equal(t, base+offsets["table"]+8, binary.LittleEndian.Uint64(image[offsets["last"]:]))
		assert.GreaterOrEqual(t, object.Size, offsets["zeros"]+4000)
		assert.LessOrEqual(t, uint64(len(image)), offsets["zeros"])
	}
}

func TestBestMatch(t *testing.T) {
	for _, name := range containers {
		for device, want := range map[string]string{
			"gfx1100": "gfx1100", "GFX1151": "gfx11-generic", "gfx90a:sramecc+:xnack-": "gfx90a:xnack-", "gfx90a:xnack+": "gfx90a:xnack+",
		} {
			objects, err := load(fixture(t, name), device)
			require.NoError(t, err, name)
			assert.Len(t, objects, map[bool]int{false: 1, true: 2}[name == "host.elf"], name)
			assert.Equal(t, want, objects[0].Target.String(), name)
		}
		_, err := load(fixture(t, name), "gfx942")
		assert.ErrorIs(t, err, ErrNoTarget)
		assert.ErrorContains(t, err, "gfx1100")
	}
}

func TestTruncationIsRefused(t *testing.T) {
	for _, name := range append(containers, "v5.co") {
		data := fixture(t, name)
		for size := 0; size < len(data); size += 1 + size/16 {
			_, err := load(data[:size], "gfx90a")
			require.ErrorIs(t, err, ErrFormat, "%s cut to %d", name, size)
			require.NotContains(t, err.Error(), "\n")
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	for _, c := range []struct {
		name, want string
		at         int
		value      byte
	}{
		{"v5.co", "EM_X86_64", 18, byte(elf.EM_X86_64)},
		{"v5.co", "not linked", 16, byte(elf.ET_REL)},
		{"v5.co", "version 3", elf.EI_ABIVERSION, 1},
		{"v5.co", "64-bit", elf.EI_CLASS, 1},
		{"plain.hipfb", "limit", 30, 1},
		{"compressed3.hipfb", "limit of 2 GiB", 21, 1},
		{"compressed3.hipfb", "checksum", 24, 0},
	} {
		data := fixture(t, c.name)
		data[c.at] = c.value
		_, err := load(data, "gfx90a")
		assert.ErrorContains(t, err, c.want)
	}
}

// bundleOf makes a bundle from labels, each followed by its code.
func bundleOf(items ...string) []byte {
	le := binary.LittleEndian
	offset := len(bundleMagic) + 8
	for pair := range slices.Chunk(items, 2) {
		offset += 24 + len(pair[0])
	}
	header, body := le.AppendUint64([]byte(bundleMagic), uint64(len(items)/2)), ""
	for pair := range slices.Chunk(items, 2) {
		for _, field := range []int{offset + len(body), len(pair[1]), len(pair[0])} {
			header = le.AppendUint64(header, uint64(field))
		}
		header, body = append(header, pair[0]...), body+pair[1]
	}
	return append(header, body...)
}

func TestTheELFHeaderGivesAnEntrysTarget(t *testing.T) {
	code := string(fixture(t, "v6.co"))
	for _, label := range []string{
		"hipv4-amdgcn-amd-amdhsa--gfx90a", "hip-amdgcn-amd-amdhsa-gfx90a", "hipv4-amdgpu9.0a-amd-amdhsa--gfx90a",
		"hipv4-amdgpu9.0a-amd-amdhsa-unknown-gfx90a", "hipv4-amdgpu9.0a-amd-amdhsa--", "hipv4-amdgpu9.0a-amd-amdhsa-unknown",
		"hipv4-amdgcn-amd-amdhsa--gfx1100",
	} {
		data := bundleOf("host-x86_64-unknown-linux-gnu-", "", "hip-spirv64-amd-amdhsa--amdgcnspirv", "\x03\x02\x23\x07", label, code)
		_, err := load(data, "gfx90a")
		require.NoError(t, err, label)
		_, err = load(data, "gfx1100")
		require.ErrorIs(t, err, ErrNoTarget, label)
		assert.ErrorContains(t, err, "built for gfx90a, and", label)
	}
}

func TestAnEntryThatCannotLoadSaysWhy(t *testing.T) {
	old := fixture(t, "v5.co")
	old[elf.EI_ABIVERSION] = 1
	for code, want := range map[string]string{"BC\xc0\xde": "neither an ELF file", string(old): "version 3"} {
		_, err := load(bundleOf("hipv4-amdgpu9.0a-amd-amdhsa--gfx90a", code), "gfx90a")
		assert.ErrorContains(t, err, want)
	}
}

func TestALargeFileKeepsNothingUnpacked(t *testing.T) {
	const label = "hipv4-amdgcn-amd-amdhsa--gfx90a"
	code := fixture(t, "v6.co")
	plain := bundleOf("padding", string(make([]byte, 1<<20)), label, string(code))
	packed, sum := zstd.EncodeTo(nil, plain), md5.Sum(plain)
	sizes, err := binary.Append(nil, binary.LittleEndian, []uint64{32 + uint64(len(packed)), uint64(len(plain))})
	require.NoError(t, err)
	const count = maxKeptUnpacked >> 20
	file, err := Open(bytes.Repeat(slices.Concat([]byte("CCOB\x03\x00\x01\x00"), sizes, sum[:8], packed), count))
	require.NoError(t, err)
	assert.Nil(t, file.bundles[0][0].data)
	objects, err := file.Select(TargetID{Processor: "gfx90a"})
	require.NoError(t, err)
	require.Len(t, objects, count)
	assert.Equal(t, code, objects[count-1].Bytes())
}

func TestSizesAreSummedBeforeAnythingIsUnpacked(t *testing.T) {
	half := fixture(t, "compressed3.hipfb")
	binary.LittleEndian.PutUint64(half[16:], 1<<30) // unpacking it would find that this is false
	_, err := Open(slices.Concat(half, half))
	assert.ErrorContains(t, err, "limit of 2 GiB")
}

const llvm22Header = "/usr/include/llvm-22/llvm/BinaryFormat/ELF.h"

var elfHeader = flag.String("elf-header", llvm22Header, "LLVM's ELF.h; that of LLVM 24 has all the processors")

func TestProcessorsAgreeWithLLVM(t *testing.T) {
	header, err := os.ReadFile(testenv.File(t, *elfHeader))
	require.NoError(t, err)
	header = bytes.ToLower(header)
	newer := []uint32{0x50, 0x57, 0x5b, 0x5c, 0x5d, 0x5e, 0x62, 0x63, 0xeb} // than LLVM 22
	for number, name := range processors {
		if *elfHeader == llvm22Header && slices.Contains(newer, number) {
			continue
		}
		pattern := fmt.Sprintf(`ef_amdgpu_mach_amdgcn_%s\s*=\s*0x0*%x\b|x\(0x0*%[2]x,\s*ef_amdgpu_mach_amdgcn_%[1]s,`, strings.ReplaceAll(name, "-", "_"), number)
		assert.True(t, regexp.MustCompile(pattern).Match(header), name)
	}
}

func FuzzLoad(f *testing.F) {
	for _, name := range append(containers, "v4.co", "v6.co", "split.elf") {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, _ := load(data, "gfx90a")
		for _, object := range objects {
			assert.LessOrEqual(t, uint64(len(object.Image(1<<40))), object.Size)
			for _, k := range object.Kernels {
				assert.Less(t, k.Offset, object.Size)
			}
			_, _ = object.Text()
			_, _ = object.AllSymbols()
		}
	})
}

func FuzzMetadata(f *testing.F) {
	object, err := Parse(fixture(f, "v5.co"))
	require.NoError(f, err)
	raw, err := object.file.note("AMDGPU", 32)
	require.NoError(f, err)
	f.Add(raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		object := *object
		if object.decodeMetadata(raw) != nil {
			return
		}
		for _, k := range object.Kernels {
			for _, arg := range k.Args {
				assert.LessOrEqual(t, uint64(arg.Offset)+uint64(arg.Size), uint64(MaxKernargSize))
			}
		}
	})
}

// FuzzBundle starts from bundles so small that most changes hit a header.
func FuzzBundle(f *testing.F) {
	const label = "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
	f.Add(bundleOf(label, "code"))
	f.Add(bundleOf("hipv4-amdgpu9.0a-amd-amdhsa--", string(fixture(f, "v6.co")[:64])))
	f.Add(fixture(f, "compressed2.hipfb"))
	f.Add(fixture(f, "compressed3.hipfb"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := Open(data); err != nil {
			assert.ErrorIs(t, err, ErrFormat)
		} else {
			assert.LessOrEqual(t, len(file.Targets()), len(slices.Concat(file.bundles...)))
		}
	})
}

func FuzzTargetID(f *testing.F) {
	f.Add("GFX90A:xnack-:sramecc+")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseTargetID(text); err == nil {
			again, err := ParseTargetID(id.String())
			require.NoError(t, err)
			assert.Equal(t, id, again)
		}
	})
}
