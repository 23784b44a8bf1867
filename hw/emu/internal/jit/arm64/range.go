package arm64

import (
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// The general registers of a range or a move, besides activeLanes.
const (
	dataReg reg = activeLanes + 1 + iota // the first row
	rangeReg
	baseReg  // hostReg plus a move's displacement
	pitchReg // of a move's lines
	laneReg  // the present lane's number
	work0
	work1
	work2
	work3
)

// strideField holds the distance between lanes, if all are active and it is always the same. Otherwise it holds noStride.
const (
	strideField = lir.PatternField
	noStride    = math.MinInt32
)

// The registers of a range.
const (
	anchorReg, anchorLowReg, strideReg = baseReg, pitchReg, work3

	vOffsets reg = firstAllocated + iota
	vActive
	vExec
	vAnchorLow
	vAnchorHigh
	vLeast
	vMost
	vExpected
	vStep
	vIrregular // not zero once an offset is not as expected
	vElsewhere // not zero once a high half is not the anchor's
)

func (e *emitter) FindRange(slot int, of lir.Addresses) {
	e.addressInto(dataReg, rowAt(of.Low))
	e.addressInto(rangeReg, frameReg.at(lir.RangeOffset(slot)))
	of = lir.Addresses{Wide: of.Wide, Signed: of.Signed} // the offsets are always listed
	e.callRoutine(routineKey{name: "range", addresses: of}, func() { e.emitRange(of) })
}

func (e *emitter) emitRange(of lir.Addresses) {
	partial, irregular, listed := e.NewLabel(), e.NewLabel(), e.NewLabel()
	e.findAnchor(of)
	for _, v := range [...]reg{vLeast, vMost, vIrregular, vElsewhere} {
		e.fill(v, 0)
	}
	e.unlessFull(partial)
	e.guessStride()
	e.listOffsets(of, true)
	e.jumpIfAny(vIrregular, irregular)
	e.Jump(listed)

	e.Bind(partial)
	e.listOffsets(of, false)
	e.Bind(irregular)
	e.moveImmediate(strideReg, noStride&math.MaxUint32)
	e.Bind(listed)
	e.store(rangeReg.at(strideField), strideReg, 4)
	e.findBounds(of)
}

// findAnchor leaves the low half extended as the addresses are.
func (e *emitter) findAnchor(of lir.Addresses) {
	e.loadExec(laneReg)
	e.trailingZeros(laneReg, laneReg)
	first := dataReg.indexed(laneReg, 4, 0)
	e.load(anchorLowReg, first, 4, of.Signed)
	e.op2(dup, vAnchorLow, anchorLowReg)
	if of.Wide {
		e.load(work0, first.plus(e.rowBytes()), 4, false)
		e.op2(dup, vAnchorHigh, work0)
		e.opShifted(orr, anchorReg, anchorLowReg, work0, 32)
	} else {
		e.move(anchorReg, anchorLowReg)
	}
	e.store(rangeReg.at(lir.AnchorField), anchorReg, 8)
}

// guessStride goes by a full wave's first two lanes. It leaves the first vector's offsets in vExpected.
func (e *emitter) guessStride() {
	const laneNumbers = 0x03020100
	e.load(strideReg, dataReg.at(4), 4, false)
	e.op3(sub, strideReg, strideReg, anchorLowReg)
	e.op2(dup, vStep, strideReg)
	e.fill32(vExpected, laneNumbers)
	e.op2(uxtl8, vExpected, vExpected)
	e.op2(uxtl16, vExpected, vExpected)
	e.op3(vmul, vExpected, vExpected, vStep)
	e.shiftLanes(shl, vStep, vStep, 32, 2)
}

func (e *emitter) listOffsets(of lir.Addresses, full bool) {
	onlyActive := func(v reg) {
		if !full {
			e.op3(vand, v, v, vActive)
		}
	}
	for lane := 0; lane < e.shape.Lanes; lane += vectorLanes {
		at := int32(4 * lane)
		if !full {
			e.expandActive(lane)
		}
		e.access(ldrQ, vOffsets, dataReg.at(at))
		e.op3(vsub, vOffsets, vOffsets, vAnchorLow)
		onlyActive(vOffsets)
		e.access(strQ, vOffsets, rangeReg.at(at))
		e.op3(smin, vLeast, vLeast, vOffsets)
		e.op3(smax, vMost, vMost, vOffsets)
		if full {
			e.op3(veor, spare0, vOffsets, vExpected)
			e.op3(vorr, vIrregular, vIrregular, spare0)
			e.op3(vadd, vExpected, vExpected, vStep)
		}
		if of.Wide {
			e.access(ldrQ, spare0, dataReg.at(at+e.rowBytes()))
			e.op3(veor, spare0, spare0, vAnchorHigh)
			onlyActive(spare0)
			e.op3(vorr, vElsewhere, vElsewhere, spare0)
		}
	}
}

// expandActive leaves in vActive the mask of the vector that starts at a lane. It is called for each in turn.
func (e *emitter) expandActive(lane int) {
	index := lane / vectorLanes % maxCopies
	if index == 0 {
		e.shift(lsrv, work0, activeLanes, uint8(lane))
		e.op2(dup, vExec, work0)
	}
	e.op3(cmtst, vActive, vExec, laneBits+reg(index))
}

func (e *emitter) jumpIfAny(v reg, target lir.Label) {
	e.op2(umaxv, spare0, v)
	e.op2(fmovFromS, work0, spare0)
	e.jumpUnlessZero(work0, target)
}

// findBounds finds the lowest address and the span. The offsets are exact if no low half wrapped and the high
// halves agree; otherwise each lane is checked, as a buffer may lie across a 4 GiB boundary.
func (e *emitter) findBounds(of lir.Addresses) {
	const least, most = work1, work2
	checkLanes, unbounded := e.NewLabel(), e.NewLabel()
	e.op2(sminv, vLeast, vLeast)
	e.op2(smaxv, vMost, vMost)
	e.op2(smov, least, vLeast)
	e.op2(smov, most, vMost)
	e.op3(add, work0, anchorReg, least)
	e.store(rangeReg.at(lir.LowestField), work0, 8)
	e.op3(sub, work0, most, least)
	e.store(rangeReg.at(lir.SpanField), work0, 8)
	// Offsets this far apart could seem consecutive by wrapping.
	e.shift(lsrv, work0, work0, 31)
	e.jumpUnlessZero(work0, unbounded)

	if of.Signed {
		e.opImmediate(add, anchorLowReg, anchorLowReg, 1<<31)
	}
	e.op3(add, least, least, anchorLowReg)
	e.op3(add, most, most, anchorLowReg)
	e.op3(orr, work0, least, most)
	e.shift(lsrv, work0, work0, 32)
	e.jumpUnlessZero(work0, checkLanes)
	if of.Wide {
		e.jumpIfAny(vElsewhere, checkLanes)
	}
	e.ret(linkReg)

	e.Bind(checkLanes)
	if of.Wide {
		e.eachActiveLane(func() {
			e.load(work0, rangeReg.indexed(laneReg, 4, 0), 4, true)
			e.op3(add, work0, work0, anchorReg)
			e.shift(lsrv, work0, work0, 32)
			e.load(work1, dataReg.indexed(laneReg, 4, e.rowBytes()), 4, false)
			e.compare(work0, work1)
			e.jumpIf(ifNotEqual, unbounded)
		})
		e.ret(linkReg)
	}
	e.Bind(unbounded)
	e.moveImmediate(work0, lir.Unbounded)
	e.store(rangeReg.at(lir.SpanField), work0, 8)
}

// eachActiveLane runs body for each bit of activeLanes, of which there must be one, with its number in laneReg.
func (e *emitter) eachActiveLane(body func()) {
	top := e.here()
	e.trailingZeros(laneReg, activeLanes)
	body()
	e.addImmediate(work0, activeLanes, -1)
	e.op3(and, activeLanes, activeLanes, work0)
	e.jumpUnlessZero(activeLanes, top)
}
