package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

const tileVectors = 8

// Multiply implements [lir.Emitter].
func (e *emitter) Multiply(key string, describe func() *lir.Product) {
	e.call(e.entryOf(routineKey{product: key}, func(e *emitter) { e.emitProduct(describe()) }))
}

// emitProduct works on tiles of eight vectors of sums, which keeps two multiply-add units busy.
func (e *emitter) emitProduct(p *lir.Product) {
	const vSums, vB, vA reg = 0, 8, 10
	w := e.width()
	lanes := int(w / 4)
	broadcast, multiplyAdd, vectors, columns := &vpbroadcastd, &vfmadd231ps, min(2, p.Columns/lanes), min(2*lanes, p.Columns)
	if p.Wide {
		broadcast, multiplyAdd, vectors, columns = &vpbroadcastq, &vfmadd231pd, 2, lanes
	}
	tileRows := tileVectors / vectors
	vector := func(c lir.Cell, i int) operand { return frameReg.at(p.VectorOffset(c, i, int32(w), e.rowBytes())) }
	for row := 0; row < p.Rows; row += tileRows {
		for column := 0; column < p.Columns; column += columns {
			moveSums := func(in *instruction) {
				for i := range tileVectors {
					e.op2(in, w, vSums+reg(i), vector(p.Sum(row+i/vectors, column), i%vectors))
				}
			}
			if !p.Fresh {
				moveSums(&vmovdqu)
			}
			for k := range p.Depth {
				for j := range vectors {
					e.op2(&vmovdqu, w, vB+reg(j), vector(p.B(row, k, column), j))
				}
				for i := range tileVectors {
					if i%vectors == 0 {
						e.op2(broadcast, w, vA, frameReg.at(p.ElementOffset(p.A(row+i/vectors, k), e.rowBytes())))
					}
					in := multiplyAdd
					if p.Fresh && k == 0 {
						in = &vmulps
					}
					e.op3(in, w, vSums+reg(i), vA, (vB + reg(i%vectors)).direct())
				}
			}
			moveSums(&vmovdquStore)
		}
	}
	e.ret()
}
