package sysfs

import (
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// Files maps slash-separated paths inside a topology folder to their contents.
type Files map[string][]byte

// The driver numbers compute units from here, after the host's cores.
const firstProcessorID = 0x80001000

// Render writes the folder that Linux would show for a machine whose nodes are numbered from zero without
// gaps. GPUs[i] gets the render minor [kfd.FirstRenderMinor]+i. The nodes offer no shared virtual
// memory, so that clients do not ask for it.
func Render(topology *hw.Topology) Files {
	files := Files{
		"generation_id":     []byte("1\n"),
		"system_properties": format([]property{{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}}),
	}
	links := map[hw.NodeID]linkCounts{}
	isGPU := func(node hw.NodeID) bool {
		return slices.ContainsFunc(topology.GPUs, func(gpu hw.GPU) bool { return gpu.Node == node })
	}
	for _, link := range topology.Links {
		counts, flags := links[link.From], uint64(kfd.LinkEnabled)
		lacksAtomics := func(gpu hw.GPU) bool { return gpu.NoPCIeAtomics && (gpu.Node == link.From || gpu.Node == link.To) }
		if link.Kind == hw.PCIe && slices.ContainsFunc(topology.GPUs, lacksAtomics) {
			flags |= kfd.LinkNoAtomics32 | kfd.LinkNoAtomics64
		}
		if link.Kind == hw.PCIe && isGPU(link.From) && isGPU(link.To) {
			files.addLink(link, flags, "p2p_links", counts.indirect)
			counts.indirect++
		} else {
			files.addLink(link, flags, "io_links", counts.direct)
			counts.direct++
		}
		links[link.From] = counts
	}
	firstCore := 0
	for _, cpu := range topology.CPUs {
		files.addCPU(cpu, firstCore, links[cpu.Node])
		firstCore += cpu.Cores
	}
	firstCU := uint64(firstProcessorID)
	for i := range topology.GPUs {
		gpu := &topology.GPUs[i]
		files.addGPU(gpu, kfd.FirstRenderMinor+i, firstCU, links[gpu.Node])
		firstCU += uint64(gpu.ComputeUnits)
	}
	return files
}

// linkCounts are a node's. A route between GPUs over PCIe is indirect, since it passes the host.
type linkCounts struct{ direct, indirect int }

func (f Files) addLink(link hw.Link, flags uint64, folder string, index int) {
	f[fmt.Sprintf("%s/%s/%d/properties", nodeFolder(link.From), folder, index)] = format([]property{
		{"type", uint64(link.Kind)},
		{"version_major", 0}, {"version_minor", 0},
		{"node_from", uint64(link.From)}, {"node_to", uint64(link.To)},
		{"weight", uint64(link.Weight)},
		{"min_latency", 0}, {"max_latency", 0},
		{"min_bandwidth", 0}, {"max_bandwidth", uint64(link.MegabytesPerSecond)},
		{"recommended_transfer_size", 0},
		{"flags", flags},
	})
}

// A bank is a node's memory.
type bank struct {
	heap, bytes     uint64
	bits, megahertz int
}

func (f Files) addNode(node hw.NodeID, id hw.GPUID, name string, memory bank, lines []property) {
	folder := nodeFolder(node)
	f[folder+"/gpu_id"] = fmt.Appendf(nil, "%d\n", id)
	f[folder+"/name"] = []byte(name + "\n")
	f[folder+"/properties"] = format(lines)
	f[folder+"/mem_banks/0/properties"] = format([]property{
		{"heap_type", memory.heap}, {"size_in_bytes", memory.bytes}, {"flags", 0},
		{"width", uint64(memory.bits)}, {"mem_clk_max", uint64(memory.megahertz)},
	})
}

// shape is the lines that CPUs and GPUs both have, in the kernel's order. A CPU passes the zero GPU.
func shape(gpu *hw.GPU, cores, firstCore, caches int, links linkCounts, renderMinor int, firstCU uint64) []property {
	arrays := gpu.ShaderEngines * gpu.ArraysPerEngine
	var cusPerArray, gws int
	if arrays > 0 {
		cusPerArray, gws = (gpu.ComputeUnits+arrays-1)/arrays, 64
	}
	return []property{
		{"cpu_cores_count", uint64(cores)},
		{"simd_count", uint64(gpu.ComputeUnits * gpu.SIMDsPerCU)},
		{"mem_banks_count", 1},
		{"caches_count", uint64(caches)},
		{"io_links_count", uint64(links.direct)},
		{"p2p_links_count", uint64(links.indirect)},
		{"cpu_core_id_base", uint64(firstCore)},
		{"simd_id_base", firstCU},
		{"max_waves_per_simd", uint64(gpu.WavesPerSIMD)},
		{"lds_size_in_kb", uint64(gpu.LDSBytes >> 10)},
		{"gds_size_in_kb", 0},
		{"num_gws", uint64(gws)},
		{"wave_front_size", uint64(gpu.WaveSize)},
		{"array_count", uint64(arrays)},
		{"simd_arrays_per_engine", uint64(gpu.ArraysPerEngine)},
		{"cu_per_simd_array", uint64(cusPerArray)},
		{"simd_per_cu", uint64(gpu.SIMDsPerCU)},
		{"max_slots_scratch_cu", uint64(gpu.ScratchSlots)},
		{"gfx_target_version", uint64(gpu.Target)},
		{"vendor_id", uint64(gpu.PCI.Vendor)},
		{"device_id", uint64(gpu.PCI.Device)},
		{"location_id", uint64(gpu.PCI.Location)},
		{"domain", uint64(gpu.PCI.Domain)},
		{"drm_render_minor", uint64(renderMinor)},
		{"hive_id", gpu.HiveID},
		{"num_sdma_engines", uint64(gpu.SDMAEngines)},
		{"num_sdma_xgmi_engines", uint64(gpu.XGMISDMAEngines)},
		{"num_sdma_queues_per_engine", uint64(gpu.QueuesPerSDMAEngine)},
		{"num_cp_queues", uint64(gpu.ComputeQueues)},
	}
}

func (f Files) addCPU(cpu hw.CPU, firstCore int, links linkCounts) {
	lines := append(shape(&hw.GPU{}, cpu.Cores, firstCore, 0, links, 0, 0), property{"max_engine_clk_ccompute", 0})
	f.addNode(cpu.Node, 0, "", bank{kfd.HeapSystem, cpu.MemoryBytes, 256, 1000}, lines)
}

func (f Files) addGPU(gpu *hw.GPU, renderMinor int, firstCU uint64, links linkCounts) {
	heap := uint64(kfd.HeapHiddenVRAM)
	if gpu.LargeBAR {
		heap = kfd.HeapVisibleVRAM
	}
	cacheKiB := [...]uint64{16, 4096}
	area := cwsr.For(gpu)
	f.addNode(gpu.Node, gpu.ID, gpu.Name, bank{heap, gpu.VRAMBytes, gpu.MemoryBusBits, gpu.MemoryMHz}, append(
		shape(gpu, 0, 0, len(cacheKiB), links, renderMinor, firstCU),
		property{"cwsr_size", uint64(area.Size)},
		property{"ctl_stack_size", uint64(area.ControlStack)},
		property{"max_engine_clk_fcompute", uint64(gpu.ClockMHz)},
		property{"local_mem_size", 0},
		property{"fw_version", uint64(gpu.Firmware)},
		property{"capability", uint64(Capability(gpu))},
		property{"debug_prop", uint64(DebugProperties(gpu.Target))},
		property{"sdma_fw_version", uint64(gpu.SDMAFirmware)},
		property{"unique_id", gpu.UniqueID},
		property{"num_xcc", uint64(area.XCCs)},
		property{"max_engine_clk_ccompute", 0},
	))

	// ROCm needs a first-level cache to exist. The sizes are nominal: nothing here models caches.
	for i, size := range cacheKiB {
		f[fmt.Sprintf("%s/caches/%d/properties", nodeFolder(gpu.Node), i)] = append(format([]property{
			{"processor_id_low", firstCU},
			{"level", uint64(i + 1)},
			{"size", size},
			{"cache_line_size", 64}, {"cache_lines_per_tag", 0}, {"association", 0}, {"latency", 0},
			{"type", kfd.CacheTypeData | kfd.CacheTypeGPU},
		}), "sibling_map 1\n"...)
	}
}
