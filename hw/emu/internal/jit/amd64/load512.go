package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

func (m mover512) emitLoad(element lir.Element, merging bool) {
	partial, listed, someListed, scattered := m.NewLabel(), m.NewLabel(), m.NewLabel(), m.NewLabel()
	strides := loadStrides(element)
	bySlice := func(at, stride int32) {
		m.joinSlices(element, func(lane int32) { m.emitter.fetch(element, m.laneAddress(at+4*lane), stride) })
	}
	eachVector := func(fetch func()) {
		m.activeVectors(func() {
			fetch()
			if merging {
				m.op2(&kmovwFromGPR, xmm, kActive, activeLanes.direct())
			}
			m.deliver(element, 0, kActive, merging)
		})
	}

	m.unlessFull(partial)
	m.ifListed(listed)
	m.byStride(strides, func(stride int32) { m.loadLine(element, m.wholeWave(stride)) })
	m.listOffsets(true)
	m.Jump(scattered)

	m.Bind(listed)
	m.byStride(strides[:2], func(stride int32) {
		m.everyVector(func(_ reg, at int32) {
			bySlice(at, stride)
			m.deliver(element, at, 0, false)
		})
	})

	m.Bind(partial)
	m.ifListed(someListed)
	m.loadMasks()
	m.loadPartialLinear(element, merging)
	m.listOffsets(false)
	m.Jump(scattered)

	m.Bind(someListed)
	m.arithImmediate(aluCmp, 4, rangeReg.at(strideField), noStride)
	m.jumpIf(ifEqual, scattered)
	m.byStride(strides, func(stride int32) { eachVector(func() { bySlice(0, stride) }) })
	m.Bind(scattered)
	eachVector(func() {
		m.joinSlices(element, func(first int32) {
			m.gather(element, func(lane int32) operand { return m.laneAddress(4 * (first + lane)) })
		})
	})
	m.ret()
}

// activeVectors loops over the vectors that have an active lane, moving dataReg and rangeReg along.
func (m mover512) activeVectors(body func()) {
	top, next := m.here(), m.NewLabel()
	m.skipIfIdle(zmm, next)
	body()
	m.Bind(next)
	m.add(dataReg, int32(zmm))
	m.add(rangeReg, int32(zmm))
	m.shift(shiftRight, activeLanes, vectorLanes)
	m.jumpIf(ifNotEqual, top)
}

// laneZero is where a partial linear wave's first lane would point.
func (m mover512) laneZero() operand { return m.laneAddress(originField) }

// loadPartialLinear ends the routine for the strides at which a masked load reaches only the active lanes' memory.
func (m mover512) loadPartialLinear(element lir.Element, merging bool) {
	bytes := int32(element.Bytes)
	strides := []int32{bytes, 0}
	if bytes > 8 {
		strides = []int32{0}
	}
	from := m.laneZero()
	m.byStride(strides, func(stride int32) {
		m.everyVector(func(v reg, at int32) {
			switch from := from.plus(at / 4 * stride); stride {
			case 0:
				m.fetch(element, from, 0)
			case 8:
				for half := range int32(2) {
					m.op2(&kmovbLoad, xmm, kSpare, m.execOf(at).plus(half))
					m.masked(&vmovdqu64, kSpare|zeroing, vWork+reg(half), 0, from.plus(half*int32(zmm)))
				}
				m.pick(element, vKept, func(lane int32) int32 { return 2 * lane })
			default:
				m.masked(widening(element), activeOnly(v, false), vKept, 0, from)
			}
			m.deliver(element, at, maskOf(v, false), merging)
		})
	})
}

func (m mover512) loadLine(element lir.Element, from line) {
	from.each(zmm, func(at int32, memory operand) {
		if from.stride != 0 || at == 0 {
			m.fetch(element, memory, from.stride)
		}
		m.deliver(element, at, 0, false)
	})
}

// deliver stores a vector of each row from vKept.
func (m mover512) deliver(element lir.Element, at int32, active reg, merging bool) {
	for row := range rowsOf(element) {
		if dst := dataReg.at(at + row*m.rowBytes()); merging {
			avx512{&m.assembler}.mergeUnder(active, dst, vKept+reg(row))
		} else {
			m.op2(&vmovdquStore, zmm, vKept+reg(row), dst)
		}
	}
}

// joinSlices makes a vector of two slices, each of which fetch leaves in vData.
func (m mover512) joinSlices(element lir.Element, fetch func(firstLane int32)) {
	fetch(0)
	for row := range reg(rowsOf(element)) {
		m.op2(&vmovdqu, zmm, vKept+row, (vData + row).direct())
	}
	fetch(sliceLanes)
	for row := range reg(rowsOf(element)) {
		m.op3(&vinserti64x4, zmm, vKept+row, vKept+row, (vData + row).direct(), 1)
	}
}

// fetch loads a vector whose lanes are a stride apart.
func (m mover512) fetch(element lir.Element, from operand, stride int32) {
	bytes := int32(element.Bytes)
	inDwords := bytes >= 4 && stride%4 == 0
	fits := func(lanes int32) bool { return coverOf(element, stride, lanes).isWhole(lanes) }
	switch {
	case stride == 0 && bytes < 4:
		m.load(r10, from, element.Bytes, element.Signed)
		m.op2(&vpbroadcastdFromGPR, zmm, vKept, r10.direct())
	case stride == 0:
		m.broadcast(element, zmm, vKept, from)
	case stride == bytes && bytes <= 4:
		m.op2(widening(element), zmm, vKept, from)
	case stride > 0 && stride <= 4 && bytes <= 4:
		m.fetchNear(element, from, stride)
	case inDwords && fits(vectorLanes):
		m.fetchDwords(element, vKept, from, stride, vectorLanes)
	case inDwords && fits(sliceLanes):
		m.joinSlices(element, func(lane int32) { m.fetchDwords(element, vData, from.plus(lane*stride), stride, sliceLanes) })
	default:
		m.joinSlices(element, func(lane int32) { m.emitter.fetch(element, from.plus(lane*stride), stride) })
	}
}

// fetchDwords picks lanes out of the first and the last 64 bytes that they cover, which must be all.
func (m mover512) fetchDwords(element lir.Element, dst reg, from operand, stride, lanes int32) {
	c := coverOf(element, stride, lanes)
	m.op2(&vmovdqu, zmm, vWork, from.plus(c.first))
	m.op2(&vmovdqu, zmm, vWork+1, from.plus(c.last))
	for row := range rowsOf(element) {
		m.pick(lir.Element{Bytes: 4}, dst+reg(row), func(lane int32) int32 { return c.dword(lane%lanes, row) })
	}
}

// A cover is two vectors of memory that between them hold the elements of some lanes.
type cover struct {
	first, last   int32 // where the vectors start
	stride, bytes int32
}

func coverOf(element lir.Element, stride, lanes int32) cover {
	bytes, farthest := int32(element.Bytes), (lanes-1)*stride
	return cover{first: min(farthest, 0), last: max(farthest, 0) + bytes - int32(zmm), stride: stride, bytes: bytes}
}

// dword finds one of a lane's dwords among the 32 of the cover. All of a lane's come from the same vector.
func (c cover) dword(lane, row int32) int32 {
	start := lane * c.stride
	if start+c.bytes <= c.first+int32(zmm) {
		return (start-c.first)/4 + row
	}
	return vectorLanes + (start-c.last)/4 + row
}

// isWhole reports whether each lane's element lies within one of the vectors.
func (c cover) isWhole(lanes int32) bool {
	for lane := range lanes {
		if start := lane * c.stride; start+c.bytes > c.first+int32(zmm) && start < c.last {
			return false
		}
	}
	return true
}

// pick makes rows of the dwords in the first two work registers. Each lane's element starts at the one given.
func (m mover512) pick(element lir.Element, dst reg, dword func(lane int32) int32) {
	for row := range rowsOf(element) {
		m.op2(&vmovdqu, zmm, dst+reg(row), m.lanes(func(lane int32) int32 { return dword(lane) + row }))
		m.op3(&vpermi2d, zmm, dst+reg(row), vWork, (vWork + 1).direct())
	}
}

// fetchNear gives every four lanes the dwords that hold their elements, and then shuffles the bytes of those.
func (m mover512) fetchNear(element lir.Element, from operand, stride int32) {
	m.setMask(1<<(15*stride+int32(element.Bytes)) - 1)
	m.masked(&vmovdqu8, kSpare|zeroing, vKept, 0, from)
	if stride < 4 {
		m.op2(&vmovdqu, zmm, spare0, m.lanes(func(i int32) int32 { return i/4*stride + i%4 }))
		m.op3(&vpermd, zmm, vKept, spare0, vKept.direct())
	}
	m.extract(element, zmm, vKept, func(lane int32) int32 { return lane % 4 * stride })
}

// setMask gives kSpare 64 bits.
func (m mover512) setMask(bits uint64) {
	m.op2(&kmovqLoad, xmm, kSpare, m.constant(8, func(i int) uint32 { return uint32(bits >> (32 * i)) }))
}
