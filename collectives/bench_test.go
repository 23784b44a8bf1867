package collectives_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/emu"
)

// BenchmarkColdStart builds a machine and a communicator, and all-reduces 1,024 elements, on one thread.
func BenchmarkColdStart(b *testing.B) {
	for _, c := range []emu.Config{{GPUs: 4, Nodes: 1}, {GPUs: 8, Nodes: 8}} {
		for _, algorithm := range append([]collectives.Algorithm{collectives.Auto}, algorithms...) {
			b.Run(fmt.Sprintf("%dx%d/%v", c.Nodes, c.GPUs, algorithm), func(b *testing.B) {
				for b.Loop() {
					machine := newMachine(b, c)
					devices := devicesOf(b, machine)
					comms, err := collectives.NewAll(b.Context(), devices, collectives.Options{})
					require.NoError(b, err)
					_, err = teamOf(b, comms).Run(b.Context(), allReduce(1024, algorithm))
					require.NoError(b, err)
					for i := 0; i < len(devices); i += c.GPUs {
						require.NoError(b, devices[i].System().Close())
					}
					require.NoError(b, machine.Close())
				}
			})
		}
	}
}

// ringEfficiency is a ring's bus bandwidth on the virtual clock, as a share of that of the links under it.
func ringEfficiency(tb testing.TB, config emu.Config, channels, bytes int, gigabytesPerSecond float64) float64 {
	team := newTeam(tb, config, collectives.Options{Channels: channels})
	result, err := team.Run(tb.Context(), allReduce(bytes/4, collectives.Ring))
	require.NoError(tb, err)
	return float64(bytes) / float64(result.Time.Nanoseconds()) * colltest.AllReduce.BusFactor(len(team.Comms)) / gigabytesPerSecond
}

func BenchmarkLargeRing(b *testing.B) {
	for _, c := range []struct {
		name            string
		config          emu.Config
		channels, bytes int
		links           float64
	}{
		{"one XGMI ring", emu.Config{GPUs: 4}, 1, 32 << 20, 64},
		{"seven XGMI rings", emu.Config{GPUs: 8}, 0, 128 << 20, 7 * 64},
		{"PCIe", emu.Config{GPU: "gfx1100", GPUs: 4}, 0, 32 << 20, 32},
		{"network", emu.Config{GPUs: 2, Nodes: 2}, 0, 32 << 20, 50},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(100*ringEfficiency(b, c.config, c.channels, c.bytes, c.links), "%-of-links")
			}
		})
	}
}

// BenchmarkAlgorithms reports each algorithm's virtual time. The choices of tuning.go come from it.
func BenchmarkAlgorithms(b *testing.B) {
	type buffer = *hip.Buffer[float32]
	ops := []struct {
		name string
		op   func(whole, own buffer) collectives.Op
	}{
		{"allreduce", func(whole, _ buffer) collectives.Op { return collectives.AllReduce(whole, whole, collectives.Sum) }},
		{"reducescatter", func(whole, own buffer) collectives.Op { return collectives.ReduceScatter(own, whole, collectives.Sum) }},
		{"allgather", collectives.AllGather[float32]},
		{"broadcast", func(whole, _ buffer) collectives.Op { return collectives.Broadcast(whole, whole, 0) }},
		{"reduce", func(whole, _ buffer) collectives.Op { return collectives.Reduce(whole, whole, collectives.Sum, 0) }},
	}
	for _, c := range []emu.Config{{Nodes: 1, GPUs: 8}, {Nodes: 8, GPUs: 1}, {Nodes: 2, GPUs: 8}, {Nodes: 4, GPUs: 8}, {Nodes: 8, GPUs: 8}} {
		b.Run(fmt.Sprintf("%dx%d", c.Nodes, c.GPUs), func(b *testing.B) {
			team := newTeam(b, c, collectives.Options{})
			for _, op := range ops {
				for kib := 4; kib <= 16<<10; kib *= 4 {
					b.Run(fmt.Sprintf("%s/%dKiB", op.name, kib), func(b *testing.B) {
						for b.Loop() {
							for _, algorithm := range algorithms {
								elapsed := virtualTime(b, team, kib<<8, func(whole, own buffer) collectives.Op { return op.op(whole, own).Using(algorithm) })
								b.ReportMetric(elapsed.Seconds()*1e6, algorithm.String()+"-µs")
							}
						}
					})
				}
			}
		})
	}
}

func virtualTime(b *testing.B, team *colltest.Team, count int, op func(whole, own *hip.Buffer[float32]) collectives.Op) time.Duration {
	clock, block := team.Comms[0].Device().System().Runtime().Host(), count/len(team.Comms)
	start := clock.Now()
	for rank, comm := range team.Comms {
		whole, err := hip.Alloc[float32](comm.Device(), count)
		require.NoError(b, err)
		require.NoError(b, comm.Do(team.Streams[rank], op(whole, whole.Slice(rank*block, (rank+1)*block))))
		require.NoError(b, whole.Close())
	}
	require.NoError(b, team.Synchronize(b.Context()))
	return clock.Now() - start
}
