package ssa

import "math"

// A Builder appends values to a block. It simplifies them, shares those that are equal, and forwards what has been set.
type Builder struct {
	*Func
	Block *Block
	// Site is given to the effects that follow.
	Site SiteID

	// Values below these are out of reach: any of an earlier block, and lanes of an earlier instruction or run.
	firstScalar, firstLanes Value

	recent [1 << recentBits]Value // by hash; to forget one only loses the chance to share it
	vars   [NumVars]varState
}

const recentBits = 12

// A varState is what is known of one dword of scalar state.
type varState struct {
	set          Value // what it was last set to
	isPair, high bool  // which is 64 bits, of which it has the high half
	got          [2]Value
}

// Reset readies the builder for a function.
func (b *Builder) Reset(f *Func) { *b = Builder{Func: f} }

// StartBlock puts a block after the others, and appends to it.
func (b *Builder) StartBlock(block *Block) {
	b.Blocks = append(b.Blocks, block)
	b.Rewrite(block)
}

// Rewrite empties a block, and appends to it.
func (b *Builder) Rewrite(block *Block) {
	b.Block = block
	block.Values = block.Values[:0]
	b.firstScalar = Value(len(b.Nodes))
	b.ForgetLanes()
}

// ForgetLanes keeps later lane values from being shared with earlier ones.
func (b *Builder) ForgetLanes() { b.firstLanes = Value(len(b.Nodes)) }

// Begin starts the code of a site.
func (b *Builder) Begin(site SiteID) {
	b.Site = site
	b.ForgetLanes()
	b.Emit(Instruction, 0)
}

// Keep appends a value that the block had before it was rewritten.
func (b *Builder) Keep(v Value) { b.Block.Values = append(b.Block.Values, v) }

func (b *Builder) add(n Node) Value {
	v := Value(len(b.Nodes))
	n.Bits = b.widthOf(&n)
	b.Nodes = append(b.Nodes, n)
	b.Keep(v)
	return v
}

// Emit appends an operation that is not pure, other than Get and Set.
func (b *Builder) Emit(op Op, imm uint64, args ...Value) Value {
	n := Node{Op: op, Site: b.Site, Imm: imm}
	copy(n.Args[:], args)
	b.forget(b.Defines(&n))
	return b.add(n)
}

// End appends the terminator.
func (b *Builder) End(op Op, imm uint64, arg Value, successors ...*Block) {
	b.Emit(op, imm, arg)
	b.Block.Succs = [2]*Block{}
	copy(b.Block.Succs[:], successors)
}

// Jump ends the block.
func (b *Builder) Jump(to *Block) { b.End(Jump, 0, 0, to) }

// Apply gives the value of a pure operation.
func (b *Builder) Apply(op Op, imm uint64, args ...Value) Value {
	n := Node{Op: op, Imm: imm}
	copy(n.Args[:], args)
	if v := b.Simplify(&n); v != 0 {
		return v
	}
	return b.intern(n)
}

// Simplify gives a simpler value that equals a pure node, or zero. It may put the node's constant last.
func (b *Builder) Simplify(n *Node) Value {
	if first := b.Nodes[n.Args[0]].Op; (first == Int || first == Const) && n.Op.Commutes() {
		n.Args[0], n.Args[1] = n.Args[1], n.Args[0]
	}
	switch {
	case n.Args[0] == 0:
		return 0
	case n.Op.IsLanes():
		return b.simplifyLanes(n)
	default:
		return b.simplifyScalar(n)
	}
}

// intern looks at a few places in the table. If the node is at none, it takes the place of the oldest.
func (b *Builder) intern(n Node) Value {
	const golden, places = 0x9e3779b97f4a7c15, 4
	hash := (n.Imm ^ n.Imm>>29) * golden
	hash = (hash>>32 ^ uint64(n.Op) ^ uint64(n.Args[0])<<8 ^ uint64(n.Args[1])<<26 ^ uint64(n.Args[2])<<44) * golden
	first := b.firstScalar
	if n.Op.IsLanes() {
		first = b.firstLanes
	}
	bucket := b.recent[hash>>(64-recentBits)&^(places-1):][:places]
	oldest := 0
	for i, v := range bucket {
		if known := &b.Nodes[v]; v >= first && known.Op == n.Op && known.Imm == n.Imm && known.Args == n.Args {
			return v
		}
		if v < bucket[oldest] {
			oldest = i
		}
	}
	bucket[oldest] = b.add(n)
	return bucket[oldest]
}

// Const is a lane constant of 32 bits.
func (b *Builder) Const(k uint32) Value { return b.Const64(uint64(k)<<32 | uint64(k)) }

// Const64 is a lane constant of 64 bits.
func (b *Builder) Const64(k uint64) Value { return b.intern(Node{Op: Const, Imm: k}) }

// Int is a scalar constant.
func (b *Builder) Int(k uint64) Scalar { return b.Scalar(b.intern(Node{Op: Int, Imm: k})) }

// Environment is a fact.
func (b *Builder) Environment(fact Fact) Scalar {
	return b.Scalar(b.intern(Node{Op: Environment, Imm: uint64(fact)}))
}

// Get is a variable's value, zero-extended.
func (b *Builder) Get(v Var) Scalar {
	low := &b.vars[v.Index()]
	switch {
	case v.Dwords() == 2 && b.IsSetAsPair(v):
		return b.Scalar(low.set)
	case v.Dwords() == 2 && (b.isSet(low) || b.isSet(&b.vars[v.Index()+1])):
		return b.GetHalves(v)
	case !b.isSet(low):
	case !low.isPair:
		return b.Scalar(low.set)
	case low.high:
		return b.Scalar(low.set).Shr(b.Int(32))
	default:
		return b.Scalar(low.set).Low(4)
	}
	got := &low.got[v.Dwords()-1]
	if *got < b.firstScalar {
		*got = b.add(Node{Op: Get, Imm: uint64(v)})
	}
	return b.Scalar(*got)
}

// GetHalves is Get for a pair that was probably stored one dword at a time. A load that spans two stores has to wait for
// both to reach the cache.
func (b *Builder) GetHalves(v Var) Scalar {
	low := Var(v.Index())
	return b.Get(low + 1).Shl(b.Int(32)).Or(b.Get(low))
}

// IsSetAsPair reports whether the block has set both dwords of a variable at once.
func (b *Builder) IsSetAsPair(v Var) bool {
	low, high := &b.vars[v.Index()], &b.vars[v.Index()+1]
	return b.isSet(low) && low.isPair && !low.high && high.high && low.set == high.set
}

func (b *Builder) isSet(s *varState) bool { return s.set >= b.firstScalar }

// Set gives a variable the low bits of a scalar, and returns those.
func (b *Builder) Set(v Var, x Scalar) Scalar {
	x = b.Assume(v, x)
	b.add(Node{Op: Set, Site: b.Site, Imm: uint64(v), Args: [4]Value{x.Value}})
	return x
}

// Assume is Set for a variable that has the value already, or is dead.
func (b *Builder) Assume(v Var, x Scalar) Scalar {
	x = x.Low(uint8(4 * v.Dwords()))
	b.forget(v.Span())
	for i := range v.Dwords() {
		b.vars[v.Index()+i] = varState{set: x.Value, isPair: v.Dwords() == 2, high: i == 1}
	}
	return x
}

func (b *Builder) forget(s VarSpan) {
	if s.Count == 0 {
		return
	}
	clear(b.vars[s.First:min(s.First+s.Count, NumVars)])
	if s.First > 0 {
		b.vars[s.First-1].got[1] = 0
	}
}

// A Scalar is a scalar value, with methods that build on it.
type Scalar struct {
	builder *Builder
	Value   Value
}

// Scalar wraps a value.
func (b *Builder) Scalar(v Value) Scalar { return Scalar{b, v} }

// Apply is an operation on x and y.
func (x Scalar) Apply(op Op, y Scalar) Scalar {
	return x.builder.Scalar(x.builder.Apply(op, 0, x.Value, y.Value))
}

// Int is a constant.
func (x Scalar) Int(k int64) Scalar { return x.builder.Int(uint64(k)) }

// Constant returns the value of x, if that is known.
func (x Scalar) Constant() (uint64, bool) { return x.builder.IntOf(x.Value) }

// Is reports whether x is a certain constant.
func (x Scalar) Is(k uint64) bool {
	value, ok := x.Constant()
	return ok && value == k
}

// Add is x + y.
func (x Scalar) Add(y Scalar) Scalar { return x.Apply(SAdd, y) }

// Sub is x - y.
func (x Scalar) Sub(y Scalar) Scalar { return x.Apply(SSub, y) }

// Mul is x × y.
func (x Scalar) Mul(y Scalar) Scalar { return x.Apply(SMul, y) }

// And is x & y.
func (x Scalar) And(y Scalar) Scalar { return x.Apply(SAnd, y) }

// Or is x | y.
func (x Scalar) Or(y Scalar) Scalar { return x.Apply(SOr, y) }

// Xor is x ^ y.
func (x Scalar) Xor(y Scalar) Scalar { return x.Apply(SXor, y) }

// Not is ^x.
func (x Scalar) Not() Scalar { return x.Xor(x.builder.Int(math.MaxUint64)) }

// Shl is x << y.
func (x Scalar) Shl(y Scalar) Scalar { return x.Apply(SShl, y) }

// Shr is x >> y, unsigned.
func (x Scalar) Shr(y Scalar) Scalar { return x.Apply(SShr, y) }

// Sar is x >> y, signed.
func (x Scalar) Sar(y Scalar) Scalar { return x.Apply(SSar, y) }

// Count applies SOnesCount, SLeadingZeros or STrailingZeros.
func (x Scalar) Count(op Op) Scalar { return x.Apply(op, Scalar{}) }

// Zero is 1 if x is 0.
func (x Scalar) Zero() Scalar { return x.Apply(SEqual, x.Int(0)) }

// NonZero is 1 unless x is 0.
func (x Scalar) NonZero() Scalar { return x.Apply(SNotEqual, x.Int(0)) }

// Low zero-extends the low bytes of x.
func (x Scalar) Low(bytes uint8) Scalar {
	return x.builder.Scalar(x.builder.Apply(ZeroExtend, uint64(bytes), x.Value))
}

// Sign sign-extends the low bytes of x.
func (x Scalar) Sign(bytes uint8) Scalar {
	return x.builder.Scalar(x.builder.Apply(SignExtend, uint64(bytes), x.Value))
}

// Then is yes if x is not zero, and otherwise no.
func (x Scalar) Then(yes, no Scalar) Scalar {
	return x.builder.Scalar(x.builder.Apply(SSelect, 0, x.Value, yes.Value, no.Value))
}
