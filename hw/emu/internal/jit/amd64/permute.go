package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// Permute implements [lir.Emitter]. dst and src must differ.
func (e *emitter) Permute(dst, src lir.Row, from []uint8) { e.mover.permute(dst, src, from) }

func (e *emitter) permute(dst, src lir.Row, from []uint8) {
	const result, part, order reg = 0, 1, 2
	for first := 0; first < len(from); first += sliceLanes {
		sources, into := from[first:][:sliceLanes], result
		e.op2(&vmovdqu, ymm, order, e.constant(32, func(i int) uint32 { return uint32(sources[i] % sliceLanes) }))
		for slice := range uint8(len(from) / sliceLanes) {
			var taken byte
			for i, lane := range sources {
				if lane/sliceLanes == slice {
					taken |= 1 << i
				}
			}
			if taken == 0 {
				continue
			}
			e.op3(&vpermd, ymm, into, order, rowAt(src).plus(int32(slice)*sliceBytes))
			if into == part {
				e.op3(&vpblendd, ymm, result, result, part.direct(), taken)
			}
			into = part
		}
		e.op2(&vmovdquStore, ymm, result, rowAt(dst).plus(int32(4*first)))
	}
}

// permute picks from 32 lanes at a time.
func (m mover512) permute(dst, src lir.Row, from []uint8) {
	const result, part, table reg = 0, 1, 2
	m.everyVector(func(_ reg, at int32) {
		sources, into := from[at/4:][:vectorLanes], result
		for half := range int32(len(from) / 32) {
			var taken uint64
			for i, lane := range sources {
				if int32(lane/32) == half {
					taken |= 1 << i
				}
			}
			if taken == 0 {
				continue
			}
			first := rowAt(src).plus(half * 2 * int32(zmm))
			m.op2(&vmovdqu, zmm, into, m.lanes(func(i int32) int32 { return int32(sources[i] % 32) }))
			m.op2(&vmovdqu, zmm, table, first)
			m.op3(&vpermi2d, zmm, into, table, first.plus(int32(zmm)))
			if into == part {
				m.setMask(taken)
				m.masked(&vmovdqu, kSpare, result, 0, part.direct())
			}
			into = part
		}
		m.op2(&vmovdquStore, zmm, result, rowAt(dst).plus(at))
	})
}
