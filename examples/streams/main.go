// Streams overlaps copies with kernels: each of three streams takes a part of the data to the GPU and back.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
)

//go:generate go run ../../cmd/pumice gen streams.hip

func main() {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer backend.Close()
	sys := must(hip.Open(backend))
	defer sys.Close() // frees everything
	gpu := sys.Devices()[0]
	kernels := must(LoadStreams(ctx, gpu))

	const parts, size = 3, 1 << 16
	// A copy is asynchronous when the GPU can reach the host's side.
	values := make([]uint64, parts*size)
	for i := range values {
		values[i] = uint64(i)
	}
	host := must(hip.Register(sys, values))

	for part := range parts {
		stream := must(gpu.NewStream())
		mine := host.Slice(part*size, (part+1)*size)
		work := must(hip.AllocFrom[uint64](gpu.Pool(), stream, size))
		check(hip.Copy(stream, work, mine))
		check(kernels.Square(stream, hip.Cover(size, 256), work))
		check(hip.Copy(stream, mine, work))
		check(stream.Free(work))
		check(stream.Close()) // its work goes on
	}
	check(gpu.Synchronize(ctx))
	fmt.Println(values[3], values[100_000], values[190_000])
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
