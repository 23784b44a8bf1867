package interp_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// BenchmarkInstruction times single instructions of a full gfx942 wave.
func BenchmarkInstruction(b *testing.B) {
	const repeats = 64
	target := isa.Lookup("gfx942")
	names := []string{
		"s_add_u32", "s_load_dwordx4", "v_mov_b32", "v_add_u32", "v_xor_b32", "v_add_co_u32", "v_cndmask_b32", "v_cmp_lt_u32",
		"v_lshl_add_u64", "v_lshlrev_b64", "v_mad_u64_u32", "v_add_f32", "v_fma_f32", "v_pk_fma_f32", "v_fma_f64", "v_max_f32",
		"v_cmp_lt_f32", "v_cvt_f32_i32", "v_rcp_f32", "v_exp_f32", "v_div_scale_f32", "v_div_fmas_f32", "v_div_fixup_f32",
		"v_cvt_f16_f32", "v_pk_fma_f16", "global_load_dword", "global_store_dword", "global_load_dwordx4", "buffer_load_dwordx4",
		"scratch_load_dword", "ds_read_b32", "ds_add_u32", "ds_bpermute_b32", "v_mfma_f32_32x32x8_f16", "v_mfma_f32_16x16x16_f16",
		"v_mfma_f32_32x32x2_f32", "v_mfma_i32_16x16x32_i8",
	}
	for _, code := range target.Specimens(64) {
		in, err := target.Decode(code, 64)
		at := slices.Index(names, in.Mnemonic())
		if err != nil || at < 0 {
			continue
		}
		names = slices.Delete(names, at, at+1)
		b.Run(in.Mnemonic(), func(b *testing.B) {
			m, it := wavetest.New(target, 64, append(bytes.Repeat(code, repeats), endProgram(target)...)), interp.New()
			for row := 32; row < 128; row++ {
				m.Fill(row, func(lane int) uint32 { return 0x3F803C00 + uint32(lane*row)<<4 })
			}
			if in.Mem.Space != isa.NoSpace {
				c := &instCase{Machine: m, in: &in, name: in.Mnemonic()}
				c.aim(1)
				m.SetPair(isa.EXEC, m.Env.AllLanes())
			}
			for b.Loop() {
				m.PC = wavetest.CodeAddr
				if it.Run(m.Wave) != wave.Ended {
					b.Fatal(it.Fault())
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/repeats, "ns/op")
		})
	}
}
