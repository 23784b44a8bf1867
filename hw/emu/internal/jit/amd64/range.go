package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// The vector registers of a range.
const (
	vOffsets reg = firstAllocated + iota
	vActive      // in each lane's top bit
	vExec
	vAnchorLow
	vAnchorHigh
	vLeast
	vMost
	vExpected
	vStep
	vDiffers // non-zero once a lane is not as expected
	vZero
)

// maxStrideBits keeps a linear wave's offsets within 31 bits.
const maxStrideBits = 24

func (e *emitter) emitRange(of lir.Addresses) {
	partial, conclude := e.NewLabel(), e.NewLabel()
	e.unlessFull(partial)
	e.findAnchor(of, dataReg.at(0))
	if !of.Listed {
		e.tryLinear(of)
	}
	e.zero(vLeast, vMost, vDiffers)
	e.everySlice(func(at int32) { e.listSlice(of, at, false) })
	e.clear(rcx)
	e.findStride(conclude, true)
	e.Bind(conclude)
	e.findBounds(of)

	e.Bind(partial)
	e.general(opTzcnt, 8, rcx, activeLanes.direct(), 0)
	e.findAnchor(of, dataReg.indexed(rcx, 4, 0))
	e.zero(vLeast, vMost, vDiffers, vZero)
	for half := range e.rowBytes() / (4 * sliceBytes) {
		idle, bits := e.NewLabel(), waveReg.at(e.shape.ExecOffset+4*half)
		if e.shape.Lanes == 64 {
			e.arithImmediate(aluCmp, 4, bits, 0)
			e.jumpIf(ifEqual, idle)
		}
		e.op2(&vpbroadcastd, ymm, vExec, bits)
		for slice := range int32(4) {
			e.op3(&vpsllvd, ymm, vActive, vExec, e.constant(32, func(i int) uint32 { return uint32(31 - sliceLanes*int(slice) - i) }))
			e.listSlice(of, (4*half+slice)*sliceBytes, true)
		}
		e.Bind(idle)
	}
	e.arithImmediate(aluAnd, 4, rcx.direct(), -sliceLanes)
	e.findStride(conclude, false)
	e.Jump(conclude)
}

func (e *emitter) zero(registers ...reg) {
	for _, v := range registers {
		e.op3(&vpxor, xmm, v, v, v.direct())
	}
}

// strides leaves multiples of a stride in vExpected, and the stride itself in vStep.
func (e *emitter) strides(stride reg) {
	e.op2(&vmovd, xmm, vStep, stride.direct())
	e.op2(&vpbroadcastd, ymm, vStep, vStep.direct())
	e.multiples()
}

func (e *emitter) multiples() {
	e.op3(&vpmulld, ymm, vExpected, vStep, e.constant(32, func(i int) uint32 { return uint32(i) }))
}

// everyMultiple repeats body for a full wave, moving vExpected on from slice to slice.
func (e *emitter) everyMultiple(body func(at int32)) {
	e.shiftLanes(&vpslld, ymm, vStep, vStep, 3)
	e.everySlice(func(at int32) {
		if at > 0 {
			e.op3(&vpaddd, ymm, vExpected, vExpected, vStep.direct())
		}
		body(at)
	})
}

// tryLinear ends the routine early if all the lanes of a full wave are one stride apart.
func (e *emitter) tryLinear(of lir.Addresses) {
	other := e.NewLabel()
	e.guessStride(of, other)
	e.op2(&vpbroadcastd, ymm, vStep, dataReg.at(4))
	e.op3(&vpsubd, ymm, vStep, vStep, vAnchorLow.direct())
	e.multiples()
	e.op3(&vpaddd, ymm, vExpected, vExpected, vAnchorLow.direct())
	e.zero(vDiffers)
	e.everyMultiple(func(at int32) {
		e.op3(&vpxor, ymm, spare0, vExpected, dataReg.at(at))
		if of.Wide {
			e.op3(&vpxor, ymm, spare1, vAnchorHigh, dataReg.at(at+e.rowBytes()))
			e.op3(&vpor, ymm, spare0, spare0, spare1.direct())
		}
		e.op3(&vpor, ymm, vDiffers, vDiffers, spare0.direct())
	})
	e.concludeLinear(other)
}

// guessStride jumps unless a full wave's first, second and last lanes are in line. It leaves their stride in rcx,
// and the distance from first to last in rax.
func (e *emitter) guessStride(of lir.Addresses, other lir.Label) {
	const stride, reach = rcx, rax
	e.load(stride, dataReg.at(4), 4, of.Signed)
	e.load(reach, dataReg.at(e.rowBytes()-4), 4, of.Signed)
	e.arith(aluSub, stride, r10.direct())
	e.arith(aluSub, reach, r10.direct())
	e.multiplyImmediate(r9, stride, int8(e.shape.Lanes-1))
	e.arith(aluCmp, r9, reach.direct())
	e.jumpIf(ifNotEqual, other)
	e.unlessModest(stride, other)
}

func (e *emitter) unlessModest(stride reg, other lir.Label) {
	e.lea(r9, stride.at(1<<maxStrideBits))
	e.shift(shiftRight, r9, maxStrideBits+1)
	e.jumpIf(ifNotEqual, other)
}

// concludeLinear ends the routine with the guess, unless a lane differs. It binds the label for that case.
func (e *emitter) concludeLinear(other lir.Label) {
	const stride, reach = rcx, rax
	e.testZero(vDiffers)
	e.jumpIf(ifNotEqual, other)

	e.store(rangeReg.at(strideField), stride, 4)
	e.storeImmediate(rangeReg.at(listedField), 0, 4)
	descends := e.NewLabel()
	e.general(opTest, 8, reach, reach.direct(), 0)
	e.jumpIf(ifLess, descends)
	finish := e.here()
	e.store(rangeReg.at(lir.LowestField), r11, 8)
	e.store(rangeReg.at(lir.SpanField), reach, 8)
	e.ret()
	e.Bind(descends)
	e.arith(aluAdd, r11, reach.direct())
	e.multiplyImmediate(reach, reach, -1)
	e.Jump(finish)
	e.Bind(other)
}

// listOffsets fills in what a range of a linear wave left out.
func (e *emitter) listOffsets() {
	e.load(rax, rangeReg.at(strideField), 4, false)
	e.strides(rax)
	e.everyMultiple(func(at int32) { e.op2(&vmovdquStore, ymm, vExpected, rangeReg.at(at)) })
}

// findAnchor leaves the anchor in r11, and its low half, extended as the addresses are, in r10.
func (e *emitter) findAnchor(of lir.Addresses, low operand) {
	e.op2(&vpbroadcastd, e.width(), vAnchorLow, low)
	e.load(r10, low, 4, of.Signed)
	if of.Wide {
		high := low.plus(e.rowBytes())
		e.op2(&vpbroadcastd, e.width(), vAnchorHigh, high)
		e.load(r11, high, 4, false)
		e.shift(shiftLeft, r11, 32)
		e.arith(aluOr, r11, r10.direct())
	} else {
		e.move(r11, r10)
	}
	e.store(rangeReg.at(lir.AnchorField), r11, 8)
}

// listSlice lists a slice's offsets, and notes in vDiffers any high half that is not the anchor's.
func (e *emitter) listSlice(of lir.Addresses, at int32, masked bool) {
	onlyActive := func(v reg) {
		if masked {
			avx2{&e.assembler}.choose(v, vActive, v.direct(), vZero)
		}
	}
	e.op2(&vmovdqu, ymm, vOffsets, dataReg.at(at))
	e.op3(&vpsubd, ymm, vOffsets, vOffsets, vAnchorLow.direct())
	onlyActive(vOffsets)
	e.op2(&vmovdquStore, ymm, vOffsets, rangeReg.at(at))
	e.op3(&vpminsd, ymm, vLeast, vLeast, vOffsets.direct())
	e.op3(&vpmaxsd, ymm, vMost, vMost, vOffsets.direct())
	if of.Wide {
		e.op3(&vpxor, ymm, spare0, vAnchorHigh, dataReg.at(at+e.rowBytes()))
		onlyActive(spare0)
		e.op3(&vpor, ymm, vDiffers, vDiffers, spare0.direct())
	}
}

// guessSliceStride leaves in r9 the stride of the slice that starts at lane rcx. That usually shows that there is none.
func (e *emitter) guessSliceStride(done lir.Label) {
	const stride = r9
	e.storeImmediate(rangeReg.at(listedField), 1, 4)
	e.storeImmediate(rangeReg.at(strideField), noStride, 4)
	e.load(rax, rangeReg.indexed(rcx, 4, 0), 4, true)
	e.load(stride, rangeReg.indexed(rcx, 4, 4), 4, true)
	e.load(rcx, rangeReg.indexed(rcx, 4, sliceBytes-4), 4, true)
	e.arith(aluSub, stride, rax.direct())
	e.arith(aluSub, rcx, rax.direct())
	e.multiplyImmediate(rax, stride, sliceLanes-1)
	e.arith(aluCmp, rax, rcx.direct())
	e.jumpIf(ifNotEqual, done)
}

// findStride finds whether one stride holds within every active slice. The first starts at lane rcx.
func (e *emitter) findStride(done lir.Label, full bool) {
	const stride, mismatches = r9, vOffsets
	e.guessSliceStride(done)
	e.strides(stride)
	e.zero(mismatches)
	check := func(offsets operand) {
		e.op2(&vpbroadcastd, ymm, spare0, offsets)
		e.op3(&vpaddd, ymm, spare0, spare0, vExpected.direct())
		e.op3(&vpxor, ymm, spare0, spare0, offsets)
		e.op3(&vpor, ymm, mismatches, mismatches, spare0.direct())
	}
	if full {
		e.everySlice(func(at int32) { check(rangeReg.at(at)) })
	} else {
		e.move(rcx, rangeReg)
		e.activeSlices(func() { check(rcx.at(0)) }, rcx)
	}
	e.testZero(mismatches)
	e.jumpIf(ifNotEqual, done)
	e.store(rangeReg.at(strideField), stride, 4)
}

// findBounds ends the routine. The offsets are exact if no low half wrapped and the high halves agree;
// otherwise each lane is checked, as a buffer may lie across a 4 GiB boundary.
func (e *emitter) findBounds(of lir.Addresses) {
	checkLanes, unbounded := e.NewLabel(), e.NewLabel()
	e.reduce(&vpminsd, vLeast, rax)
	e.reduce(&vpmaxsd, vMost, rcx)
	e.lea(r9, r11.indexed(rax, 1, 0))
	e.store(rangeReg.at(lir.LowestField), r9, 8)
	e.move(r9, rcx)
	e.arith(aluSub, r9, rax.direct())
	e.store(rangeReg.at(lir.SpanField), r9, 8)
	// Offsets this far apart could seem consecutive by wrapping.
	e.shift(shiftRight, r9, 31)
	e.jumpIf(ifNotEqual, unbounded)

	if of.Signed {
		e.arithImmediate(aluSub, 8, r10.direct(), -1<<31)
	}
	e.arith(aluAdd, rax, r10.direct())
	e.arith(aluAdd, rcx, r10.direct())
	e.arith(aluOr, rax, rcx.direct())
	e.shift(shiftRight, rax, 32)
	e.jumpIf(ifNotEqual, checkLanes)
	if of.Wide {
		e.testZero(vDiffers)
		e.jumpIf(ifNotEqual, checkLanes)
	}
	e.ret()

	e.Bind(checkLanes)
	if of.Wide {
		e.loadExec(activeLanes)
		e.activeLaneLoop(func() {
			e.load(rax, rangeReg.indexed(rcx, 4, 0), 4, true)
			e.arith(aluAdd, rax, r11.direct())
			e.shift(shiftRight, rax, 32)
			e.load(r9, dataReg.indexed(rcx, 4, e.rowBytes()), 4, false)
			e.arith(aluCmp, rax, r9.direct())
			e.jumpIf(ifNotEqual, unbounded)
		})
		e.ret()
	}
	e.Bind(unbounded)
	e.moveImmediate(rax, lir.Unbounded)
	e.store(rangeReg.at(lir.SpanField), rax, 8)
	e.ret()
}

// reduce folds the lanes of v into dst, sign-extended.
func (e *emitter) reduce(in *instruction, v, dst reg) {
	const swapHalves, swapNeighbours = 0x4e, 0xb1
	e.op2(&vextracti128, ymm, v, spare0.direct(), 1)
	e.op3(in, xmm, v, v, spare0.direct())
	for _, order := range []byte{swapHalves, swapNeighbours} {
		e.op2(&vpshufd, xmm, spare0, v.direct(), order)
		e.op3(in, xmm, v, v, spare0.direct())
	}
	e.op2(&vmovdStore, xmm, v, dst.direct())
	e.load(dst, dst.direct(), 4, true)
}
