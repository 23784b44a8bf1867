package collectives_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
)

//go:generate go run ../cmd/pumice gen --bundle-only testdata/reductions.hip

func reductionOn[T collectives.Element](t *testing.T, c *collectives.Comm, name string) (collectives.Reduction, error) {
	module, err := c.Device().LoadFile(t.Context(), "testdata/reductions.hipfb")
	require.NoError(t, err)
	return collectives.NewReduction[T](c, module, name)
}

func defineReduction[T collectives.Element](t *testing.T, team *colltest.Team, name string) (r collectives.Reduction) {
	for _, c := range team.Comms {
		var err error
		r, err = reductionOn[T](t, c, name)
		require.NoError(t, err)
	}
	return r
}

func TestReductionsOfTheUsersOwn(t *testing.T) {
	for _, config := range []emu.Config{{GPUs: 3, CUs: 2}, {Nodes: 3, CUs: 2}} {
		team := newTeam(t, config, collectives.Options{})
		largest, parity := defineReduction[float32](t, team, "largest_magnitude"), defineReduction[uint8](t, team, "parity")
		for _, a := range algorithms {
			assert.Equal(t, []float32{-7, 5, 9, -4, 2}, reduceAll(t, team, largest, a, []float32{1, 5, -8, 0, 2}, []float32{-7, 2, 9, 3, 1}, []float32{6, -4, 0, -4, 0}))
			assert.Equal(t, slices.Repeat([]uint8{7}, 9), reduceAll(t, team, parity, a,
				slices.Repeat([]uint8{3}, 9), slices.Repeat([]uint8{1}, 9), slices.Repeat([]uint8{5}, 9)))
		}
		b := upload(t, team, func(int) []float32 { return []float32{1} })[0]
		assert.ErrorContains(t, team.Comms[0].Do(team.Streams[0], collectives.AllReduce(b, b, parity)), `"parity" is for u8, not f32`)
		_, err := reductionOn[float64](t, team.Comms[0], "parity")
		assert.ErrorIs(t, err, hw.ErrInvalid)
		_, err = reductionOn[float64](t, team.Comms[0], "median")
		assert.ErrorIs(t, err, hip.ErrNotFound)
	}
}
