package ir

import "math/bits"

// MaxMaskStores is how many lane masks one loop can produce.
const MaxMaskStores = 4

// knownSlots is well over twice the nodes of any loop.
const knownSlots = 4096

// A Loop is a stretch of lane-wise work. It runs one host vector at a time, so what it does not store
// never leaves the host's registers. Every row is read as it was before the loop.
type Loop struct {
	Nodes  []Node // indexed by Value
	Stores []RowStore
	Masks  []MaskStore
	// Uniform makes the loop run for the first host vector alone, active or not.
	Uniform bool
	// Everywhere makes it run as if every lane were active.
	Everywhere bool

	known     [knownSlots]uint16 // an open-addressed table of the nodes
	invariant []bool             // by Value: it is the same for every host vector
	slots     []uint16           // those in use
	widths    []width            // by Value
}

// A RowStore writes a row. A loop has at most one for each.
type RowStore struct {
	Row   Row
	Value Value
	Merge bool // inactive lanes keep what they held; otherwise they may get anything
}

// A MaskStore writes a bit for each lane, zero for inactive ones, once the loop is over.
type MaskStore struct {
	Base   Var
	Offset int32
	Value  Value
}

// Reset empties the loop. A new one needs it too.
func (l *Loop) Reset() {
	l.Nodes = append(l.Nodes[:0], Node{})
	l.Stores = l.Stores[:0]
	l.Masks = l.Masks[:0]
	l.widths = append(l.widths[:0], width{})
	l.invariant = append(l.invariant[:0], true)
	l.Uniform, l.Everywhere = false, false
	for _, slot := range l.slots {
		l.known[slot] = 0
	}
	l.slots = l.slots[:0]
}

// Const is a 32-bit constant.
func (l *Loop) Const(v uint32) Value { return l.Const64(uint64(v)<<32 | uint64(v)) }

// Const64 is a 64-bit constant.
func (l *Loop) Const64(v uint64) Value { return l.intern(Node{Op: Const, Imm: v}) }

// IsInvariant reports whether a value is the same for every host vector.
func (l *Loop) IsInvariant(v Value) bool { return l.invariant[v] }

// Row is a row's value.
func (l *Loop) Row(r Row) Value { return l.intern(rowNode(r)) }

// Leaf is a Splat or a LaneMask.
func (l *Loop) Leaf(op Op, argument int) Value { return l.intern(Node{Op: op, Imm: uint64(argument)}) }

// ConstOf returns the value of a 32-bit constant.
func (l *Loop) ConstOf(v Value) (uint32, bool) {
	n := &l.Nodes[v]
	return uint32(n.Imm), v != 0 && n.Op == Const && n.Imm>>32 == n.Imm&0xffffffff
}

// Apply adds an operation, unless it can be simplified or is there already.
func (l *Loop) Apply(n Node) Value {
	if n.Op.Commutes() && l.Nodes[n.A].Op == Const {
		n.A, n.B = n.B, n.A
	}
	if v := l.simplify(&n); v != 0 {
		return v
	}
	return l.intern(n)
}

// find gives the slot that holds a node, or that would.
func (l *Loop) find(n *Node) uint16 {
	const golden = 0x9e3779b97f4a7c15
	hash := (n.Imm*golden>>20 ^ uint64(n.Op) ^ uint64(n.A)<<8 ^ uint64(n.B)<<20 ^ uint64(n.C)<<32) * golden
	slot := uint16(hash>>48) % knownSlots
	for l.known[slot] != 0 && l.Nodes[l.known[slot]] != *n {
		slot = (slot + 1) % knownSlots
	}
	return slot
}

func (l *Loop) intern(n Node) Value {
	slot := l.find(&n)
	if l.known[slot] == 0 {
		if len(l.Nodes) >= knownSlots/2 {
			panic("ir: a loop has more nodes than its table can hold")
		}
		l.known[slot] = uint16(len(l.Nodes))
		l.slots = append(l.slots, slot)
		l.Nodes, l.widths = append(l.Nodes, n), append(l.widths, l.widthOf(&n))
		l.invariant = append(l.invariant, n.Op != RowValue && n.Op != LaneMask && l.invariant[n.A] && l.invariant[n.B] && l.invariant[n.C])
	}
	return Value(l.known[slot])
}

func (l *Loop) simplify(n *Node) Value {
	a, b := &l.Nodes[n.A], &l.Nodes[n.B]
	switch n.Op {
	case Even, Odd:
		return l.simplifyUnzip(n, a, b)
	case ZipLow, ZipHigh:
		return l.simplifyZip(n, a, b)
	case Select:
		if k, ok := l.ConstOf(n.A); ok && int32(k) >= 0 || n.B == n.C {
			return n.C
		} else if ok {
			return n.B
		}
	default:
		if k, ok := l.ConstOf(n.A); ok && k == 0 && n.Op == AndNot {
			return n.B
		}
		if k, ok := l.ConstOf(n.B); ok {
			return l.simplifyConst(n, k)
		}
	}
	return 0
}

func (l *Loop) simplifyUnzip(n, a, b *Node) Value {
	switch {
	case a.Op == ZipLow && b.Op == ZipHigh && a.A == b.A && a.B == b.B && n.Op == Even:
		return a.A
	case a.Op == ZipLow && b.Op == ZipHigh && a.A == b.A && a.B == b.B:
		return a.B
	case a.Op == Const && n.A == n.B && n.Op == Even:
		return l.Const(uint32(a.Imm))
	case a.Op == Const && n.A == n.B:
		return l.Const(uint32(a.Imm >> 32))
	}
	return 0
}

func (l *Loop) simplifyZip(n, a, b *Node) Value {
	uniform := func(x *Node) bool { return x.Op == Const || x.Op == Splat }
	switch {
	case a.Op == Even && b.Op == Odd && a.A == b.A && a.B == b.B && n.Op == ZipLow:
		return a.A
	case a.Op == Even && b.Op == Odd && a.A == b.A && a.B == b.B:
		return a.B
	case a.Op == Const && b.Op == Const:
		return l.Const64(b.Imm<<32 | a.Imm&0xffffffff)
	case uniform(a) && n.A == n.B:
		return n.A
	case uniform(a) && uniform(b):
		n.Op = ZipLow // both halves are the same
	}
	return 0
}

// simplifyConst handles an operation whose second operand is the constant k.
func (l *Loop) simplifyConst(n *Node, k uint32) Value {
	if a, ok := l.ConstOf(n.A); ok {
		if v, ok := foldLanes(n.Op, a, k); ok {
			return l.Const(v)
		}
	}
	switch n.Op {
	case Add, Sub, Or, Xor, Shl, Shr, Sar, Add64, Sub64, Shl64, Shr64:
		if k == 0 {
			return n.A
		}
		if n.Op == Shr && k >= uint32(l.widths[n.A].unsigned) {
			return l.Const(0)
		}
		// Extending a field that already has its sign does nothing.
		if a := &l.Nodes[n.A]; n.Op == Sar && a.Op == Shl && a.B == n.B && k+uint32(l.widths[a.A].signed) <= 32 {
			return a.A
		}
	case And, Mul, MulWide, MulWideSigned:
		if k == 0 {
			return n.B
		}
		if n.Op == And && bits.TrailingZeros32(^k) >= int(l.widths[n.A].unsigned) || n.Op == Mul && k == 1 {
			return n.A
		}
	default:
	}
	return 0
}

func foldLanes(op Op, a, b uint32) (uint32, bool) {
	switch op {
	case Add:
		return a + b, true
	case Sub:
		return a - b, true
	case And:
		return a & b, true
	case Or:
		return a | b, true
	case Xor:
		return a ^ b, true
	case Shl:
		return a << b, true
	case Shr:
		return a >> b, true
	case Sar:
		return uint32(int32(a) >> b), true
	case Mul:
		return a * b, true
	case AndNot:
		return ^a & b, true
	case Eq:
		return maskOf(a == b), true
	case Greater:
		return maskOf(int32(a) > int32(b)), true
	default:
		return 0, false
	}
}

func maskOf(condition bool) uint32 {
	if condition {
		return ^uint32(0)
	}
	return 0
}
