package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

var disasmLibrary = flag.String("disasm-library", "/usr/lib/*/librocrand.so.1", "the library whose code TestDisasmOfLibraryAgreesWithLLVM compares")

// instructionLines keeps the text and address of each instruction in our listing or LLVM's.
func instructionLines(listing string) []string {
	var lines []string
	for line := range strings.Lines(listing) {
		if text, comment, ok := strings.Cut(line, "// "); ok {
			lines = append(lines, comment[:12]+" "+strings.TrimSpace(text))
		}
	}
	return lines
}

// agreesWithLLVM compares the listings of a bare code object, and returns the number of instructions.
func agreesWithLLVM(t *testing.T, path string, flags ...string) int {
	t.Helper()
	want := instructionLines(string(testenv.Run(t, testenv.Tool(t, "llvm-objdump-22"), append(flags, "-d", path)...)))
	r := pumice(t, "disasm", path)
	require.Zero(t, r.status, r.err)
	got := instructionLines(r.out)
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			require.Equal(t, want[i], got[i], path)
		}
	}
	require.Len(t, got, len(want), path)
	return len(got)
}

func TestDisasmOfBenchmarksAgreesWithLLVM(t *testing.T) {
	clang, bench := testenv.Tool(t, "clang-22"), filepath.Join(testenv.Root(t), "ci", "bench")
	sources, err := filepath.Glob(filepath.Join(bench, "*.cl"))
	require.NoError(t, err)
	for _, target := range isa.Targets() {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			object := filepath.Join(t.TempDir(), "all.hsaco")
			flags := append([]string{
				"-target", "amdgcn-amd-amdhsa", "-mcpu=" + target.Name, "-O3", "-nogpulib",
				"-include", filepath.Join(bench, "prelude.h"), "-o", object,
			}, sources...)
			testenv.Run(t, clang, flags...)
			assert.Greater(t, agreesWithLLVM(t, object), 1000)
			if target.Gen == isa.RDNA3 {
				testenv.Run(t, clang, append(flags, "-mwavefrontsize64")...)
				agreesWithLLVM(t, object, "--mattr=+wavefrontsize64")
			}
		})
	}
}

func TestDisasmOfSiblingsAgreesWithLLVM(t *testing.T) {
	clang, bench := testenv.Tool(t, "clang-22"), filepath.Join(testenv.Root(t), "ci", "bench")
	object := filepath.Join(t.TempDir(), "nbody.hsaco")
	for _, c := range chip.All() {
		name := c.Target.String()
		testenv.Run(t, clang, "-target", "amdgcn-amd-amdhsa", "-mcpu="+name, "-O3", "-nogpulib",
			"-include", filepath.Join(bench, "prelude.h"), "-o", object, filepath.Join(bench, "nbody.cl"))
		assert.Greater(t, agreesWithLLVM(t, object), 50, name)
	}
}

func TestCommandsLookForALibrarysArchives(t *testing.T) {
	library := filepath.Join(testenv.Root(t), "internal", "codeobject", "testdata", "split.elf")
	archive := filepath.Join(t.TempDir(), "cut.kpack")
	require.NoError(t, os.WriteFile(archive, []byte("KPAK"), 0o600))
	t.Setenv("ROCM_KPACK_PATH", archive)
	t.Setenv("PUMICE_BACKEND", "emu")
	for _, file := range []string{library, archive} {
		for _, args := range [][]string{{"disasm", file}, {"launch", file, "k", "--grid=1", "--block=1"}} {
			assert.Contains(t, pumice(t, args...).err, `cut.kpack": not a usable AMDGPU code object: truncated: the archive's header`, args)
		}
	}
}

func TestDisasmOfLibraryAgreesWithLLVM(t *testing.T) {
	data, err := os.ReadFile(testenv.File(t, *disasmLibrary))
	require.NoError(t, err)
	file, err := codeobject.Open(data)
	require.NoError(t, err)
	for _, target := range file.Targets() {
		if isa.Lookup(target.Processor) == nil {
			continue
		}
		t.Run(target.String(), func(t *testing.T) {
			objects, err := file.Select(target)
			require.NoError(t, err)
			path, total := filepath.Join(t.TempDir(), "object"), 0
			for _, object := range objects {
				require.NoError(t, os.WriteFile(path, object.Bytes(), 0o600))
				total += agreesWithLLVM(t, path)
			}
			require.Positive(t, total)
			t.Log(total, "instructions")
		})
	}
}

func TestDisasmPicksFromABundle(t *testing.T) {
	t.Setenv("PUMICE_GPU", "")
	dir := t.TempDir()
	source, bundle := filepath.Join(dir, "k.hip"), filepath.Join(dir, "k.hipfb")
	const kernel = `extern "C" __attribute__((global)) void %s(int *p) { *p = 1; }` + "\n"
	require.NoError(t, os.WriteFile(source, fmt.Appendf(nil, kernel+kernel, "first", "second"), 0o600))
	testenv.Run(t, testenv.Tool(t, "clang-22"), "-x", "hip", "--offload-device-only", "-nogpuinc", "-nogpulib", "-O2",
		"--offload-arch=gfx90a:xnack-", "--offload-arch=gfx11-generic", "--offload-compress", source, "-o", bundle)

	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 2, "choose one with --gpu"},
		{[]string{"--gpu", "GFX90A"}, 0, "global_store_dword"},
		{[]string{"--gpu", "mi210:2"}, 0, "global_store_dword"},
		{[]string{"--gpu", "gfx1100"}, 0, "global_store_b32"},
		{[]string{"--gpu", "gfx11-generic"}, 0, "global_store_b32"},
		{[]string{"--gpu", "gfx90a:xnack+"}, 1, "no code for this GPU"},
		{[]string{"--gpu", "gfx90a", "--kernel", "third"}, 1, `no kernel or function "third"`},
	} {
		r := pumice(t, append([]string{"disasm", bundle}, c.args...)...)
		assert.Equal(t, c.status, r.status, c.args)
		assert.Contains(t, r.out+r.err, c.want, c.args)
	}
	r := pumice(t, "disasm", "--gpu", "gfx90a", "--kernel", "second", bundle)
	assert.Contains(t, r.out, "second:")
	assert.NotContains(t, r.out, "first:")
}

func TestDisasmRefusesWhatIsNotCode(t *testing.T) {
	r := pumice(t, "disasm", "disasm.go")
	assert.Equal(t, 1, r.status)
	assert.Contains(t, r.err, `"disasm.go": not a usable AMDGPU code object`)
	assert.Equal(t, 2, pumice(t, "disasm").status)
}
