//go:build linux && (amd64 || arm64)

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func TestRocmSMI(t *testing.T) {
	t.Parallel()
	smi := testenv.Tool(t, "rocm-smi")
	var cards map[string]map[string]string
	require.NoError(t, json.Unmarshal([]byte(output(t, serve(t, "--gpu mi210:2 --vram 1GiB", smi,
		"--json", "--showid", "--showtemp", "--showpower", "--showuse", "--showmeminfo", "vram"))), &cards))
	assert.Len(t, cards, 2)
	assert.Subset(t, cards["card1"], map[string]string{
		"GPU ID": "0x740f", "Temperature (Sensor junction) (C)": "30.0", "Average Graphics Package Power (W)": "41.6",
		"GPU use (%)": "0", "VRAM Total Memory (B)": "1073741824",
	})
	// This release prints the uncorrectable errors last, under the other heading.
	assert.Regexp(t, `(?s)UMC +ENABLED +0 +0.*UMC +ENABLED +0 +1`, output(t, serve(t, "--gpu mi210:2 --inject ecc:gpu=1", smi, "--showrasinfo", "umc")))
	assert.Regexp(t, `\n0 .* 150Mhz .* 0%`, output(t, serve(t, "--gpu mi300x", smi)))
}

func TestAProgramIsTracedAndCounted(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		const items = "1048576"
		trace, counts := filepath.Join(t.TempDir(), "trace.pftrace"), filepath.Join(t.TempDir(), "counts.json")
		output(t, command(t, s.within(pumice(t), "profile", "-o", counts, "--", "run", "--gpu", s.target, "--trace", trace, "--", s.hip(t, "add"), items)...))
		got := testenv.QueryTrace(t, trace,
			`select name || ' ' || extract_arg(arg_set_id, 'debug.grid_x') from slice where category = 'dispatch' and name not glob '__amd*'`,
			`select extract_arg(arg_set_id, 'debug.to') || ' ' || (sum(extract_arg(arg_set_id, 'debug.bytes')) >> 20) from slice
				where category = 'copy' group by extract_arg(arg_set_id, 'debug.to') order by 1`)
		assert.Equal(t, [][]string{{"add " + items}, {"GPU 0 8", "host 4"}}, got)

		var report struct {
			Lines []struct {
				Kernel, File string
				Line         int
				Counters     map[string]int
			}
		}
		text, err := os.ReadFile(counts)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &report))
		additions := map[int]int{}
		for _, l := range report.Lines {
			if l.Kernel == "add" && l.Counters["OPS_F32"] > 0 {
				assert.Equal(t, "add.hip", filepath.Base(l.File))
				additions[l.Line] += l.Counters["OPS_F32"]
			}
		}
		assert.Equal(t, map[int]int{6: 1 << 20}, additions)
	})
}

func TestRangesAndCallsLieAroundTheirWork(t *testing.T) {
	t.Parallel()
	stacktest.Need(t, rooted.ROCm72, "libroctx-dev")
	trace := filepath.Join(t.TempDir(), "trace.pftrace")
	assert.Equal(t, "ok\n", output(t, rocm7.serve(t, "--cus 4 --gpu "+rocm7.target+" --trace "+trace, rocm7.hip(t, "ranges", "-lroctx64"))))
	const callers = `from flow join slice work on work.id = slice_in join slice call on call.id = slice_out
		join slice inside on inside.id = call.parent_id left join slice outside on outside.id = inside.parent_id `
	const ancestry = `ifnull(outside.name || ' > ', '') || inside.name || ' > ' || call.name`
	got := testenv.QueryTrace(t, trace,
		`select `+ancestry+` || ' ' || extract_arg(work.arg_set_id, 'debug.grid_x') || ' ' || count(*) `+callers+
			`where work.name = 'touch' and work.ts > inside.ts and work.ts + work.dur < inside.ts + inside.dur
			group by inside.id, extract_arg(work.arg_set_id, 'debug.grid_x') order by 1`,
		`select distinct `+ancestry+` `+callers+`where work.category = 'copy' and extract_arg(work.arg_set_id, 'debug.bytes') >= 1 << 20`,
		`select name || ' ' || ifnull(extract_arg(arg_set_id, 'debug.error'), 'ended') from slice where name in ('both', 'launched', 'whole', 'hipSetDevice') order by 1`)
	assert.Equal(t, [][]string{
		{"three > hipLaunchKernel 3 50", "whole > hipLaunchKernel 1 50", "whole > two > hipLaunchKernel 2 50"},
		{"whole > upload > hipMemcpy"},
		{"both ended", "hipSetDevice HIP error 101", "launched ended", "whole its process ended first"},
	}, got)
}

func TestAKilledProgramLeavesATrace(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace.json")
	ending, _ := failure(t, serve(t, "--trace "+trace, "sh", "-c", `"$0" demo --backend real && kill -KILL $$`, pumice(t)))
	assert.Equal(t, "signal: killed", ending)
	assert.NotEmpty(t, testenv.QueryTrace(t, trace, `select name from slice where category = 'dispatch'`)[0])
}

func TestObservingTheRealBackend(t *testing.T) {
	t.Parallel()
	const machine = "--gpu mi300x:2 --cus 1 --vram 64MiB"
	assert.Regexp(t, `\n1 +gfx942 +30°C .* / 64 MiB +0 B / 0 B +0 / 0`, output(t, serve(t, machine, pumice(t), "smi", "--backend", "real")))

	launch := []string{"--", "launch", "--backend", "real", "../../hw/emu/internal/count/testdata/known.hipfb", "loop", "--grid", "1", "--block", "64", "u32:9"}
	assert.Regexp(t, `(?s)Times are measured.*memory +[\d.]+ .B/s.*vector F64.*\nloop\n.*measured time.*SQ_WAVES +1\n`,
		output(t, serve(t, machine, append([]string{pumice(t), "profile"}, launch...)...)))
	ending, printed := failure(t, serve(t, machine, append([]string{pumice(t), "profile", "-o", filepath.Join(t.TempDir(), "c.pprof")}, launch...)...))
	assert.Equal(t, "exit status 2", ending)
	assert.Contains(t, printed, "a card gives no such counts")
}

// Without copy engines, ROCr copies with kernels that belong to no code object.
func TestROCrsOwnKernelsHaveNames(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		trace := filepath.Join(t.TempDir(), "trace.json")
		cmd := s.serve(t, "--cus 2 --trace "+trace+" --gpu "+s.target, s.hip(t, "features"), "launch")
		cmd.Env = append(cmd.Env, "HSA_ENABLE_SDMA=0")
		output(t, cmd)
		text, err := os.ReadFile(trace)
		require.NoError(t, err)
		assert.NotContains(t, string(text), "kernel at 0x")
		if s != rocm7 { // whose HIP has kernels of its own for small copies, and loads small code objects without any
			assert.Contains(t, string(text), "__amd_rocr_copyAligned")
		}
	})
}
