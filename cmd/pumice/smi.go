package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/gpumetrics"
	"github.com/pumice-gpu/pumice/internal/symbol"
)

const smiHelp = `Shows each GPU's temperature, power, clocks, activity, memory use, XGMI traffic and error counts. What a GPU
does not report is "-", or null in JSON. The emulator's sensors follow a model of its activity.

With --metrics it decodes a copy of /sys/class/drm/cardN/device/gpu_metrics instead, and gives its raw fields.

  pumice smi --watch
  pumice smi --json --watch --interval 10s    one object a line
  pumice smi --json --metrics gpu_metrics`

const minInterval = 10 * time.Millisecond

type smiOptions struct {
	asJSON, watch bool
	interval      time.Duration
	metrics       string
}

type smiReport struct {
	Version int      `json:"version"`
	Backend string   `json:"backend"`
	GPUs    []smiGPU `json:"gpus"`
}

type smiGPU struct {
	Index  int    `json:"index"`
	Name   string `json:"name"`
	Target string `json:"target"`
	hw.Health
	Problem string `json:"problem,omitempty"` // why some or all of the rest is missing
}

func smiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "smi [--json] [--watch] [--metrics FILE] [FLAGS]",
		Short: "show the GPUs' sensors and error counts",
		Long:  smiHelp,
	}
	o, flags := new(smiOptions), cmd.Flags()
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	flags.BoolVarP(&o.watch, "watch", "w", false, "refresh until interrupted, in place on a terminal")
	flags.DurationVar(&o.interval, "interval", time.Second, "the `DURATION` between refreshes")
	flags.StringVar(&o.metrics, "metrics", "", "decode the gpu_metrics in `FILE`")
	machine := addMachineFlags(flags)
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if err := noArguments(args); err != nil {
			return err
		}
		o.watch = o.watch || flags.Changed("interval")
		if o.interval < minInterval {
			return usagef("--interval must be at least %v", minInterval)
		}
		if flags.Changed("metrics") {
			return o.repeat(ctx, con, o.showFile)
		}
		return machine.withBackend(ctx, con, func(ctx context.Context, backend hw.Backend) error {
			client, err := backend.Open()
			if err != nil {
				return err
			}
			return errors.Join(o.repeat(ctx, con, func(w io.Writer) error { return o.showGPUs(ctx, w, backend, client) }), client.Close())
		})
	})
	return cmd
}

func (o *smiOptions) repeat(ctx context.Context, con console, show func(io.Writer) error) error {
	const home, clearScreen, clearLine, clearBelow = "\x1b[H", "\x1b[2J", "\x1b[K", "\x1b[J"
	inPlace := o.watch && !o.asJSON && isTerminal(con.out)
	ticker := time.NewTicker(o.interval)
	defer ticker.Stop()
	for start := clearScreen + home; ; start = home {
		var frame bytes.Buffer
		if err := show(&frame); err != nil {
			return err
		}
		text := frame.String()
		if inPlace {
			text = start + strings.ReplaceAll(text, "\n", clearLine+"\n") + clearBelow
		}
		if _, err := io.WriteString(con.out, text); err != nil || !o.watch {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func printJSON[T any](w io.Writer, value T, oneLine bool) error {
	if oneLine {
		return json.NewEncoder(w).Encode(value)
	}
	return writeJSON(w, value)
}

func (o *smiOptions) showFile(w io.Writer) error {
	file, err := os.Open(o.metrics)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	table, err := gpumetrics.Read(file)
	if err != nil {
		return fmt.Errorf("%q: %w", o.metrics, err)
	}
	if o.asJSON {
		return printJSON(w, table, o.watch)
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for field := range table.Fields() {
		fmt.Fprintf(out, "%s\t%s\n", field.Name, table.Text(field.Name))
	}
	return out.Flush()
}

func (o *smiOptions) showGPUs(ctx context.Context, w io.Writer, backend hw.Backend, client hw.Context) error {
	// An emulated machine moves, and suffers its injected faults, only while it is polled or slept on.
	if err := client.Sleep(ctx, time.Millisecond); err != nil && ctx.Err() == nil {
		return err
	}
	report := smiReport{Version: 1, Backend: backend.Name()}
	for i, gpu := range client.Topology().GPUs {
		health, err := client.Health(gpu.ID)
		entry := smiGPU{Index: i, Name: gpu.Name, Target: gpu.Target.String(), Health: health}
		if err = errors.Join(err, health.MetricsErr); err != nil {
			entry.Problem = err.Error()
		}
		report.GPUs = append(report.GPUs, entry)
	}
	if o.asJSON {
		return printJSON(w, report, o.watch)
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "GPU\tTARGET\tEDGE\tHOTSPOT\tMEMORY\tPOWER\tCLOCK\tMEM CLOCK\tBUSY\tVRAM USED\tXGMI READ/WRITTEN\tECC CE/UE\tNAME")
	for _, g := range report.GPUs {
		fmt.Fprintln(out, strings.Join([]string{
			strconv.Itoa(g.Index), g.Target, reading(g.EdgeCelsius, "°C"), reading(g.HotspotCelsius, "°C"), reading(g.MemoryCelsius, "°C"),
			reading(g.Watts, " W"), reading(g.ClockMHz, " MHz"), reading(g.MemoryMHz, " MHz"), reading(g.BusyPercent, "%"),
			byteTotal(g.VRAMUsedBytes) + " / " + byteTotal(g.VRAMTotalBytes),
			byteTotal(g.XGMIReadBytes...) + " / " + byteTotal(g.XGMIWrittenBytes...), errorTotal(g.Errors), symbol.Printable(g.Name),
		}, "\t"))
	}
	for _, g := range report.GPUs {
		if g.Problem != "" {
			fmt.Fprintf(out, "GPU %d: %s\n", g.Index, g.Problem)
		}
	}
	return out.Flush()
}

func reading(value *float64, unit string) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%s", *value, unit)
}

func byteTotal(values ...*uint64) string {
	text, sum := "-", uint64(0)
	for _, value := range values {
		if value != nil {
			sum += *value
			text = formatBytes(sum)
		}
	}
	return text
}

func errorTotal(blocks map[string]hw.ErrorCount) string {
	if blocks == nil {
		return "-"
	}
	var sum hw.ErrorCount
	for _, block := range blocks {
		sum.Correctable += block.Correctable
		sum.Uncorrectable += block.Uncorrectable
	}
	return fmt.Sprintf("%d / %d", sum.Correctable, sum.Uncorrectable)
}
