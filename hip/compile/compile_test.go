package compile_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hip/compile"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func plain(t *testing.T, target string) compile.Options {
	return compile.Options{Targets: []string{target}, Clang: testenv.Tool(t, "clang-22"), ROCm: compile.None, Cache: compile.None}
}

// withROCm puts AMD's device library and HIP's headers together as an installation.
func withROCm(t *testing.T, target string, flags ...string) compile.Options {
	root := t.TempDir()
	require.NoError(t, errors.Join(
		os.Symlink(testenv.Installed(t, "rocm63/lib/amdgcn"), filepath.Join(root, "amdgcn")),
		os.Symlink(testenv.Installed(t, "tri/lib/python3*/site-packages/triton/backends/amd/include"), filepath.Join(root, "include"))))
	return compile.Options{
		Targets: []string{target}, Clang: testenv.Tool(t, "clang-19"), ROCm: root, Cache: compile.None,
		Flags: append(flags, "--hip-version=6.2.41134"),
	}
}

// run launches a source's kernel k on one block, with a buffer of 64 floats and then args.
func run(t *testing.T, name, text string, options compile.Options, block int, args ...any) (out []float32, printed string, err error) {
	t.Helper()
	result, err := compile.Compile(t.Context(), compile.Source{Name: name, Text: []byte(text)}, options)
	require.NoError(t, err)
	machine := must(emu.New(emu.Config{GPU: options.Targets[0], CUs: 2}))
	defer machine.Close()
	var output bytes.Buffer
	sys := must(hip.Open(machine, hip.Options{Stdout: &output, Stderr: &output, PrintfBytes: 4096}))
	gpu := sys.Devices()[0]
	stream := must(gpu.NewStream())
	buffer := must(hip.Upload(t.Context(), stream, make([]float32, 64)))
	if err = stream.Launch(must(must(gpu.Load(t.Context(), result.Code)).Kernel("k")), hip.Cover(block, block), append([]any{buffer}, args...)...); err == nil {
		out, err = buffer.Download(t.Context(), stream)
	}
	require.NoError(t, sys.Close())
	return out, output.String(), err
}

// The built-in header must give what AMD's gives.
func TestBuiltInHeaderAgreesWithROCm(t *testing.T) {
	t.Parallel()
	const source = "\ufeff#include <hip/hip_runtime.h>\r\n" + `
__global__ void __launch_bounds__(64) k(float *out) {
  __shared__ int total;
  int i = threadIdx.x;
  total = 0;
  __syncthreads();
  atomicAdd(&total, i);
  atomicCAS(&total, -1, 0);
  __syncthreads();
  float2 pair = make_float2(sqrtf(i * i), fmaxf(i, 9));
  out[i] = total + pair.x * pair.y + __shfl(i, 3, 8) + 7 * __shfl_up(i, 2, 16) + 61 * __shfl_down(i, 5) + 331 * __shfl_xor(i, 6, 4) +
           __popcll(__ballot(i % 3 == 0)) + __any(i == 40) + __all(i < 50) + __clz(i) + __ffs(i) + min(i, 5) + warpSize + gridDim.x * blockDim.x;
}`
	for _, target := range []string{"gfx90a", "gfx1100"} {
		ours, _, err := run(t, "k.hip", source, plain(t, target), 64)
		require.NoError(t, err)
		amds, _, err := run(t, "k.hip", source, withROCm(t, target), 64)
		require.NoError(t, err)
		assert.Equal(t, amds, ours, target)
		assert.Greater(t, ours[63], float32(2016))
	}
}

func TestPrintfAndAssertOfAMDsLibrary(t *testing.T) {
	t.Parallel()
	const source = `#include <cassert>
extern "C" __global__ void k(float *out, int limit) {
  printf("%3u|%s|%.2f|%lld|%d %d %d %d %d %d %d\n", (unsigned)threadIdx.x, threadIdx.x % 2 ? "odd" : "", threadIdx.x / 4.0, -1ll << 40, 1, 2, 3, 4, 5, 6, 7);
  __syncthreads();
  assert(limit > 0);
}`
	var want []string
	for i := range 70 {
		want = append(want, fmt.Sprintf("%3d|%s|%.2f|-1099511627776|1 2 3 4 5 6 7\n", i, strings.Repeat("odd", i%2), float64(i)/4))
	}
	for _, c := range [][2]string{{"gfx942", "-mprintf-kind=hostcall"}, {"gfx1100", "-mprintf-kind=buffered"}, {"gfx90a", "-mcode-object-version=4"}} {
		_, printed, err := run(t, "say.hip", source, withROCm(t, c[0], c[1]), 70, int32(0))
		assert.ErrorIs(t, err, hip.ErrAssertion, c)
		assert.ErrorContains(t, err, "say.hip:5: void k(float *, int): Device-side assertion `limit > 0' failed", c)
		lines := slices.Sorted(strings.Lines(printed))
		assert.Equal(t, want, lines[:min(70, len(lines))], c)
	}
}

func TestDeviceHeapAndManagedVariables(t *testing.T) {
	t.Parallel()
	const source = `#include <hip/hip_runtime.h>
__managed__ int base = 7;
__global__ void k(float *out) {
  int count = threadIdx.x % 16 == 0 ? 5000 : 1 + 10 * threadIdx.x;
  for (int round = 0; round < 3; round++) {
    volatile int *values = round % 2 ? new int[count] : (int *)malloc(count * sizeof(int));
    for (int i = 0; i < count; i++) values[i] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] += base + values[0] + values[count - 1];
    round % 2 ? delete[] values : free((void *)values);
  }
}`
	want := make([]float32, 64)
	for i := range want {
		want[i] = float32(3 * (7 + 2*i))
	}
	for name, options := range map[string]func() compile.Options{
		"built in":        func() compile.Options { return plain(t, "gfx1100") },
		"AMD's":           func() compile.Options { return withROCm(t, "gfx942") },
		"AMD's on Radeon": func() compile.Options { return withROCm(t, "gfx1100") },
	} {
		got, _, err := run(t, "k.hip", source, options(), 64)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestPrintfOverflowIsReported(t *testing.T) {
	t.Parallel()
	_, printed, err := run(t, "k.hip", `__global__ void k(float *) { for (int i = 0; i < 100; i++) printf("%d\n", i); }`, plain(t, "gfx942"), 64)
	require.NoError(t, err)
	assert.Regexp(t, `\npumice: output of kernel ".*" may be missing: it printed more than the buffer's 4096 bytes\n$`, printed)
}

func TestOpenCL(t *testing.T) {
	t.Parallel()
	const source = `
kernel void k(global float *out, local int *a, float scale, local float4 *b) {
  size_t i = get_global_id(0), n = get_local_size(0);
  a[i] = i, b[i] = (float4)(scale, 0, 0, i);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&a[n - 1 - i]);
  out[i] = fma(b[n - 1 - i].x, a[n - 1 - i], sqrt(4.f)) + max(get_work_dim(), (uint)get_num_groups(0));
  if (i == 1) printf("a:%d %s %.1f %.1v4hlf %v2hhu %v3hd %ld %s|%s|%s|%s%c\n", -5, "text", scale, b[1], (uchar2)(7, 250), (short3)(1, -2, 3), 1l << 40, "", "longer", "abc", "12345678", '!');
}`
	for name, options := range map[string]compile.Options{"built in": plain(t, "gfx1201"), "AMD's": withROCm(t, "gfx90a")} {
		options.Flags = nil
		out, printed, err := run(t, "k.cl", source, options, 3, hip.Local(12), float32(0.5), hip.Local(48))
		require.NoError(t, err, name)
		assert.Equal(t, []float32{4.5, 4, 3.5, 0}, out[:4], name)
		assert.Equal(t, "a:-5 text 0.5 0.5,0.0,0.0,1.0 7,250 1,-2,3 1099511627776 |longer|abc|12345678!\n", printed, name)
	}
	_, _, err := run(t, "k.cl", source, plain(t, "gfx906"), 3, hip.Local(12), int32(1), hip.Local(48))
	assert.ErrorContains(t, err, `argument 3 ("float", 4 bytes) cannot be given a int32`)
}

func TestDiagnosticsNameTheSource(t *testing.T) {
	t.Parallel()
	_, err := compile.Compile(t.Context(), compile.Source{Name: `-a "b".hip`, Text: []byte("\n__global__ void k() { missing(); }")}, plain(t, "gfx942"))
	refusal, ok := errors.AsType[*compile.Error](err)
	require.True(t, ok, err)
	assert.Contains(t, refusal.Diagnostics, `-a "b".hip:2:23: error: use of undeclared identifier 'missing'`)
}

func TestCache(t *testing.T) {
	t.Parallel()
	folder, options := t.TempDir(), plain(t, "gfx942")
	options.Cache = filepath.Join(folder, "cache")
	header := filepath.Join(folder, "a value.h")
	source := compile.Source{Name: filepath.Join(folder, "k.hip"), Text: []byte("#include \"a value.h\"\n#warning careful\n__global__ void k(int *p) { *p = VALUE; }")}
	build := func() compile.Result { return must(compile.Compile(t.Context(), source, options)) }

	require.NoError(t, os.WriteFile(header, []byte("#define VALUE 1"), 0o600))
	first, second := build(), build()
	assert.Contains(t, first.Diagnostics, "careful")
	assert.False(t, first.Cached)
	assert.Equal(t, compile.Result{Code: first.Code, Diagnostics: first.Diagnostics, Cached: true}, second)

	require.NoError(t, os.WriteFile(header, []byte("#define VALUE 2"), 0o600))
	third := build()
	assert.NotEqual(t, first.Code, third.Code)

	require.NoError(t, os.Truncate(must(filepath.Glob(filepath.Join(options.Cache, "*")))[0], 100))
	assert.Equal(t, third, build())
}

func TestRefusalsNeedNoCompiler(t *testing.T) {
	options := compile.Options{Targets: []string{"gfx942"}, Clang: filepath.Join(t.TempDir(), "absent")}
	_, err := compile.Compile(t.Context(), compile.Source{Name: "k.HIP"}, options)
	assert.ErrorIs(t, err, compile.ErrNoCompiler)
	_, err = compile.Compile(t.Context(), compile.Source{Name: "k.txt"}, options)
	assert.ErrorContains(t, err, "not named as a source")
}
