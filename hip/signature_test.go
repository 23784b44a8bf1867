package hip_test

import (
	_ "embed"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hip/hiptest"
	"github.com/pumice-gpu/pumice/hw"
)

//go:generate go run ../cmd/pumice gen --bundle-only --gpu gfx942 --cflag -g testdata/typed.hip
//go:embed testdata/typed.hipfb
var typedCode []byte

type particle struct {
	Kind       int8
	Mass       float64
	At         [2]float32
	Neighbours *hip.Buffer[int32]
}

func bufferOf[T any](t *testing.T, gpu *hip.Device) *hip.Buffer[T] {
	buffer := must(hip.Alloc[T](gpu, 16))
	t.Cleanup(func() { assert.NoError(t, buffer.Close()) })
	return buffer
}

func TestLaunchChecksTypes(t *testing.T) {
	type swapped struct {
		Kind       int8
		Mass       int64
		At         [2]float32
		Neighbours hw.Addr
	}
	type wrongBuffer struct {
		Kind       int8
		Mass       float64
		At         [2]float32
		Neighbours *hip.Buffer[float32]
	}
	type inMemory struct {
		Kind       int8
		Mass       float64
		At         complex64
		Neighbours hw.Addr
	}
	gpu := hiptest.Device(t)
	stream, module := must(gpu.NewStream()), must(gpu.Load(t.Context(), typedCode))
	defer stream.Close()
	defer module.Close()
	floats, doubles, ints := bufferOf[float32](t, gpu), bufferOf[float64](t, gpu), bufferOf[int32](t, gpu)
	right := map[string][]any{
		"mangled": {floats, int32(1), float32(2), bufferOf[hip.Float16](t, gpu), hip.NewBFloat16(1), bufferOf[[4]float32](t, gpu), doubles},
		"plain":   {doubles, particle{Neighbours: ints}, bufferOf[inMemory](t, gpu)},
	}
	for _, c := range []struct {
		kernel  string
		index   int
		value   any
		problem string
	}{
		{"mangled", 0, bufferOf[byte](t, gpu), ""},
		{"mangled", 0, nil, ""},
		{"mangled", 0, floats.Addr(), ""},
		{"mangled", 1, uint32(1), ""},
		{"mangled", 3, bufferOf[uint16](t, gpu), ""},
		{"mangled", 5, floats, ""},
		{"plain", 1, make([]byte, 32), ""},
		{"mangled", 0, ints, "the kernel has float, where Go has int32"},
		{"mangled", 0, doubles, "where Go has float64"},
		{"mangled", 1, float32(1), `argument 2 ("int n", 4 bytes) cannot be given a float32`},
		{"mangled", 2, int32(1), "the kernel has float, where Go has int32"},
		{"mangled", 3, bufferOf[hip.BFloat16](t, gpu), "where Go has hip.BFloat16"},
		{"mangled", 4, hip.NewFloat16(1), "where Go has hip.Float16"},
		{"mangled", 5, ints, "where Go has int32"},
		{"plain", 1, swapped{}, "the kernel has double mass at byte 8, where Go has int64"},
		{"plain", 1, wrongBuffer{}, "the kernel has int, where Go has float32"},
		{"plain", 2, bufferOf[swapped](t, gpu), "double mass at byte 8"},
		{"plain", 2, bufferOf[[3]float64](t, gpu), "Particle has 32 bytes"},
	} {
		args := slices.Clone(right[c.kernel])
		args[c.index] = c.value
		err := stream.Launch(must(module.Kernel(c.kernel)), hip.Cover(1, 1), args...)
		if c.problem == "" {
			assert.NoError(t, err, "%T", c.value)
		} else if assert.ErrorIs(t, err, hip.ErrInvalid, "%T", c.value) {
			assert.ErrorContains(t, err, c.problem)
		}
	}
	require.NoError(t, stream.Synchronize(t.Context()))
}
