package uninit_test

import (
	"testing"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/checkertest"
)

func TestUnwrittenValues(t *testing.T) {
	const (
		offsets = "v_lshlrev_b32 v1, 2, v0;"
		load    = "global_load_dword v2, v1, s[0:1]; s_waitcnt vmcnt(0);"
		branch  = "v_cmp_eq_u32 vcc, 5, v2; s_and_b64 exec, exec, vcc"
	)
	checkertest.Run(t, check.Uninit, []checkertest.Case{{
		Name: "memory", Source: offsets + "?;" + load + branch, Bug: "", Fix: "global_store_dword v1, v0, s[0:1]",
		Message: "a value from unwritten memory decides a branch", Sites: []string{"s_and_b64", "global_load_dword"},
	}, {
		Name: "a register", Source: "?;" + branch, Bug: "", Fix: "v_mov_b32 v2, 0",
		Message: "a register that was never set decides a branch", Sites: []string{"s_and_b64"},
	}, {
		Name: "a lane that was inactive", Source: "s_lshr_b64 exec, exec, ?; v_mov_b32 v2, 0; s_mov_b64 exec, -1;" + branch, Bug: "1", Fix: "0",
		Message: "never set", Sites: []string{"s_and_b64"},
	}, {
		Name: "bits that a mask keeps", Bug: "0x1ff", Fix: "0xff",
		Source:  offsets + "global_store_byte v1, v0, s[0:1];" + load + "v_and_b32 v2, ?, v2;" + branch,
		Message: "decides a branch", Sites: []string{"s_and_b64", "global_load_dword"},
	}, {
		Name: "LDS in an address", Bug: "", Fix: "ds_write_b32 v1, v1",
		Source:  offsets + "?; ds_read_b32 v2, v1; s_waitcnt lgkmcnt(0); v_and_b32 v2, 252, v2; global_store_dword v2, v0, s[0:1]",
		Message: "unwritten LDS decides an address", Sites: []string{"global_store_dword", "ds_read_b32"},
	}, {
		Name: "a sum, but not a copy", Bug: "v_add_u32 v2, 1, v2", Fix: "",
		Source:  offsets + load + "?; global_store_dword v1, v2, s[0:1] offset:1024",
		Message: "goes through arithmetic whose result is stored", Sites: []string{"global_store_dword", "global_load_dword"},
	}})
}
