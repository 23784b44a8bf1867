package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// A mover512 works on whole 512-bit vectors, since a load of one that two narrower stores have just written must wait
// for every earlier store to reach the cache. With mask registers it can also see a partial wave as linear.
type mover512 struct{ *emitter }

const (
	vectorLanes = 16

	// vKept and those after it hold a value for each vector of a wave, or for each row of a move.
	vKept reg = 16

	// Truth tables of vpternlogd.
	orDifference = 0xf6 // a | b^c
)

// everyVector repeats body for each vector of a wave, with its number and its offset in a row.
func (m mover512) everyVector(body func(v reg, at int32)) {
	for v := range int32(m.shape.Lanes / vectorLanes) {
		body(reg(v), v*int32(zmm))
	}
}

// execOf is the part of EXEC for the lanes from an offset in a row.
func (m mover512) execOf(at int32) operand { return waveReg.at(m.shape.ExecOffset + at/32) }

// maskOf is the register that loadMasks gives a vector's active lanes.
func maskOf(v reg, full bool) reg {
	if full {
		return 0
	}
	return kVectors + v
}

func (m mover512) loadMasks() {
	m.everyVector(func(v reg, at int32) { m.op2(&kmovwLoad, xmm, maskOf(v, false), m.execOf(at)) })
}

// activeOnly is the mask that clears a vector's inactive lanes.
func activeOnly(v reg, full bool) reg {
	if full {
		return 0
	}
	return maskOf(v, full) | zeroing
}

func (m mover512) lanes(lane func(i int32) int32) operand {
	return m.constant(int(zmm), func(i int) uint32 { return uint32(lane(int32(i))) })
}

func (m mover512) emitRange(of lir.Addresses) {
	partial, conclude := m.NewLabel(), m.NewLabel()
	m.unlessFull(partial)
	m.findAnchor(of, dataReg.at(0))
	if !of.Listed {
		other := m.NewLabel()
		m.guessStride(of, other)
		m.op2(&vmovdqu, zmm, vExpected, vAnchorLow.direct())
		m.tryLinear(of, true, other)
	}
	m.clear(rcx)
	m.listAll(of, true, conclude)
	m.Bind(conclude)
	m.findBounds(of)

	m.Bind(partial)
	m.general(opTzcnt, 8, rcx, activeLanes.direct(), 0)
	m.findAnchor(of, dataReg.indexed(rcx, 4, 0))
	m.loadMasks()
	if !of.Listed {
		other := m.NewLabel()
		m.guessPartialStride(of, other)
		m.tryLinear(of, false, other)
		m.general(opTzcnt, 8, rcx, activeLanes.direct(), 0)
	}
	m.arithImmediate(aluAnd, 4, rcx.direct(), -sliceLanes)
	m.listAll(of, false, conclude)
	m.Jump(conclude)
}

// guessPartialStride is guessStride from the first active lane, in rcx, the second and the last. It leaves in
// vExpected the address that lane 0 would have.
func (m mover512) guessPartialStride(of lir.Addresses, other lir.Label) {
	const first, last, stride, reach = rcx, r15, r9, rax
	m.general(opLzcnt, 8, last, activeLanes.direct(), 0)
	m.arithImmediate(aluXor, 4, last.direct(), 63)
	m.lea(stride, first.at(1))
	m.arith(aluCmp, stride, last.direct())
	m.general(opCmov+opcode(ifNotBelow), 8, stride, last.direct(), 0)
	m.load(stride, dataReg.indexed(stride, 4, 0), 4, of.Signed)
	m.load(reach, dataReg.indexed(last, 4, 0), 4, of.Signed)
	m.arith(aluSub, stride, r10.direct())
	m.arith(aluSub, reach, r10.direct())
	m.arith(aluSub, last, first.direct())
	m.general(opImul, 8, last, stride.direct(), 0)
	m.arith(aluCmp, last, reach.direct())
	m.jumpIf(ifNotEqual, other)

	const origin = last
	m.multiplyImmediate(origin, first, -1)
	m.general(opImul, 8, origin, stride.direct(), 0)
	m.store(rangeReg.at(originField), origin, 4)
	m.op2(&vpbroadcastdFromGPR, zmm, vExpected, origin.direct())
	m.op3(&vpaddd, zmm, vExpected, vExpected, vAnchorLow.direct())
	m.move(rcx, stride)
	m.unlessModest(rcx, other)
}

// everyMultiple repeats body with vExpected moved on by each lane's multiple of a stride.
func (m mover512) everyMultiple(stride reg, body func(v reg, at int32)) {
	m.op2(&vpbroadcastdFromGPR, zmm, vStep, stride.direct())
	m.op3(&vpmulld, zmm, spare0, vStep, m.lanes(func(i int32) int32 { return i }))
	m.op3(&vpaddd, zmm, vExpected, vExpected, spare0.direct())
	m.shiftLanes(&vpslld, zmm, vStep, vStep, 4)
	m.everyVector(func(v reg, at int32) {
		if at > 0 {
			m.op3(&vpaddd, zmm, vExpected, vExpected, vStep.direct())
		}
		body(v, at)
	})
}

// noteDifference marks in vDiffers the lanes, among those of a mask, in which two vectors differ.
func (m mover512) noteDifference(mask, a reg, b operand) {
	m.masked(&vpternlogd, mask, vDiffers, a, b, orDifference)
}

// tryLinear ends the routine if every active lane bears the guess out.
func (m mover512) tryLinear(of lir.Addresses, full bool, other lir.Label) {
	m.zero(vDiffers)
	m.everyMultiple(rcx, func(v reg, at int32) {
		m.noteDifference(maskOf(v, full), vExpected, dataReg.at(at))
		if of.Wide {
			m.noteDifference(maskOf(v, full), vAnchorHigh, dataReg.at(at+m.rowBytes()))
		}
	})
	m.concludeLinear(other)
}

// listOffsets fills in what a range of a linear wave left out.
func (m mover512) listOffsets(full bool) {
	if full {
		m.zero(vExpected)
	} else {
		m.op2(&vpbroadcastd, zmm, vExpected, rangeReg.at(originField))
	}
	m.load(rax, rangeReg.at(strideField), 4, false)
	m.everyMultiple(rax, func(v reg, at int32) {
		m.masked(&vmovdqu, activeOnly(v, full), spare0, 0, vExpected.direct())
		m.op2(&vmovdquStore, zmm, spare0, rangeReg.at(at))
	})
}

// listAll lists the offsets, and looks for a stride within slices. The first with an active lane starts at lane rcx.
func (m mover512) listAll(of lir.Addresses, full bool, done lir.Label) {
	m.zero(vDiffers)
	m.everyVector(func(v reg, at int32) {
		m.op2(&vmovdqu, zmm, vKept+v, dataReg.at(at))
		m.masked(&vpsubd, activeOnly(v, full), vKept+v, vKept+v, vAnchorLow.direct())
		m.op2(&vmovdquStore, zmm, vKept+v, rangeReg.at(at))
		if of.Wide {
			m.noteDifference(maskOf(v, full), vAnchorHigh, dataReg.at(at+m.rowBytes()))
		}
	})
	for _, bound := range [...]struct {
		in *instruction
		v  reg
	}{{&vpminsd, vLeast}, {&vpmaxsd, vMost}} {
		m.op3(bound.in, zmm, bound.v, vKept, (vKept + 1).direct())
		if m.shape.Lanes == 64 {
			m.op3(bound.in, zmm, spare0, vKept+2, (vKept + 3).direct())
			m.op3(bound.in, zmm, bound.v, bound.v, spare0.direct())
		}
		m.op2(&vextracti64x4, zmm, bound.v, spare0.direct(), 1)
		m.op3(bound.in, ymm, bound.v, bound.v, spare0.direct())
	}

	const stride, mismatches, leaders = r9, vOffsets, vActive
	m.guessSliceStride(done)
	m.op2(&vpbroadcastdFromGPR, zmm, vStep, stride.direct())
	m.op3(&vpmulld, zmm, vExpected, vStep, m.lanes(func(i int32) int32 { return i % sliceLanes }))
	m.op2(&vmovdqu, zmm, leaders, m.lanes(func(i int32) int32 { return i &^ (sliceLanes - 1) }))
	m.zero(mismatches)
	m.everyVector(func(v reg, _ int32) {
		idle := m.NewLabel()
		if !full {
			m.op2(&kortestw, xmm, maskOf(v, full), maskOf(v, full).direct())
			m.jumpIf(ifEqual, idle)
		}
		m.op3(&vpermd, zmm, spare0, leaders, (vKept + v).direct())
		m.op3(&vpaddd, zmm, spare0, spare0, vExpected.direct())
		m.op3(&vpternlogd, zmm, mismatches, spare0, (vKept + v).direct(), orDifference)
		m.Bind(idle)
	})
	m.testZero(mismatches)
	m.jumpIf(ifNotEqual, done)
	m.store(rangeReg.at(strideField), stride, 4)
}
