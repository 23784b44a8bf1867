package region

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
)

func TestEachAddressOfAnExtentHasItsRegion(t *testing.T) {
	const buffers, bufferBytes = 4, 32
	random := rand.New(rand.NewPCG(1, 0))
	m := NewMap()
	cache := Cache{Map: m}
	var inBuffer, inClaim [buffers * bufferBytes]*Region
	fill := func(owners []*Region, r, with *Region) {
		for i := range r.Reserved {
			owners[uint64(r.Start)+i] = with
		}
	}
	dropClaims := func(start hw.Addr, size uint64) {
		for _, r := range inClaim[start:][:size] {
			if r != nil {
				fill(inClaim[:], r, nil)
			}
		}
	}
	for range 5000 {
		addr := hw.Addr(random.IntN(len(inBuffer)))
		switch buffer := inBuffer[addr]; {
		case buffer == nil:
			r := m.Allocate(observe.Memory{Addr: addr &^ (bufferBytes - 1), Size: 20, Reserved: bufferBytes})
			fill(inBuffer[:], r, r)
		case random.IntN(5) == 0:
			require.Same(t, buffer, m.Free(buffer.Start))
			fill(inBuffer[:], buffer, nil)
			dropClaims(buffer.Start, bufferBytes)
		default:
			r := m.Claim(observe.Memory{Addr: addr, Size: 1 + random.Uint64N(uint64(bufferBytes-addr%bufferBytes))})
			dropClaims(r.Start, r.Reserved)
			fill(inClaim[:], r, r)
		}
		for addr, want := range inBuffer {
			if inClaim[addr] != nil {
				want = inClaim[addr]
			}
			require.Same(t, want, cache.ExtentAt(hw.Addr(addr)).Region)
		}
	}
}

func TestAStrayAddressIsPutDownToTheNearestAllocation(t *testing.T) {
	m := NewMap()
	low, high := m.Allocate(observe.Memory{Addr: 0x1000, Size: 0x100}), m.Allocate(observe.Memory{Addr: 0x2000, Size: 0x100})
	freed := m.Allocate(observe.Memory{Addr: 0x1100, Size: 0x10})
	m.Free(freed.Start)
	assert.Same(t, freed, m.Nearest(0x1108))
	assert.True(t, freed.Freed)
	assert.Same(t, low, m.Nearest(0x1110))
	assert.Same(t, high, m.Nearest(0x1ff0))
	assert.Nil(t, m.Nearest(1<<40))
}
