//go:build linux && (amd64 || arm64)

package e2e

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func driverCheck(t *testing.T, flags, name string) *exec.Cmd {
	t.Helper()
	return serve(t, flags, rocm6.hip(t, "driver"), name)
}

func checkRarePaths(t *testing.T, s stack) {
	for _, name := range []string{"virtualMemory", "cooperative", "ordered"} {
		passes(t, s.serve(t, "--gpu "+s.target, s.hip(t, "driver"), name))
	}
}

func TestHIPVirtualMemoryAndCooperativeLaunch(t *testing.T) {
	t.Parallel()
	checkRarePaths(t, rocm6)
	checkRarePaths(t, rocm7)
}

func TestHIPUnderPreemption(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		for _, name := range []string{"atomics", "scratch"} {
			assert.Equal(t, "ok\n", output(t, s.serve(t, "--preempt 3000 --gpu "+s.target, s.hip(t, "features"), name)))
		}
		// Now the context-save areas are in the program's own heap.
		cmd := s.serve(t, "--preempt 3000 --gpu "+s.target, s.hip(t, "features"), "launch")
		cmd.Env = append(cmd.Env, "HSA_USERPTR_FOR_PAGED_MEM=1")
		assert.Equal(t, "ok\n", output(t, cmd))
	})
}

func TestInjectedFaultsReachHIP(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"page-fault:count=3,addr=0x7000": "Memory access fault by GPU node-1 .* on address 0x7000",
		"reset:count=3":                  "HW Exception by GPU node-1 .*GPU Hang",
		"ecc:count=3":                    "ECC",
		"alloc-fail:count=3":             "hipErrorOutOfMemory",
	} {
		_, text := failure(t, driverCheck(t, "--inject "+fault, "ordered"))
		assert.Regexp(t, want, text, fault)
	}
}

func TestTimeoutShowsTheSpinningWave(t *testing.T) {
	t.Parallel()
	var text string
	// On a slow host the limit can expire before HIP has launched anything.
	for limit := 2 * time.Second; limit < 2*time.Minute && !strings.Contains(text, "they spin"); limit *= 2 {
		var ending string
		ending, text = failure(t, driverCheck(t, "--timeout "+limit.String(), "hang"))
		assert.Equal(t, "exit status 1", ending)
	}
	assert.Regexp(t, `(?s)time limit expired.*runs kernel "_Z4spinPj".*1 wave at PC .*they spin on memory`, text)
}

func TestExploreFindsAMissingStreamDependency(t *testing.T) {
	t.Parallel()
	explore := func(seeds, name string) *exec.Cmd {
		return command(t, pumice(t), "explore", "--seeds", seeds, "--", "run", "--cus", "4", "--", rocm6.hip(t, "driver"), name)
	}
	ending, text := failure(t, explore("100", "unordered"))
	assert.Equal(t, "exit status 66", ending)
	assert.Contains(t, text, "\npumice run --seed ")
	assert.Equal(t, "no change in 2 seeds\n", output(t, explore("2", "ordered")))
}
