package mem_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
)

const start hw.Addr = 1 << 32

func newForeign(t *testing.T, size int) (*mem.Space, *mem.Mapping, *wavetest.Host) {
	space, m := mem.NewSpace(), &mem.Mapping{Start: start, Size: uint64(size), Access: mem.Read | mem.Write, Data: make([]byte, size)}
	require.NoError(t, space.Map(m))
	_, _ = rand.NewChaCha8([32]byte{}).Read(m.Data)
	host := wavetest.MakeForeign(space, m)
	t.Cleanup(space.Cache().Close)
	return space, m, host
}

// Each thread owns every third byte, and so does the program, which changes its bytes behind the cache's back.
func TestCacheWritesBackOnlyWhatWasStored(t *testing.T) {
	const size, owners = 6 << 20, 3
	space, _, host := newForeign(t, size)
	want := slices.Clone(host.Data)
	for phase := range uint64(30) {
		var threads sync.WaitGroup
		for owner := range owners - 1 {
			threads.Go(func() {
				random := rand.New(rand.NewPCG(phase, uint64(owner)))
				reach := size / owners >> (phase % 3 * 4)
				for range 1 << (phase % 11) {
					at, value := random.IntN(reach)*owners+owner, []byte{byte(random.Uint32())}
					if random.IntN(2) == 0 || phase < 10 {
						want[at] = value[0]
						assert.Nil(t, store(space, start+hw.Addr(at), value, random))
					} else if assert.Nil(t, space.Cached(start+hw.Addr(at), value, mem.Read)) {
						assert.Equal(t, want[at], value[0])
					}
				}
			})
		}
		threads.Wait()
		for at := owners - 1; at < size; at += 1000 * owners {
			host.Data[at]++
			want[at]++
		}
		require.Nil(t, space.Cache().Sync())
		require.True(t, bytes.Equal(want, host.Data), "phase %d", phase)
	}
}

func store(space *mem.Space, addr hw.Addr, value []byte, random *rand.Rand) *hw.Fault {
	if random.IntN(4) == 0 {
		return space.StoreFlag(addr, value)
	}
	return space.Cached(addr, value, mem.Write)
}

// An orderedHost notes the first byte of each write.
type orderedHost struct {
	*wavetest.Host
	seen []byte
}

func (h *orderedHost) WriteMarked(addr uint64, data, marks []byte) error {
	if i := bytes.IndexByte(marks, 0xff); i >= 0 {
		h.seen = append(h.seen, data[i])
	}
	return h.Host.WriteMarked(addr, data, marks)
}

func (h *orderedHost) WriteInOrder(pieces []mem.Piece) error {
	for _, piece := range pieces {
		h.seen = append(h.seen, piece.Data[0])
	}
	return h.Host.WriteInOrder(pieces)
}

func TestFlagsAreWrittenLastAndOnce(t *testing.T) {
	const size = 4 * hw.PageSize
	host, space := &orderedHost{Host: &wavetest.Host{Data: make([]byte, size)}}, mem.NewSpace()
	cache := mem.NewCache(host, 1<<30, 1)
	defer cache.Close()
	space.SetCache(cache)
	require.NoError(t, space.Map(&mem.Mapping{Start: start, Size: size, Access: mem.Read | mem.Write, Remote: &mem.Foreign{Cache: cache}}))
	require.NoError(t, space.Map(&mem.Mapping{Start: start + size, Size: 1, Access: mem.Write, Data: make([]byte, 1)}))

	require.Nil(t, space.StoreFlag(start, []byte{1}))
	require.Nil(t, space.Cached(start+100, []byte{2}, mem.Write))
	require.Nil(t, space.StoreFlag(start+50, []byte{3}))
	require.Nil(t, space.StoreFlag(start, []byte{4}))
	assert.Empty(t, host.seen)
	require.Nil(t, space.StoreFlag(start+size, []byte{5}))
	assert.Equal(t, []byte{2, 3, 4}, host.seen, "before a flag in other memory")

	host.Data[100] = 6 // the program has seen that flag
	require.Nil(t, space.Cached(start+101, []byte{7}, mem.Write))
	require.Nil(t, cache.Sync())
	assert.Equal(t, []byte{6, 7}, host.Data[100:102])
}

func TestReadOfAPageThatWasStoredToFirst(t *testing.T) {
	space, _, host := newForeign(t, 1<<20)
	want, got := slices.Concat(host.Data[4094:4095], []byte{1, 2}, host.Data[4097:4098]), make([]byte, 4)
	require.Nil(t, space.Cached(start+4095, []byte{1, 2}, mem.Write))
	assert.Zero(t, host.Calls.Load(), "a store needs nothing fetched")
	require.Nil(t, space.Cached(start+4094, got, mem.Read))
	assert.Equal(t, want, got)
}

func TestStreamingTakesFewCalls(t *testing.T) {
	const size = 8 << 20
	space, _, host := newForeign(t, size)
	for at := range hw.Addr(size / 256) {
		require.Nil(t, space.Cached(start+256*at, make([]byte, 256), mem.Read))
	}
	assert.Less(t, host.Calls.Load(), int64(size/(64<<10)))
}

func TestGathersEarnOneWindow(t *testing.T) {
	const size = 8 << 20
	space, m, host := newForeign(t, size)
	assert.Nil(t, m.Window(start, size, mem.Read).Data, "one gather is not worth the table")
	assert.Zero(t, host.Calls.Load())
	var w mem.Window
	for range 2 {
		require.Nil(t, space.Cache().Sync())
		for range 1000 {
			w = m.Window(start, size, mem.Read)
		}
	}
	assert.True(t, bytes.Equal(host.Data, w.Data))
}

func TestMemoryThatHasGoneFaults(t *testing.T) {
	space, _, host := newForeign(t, 4*hw.PageSize)
	host.Data = host.Data[:2*hw.PageSize]
	word := make([]byte, 4)
	assert.Nil(t, space.Cached(start+2*hw.PageSize-4, word, mem.Read))
	for _, access := range []mem.Access{mem.Read, mem.Write} {
		fault := space.Cached(start+2*hw.PageSize-2, word, access)
		require.NotNil(t, fault)
		assert.ErrorIs(t, fault, hw.ErrMemoryFault)
		assert.Contains(t, fault.Detail, "that the program has not mapped")
	}
}
