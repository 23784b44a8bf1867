package hip_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/hip"
)

func ExampleFloat16() {
	third := hip.NewFloat16(1.0 / 3)
	fmt.Printf("%#x %v\n", uint16(third), third.Float32())
	// Output: 0x3555 0.33325195
}

func TestBFloat16RoundsTiesToEven(t *testing.T) {
	for bits, want := range map[uint32]hip.BFloat16{
		0x3f808000: 0x3f80, 0x3f808001: 0x3f81, 0x3f818000: 0x3f82, 0xbf817fff: 0xbf81,
		0x7f7fffff: 0x7f80, // to infinity
		0x7f800001: 0x7fc0, // a NaN stays one
	} {
		assert.Equal(t, want, hip.NewBFloat16(math.Float32frombits(bits)), "%#x", bits)
	}
	assert.Equal(t, float32(-1.5), hip.BFloat16(0xbfc0).Float32())
}
