// Package repeat checks the arm64 build under qemu, and that a seed gives the same run there.
package repeat

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

type run struct {
	Bytes        string
	Instructions uint64 `json:"wave_instructions"`
	Nanoseconds  uint64 `json:"virtual_ns"`
	Preemptions  uint64 `json:"preemptions"`
}

func build(t *testing.T, architecture string) string {
	t.Helper()
	return compile(t, architecture, "./cmd/pumice", "build")
}

func compile(t *testing.T, architecture, pkg string, verb ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	cmd := exec.CommandContext(t.Context(), "go", append(verb, "-o", path, pkg)...)
	cmd.Dir = testenv.Root(t)
	cmd.Env = append(os.Environ(), "GOARCH="+architecture, "CGO_ENABLED=0")
	text, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", text)
	return path
}

// sumFloats runs a kernel whose result depends on the order of its atomics.
func sumFloats(t *testing.T, program []string, flags ...string) (r run) {
	t.Helper()
	folder := t.TempDir()
	output, stats := filepath.Join(folder, "out"), filepath.Join(folder, "stats")
	kernels := filepath.Join(testenv.Root(t), "hw/emu/internal/compute/testdata/schedule.hipfb")
	words := slices.Concat(program[1:], []string{"launch", kernels, "sum_floats", "--gpu", "gfx942",
		"--grid", "40", "--block", "128", "--stats", stats, "out:" + output + ":16"}, flags)
	testenv.Run(t, program[0], words...)
	text, err := os.ReadFile(stats)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &r))
	sums, err := os.ReadFile(output)
	require.NoError(t, err)
	r.Bytes = fmt.Sprintf("%x", sums)
	return r
}

func TestSeedsRepeatEverywhere(t *testing.T) {
	foreign, native := []string{qemu(t), build(t, "arm64")}, []string{build(t, "amd64")}
	results := map[string]bool{}
	for seed := range 10 {
		schedule := []string{"--seed", strconv.Itoa(seed), "--preempt", strconv.Itoa(seed % 3 / 2 * 5000)}
		want := sumFloats(t, foreign, append(schedule, "--engine", [...]string{"neon", "jit", "interp"}[seed%3])...)
		require.NotZero(t, min(want.Instructions, want.Nanoseconds))
		results[want.Bytes] = true
		for _, engine := range emu.Engines() {
			for _, threads := range []string{"1", "2", "8"} {
				got := sumFloats(t, native, append(schedule, "--engine", string(engine), "--threads", threads)...)
				assert.Equal(t, want, got, "seed %d on %s with %s threads", seed, engine, threads)
			}
		}
	}
	assert.Len(t, results, 10, "each seed has an order of its own")
}
