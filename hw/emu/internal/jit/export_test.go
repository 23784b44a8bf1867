package jit

import (
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

func availableHosts() []Host {
	return slices.DeleteFunc([]Host{AVX2, AVX512, NEON}, func(h Host) bool { return !h.Available() })
}

// BestHost is the widest that this process can run. It skips the test if there is none.
func BestHost(tb testing.TB) Host {
	tb.Helper()
	hosts := availableHosts()
	if len(hosts) == 0 {
		tb.Skip("this host has no JIT")
	}
	return hosts[len(hosts)-1]
}

// PeakFlops measures this core with a run of independent f32 multiply-adds on its widest vectors, fed from its first cache.
func PeakFlops(tb testing.TB) (flops float64) {
	tb.Helper()
	const rows, columns, depth, repeats = 8, 32, 32, 10_000
	out, count := BestHost(tb).newEmitter(), lir.Wave.Field(int32(unsafe.Offsetof(wave.Wave{}.Budget)), 8)
	out.Reset(lir.WaveShape{Lanes: 64})
	top, cell := out.NewLabel(), lir.Cell{Row: lir.Row{Base: lir.Frame, Offset: lir.SlotOffset(0)}}
	out.Bind(top)
	out.Multiply("peak", func() *lir.Product {
		anywhere := func(int, int) lir.Cell { return cell }
		return &lir.Product{Rows: rows, Columns: columns, Depth: depth, A: anywhere, Sum: anywhere, B: func(int, int, int) lir.Cell { return cell }}
	})
	out.Assign(count.Set(count.Sub(lir.Int(1))))
	out.JumpIf(count, top)
	out.Exit(lir.Int(0))
	var u unit
	code, err := out.Finish()
	require.NoError(tb, err)
	require.NoError(tb, u.install(code))
	t := &Thread{frame: abi.NewFrame(), last: &u}
	for range 50 {
		start := time.Now()
		t.call(&wave.Wave{Budget: repeats}, t.last.text)
		flops = max(flops, 2*rows*columns*depth*repeats/time.Since(start).Seconds())
	}
	return flops
}
