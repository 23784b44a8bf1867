package arm64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// A tile has enough sums to keep four multiply-add units busy.
const (
	tileRows       = 8
	vectorsPerTile = 2 // in each row

	vSums   reg = 0
	vFactor reg = vSums + tileRows*vectorsPerTile // from A
	vColumn reg = vFactor + 1                     // and the next, from B
)

// Multiply implements [lir.Emitter]. It may give any NaN.
func (e *emitter) Multiply(key string, describe func() *lir.Product) {
	name := routineKey{name: key}
	var p *lir.Product
	if _, known := e.routines[name]; !known {
		p = describe() // now, for it may depend on the instruction at hand
	}
	e.callRoutine(name, func() { e.emitProduct(p) })
}

func (e *emitter) emitProduct(p *lir.Product) {
	// The rows lie too far into the frame for a load's offset.
	origin := p.A(0, 0).Row.Offset &^ 0xfff
	e.addImmediate(dataReg, frameReg, origin)
	columns := vectorsPerTile * vectorLanes
	if p.Wide {
		columns /= 2
	}
	for row := 0; row < p.Rows; row += tileRows {
		for column := 0; column < p.Columns; column += columns {
			e.multiplyTile(p, dataReg.at(-origin), row, column)
		}
	}
}

func (e *emitter) multiplyTile(p *lir.Product, frame address, row, column int) {
	f, loadElement := single, ldrS
	if p.Wide {
		f, loadElement = double, ldrD
	}
	vector := func(c lir.Cell, i int) address { return frame.plus(p.VectorOffset(c, i, vectorBytes, e.rowBytes())) }
	accessSums := func(op opcode) {
		for i := range tileRows * vectorsPerTile {
			e.access(op, vSums+reg(i), vector(p.Sum(row+i/vectorsPerTile, column), i%vectorsPerTile))
		}
	}
	if !p.Fresh {
		accessSums(ldrQ)
	}
	for k := range p.Depth {
		multiply := fmlaByFirst
		if p.Fresh && k == 0 {
			multiply = fmulByFirst
		}
		for j := range vectorsPerTile {
			e.access(ldrQ, vColumn+reg(j), vector(p.B(row, k, column), j))
		}
		for i := range tileRows {
			e.access(loadElement, vFactor, frame.plus(p.ElementOffset(p.A(row+i, k), e.rowBytes())))
			for j := range vectorsPerTile {
				e.op3(multiply|f.lanes, vSums+reg(i*vectorsPerTile+j), vColumn+reg(j), vFactor)
			}
		}
	}
	accessSums(strQ)
}
