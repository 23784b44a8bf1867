// Training fits a linear model by data-parallel gradient descent. Each GPU has its own samples and a copy of
// the weights; a step, captured once as a graph, averages the gradients with an all-reduce.
//
//	PUMICE_GPU=mi300x:4 go run ./examples/training
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/auto"
)

//go:generate go run ../../cmd/pumice gen training.hip

const samples, steps = 32, 40

// truth is what the model should learn.
var truth = []float32{2, -3, 0.5}

// A replica is one GPU's copy of the model.
type replica struct {
	stream  *hip.Stream
	weights *hip.Buffer[float32]
	step    *hip.GraphExec
}

func main() {
	ctx := context.Background()
	backend := must(auto.FromEnv())
	defer backend.Close()
	sys := must(hip.Open(backend))
	defer sys.Close() // frees everything

	var replicas []replica
	for _, comm := range must(collectives.NewAll(ctx, sys.Devices(), collectives.Options{})) {
		replicas = append(replicas, newReplica(ctx, comm))
	}
	for range steps {
		for _, r := range replicas {
			check(r.step.Launch(r.stream))
		}
	}
	for rank, r := range replicas {
		fmt.Printf("rank %d: %.2f\n", rank, must(r.weights.Download(ctx, r.stream)))
	}
}

func newReplica(ctx context.Context, comm *collectives.Comm) replica {
	stream, kernels := must(comm.Device().NewStream()), must(LoadTraining(ctx, comm.Device()))
	upload := func(values []float32) *hip.Buffer[float32] { return must(hip.Upload(ctx, stream, values)) }
	x, y := dataset(comm.Rank())
	inputs, targets := upload(x), upload(y)
	weights, slopes := upload(make([]float32, len(truth))), upload(make([]float32, len(truth)))

	shape := hip.Cover(len(truth), len(truth))
	check(stream.BeginCapture())
	check(kernels.Gradient(stream, shape, slopes, weights, inputs, targets, samples))
	check(comm.Do(stream, collectives.AllReduce(slopes, slopes, collectives.Avg)))
	check(kernels.Descend(stream, shape, weights, slopes, 0.2))
	return replica{stream, weights, must(must(stream.EndCapture()).Instantiate())}
}

func dataset(rank int) (inputs, targets []float32) {
	random := rand.New(rand.NewPCG(1, uint64(rank)))
	for range samples {
		var target float32
		for _, weight := range truth {
			x := float32(random.NormFloat64())
			inputs, target = append(inputs, x), target+weight*x
		}
		targets = append(targets, target)
	}
	return inputs, targets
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
