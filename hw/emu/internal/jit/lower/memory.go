package lower

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A transfer is a vector memory access being lowered.
type transfer struct {
	*lowerer
	op         ssa.Op
	in         *isa.Inst
	data       ssa.Access
	base, room *lir.Expr
	done       lir.Label // where the code goes on if the interpreter takes the instruction

	addressRange
	slot  int       // that has the range
	lines lir.Lines // or else its pattern
	entry uint16    // of the TLB
}

func (l *lowerer) transfer(n *ssa.Node, args [6]*lir.Expr) {
	t := &transfer{lowerer: l, op: n.Op, in: l.site.Inst, data: ssa.Access(n.Imm), base: args[1], room: args[2], done: l.resumeLabel()}
	if t.op == ssa.LoadUniform {
		t.done = t.readingBack()
	}
	l.skipIfIdle(t.done)
	t.findRange(n.Args[0], args[4], args[5])
	if unless := args[3]; unless != nil && !unless.Is(0) {
		l.out.JumpIf(unless, l.fallback(t.done))
	}
	switch {
	case t.op == ssa.Atomic:
		t.atomically()
	case t.in.Mem.Space == isa.LDS:
		t.moveLDS()
	case t.data&ssa.Interleaved != 0:
		t.moveInterleaved()
	default:
		t.moveGlobal()
	}
}

func (t *transfer) findRange(v ssa.Value, first, pitch *lir.Expr) {
	n := &t.Nodes[v]
	if n.Op == ssa.AffineRange {
		pattern := ssa.Pattern(n.Imm)
		t.lines = lir.Lines{Width: pattern.Width(), Stride: int32(pattern.Stride()), Pitch: pitch}
		span := pitch.Mul(lir.Int(t.Lanes/t.lines.Width - 1)).Add(lir.Int(int(t.lines.Stride) * (t.lines.Width - 1)))
		t.addressRange = addressRange{first, first, span}
		return
	}
	of := ssa.RangeOf(n.Imm)
	t.slot, t.addressRange = of.Slot(), t.rangeIn(of.Slot())
	if x := &t.scalars.values[v]; !x.isFound {
		x.isFound = true
		t.out.FindRange(t.slot, lir.Addresses{
			Low: t.row(of.Row()), Wide: of&ssa.WideAddresses != 0, Signed: of&ssa.SignedAddresses != 0, Listed: of&ssa.ListedOffsets != 0,
		})
	}
}

func (t *transfer) element() lir.Element {
	return lir.Element{Bytes: t.in.Mem.Bytes, Signed: t.in.Mem.Signed}
}

func (t *transfer) move(data ssa.Row, element lir.Element, displacement int32) {
	m := lir.Move{
		Range: t.slot, Lines: t.lines, Data: t.row(data), Element: element, Displacement: displacement,
		Merge: t.merges(t.data), Shared: t.in.Mem.Space != isa.LDS,
	}
	switch t.op {
	case ssa.LoadUniform:
		t.loadFirsts(data, displacement)
	case ssa.Locate:
		t.fillSources(data, displacement)
	case ssa.Load:
		t.out.Load(m)
	default:
		t.out.Store(m)
	}
}

// fillSources takes the place of a folded load's move.
func (t *transfer) fillSources(data ssa.Row, displacement int32) {
	for i := range int32(t.in.Mem.Bytes / 4) {
		s := t.site.Source.Plus(int(data-t.data.Row()) + int(i))
		t.out.Assign(lir.Frame.Field(lir.SourceStart(s.Slot()), 8).Set(lir.Host.Expr().Add(lir.Int(displacement + 4*i))))
		if _, isKnown := s.Pitch(); !isKnown {
			t.out.Assign(lir.Frame.Field(lir.SourceGap(s.Slot()), 8).Set(t.lines.Pitch.Sub(lir.Int(s.Width() * s.Stride()))))
		}
	}
}

// locateLDS points Host at the anchor. If any address is out of range, the interpreter takes the instruction.
func (t *transfer) locateLDS() {
	m := &t.in.Mem
	first, last := m.Offset, m.Offset
	if m.Pair {
		first = min(first, m.Offset2)
		last = max(last, m.Offset2)
	}
	offset := lir.TempA.Expr()
	t.out.Assign(offset.Set(t.lowest.Add(lir.Int(first))))
	t.checkBetween(offset, t.span.Add(lir.Int(last-first+int32(m.Bytes))), lir.Int(0), ldsSizeField, t.fallback(t.done))
	t.out.Assign(lir.Host.Expr().Set(t.anchor.Add(ldsDataField)))
}

func (t *transfer) moveLDS() {
	m := &t.in.Mem
	t.locateLDS()
	t.move(t.data.Row(), t.element(), m.Offset)
	switch {
	case !m.Pair:
	case t.op != ssa.Store:
		t.move(t.data.Row()+ssa.Row(m.Bytes/4), t.element(), m.Offset2)
	case !t.in.PairsWithItself():
		t.move(t.rowOf(&t.in.Src[isa.SrcBase]), t.element(), m.Offset2)
	}
}

// locate points Host at the anchor, for lanes that touch so many bytes each. A flat access may be allowed to lead to LDS.
func (t *transfer) locate(bytes int32, orLDS bool) {
	r := reach{
		lowest: t.base.Add(t.lowest), extent: t.span.Add(lir.Int(bytes)), resume: t.done,
		writes: t.in.Op != isa.Load, mayBeFlag: t.in.Op == isa.Store && t.data&ssa.Interleaved == 0,
	}
	if t.anchor != t.lowest {
		r.anchor = t.base.Add(t.anchor)
	}
	if t.room != nil {
		t.out.JumpIf(t.room.Sub(r.extent).Compare(lir.Less, t.lowest), t.fallback(t.done))
	}
	ready := t.out.NewLabel()
	if orLDS && t.in.Mem.Space == isa.Flat {
		r.elsewhere = func(entry *tlbFields) { t.tryLDS(r.extent, entry, ready) }
	}
	t.entry = t.translate(r)
	t.out.Bind(ready)
}

// tryLDS is a cold path, which goes on at ready if a flat access lies in LDS.
func (t *transfer) tryLDS(extent *lir.Expr, entry *tlbFields, ready lir.Label) {
	aperture, notLDS := factFields[ssa.LDSAperture], t.out.NewLabel()
	t.out.JumpIf(t.lowest.Sub(aperture).Shr(lir.Int(32)), notLDS) // the aperture is chosen before the offset is added
	t.checkBetween(lir.TempA.Expr().Sub(aperture), extent, lir.Int(0), ldsSizeField, notLDS)
	t.out.Assign(lir.Host.Expr().Set(t.base.Add(t.anchor).Sub(aperture).Add(ldsDataField)))
	if t.isMarked() { // it must not be, as the entry's last store may have been
		t.out.JumpIf(entry.marks.Zero(), ready)
		t.out.Assign(entry.marks.Set(lir.Int(0)), entry.size.Set(lir.Int(0)), entry.end.Set(entry.start))
	}
	t.out.Jump(ready)
	t.out.Bind(notLDS)
}

func (t *transfer) isMarked() bool { return t.MarksStores && t.op == ssa.Store }

func (t *transfer) moveGlobal() {
	t.locate(int32(t.in.Mem.Bytes), true)
	if t.op != ssa.LoadUniform {
		t.prefetch()
	}
	t.move(t.data.Row(), t.element(), 0)
	if t.isMarked() {
		t.mark()
	}
}

// mark repeats a store with ones, if its TLB entry asks for that.
func (t *transfer) mark() {
	distance, done := t.tlbEntry(t.entry).marks, t.out.NewLabel()
	ones := lir.Row{Base: lir.Frame, Offset: int32(unsafe.Offsetof(abi.Frame{}.Ones))}
	t.out.JumpIf(distance.Zero(), done)
	t.out.Fence(lir.Int(1)) // another thread may take a mark at once
	t.out.Assign(lir.Host.Expr().Set(lir.Host.Expr().Add(distance)))
	t.out.Store(lir.Move{Range: t.slot, Lines: t.lines, Data: ones, Element: t.element()})
	t.out.Bind(done)
}

func (t *transfer) moveInterleaved() {
	part := t.element()
	part.Bytes = min(part.Bytes, 4)
	dwords := max(int32(t.in.Mem.Bytes/4), 1)
	t.locate((dwords-1)*t.rowBytes()+int32(part.Bytes), false)
	if t.isMarked() {
		t.out.JumpIf(t.tlbEntry(t.entry).marks, t.fallback(t.done)) // no runtime puts scratch in foreign memory
	}
	for i := range dwords {
		t.move(t.data.Row()+ssa.Row(i), part, i*t.rowBytes())
	}
}

// loadFirsts is the move of a uniform load. It reads each pair of dwords at once, so that they are not torn.
func (t *transfer) loadFirsts(row ssa.Row, displacement int32) {
	element := t.element()
	for done := uint8(0); done < element.Bytes; done, row = done+8, row+2 {
		value := lir.Host.Field(displacement+int32(done), min(element.Bytes-done, 8))
		value.Signed = element.Signed
		low := t.variable(ssa.FirstOf(row))
		if value.Bytes < 8 {
			t.out.Assign(low.Set(value))
			return
		}
		pair := lir.TempA.Expr()
		t.out.Assign(pair.Set(value))
		t.out.Assign(low.Set(pair))
		t.out.Assign(t.variable(ssa.FirstOf(row + 1)).Set(pair.Shr(lir.Int(32))))
	}
}

// readingBack is where a uniform load goes on once the interpreter has put its results in their rows.
func (t *transfer) readingBack() lir.Label {
	resume := t.done
	return t.coldPath(func() {
		for row := t.data.Row(); row < t.data.Row()+ssa.Row(t.in.Dst.Dwords); row++ {
			t.out.Assign(t.variable(ssa.FirstOf(row)).Set(t.row(row).Lane(lir.Int(0))))
		}
		t.out.Jump(resume)
	}, noExit)
}
