package jit_test

import (
	_ "embed"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit"
)

//go:generate go run ../../../../cmd/pumice gen --bundle-only testdata/speed.hip

//go:embed testdata/speed.hipfb
var speedCode []byte

func load(b *testing.B, gpu, name string) (*hip.Stream, *hip.Kernel) {
	b.Helper()
	jit.BestHost(b)
	machine, err := emu.New(emu.Config{GPU: gpu, Threads: 1})
	require.NoError(b, err)
	system, err := hip.Open(machine)
	require.NoError(b, err)
	b.Cleanup(func() { _, _ = system.Close(), machine.Close() })
	stream, err := system.Devices()[0].NewStream()
	require.NoError(b, err)
	module, err := system.Devices()[0].Load(b.Context(), speedCode)
	require.NoError(b, err)
	kernel, err := module.Kernel(name)
	require.NoError(b, err)
	return stream, kernel
}

func BenchmarkGEMM(b *testing.B) {
	const n, one = 1024, 0x3c00
	for gpu, lanes := range map[string]int{"gfx942": 64, "gfx1100": 32} {
		b.Run(gpu, func(b *testing.B) {
			stream, kernel := load(b, gpu, "gemm")
			ones, err := hip.Upload(b.Context(), stream, slices.Repeat([]uint16{one}, n*n))
			require.NoError(b, err)
			c, err := hip.Alloc[float32](stream.Device(), n*n)
			require.NoError(b, err)
			shape := hip.Shape{Grid: hip.Dim{X: n / 32, Y: n / 32, Z: 1}, Block: hip.Dim{X: lanes, Y: 1, Z: 1}}
			for b.Loop() {
				require.NoError(b, stream.Launch(kernel, shape, ones, ones, c, uint32(n)))
				require.NoError(b, stream.Synchronize(b.Context()))
			}
			b.ReportMetric(100*2*n*n*n*float64(b.N)/b.Elapsed().Seconds()/jit.PeakFlops(b), "%peak")
			sums, err := c.Download(b.Context(), stream)
			require.NoError(b, err)
			require.Equal(b, []float32{n}, slices.Compact(sums))
		})
	}
}

// BenchmarkAtomics makes 131,072 global additions to 256 counters.
func BenchmarkAtomics(b *testing.B) {
	stream, kernel := load(b, "gfx942", "count")
	counters, err := hip.Alloc[uint32](stream.Device(), 256)
	require.NoError(b, err)
	for b.Loop() {
		require.NoError(b, stream.Launch(kernel, hip.Cover(1<<17, 256), counters))
		require.NoError(b, stream.Synchronize(b.Context()))
	}
}
