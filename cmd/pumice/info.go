package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu"
)

type machineInfo struct {
	Version int       `json:"version"`
	Backend string    `json:"backend"`
	Engine  string    `json:"engine,omitempty"`
	Threads int       `json:"threads,omitempty"`
	GPUs    []gpuInfo `json:"gpus"`
	linksInfo
}

type gpuInfo struct {
	Name              string `json:"name"`
	Target            string `json:"target"`
	TargetID          string `json:"target_id"`
	UUID              string `json:"uuid"`
	PCIBusID          string `json:"pci_bus_id"`
	Integrated        bool   `json:"integrated"`
	ComputeUnits      int    `json:"compute_units"`
	XCCs              int    `json:"xccs"`
	SIMDsPerCU        int    `json:"simds_per_cu"`
	WavesPerSIMD      int    `json:"waves_per_simd"`
	WaveSize          int    `json:"wave_size"`
	ClockMHz          int    `json:"clock_mhz"`
	VGPRsPerSIMD      int    `json:"vgprs_per_simd"`
	VGPRGranule       int    `json:"vgpr_granule"`
	MaxVGPRsPerThread int    `json:"max_vgprs_per_thread"`
	LDSBytes          uint32 `json:"lds_bytes"`
	VRAMBytes         uint64 `json:"vram_bytes"`
	CWSRSize          uint32 `json:"cwsr_size"`
	ControlStackSize  uint32 `json:"ctl_stack_size"`
}

func infoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "info [--json] [FLAGS]",
		Short: "describe the machine's GPUs",
		Long:  "Describes the GPUs that the other commands would use, given the same flags.\n\n  pumice info --gpu mi210:2",
	}
	flags := cmd.Flags()
	asJSON := flags.Bool("json", false, "print JSON")
	machine := addMachineFlags(flags)
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if err := noArguments(args); err != nil {
			return err
		}
		return machine.withSystem(ctx, con, func(_ context.Context, backend hw.Backend, sys *hip.System) error {
			info := gatherInfo(backend, sys)
			if *asJSON {
				return writeJSON(con.out, info)
			}
			fmt.Fprintf(con.out, "Backend: %s\n", describeBackend(backend))
			err := printGPUs(con.out, info.GPUs)
			info.draw(con.out, len(info.GPUs), len(sys.Runtime().Topology().CPUs))
			return err
		})
	})
	return cmd
}

func gatherInfo(backend hw.Backend, sys *hip.System) machineInfo {
	info := machineInfo{Version: 1, Backend: backend.Name(), linksInfo: gatherLinks(backend, sys.Runtime().Topology())}
	if machine, ok := backend.(*emu.Machine); ok {
		info.Engine, info.Threads = string(machine.Engine()), machine.Threads()
	}
	for _, device := range sys.Devices() {
		a, gpu := device.Attributes(), device.Agent().GPU()
		area := cwsr.For(&gpu)
		info.GPUs = append(info.GPUs, gpuInfo{
			Name: a.Name, Target: a.Target, TargetID: a.TargetID, UUID: a.UUID, PCIBusID: a.PCIBusID, Integrated: a.Integrated,
			ComputeUnits: a.ComputeUnits, XCCs: a.XCCs, SIMDsPerCU: a.SIMDsPerCU, WavesPerSIMD: a.WavesPerSIMD,
			WaveSize: a.WarpSize, ClockMHz: a.ClockMHz,
			VGPRsPerSIMD: a.VGPRsPerSIMD, VGPRGranule: a.VGPRGranule, MaxVGPRsPerThread: a.MaxVGPRsPerThread,
			LDSBytes: a.LDSBytes, VRAMBytes: a.MemoryBytes, CWSRSize: area.Size, ControlStackSize: area.ControlStack,
		})
	}
	return info
}

func printGPUs(w io.Writer, gpus []gpuInfo) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, g := range gpus {
		memory := formatBytes(g.VRAMBytes)
		if g.Integrated {
			memory += ", shared with the host"
		}
		fmt.Fprintf(table, "\nGPU %d: %s\n", i, g.Name)
		fmt.Fprintf(table, "  Target\t%s\n", g.TargetID)
		fmt.Fprintf(table, "  Identity\t%s at %s\n", g.UUID, g.PCIBusID)
		fmt.Fprintf(table, "  Compute units\t%d in %s, at %d MHz\n", g.ComputeUnits, plural(g.XCCs, "XCC"), g.ClockMHz)
		fmt.Fprintf(table, "  Waves\t%d lanes; %d on each of a unit's %d SIMDs\n", g.WaveSize, g.WavesPerSIMD, g.SIMDsPerCU)
		fmt.Fprintf(table, "  VGPRs\t%d a SIMD, in steps of %d; at most %d a thread\n", g.VGPRsPerSIMD, g.VGPRGranule, g.MaxVGPRsPerThread)
		fmt.Fprintf(table, "  LDS\t%s\n", formatBytes(uint64(g.LDSBytes)))
		fmt.Fprintf(table, "  Memory\t%s\n", memory)
		fmt.Fprintf(table, "  Context save\t%#x bytes an XCC, of which %#x control stack\n", g.CWSRSize, g.ControlStackSize)
	}
	return table.Flush()
}
