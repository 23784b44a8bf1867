package collectives_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/emu"
)

var (
	f32        = collectives.TypeOf[float32]()
	algorithms = []collectives.Algorithm{collectives.Ring, collectives.Tree, collectives.Direct}
)

func newMachine(tb testing.TB, config emu.Config, faults ...string) *emu.Machine {
	tb.Helper()
	for _, text := range faults {
		fault, err := emu.ParseInjection(text)
		require.NoError(tb, err)
		config.Inject = append(config.Inject, fault)
	}
	config.Threads, config.Timeout, config.Logger = 1, time.Hour, slog.New(slog.DiscardHandler)
	machine, err := emu.New(config)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, machine.Close()) })
	return machine
}

// devicesOf opens a system on each node.
func devicesOf(tb testing.TB, machine *emu.Machine) (devices []*hip.Device) {
	tb.Helper()
	for _, node := range machine.Nodes() {
		sys, err := hip.Open(node)
		require.NoError(tb, err)
		tb.Cleanup(func() { _ = sys.Close() })
		devices = append(devices, sys.Devices()...)
	}
	return devices
}

func teamOf(tb testing.TB, comms []*collectives.Comm) *colltest.Team {
	tb.Helper()
	team, err := colltest.NewTeam(comms...)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = team.Close() })
	return team
}

func newTeam(tb testing.TB, config emu.Config, options collectives.Options, faults ...string) *colltest.Team {
	tb.Helper()
	comms, err := collectives.NewAll(tb.Context(), devicesOf(tb, newMachine(tb, config, faults...)), options)
	require.NoError(tb, err)
	return teamOf(tb, comms)
}

func allReduce(count int, algorithm collectives.Algorithm) colltest.Case {
	return colltest.Case{Operation: colltest.AllReduce, Type: f32, Count: count, Algorithm: algorithm}
}

// upload gives each rank a buffer.
func upload[T any](t *testing.T, team *colltest.Team, values func(rank int) []T) (buffers []*hip.Buffer[T]) {
	t.Helper()
	for rank, stream := range team.Streams {
		buffer, err := hip.Upload(t.Context(), stream, values(rank))
		require.NoError(t, err)
		buffers = append(buffers, buffer)
	}
	return buffers
}

func submit(t *testing.T, team *colltest.Team, op func(rank int) collectives.Op) {
	t.Helper()
	for rank, comm := range team.Comms {
		require.NoError(t, comm.Do(team.Streams[rank], op(rank)))
	}
}

// reduceAll is what every rank has after an all-reduce in place.
func reduceAll[T collectives.Element](t *testing.T, team *colltest.Team, r collectives.Reduction, a collectives.Algorithm, values ...[]T) (result []T) {
	t.Helper()
	buffers := upload(t, team, func(rank int) []T { return values[rank] })
	submit(t, team, func(rank int) collectives.Op { return collectives.AllReduce(buffers[rank], buffers[rank], r).Using(a) })
	for rank, buffer := range buffers {
		got, err := buffer.Download(t.Context(), team.Streams[rank])
		require.NoError(t, err)
		require.NoError(t, buffer.Close())
		if rank == 0 {
			result = got
		}
		require.Equal(t, result, got, "rank %d differs from rank 0", rank)
	}
	return result
}
