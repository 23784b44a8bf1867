package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// The vector registers of a move: a slice of up to four rows, and room to transpose it.
const (
	vData  reg = 4
	vWork  reg = 8
	vMerge reg = 12
)

func rowsOf(element lir.Element) int32 { return max(int32(element.Bytes)/4, 1) }

// loadStrides are those at which a load needs no address but each slice's first.
// The commonest come first.
func loadStrides(element lir.Element) []int32 {
	switch bytes := int32(element.Bytes); bytes {
	case 1:
		return []int32{1, 0, 4, 2, 3, -1}
	case 2:
		return []int32{2, 0, 4, -2}
	case 4:
		return []int32{4, 0, 8, 2, 1, -4}
	default:
		return []int32{bytes, 0, 4}
	}
}

// emitLoad leaves inactive lanes as they were, if it is merging.
func (e *emitter) emitLoad(element lir.Element, merging bool) {
	if merging {
		partial := e.NewLabel()
		e.unlessFull(partial)
		e.emitLoad(element, false)
		e.Bind(partial)
		e.loadActiveSlices(element, e.NewLabel(), true)
		return
	}
	listed, scattered := e.NewLabel(), e.NewLabel()
	e.ifListed(listed)
	e.byStride(loadStrides(element), func(stride int32) { e.loadLine(element, e.wholeWave(stride)) })
	e.listOffsets()
	e.loadExec(activeLanes)
	e.Jump(scattered)

	e.Bind(listed)
	partial := e.NewLabel()
	e.unlessFull(partial)
	e.byStride(loadStrides(element)[:2], func(stride int32) {
		e.everySlice(func(at int32) {
			e.fetch(element, e.laneAddress(at), stride)
			e.deliver(element, at, false)
		})
	})
	e.Bind(partial)
	e.loadActiveSlices(element, scattered, false)
}

func (e *emitter) loadLine(element lir.Element, from line) {
	from.each(ymm, func(at int32, memory operand) {
		if from.stride != 0 || at == 0 {
			e.fetch(element, memory, from.stride)
		}
		e.deliver(element, at, false)
	})
}

func (e *emitter) loadActiveSlices(element lir.Element, scattered lir.Label, merging bool) {
	eachSlice := func(fetch func()) {
		e.activeSlices(func() {
			fetch()
			e.deliver(element, 0, merging)
		}, dataReg, rangeReg)
	}
	e.arithImmediate(aluCmp, 4, rangeReg.at(strideField), noStride)
	e.jumpIf(ifEqual, scattered)
	e.byStride(loadStrides(element), func(stride int32) {
		eachSlice(func() { e.fetch(element, e.laneAddress(0), stride) })
	})
	e.Bind(scattered)
	eachSlice(func() { e.gather(element, func(lane int32) operand { return e.laneAddress(4 * lane) }) })
	e.ret()
}

func (e *emitter) deliver(element lir.Element, at int32, merging bool) {
	narrow := avx2{&e.assembler}
	if merging {
		narrow.beginMerging(activeLanes, vMerge)
	}
	for row := range rowsOf(element) {
		if dst := dataReg.at(at + row*e.rowBytes()); !merging {
			e.op2(&vmovdquStore, ymm, vData+reg(row), dst)
		} else {
			narrow.merge(dst, vData+reg(row), vMerge)
		}
	}
}

// widening gives the instruction that makes lanes of eight packed elements.
func widening(element lir.Element) *instruction {
	switch {
	case element.Bytes >= 4:
		return &vmovdqu
	case element.Bytes == 2 && element.Signed:
		return &vpmovsxwd
	case element.Bytes == 2:
		return &vpmovzxwd
	case element.Signed:
		return &vpmovsxbd
	default:
		return &vpmovzxbd
	}
}

// fetch loads a slice whose lanes are a stride apart. Like every move, it takes a lane's element in one host
// instruction, so that another thread cannot tear it.
func (e *emitter) fetch(element lir.Element, from operand, stride int32) {
	switch {
	case stride == 0 && element.Bytes < 4:
		e.op2([...]*instruction{1: &vpbroadcastb, 2: &vpbroadcastw}[element.Bytes], xmm, vData, from)
		e.op2(widening(element), ymm, vData, vData.direct())
	case stride == 0:
		e.broadcast(element, ymm, vData, from)
	case stride == int32(element.Bytes) && element.Bytes <= 4:
		e.op2(widening(element), ymm, vData, from)
	case stride == 4 && element.Bytes == 8:
		e.fetchOverlapping(vData, from)
	case stride <= 4 && element.Bytes <= 4:
		e.fetchNear(element, from, stride)
	case stride == 8 && element.Bytes == 4: // every other dword, without reading past the last
		for i, start := range [...]int32{0, 12} {
			e.op2(&vmovdqu, xmm, vWork+reg(i), from.plus(start))
			e.op3(&vinserti128, ymm, vWork+reg(i), vWork+reg(i), from.plus(32+start), 1)
		}
		e.op3(&vshufps, ymm, vData, vWork, (vWork + 1).direct(), pickEven&0x0f|pickOdd&0xf0)
	case stride == 8 && element.Bytes == 8:
		for half := range int32(2) {
			e.op2(&vmovdqu, xmm, vWork+reg(half), from.plus(16*half))
			e.op3(&vinserti128, ymm, vWork+reg(half), vWork+reg(half), from.plus(32+16*half), 1)
		}
		e.unzip()
	default:
		e.gather(element, func(lane int32) operand { return from.plus(lane * stride) })
	}
}

// broadcast gives every lane the same element of whole dwords.
func (e *emitter) broadcast(element lir.Element, w width, dst reg, from operand) {
	if element.Bytes == 4 {
		e.op2(&vpbroadcastd, w, dst, from)
		return
	}
	e.op2([...]*instruction{8: &vpbroadcastq, 16: &vmovdqu}[element.Bytes], xmm, vWork, from)
	for row := range rowsOf(element) {
		e.op2(&vpshufd, xmm, vWork+1, vWork.direct(), byte(row))
		e.op2(&vpbroadcastd, w, dst+reg(row), (vWork + 1).direct())
	}
}

// fetchOverlapping makes two rows of pairs that are a dword apart. One load serves the even lanes, and one the odd.
func (e *emitter) fetchOverlapping(dst reg, from operand) {
	const oddLanes = 0xaa
	even, odd := vWork, vWork+1
	e.op2(&vmovdqu, ymm, even, from)
	e.op2(&vmovdqu, ymm, odd, from.plus(4))
	e.shiftLanes(&vpsllq, ymm, dst, odd, 32)
	e.op3(&vpblendd, ymm, dst, even, dst.direct(), oddLanes)
	e.shiftLanes(&vpsrlq, ymm, dst+1, even, 32)
	e.op3(&vpblendd, ymm, dst+1, dst+1, odd.direct(), oddLanes)
}

// fetchNear shuffles each half of a slice out of 8 or 16 bytes, which lie between the slice's first byte and its last.
func (e *emitter) fetchNear(element lir.Element, from operand, stride int32) {
	bytes := int32(element.Bytes)
	first, end := min(7*stride, 0), max(7*stride, 0)+bytes
	window, load := int32(16), &vmovdqu
	if end-first < window {
		window, load = 8, &vpbroadcastq
	}
	var starts [2]int32
	for half := range int32(2) {
		starts[half] = min(4*half*stride, (4*half+3)*stride, end-window)
		e.op2(load, xmm, vData+reg(half), from.plus(starts[half]))
	}
	e.op3(&vinserti128, ymm, vData, vData, (vData + 1).direct(), 1)
	e.extract(element, ymm, vData, func(lane int32) int32 { return lane*stride - starts[lane/4] })
}

// extract gives each lane the element that starts at a place in the 16 bytes around it.
func (e *emitter) extract(element lir.Element, w width, v reg, start func(lane int32) int32) {
	// The element goes to the top of its lane, from where a shift extends it.
	unused := 32 - 8*element.Bytes
	e.op3(&vpshufb, w, v, v, e.constant(int(w), func(lane int) uint32 {
		return (uint32(start(int32(lane)))*0x01010101 + 0x03020100) << unused
	}))
	if extend := &vpsrld; unused > 0 {
		if element.Signed {
			extend = &vpsrad
		}
		e.shiftLanes(extend, w, v, v, unused)
	}
}

// gather avoids vpgatherdd, which is no faster on AMD's cores and far slower on some of Intel's.
func (e *emitter) gather(element lir.Element, lane func(int32) operand) {
	switch element.Bytes {
	case 1, 2:
		e.zero(vData)
		for i := range int32(sliceLanes) {
			e.op3([...]*instruction{1: &vpinsrb, 2: &vpinsrw}[element.Bytes], xmm, vData, vData, lane(i), byte(i))
		}
		e.op2(widening(element), ymm, vData, vData.direct())
	case 4:
		e.op2(&vpbroadcastd, ymm, vData, lane(0))
		for i := int32(1); i < sliceLanes; i++ {
			e.op2(&vpbroadcastd, ymm, spare0, lane(i))
			e.op3(&vpblendd, ymm, vData, vData, spare0.direct(), 1<<i)
		}
	case 8:
		for half := range int32(2) {
			e.op2(&vpbroadcastq, ymm, vWork+reg(half), lane(2*half))
			for i := int32(1); i < 4; i++ {
				e.op2(&vpbroadcastq, ymm, spare0, lane(i/2*4+i%2+2*half))
				e.op3(&vpblendd, ymm, vWork+reg(half), vWork+reg(half), spare0.direct(), 3<<(2*i))
			}
		}
		e.unzip()
	default:
		// Downwards, as stores go up: RCCL's LL128 protocol takes a flag in the last of four lanes to vouch for all of them.
		for i := int32(3); i >= 0; i-- {
			e.op2(&vmovdqu, xmm, vData+reg(i), lane(i))
			e.op3(&vinserti128, ymm, vData+reg(i), vData+reg(i), lane(i+4), 1)
		}
		e.transpose()
	}
}

// unzip makes two rows of the 64-bit elements in the work registers: lanes 0, 1, 4 and 5, then the rest.
func (e *emitter) unzip() {
	e.op3(&vshufps, ymm, vData, vWork, (vWork + 1).direct(), pickEven)
	e.op3(&vshufps, ymm, vData+1, vWork, (vWork + 1).direct(), pickOdd)
}

// transpose exchanges rows and lanes within each half of the four data registers.
func (e *emitter) transpose() {
	for pair := reg(0); pair < 4; pair += 2 {
		e.op3(&vpunpckldq, ymm, vWork+pair, vData+pair, (vData + pair + 1).direct())
		e.op3(&vpunpckhdq, ymm, vWork+pair+1, vData+pair, (vData + pair + 1).direct())
	}
	for half := range reg(2) {
		e.op3(&vpunpcklqdq, ymm, vData+2*half, vWork+half, (vWork + half + 2).direct())
		e.op3(&vpunpckhqdq, ymm, vData+2*half+1, vWork+half, (vWork + half + 2).direct())
	}
}
