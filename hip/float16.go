package hip

import (
	"math"

	"github.com/x448/float16"
)

// A Float16 is the bits of an IEEE half-precision number, which HIP calls __half.
type Float16 uint16

// NewFloat16 rounds to the nearest, and ties to even.
func NewFloat16(value float32) Float16 { return Float16(float16.Fromfloat32(value)) }

// Float32 is exact.
func (f Float16) Float32() float32 { return float16.Frombits(uint16(f)).Float32() }

// A BFloat16 is the upper half of the bits of a float32, which HIP calls __hip_bfloat16.
type BFloat16 uint16

// NewBFloat16 rounds to the nearest, and ties to even.
func NewBFloat16(value float32) BFloat16 {
	const quiet = 1 << 6
	bits := math.Float32bits(value)
	if math.IsNaN(float64(value)) {
		return BFloat16(bits>>16 | quiet)
	}
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 is exact.
func (f BFloat16) Float32() float32 { return math.Float32frombits(uint32(f) << 16) }
