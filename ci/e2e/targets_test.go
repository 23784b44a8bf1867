//go:build linux && (amd64 || arm64)

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// The other tests of HIP run these releases on gfx90a and gfx942.
func TestHIPOnTheOtherTargets(t *testing.T) {
	t.Parallel()
	for _, s := range []stack{{rocm5.version, "gfx906"}, {rocm5.version, "gfx1030"}, {rocm6.version, "gfx1100"}, {rocm6.version, "gfx1201"}} {
		t.Run(s.target, func(t *testing.T) {
			assert.Equal(t, "ok\n", output(t, serve(t, "--cus 8 --gpu "+s.target, s.hip(t, "add"), "100000")))
		})
	}
}

func TestVotesFromLLVM15OnRDNA(t *testing.T) {
	t.Parallel()
	s := stack{rocm5.version, "gfx1030"}
	assert.Equal(t, "ok\n", output(t, serve(t, "--cus 8 --gpu "+s.target, s.hip(t, "breadth"), "votes")))
}

// The other tests run ROCm 7 on gfx950.
func TestROCm7OnTheOtherTargets(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"gfx942", "gfx1100", "gfx1201"} {
		t.Run(target, func(t *testing.T) {
			testenv.Long(t)
			t.Parallel()
			s := rocm7.on(target)
			checkFeatures(t, s)
			checkBreadth(t, s)
			checkSharing(t, s)
			checkRarePaths(t, s)
		})
	}
}
