package ir

// A Value is one host vector's worth of lanes, computed by a node of a [Loop]. Zero is no value.
//
// Lanes are 32 bits wide. A 64-bit quantity takes two values, which ZipLow and ZipHigh make from its
// halves and Even and Odd take apart; only those and the conversions care which lanes go in which.
// A mask has all bits set in its true lanes.
type Value int32

// An Op is a vector operation.
type Op uint8

// The leaves. Imm is their argument.
const (
	Const    Op = iota // 64 bits, repeated
	Splat              // a slot that Broadcast filled
	RowValue           // a Row
	LaneMask           // the mask whose bits lie at an offset from Frame
)

// The operations. Shifts by the lane's width or more give zero, or the sign. Floating-point operations
// round to nearest, keep denormals, and return their first NaN operand, quieted, or else the negative
// default NaN.
const (
	Add Op = LaneMask + 1 + iota
	Sub
	Mul
	And
	AndNot // ^A & B
	Or
	Xor
	Shl
	Shr
	Sar
	MinSigned
	MaxSigned
	MinUnsigned
	MaxUnsigned
	Eq
	Greater // signed
	Select  // B where the top bit of A is set, else C

	ZipLow
	ZipHigh
	Even
	Odd

	Add64
	Sub64
	Shl64
	Shr64
	Eq64
	Greater64
	MulWide // of the low halves
	MulWideSigned

	FAdd
	FSub
	FMul
	FDiv
	FSqrt
	FMA
	FMin     // A if A < B, else B
	FMax     // A if A > B, else B
	FCompare // Imm is an Outcomes
	FRound   // to an integer; Imm is a Direction

	FAdd64
	FSub64
	FMul64
	FDiv64
	FSqrt64
	FMA64
	FMin64
	FMax64
	FCompare64
	FRound64

	IntToFloat
	FloatToInt    // truncates; what does not fit gives the lowest integer
	HalfToFloat   // the high 16 bits must be zero
	FloatToHalf   // Imm is Nearest or TowardZero
	FloatToDouble // of the lanes that ZipLow takes if Imm is 0, or ZipHigh if it is 1
	IntToDouble   // likewise
	DoubleToFloat // of both values
	DoubleToInt   // of both values, like FloatToInt

	NumOps
)

// Wide gives the f64 twin of an f32 operation.
func (op Op) Wide() Op { return op + FAdd64 - FAdd }

// Commutes reports whether A and B may change places. Floating-point operands may not, because of NaNs.
func (op Op) Commutes() bool {
	switch op {
	case Add, Mul, And, Or, Xor, MinSigned, MaxSigned, MinUnsigned, MaxUnsigned, Eq, Add64, Eq64, MulWide, MulWideSigned:
		return true
	default:
		return false
	}
}

// Outcomes are the results for which an FCompare is true.
type Outcomes uint8

// The outcomes.
const (
	IsLess Outcomes = 1 << iota
	IsEqual
	IsGreater
	IsUnordered
)

// A Direction is a way to round.
type Direction uint8

// The directions.
const (
	Nearest Direction = iota
	Down
	Up
	TowardZero
)

// A Node is an operation on earlier values.
type Node struct {
	Op      Op
	A, B, C Value
	Imm     uint64
}

// Row is the row of a RowValue.
func (n *Node) Row() Row { return Row{Var(n.Imm >> 32), int32(n.Imm)} }

func rowNode(r Row) Node {
	return Node{Op: RowValue, Imm: uint64(r.Base)<<32 | uint64(uint32(r.Offset))}
}
