package emu_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func Example() {
	machine, err := emu.New(emu.Config{GPU: "mi210", GPUs: 2})
	if err != nil {
		panic(err)
	}
	defer machine.Close()
	client, err := machine.Open()
	if err != nil {
		panic(err)
	}
	for _, gpu := range client.Topology().GPUs {
		fmt.Println(gpu.Name, gpu.Target, gpu.ComputeUnits)
	}
	// Output:
	// AMD Instinct MI210 gfx90a 104
	// AMD Instinct MI210 gfx90a 104
}

func TestProductsMatchCapturedNodes(t *testing.T) {
	for name, folder := range map[string]string{
		"MI50": "gfx906-radeon-vii", "gfx908": "gfx908-mi100", "AMD Instinct MI300X": "gfx942-mi300x-spx",
		"gfx950": "gfx950-mi350x", "Radeon RX 7900 XTX": "gfx1100-rx7900xtx", "9070-xt": "gfx1201-rx9070xt",
	} {
		captured, err := os.ReadFile(testenv.Data(t, "topology/nodes/"+folder+"/properties"))
		require.NoError(t, err)
		ours := string(sysfs.Render(newRig(t, emu.Config{GPU: name}).Topology())["nodes/1/properties"])
		for line := range strings.Lines(string(captured)) {
			switch key, _, _ := strings.Cut(line, " "); key {
			case "simd_count", "max_waves_per_simd", "lds_size_in_kb", "wave_front_size", "array_count", "simd_arrays_per_engine",
				"simd_per_cu", "max_slots_scratch_cu", "gfx_target_version", "num_sdma_engines", "num_sdma_xgmi_engines",
				"num_sdma_queues_per_engine", "num_cp_queues", "num_xcc", "cwsr_size", "ctl_stack_size":
				assert.Contains(t, ours, "\n"+strings.TrimSpace(line)+"\n", name)
			}
		}
	}
}

func TestEveryShrunkenShapeIsEvenAndSurvivesSysfs(t *testing.T) {
	for _, product := range emu.Products() {
		accepted := 0
		for cus := 1; cus <= product.GPU.ComputeUnits; cus++ {
			topology, err := emu.NewTopology(emu.Group{GPU: product.Alias, Count: 1, CUs: cus})
			if err != nil {
				require.ErrorIs(t, err, hw.ErrInvalid)
				continue
			}
			accepted++
			files := fstest.MapFS{}
			for path, data := range sysfs.Render(topology) {
				files[path] = &fstest.MapFile{Data: data}
			}
			read, err := sysfs.Read(files)
			require.NoError(t, err)
			gpu := read.GPUs[0]
			require.Equal(t, cus, gpu.ComputeUnits)
			require.Zero(t, cus%gpu.XCCs+gpu.ShaderEngines%gpu.XCCs)
			require.LessOrEqual(t, gpu.ShaderEngines*gpu.ArraysPerEngine, cus)
		}
		assert.GreaterOrEqual(t, accepted, 30, product.Alias)
	}
}

func TestConfigRefusals(t *testing.T) {
	for text, config := range map[string]emu.Config{
		"use one of gfx1030": {GPU: "gfx803"},
		"65 GPUs":            {GPUs: 65},
		"305 compute units":  {CUs: 305},
		"in pairs":           {GPU: "gfx1100", CUs: 3},
		"try 96":             {CUs: 101},
		"bytes of VRAM":      {VRAM: 1 << 40},
		"threads":            {Threads: -1},
		"no engine":          {Engine: "sve"},
		"needs a CPU":        {Topology: &hw.Topology{}},
	} {
		_, err := emu.New(config)
		assert.ErrorIs(t, err, hw.ErrInvalid, text)
		assert.ErrorContains(t, err, text)
	}
}
