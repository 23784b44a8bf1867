package bounds_test

import (
	"testing"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/checkertest"
)

func TestBounds(t *testing.T) {
	const offsets = "v_lshlrev_b32 v1, 2, v0;" // up to 252
	checkertest.Run(t, check.Mem, []checkertest.Case{{
		Name: "the last lane's store", Source: offsets + "global_store_dword v1, v0, s[0:1] offset:?", Bug: "3844", Fix: "3840",
		Message: "write of 4 bytes at offset 4096, past the end of an allocation of 4096 bytes", Sites: []string{"global_store_dword"},
	}, {
		Name: "one byte of a wide load", Source: offsets + "global_load_dwordx2 v[2:3], v1, s[0:1] offset:?", Bug: "3837", Fix: "3836",
		Message: "read of 8 bytes at offset 4089", Sites: []string{"global_load_dwordx2"},
	}, {
		Name: "only an active lane", Source: offsets + "s_lshr_b64 exec, exec, ?; global_store_dword v1, v0, s[0:1] offset:3844", Bug: "0", Fix: "1",
		Message: "at offset 4096", Sites: []string{"global_store_dword"},
	}, {
		Name: "a later wave of a later workgroup", Groups: 4, Waves: 4,
		Source: "v_lshl_add_u32 v1, s2, 8, v0; v_lshlrev_b32 v1, 2, v1; global_store_dword v1, v0, s[0:1] offset:?", Bug: "4", Fix: "0",
		Message: "at offset 4096", Sites: []string{"global_store_dword"},
	}, {
		Name: "an atomic", Source: offsets + "global_atomic_add v1, v0, s[0:1] offset:?", Bug: "3844", Fix: "3840",
		Message: "atomic update of 4 bytes", Sites: []string{"global_atomic_add"},
	}, {
		Name: "a scalar load that starts outside", Source: "s_load_dwordx4 s[4:7], s[0:1], ?", Bug: "4096", Fix: "4092",
		Message: "at offset 4096", Sites: []string{"s_load_dwordx4"},
	}, {
		Name: "LDS", Source: offsets + "ds_write_b32 v1, v0 offset:?", Bug: "772", Fix: "768",
		Message: "at offset 1024 of LDS, of which the workgroup has 1024 bytes", Sites: []string{"ds_write_b32"},
	}, {
		Name: "the second of a pair in LDS", Source: offsets + "ds_read2_b32 v[2:3], v1 offset1:?", Bug: "193", Fix: "192",
		Message: "at offset 1024 of LDS", Sites: []string{"ds_read2_b32"},
	}})
}
