package compute_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/emu"
)

// Native code counts on the pattern of a wave's ids, and starts waves by itself.
func TestEnginesAgreeOnEveryShapeOfWorkgroup(t *testing.T) {
	blocks := [][2]int{{256, 1}, {100, 1}, {64, 4}, {32, 8}, {16, 16}, {8, 8}, {8, 12}, {16, 3}, {4, 16}, {24, 8}, {32, 32}}
	for _, gpu := range []string{"gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(gpu, func(t *testing.T) {
			want := map[string]outcome{}
			for _, engine := range emu.Engines() {
				r := newRig(t, emu.Config{GPU: gpu, Engine: engine, Threads: 1})
				for _, block := range blocks {
					for _, kernel := range []string{"assorted", "brief", "mirror"} {
						name, got := fmt.Sprint(kernel, block), r.runShaped(kernel, block[0], block[1])
						if engine == emu.Interp {
							want[name] = got
						}
						require.Equal(t, want[name], got, "%s on %s", name, engine)
					}
				}
			}
		})
	}
}

func (r *rig) runShaped(name string, width, height int) outcome {
	r.tb.Helper()
	const across, down = 3, 2
	kernel, err := r.module.Kernel(name)
	require.NoError(r.tb, err)
	out, err := hip.Upload(r.tb.Context(), r.stream, make([]uint32, across*width*down*height))
	require.NoError(r.tb, err)
	shape := hip.Shape{Grid: hip.Dim{X: across, Y: down, Z: 1}, Block: hip.Dim{X: width, Y: height, Z: 1}}
	require.NoError(r.tb, r.stream.Launch(kernel, shape, out))
	memory, err := out.Download(r.tb.Context(), r.stream)
	require.NoError(r.tb, err)
	return outcome{memory: memory, instructions: r.machine.Stats().WaveInstructions}
}
