package barrier_test

import (
	"testing"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/checkertest"
)

func TestBarriers(t *testing.T) {
	const (
		store     = "v_lshlrev_b32 v1, 2, v0; ds_write_b32 v1, v0;"
		firstWave = "v_readfirstlane_b32 s4, v0; s_cmp_eq_u32 s4, 0;"
	)
	checkertest.Run(t, check.Barrier, []checkertest.Case{{
		Name: "lanes skip it and come back", Source: "s_mov_b64 exec, 1; s_barrier; ?;" + store, Bug: "s_mov_b64 exec, -1", Fix: "",
		Message: "63 of a wave's 64 work-items skip it", Sites: []string{"s_barrier", "ds_write_b32"},
	}, {
		Name: "waves meet at two", Waves: 2, Source: firstWave + "s_cbranch_scc1 ?; s_barrier; s_endpgm; other: s_barrier", Bug: "other", Fix: "0",
		Message: "meet at different barriers", Sites: []string{"s_barrier", "s_barrier"},
	}, {
		Name: "a wave skips it and goes on", Waves: 2, Source: firstWave + "s_cbranch_scc1 ?; s_barrier; work:" + store + "end:", Bug: "work", Fix: "end",
		Message: "a wave skips it, and then goes on", Sites: []string{"s_barrier", "ds_write_b32"},
	}})
}
