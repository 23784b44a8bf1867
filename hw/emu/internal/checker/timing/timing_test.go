package timing_test

import (
	"testing"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/checkertest"
)

func TestWaits(t *testing.T) {
	const loads = "v_mov_b32 v1, 0; global_load_dword v2, v1, s[0:1]; global_load_dword v3, v1, s[0:1];"
	checkertest.Run(t, check.Wait, []checkertest.Case{{
		Name: "a count that is too high", Source: loads + "s_waitcnt vmcnt(?); v_mov_b32 v4, v3", Bug: "1", Fix: "0",
		Message: "v3 is read before a wait", Sites: []string{"v_mov_b32_e32", "global_load_dword"},
	}, {
		Name: "loads finish in order", Source: loads + "s_waitcnt vmcnt(1); v_mov_b32 v4, ?", Bug: "v3", Fix: "v2",
		Message: "v3 is read", Sites: []string{"v_mov_b32_e32", "global_load_dword"},
	}, {
		Name: "the wrong counter", Source: loads + "s_waitcnt ?(0); v_mov_b32 v3, 0", Bug: "lgkmcnt", Fix: "vmcnt",
		Message: "v3 is overwritten", Sites: []string{"v_mov_b32_e32", "global_load_dword"},
	}, {
		Name: "scalar loads finish in any order", Bug: "1", Fix: "0",
		Source:  "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4; s_waitcnt lgkmcnt(?); s_mov_b32 s6, s4",
		Message: "s4 is read", Sites: []string{"s_mov_b32", "s_load_dword"},
	}, {
		Name: "a store of the other half", Bug: "ds_write_b16_d16_hi", Fix: "ds_write_b16",
		Source:  "v_mov_b32 v1, 0; v_mov_b32 v2, 0; global_load_short_d16_hi v2, v1, s[0:1]; ? v1, v2",
		Message: "v2 is read", Sites: []string{"ds_write_b16_d16_hi", "global_load_short_d16_hi"},
	}, {
		Name: "only the second time round a loop", Bug: "", Fix: "s_waitcnt vmcnt(0)",
		Source:  "v_mov_b32 v1, 0; s_mov_b32 s4, 1; top: v_mov_b32 v4, v2; global_load_dword v2, v1, s[0:1]; ?; s_sub_u32 s4, s4, 1; s_cbranch_scc0 top",
		Message: "v2 is read", Sites: []string{"v_mov_b32_e32", "global_load_dword"},
	}})
}

// The counts are those of the table of wait states in the CDNA 2 manual.
func TestHazards(t *testing.T) {
	checkertest.Run(t, check.Hazard, []checkertest.Case{{
		Name: "an SGPR for a memory access", Bug: "3", Fix: "4",
		Source:  "v_mov_b32 v1, s0; v_mov_b32 v2, 0; v_readfirstlane_b32 s0, v1; s_nop ?; global_load_dword v3, v2, s[0:1]",
		Message: "s0 is read after 4 of the 5 wait states", Sites: []string{"global_load_dword", "v_readfirstlane_b32"},
	}, {
		Name: "a VGPR for DPP", Source: "v_mov_b32 v1, 0; s_nop ?; v_mov_b32 v2, v1 row_shr:1", Bug: "0", Fix: "1",
		Message: "v1 is read after 1 of the 2", Sites: []string{"v_mov_b32_dpp", "v_mov_b32_e32"},
	}, {
		Name: "across a branch", Source: "v_mov_b32 v1, 0; ?; s_branch next; s_nop 7; next: v_mov_b32 v2, v1 row_shr:1", Bug: "", Fix: "s_nop 0",
		Message: "after 1 of the 2", Sites: []string{"v_mov_b32_dpp", "v_mov_b32_e32"},
	}, {
		Name: "a jump that is skipped", Bug: "s_nop 0", Fix: "s_branch next",
		Source:  "s_cmp_eq_u32 0, 0; v_mov_b32 v1, 0; s_cbranch_scc1 next; ?; next: v_mov_b32 v2, v1 row_shr:1",
		Message: "after 1 of the 2", Sites: []string{"v_mov_b32_dpp", "v_mov_b32_e32"},
	}, {
		Name: "a barrier outlasts a product", Source: "v_mfma_f32_16x16x4f32 v[4:7], v0, v0, 0; ?; v_mov_b32 v1, v4", Bug: "s_nop 0", Fix: "s_barrier",
		Message: "v4 is read after 1 of the 11", Sites: []string{"v_mov_b32_e32", "v_mfma_f32_16x16x4f32"},
	}, {
		Name: "the result of a matrix product", Source: "v_mfma_f32_16x16x4f32 v[4:7], v0, v0, 0; s_nop ?; v_mov_b32 v1, v4", Bug: "9", Fix: "10",
		Message: "v4 is read after 10 of the 11", Sites: []string{"v_mov_b32_e32", "v_mfma_f32_16x16x4f32"},
	}})
}
