package report

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/runtime"
	"github.com/pumice-gpu/pumice/runtime/profile"
)

// Ceilings are the most that a GPU can do in a second. One that is unknown is zero or absent.
type Ceilings struct {
	Bytes      float64                      // to and from its memory
	Operations map[counters.Counter]float64 // by the counters from OpsF16 to MatrixOpsInt
}

// gigabytesOf is what a GPU's memory moves in a second. Where the driver does not give its bus, it is that of the target's first product.
func gigabytesOf(gpu *hw.GPU) float64 {
	c := chip.Lookup(gpu.Target)
	if c == nil {
		return 0
	}
	bits, megahertz := cmp.Or(gpu.MemoryBusBits, c.Products[0].BusBits), cmp.Or(gpu.MemoryMHz, c.Products[0].MemoryMHz)
	return float64(bits/8*megahertz*c.Memory.TransfersPerClock) / 1e3
}

// opsPerClock are those of one compute unit, by the counters from OpsF16 on.
func opsPerClock(target hw.Target) []float64 {
	if c := chip.Lookup(target); c != nil {
		return c.OpsPerClock[:]
	}
	return nil
}

// specified gives the ceilings of a GPU on paper, for its compute units at their peak clock.
func specified(gpu *hw.GPU) Ceilings {
	c := Ceilings{Bytes: gigabytesOf(gpu) * 1e9, Operations: map[counters.Counter]float64{}}
	for i, ops := range opsPerClock(gpu.Target) {
		if ops != 0 {
			c.Operations[counters.OpsF16+counters.Counter(i)] = ops * float64(gpu.ComputeUnits) * float64(gpu.ClockMHz) * 1e6
		}
	}
	return c
}

// An Estimate is a modelled time, and the resource that sets it.
type Estimate struct {
	Time  time.Duration
	Bound string
}

// Model estimates a dispatch's time as that of its busiest resource, as if the others overlapped it perfectly.
// It knows nothing of latency or of caches: every transaction is charged to memory.
func Model(d *counters.Dispatch) Estimate {
	gpu, c := d.GPU, &d.Counts
	// The clocks of all the compute units that get work, in a nanosecond.
	clocks := max(float64(min(uint64(gpu.ComputeUnits), d.Workgroups()))*float64(gpu.ClockMHz)/1e3, 1e-3)
	var vector, matrix float64
	for i, perClock := range opsPerClock(gpu.Target) {
		switch counter := counters.OpsF16 + counters.Counter(i); {
		case perClock == 0:
		case counter < counters.MatrixOpsF64:
			vector += float64(c[counter]) / perClock
		default:
			matrix += float64(c[counter]) / perClock
		}
	}
	const lanesPerClock = 64 // of a compute unit
	best, longest := Estimate{}, -1.0
	for _, resource := range []struct {
		name        string
		nanoseconds float64
	}{
		{"memory", float64(c.Transactions()) * counters.LineBytes / max(gigabytesOf(gpu), 1)},
		{"vector ALU", max(vector, float64(c[counters.VALU])*float64(d.Lanes)/lanesPerClock) / clocks},
		{"matrix cores", matrix / clocks},
		{"LDS", float64(c[counters.LDSCycles]) / clocks},
		{"scalar ALU", float64(c[counters.SALU]) / clocks},
	} {
		if resource.nanoseconds > longest {
			longest = resource.nanoseconds
			best = Estimate{max(time.Duration(math.Ceil(longest)), 1), resource.name}
		}
	}
	return best
}

//go:generate go run ../../../cmd/pumice gen --bundle-only peak.hip
//go:embed peak.hipfb
var peakCode []byte

// Measure finds the ceilings of a backend's GPU with microbenchmarks: multiply-adds in three precisions, and
// a copy of more than its caches hold. It takes about a second.
func Measure(ctx context.Context, backend hw.Backend, index int) (gpu *hw.GPU, ceilings Ceilings, err error) {
	tracer, err := profile.New(profile.Options{})
	if err != nil {
		return nil, ceilings, err
	}
	defer func() { err = errors.Join(err, tracer.Close()) }()
	rt, err := runtime.Open(backend, runtime.Options{Tracer: tracer})
	if err != nil {
		return nil, ceilings, err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	if index < 0 || index >= len(rt.Agents()) {
		return nil, ceilings, fmt.Errorf("%w: the machine has no GPU %d", hw.ErrInvalid, index)
	}
	agent := rt.Agents()[index]
	b := &bench{agent: agent}
	tracer.Subscribe(profile.Subscriber{Exit: func(r profile.Record) {
		if r.Kind == profile.KindDispatch {
			b.last.Store(int64(r.End - r.Start))
		}
	}})
	if ceilings, err = b.run(ctx); err != nil {
		return nil, ceilings, fmt.Errorf("measuring the ceilings of %v: %w", agent, err)
	}
	return new(agent.GPU()), ceilings, nil
}

type bench struct {
	agent  *runtime.Agent
	code   *runtime.Executable
	queue  *runtime.Queue
	memory *runtime.Memory
	last   atomic.Int64 // the time of the last dispatch
}

const (
	benchBlock       = 256
	benchBlocksPerCU = 8
	benchBytes       = 2 << 30
	benchTime        = 100 * time.Millisecond // for each precision
	// Each turn of a loop in peak.hip makes 16 multiply-adds of pairs.
	opsPerTurn = 16 * 2 * 2
)

func (b *bench) run(ctx context.Context) (c Ceilings, err error) {
	free, err := b.agent.FreeBytes()
	if err != nil {
		return c, err
	}
	if b.code, err = b.agent.Load(ctx, peakCode); err != nil {
		return c, err
	}
	if b.queue, err = b.agent.NewQueue(runtime.QueueConfig{}); err != nil {
		return c, err
	}
	size := min(benchBytes, free/4) &^ (hw.PageSize - 1)
	if b.memory, err = b.agent.Alloc(runtime.DeviceCoarse, size); err != nil {
		return c, err
	}
	const chunkBytes = 16
	chunks := uint32(size / 2 / chunkBytes)
	took, err := b.best(ctx, "peak_copy", chunks, chunks)
	c = Ceilings{Bytes: float64(size) / took.Seconds(), Operations: map[counters.Counter]float64{}}

	items := uint32(b.agent.GPU().ComputeUnits * benchBlocksPerCU * benchBlock)
	for i, name := range []string{"peak_f16", "peak_f32", "peak_f64"} {
		for turns, start := uint32(256), time.Now(); err == nil && turns != 0 && time.Since(start) < benchTime; turns *= 2 {
			took, err = b.best(ctx, name, items, turns)
			c.Operations[counters.OpsF16+counters.Counter(i)] = float64(items) * float64(turns) * opsPerTurn / took.Seconds()
		}
	}
	return c, err
}

// best is the shortest of a few runs.
func (b *bench) best(ctx context.Context, name string, items, count uint32) (time.Duration, error) {
	const runs = 3
	kernel, err := b.code.Kernel(name)
	if err != nil {
		return 0, err
	}
	args := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, uint64(b.memory.Addr())), count)
	best := hw.Forever
	for range runs {
		mark, err := b.queue.Dispatch(ctx, &runtime.Dispatch{Kernel: kernel, Args: args,
			Grid: [3]uint32{(items + benchBlock - 1) / benchBlock * benchBlock}, Block: [3]uint32{benchBlock}})
		if err == nil {
			err = mark.Wait(ctx)
		}
		if err != nil {
			return 0, err
		}
		best = min(best, time.Duration(b.last.Load()))
	}
	return best, nil
}
