package lir

import "math/bits"

// A Var is a host register with a role.
type Var uint8

// The variables. The first three are fixed for a turn, and the next four are scratch.
const (
	Wave  Var = iota // the wave's scalar state
	Rows             // its vector registers
	Frame            // the thread's memory, which starts with a WorkArea
	Host             // the address that a Load or Store is relative to
	TempA
	TempB
	TempC
	Kept // and those after it, which everything preserves, even a return to Go that is resumed at once

	NumVars = Kept + 4
)

// An Expr is a tree that computes 64 bits.
type Expr struct {
	Op      ScalarOp
	Var     Var
	Bytes   uint8 // of a Read, an Extend or a FloatPlus
	Signed  bool
	Value   uint64
	A, B, C *Expr
}

// A ScalarOp is the operation of an Expr.
type ScalarOp uint8

// The scalar operations. Shift counts are taken modulo 64, and comparisons give 0 or 1.
const (
	Literal ScalarOp = iota
	Variable
	Read
	AddressOf
	Extend
	Plus
	Minus
	Times
	BitAnd
	BitOr
	BitXor
	ShiftLeft
	ShiftRight
	ShiftRightSigned
	OnesCount
	LeadingZeros
	TrailingZeros
	FloatPlus // of f32 or f64, by Bytes
	Choose    // B if A is not zero, else C
	Equal
	NotEqual
	Below // unsigned
	NotBelow
	Less // signed
	NotLess
)

// IsComparison reports whether the operation gives 0 or 1.
func (op ScalarOp) IsComparison() bool { return op >= Equal }

// An Assignment stores a value in a place, which is a variable or a Read.
type Assignment struct{ Place, Value *Expr }

// Set is the assignment of a value to this place.
func (e *Expr) Set(value *Expr) Assignment { return Assignment{e, value} }

// Int is a constant.
func Int[T ~int | ~uint8 | ~int32 | ~int64 | ~uint32 | ~uint64 | ~uintptr](v T) *Expr {
	if uint64(v) < uint64(len(smallInts)) {
		return &smallInts[v]
	}
	return &Expr{Op: Literal, Value: uint64(v)}
}

// The commonest leaves are shared, as no Expr is ever changed.
var smallInts, variables = func() (ints [129]Expr, vars [NumVars]Expr) {
	for i := range ints {
		ints[i] = Expr{Op: Literal, Value: uint64(i)}
	}
	for v := range NumVars {
		vars[v] = Expr{Op: Variable, Var: v}
	}
	return ints, vars
}()

// Expr is the variable's value.
func (v Var) Expr() *Expr { return &variables[v] }

// Field is the bytes at an offset from the variable.
func (v Var) Field(offset int32, bytes uint8) *Expr {
	return &Expr{Op: Read, Var: v, Value: uint64(offset), Bytes: bytes}
}

// Indexed is the bytes at offset plus index times scale, which is 1, 2, 4 or 8, from the variable.
func (v Var) Indexed(offset int32, index *Expr, scale int, bytes uint8) *Expr {
	return &Expr{Op: Read, Var: v, Value: uint64(offset), Bytes: bytes, A: index, B: Int(scale)}
}

// Lane is one lane of the row.
func (r Row) Lane(lane *Expr) *Expr { return r.Base.Indexed(r.Offset, lane, 4, 4) }

// Address is where the row lies in the host's memory.
func (r Row) Address() *Expr { return r.Base.Expr().Add(Int(r.Offset)) }

// Address is where a Read lies in the host's memory.
func (e *Expr) Address() *Expr { return &Expr{Op: AddressOf, A: e} }

// Is reports whether e is the given constant.
func (e *Expr) Is(v uint64) bool { return e.Op == Literal && e.Value == v }

// Mentions reports whether e depends on a variable.
func (e *Expr) Mentions(v Var) bool {
	return e != nil && ((e.Op == Variable || e.Op == Read) && e.Var == v || e.A.Mentions(v) || e.B.Mentions(v) || e.C.Mentions(v))
}

// Low zero-extends the low bytes of e.
func (e *Expr) Low(bytes uint8) *Expr { return e.extend(bytes, false) }

// Sign sign-extends the low bytes of e.
func (e *Expr) Sign(bytes uint8) *Expr { return e.extend(bytes, true) }

func (e *Expr) extend(bytes uint8, signed bool) *Expr {
	unused := 64 - 8*bytes
	switch {
	case bytes == 8:
		return e
	case e.Op == Literal && signed:
		return Int(int64(e.Value<<unused) >> unused)
	case e.Op == Literal:
		return Int(e.Value << unused >> unused)
	case e.Op == Extend && e.Bytes >= bytes:
		return e.A.extend(bytes, signed)
	case e.Op == Read && e.Bytes >= bytes:
		narrow := *e
		narrow.Bytes, narrow.Signed = bytes, signed
		return &narrow
	}
	return &Expr{Op: Extend, A: e, Bytes: bytes, Signed: signed}
}

// Add is e + b.
func (e *Expr) Add(b *Expr) *Expr { return binary(Plus, e, b) }

// Sub is e - b.
func (e *Expr) Sub(b *Expr) *Expr { return binary(Minus, e, b) }

// Mul is e * b.
func (e *Expr) Mul(b *Expr) *Expr { return binary(Times, e, b) }

// And is e & b.
func (e *Expr) And(b *Expr) *Expr { return binary(BitAnd, e, b) }

// Or is e | b.
func (e *Expr) Or(b *Expr) *Expr { return binary(BitOr, e, b) }

// Xor is e ^ b.
func (e *Expr) Xor(b *Expr) *Expr { return binary(BitXor, e, b) }

// Not is ^e.
func (e *Expr) Not() *Expr { return e.Xor(Int(-1)) }

// Shl is e << b.
func (e *Expr) Shl(b *Expr) *Expr { return binary(ShiftLeft, e, b) }

// Shr is e >> b, unsigned.
func (e *Expr) Shr(b *Expr) *Expr {
	if e.Op == Read && e.Bytes == 8 && e.Var != Host && b.Is(32) { // which must not be torn in memory that others can write
		high := *e
		high.Value, high.Bytes, high.Signed = e.Value+4, 4, false
		return &high
	}
	return binary(ShiftRight, e, b)
}

// Sar is e >> b, signed.
func (e *Expr) Sar(b *Expr) *Expr { return binary(ShiftRightSigned, e, b) }

// Compare applies a comparison.
func (e *Expr) Compare(op ScalarOp, b *Expr) *Expr { return &Expr{Op: op, A: e, B: b} }

// NonZero is 1 unless e is 0.
func (e *Expr) NonZero() *Expr { return e.Compare(NotEqual, Int(0)) }

// Zero is 1 if e is 0.
func (e *Expr) Zero() *Expr {
	if e.Op.IsComparison() {
		return e.A.Compare(Equal+((e.Op-Equal)^1), e.B)
	}
	return e.Compare(Equal, Int(0))
}

// AddFloat is the sum of two floating-point numbers of the given size.
func (e *Expr) AddFloat(b *Expr, bytes uint8) *Expr {
	return &Expr{Op: FloatPlus, A: e, B: b, Bytes: bytes}
}

// Count applies OnesCount, LeadingZeros or TrailingZeros.
func (e *Expr) Count(op ScalarOp) *Expr {
	if e.Op == Literal && op == OnesCount {
		return Int(bits.OnesCount64(e.Value))
	}
	return &Expr{Op: op, A: e}
}

// Then is yes if e is not zero, and otherwise no. Both are evaluated.
func (e *Expr) Then(yes, no *Expr) *Expr { return &Expr{Op: Choose, A: e, B: yes, C: no} }

func binary(op ScalarOp, a, b *Expr) *Expr {
	commutes := op == Plus || op == Times || op == BitAnd || op == BitOr || op == BitXor
	switch {
	case a.Op == Literal && b.Op == Literal:
		return Int(fold(op, a.Value, b.Value))
	case a.Op == Literal && commutes:
		return binary(op, b, a)
	case b.Is(0) && (op == Times || op == BitAnd):
		return b
	case b.Is(0), b.Is(1) && op == Times, b.Is(^uint64(0)) && op == BitAnd:
		return a
	case op == Times && b.Op == Literal && bits.OnesCount64(b.Value) == 1:
		return binary(ShiftLeft, a, Int(bits.TrailingZeros64(b.Value)))
	}
	return &Expr{Op: op, A: a, B: b}
}

func fold(op ScalarOp, a, b uint64) uint64 {
	switch op {
	case Plus:
		return a + b
	case Minus:
		return a - b
	case Times:
		return a * b
	case BitAnd:
		return a & b
	case BitOr:
		return a | b
	case BitXor:
		return a ^ b
	case ShiftLeft:
		return a << (b % 64)
	case ShiftRight:
		return a >> (b % 64)
	default:
		return uint64(int64(a) >> (b % 64))
	}
}
