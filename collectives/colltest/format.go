package colltest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

// A format is what the host knows of an element type. It shares no code with the kernels.
type format struct {
	collectives.Type
	size    int
	signed  bool
	exact   float64 // every whole number up to this is an element
	integer bool
	bits    func(float64) uint64
	op      func(c *Case, dst, src hip.Memory, rank, ranks int) []collectives.Op
}

func integer[T collectives.Element](size int, signed bool) format {
	width := 8 * size
	if signed {
		width--
	}
	return format{collectives.TypeOf[T](), size, signed, math.Exp2(float64(min(width, 48))) - 1, true, func(x float64) uint64 { return uint64(int64(x)) }, ops[T]}
}

func float[T collectives.Element](size, mantissa int, bits func(float64) uint64) format {
	return format{collectives.TypeOf[T](), size, true, math.Exp2(float64(min(mantissa+1, 48))), false, bits, ops[T]}
}

// small is a format narrower than float32, in which its arithmetic is done. It rounds to nearest even.
func small[T collectives.Element](size, mantissa, bias int, largest uint64) format {
	return float[T](size, mantissa, func(x float64) uint64 {
		const doubleBias = 1023
		x = float64(float32(x))
		exponent := max(int(math.Float64bits(x)<<1>>53)-doubleBias, 1-bias)
		steps := uint64(int64(math.RoundToEven(math.Abs(x) * math.Float64frombits(uint64(mantissa-exponent+doubleBias)<<52))))
		return min(uint64(exponent+bias-1)<<mantissa+steps, largest) | math.Float64bits(x)>>63<<(8*size-1)
	})
}

func formats() []format {
	return []format{
		integer[int8](1, true), integer[uint8](1, false), integer[int16](2, true), integer[uint16](2, false),
		integer[int32](4, true), integer[uint32](4, false), integer[int64](8, true), integer[uint64](8, false),
		small[collectives.Float8E4M3](1, 3, 7, 0x7e), small[collectives.Float8E5M2](1, 2, 15, 0x7b),
		small[collectives.Float16](2, 10, 15, 0x7c00), small[collectives.BFloat16](2, 7, 127, 0x7f80),
		float[float32](4, 23, func(x float64) uint64 { return uint64(math.Float32bits(float32(x))) }),
		float[float64](8, 52, math.Float64bits),
	}
}

// Types lists every element type.
func Types() (types []collectives.Type) {
	for _, f := range formats() {
		types = append(types, f.Type)
	}
	return types
}

// ParseType finds a type by its short name, in any letter case. It takes the names of nccl-tests too.
func ParseType(name string) (collectives.Type, error) {
	key := strings.NewReplacer("fp", "f", "float", "f", "uint", "u", "int", "i", "_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(name)))
	key = cmp.Or(map[string]string{"half": "f16", "f": "f32", "double": "f64", "i": "i32"}[key], key)
	for _, t := range Types() {
		if t.String() == key || t.String() == "f8"+key {
			return t, nil
		}
	}
	return 0, fmt.Errorf("%w: no type is called %q; use one of %v", hw.ErrInvalid, name, Types())
}

// SizeOf is the bytes of an element.
func SizeOf(t collectives.Type) int { return formats()[t].size }

func (f *format) encode(count int, value func(i int) float64) []byte {
	data := make([]byte, count*f.size+8)
	for i := range count {
		binary.LittleEndian.PutUint64(data[i*f.size:], f.bits(value(i)))
	}
	return data[:count*f.size]
}

func mix(rank, index int) uint64 {
	x := (uint64(index)<<12 + uint64(rank) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>31) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// inputs gives each rank's elements. They are whole numbers, small enough that every partial result is
// exact, so a result does not depend on the order of its reduction and can be compared bit for bit.
func (f *format) inputs(c *Case, ranks int) func(rank, index int) float64 {
	limit := f.exact
	if c.Operation.Reduces() && (c.Reduction == collectives.Sum || c.Reduction == collectives.Avg) && (f.integer || f.size > 1) {
		limit = max(math.Floor(limit/float64(ranks)), 1)
	}
	values := uint64(limit + 1)
	product := c.Operation.Reduces() && c.Reduction == collectives.Prod
	var signs uint64
	if f.signed {
		signs = 1
	}
	return func(rank, index int) float64 {
		const factors = 6 // of a product, that are not one
		random := mix(rank, index)
		size, _ := bits.Mul64(random, values)
		if product {
			if size = 1; ranks <= factors || (rank+index)%ranks < factors {
				size += random >> 1 & 1
			}
		}
		return float64(int64(size * (1 - 2*(random&signs))))
	}
}

func (f *format) reduce(r collectives.Reduction, ranks int, input func(rank int) float64) float64 {
	total := input(0)
	for rank := 1; rank < ranks; rank++ {
		switch next := input(rank); r {
		case collectives.Prod:
			total *= next
		case collectives.Min:
			total = min(total, next)
		case collectives.Max:
			total = max(total, next)
		default:
			total += next
		}
	}
	if r == collectives.Avg {
		return total / float64(ranks)
	}
	return total
}
