package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// enterSources makes a copy of the test's sources the working directory.
func enterSources(t *testing.T) {
	t.Setenv("PUMICE_CLANG", testenv.Tool(t, "clang-22"))
	t.Setenv("ROCM_PATH", "none")
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("testdata/gen")))
	t.Chdir(folder)
}

func goCommand(t *testing.T, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(os.Environ(), "GOFLAGS=-mod=mod", "GOPROXY=off", "GOWORK=off")
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func TestGenInASeparateModule(t *testing.T) {
	root := testenv.Root(t)
	t.Setenv("HIP_DEVICE_LIB_PATH", testenv.Installed(t, "rocm63/lib/amdgcn/bitcode"))
	enterSources(t)
	module := "module example.com/user\ngo 1.26\nrequire github.com/pumice-gpu/pumice v0.0.0\nreplace github.com/pumice-gpu/pumice => " + root
	program := string(read(t, "main.go.txt"))
	for name, text := range map[string]string{"go.mod": module, "go.sum": string(read(t, filepath.Join(root, "go.sum"))), "main.go": program} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	require.Equal(t, result{}, pumice(t, "gen", "--gpu", "MI300X:2, gfx1100", "gelu.hip", "odd_test.hip", "./open.cl", "gelu.hip"))

	const odds = "[1 2 3 4 5 6 7 1 9] [32 259] [1.25 1.5]\n"
	printed, err := goCommand(t, "run", ".")
	require.NoError(t, err, printed)
	assert.Equal(t, "2 mi300x are within true\n"+odds+"2 rx7900xtx are within true\n"+odds, printed)

	first := read(t, "odd_test_hip.go")
	require.Equal(t, result{}, pumice(t, "gen", "--gpu", "gfx942", "odd_test.hip"))
	assert.Equal(t, string(first), string(read(t, "odd_test_hip.go")), "a struct that another file declares is not declared again")

	require.NoError(t, os.WriteFile("main.go", []byte(strings.Replace(program, "x, count, scale", "x, scale, count", 1)), 0o600))
	printed, err = goCommand(t, "build", ".")
	require.Error(t, err)
	assert.Contains(t, printed, "cannot use scale (variable of type float32) as int32 value")
}

func TestGenWritesNothingUnlessAllIsWell(t *testing.T) {
	enterSources(t)
	for name, text := range map[string]string{
		"good.hip": "\ufeff__global__ void k(int *p) {}\r\n", "bad.hip": "__global__ void k() { nonsense; }",
		"empty.hip": "template <class T> __global__ void k(T) {}", "mine.hip": "__global__ void k() {}", "mine_hip.go": "package mine",
		"varies.hip": "#ifdef __gfx942__\n__global__ void k(int) {}\n#else\n__global__ void k(long) {}\n#endif",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for args, want := range map[string]string{
		"bad.hip":         "bad.hip:1:23: error: use of undeclared identifier",
		"empty.hip":       "a template needs an explicit instantiation",
		"mine.hip":        "mine_hip.go was not made by pumice gen",
		"varies.hip":      "no launcher suits both",
		"absent.hip":      "absent.hip",
		"shared.h":        "is not named as a source",
		"--gpu=gtx1080":   "--gpu",
		"--package=a-b-c": "is not a Go name",
	} {
		got := pumice(t, "gen", "--gpu", "gfx942,gfx1100", "good.hip", args)
		assert.NotZero(t, got.status, args)
		assert.Contains(t, got.err, want)
		assert.NoFileExists(t, "good.hipfb")
	}
	assert.Equal(t, "package mine", string(read(t, "mine_hip.go")))
	require.Equal(t, result{}, pumice(t, "gen", "--gpu", "gfx942", "good.hip"))
	assert.Contains(t, string(read(t, "good_hip.go")), "\npackage mine\n")
}
