// Saxpy loads a kernel, gives it two buffers and reads one back.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
)

//go:generate go run ../../cmd/pumice gen saxpy.hip

func main() {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer backend.Close()
	sys := must(hip.Open(backend))
	defer sys.Close() // frees everything
	gpu := sys.Devices()[0]
	stream := must(gpu.NewStream())
	kernels := must(LoadSaxpy(ctx, gpu))

	x := must(hip.Upload(ctx, stream, []float32{1, 2, 3, 4}))
	y := must(hip.Upload(ctx, stream, []float32{10, 20, 30, 40}))
	check(kernels.Saxpy(stream, hip.Cover(x.Len(), 256), int32(x.Len()), 2, x, y))
	fmt.Println(must(y.Download(ctx, stream))) // [12 24 36 48]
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
