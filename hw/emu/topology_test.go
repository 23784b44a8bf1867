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
		assert.GreaterOrEqual(t, accepted, min(30, product.GPU.ComputeUnits/2), product.Alias)
	}
}

func TestConfigRefusals(t *testing.T) {
	for text, config := range map[string]emu.Config{
		"nearest name is rx7900xt,":               {GPU: "rx7900x"},
		"nearest name is gfx1151,":                {GPU: "gfx1151x"},
		"has no mode qpx; use spx, dpx, tpx, cpx": {GPU: "mi300a-qpx"},
		"has no partition modes":                  {GPU: "mi210-cpx"},
		"partitions included":                     {GPU: "mi300x-cpx", GPUs: 9},
		"65 GPUs":                                 {GPUs: 65},
		"305 compute units":                       {CUs: 305},
		"in pairs":                                {GPU: "gfx1100", CUs: 3},
		"try 96":                                  {CUs: 101},
		"bytes of VRAM":                           {VRAM: 1 << 40},
		"threads":                                 {Threads: -1},
		"no engine":                               {Engine: "sve"},
		"needs a CPU":                             {Topology: &hw.Topology{}},
	} {
		_, err := emu.New(config)
		assert.ErrorIs(t, err, hw.ErrInvalid, text)
		assert.ErrorContains(t, err, text)
	}
}

// The shape and the links are those of a captured machine, but for the bandwidth between GPUs, which Linux gives as zero.
func TestPartitionsAreLikeTheCaptured(t *testing.T) {
	topology, err := emu.NewTopology(emu.Group{GPU: "MI300X CPX", Count: 2})
	require.NoError(t, err)
	require.Len(t, topology.GPUs, 16)
	first, last, other := topology.GPUs[0], topology.GPUs[7], topology.GPUs[8]
	assert.Equal(t, []int{1, 4, 38, 2, 0}, []int{first.XCCs, first.ShaderEngines, first.ComputeUnits, first.SDMAEngines, first.XGMISDMAEngines})
	assert.Equal(t, first.UniqueID, last.UniqueID)
	assert.NotEqual(t, first.UniqueID, other.UniqueID)
	assert.Equal(t, first.PCI.Location+7, last.PCI.Location)
	assert.Contains(t, topology.Links, hw.Link{From: first.Node, To: last.Node, Kind: hw.XGMI, Weight: 13, MegabytesPerSecond: 819200})
	assert.Contains(t, topology.Links, hw.Link{From: first.Node, To: other.Node, Kind: hw.XGMI, Weight: 41, MegabytesPerSecond: 64000})
}

func TestProductsAreFoundAsPeopleWriteThem(t *testing.T) {
	for name, target := range map[string]hw.Target{
		"Strix Halo": 110501, "Radeon 8060S": 110501, "AMD Radeon PRO W7900": 110000, "7800 XT": 110001, "GFX90C": 90012, "mi300a": 90402,
	} {
		product, err := emu.FindProduct(name)
		require.NoError(t, err)
		assert.Equal(t, target, product.GPU.Target, name)
		assert.Equal(t, target == 110501 || target == 90012 || target == 90402, product.GPU.Integrated, name)
	}
}
