// Filter doubles the size of a PNG picture and sharpens it, through a texture and a surface:
//
//	PUMICE_GPU=gfx1100 go run ./examples/filter in.png out.png
package main

import (
	"bytes"
	"context"
	"image/png"
	"log"
	"os"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
	"github.com/pumice-gpu/pumice/hw/texture"
)

//go:generate go run ../../cmd/pumice gen filter.hip

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: filter IN.png OUT.png")
	}
	filter(os.Args[1], os.Args[2])
}

func filter(inPath, outPath string) {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer func() { check(backend.Close()) }()
	sys := must(hip.Open(backend))
	defer func() { check(sys.Close()) }() // frees everything
	gpu := sys.Devices()[0]
	stream := must(gpu.NewStream())

	picture := must(png.Decode(bytes.NewReader(must(os.ReadFile(inPath)))))
	in := must(hip.UploadImage(ctx, stream, picture))
	config := in.Config()
	config.Width, config.Height = 2*config.Width, 2*config.Height
	out := must(hip.NewArray(gpu, config))

	source := must(hip.NewTexture(in, texture.Sampler{Filter: texture.Linear, Normalized: true}))
	shape := hip.Shape{Grid: hip.Dim{X: (config.Width + 15) / 16, Y: (config.Height + 15) / 16}, Block: hip.Dim{X: 16, Y: 16}}
	kernels := must(LoadFilter(ctx, gpu))
	check(kernels.Sharpen(stream, shape, must(hip.NewSurface(out)), source, int32(config.Width), int32(config.Height), 2))

	var encoded bytes.Buffer
	check(png.Encode(&encoded, must(out.Image(ctx, stream))))
	check(os.WriteFile(outPath, encoded.Bytes(), 0o666))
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
