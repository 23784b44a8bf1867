package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/counters"
)

func TestFormsOfAnInstruction(t *testing.T) {
	for line, want := range map[string]string{
		"v_fma_f32 v0, -|v1|, 0.5, -4 clamp":                     "|neg|abs|inline float|clamp",
		"v_add_f16_e32 v0.h, s1, v2.l":                           "|high half|low half",
		"v_pk_mul_f16 v0, v1, v2 op_sel:[1,0] neg_hi:[0,1]":      "|op_sel:[1,0]|neg_hi:[0,1]",
		"buffer_load_dword a1, v0, s[4:7], m0 offen offset:4 nt": "|AGPR|m0|offen|offset",
		"s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 4)":              "|hwreg(HW_REG_MODE, 0, 4)",
		"s_waitcnt vmcnt(3)":                                     "",
	} {
		forms := formsOf(line)
		assert.Equal(t, want, strings.NewReplacer(forms[0]+" ", "", forms[0], "").Replace(strings.Join(forms, "|")), line)
	}
	assert.Equal(t, []string{"v_dual_mov_b32", "v_dual_add_f32"}, formsOf("v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v1, v2, v3"))
}

func TestSkeletonKeepsWhatMakesAForm(t *testing.T) {
	line := "v_mfma_f32_32x32x8_f16 a[0:15], -|v12|, s3, 0x3f80 offset:-16 offset1:7 op_sel:[1,0] abid:2"
	assert.Equal(t, "v_mfma_f32_32x32x8_f16 a, -|v|, s, 0x offset: offset1: op_sel:[1,0] abid:2", string(skeletonOf(line, nil)))
}

func TestDescriptorIsTheLastConstant(t *testing.T) {
	var known constants
	load := scalarUseOf("buffer_load_dword v1, off, s[4:7], s8")
	known.step(scalarUseOf("s_mov_b32 s7, 0x20000"))
	known.step(scalarUseOf("s_cmp_eq_u32 s7, 0"))
	assert.Equal(t, "0x00020000", known.step(load))
	known.step(scalarUseOf("s_load_dwordx4 s[4:7], s[0:1], 0x0"))
	assert.Empty(t, known.step(load))
}

func TestOnlyExecutedFormsAreJudged(t *testing.T) {
	site := func(instruction string, activeLanes uint64) counters.Site {
		s := counters.Site{Instruction: instruction}
		s.Counts[counters.TotalLanes], s.Counts[counters.ActiveLanes] = 64, activeLanes
		return s
	}
	executed, folder := newExecuted(), t.TempDir()
	executed.add(&counters.Dispatch{GPU: &hw.GPU{Target: 90010}, Sites: []counters.Site{
		site("ds_read_u8_d16_hi v0, v1", 1), site("buffer_load_short_d16 v0, off, s[0:3], 0", 0),
	}})
	require.NoError(t, executed.save(folder))

	var out strings.Builder
	require.NoError(t, listUnjudged(&out, folder, []string{"../../conformance/kernels/access.hipfb"}))
	assert.NotContains(t, out.String(), "gfx9 ds_read_u8_d16_hi\t")
	for _, unjudged := range []string{"gfx10 ds_read_u8_d16_hi", "gfx9 buffer_load_short_d16", "gfx12 global_load_tr_b64", "gfx11 descriptor 0x31014000"} {
		assert.Contains(t, out.String(), unjudged+"\t")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("buffer_load_dword v1, -|v0|, s[124:127], sext(s3) offen :: s_mov_b32 s127, -1")
	f.Fuzz(func(_ *testing.T, line string) {
		formsOf(line)
		skeletonOf(line, nil)
		new(constants).step(scalarUseOf(line))
	})
}
