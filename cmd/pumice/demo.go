package main

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

//go:generate go run . gen --bundle-only demo.hip
//go:embed demo.hipfb
var demoCode []byte

// A demo is a kernel, and the same sums done by the host. Its values are small whole numbers, so that
// float32 holds every result exactly.
type demo[T comparable] struct {
	kernel, job   string
	shape         hip.Shape
	scalars       []any
	inputs        [][]T
	initial, want []T // of the last argument
}

func ramp(n, period int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i%period - period/2)
	}
	return values
}

func saxpyDemo() demo[float32] {
	const n = 1 << 20
	x, y, want := ramp(n, 1001), ramp(n, 17), make([]float32, n)
	for i := range want {
		want[i] = 3*x[i] + y[i]
	}
	return demo[float32]{"saxpy", "a million elements", hip.Cover(n, 256), []any{int32(n), float32(3)}, [][]float32{x}, y, want}
}

func matmulDemo() demo[float32] {
	const n = 256
	a, b, want := ramp(n*n, 13), ramp(n*n, 7), make([]float32, n*n)
	for i := range want {
		for k := range n {
			want[i] += a[i/n*n+k] * b[k*n+i%n]
		}
	}
	shape := hip.Shape{Grid: hip.Dim{X: n / 16, Y: n / 16}, Block: hip.Dim{X: 16, Y: 16}}
	return demo[float32]{"matmul", "256 x 256, tiled in LDS", shape, []any{int32(n)}, [][]float32{a, b}, make([]float32, n*n), want}
}

func collatzDemo() demo[uint32] {
	const n = 100_000 // no path from here leaves 32 bits
	want := make([]uint32, n)
	for i := range want {
		for value := i + 1; value != 1; want[i]++ {
			value = []int{value / 2, 3*value + 1}[value%2]
		}
	}
	return demo[uint32]{"collatz", "100,000 divergent loops", hip.Cover(n, 256), []any{int32(n)}, nil, make([]uint32, n), want}
}

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [FLAGS]",
		Short: "run some built-in kernels and check them",
		Long:  "Runs three built-in kernels, compares their results with the host's, and prints how fast they ran.\n\n  pumice demo --gpu gfx1100",
	}
	flags := cmd.Flags()
	machine := addMachineFlags(flags)
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if err := noArguments(args); err != nil {
			return err
		}
		return machine.withSystem(ctx, con, func(ctx context.Context, backend hw.Backend, sys *hip.System) error {
			return runDemos(ctx, con, backend, sys.Devices()[0])
		})
	})
	return cmd
}

func runDemos(ctx context.Context, con console, backend hw.Backend, gpu *hip.Device) error {
	a := gpu.Attributes()
	fmt.Fprintf(con.out, "Device:  %s (%s, %d compute units, %s)\nBackend: %s\n\n",
		a.Name, a.Target, a.ComputeUnits, formatBytes(a.MemoryBytes), describeBackend(backend))
	module, err := gpu.Load(ctx, demoCode)
	if err != nil {
		return err
	}
	stream, err := gpu.NewStream()
	if err != nil {
		return err
	}
	for _, run := range []func(context.Context, hw.Backend, *hip.Module, *hip.Stream) (string, error){
		saxpyDemo().run, matmulDemo().run, collatzDemo().run,
	} {
		line, err := run(ctx, backend, module, stream)
		if err != nil {
			return err
		}
		fmt.Fprintln(con.out, line)
	}
	return nil
}

func (d demo[T]) run(ctx context.Context, backend hw.Backend, module *hip.Module, stream *hip.Stream) (string, error) {
	kernel, err := module.Kernel(d.kernel)
	if err != nil {
		return "", err
	}
	args := slices.Clone(d.scalars)
	var result *hip.Buffer[T]
	for _, values := range append(d.inputs, d.initial) {
		if result, err = hip.Upload(ctx, stream, values); err != nil {
			return "", err
		}
		args = append(args, result)
	}
	stats, err := timeLaunch(ctx, backend, stream, hip.LaunchOp(kernel, d.shape, args...))
	if err != nil {
		return "", err
	}
	got, err := result.Download(ctx, stream)
	if err != nil {
		return "", err
	}
	for i := range got {
		if got[i] != d.want[i] {
			return "", fmt.Errorf("%s is wrong: element %d is %v, and the host gets %v", d.kernel, i, got[i], d.want[i])
		}
	}
	line := fmt.Sprintf("%-8s %-24s ok %8.2f ms", d.kernel, d.job, 1e3*stats.KernelSeconds)
	if count := stats.WaveInstructions; count != nil {
		line += fmt.Sprintf(" %7.1f million wave instructions/s", float64(*count)/1e6/stats.KernelSeconds)
	}
	return line, nil
}
