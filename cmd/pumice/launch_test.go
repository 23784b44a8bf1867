package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

//go:generate go run . gen --bundle-only testdata/launch.hip

func floats(values ...float32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// launchFolder moves to a new folder with k.hipfb, its source, its gfx90a part, and some data.
func launchFolder(t *testing.T) {
	bundle, source := read(t, "testdata/launch.hipfb"), read(t, "testdata/launch.hip")
	file, err := codeobject.Open(bundle)
	require.NoError(t, err)
	objects, err := file.Select(codeobject.TargetID{Processor: "gfx90a"})
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	t.Setenv("PUMICE_BACKEND", "emu")
	t.Setenv("PUMICE_CACHE", t.TempDir())
	for name, data := range map[string][]byte{
		"k.hipfb": bundle, "k.hip": source, "gfx90a.co": objects[0].Bytes(), "cut.co": objects[0].Bytes()[:999],
		"x": floats(1, 2, 3), "y": floats(10, 20, 30), "kept": []byte("old"),
	} {
		require.NoError(t, os.WriteFile(name, data, 0o600))
	}
}

func launch(t *testing.T, line string) result {
	t.Helper()
	return pumice(t, append([]string{"launch"}, strings.Fields(line)...)...)
}

func TestLaunchRepeatsFromTheInitialBuffers(t *testing.T) {
	launchFolder(t)
	got := launch(t, "k.hipfb saxpy --gpu MI210 --grid 2 --block 2 --repeat 3 --stats s.json i32:3 f32:-2 in:x inout:y:y")
	require.Equal(t, result{}, got)
	assert.Equal(t, floats(8, 16, 24), read(t, "y"))
	var thrice, once map[string]float64
	require.NoError(t, json.Unmarshal(read(t, "s.json"), &thrice))
	for _, key := range []string{"kernel_seconds", "wave_instructions", "virtual_ns"} {
		assert.Positive(t, thrice[key], key)
	}

	require.Equal(t, result{}, launch(t, "gfx90a.co saxpy --gpu gfx90a --grid 2 --block 2 --engine interp --stats s.json I32:0x3 F32:0.5f in:x out:z:13"))
	assert.Equal(t, append(floats(0.5, 1, 1.5), 0), read(t, "z"))
	require.NoError(t, json.Unmarshal(read(t, "s.json"), &once))
	assert.Equal(t, thrice["wave_instructions"], once["wave_instructions"])
	assert.Equal(t, once["wave_instructions"], once["interpreted_instructions"])
	assert.Contains(t, once, "preemptions")
}

func TestLaunchPrintsFromACompressedBundle(t *testing.T) {
	launchFolder(t)
	require.Equal(t, "CCOB", string(read(t, "k.hipfb")[:4]))
	for _, gpu := range []string{"gfx942", "gfx1201"} {
		got := launch(t, "k.hipfb greet --grid 1,2 --block 1 i64:-5000000000 --gpu "+gpu)
		assert.Equal(t, []string{"block 0,0 has -5000000000\n", "block 0,1 has -5000000000\n"}, slices.Sorted(strings.Lines(got.out)), got.err)
	}
}

func TestLaunchCompilesSource(t *testing.T) {
	t.Setenv("PUMICE_CLANG", testenv.Tool(t, "clang-22"))
	t.Setenv("ROCM_PATH", "none")
	launchFolder(t)
	assert.Equal(t, result{out: "block 0,0 has 7\n"}, launch(t, "k.hip greet --grid 1 --block 1 i64:7"))

	require.NoError(t, os.WriteFile("l.cl", []byte("kernel void k(local float *l, global float *out) { l[1] = N; *out = l[1]; }"), 0o600))
	require.Equal(t, result{}, launch(t, "l.cl k --grid 1 --block 1 --lds 1K --cflag -DN=4 out:z:4"))
	assert.Equal(t, floats(4), read(t, "z"))
	got := launch(t, "l.cl k --grid 1 --block 1 local:8 out:z:4")
	assert.Equal(t, 1, got.status)
	assert.Contains(t, got.err, "l.cl:1:59: error: use of undeclared identifier 'N'")
}

func TestLaunchFailsInOneLineAndKeepsFiles(t *testing.T) {
	launchFolder(t)
	before, err := filepath.Glob("*")
	require.NoError(t, err)
	const poke = " poke --grid 1 --block 1 out:kept:1 "
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"cut.co" + poke + "u64:0", 1, "truncated"},
		{"x" + poke + "u64:0", 1, "neither an ELF file nor"},
		{"absent" + poke + "u64:0", 1, "absent"},
		{"gfx90a.co" + poke + "u64:0", 1, "built for gfx90a, and the GPU is gfx942"},
		{"k.hipfb pike --grid 1 --block 1 out:kept:1", 1, `"saxpy", "greet", "poke", "spin"`},
		{"k.hipfb" + poke, 2, "takes 2 arguments"},
		{"k.hipfb" + poke + "u32:0", 2, "argument 2 .*a pointer.* 4 bytes"},
		{"k.hipfb" + poke + "u64:0 --block 32,33", 2, "limit of 1024"},
		{"k.hipfb" + poke + "u64:0 --lds 65537", 2, "limit of 65536"},
		{"k.hipfb" + poke + "u64:0 --grid 0", 2, "--grid"},
		{"k.hipfb" + poke + "u64:0 --grid 4294967295 --block 2", 2, "work-items"},
		{"k.hipfb" + poke + "u64:0 --gpu gfx1", 2, "gfx1"},
		{"k.hipfb" + poke + "u64:-1", 2, "not a number of type u64"},
		{"k.hipfb" + poke + "out:./kept:1", 2, "two outputs"},
		{"k.hipfb" + poke + "out:absent/z:1", 1, "cannot write"},
		{"k.hipfb" + poke + "out:z:1GiB --vram 64M", 1, "out of memory"},
		{"k.hipfb" + poke + "u64:0x12345678 --stats s.json", 1, `memory fault at address 0x12345678.*kernel "poke", PC 0x.*workgroup 0,0,0`},
		{"k.hipfb spin --grid 1 --block 1 out:kept:4 --timeout 20ms", 1, "time limit"},
	} {
		got := launch(t, c.line)
		assert.Equal(t, c.status, got.status, c.line)
		assert.Regexp(t, c.want, got.err, c.line)
		if c.want != "time limit" { // which comes with a report
			assert.Equal(t, 1, strings.Count(got.err, "\n"), got.err)
		}
	}
	after, err := filepath.Glob("*")
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.Equal(t, "old", string(read(t, "kept")))
}

func TestNumbers(t *testing.T) {
	for text, want := range map[string]uint64{
		"i32:-1": 0xffffffff, "i32:0xFFFFFFFF": 0xffffffff, "i32:-0x10": 0xfffffff0, "u32:010": 10, "u8:+255": 255, "i64:-2": 1<<64 - 2,
		"f32:1e0": 0x3f800000, "f32:-inf": 0xff800000, "f32:NaN": 0x7fc00000, "f64:nan": 0x7ff8 << 48, "f64:0x1p1": 1 << 62, "hex:0102": 0x0201,
	} {
		arg, err := parseKernelArg(text)
		require.NoError(t, err)
		assert.Equal(t, want, binary.LittleEndian.Uint64(append(arg.value, make([]byte, 8)...)), text)
	}
	for _, text := range []string{"5", "i32:", "i32:2147483648", "i32:1.5", "u32:-1", "f32:1e39", "f32:1,5", "f32:0x3f800000", "out:z", "out:z:-1", "inout:x"} {
		_, err := parseKernelArg(text)
		assert.ErrorAs(t, err, new(usageError), text)
	}
}

func FuzzLaunchArguments(f *testing.F) {
	for _, seed := range []string{"i32:-0x10", "f64:1e9", "out:a:b:4MiB", "inout:a:b", "4, 2,1", "16x16"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if arg, err := parseKernelArg(text); err == nil {
			assert.True(t, arg.isBuffer() || arg.isLocal || len(arg.value) > 0)
		}
		if dim, err := parseDim("grid", text); err == nil {
			assert.Positive(t, dim.X)
		}
	})
}
