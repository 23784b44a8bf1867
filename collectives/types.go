package collectives

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/pumice-gpu/pumice/collectives/internal/kernels"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

// The floating-point types that Go lacks, as their bits. The 8-bit ones are the OCP formats.
type (
	// Float16 is IEEE half precision.
	Float16 = hip.Float16
	// BFloat16 is the upper half of a float32.
	BFloat16 = hip.BFloat16
	// Float8E4M3 has four bits of exponent and no infinities. Its largest value is 448.
	Float8E4M3 uint8
	// Float8E5M2 has five bits of exponent. Its largest finite value is 57344.
	Float8E5M2 uint8
)

// An Element is what the buffers of an operation hold.
type Element interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 |
		Float8E4M3 | Float8E5M2 | Float16 | BFloat16 | float32 | float64
}

// A Type is an [Element] type as a value.
type Type uint8

type typeInfo struct {
	name        string
	goType      reflect.Type
	accumulator uint64 // bytes
}

var types = [...]typeInfo{
	{"i8", reflect.TypeFor[int8](), 4}, {"u8", reflect.TypeFor[uint8](), 4},
	{"i16", reflect.TypeFor[int16](), 4}, {"u16", reflect.TypeFor[uint16](), 4},
	{"i32", reflect.TypeFor[int32](), 8}, {"u32", reflect.TypeFor[uint32](), 8},
	{"i64", reflect.TypeFor[int64](), 8}, {"u64", reflect.TypeFor[uint64](), 8},
	{"f8e4m3", reflect.TypeFor[Float8E4M3](), 4}, {"f8e5m2", reflect.TypeFor[Float8E5M2](), 4},
	{"f16", reflect.TypeFor[Float16](), 4}, {"bf16", reflect.TypeFor[BFloat16](), 4},
	{"f32", reflect.TypeFor[float32](), 4}, {"f64", reflect.TypeFor[float64](), 8},
}

// TypeOf is the value for T.
func TypeOf[T Element]() Type {
	return Type(slices.IndexFunc(types[:], func(t typeInfo) bool { return t.goType == reflect.TypeFor[T]() }))
}

// String is a short name, such as i32, bf16 or f8e4m3.
func (t Type) String() string {
	if int(t) >= len(types) {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return types[t].name
}

func (t Type) size() uint64 { return uint64(types[t].goType.Size()) }

// wireSize is that of a partial result. It keeps the accumulator's width where the element's would spoil
// a result that fits: in an average, and in 8-bit floats.
func (t Type) wireSize(r Reduction) uint64 {
	tiny := t == TypeOf[Float8E4M3]() || t == TypeOf[Float8E5M2]()
	if r == Avg || tiny && (r == Sum || r == Prod) {
		return types[t].accumulator
	}
	return t.size()
}

// A Reduction is how the ranks' elements are combined. Integers wrap. [NewReduction] makes others.
type Reduction uint8

// The reductions.
const (
	Sum  = Reduction(kernels.Sum)
	Prod = Reduction(kernels.Prod)
	Min  = Reduction(kernels.Min) // a NaN loses to any number, as it does in Max
	Max  = Reduction(kernels.Max)
	Avg  = Reduction(kernels.Avg) // of integers, rounded toward zero
)

func reductionNames() []string { return []string{"sum", "prod", "min", "max", "avg"} }

func (r Reduction) String() string { return nameOf(reductionNames(), r) }

// An Algorithm is the shape in which data moves between ranks.
type Algorithm uint8

// The algorithms.
const (
	Auto      Algorithm = iota // by the size of the data and the number of nodes
	Ring                       // the most bandwidth, and a hop for each rank
	Tree                       // few hops
	Direct                     // one hop, from every rank to every other; for reductions, of up to 64 ranks
	Scheduled                  // that of a [Schedule]; see [Op.Following]
)

func algorithmNames() []string { return []string{"auto", "ring", "tree", "direct", "schedule"} }

func (a Algorithm) String() string { return nameOf(algorithmNames(), a) }

// A Transport is how a rank gets a peer's data.
type Transport uint8

// The transports. None is RDMA.
const (
	Self         Transport = iota
	PeerMemory             // from the peer's GPU, in this process
	IPCMemory              // from the peer's GPU, through an imported handle
	SharedMemory           // through the host's memory, where the GPUs cannot reach each other
	Network                // through the host's memory and a proxy on each side
)

func (t Transport) String() string { return nameOf([]string{"self", "peer", "ipc", "shm", "net"}, t) }

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) >= len(names) {
		return fmt.Sprintf("%T(%d)", value, uint8(value))
	}
	return names[value]
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", hw.ErrInvalid, fmt.Sprintf(format, args...))
}
