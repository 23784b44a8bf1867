package jit

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Random programs seldom give these instructions terms that are close enough in size to cancel or to tie.
func TestEnginesRoundSumsAlike(t *testing.T) {
	const lanes = 64
	random := rand.New(rand.NewPCG(*seedFlag, 0))
	draw := func(int) uint32 {
		if random.IntN(4) == 0 {
			return randomValue(random)
		}
		nearOne := (0x3c00_3c00 + random.Uint32()&0x07ff_07ff) | random.Uint32()&0x8000_8000
		return nearOne &^ (1<<random.IntN(24) - 1)
	}
	hosts(t, func(t *testing.T, host Host) {
		for _, name := range []string{"gfx90a", "gfx1030", "gfx1100", "gfx1201"} {
			target, thread := isa.Lookup(name), verifiedThread(host)
			code := wavetest.Assemble(t, target, lanes, `
				v_dot2_f32_f16 v3, v0, v1, v2
				v_fma_mixlo_f16 v4, v0, v1, 0
				v_fma_mixhi_f16 v4, v0, v1, v2 op_sel_hi:[0,1,0]
				s_sleep 0
				s_setpc_b64 s[0:1]`)
			want, got := wavetest.New(target, lanes, code), wavetest.New(target, lanes, code)
			for range 500 {
				for row := range 3 {
					want.Fill(row, draw)
					copy(got.Row(row), want.Row(row))
				}
				for m, engine := range map[*wavetest.Machine]wave.Engine{want: interp.NewEngine(), got: thread} {
					m.PC = wavetest.CodeAddr
					engine.Bind(m.Env)
					require.NotEqual(t, wave.Faulted, engine.Run(m.Wave))
				}
				for row := 3; row <= 4; row++ {
					require.Equal(t, want.Row(row), got.Row(row), "v%d on %s, of\n%x\n%x\n%x", row, name, want.Row(0), want.Row(1), want.Row(2))
				}
			}
			require.Less(t, thread.Interpreted(), uint64(3*500), "the arithmetic ran as native code")
		}
	})
}
