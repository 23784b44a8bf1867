//go:build linux && (amd64 || arm64)

package e2e

import (
	"flag"
	"strconv"
	"strings"
	"testing"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

var (
	gemmKernels = flag.Int("gemm-kernels", 1, "how many of rocBLAS's kernels TestGEMMKernels draws for each problem")
	gemmSeed    = flag.Int("gemm-seed", 1, "the seed of that draw")
	gemmTargets = flag.String("gemm-targets", "gfx942", "the targets of TestGEMMKernels, with commas between")
)

// rocBLAS's own tests are small, and so reach few of its hand-written kernels.
func TestGEMMKernels(t *testing.T) {
	testenv.Long(t)
	stacktest.Need(t, rooted.ROCm72, "librocblas-dev")
	for target := range strings.SplitSeq(*gemmTargets, ",") {
		t.Run(target, func(t *testing.T) {
			s := rocm7.on(target)
			program := []string{s.hip(t, "solutions", "-lrocblas"), strconv.Itoa(*gemmKernels), strconv.Itoa(*gemmSeed)}
			passes(t, commandFor(t, 10*hangTime, s.within(serveWords(t, "--gpu "+target, program)...)...))
		})
	}
}

func TestIntrinsics(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(target, func(t *testing.T) {
			testenv.Long(t)
			s := rocm7.on(target)
			for _, engine := range []string{"interp", "jit"} {
				passes(t, s.serve(t, "--cus 8 --engine "+engine+" --gpu "+target, s.hip(t, "intrinsics")))
			}
		})
	}
}

func TestSplitProducts(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	stacktest.Need(t, rooted.ROCm72, "libhipblaslt-dev", "libhipblas-common-dev")
	s := rocm7.on("gfx90a")
	passes(t, s.serve(t, "--cus 8 --gpu "+s.target, s.hip(t, "splits", "-lhipblaslt")))
}
