package emu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	// MaxGPUs is the most that a machine can have, since Linux has 64 render nodes.
	MaxGPUs = 64
	// MinVRAM is the smallest memory that a GPU can be given.
	MinVRAM = mib

	// systemMemory is nominal, and the same on every host: context-save areas are large but hardly touched.
	systemMemory = 512 * gib
)

// A Product is a GPU that the emulator can be.
type Product struct {
	Alias string // for [Config.GPU]
	GPU   hw.GPU // without the fields that tell one from another

	pcie, xgmi int // megabytes a second; xgmi is zero for cards that have none
}

// Products lists the GPUs. A target's name alone means the first of its products.
func Products() []Product {
	return []Product{
		instinct("mi50", "AMD Instinct MI50", 90006, 0x66a1, chip{1, 4, 60, 10, 1700, 17163091968, 0, 32000, 0}, memoryBus{4096, 1000}),
		instinct("mi100", "AMD Instinct MI100", 90008, 0x738c, chip{1, 8, 120, 10, 1502, 32 * gib, 6, 32000, 46000}, memoryBus{4096, 1200}),
		instinct("mi210", "AMD Instinct MI210", 90010, 0x740f, chip{1, 8, 104, 8, 1700, 64 * gib, 3, 32000, 50000}, memoryBus{4096, 1600}),
		instinct("mi250", "AMD Instinct MI250", 90010, 0x740c, chip{1, 8, 104, 8, 1700, 64 * gib, 3, 32000, 50000}, memoryBus{4096, 1600}),
		instinct("mi250x", "AMD Instinct MI250X", 90010, 0x7408, chip{1, 8, 110, 8, 1700, 64 * gib, 3, 32000, 50000}, memoryBus{4096, 1600}),
		instinct("mi300x", "AMD Instinct MI300X", 90402, 0x74a1, chip{8, 32, 304, 8, 2100, 206141652992, 14, 64000, 64000}, memoryBus{8192, 1300}),
		instinct("mi350x", "AMD Instinct MI350X", 90500, 0x75a0, chip{8, 32, 256, 8, 2200, 309220868096, 14, 64000, 64000}, memoryBus{8192, 1900}),
		instinct("mi355x", "AMD Instinct MI355X", 90500, 0x75a3, chip{8, 32, 256, 8, 2400, 309220868096, 14, 64000, 64000}, memoryBus{8192, 2000}),
		radeon("rx6900xt", "AMD Radeon RX 6900 XT", 100300, 0x73bf, card{4, 80, 2660, 17163091968, 8, 8}, memoryBus{256, 1000}),
		radeon("rx6800", "AMD Radeon RX 6800", 100300, 0x73bf, card{4, 60, 2475, 17163091968, 8, 8}, memoryBus{256, 1000}),
		radeon("rx7900xtx", "AMD Radeon RX 7900 XTX", 110000, 0x744c, card{6, 96, 2482, 25753026560, 6, 8}, memoryBus{384, 1249}),
		radeon("rx9070xt", "AMD Radeon RX 9070 XT", 120001, 0x7550, card{4, 64, 2400, 17095983104, 6, 4}, memoryBus{256, 1258}),
	}
}

// Targets lists the instruction sets of the products, oldest first.
func Targets() (targets []hw.Target) {
	for _, p := range Products() {
		targets = append(targets, p.GPU.Target)
	}
	return slices.Compact(targets)
}

type chip struct {
	xccs, engines, cus, waves, megahertz int
	vram                                 uint64
	xgmiEngines, pcie, xgmi              int
}

type card struct {
	engines, cus, megahertz   int
	vram                      uint64
	sdmaQueues, computeQueues int
}

type memoryBus struct{ bits, megahertz int }

// firmwareOf gives versions that real cards report: the command processor's, and the copy engines'.
func firmwareOf(target hw.Target) (compute, sdma int) {
	versions := map[hw.Target][2]int{
		90006: {472, 145}, 90008: {65, 18}, 90010: {92, 9}, 90402: {192, 25}, 90500: {36, 12},
		100300: {122, 76}, 110000: {2140, 20}, 120001: {3250, 36502},
	}[target]
	return versions[0], versions[1]
}

func commonGPU(name string, target hw.Target, device uint16, bus memoryBus) hw.GPU {
	const amd = 0x1002
	firmware, sdmaFirmware := firmwareOf(target)
	return hw.GPU{
		Name: name, Target: target, PCI: hw.PCI{Vendor: amd, Device: device},
		ScratchSlots: 32, LDSBytes: 64 * kib, LargeBAR: true, SDMAEngines: 2,
		Firmware: firmware, SDMAFirmware: sdmaFirmware, MemoryMHz: bus.megahertz, MemoryBusBits: bus.bits,
	}
}

func instinct(alias, name string, target hw.Target, device uint16, c chip, bus memoryBus) Product {
	g := commonGPU(name, target, device, bus)
	g.XCCs, g.ShaderEngines, g.ArraysPerEngine, g.ComputeUnits = c.xccs, c.engines, 1, c.cus
	g.SIMDsPerCU, g.WavesPerSIMD, g.WaveSize, g.ClockMHz = 4, c.waves, 64, c.megahertz
	g.VRAMBytes, g.SRAMECC = c.vram, true
	g.XGMISDMAEngines, g.QueuesPerSDMAEngine, g.ComputeQueues = c.xgmiEngines, 8, 24
	if target == 90500 {
		g.LDSBytes = 160 * kib
	}
	return Product{Alias: alias, GPU: g, pcie: c.pcie, xgmi: c.xgmi}
}

func radeon(alias, name string, target hw.Target, device uint16, c card, bus memoryBus) Product {
	g := commonGPU(name, target, device, bus)
	g.XCCs, g.ShaderEngines, g.ArraysPerEngine, g.ComputeUnits = 1, c.engines, 2, c.cus
	g.SIMDsPerCU, g.WavesPerSIMD, g.WaveSize, g.ClockMHz = 2, 16, 32, c.megahertz
	g.VRAMBytes, g.QueuesPerSDMAEngine, g.ComputeQueues = c.vram, c.sdmaQueues, c.computeQueues
	return Product{Alias: alias, GPU: g, pcie: 32000}
}

// FindProduct looks up a target or a product as people write it: gfx942, MI300X or "Radeon RX 7900 XTX".
func FindProduct(name string) (Product, error) {
	key := strings.NewReplacer(" ", "", "-", "", "_", "", "amd", "", "instinct", "", "radeon", "").Replace(strings.ToLower(name))
	var known []string
	for _, p := range Products() {
		if key == p.Alias || "rx"+key == p.Alias || key == p.GPU.Target.String() {
			return p, nil
		}
		known = append(known, p.GPU.Target.String(), p.Alias)
	}
	slices.Sort(known)
	return Product{}, fmt.Errorf("%w: no GPU is called %q; use one of %s", hw.ErrInvalid, name, strings.Join(slices.Compact(known), ", "))
}
