// Matmul multiplies matrices of any size in tiles, which each block shares through dynamic LDS.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
)

//go:generate go run ../../cmd/pumice gen matmul.hip

func main() {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer backend.Close()
	sys := must(hip.Open(backend))
	defer sys.Close() // frees everything
	gpu := sys.Devices()[0]
	stream := must(gpu.NewStream())
	kernels := must(LoadMatmul(ctx, gpu))

	const m, k, n, tile = 70, 100, 50, 16
	a, b, want := make([]float32, m*k), make([]float32, k*n), make([]float32, m*n)
	for i := range a {
		a[i], b[i%len(b)] = float32(i%7), float32(i%5)
	}
	for i := range want {
		for j := range k {
			want[i] += a[i/n*k+j] * b[j*n+i%n]
		}
	}

	left := Matrix{Data: must(hip.Upload(ctx, stream, a)), Rows: m, Columns: k}
	right := Matrix{Data: must(hip.Upload(ctx, stream, b)), Rows: k, Columns: n}
	c := must(hip.Alloc[float32](gpu, m*n))
	check(kernels.Matmul(stream, hip.Shape{
		Grid:     hip.Dim{X: (n + tile - 1) / tile, Y: (m + tile - 1) / tile},
		Block:    hip.Dim{X: tile, Y: tile},
		LDSBytes: 2 * tile * tile * 4,
	}, left, right, c))
	fmt.Println("equal to the host's product:", slices.Equal(must(c.Download(ctx, stream)), want))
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
