//go:build linux && (amd64 || arm64)

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// Each program checks a library of ROCm 5 against the host, on a target for which Debian ships its kernels.
func TestROCmLibraries(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		library string
		flags   []string
		targets []string
	}{
		{"rocrand", []string{"-lrocrand"}, []string{"gfx906", "gfx90a", "gfx1030"}},
		{"rocsparse", []string{"-lrocsparse"}, []string{"gfx906", "gfx90a", "gfx1030"}},
		{"rocprim", nil, []string{"gfx90a", "gfx1030"}}, // it is slow to compile
	} {
		t.Run(c.library, func(t *testing.T) {
			t.Parallel()
			testenv.File(t, "/usr/include/"+c.library)
			words := []string{testenv.Tool(t, "hipcc"), "-std=c++17", "-O2", "testdata/" + c.library + ".hip"}
			for _, target := range c.targets {
				words = append(words, "--offload-arch="+target)
			}
			program := compile(t, c.library, append(words, c.flags...)...)
			for _, target := range c.targets {
				assert.Equal(t, "ok\n", output(t, serve(t, "--gpu "+target, program)), target)
				if c.library == "rocprim" { // whose look-back is a hard case for the race checker
					output(t, serve(t, "--cus 8 --check all --gpu "+target, program))
				}
			}
		})
	}
}
