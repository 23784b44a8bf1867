package emu_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu"
)

func TestFirmwareSaysWhetherItReclaimsScratch(t *testing.T) {
	for _, c := range []struct {
		gpu      string
		firmware int // zero for the product's
		want     uint32
	}{{"gfx942", 0, 1}, {"gfx942", 177, 1}, {"gfx942", 176, 0}, {"gfx950", 0, 1}, {"gfx950", 23, 0}, {"gfx906", 0, 0}, {"gfx1100", 0, 0}} {
		topology, err := emu.NewTopology(emu.Group{GPU: c.gpu, Count: 1})
		require.NoError(t, err)
		topology.GPUs[0].Firmware = c.firmware
		assert.Equal(t, c.want, newRig(t, emu.Config{Topology: topology}).computeQueue().state.Capabilities.Load(), c)
	}
}

// The host's side follows ROCr's AsyncReclaimMainScratch.
func TestScratchIsReclaimedAsynchronously(t *testing.T) {
	const groups = 4
	r := newRig(t, emu.Config{})
	q := r.computeQueue()
	q.state.Capabilities.Or(aql.CapabilityHostReclaim)
	newScratch := func() (aql.Scratch, hw.Buffer) {
		s := aql.Scratch{BytesPerWave: 32 << 10, Slots: r.gpu.ShaderEngines}
		memory := r.alloc(s.Bytes())
		s.Base = memory.Addr
		return s, memory
	}
	// start submits a kernel that needs scratch memory, and returns what waits for it and checks its results.
	start := func(groups uint32) (finish func()) {
		data, done := r.alloc(uint64(groups)*64*4), r.signal(1)
		q.submit(r.dispatch("stack", groups, data.Addr, done.addr))
		return func() {
			r.wait(done)
			for id := range groups * 64 {
				require.Equal(t, id%64*(id%64)+id, words(data)[id].Load())
			}
		}
	}
	asks := func() {
		require.NoError(t, r.await(t.Context(), func() bool { return q.inactive.Value.Load() != 0 }))
		require.EqualValues(t, aql.StatusNeedsScratch, q.inactive.Value.Load())
	}
	lastUsed := func(main, alternate uint64) {
		t.Helper()
		for xcc := range r.gpu.XCCs {
			use := q.memory.Host[aql.QueueSize+16*xcc:]
			assert.Equal(t, []uint64{main, alternate}, []uint64{binary.LittleEndian.Uint64(use), binary.LittleEndian.Uint64(use[8:])}, "XCC %d", xcc)
		}
	}
	isUsed := func(memory hw.Buffer) bool { return !bytes.Equal(memory.Host, make([]byte, len(memory.Host))) }

	other, otherMemory := newScratch()
	q.state.SetScratch(r.gpu, other)
	q.state.Alternate = aql.AlternateScratch{Base: other.Base, TmpRingSize: q.state.TmpRingSize, MaxGrid: [3]uint32{groups * 64, 1, 1}}
	main, mainMemory := newScratch()
	q.state.SetScratch(r.gpu, main)
	q.state.ScratchLastIndex = math.MaxUint64
	start(groups)()
	start(groups)()
	lastUsed(1, 0)

	q.state.ScratchLastIndex = 1
	clear(mainMemory.Host)
	finish := start(groups)
	asks()
	q.state.Alternate.LastIndex = math.MaxUint64
	assert.False(t, isUsed(otherMemory))
	q.inactive.Value.Store(0)
	finish()
	lastUsed(1, 2)
	assert.True(t, isUsed(otherMemory))

	finish = start(groups + 1) // too large a grid for the alternate
	asks()
	assert.False(t, isUsed(mainMemory), "memory that the host has taken back")
	q.state.ScratchLastIndex = math.MaxUint64
	q.inactive.Value.Store(0)
	finish()
	lastUsed(3, 2)
}
