//go:build linux && (amd64 || arm64)

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// A hipReport is what describe.hip prints.
type hipReport struct {
	PID  int
	GPUs []struct {
		Bus, Target                            string
		CUs, MiB, MemoryMHz, MemoryBits, Peers int
	}
}

// An smiReport is JSON of amd-smi's.
type smiReport struct {
	t    *testing.T
	root any
}

// at follows a path of names and indexes, which dots separate.
func (r smiReport) at(path string) string {
	r.t.Helper()
	value := r.root
	for step := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step]
		case []any:
			index, err := strconv.Atoi(step)
			require.NoError(r.t, err, path)
			require.Less(r.t, index, len(parent), "%s in %v", path, r.root)
			value = parent[index]
		default:
			require.Fail(r.t, "nothing there", "%s in %v", path, r.root)
		}
	}
	return fmt.Sprint(value)
}

// askBoth runs some commands of amd-smi beside a HIP program.
func askBoth(t *testing.T, s stack, commands ...string) (hip hipReport, smi map[string]smiReport) {
	stacktest.Need(t, rooted.ROCm72, "amd-smi")
	folder, script := t.TempDir(), "true"
	for i, command := range commands {
		script += fmt.Sprintf(" && amd-smi %s --json >'%s/%d'", command, folder, i)
	}
	var diagnostics strings.Builder
	cmd := s.serve(t, "--gpu "+s.target+":2", s.hip(t, "describe"), script)
	cmd.Stderr = &diagnostics
	text, err := cmd.Output()
	require.NoError(t, err, &diagnostics)
	assert.NotContains(t, diagnostics.String(), "pumice:")
	require.NoError(t, json.Unmarshal(text, &hip))

	smi = map[string]smiReport{}
	for i, command := range commands {
		text, err := os.ReadFile(filepath.Join(folder, strconv.Itoa(i)))
		require.NoError(t, err)
		report, decoder := smiReport{t: t}, json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&report.root), "%s", text)
		smi[strings.Fields(command)[0]] = report
	}
	return hip, smi
}

func TestAMDSMIAgreesWithHIP(t *testing.T) {
	t.Parallel()
	for _, want := range []struct{ target, memory, pcie, firmware, link string }{
		{"gfx950", "HBM3E", "Gen 5", "36", "XGMI"},
		{"gfx1100", "GDDR6", "Gen 4", "2140", "PCIE"},
	} {
		t.Run(want.target, func(t *testing.T) {
			hip, smi := askBoth(t, rocm7.on(want.target),
				"static --asic --bus --vram", "metric --clock --pcie", "firmware", "topology --access --link-type", "process", "xgmi --metric")
			require.Len(t, hip.GPUs, 2)
			for i, gpu := range hip.GPUs {
				static := func(path string) string { return smi["static"].at(fmt.Sprint("gpu_data.", i, ".", path)) }
				metric := func(path string) string { return smi["metric"].at(fmt.Sprint("gpu_data.", i, ".", path)) }
				cus := gpu.CUs
				if want.memory == "GDDR6" {
					cus *= 2 // HIP counts a Radeon's in pairs
				}
				assert.Equal(t, gpu.Bus, static("bus.bdf"))
				assert.Equal(t, strings.Split(gpu.Target, ":")[0], static("asic.target_graphics_version"))
				assert.Equal(t, strconv.Itoa(cus), static("asic.num_compute_units"))
				assert.Equal(t, strconv.Itoa(gpu.MiB), static("vram.size.value"))
				assert.Equal(t, strconv.Itoa(gpu.MemoryBits), static("vram.bit_width"))
				assert.Equal(t, strconv.Itoa(gpu.MemoryMHz), metric("clock.mem_0.max_clk.value"))
				assert.Equal(t, strconv.Itoa(gpu.MemoryMHz), metric("clock.mem_0.clk.value"))
				assert.Equal(t, want.memory, static("vram.type"))
				assert.Equal(t, want.pcie, static("bus.pcie_interface_version"))
				assert.Equal(t, static("bus.max_pcie_speed.value"), metric("pcie.speed.value"))
				assert.Equal(t, "16", metric("pcie.width"))
				assert.Equal(t, "CP_MEC1 "+want.firmware, smi["firmware"].at(fmt.Sprint(i, ".fw_list.0.fw_id"))+" "+smi["firmware"].at(fmt.Sprint(i, ".fw_list.0.fw_version")))

				assert.Equal(t, 1, gpu.Peers)
				assert.Equal(t, "ENABLED", smi["topology"].at(fmt.Sprint(i, ".links.", 1-i, ".link_status")))
				assert.Equal(t, want.link, smi["topology"].at(fmt.Sprint(i, ".links.", 1-i, ".link_type")))
				if want.link == "XGMI" {
					assert.Equal(t, "512", smi["xgmi"].at(fmt.Sprint("xgmi_metric.0.", i, ".link_metrics.max_bandwidth.value")))
					assert.Equal(t, "0", smi["xgmi"].at(fmt.Sprint("xgmi_metric.0.", i, ".link_metrics.links.", 1-i, ".read.value")))
				}
			}
			assert.Equal(t, strconv.Itoa(hip.PID), smi["process"].at("1.process_list.0.process_info.pid"))
			for _, path := range []string{"mem_usage.value", "memory_usage.vram_mem.value"} {
				held, err := strconv.Atoi(smi["process"].at("1.process_list.0.process_info." + path))
				require.NoError(t, err)
				assert.InDelta(t, 1.25*(1<<30), held, 0.25*(1<<30), "1 GiB, and what ROCr keeps")
			}
		})
	}
}

func TestRocmSMIShowsProcesses(t *testing.T) {
	t.Parallel()
	showPIDs := testenv.Tool(t, "rocm-smi") + " --showpids"
	text := output(t, serve(t, "--gpu gfx90a:2", "sh", "-c", `"$0" "$1" && echo afterwards && $1`, rocm5.hip(t, "describe"), showPIDs))
	var hip hipReport
	require.NoError(t, json.NewDecoder(strings.NewReader(text)).Decode(&hip))
	during, afterwards, _ := strings.Cut(text, "afterwards")
	assert.Regexp(t, fmt.Sprintf(`\n%d\s+describe\S*\s+[12]\s+1\d{9}\s`, hip.PID), during)
	assert.Contains(t, afterwards, "No KFD PIDs currently running")
}

func TestGPUsAreListedAmongTheHostsDevices(t *testing.T) {
	t.Parallel()
	const devices = "/sys/bus/pci/devices"
	hosts, err := os.ReadDir(devices)
	if err != nil {
		t.Skipf("the host has no PCI bus: %v", err)
	}
	want := map[string]bool{".": true, "..": true, "0000:03:00.0": true, "0000:04:00.0": true}
	for _, device := range hosts {
		want[device.Name()] = true
	}
	got := strings.Fields(output(t, serve(t, "--gpu gfx942:2", "ls", "-a", devices)))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(want)), got)
}
