package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// copyBody copies a block but for its terminator, one instruction at a time.
func (a *affiner) copyBody(b *ssa.Block) {
	startsInstruction := func(v ssa.Value) bool { return a.Nodes[v].Op == ssa.Instruction }
	for rest := b.Values[:len(b.Values)-1]; len(rest) > 0; {
		length := 1 + slices.IndexFunc(rest[1:], startsInstruction)
		if length == 0 {
			length = len(rest)
		}
		offset := a.Sites[a.Nodes[rest[0]].Site].Offset
		a.isIrregular = offset != 0 && slices.Contains(a.irregular[:], offset)
		if values := rest[:length]; a.isIrregular || !a.copyAsScalars(values) {
			a.copyAsItIs(values)
		}
		rest = rest[length:]
	}
}

// copyAsScalars copies a lane-wise instruction as scalar code, if each of its results has a form.
func (a *affiner) copyAsScalars(values []ssa.Value) bool {
	if !a.mayHaveForms(values) {
		return false
	}
	a.guards = a.guards[:0]
	for _, v := range values {
		n := a.Nodes[v]
		ok := true
		switch f := &a.forms[n.Args[0]]; {
		case n.Op.IsLanes():
			a.forms[v], ok = a.evaluate(&n)
		case n.Op == ssa.SetRow:
			ok = f.bits.Value == 0 && f.isModest()
		case n.Op == ssa.Ballot:
			a.copies[v] = a.ballot(*f).Value
		case n.Op.Type() == ssa.ScalarType:
			a.copyValue(v, &n)
		}
		if !ok {
			return false
		}
	}

	a.Begin(a.Nodes[values[0]].Site)
	a.leaveUnlessGuarded()
	for _, v := range values {
		switch n := a.Nodes[v]; n.Op {
		case ssa.SetRow:
			a.setAffine(ssa.Row(n.Imm), a.forms[n.Args[0]])
		case ssa.Set:
			a.Set(ssa.Var(n.Imm), a.Scalar(a.copies[n.Args[0]]))
		default:
		}
	}
	return true
}

// mayHaveForms is a quick look at an instruction's sources and effects.
func (a *affiner) mayHaveForms(values []ssa.Value) bool {
	hasResult := false
	for _, v := range values {
		switch n := &a.Nodes[v]; n.Op {
		case ssa.GetRow:
			if row := ssa.Row(n.Imm); !a.isKnown(row) && row != ssa.LaneIndexRow {
				return false
			}
		case ssa.SetRow, ssa.Ballot:
			hasResult = true
		case ssa.Instruction, ssa.Get, ssa.Set:
		default:
			if !n.Op.IsPure() {
				return false
			}
		}
	}
	return hasResult
}

func (a *affiner) copyValue(v ssa.Value, n *ssa.Node) {
	if n.Op == ssa.Get {
		a.copies[v] = a.Get(ssa.Var(n.Imm)).Value
		return
	}
	args := a.copiesOf(n)
	a.copies[v] = a.Apply(n.Op, n.Imm, args[:]...)
}

func (a *affiner) copiesOf(n *ssa.Node) (args [4]ssa.Value) {
	for i, arg := range n.Args {
		args[i] = a.copies[arg]
	}
	return args
}

// copyAsItIs copies an instruction with the lanes of affine rows in place of those rows, and affine addresses where it has them.
func (a *affiner) copyAsItIs(values []ssa.Value) {
	a.storeOperands(values)
	var written wave.RowSet
	var loadsUniformly bool
	for _, v := range values {
		n := a.Nodes[v]
		args := a.copiesOf(&n)
		switch row := ssa.Row(n.Imm); {
		case n.Op == ssa.Instruction:
			a.Begin(n.Site)
		case n.Op == ssa.GetRow && a.isKnown(row) && (!a.rows[row].isStored || a.rows[row].isUniform()):
			a.copies[v] = a.lanesOf(a.rows[row].form)
		case n.Op == ssa.Get, n.Op.IsPure():
			a.copyValue(v, &n)
		case n.Op == ssa.Set:
			a.Set(ssa.Var(n.Imm), a.Scalar(args[0]))
		case n.Op == ssa.AddressRange && a.isAffine(ssa.RangeOf(n.Imm)):
			a.copies[v] = a.affineRange(ssa.RangeOf(n.Imm))
		case n.Op == ssa.FallBackIf && a.Scalar(args[0]).Is(0):
		case n.Op == ssa.Load && a.isUniformLoad(&n, args[0]):
			loadsUniformly = true
			a.emitExit(ssa.LoadUniform, n.Imm, args[:]...)
		case n.Op.MayExit() && n.Op != ssa.LoadScalar: // which needs no row
			a.emitExit(n.Op, n.Imm, args[:]...)
		default:
			a.copies[v] = a.Emit(n.Op, n.Imm, args[:]...)
		}
		a.noteWrites(&n, &written)
	}
	for row := range written.All() {
		a.known.Remove(row, 1)
		if r := ssa.Row(row); loadsUniformly {
			a.learn(r, a.uniform(a.Get(ssa.FirstOf(r))))
		}
	}
}

// noteWrites adds the rows that a node may write.
func (a *affiner) noteWrites(n *ssa.Node, written *wave.RowSet) {
	site := &a.Sites[n.Site]
	switch n.Op {
	case ssa.SetRow, ssa.WriteLane:
		written.Add(int(ssa.Row(n.Imm)), 1)
	case ssa.Load, ssa.Atomic, ssa.Gather, ssa.Call, ssa.FallBackIf, ssa.Interpret:
		for in := site.Inst; in != nil; in = in.Dual {
			for _, o := range [...]*isa.Operand{&in.Dst, &in.Dst2} {
				if isVector(o) {
					written.Add(a.RowOf(o), int(o.Dwords))
				}
			}
		}
	default:
	}
	if (n.Op == ssa.Interpret || n.Op == ssa.LoadScalar) && !site.ChangesExec {
		a.assumeExec()
	}
}

func isVector(o *isa.Operand) bool { return o.Kind == isa.VGPR || o.Kind == isa.AGPR }

// storeOperands writes out the rows that an instruction reads other than through GetRow.
func (a *affiner) storeOperands(values []ssa.Value) {
	var room [8]ssa.Row
	rows := room[:0]
	for _, v := range values {
		switch n := &a.Nodes[v]; n.Op {
		case ssa.ReadLane, ssa.WriteLane:
			rows = append(rows, ssa.Row(n.Imm))
		case ssa.Permute:
			rows = append(rows, a.Permutations[n.Imm].Source)
		case ssa.Call:
			for _, span := range a.Routines[n.Imm].Operands {
				for i := range span.Count {
					rows = append(rows, span.First+ssa.Row(i))
				}
			}
		case ssa.AddressRange:
			if of := ssa.RangeOf(n.Imm); !a.isAffine(of) {
				rows = append(rows, of.Row(), of.LastRow())
			}
		case ssa.Store, ssa.Atomic:
			in := a.Sites[n.Site].Inst
			for _, o := range [...]*isa.Operand{&in.Src[isa.SrcData], &in.Src[isa.SrcBase]} {
				for i := 0; isVector(o) && i < int(o.Dwords); i++ {
					rows = append(rows, ssa.Row(a.RowOf(o)+i))
				}
			}
		default:
		}
	}
	a.store(rows, a.Sites[a.Nodes[values[0]].Site].Before)
}

func (a *affiner) isAffine(of ssa.RangeOf) bool {
	high := of.LastRow()
	return !a.isIrregular && of&ssa.ListedOffsets == 0 && a.isKnown(of.Row()) && (high == of.Row() || a.isKnown(high) && a.rows[high].isUniform())
}

func (a *affiner) affineRange(of ssa.RangeOf) ssa.Value {
	a.guards = a.guards[:0]
	extend := a.unsigned
	if of&ssa.SignedAddresses != 0 {
		extend = a.signed
	}
	f := extend(a.rows[of.Row()].form)
	if of&ssa.WideAddresses != 0 {
		f.first = a.rows[of.LastRow()].first.Shl(a.Int(32)).Or(f.first)
	}
	a.leaveUnlessGuarded()
	return a.Emit(ssa.AffineRange, uint64(a.patternOf(f)), f.first.Value, f.pitch.Value)
}

// isUniformLoad reports whether every lane loads the same into whole rows, which then need be loaded only once.
// Scalar code would tear 16 bytes, which matters outside LDS.
func (a *affiner) isUniformLoad(load *ssa.Node, addresses ssa.Value) bool {
	of, mem := &a.Nodes[addresses], &a.Sites[load.Site].Inst.Mem
	return of.Op == ssa.AffineRange && ssa.Pattern(of.Imm).Stride() == 0 && a.Scalar(of.Args[1]).Is(0) &&
		ssa.Access(load.Imm).Row().IsRegister() && (mem.Bytes < 16 || mem.Space == isa.LDS)
}
