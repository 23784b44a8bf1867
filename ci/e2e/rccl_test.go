//go:build linux && (amd64 || arm64)

package e2e

import (
	"flag"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

var rcclStarts = flag.Int("rccl-starts", 0, "how many times TestRCCLStartsAfresh starts RCCL")

// collectives runs RCCL with no variable set. Most of its time goes on unpacking the library's kernels.
func collectives(t *testing.T, flags, processes string, ranks, seed int) *exec.Cmd {
	t.Helper()
	stacktest.Need(t, rooted.ROCm72, "librccl-dev")
	s := rocm7.on("gfx942")
	program := []string{s.hip(t, "collectives", "-lrccl"), processes, strconv.Itoa(ranks), strconv.Itoa(seed)}
	words := serveWords(t, fmt.Sprintf("--gpu %s:%d %s", s.target, ranks, flags), program)
	return commandFor(t, 5*hangTime, s.within(append([]string{"env", "-i"}, words...)...)...)
}

func TestRCCL(t *testing.T) {
	testenv.Long(t)
	for _, ranks := range []int{2, 4} {
		for _, processes := range []string{"one", "each"} {
			t.Run(fmt.Sprint(ranks, "/", processes), func(t *testing.T) { passes(t, collectives(t, "", processes, ranks, ranks)) })
		}
	}
}

// Two host threads run the GPUs side by side, so each start is another race between their accesses.
func TestRCCLStartsAfresh(t *testing.T) {
	if *rcclStarts == 0 {
		t.Skip("-rccl-starts asks for this test")
	}
	for start := range *rcclStarts {
		processes := "one"
		if start%5 == 4 {
			processes = "each"
		}
		t.Run(fmt.Sprint(start, "/", processes), func(t *testing.T) { passes(t, collectives(t, "--threads 2", processes, 2, start)) })
	}
}
