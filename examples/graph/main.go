// Graph captures a step of a computation once, launches it many times, and then changes an argument.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
)

//go:generate go run ../../cmd/pumice gen graph.hip

func main() {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer backend.Close()
	sys := must(hip.Open(backend))
	defer sys.Close() // frees everything
	gpu := sys.Devices()[0]
	stream := must(gpu.NewStream())
	kernels := must(LoadGraph(ctx, gpu))
	value := must(hip.Upload(ctx, stream, []int32{1}))
	seen := make([]int32, 1)
	mirror := must(hip.Register(sys, seen))

	check(stream.BeginCapture())
	check(kernels.Scale(stream, hip.Cover(1, 1), value, 2))
	check(hip.Copy(stream, mirror, value))
	check(stream.Call(func(context.Context) error {
		_, err := fmt.Print(seen[0], " ")
		return err
	}))
	graph := must(stream.EndCapture())

	step := must(graph.Instantiate())
	for range 4 {
		check(step.Launch(stream))
	}
	check(step.Set(graph.Nodes()[0], kernels.ScaleOp(hip.Cover(1, 1), value, -10)))
	check(step.Launch(stream))
	check(stream.Synchronize(ctx))
	fmt.Println("done")
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
