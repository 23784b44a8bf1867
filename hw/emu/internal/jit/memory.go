package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A surveyCache knows which addresses the frame's surveys describe. It is emptied when EXEC changes.
type surveyCache struct {
	of   [ir.NumSurveys]ir.Addresses // zero where vacant
	rows [ir.NumSurveys]int
	next int
}

// forget drops the surveys of rows that have been written.
func (c *surveyCache) forget(first, count int) {
	for i, row := range c.rows {
		if last := row + 1; c.of[i].Low.Base == ir.Rows && row < first+count && (row >= first || c.of[i].Wide && last >= first) {
			c.of[i] = ir.Addresses{}
		}
	}
}

// survey returns a survey of the active lanes' addresses, which lie in the given row unless in the frame.
func (l *lowerer) survey(of ir.Addresses, row int) int {
	c := &l.surveys
	isTemporary := of.Low.Base == ir.Frame && of.Low.Offset != laneBytesOffset
	for i := range c.of {
		known := c.of[i]
		known.Listed = known.Listed && of.Listed
		if known == of && !isTemporary {
			return i
		}
	}
	index := c.next
	c.of[index], c.rows[index], c.next = of, row, (index+1)%ir.NumSurveys
	l.out.Survey(index, of)
	return index
}

// reach is what a survey of the instruction's vector address says.
func (t *transfer) reach(survey int) (anchor, lowest, span *ir.Expr) {
	if t.isRamp {
		return t.ramp.first, t.ramp.first, t.spanOf(t.ramp)
	}
	return t.surveyFields(survey)
}

// An access is a range of guest addresses that an instruction is about to touch.
type access struct {
	lowest, extent *ir.Expr
	anchor         *ir.Expr // the address that Host is to stand for; nil for lowest
	writes         bool
	isPrivate      bool     // it is to scratch memory
	done           ir.Label // where the code resumes if the interpreter takes the instruction

	// elsewhere may deal with an address, in TempA, that is outside the window.
	elsewhere func()
}

// translate checks an access against its site's window, which it returns, and sets Host.
func (l *lowerer) translate(a access) (window uint16) {
	kind := 0
	if a.writes {
		kind = 1
	}
	window = (2*l.windows[kind] + uint16(kind)) % numWindows
	l.windows[kind]++

	retry, lowest := l.out.NewLabel(), ir.TempA.Expr()
	code := l.assistCode(missExit, a.done, retry, window)
	miss := l.coldPath(func() {
		if a.elsewhere != nil {
			a.elsewhere()
		}
		l.out.Assign(ir.Frame.Field(missedOffset, 8).Set(lowest))
		if l.marks {
			l.out.Assign(ir.Frame.Field(extentOffset, 8).Set(a.extent))
		}
	}, code)
	w := l.windowAt(window)
	l.out.Bind(retry)
	l.out.Assign(lowest.Set(a.lowest))
	l.checkBetween(lowest, a.extent, w.start, w.end, miss)
	if !a.isPrivate {
		l.leaveFlags(window, &a)
		l.fenceFlags(&a)
	}
	if a.anchor == nil {
		a.anchor = lowest
	}
	l.out.Assign(ir.Host.Expr().Set(a.anchor.Add(w.bias)))
	return window
}

// checkRange jumps unless extent bytes at offset lie within size.
func (l *lowerer) checkRange(offset, extent, size *ir.Expr, outside ir.Label) {
	l.checkBetween(offset, extent, ir.Int(0), size, outside)
}

// checkBetween compares signed numbers, which cannot wrap while the extent and the limits are well below 2^63.
func (l *lowerer) checkBetween(at, extent, start, end *ir.Expr, outside ir.Label) {
	l.out.JumpIf(at.Compare(ir.Less, start), outside)
	l.out.JumpIf(end.Sub(extent).Compare(ir.Less, at), outside)
}

// A transfer is a vector memory instruction being lowered.
type transfer struct {
	*lowerer
	mem       *isa.Mem
	element   ir.Element
	data      ir.Row // that is loaded or stored
	done      ir.Label
	window    uint16 // of a global access
	ramp      ramp   // of its vector address
	isRamp    bool
	isUniform bool // and it is a load of whole rows
}

func isVector(o *isa.Operand) bool { return o.Kind == isa.VGPR || o.Kind == isa.AGPR }

// The temporary rows.
const (
	dataTemp = iota
	addressTemp
)

func (l *lowerer) lowerMemory() bool {
	in := l.in
	t := transfer{lowerer: l, mem: &in.Mem, element: ir.Element{Bytes: in.Mem.Bytes, Signed: in.Mem.Signed}}
	move := t.mover()
	if move == nil || !isUnderstood(&in.Inst) {
		return false
	}
	_, t.isRamp = l.rampAddress()
	if t.isRamp {
		x := rampArgs{lowerer: l, inst: &in.Inst}
		t.ramp = x.source(isa.SrcAddr)
		if in.Mem.Space == isa.LDS {
			t.ramp = x.signed(t.ramp)
		}
		l.leaveIf(x.failures...)
	}
	switch data := &in.Src[isa.SrcData]; {
	case in.Op == isa.Load && in.Dst.Sel == isa.Dword:
		t.data = l.rowAt(l.layout.RowOf(&in.Dst))
	case in.Op == isa.Load:
		t.data = l.tempRow(dataTemp)
	case data.Sel == isa.Word1:
		t.data = l.storeTemp(dataTemp, l.row(l.layout.RowOf(data)).shr(16))
	default:
		t.data = l.rowAt(l.layout.RowOf(data))
	}
	t.isUniform = l.isUniformLoad()
	if t.isUniform {
		t.moveUniformly(move)
		return true
	}
	t.done = l.out.NewLabel()
	move()
	if in.Op == isa.Load && in.Dst.Sel != isa.Dword {
		row := l.layout.RowOf(&in.Dst)
		l.setRow(row, l.insert(row, l.vec(l.stretch.loop.Row(t.data)), &in.Dst))
		l.flushFor(l.liveAfter())
	}
	l.out.Bind(t.done)
	if isVector(&in.Dst) {
		l.surveys.forget(l.layout.RowOf(&in.Dst), int(in.Dst.Dwords))
	}
	return true
}

// storeTemp has the stretch leave a value in a temporary row.
func (l *lowerer) storeTemp(index int, v vec) ir.Row {
	loop := &l.stretch.loop
	loop.Stores = append(loop.Stores, ir.RowStore{Row: l.tempRow(index), Value: v.value})
	return l.tempRow(index)
}

// mover chooses how to lower the instruction. It returns nil if there is no way.
func (t *transfer) mover() func() {
	in := t.in
	for _, o := range [...]*isa.Operand{&in.Src[isa.SrcBase], &in.Src[isa.SrcOffset]} {
		if o.Kind == isa.Special {
			return nil
		}
		if o.Kind == isa.SGPR {
			t.settle(o.Reg, o.Dwords)
		}
	}
	switch {
	case in.Op == isa.Atomic, in.commits:
		return t.atomically()
	case t.mem.Space == isa.LDS:
		return t.moveLDS
	case t.mem.Space == isa.Flat && t.stack:
		return t.moveFlat
	case t.mem.Space == isa.Global && isVector(&in.Src[isa.SrcAddr]), t.mem.Space == isa.Flat:
		return t.moveGlobal
	case t.mem.Space == isa.Scratch:
		return t.moveScratch
	case t.mem.Space == isa.Buffer && !t.mem.Indexed:
		return t.moveBuffer
	}
	return nil
}

// begin emits the stretch, and skips the instruction if no lane is active.
func (t *transfer) begin() {
	t.flush()
	if !t.lockstep.on {
		t.out.JumpIf(t.mask(isa.EXEC).Zero(), t.done)
	}
}

// surveyAddresses surveys the instruction's vector address.
func (t *transfer) surveyAddresses(signed bool) int {
	if t.isRamp {
		return 0 // nothing looks at it
	}
	o := &t.in.Src[isa.SrcAddr]
	row := t.layout.RowOf(o)
	oneByOne := t.in.Op == isa.Atomic || t.in.commits
	return t.survey(ir.Addresses{Low: t.rowAt(row), Wide: o.Dwords == 2, Signed: signed, Listed: oneByOne}, row)
}

func (t *transfer) move(survey int, data ir.Row, element ir.Element, displacement int32) {
	if t.isUniform {
		t.loadLeads(data, displacement)
		return
	}
	m := ir.Move{Survey: survey, Data: data, Element: element, Displacement: displacement, Shared: t.mem.Space != isa.LDS}
	if t.isRamp {
		m.Lines = t.linesOf(t.ramp)
	}
	if t.in.Op != isa.Load {
		t.out.Store(m)
		return
	}
	for i := range int(t.in.Dst.Dwords) {
		m.Merge = m.Merge || !t.lockstep.on && data.Base == ir.Rows && t.liveAfter().inactive.Has(t.layout.RowOf(&t.in.Dst)+i)
	}
	t.out.Load(m)
}

func (t *transfer) moveGlobal() {
	survey := t.locateGlobal(true)
	t.prefetch(survey)
	t.move(survey, t.data, t.element, 0)
	t.mark(survey)
}

// locateGlobal points Host at the anchor of the instruction's addresses, which for a flat one may be in LDS.
func (t *transfer) locateGlobal(orLDS bool) int {
	t.begin()
	base, _ := t.scalarAddress(&t.in.Src[isa.SrcBase])
	base = base.Add(ir.Int(t.mem.Offset))
	survey, ready := t.surveyAddresses(false), t.out.NewLabel()
	anchor, lowest, span := t.reach(survey)
	a := access{
		lowest: base.Add(lowest), extent: span.Add(ir.Int(t.mem.Bytes)), anchor: base.Add(anchor),
		writes: t.in.Op != isa.Load, done: t.done,
	}
	if anchor == lowest {
		a.anchor = nil
	}
	if anchor := base.Add(anchor); t.mem.Space == isa.Flat && orLDS {
		isMarked := t.marks && t.in.Op == isa.Store // now, for a cold path is lowered after the last instruction
		a.elsewhere = func() {
			aperture, notLDS := ir.Frame.Field(ldsApertureOffset, 8), t.out.NewLabel()
			t.out.JumpIf(lowest.Sub(aperture).Shr(ir.Int(32)), notLDS)
			t.checkRange(a.lowest.Sub(aperture), a.extent, ldsSize(), notLDS)
			t.out.Assign(ir.Host.Expr().Set(anchor.Sub(aperture).Add(ldsData())))
			if isMarked {
				t.closeWindow()
			}
			t.out.Jump(ready)
			t.out.Bind(notLDS)
		}
	}
	t.window = t.translate(a)
	t.out.Bind(ready)
	return survey
}
