//go:build linux && (amd64 || arm64)

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/real"
)

// These benchmarks report ratios of best times. The emulator has as many threads as -cpu says.

var byProcessor = flag.Bool("processor-time", false, "compare processor time, of server and client; on a busy host that suits the allocations")

// A timing measures something once more.
type timing func(*testing.B) time.Duration

// compare lets the timings take turns, and reports each one's best over that of base.
func compare(b *testing.B, base timing, others map[string]timing) {
	least, best := time.Duration(math.MaxInt64), map[string]time.Duration{}
	for b.Loop() {
		least = min(least, base(b))
		for name, measure := range others {
			if took := measure(b); best[name] == 0 || took < best[name] {
				best[name] = took
			}
		}
	}
	b.ReportMetric(float64(least), "ns/op")
	for name, took := range best {
		b.ReportMetric(float64(took)/float64(least), name)
	}
}

// cost is the time of one piece of work, in the best of some batches.
func cost(batches, times int, work func()) time.Duration {
	best := time.Duration(math.MaxInt64)
	for range batches {
		start := clock()
		for range times {
			work()
		}
		best = min(best, clock()-start)
	}
	return best / time.Duration(times)
}

func clock() time.Duration {
	read := func(id int32) time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(id, &now) // these clocks exist
		return time.Duration(now.Nano())
	}
	switch {
	case !*byProcessor:
		return read(unix.CLOCK_MONOTONIC)
	case isClient():
		server := ^int32(os.Getppid())<<3 | 2 // as clock_getcpuclockid makes it
		return read(unix.CLOCK_PROCESS_CPUTIME_ID) + read(server)
	}
	return read(unix.CLOCK_PROCESS_CPUTIME_ID)
}

// printed times by a program that prints nanoseconds: of wall time, then of processor time.
func printed(job string, program ...string) timing {
	return func(b *testing.B) time.Duration {
		cmd := serve(b, fmt.Sprintf("--gpu %s --threads %d", rocm6.target, runtime.GOMAXPROCS(0)), program...)
		cmd.Env = append(cmd.Env, servedVariable+"="+job)
		var wall, processor time.Duration
		_, err := fmt.Sscan(regexp.MustCompile(`(?m)^\d+ \d+$`).FindString(output(b, cmd)), &wall, &processor)
		require.NoError(b, err)
		if *byProcessor {
			return processor
		}
		return wall
	}
}

// A measure times a job on a backend.
type measure func(b *testing.B, backend hw.Backend, job string) time.Duration

func (m measure) inProcess(job string) timing {
	return func(b *testing.B) time.Duration {
		machine, err := emu.New(emu.Config{GPU: rocm6.target, Threads: runtime.GOMAXPROCS(0)})
		require.NoError(b, err)
		defer func() { require.NoError(b, machine.Close()) }()
		return m(b, machine, job)
	}
}

// served starts the benchmark again as a client, which must begin by calling answer.
func (measure) served(b *testing.B, job string) timing {
	name, _, _ := strings.Cut(b.Name(), "/")
	return printed(job, os.Args[0], "-test.run=^$", "-test.bench=^"+name+"$", fmt.Sprint("-processor-time=", *byProcessor))
}

func (m measure) answer(b *testing.B) {
	if isClient() {
		require.DirExists(b, "/sys/devices/pumice")
		fmt.Printf("\n%[1]d %[1]d\n", m(b, real.Backend{}, os.Getenv(servedVariable)))
		os.Exit(0)
	}
}

// BenchmarkServedKernel holds a kernel under pumice run against the same in process: through hw/real, and
// through AMD's HIP with each kind of memory.
func BenchmarkServedKernel(b *testing.B) {
	m := measure(timeKernel)
	m.answer(b)
	program := rocm6.hip(b, "placement")
	for _, kernel := range []string{"stream", "gather", "churn"} {
		b.Run(kernel, func(b *testing.B) {
			job := kernel + " " + program
			served := map[string]timing{"x-real": m.served(b, job)}
			for _, kind := range []string{"device", "host"} {
				served["x-"+kind] = printed("", program, kernel, kind)
			}
			compare(b, m.inProcess(job), served)
		})
	}
}

// BenchmarkOwnMemory holds a kernel on the program's own memory against the same on device memory, both under pumice run.
func BenchmarkOwnMemory(b *testing.B) {
	program := rocm6.hip(b, "placement")
	for _, kernel := range []string{"stream", "gather", "compute"} {
		b.Run(kernel, func(b *testing.B) {
			compare(b, printed("", program, kernel, "device"), map[string]timing{
				"x-registered": printed("", program, kernel, "registered"), "x-managed": printed("", program, kernel, "managed"),
			})
		})
	}
}

// timeKernel does what placement.hip does, with a kernel out of that program.
func timeKernel(b *testing.B, backend hw.Backend, job string) time.Duration {
	const count, block, repeats = 1 << 21, 256, 40
	name, program, _ := strings.Cut(job, " ")
	code, err := os.ReadFile(program)
	require.NoError(b, err)
	sys, err := hip.Open(backend)
	require.NoError(b, err)
	defer func() { require.NoError(b, sys.Close()) }()
	device := sys.Devices()[0]
	module, err := device.Load(b.Context(), code)
	require.NoError(b, err)
	kernel, kernelErr := module.Kernel(name)
	stream, streamErr := device.NewStream()
	out, outErr := hip.Alloc[uint32](device, count)
	in, inErr := hip.Alloc[uint32](device, count)
	require.NoError(b, errors.Join(kernelErr, streamErr, outErr, inErr))
	require.NoError(b, errors.Join(hip.Fill(stream, out, 1), hip.Fill(stream, in, 1)))
	return cost(repeats, 1, func() {
		require.NoError(b, errors.Join(stream.Launch(kernel, hip.Cover(count, block), out, in), stream.Synchronize(b.Context())))
	})
}

const mostBuffers = 20000

// BenchmarkTenTimesTheAllocations holds mostBuffers against a tenth. The smaller job is repeated, so that both
// are timed for as long.
func BenchmarkTenTimesTheAllocations(b *testing.B) {
	m := measure(timeAllocations)
	m.answer(b)
	for _, client := range []struct {
		name string
		time func(b *testing.B, count string) timing
	}{
		{"in-process", func(_ *testing.B, count string) timing { return m.inProcess(count) }},
		{"real", m.served},
		{"HIP", func(b *testing.B, count string) timing {
			return printed("", rocm6.hip(b, "placement"), "allocations", count)
		}},
	} {
		b.Run(client.name, func(b *testing.B) {
			compare(b, client.time(b, strconv.Itoa(mostBuffers/10)), map[string]timing{"x": client.time(b, strconv.Itoa(mostBuffers))})
		})
	}
}

func timeAllocations(b *testing.B, backend hw.Backend, job string) time.Duration {
	count, err := strconv.Atoi(job)
	require.NoError(b, err)
	c, err := backend.Open()
	require.NoError(b, err)
	defer func() { require.NoError(b, c.Close()) }()
	gpu, buffers := c.Topology().GPUs[0].ID, make([]hw.Buffer, count)
	return cost(3, mostBuffers/count, func() {
		for i := range buffers {
			buffers[i], err = c.Alloc(hw.AllocConfig{GPU: gpu, Heap: hw.VRAM, Flags: hw.Writable, Size: hw.PageSize})
			require.NoError(b, errors.Join(err, c.Map(buffers[i].Handle, gpu)))
		}
		for _, buffer := range buffers {
			require.NoError(b, errors.Join(c.Unmap(buffer.Handle, gpu), c.Free(buffer.Handle)))
		}
	})
}

// whole times a command from start to exit, by the wall clock or by the processor time of it and all that it starts.
func whole(byProcessor bool, words ...string) timing {
	return func(b *testing.B) time.Duration {
		cmd, start := command(b, words...), time.Now()
		if output(b, cmd); byProcessor {
			return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		return time.Since(start)
	}
}

// BenchmarkOrdinaryJobs holds jobs that use no GPU under pumice run against the same without.
func BenchmarkOrdinaryJobs(b *testing.B) {
	for name, words := range map[string][]string{
		"find":  {"find", "/usr", "-xdev", "-size", "+1000G"},
		"exec":  {"sh", "-c", "for i in $(seq 1000); do /bin/true; done"},
		"gofmt": {"gofmt", "-l", "../../hw"},
	} {
		b.Run(name, func(b *testing.B) {
			compare(b, whole(false, words...), map[string]timing{"x-served": whole(false, serveWords(b, "", words)...)})
		})
	}
}

// BenchmarkCapture holds the processor time of HIP programs that do not fail, with --capture, against that without.
func BenchmarkCapture(b *testing.B) {
	for name, program := range map[string][]string{
		"add":     {rocm6.hip(b, "add"), "32000000"},
		"latency": {rocm6.hip(b, "latency"), "20000"},
		"stream":  {rocm6.hip(b, "placement"), "stream", "device"},
		"gather":  {rocm6.hip(b, "placement"), "gather", "device"},
	} {
		b.Run(name, func(b *testing.B) {
			capturing := serveWords(b, "--capture "+filepath.Join(b.TempDir(), "failed.cap"), program)
			compare(b, whole(true, serveWords(b, "", program)...), map[string]timing{"x-capture": whole(true, capturing...)})
		})
	}
}
