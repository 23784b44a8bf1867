package shadow

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShadowAgreesWithAByteForEachByte(t *testing.T) {
	const size = 3 * pageBytes
	random := rand.New(rand.NewPCG(1, 0))
	var s Memory
	var unwritten []byte
	for step := range 20_000 {
		offset := random.IntN(size)
		length := min(size-offset, 1+random.IntN(1<<random.IntN(14)))
		switch {
		case step%100 == 0:
			s.Reset()
			unwritten = bytes.Repeat([]byte{0xff}, size)
		case random.IntN(3) == 0:
			unwritten[offset] = byte(1 + random.IntN(255))
			s.Taint(uint64(offset), unwritten[offset], 0, Origin{})
		case random.IntN(2) == 0:
			clear(unwritten[offset:][:length])
			s.Define(uint64(offset), uint64(length))
		}
		difference, _ := s.Read(uint64(offset))
		require.Equal(t, unwritten[offset], difference)
		require.Equal(t, slices.Max(unwritten[offset:][:length]) == 0, s.IsWritten(uint64(offset), uint64(length)))
		require.Equal(t, slices.Max(unwritten) == 0, s.IsWhole(size))
	}
}

func TestWhatTheHostHasChangedIsWritten(t *testing.T) {
	data := make([]byte, 2*pageBytes)
	s := OfDevice(data, false)
	unwritten := func(offset uint64) bool {
		difference, _ := s.Read(offset)
		return difference != 0
	}
	clear(data[8:16])
	assert.False(t, unwritten(8), "before the first look at the page")
	assert.True(t, unwritten(16))
	clear(data[16:20])
	assert.False(t, unwritten(16), "after it")
	assert.True(t, unwritten(pageBytes))
}
