package capture

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
)

func sample() *Dispatch {
	return &Dispatch{
		Kernel: "k", Ordinal: 2, GPU: hw.GPU{Target: 90402}, Seed: 1<<64 - 1,
		Regions: []Region{{
			Addr: 0x1000, Size: 0x2000,
			Inputs:  []Extent{{0x1000, []byte("ab")}, {0x1002, []byte("cd")}, {0x2000, []byte("ef")}},
			Outputs: []Extent{{0x2000, []byte("gh")}},
		}},
		Code:       []Code{{0x1000, []byte("elf")}},
		HostInputs: []HostInput{{PC: 4, Extent: Extent{0x1000, []byte{1}}, Times: 3}},
	}
}

func roundTrip(t *testing.T, d *Dispatch) (*Dispatch, error) {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, Write(&file, d))
	return Parse(file.Bytes())
}

func TestRoundTrip(t *testing.T) {
	d := sample()
	read, err := roundTrip(t, d)
	require.NoError(t, err)
	assert.Equal(t, sample(), read)
	assert.Equal(t, sample(), d)
	assert.Equal(t, "bcd", string(read.Input(0x1001, 10)))
	assert.Empty(t, read.Input(0x3000, 1))
}

func TestMisplacedMemoryIsRefused(t *testing.T) {
	for _, spoil := range []func(*Dispatch){
		func(d *Dispatch) { d.Regions[0].Size = 0x1001 },
		func(d *Dispatch) { d.Regions[0].Size = 1<<64 - 1 },
		func(d *Dispatch) { d.Regions[0].Inputs[1].Addr-- },
		func(d *Dispatch) { d.Regions[0].Outputs[0].Addr = 1<<64 - 1 },
		func(d *Dispatch) { d.Regions = append(d.Regions, Region{Addr: 0x2000, Size: 1}) },
	} {
		d := sample()
		spoil(d)
		_, err := roundTrip(t, d)
		assert.ErrorIs(t, err, ErrFormat)
	}
}

func TestChoice(t *testing.T) {
	for text, want := range map[string]Choice{"k": {Kernel: "k", Ordinal: 1}, "ns::k : 12": {Kernel: "ns::k", Ordinal: 12}, "ns::k": {Kernel: "ns::k", Ordinal: 1}} {
		var got Choice
		require.NoError(t, got.SetKernel(text))
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", ":1", "k:0", "k:"} {
		assert.Error(t, new(Choice).SetKernel(text), text)
	}
	const template = "_Z4fillIiEvPT_" // void fill<int>(int*)
	for name, want := range map[string]bool{template: true, "fill": true, "fill<int>": true, "fill<int>(int*)": true, "fil": false, "fill<float>": false} {
		assert.Equal(t, want, Names(name, template), name)
	}
}

// The checksum would stop a fuzzer, which therefore starts behind it.
func FuzzDecode(f *testing.F) {
	text, err := json.Marshal(sample())
	require.NoError(f, err)
	f.Add(append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), make([]byte, 5*8)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := decode(bytes.NewReader(data), 0); err == nil {
			assert.LessOrEqual(t, len(d.Input(d.Kernargs, 64)), 64)
		}
	})
}
