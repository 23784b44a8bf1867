package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

func (e *emitter) emitStore(element lir.Element) {
	listed, scattered := e.NewLabel(), e.NewLabel()
	e.ifListed(listed)
	e.byStride([]int32{int32(element.Bytes)}, func(stride int32) { e.storeLine(element, e.wholeWave(stride)) })
	e.listOffsets()
	e.loadExec(activeLanes)
	e.Jump(scattered)

	e.Bind(listed)
	e.storeListed(element, scattered)
}

// storeListed ends the routine. Code that has loaded activeLanes for a full wave may join it at scattered.
func (e *emitter) storeListed(element lir.Element, scattered lir.Label) {
	partial := e.NewLabel()
	e.unlessWholeSlices(partial)
	e.byStride([]int32{int32(element.Bytes)}, func(stride int32) {
		e.activeSlices(func() { e.put(element, 0, e.laneAddress(0), stride) }, dataReg, rangeReg)
	})
	e.Bind(scattered)
	e.activeSlices(func() {
		e.scatter(element, 0, func(lane int32) operand { return e.laneAddress(4 * lane) })
	}, dataReg, rangeReg)
	e.ret()

	e.Bind(partial)
	e.storeLanes(element, func() { e.load(rax, rangeReg.indexed(rcx, 4, 0), 4, true) })
}

// storeLanes ends the routine by storing each active lane, whose number offset takes from rcx to an offset in rax.
func (e *emitter) storeLanes(element lir.Element, offset func()) {
	e.activeLaneLoop(func() {
		offset()
		to := baseReg.indexed(rax, 1, 0)
		dword := func(row int32) operand { return dataReg.indexed(rcx, 4, row*e.rowBytes()) }
		if element.Bytes <= 4 {
			e.load(r10, dword(0), 4, false)
			e.store(to, r10, element.Bytes)
			return
		}
		e.op2(&vmovd, xmm, vData, dword(0))
		for row := int32(1); row < rowsOf(element); row++ {
			e.op2(&vpbroadcastd, xmm, vWork, dword(row))
			e.op3(&vpblendd, xmm, vData, vData, vWork.direct(), 1<<row)
		}
		e.putWide(element, vData, to)
	})
	e.ret()
}

func (e *emitter) storeLine(element lir.Element, to line) {
	to.each(ymm, func(at int32, memory operand) { e.put(element, at, memory, to.stride) })
}

// unlessWholeSlices loads activeLanes, and jumps if some slice has lanes both on and off.
func (e *emitter) unlessWholeSlices(target lir.Label) {
	e.loadExec(activeLanes)
	e.move(rax, activeLanes)
	e.shift(shiftRight, rax, 1)
	e.arith(aluXor, rax, activeLanes.direct())
	e.moveImmediate(rcx, 0x7f7f7f7f_7f7f7f7f)
	e.arith(aluAnd, rax, rcx.direct())
	e.jumpIf(ifNotEqual, target)
}

// put stores a full slice whose lanes are a stride apart.
func (e *emitter) put(element lir.Element, at int32, to operand, stride int32) {
	if element.Bytes > 8 || stride != int32(element.Bytes) {
		e.scatter(element, at, func(lane int32) operand { return to.plus(lane * stride) })
		return
	}
	e.op2(&vmovdqu, ymm, vData, dataReg.at(at))
	switch element.Bytes {
	case 8:
		for half, zip := range [...]*instruction{&vpunpckldq, &vpunpckhdq} {
			e.op3(zip, ymm, vWork, vData, dataReg.at(at+e.rowBytes()))
			e.op2(&vmovdquStore, xmm, vWork, to.plus(int32(16*half)))
			e.op2(&vextracti128, ymm, vWork, to.plus(int32(32+16*half)), 1)
		}
	case 4:
		e.op2(&vmovdquStore, ymm, vData, to)
	default:
		e.putNarrow(element, to)
	}
}

func (e *emitter) putNarrow(element lir.Element, to operand) {
	// Pack each half's elements at its start, then put the halves side by side.
	order, zip, put := [2]uint32{0x0c080400}, &vpunpckldq, &vmovqStore
	if element.Bytes == 2 {
		order, zip, put = [2]uint32{0x05040100, 0x0d0c0908}, &vpunpcklqdq, &vmovdquStore
	}
	e.op3(&vpshufb, ymm, vData, vData, e.constant(32, func(i int) uint32 { return order[i%2] }))
	e.op2(&vextracti128, ymm, vData, spare0.direct(), 1)
	e.op3(zip, xmm, vData, vData, spare0.direct())
	e.op2(put, xmm, vData, to)
}

// scatter stores a full slice, lane by lane.
func (e *emitter) scatter(element lir.Element, at int32, lane func(int32) operand) {
	if element.Bytes <= 4 {
		for i := range int32(sliceLanes) {
			e.load(r10, dataReg.at(at+4*i), 4, false)
			e.store(lane(i), r10, element.Bytes)
		}
		return
	}
	for row := range rowsOf(element) {
		e.op2(&vmovdqu, ymm, vData+reg(row), dataReg.at(at+row*e.rowBytes()))
	}
	e.transpose()
	for i := range int32(sliceLanes) {
		v, to := vData+reg(i%4), lane(i)
		if i >= 4 {
			e.op2(&vextracti128, ymm, v, v.direct(), 1)
		}
		e.putWide(element, v, to)
	}
}

// putWide stores one lane's element of 8 bytes or more, from the low end of a register.
func (e *emitter) putWide(element lir.Element, v reg, to operand) {
	if element.Bytes == 16 {
		e.op2(&vmovdquStore, xmm, v, to)
		return
	}
	e.op2(&vmovqStore, xmm, v, to)
	if element.Bytes == 12 {
		e.op2(&vpextrd, xmm, v, to.plus(8), 2)
	}
}
