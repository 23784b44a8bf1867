package jit

import (
	"bytes"
	"encoding/csv"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// A capture is one instruction's result on a card. Its inputs are v0 and on, and its result is v6.
type capture struct{ target, mode, instruction, inputs, result, subject string }

// isApproximate matches the subjects in which docs/fidelity.md says that results differ from a card's.
var isApproximate = regexp.MustCompile(`^(last bits|dot2) `)

func TestResultsCapturedOnCards(t *testing.T) {
	text, err := os.ReadFile(testenv.Data(t, "silicon/vectors.csv"))
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	var captures []capture
	for _, row := range rows[1:] {
		if c := (capture{row[0], row[1], row[2], row[3], row[4], row[5]}); !isApproximate.MatchString(c.subject) {
			captures = append(captures, c)
		}
	}
	require.NotEmpty(t, captures)
	checkOnEveryEngine(t, captures)
}

// The fp8 results are from j0nsh1n/rdna4-study, and the rounding from the tests of AMD's rocjitsu.
func TestConversionsKnownFromCards(t *testing.T) {
	checkOnEveryEngine(t, []capture{
		{"gfx1201", "f0", "v_cvt_pk_fp8_f32 v6, v0, v1", "7fc00000 ff800001", "ffff", "every NaN has one code"},
		{"gfx1201", "f0", "v_cvt_pk_bf8_f32 v6, v0, v1", "7fc00000 ff800001", "fefe", "every NaN has one code"},
		{"gfx1201", "f0", "v_cvt_f32_fp8 v6, v0", "7f", "ffc00000", "every NaN decodes alike"},
		{"gfx1201", "8000f0", "v_cvt_pk_bf8_f32 v6, v0, v1", "7f000000 7f800000", "7c7b", "only finite values saturate"},
		{"gfx1100", "2f3", "v_cvt_pk_u8_f32 v6, v0, 0, 0", "3fc00000", "00000001", "1.5 toward zero"},
	})
}

// Each exact product lies just beside a tie of f16, which is its nearest f32. The results are model-labelled.
func TestANarrowedProductRoundsOnce(t *testing.T) {
	checkOnEveryEngine(t, []capture{
		{"gfx1100", "2f0", "v_fma_mixlo_f16 v6, v0, v1, 0", "3f800fff 3f800001", "3c01", "above the tie"},
		{"gfx1100", "2f0", "v_fma_mixlo_f16 v6, v0, v1, 0", "bf803001 3f7ffffe", "bc01", "below the tie"},
		{"gfx1100", "2f0", "v_fma_mixlo_f16 v6, v0, v1, 0", "7f000000 7f000000", "7c00", "beyond f32"},
		{"gfx1100", "2f0", "v_fma_mixlo_f16 v6, v0, v1, 0", "80800000 00800000", "8000", "below f32"},
		{"gfx1100", "2f0", "v_fma_mixlo_f16 v6, v0, v1, 0", "80000000 3f800000", "0000", "a sum of zeros"},
	})
}

func checkOnEveryEngine(t *testing.T, captures []capture) {
	engines := map[string]wave.Engine{"interp": interp.NewEngine()}
	for _, host := range availableHosts() {
		engines["native "+strconv.Itoa(int(host))] = verifiedThread(host)
	}
	programs := map[string][]byte{}
	for _, c := range captures {
		key := c.target + c.instruction
		if programs[key] == nil { // the jump keeps every register live
			programs[key] = wavetest.Assemble(t, isa.Lookup(c.target), 32, c.instruction+"\ns_sleep 0\ns_setpc_b64 s[0:1]")
		}
		for name, engine := range engines {
			if got, want := c.run(t, programs[key], engine), hex(t, c.result); got != want {
				t.Errorf("%v: %s gives %x", c, name, got)
			}
		}
	}
}

func hex(t *testing.T, digits string) uint32 {
	value, err := strconv.ParseUint(digits, 16, 32)
	require.NoError(t, err)
	return uint32(value)
}

func (c capture) run(t *testing.T, code []byte, engine wave.Engine) uint32 {
	m := wavetest.New(isa.Lookup(c.target), 32, code)
	m.Mode = wave.Mode(hex(t, c.mode))
	for i, input := range strings.Fields(c.inputs) {
		value := hex(t, input)
		m.Fill(i, func(int) uint32 { return value })
	}
	m.Fill(6, func(int) uint32 { return 0xdeadbeef })
	engine.Bind(m.Env)
	require.NotEqual(t, wave.Faulted, engine.Run(m.Wave), "%v: %v", c, engine.Fault())
	return m.Row(6)[31] & (1<<(4*len(c.result)) - 1)
}
