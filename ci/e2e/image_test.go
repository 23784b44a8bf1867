//go:build linux && (amd64 || arm64)

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// Here AMD's runtime lays the images out and makes the descriptors.
func TestHIPTexturesAndSurfaces(t *testing.T) {
	t.Parallel()
	for _, s := range []stack{
		{rocm6.version, "gfx906"}, {rocm6.version, "gfx1030"}, {rocm6.version, "gfx1100"}, {rocm6.version, "gfx1201"},
		rocm5, rocm7.on("gfx1100"), rocm7.on("gfx1201"),
	} {
		t.Run(s.version+"/"+s.target, func(t *testing.T) {
			assert.Equal(t, "ok\n", output(t, s.serve(t, "--gpu "+s.target, s.hip(t, "images"))))
		})
	}
}

func TestImageConformanceOfRealBackend(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for i, target := range []string{"gfx906", "gfx1030", "gfx1100", "gfx1201"} {
		cmd := serve(t, "--gpu "+target, pumice(t), "conform", "--json", "--backend", "real", "--run", "^image/")
		cmd.Env = append(cmd.Env, "HSA_IMAGE_ENABLE_3D_SWIZZLE_DEBUG="+strconv.Itoa(i%2))
		assert.Contains(t, strings.Join(strings.Fields(output(t, cmd)), ""), `"passed":8,"failed":0,"skipped":0`, target)
	}
}
