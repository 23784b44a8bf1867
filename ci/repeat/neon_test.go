package repeat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

func qemu(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("it runs arm64 programs on linux/amd64")
	}
	return testenv.Tool(t, "qemu-aarch64")
}

func TestTheDemoRunsOnNEON(t *testing.T) {
	assert.Contains(t, string(testenv.Run(t, qemu(t), build(t, "arm64"), "demo")), "engine neon")
}

func TestNEONAgreesWithTheInterpreter(t *testing.T) {
	emulator := qemu(t)
	tests := compile(t, "arm64", "./hw/emu/internal/jit", "test", "-c")
	t.Chdir(filepath.Join(testenv.Root(t), "hw/emu/internal/jit"))
	output := testenv.Run(t, emulator, tests, "-test.v", "-test.skip=^Fuzz|^TestEnginesAgree$")
	assert.Contains(t, string(output), "--- PASS: TestWideAccessesDoNotTear/neon")
	output = testenv.Run(t, emulator, tests, "-test.v", "-test.run=^TestEnginesAgree$/neon/gfx942|^TestEnginesAgree$/neon/gfx1201-wave32")
	assert.Contains(t, string(output), "--- PASS: TestEnginesAgree/neon/gfx942")
}

func TestNEONRunsTheBenchmarksNatively(t *testing.T) {
	emulator, pumice := qemu(t), filepath.Join(t.TempDir(), "pumice")
	testenv.Tool(t, "clang-22")
	testenv.File(t, "/etc/OpenCL/vendors/pocl.icd")
	require.NoError(t, os.WriteFile(pumice, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' '%s' \"$@\"\n", emulator, build(t, "arm64")), 0o700))
	t.Chdir(filepath.Join(testenv.Root(t), "ci/bench"))
	for _, args := range [][]string{
		{"--gpu", "gfx942", "histogram", "reduce", "saxpy", "transpose"},
		{"--gpu", "gfx1100", "--suite", "wider", "bitonic", "scan", "sobel", "ycbcr"},
	} {
		output := testenv.Run(t, testenv.Tool(t, "python3"), append([]string{"compare", "--check-only", "--pumice", pumice}, args...)...)
		shares := regexp.MustCompile(`ok, ([0-9.]+)% interpreted`).FindAllSubmatch(output, -1)
		assert.Len(t, shares, 4, "%s", output)
		for _, match := range shares {
			share, err := strconv.ParseFloat(string(match[1]), 64)
			require.NoError(t, err)
			assert.Less(t, share, 1.0, "%s", output)
		}
	}
}
