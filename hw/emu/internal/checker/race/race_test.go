package race_test

import (
	"testing"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/checkertest"
)

func TestRaces(t *testing.T) {
	const (
		own        = "v_lshlrev_b32 v1, 2, v0;"
		neighbours = "v_xor_b32 v2, 256, v1;" // in the other wave
		// The first workgroup writes and then raises a flag. The second waits for the flag and then reads.
		writer = own + "v_mov_b32 v3, 0; v_mov_b32 v4, 1; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 wait; global_store_dword v1, v0, s[0:1];"
		flag   = "s_mov_b64 exec, 1; global_atomic_swap v3, v4, s[0:1] offset:2048; s_endpgm;" +
			"wait: global_load_dword v5, v3, s[0:1] offset:2048 glc; s_waitcnt vmcnt(0); v_cmp_eq_u32 vcc, 0, v5; s_cbranch_vccnz wait;"
		reader = "global_load_dword v5, v1, s[0:1]"
	)
	checkertest.Run(t, check.Race, []checkertest.Case{{
		Name: "a read of LDS", Waves: 2, Source: own + neighbours + "ds_write_b32 v1, v0 offset:0; s_waitcnt lgkmcnt(0); ?; ds_read_b32 v3, v2", Fix: "s_barrier",
		Message: "of LDS, between waves of one workgroup", Sites: []string{"ds_write_b32", "ds_read_b32"},
	}, {
		Name: "bytes of one dword", Waves: 2, Bug: "0", Fix: "1",
		Source:  "v_lshrrev_b32 v1, 6, v0; v_add_u32 v2, 1, v1; v_mul_u32_u24 v1, ?, v1; ds_write_b8 v1, v2",
		Message: "at offset 0 of LDS", Sites: []string{"ds_write_b8", "ds_write_b8"},
	}, {
		Name: "workgroups whose ranges overlap", Groups: 2, Bug: "252", Fix: "256",
		Source:  own + "s_mul_i32 s4, s2, ?; v_add_u32 v1, s4, v1; global_store_dword v1, v0, s[0:1]",
		Message: "at offset 252 of an allocation, between workgroups", Sites: []string{"global_store_dword", "global_store_dword"},
	}, {
		Name: "a store among atomics", Groups: 2, Bug: "global_store_dword", Fix: "global_atomic_add",
		Source:  own + "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 other; global_atomic_add v1, v0, s[0:1]; s_endpgm; other: ? v1, v0, s[0:1]",
		Message: "between workgroups", Sites: []string{"global_atomic_add", "global_store_dword"},
	}, {
		Name: "no release", Groups: 2, Source: writer + "?;" + flag + "buffer_wbinvl1_vol;" + reader, Fix: "s_waitcnt vmcnt(0)",
		Message: "the writer lacks a release fence", Sites: []string{"global_load_dword", "global_store_dword"},
	}, {
		Name: "no acquire", Groups: 2, Source: writer + "s_waitcnt vmcnt(0);" + flag + "?;" + reader, Fix: "buffer_wbinvl1_vol",
		Message: "the reader lacks an acquire fence", Sites: []string{"global_load_dword", "global_store_dword"},
	}})
}
