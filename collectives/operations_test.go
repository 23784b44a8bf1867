package collectives_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// TestEveryOperation takes a sample of its cases unless PUMICE_EXHAUSTIVE is set, which needs minutes.
func TestEveryOperation(t *testing.T) {
	exhaustive := os.Getenv("PUMICE_EXHAUSTIVE") != ""
	for _, shape := range []struct{ nodes, gpus, sample int }{{1, 1, 3}, {1, 2, 3}, {3, 1, 3}, {1, 5, 7}, {2, 4, 7}, {8, 8, 29}} {
		ranks := shape.nodes * shape.gpus
		if testing.Short() && ranks > 3 || ranks > 8 && !exhaustive && !testenv.CI() {
			continue
		}
		counts := []int{0, 1, 33, 257}
		if ranks <= 2 && !testing.Short() || exhaustive && ranks <= 8 {
			counts = append(counts, 262_152)
		}
		for seed := range 3 {
			if !exhaustive && seed != ranks%3 {
				continue
			}
			t.Run(fmt.Sprintf("%dx%d/seed%d", shape.nodes, shape.gpus, seed), func(t *testing.T) {
				options := collectives.Options{Channels: []int{0, 3, 64}[seed], BufferBytes: []int{0, 0, 4 << 20}[seed]}
				team := newTeam(t, emu.Config{Nodes: shape.nodes, GPUs: shape.gpus, Seed: uint64(seed)}, options)
				for i, c := range everyCase(counts) {
					c.Root, c.InPlace = i%ranks, (i/2+seed)%2 == 0 && c.Operation != colltest.SendRecv
					if exhaustive {
						c.Type, c.Reduction = colltest.Types()[(i+seed)%len(colltest.Types())], collectives.Reduction((i/5+i+seed)%5)
					} else if i%shape.sample != 2 {
						continue
					}
					_, err := team.Run(t.Context(), c)
					require.NoError(t, err, "%+v", c)
				}
			})
		}
	}
}

func everyCase(counts []int) (cases []colltest.Case) {
	for _, operation := range colltest.Operations() {
		for i, algorithm := range algorithms {
			for _, count := range counts {
				if i == 0 || operation.HasAlgorithms() {
					cases = append(cases, colltest.Case{Operation: operation, Algorithm: algorithm, Count: count, Type: f32})
				}
			}
		}
	}
	return cases
}

func TestAverageIsExactInNarrowTypes(t *testing.T) {
	team := newTeam(t, emu.Config{Nodes: 2, GPUs: 2}, collectives.Options{})
	type e5m2 = collectives.Float8E5M2
	for _, a := range algorithms {
		// 1, 2, 3 and 4, of which the sum 9 is not an element.
		assert.Equal(t, slices.Repeat([]e5m2{0x41}, 16), reduceAll(t, team, collectives.Avg, a,
			slices.Repeat([]e5m2{0x3c}, 16), slices.Repeat([]e5m2{0x40}, 16), slices.Repeat([]e5m2{0x42}, 16), slices.Repeat([]e5m2{0x44}, 16)))
		largest := []collectives.Float16{0x7bff}
		assert.Equal(t, largest, reduceAll(t, team, collectives.Avg, a, largest, largest, largest, largest))
		extremes := []int32{math.MaxInt32, math.MinInt32, -1}
		assert.Equal(t, []int32{math.MaxInt32, math.MinInt32, 0},
			reduceAll(t, team, collectives.Avg, a, extremes, extremes, extremes, []int32{math.MaxInt32, math.MinInt32, 0}))
	}
}

func TestEdgesOfArithmetic(t *testing.T) {
	team := newTeam(t, emu.Config{GPUs: 2}, collectives.Options{})
	const sum, ring = collectives.Sum, collectives.Ring
	assert.Equal(t, []int8{-128}, reduceAll(t, team, sum, ring, []int8{127}, []int8{1}))
	assert.Equal(t, []uint64{math.MaxUint64}, reduceAll(t, team, collectives.Max, ring, []uint64{1}, []uint64{math.MaxUint64}))
	nan := float32(math.NaN())
	assert.Equal(t, []float32{1, 2}, reduceAll(t, team, collectives.Min, ring, []float32{nan, 2}, []float32{1, nan}))
	// 256+1 and 258+1 are ties, which go to the even neighbour.
	assert.Equal(t, []collectives.BFloat16{0x4380, 0x4382}, reduceAll(t, team, sum, ring, []collectives.BFloat16{0x4380, 0x4381}, []collectives.BFloat16{0x3f80, 0x3f80}))
	// Saturation, a NaN, two subnormals that make the least normal number, and 16+1 and 18+1.
	assert.Equal(t, []collectives.Float8E4M3{0x7e, 0xfe, 0x7f, 0x08, 0x58, 0x5a},
		reduceAll(t, team, sum, ring, []collectives.Float8E4M3{0x7e, 0xfe, 0xff, 0x03, 0x58, 0x59}, []collectives.Float8E4M3{0x7e, 0xfe, 0, 0x05, 0x38, 0x38}))
	assert.Equal(t, []collectives.Float8E5M2{0x7b, 0xfc, 0x7f}, reduceAll(t, team, sum, ring, []collectives.Float8E5M2{0x7b, 0xfc, 0x7c}, []collectives.Float8E5M2{0x7b, 0x3c, 0xfc}))
}

func TestRanksGetTheSameBitsFromInexactSums(t *testing.T) {
	team := newTeam(t, emu.Config{GPUs: 5, Seed: 4}, collectives.Options{Channels: 4})
	values := make([][]float32, 5)
	for i := range 5 * 301 {
		values[i%5] = append(values[i%5], float32(math.Tan(float64(i))))
	}
	for _, algorithm := range algorithms {
		for i, got := range reduceAll(t, team, collectives.Sum, algorithm, values...) {
			assert.InDelta(t, values[0][i]+values[1][i]+values[2][i]+values[3][i]+values[4][i], got, 1e-2)
		}
	}
}

func TestGroupsAndOrderAcrossStreams(t *testing.T) {
	team := newTeam(t, emu.Config{Nodes: 2, Seed: 5}, collectives.Options{})
	buffers := upload(t, team, func(rank int) []int32 { return []int32{int32(rank + 1), int32(rank + 10), 0, 0, 0} })
	var others []*hip.Stream
	for rank, comm := range team.Comms {
		b, peer := buffers[rank], 1-rank
		require.NoError(t, comm.Do(team.Streams[rank],
			collectives.Recv(b.Slice(2, 3), peer), collectives.Recv(b.Slice(3, 4), peer), collectives.Recv(b.Slice(4, 5), rank),
			collectives.Send(b.Slice(1, 2), peer), collectives.Send(b.Slice(0, 1), peer), collectives.Send(b.Slice(0, 1), rank),
			collectives.AllReduce(b.Slice(0, 1), b.Slice(0, 1), collectives.Sum)))
		other, err := comm.Device().NewStream()
		require.NoError(t, err)
		require.NoError(t, comm.Do(other, collectives.Broadcast(b, b, 1)))
		others = append(others, other)
	}
	got, err := buffers[0].Download(t.Context(), others[0])
	require.NoError(t, err)
	assert.Equal(t, []int32{3, 11, 10, 1, 2}, got)
}

func TestWrongCallsAreRefusedAndHarmless(t *testing.T) {
	team := newTeam(t, emu.Config{GPUs: 2}, collectives.Options{})
	buffers := upload(t, team, func(int) []float32 { return make([]float32, 8) })
	b, closed := buffers[0], upload(t, team, func(int) []float32 { return []float32{1} })[0]
	require.NoError(t, closed.Close())
	whole := []collectives.Block{{Start: 0, Count: 2}, {Start: 1, Count: 2}}
	for want, op := range map[string]collectives.Op{
		"zero Op":                {},
		"names rank 2":           collectives.Broadcast(b, b, 2),
		"unknown reduction":      collectives.AllReduce(b, b, 9),
		"1 and 2 blocks":         collectives.ReduceScatter(b.Slice(0, 3), b, collectives.Sum),
		"not as they do":         collectives.AllReduce(b.Slice(0, 4), b.Slice(1, 5), collectives.Sum),
		"is nil":                 collectives.AllGather(nil, b),
		"no access":              collectives.AllReduce(buffers[1], buffers[1], collectives.Sum),
		"closed":                 collectives.Send(closed, 1),
		"in the same group":      collectives.Send(b, 0),
		"has 0 blocks":           collectives.AllToAllV(b, nil, b, nil),
		"a block that overlaps":  collectives.AllToAllV(b.Slice(0, 4), whole, b.Slice(4, 8), whole),
		"does not lie in a src ": collectives.AllToAllV(b, whole, b.Slice(0, 1), whole),
	} {
		assert.ErrorContains(t, team.Comms[0].Do(team.Streams[0], op), want)
	}
	assert.ErrorIs(t, team.Comms[0].Do(team.Streams[1]), hw.ErrInvalid)
	_, err := team.Run(t.Context(), allReduce(5, collectives.Auto))
	assert.NoError(t, err)
}

func TestChannelsAndBuffersAreNoMoreThanNeeded(t *testing.T) {
	assert.Equal(t, 4, newTeam(t, emu.Config{GPUs: 2, CUs: 4}, collectives.Options{Channels: 64}).Comms[0].Channels())

	device := devicesOf(t, newMachine(t, emu.Config{}))[0]
	before, err := device.FreeBytes()
	require.NoError(t, err)
	comms, err := collectives.NewAll(t.Context(), []*hip.Device{device}, collectives.Options{Channels: 64})
	require.NoError(t, err)
	during, err := device.FreeBytes()
	require.NoError(t, err)
	assert.Equal(t, 1, comms[0].Channels())
	assert.Less(t, before-during, uint64(1<<20))
	require.NoError(t, comms[0].Close())
	assert.ErrorIs(t, comms[0].Close(), hw.ErrClosed)
}

func TestGPUsWithoutAPathGoThroughTheHost(t *testing.T) {
	topology, err := emu.NewTopology(emu.Group{GPU: "gfx1100", Count: 1}, emu.Group{GPU: "gfx90a", Count: 2})
	require.NoError(t, err)
	topology.Links = slices.DeleteFunc(topology.Links, func(l hw.Link) bool { return l.From*l.To != 0 && l.Kind == hw.PCIe })
	team := newTeam(t, emu.Config{Topology: topology}, collectives.Options{})
	assert.Equal(t, []collectives.Transport{collectives.SharedMemory, collectives.Self, collectives.PeerMemory}, team.Comms[1].Transports())
	for _, algorithm := range algorithms {
		_, err := team.Run(t.Context(), allReduce(1001, algorithm))
		assert.NoError(t, err)
	}
}

func TestSplitAll(t *testing.T) {
	parents := newTeam(t, emu.Config{Nodes: 2, GPUs: 2}, collectives.Options{}).Comms
	comms, err := collectives.SplitAll(t.Context(), parents, func(rank int) (int, int) { return rank % 2, -rank })
	require.NoError(t, err)
	for _, pair := range [][]*collectives.Comm{{comms[2], comms[0]}, {comms[3], comms[1]}} {
		assert.Equal(t, []int{0, 1, 2}, []int{pair[0].Rank(), pair[1].Rank(), pair[0].Nodes()})
		_, err := teamOf(t, pair).Run(t.Context(), allReduce(33, collectives.Auto))
		assert.NoError(t, err)
	}
	_, err = collectives.SplitAll(t.Context(), parents[1:], func(int) (int, int) { return 0, 0 })
	assert.ErrorIs(t, err, hw.ErrInvalid)
}

func TestLargeRingFillsItsLink(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out large transfers")
	}
	share := ringEfficiency(t, emu.Config{Nodes: 2}, 0, 8<<20, 50)
	assert.True(t, share > 0.8 && share <= 1, "the ring has %v of the link's bandwidth", share)
}
