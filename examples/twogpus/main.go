// Twogpus passes work from one GPU to another, whose kernel reads the first one's memory directly.
//
//	PUMICE_GPU=mi300x:2 go run ./examples/twogpus
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
)

//go:generate go run ../../cmd/pumice gen twogpus.hip

func main() {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer backend.Close()
	sys := must(hip.Open(backend))
	defer sys.Close() // frees everything
	if len(sys.Devices()) < 2 {
		check(errors.New("this needs two GPUs; try PUMICE_GPU=mi300x:2"))
	}
	first, second := sys.Devices()[0], sys.Devices()[1]
	check(second.EnablePeerAccess(first))
	producer, consumer := must(first.NewStream()), must(second.NewStream())
	onFirst, onSecond := must(LoadTwogpus(ctx, first)), must(LoadTwogpus(ctx, second))

	here := must(hip.Upload(ctx, producer, []int32{10, 20, 30}))
	there := must(hip.Alloc[int32](second, here.Len()))
	shape, ready := hip.Cover(here.Len(), here.Len()), must(sys.NewEvent())
	check(onFirst.Increment(producer, shape, here, here))
	check(producer.Record(ready))
	check(consumer.Wait(ready))
	check(onSecond.Increment(consumer, shape, there, here))
	fmt.Println(must(there.Download(ctx, consumer)))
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
