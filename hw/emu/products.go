package emu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/chip"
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
	GPU   hw.GPU // without the fields that tell one from another; of a partitioned product, one partition

	pcie, xgmi int // megabytes a second; xgmi is zero for cards that have none
	partitions int
}

// Products lists the GPUs. A target's name alone means the first of its products.
func Products() (products []Product) {
	for _, c := range chip.All() {
		for _, p := range c.Products {
			products = append(products, Product{Alias: p.Alias, GPU: describe(&c, &p), pcie: p.PCIe, xgmi: p.XGMI, partitions: 1})
		}
	}
	return products
}

// Targets lists the instruction sets of the products, in order of their numbers.
func Targets() (targets []hw.Target) {
	for _, c := range chip.All() {
		targets = append(targets, c.Target)
	}
	return targets
}

func describe(c *chip.Chip, p *chip.Product) hw.GPU {
	const amd = 0x1002
	xgmiEngines := c.XGMISDMAEngines
	if p.XCCs > 1 {
		xgmiEngines = (c.SDMAEngines+xgmiEngines)*p.XCCs/c.Products[0].XCCs - c.SDMAEngines // each XCC has its share
	}
	return hw.GPU{
		Name: p.Name, Target: c.Target, PCI: hw.PCI{Vendor: amd, Device: p.Device}, SRAMECC: c.Memory.HasECC,
		XCCs: p.XCCs, ShaderEngines: p.Engines, ArraysPerEngine: p.ArraysPerEngine, ComputeUnits: p.CUs, ClockMHz: p.MHz,
		SIMDsPerCU: c.SIMDsPerCU, WavesPerSIMD: c.WavesPerSIMD, WaveSize: c.WaveSize, ScratchSlots: 32, LDSBytes: uint32(c.LDSKiB) * kib,
		Firmware: c.Firmware, SDMAFirmware: c.SDMAFirmware, MemoryMHz: p.MemoryMHz, MemoryBusBits: p.BusBits,
		VRAMBytes: p.MemoryBytes, LargeBAR: true, Integrated: c.IsShared(p),
		ComputeQueues: c.ComputeQueues, SDMAEngines: c.SDMAEngines, XGMISDMAEngines: xgmiEngines,
		QueuesPerSDMAEngine: c.QueuesPerSDMAEngine,
	}
}

// FindProduct looks up a target or a product as people write it: gfx942, MI300X or "Radeon RX 7900 XTX". A compute partition
// mode may follow, as in mi300x-cpx.
func FindProduct(name string) (Product, error) {
	key := keyOf(name)
	for _, mode := range partitionModes {
		if whole, isSplit := strings.CutSuffix(key, mode); isSplit {
			p, err := findWhole(name, whole)
			if err != nil {
				return Product{}, err
			}
			return p.partitioned(mode)
		}
	}
	return findWhole(name, key)
}

func keyOf(name string) string {
	return strings.NewReplacer(" ", "", "-", "", "_", "", "amd", "", "instinct", "", "radeon", "", "graphics", "", "pro", "").Replace(strings.ToLower(name))
}

func findWhole(name, key string) (Product, error) {
	var known []string
	for _, p := range Products() {
		if key != "" && slices.Contains([]string{keyOf(p.Alias), strings.TrimPrefix(p.Alias, "rx"), p.GPU.Target.String(), keyOf(p.GPU.Name)}, key) {
			return p, nil
		}
		known = append(known, p.Alias, p.GPU.Target.String())
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(key, a) - distance(key, b) })
	slices.Sort(known)
	return Product{}, fmt.Errorf("%w: no GPU is called %q; the nearest name is %s, and the others are %s", hw.ErrInvalid, name, nearest,
		strings.Join(slices.DeleteFunc(slices.Compact(known), func(other string) bool { return other == nearest }), ", "))
}

// distance counts edits, and between equals prefers the name that starts alike for longer.
func distance(key, name string) int {
	const longest = 32
	key = key[:min(len(key), longest)]
	alike := 0
	for alike < min(len(key), len(name)) && key[alike] == name[alike] {
		alike++
	}
	return levenshtein.ComputeDistance(key, name)*longest - alike
}
