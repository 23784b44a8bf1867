package lower

import (
	"slices"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// A scalar that is used once is folded into its user's expression. Any other is computed where it stands, into a host
// register if one is free. Its place in memory is the variable that it was got from or set to, for as long as that holds it,
// so few scalars need a spill slot.
type scalars struct {
	values []scalar // by value

	holders [lir.NumVars]ssa.Value
	kept    int         // registers that the host has from lir.Kept on
	pins    []pin       // the first of those
	inVars  []ssa.Value // whose homes are variables
	dead    []ssa.Value // whose places the current node may still read

	spills     int // slots ever used
	freeSpills []int32
	nextCall   int // the position of the next effect that spoils the scratch registers
}

type scalar struct {
	uses, lastUse int32

	// One that is folded has not been computed. Its expression has so many nodes, and needs so many registers.
	isFolded    bool
	size, depth uint8

	reg      lir.Var   // or zero
	home     *lir.Expr // or nil
	variable ssa.VarSpan
	spill    int32 // one more than its slot
	isFound  bool  // of an address range
}

// A pin is a register that has a variable's value from block to block.
type pin struct {
	variable ssa.Var
	isValid  bool
}

// The largest expression that is folded. The back ends have a few more registers than this, for what it is folded into.
const maxSize, maxDepth = 10, 3

var scratchRegs = [...]lir.Var{lir.TempA, lir.TempB, lir.TempC}

func (s *scalars) reset(values, kept int) {
	s.values = append(s.values[:0], make([]scalar, values)...)
	s.kept, s.spills, s.freeSpills = kept, 0, s.freeSpills[:0]
}

func (s *scalars) pinnedOf(b *ssa.Block) []ssa.Var { return b.Pinned[:min(len(b.Pinned), s.kept)] }

func (s *scalars) isPinned(r lir.Var) bool { return r >= lir.Kept && int(r-lir.Kept) < len(s.pins) }

// pinOf is the register of a variable, or zero.
func (s *scalars) pinOf(v ssa.Var) (lir.Var, *pin) {
	for i := range s.pins {
		if p := &s.pins[i]; p.variable == v {
			return lir.Kept + lir.Var(i), p
		}
	}
	return 0, nil
}

func (l *lowerer) beginScalars() {
	s := &l.scalars
	s.inVars, s.pins, s.nextCall = s.inVars[:0], s.pins[:0], -1
	for _, v := range s.pinnedOf(l.block) {
		s.pins = append(s.pins, pin{v, true})
	}
	for i, v := range l.block.Values {
		for _, arg := range l.Nodes[v].Args {
			s.values[arg].uses++
			s.values[arg].lastUse = int32(i)
		}
	}
}

// define decides on a value at the place where it stands.
func (l *lowerer) define(v ssa.Value, n *ssa.Node) {
	s := &l.scalars
	x := &s.values[v]
	x.size, x.depth = 1, 1
	switch n.Op {
	case ssa.Int, ssa.Environment, ssa.HasBudget, ssa.IsDeferred, ssa.AddressRange, ssa.AffineRange:
		x.isFolded = true
		return
	case ssa.Get:
		l.get(v, ssa.Var(n.Imm))
		return
	case ssa.Origin:
		l.compute(v, l.guestAddress(0))
		return
	default:
	}
	l.measure(x, n)
	next := &l.Nodes[l.block.Values[l.position+1]]
	isSmall := x.size <= maxSize && x.depth <= maxDepth
	x.isFolded = next.Op == ssa.Set && next.Args[0] == v || x.uses == 1 && n.Op.IsPure() && isSmall
	if !x.isFolded {
		l.compute(v, l.expression(n))
	}
}

func (l *lowerer) measure(x *scalar, n *ssa.Node) {
	for i, arg := range n.Args {
		size, depth := uint8(1), uint8(1)
		switch operand := &l.scalars.values[arg]; {
		case arg == 0, l.Nodes[arg].Op == ssa.Int && i == 1 && n.Op != ssa.SSelect && n.Op != ssa.SMul && l.Bits(arg) < 32:
			continue
		case operand.isFolded:
			size, depth = operand.size, operand.depth
		}
		if n.Op == ssa.SSelect {
			i = 2 - i // the condition is evaluated last
		}
		x.size += size
		x.depth = max(x.depth, depth+uint8(i))
	}
}

func (l *lowerer) get(v ssa.Value, variable ssa.Var) {
	const worthLoading = 3 // uses
	s := &l.scalars
	x := &s.values[v]
	s.setHome(v, variable, l.variable(variable))
	if r, p := s.pinOf(variable); p != nil && p.isValid {
		x.reg = r
	} else if x.uses >= worthLoading && l.takeRegister(v) {
		l.out.Assign(x.reg.Expr().Set(x.home))
	}
}

func (s *scalars) setHome(v ssa.Value, variable ssa.Var, field *lir.Expr) {
	x := &s.values[v]
	if x.variable.Count == 0 {
		s.inVars = append(s.inVars, v)
	}
	s.freeSpill(x)
	x.home, x.variable = field, variable.Span()
}

// compute gives a value a place, and puts an expression there.
func (l *lowerer) compute(v ssa.Value, e *lir.Expr) {
	x := &l.scalars.values[v]
	l.scalars.freeDead() // a statement reads before it writes
	if l.takeRegister(v) {
		l.out.Assign(x.reg.Expr().Set(e))
	} else {
		l.out.Assign(l.spillSlot(x, 8).Set(e))
	}
}

// takeRegister prefers a scratch register, unless that would be spoilt before the value's last use.
func (l *lowerer) takeRegister(v ssa.Value) bool {
	s := &l.scalars
	take := func(r lir.Var) bool {
		if s.holders[r] != 0 {
			return false
		}
		s.holders[r], s.values[v].reg = v, r
		return true
	}
	if !l.outlivesScratch(v) && slices.ContainsFunc(scratchRegs[:], take) {
		return true
	}
	for i := len(s.pins); i < s.kept; i++ {
		if take(lir.Kept + lir.Var(i)) {
			return true
		}
	}
	return false
}

func (l *lowerer) outlivesScratch(v ssa.Value) bool {
	s, values := &l.scalars, l.block.Values
	for s.nextCall < l.position || s.nextCall < len(values) && !isCall(l.Nodes[values[s.nextCall]].Op) {
		s.nextCall++
	}
	// A user that is folded reads the value later than its own position. Such a value is spilled at the next call, but one
	// that gets its register during that call would be missed.
	return s.nextCall == l.position || int(s.values[v].lastUse) >= s.nextCall
}

// isCall reports whether an effect spoils the scratch registers.
func isCall(op ssa.Op) bool {
	return op == ssa.Run || op >= ssa.StartWave && op < ssa.Resume && op != ssa.LeaveIf
}

// spillSlot makes a slot a value's home, of which it uses so many bytes.
func (l *lowerer) spillSlot(x *scalar, bytes uint8) *lir.Expr {
	s := &l.scalars
	if last := len(s.freeSpills) - 1; last >= 0 {
		x.spill, s.freeSpills = s.freeSpills[last], s.freeSpills[:last]
	} else {
		s.spills++
		x.spill = int32(s.spills)
	}
	x.home, x.variable = inFrame(unsafe.Offsetof(abi.Frame{}.Spills)+8*uintptr(x.spill-1), bytes), ssa.VarSpan{}
	return x.home
}

func (s *scalars) freeSpill(x *scalar) {
	if x.spill != 0 {
		s.freeSpills = append(s.freeSpills, x.spill)
		x.spill = 0
	}
}

// freeDead follows the statement that had the last uses of some values.
func (s *scalars) freeDead() {
	for _, v := range s.dead {
		x := &s.values[v]
		s.freeSpill(x)
		if s.holders[x.reg] == v {
			s.holders[x.reg] = 0
		}
	}
	s.dead = s.dead[:0]
}

// use gives the expression for one use of a value.
func (l *lowerer) use(v ssa.Value) *lir.Expr {
	s := &l.scalars
	x := &s.values[v]
	x.uses--
	switch {
	case x.isFolded:
		return l.expression(&l.Nodes[v])
	case x.uses == 0:
		s.dead = append(s.dead, v)
	}
	if x.reg != 0 {
		return x.reg.Expr()
	}
	return x.home
}

var scalarOpOf = [...]lir.ScalarOp{
	ssa.SAdd: lir.Plus, ssa.SSub: lir.Minus, ssa.SMul: lir.Times, ssa.SAnd: lir.BitAnd, ssa.SOr: lir.BitOr, ssa.SXor: lir.BitXor,
	ssa.SShl: lir.ShiftLeft, ssa.SShr: lir.ShiftRight, ssa.SSar: lir.ShiftRightSigned,
	ssa.SOnesCount: lir.OnesCount, ssa.SLeadingZeros: lir.LeadingZeros, ssa.STrailingZeros: lir.TrailingZeros,
	ssa.SEqual: lir.Equal, ssa.SNotEqual: lir.NotEqual, ssa.SBelow: lir.Below, ssa.SNotBelow: lir.NotBelow,
	ssa.SLess: lir.Less, ssa.SNotLess: lir.NotLess,
}

// expression uses a node's arguments.
func (l *lowerer) expression(n *ssa.Node) *lir.Expr {
	switch n.Op {
	case ssa.Int:
		return lir.Int(n.Imm)
	case ssa.Environment:
		return factFields[n.Imm]
	case ssa.HasBudget:
		return hasBudget
	case ssa.IsDeferred:
		return loadedField.And(defersField).And(lir.Int(n.Imm))
	default:
	}
	a := l.use(n.Args[0])
	switch n.Op {
	case ssa.ZeroExtend:
		return a.Low(uint8(n.Imm))
	case ssa.SignExtend:
		return a.Sign(uint8(n.Imm))
	case ssa.ReadLane:
		return l.row(ssa.Row(n.Imm)).Lane(a)
	case ssa.SOnesCount, ssa.SLeadingZeros, ssa.STrailingZeros:
		return a.Count(scalarOpOf[n.Op])
	case ssa.SSelect:
		return a.Then(l.use(n.Args[1]), l.use(n.Args[2]))
	case ssa.SShr:
		return a.Shr(l.use(n.Args[1]))
	default:
		return &lir.Expr{Op: scalarOpOf[n.Op], A: a, B: l.use(n.Args[1])}
	}
}

// store leaves out an extension that the place's size makes pointless.
func (l *lowerer) store(place, value *lir.Expr) {
	if value.Op == lir.Extend && value.Bytes >= place.Bytes {
		value = value.A
	}
	l.out.Assign(place.Set(value))
}

func (l *lowerer) set(variable ssa.Var, v ssa.Value) {
	s, field := &l.scalars, l.variable(variable)
	x := &s.values[v]
	if x.variable == variable.Span() { // it is there already
		l.use(v)
		return
	}
	value := l.use(v)
	l.vacate(variable.Span())
	s.freeDead()

	isWanted := x.uses > 0 && (!x.isFolded || l.Nodes[v].Args[0] != 0)
	r, p := s.pinOf(variable)
	switch {
	case p != nil:
		p.isValid = true
	case isWanted && x.isFolded && l.takeRegister(v):
		r = x.reg
	}
	if r != 0 {
		l.out.Assign(r.Expr().Set(value))
		value = r.Expr()
	}
	l.store(field, value)
	if isWanted && !s.isPinned(x.reg) {
		x.isFolded = false
		s.setHome(v, variable, field)
		if x.reg == 0 {
			x.reg = r
		}
	}
}

// vacate comes before some variables change. It finds another place for each value that is still needed, and that only they hold.
func (l *lowerer) vacate(span ssa.VarSpan) {
	s := &l.scalars
	for i := range s.pins {
		p := &s.pins[i]
		p.isValid = p.isValid && !p.variable.Span().Overlaps(span)
	}
	s.inVars = slices.DeleteFunc(s.inVars, func(v ssa.Value) bool {
		x := &s.values[v]
		if x.uses == 0 || !x.variable.Overlaps(span) {
			return x.uses == 0
		}
		from := x.home
		x.home, x.variable = nil, ssa.VarSpan{}
		if s.isPinned(x.reg) {
			from, x.reg = x.reg.Expr(), 0
		}
		switch {
		case x.reg != 0:
		case l.takeRegister(v):
			l.out.Assign(x.reg.Expr().Set(from))
		default:
			l.out.Assign(l.spillSlot(x, 8).Set(from))
		}
		return true
	})
}

// operandsOfCall empties the scratch registers and the variables that an effect changes. It gives the effect's scalars as
// expressions that stay valid throughout. Those of an affine range come last.
func (l *lowerer) operandsOfCall(n *ssa.Node) (operands [6]*lir.Expr) {
	s := &l.scalars
	for _, r := range scratchRegs {
		v := s.holders[r]
		if v == 0 {
			continue
		}
		x := &s.values[v]
		s.holders[r], x.reg = 0, 0
		if x.home == nil {
			l.out.Assign(l.spillSlot(x, 8).Set(r.Expr()))
		}
	}
	for i, arg := range n.Args {
		switch from := &l.Nodes[arg]; {
		case from.Op == ssa.AffineRange:
			operands[4], operands[5] = l.use(from.Args[0]), l.use(from.Args[1])
		case from.Op.Type() == ssa.ScalarType:
			operands[i] = l.use(arg)
		}
	}
	l.vacate(l.Defines(n))
	return operands
}
