package mem_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

func TestSpaceAgreesWithATableOfEachAddress(t *testing.T) {
	random, space := rand.New(rand.NewPCG(1, 0)), mem.NewSpace()
	var owners [256]*mem.Mapping
	for range 5000 {
		start := random.IntN(len(owners))
		these := owners[start:min(start+1+random.IntN(24), len(owners))]
		var within []*mem.Mapping
		for _, m := range these {
			if m != nil && !slices.Contains(within, m) {
				within = append(within, m)
			}
		}
		m := &mem.Mapping{Start: hw.Addr(start), Size: uint64(len(these))}
		require.Same(t, these[0], space.Find(m.Start))
		require.Equal(t, within, slices.Collect(space.Within(m.Start, m.End())))
		if within == nil {
			require.NoError(t, space.Map(m))
			copy(these, slices.Repeat([]*mem.Mapping{m}, len(these)))
			continue
		}
		require.ErrorIs(t, space.Map(m), hw.ErrInvalid)
		generation := space.Generation()
		space.Unmap(within[0])
		clear(owners[within[0].Start:within[0].End()])
		require.NotEqual(t, generation, space.Generation())
	}
}

// A remote is bytes that a space can reach only through calls.
type remote []byte

func (r remote) ReadAt(p []byte, offset int64) (int, error)  { return copy(p, r[offset:]), nil }
func (r remote) WriteAt(p []byte, offset int64) (int, error) { return copy(r[offset:], p), nil }

// patchwork maps memory from address zero in pieces, of which every other is remote.
func patchwork(t *testing.T, memory []byte, pieceBytes int) *mem.Space {
	space := mem.NewSpace()
	for start := 0; start < len(memory); start += pieceBytes {
		m := &mem.Mapping{Start: hw.Addr(start), Size: uint64(pieceBytes), Access: mem.Read | mem.Write, Data: memory[start:][:pieceBytes]}
		if start/pieceBytes%2 == 1 {
			m.Data, m.Remote = nil, remote(m.Data)
		}
		require.NoError(t, space.Map(m))
	}
	return space
}

func TestPortCrossesMappings(t *testing.T) {
	const half = 512
	random := rand.New(rand.NewPCG(1, 0))
	got, want := make([]byte, 2*half), make([]byte, 2*half)
	port := mem.Port{Space: patchwork(t, got, 64)}
	for range 2000 {
		size := random.IntN(half)
		dst := random.IntN(half-size) + half*random.IntN(2)
		src := random.IntN(half-size) + half - dst/half*half // in the other half
		switch value := random.Uint32(); random.IntN(3) {
		case 0:
			port.Copy(hw.Addr(dst), hw.Addr(src), uint64(size))
			copy(want[dst:], want[src:][:size])
		case 1:
			port.Fill(hw.Addr(dst), value, uint64(size))
			copy(want[dst:][:size], bytes.Repeat(binary.LittleEndian.AppendUint32(nil, value), size))
		default:
			dst = min(dst, len(want)-8)
			port.Add64(hw.Addr(dst), -int64(value))
			binary.LittleEndian.PutUint64(want[dst:], binary.LittleEndian.Uint64(want[dst:])-uint64(value))
		}
		require.Nil(t, port.Fault)
		require.Equal(t, want, got)
	}
}

func TestPortKeepsItsFirstFault(t *testing.T) {
	memory := bytes.Repeat([]byte{1}, 64)
	port := mem.Port{Space: patchwork(t, memory, 64)}
	port.Write(60, make([]byte, 8))
	require.NotNil(t, port.Fault)
	assert.ErrorIs(t, port.Fault, hw.ErrMemoryFault)
	assert.Equal(t, []byte{1, 0, 0, 0, 0}, memory[59:], "what lies before the fault is written")

	port.Store32(0, 7)
	assert.Zero(t, port.Load64(1000))
	assert.Zero(t, port.Load32(0))
	assert.EqualValues(t, 1, memory[0])
	assert.EqualValues(t, 64, port.Fault.Addr)
}

func TestPortForgetsWhatIsUnmapped(t *testing.T) {
	space := patchwork(t, make([]byte, 64), 64)
	port := mem.Port{Space: space}
	port.Load32(0)
	space.Unmap(space.Find(0))
	port.Load32(0)
	assert.NotNil(t, port.Fault)
}

func TestAccessesNeedTheirPermission(t *testing.T) {
	space, word := mem.NewSpace(), make([]byte, 4)
	require.NoError(t, space.Map(&mem.Mapping{Size: 4, Access: mem.Read, Data: make([]byte, 4)}))
	assert.Nil(t, space.Read(0, word))
	assert.NotNil(t, space.Write(0, word))
	assert.NotNil(t, space.Fetch(0, word))
}

func TestAPagerFillsOnlyTheGaps(t *testing.T) {
	space, faults := mem.NewSpace(), 0
	for _, start := range []hw.Addr{0x1000, 0x8000} {
		require.NoError(t, space.Map(&mem.Mapping{Start: start, Size: 0x1000}))
	}
	space.SetPager(func(_, start, end hw.Addr) *mem.Mapping {
		faults++
		return &mem.Mapping{Start: start, Size: uint64(end - start)}
	})
	paged := space.Find(0x3000)
	assert.Equal(t, &mem.Mapping{Start: 0x2000, Size: 0x6000}, paged)
	assert.Same(t, paged, space.Find(0x7fff))
	assert.Equal(t, 1, faults)

	require.NoError(t, space.Map(&mem.Mapping{Start: 0x4000, Size: 0x1000}))
	assert.Equal(t, &mem.Mapping{Start: 0x2000, Size: 0x2000}, space.Find(0x3000), "after the driver has mapped a part")
}
