package front

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/matrix"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// The most items that a lane holds of A or B, and of C. Each takes two temporary rows.
const (
	maxFactors = 16
	maxSums    = ssa.NumTempRows/2 - 2*maxFactors
)

var elementBits = map[isa.Element]int{
	isa.ElemF64: 64, isa.ElemF32: 32, isa.ElemI32: 32, isa.ElemF16: 16, isa.ElemBF16: 16, isa.ElemI8: 8,
}

// A product is a matrix instruction being lifted. Its operands are widened into temporary rows, multiplied
// there, and narrowed again.
type product struct {
	lanewise
	isWide, isNarrow bool // the factors are f64; or have under 32 bits, and then C is added last
}

func (l *lifter) liftMatrix() bool {
	width := elementBits[l.in.Matrix.A]
	p := &product{lanewise{lifter: l, inst: l.in.Inst}, width == 64, width < 32}
	if !p.isPlain() {
		return false
	}
	l.Emit(ssa.FallBackIf, 0, l.exec().Apply(ssa.SNotEqual, l.Int(l.AllLanes())).Value)
	for source := range 3 {
		for item := 0; item < p.items(source) && (source < 2 || !p.isNarrow); item++ {
			for half, v := range p.widened(source, item) {
				l.setRow(tempOf(source, item)+ssa.Row(half), v.vec)
			}
		}
	}
	name := fmt.Sprint(p.inst.Op, p.inst.Matrix, p.items(0))
	l.Products = append(l.Products, ssa.Product{Name: name, Wide: p.isWide, Fresh: p.isNarrow, Shape: p.shape})
	l.Emit(ssa.Multiply, uint64(len(l.Products)-1))
	p.narrow()
	l.Emit(ssa.Resume, 0)
	return true
}

func (p *product) element(source int) isa.Element {
	m := &p.inst.Matrix
	return [...]isa.Element{m.A, m.B, m.C}[source]
}

func (p *product) items(source int) int {
	o := &p.inst.Src[source]
	if source == 2 {
		o = &p.inst.Dst
	}
	return 32 * int(o.Dwords) / elementBits[p.element(source)]
}

func tempOf(source, item int) ssa.Row { return ssa.FirstTempRow + ssa.Row(2*(source*maxFactors+item)) }

func (p *product) isPlain() bool {
	in, m := &p.inst, &p.inst.Matrix
	for i := range 3 {
		if o := &in.Src[i]; o.Abs || o.Neg || o.NegHi || !isVector(o) && (i < 2 || o.Kind != isa.Const || o.Value != 0) {
			return false
		}
	}
	return elementBits[m.A] != 0 && m.A == m.B && elementBits[m.C] >= 32 && m.N >= 16 && !m.Scaled && !in.Clamp &&
		p.in.mode&wave.FP16Overflow == 0 && p.items(0) <= maxFactors && p.items(2) <= maxSums
}

// flushes reports whether a source, or for C also the result, loses its denormals.
func (p *product) flushes(source int) bool {
	gen := p.gen()
	switch p.inst.Matrix.A {
	case isa.ElemF32:
		return !p.keeps(isa.F32, wave.KeepInputs) && (source < 2 || gen <= isa.CDNA2)
	case isa.ElemF16, isa.ElemBF16:
		return gen == isa.CDNA2
	default:
		return false
	}
}

func (p *product) part(source, index int) vec {
	if p.inst.Src[source].Kind == isa.Const {
		return p.constant(0)
	}
	return p.dword(source, index)
}

// widened is one item of a source, as the vectors of the product's type.
func (p *product) widened(source, item int) []float {
	e := p.element(source)
	width := elementBits[e]
	v, smallest := p.part(source, item*width/32), 0x1p-126
	switch e {
	case isa.ElemF64:
		halves := wide{v, p.part(source, 2*item+1)}.zip()
		return []float{double(halves[0]), double(halves[1])}
	case isa.ElemI8:
		v = v.field(uint(item%4*8), 8, p.inst.Src[source].Sext).toFloat().vec
	case isa.ElemF16:
		v = v.field(uint(item%2*16), 16, false).unary(ssa.HalfToFloat)
		smallest = 0x1p-14
	case isa.ElemBF16:
		v = v.shr(uint32(item % 2 * 16)).shl(16)
	default:
	}
	f := single(v)
	if p.flushes(source) {
		f = f.flushed(smallest)
	}
	return []float{f}
}

func (p *product) shape() *ssa.ProductShape {
	m := &p.inst.Matrix
	places, depth := matrix.PlacesOf(&p.inst, p.gen(), p.Lanes), int(m.K)
	cell := func(source int, at matrix.Place) ssa.Cell {
		return ssa.Cell{Row: tempOf(source, at.Item), Lane: at.Lane}
	}
	return &ssa.ProductShape{
		Rows: len(places.Outputs), Columns: int(m.N), Depth: depth,
		A: func(row, k int) ssa.Cell { return cell(0, places.Inputs[0][row*depth+k]) },
		B: func(row, k, column int) ssa.Cell {
			return cell(1, places.Inputs[1][(row/int(m.M)*int(m.N)+column)*depth+k])
		},
		Sum: func(row, column int) ssa.Cell {
			return cell(2, matrix.Place{Item: places.Outputs[row].Item, Lane: places.Outputs[row].Lane + column})
		},
	}
}

func (p *product) narrow() {
	canonical := func(f float) vec { return f.where(f.isNaN(), f.defaultNaN()).vec }
	var results []vec
	for item := range p.items(2) {
		half := func(i ssa.Row) vec { return p.row(tempOf(2, item) + i) }
		sum := single(half(0))
		switch e := p.element(2); {
		case e == isa.ElemF64:
			w := zipped{canonical(double(half(0))), canonical(double(half(1)))}.unzip()
			results = append(results, w.low, w.high)
			continue
		case e == isa.ElemI32:
			results = append(results, sum.unary(ssa.TruncateFloat).add(p.part(2, item)))
			continue
		case p.isNarrow:
			sum = sum.plus(p.widened(2, item)[0])
		}
		if p.flushes(2) {
			sum = sum.flushed(0x1p-126)
		}
		results = append(results, canonical(sum))
	}
	for i, v := range results {
		p.setRow(p.rowOf(&p.inst.Dst)+ssa.Row(i), v)
	}
}
