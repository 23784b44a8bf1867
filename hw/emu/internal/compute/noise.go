package compute

import (
	"encoding/binary"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// noise is the source of what fresh registers and LDS hold. Each gets a window of one seeded table, chosen
// by its workgroup and location, so filling it is a copy.
type noise struct {
	words [noiseWords + 64]uint32
	bytes [2 * 4 * noiseWords]byte
}

const noiseWords = 512

func newNoise(seed uint64) *noise {
	n := new(noise)
	for i := range n.words {
		n.words[i] = uint32(mix(seed, uint64(i)))
	}
	for i := range len(n.bytes) / 8 {
		binary.LittleEndian.PutUint64(n.bytes[8*i:], mix(^seed, uint64(i)))
	}
	return n
}

func (n *noise) fillRegisters(w *wave.Wave, key uint64, b *startState, e wave.Engine) {
	for _, r := range b.noisySGPRs {
		w.SGPR[r] = n.words[(key+uint64(r))%noiseWords] ^ uint32(key>>32)
	}
	for _, row := range b.noisyRows {
		const stride = 67 // odd, so that rows differ
		e.CopyRows(w.Row(row), n.words[(key+stride*uint64(row))%noiseWords:][:w.Env.Lanes])
	}
}

func (n *noise) fillLDS(lds []byte, key uint64) {
	for ; len(lds) > 0; key += 67 {
		lds = lds[copy(lds, n.bytes[4*(key%noiseWords):][:4*noiseWords]):]
	}
}

// mix hashes two numbers into one, with SplitMix64's finaliser.
func mix(a, b uint64) uint64 {
	x := a ^ (b+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
