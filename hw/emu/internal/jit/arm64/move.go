package arm64

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// lastOfFour has the lanes that may vouch for the three before them; see [lir.Move.Shared].
const lastOfFour = 0x88888888_88888888

// A mover emits the routine for one kind of move. No load touches an inactive lane, so all merge.
type mover struct {
	*emitter
	lir.Move
	stores bool
}

func (e *emitter) Load(m lir.Move) { e.callMove("load", mover{e, m, false}) }

func (e *emitter) Store(m lir.Move) { e.callMove("store", mover{e, m, true}) }

func (e *emitter) callMove(name string, m mover) {
	body := mover.moveLines
	switch {
	case m.Lines.Width == 0:
		body = mover.moveRange
		e.addressInto(rangeReg, frameReg.at(lir.RangeOffset(m.Range)))
	case m.Lines.Width < e.shape.Lanes:
		e.evaluate(pitchReg, m.Lines.Pitch, work0)
	}
	e.addImmediate(baseReg, hostReg, m.Displacement)
	e.addressInto(dataReg, rowAt(m.Data))
	m.Move = lir.Move{
		Element: m.Element, Shared: m.Shared && m.Element.Bytes == 16, Lines: lir.Lines{Width: m.Lines.Width, Stride: m.Lines.Stride},
	}
	e.callRoutine(routineKey{name: name, move: m.Move}, func() { body(m) })
}

func (m mover) bytes() int32 { return int32(m.Element.Bytes) }

func (m mover) moveRange() {
	m.load(work0, rangeReg.at(strideField), 4, true)
	strides := []int32{m.bytes(), 0}
	if m.stores {
		strides = strides[:1]
	}
	for _, stride := range strides {
		other := m.NewLabel()
		m.compareImmediate(work0, uint64(stride))
		m.jumpIf(ifNotEqual, other)
		m.moveLine(int32(m.shape.Lanes), stride)
		m.ret(linkReg)
		m.Bind(other)
	}
	m.loadExec(activeLanes)
	m.moveActive(func() { m.load(work0, rangeReg.indexed(laneReg, 4, 0), 4, true) })
}

func (m mover) moveLines() {
	const linesLeft = rangeReg
	lanes := int32(m.Lines.Width)
	if m.Lines.Width == m.shape.Lanes {
		m.moveLine(lanes, m.Lines.Stride)
		return
	}
	m.moveImmediate(linesLeft, uint64(m.shape.Lanes/m.Lines.Width))
	top := m.here()
	m.moveLine(lanes, m.Lines.Stride)
	m.op3(add, baseReg, baseReg, pitchReg)
	m.addImmediate(dataReg, dataReg, 4*lanes)
	m.addImmediate(linesLeft, linesLeft, -1)
	m.jumpUnlessZero(linesLeft, top)
}

// moveLine moves so many lanes from dataReg on, whose memory is a stride apart from baseReg on.
func (m mover) moveLine(lanes, stride int32) {
	switch {
	case stride == 0 && !m.stores:
		m.broadcast(lanes)
	case stride == m.bytes() && m.bytes() != 12 && !m.Shared:
		for lane := int32(0); lane < lanes; lane += vectorLanes {
			m.moveVector(baseReg.at(lane*stride), dataReg.at(4*lane))
		}
	case stride == m.bytes() && m.Shared:
		m.moveImmediate(activeLanes, 1<<lanes-1)
		m.inTwoSweeps(func() { m.shift(lslv, work0, laneReg, 4) })
	case m.bytes() <= 4:
		for lane := range lanes {
			m.moveLane(baseReg.at(lane*stride), dataReg.at(4*lane))
		}
	default:
		m.moveImmediate(activeLanes, 1<<lanes-1)
		m.moveActive(func() {
			m.moveImmediate(work0, uint64(stride))
			m.op3(mul, work0, work0, laneReg)
		})
	}
}

// moveActive moves the lanes in activeLanes one by one. locate puts in work0 the offset of laneReg's memory.
func (m mover) moveActive(locate func()) {
	switch {
	case !m.Shared:
		m.sweep(locate)
	case !m.stores:
		m.inTwoSweeps(locate)
	default: // the lanes may overlap, and so must keep their order
		m.sweep(func() {
			unfenced := m.NewLabel()
			m.addImmediate(work0, laneReg, 1)
			m.opImmediate(and, work0, work0, 3)
			m.jumpUnlessZero(work0, unfenced)
			m.emit(dmbStores)
			m.Bind(unfenced)
			locate()
		})
	}
}

// inTwoSweeps loads the last of every four lanes before the others, or stores them after.
func (m mover) inTwoSweeps(locate func()) {
	const later = loopScratch
	first, barrier := uint64(lastOfFour), dmbLoads
	if m.stores {
		first, barrier = ^first, dmbStores
	}
	sweepAny := func() {
		none := m.NewLabel()
		m.jumpIfZero(activeLanes, none)
		m.sweep(locate)
		m.Bind(none)
	}
	m.opImmediate(and, later, activeLanes, ^first)
	m.op3(eor, activeLanes, activeLanes, later)
	sweepAny()
	m.emit(barrier)
	m.move(activeLanes, later)
	sweepAny()
}

func (m mover) sweep(locate func()) {
	m.eachActiveLane(func() {
		locate()
		data := dataReg.indexed(laneReg, 4, 0)
		if m.bytes() > 4 {
			m.addressInto(laneReg, data)
			data = laneReg.at(0)
		}
		m.moveLane(baseReg.indexed(work0, 1, 0), data)
	})
}

// An element in general registers is pairs of dwords, from work1 on.
func pairOf(row int32) reg { return work1 + reg(row/2) }

func (m mover) rows() int32 { return max(m.bytes()/4, 1) }

// moveLane moves one lane's element. data is the lane in the first row.
func (m mover) moveLane(memory, data address) {
	if m.stores {
		m.gatherPairs(data)
		m.accessElement(memory)
		return
	}
	m.accessElement(memory)
	for row := range m.rows() {
		m.store(data.plus(row*m.rowBytes()), m.dwordOf(row), 4)
	}
}

// dwordOf gives a register with a row's part of the loaded element in its low half.
func (m mover) dwordOf(row int32) reg {
	if row%2 == 0 {
		return pairOf(row)
	}
	m.shift(lsrv, work3, pairOf(row), 32)
	return work3
}

func (m mover) gatherPairs(data address) {
	for row := range m.rows() {
		dword := data.plus(row * m.rowBytes())
		if row%2 == 0 {
			m.load(pairOf(row), dword, 4, false)
			continue
		}
		m.load(work3, dword, 4, false)
		m.opShifted(orr, pairOf(row), pairOf(row), work3, 32)
	}
}

// accessElement takes 16 bytes with a pair of general registers. Only that is sure to be whole, from Armv8.4 on.
func (m mover) accessElement(memory address) {
	part := func(r reg, at address, bytes uint8) {
		if m.stores {
			m.store(at, r, bytes)
		} else {
			m.load(r, at, bytes, m.Element.Signed && m.bytes() < 4)
		}
	}
	switch {
	case m.bytes() == 16 && m.stores:
		m.accessPair(stpX, pairOf(0), pairOf(2), memory)
	case m.bytes() == 16:
		m.accessPair(ldpX, pairOf(0), pairOf(2), memory)
	case m.bytes() == 12:
		part(pairOf(0), memory, 8)
		part(pairOf(2), memory.plus(8), 4)
	default:
		part(pairOf(0), memory, m.Element.Bytes)
	}
}

// broadcast loads one element for so many lanes.
func (m mover) broadcast(lanes int32) {
	m.accessElement(baseReg.at(0))
	for row := range m.rows() {
		m.op2(dup, spare0, m.dwordOf(row))
		for at := int32(0); at < 4*lanes; at += vectorBytes {
			m.access(strQ, spare0, dataReg.at(at+row*m.rowBytes()))
		}
	}
}

// The vector registers of a move: one for each row, and two for memory.
const (
	vData   = firstAllocated
	vMemory = vData + 4
)

// moveVector moves four lanes whose elements lie side by side.
func (m mover) moveVector(memory, data address) {
	accessRows := func(op opcode) {
		for row := range m.rows() {
			m.access(op, vData+reg(row), data.plus(row*m.rowBytes()))
		}
	}
	if m.stores {
		accessRows(ldrQ)
		m.storeSideBySide(memory)
	} else {
		m.loadSideBySide(memory)
		accessRows(strQ)
	}
}

// loadSideBySide takes pairs of dwords in whole vectors, as ld2 could tear them.
func (m mover) loadSideBySide(memory address) {
	switch m.bytes() {
	case 16:
		m.op2(ld4, vData, m.baseOnly(memory))
	case 8:
		m.access(ldrQ, vMemory, memory)
		m.access(ldrQ, vMemory+1, memory.plus(vectorBytes))
		m.op3(uzp1, vData, vMemory, vMemory+1)
		m.op3(uzp2, vData+1, vMemory, vMemory+1)
	default:
		size := bits.TrailingZeros8(m.Element.Bytes)
		widenings := []opcode{uxtl8, uxtl16}
		if m.Element.Signed {
			widenings = []opcode{sxtl8, sxtl16}
		}
		m.access([...]opcode{ldrS, ldrD, ldrQ}[size], vData, memory)
		for _, widen := range widenings[size:] {
			m.op2(widen, vData, vData)
		}
	}
}

func (m mover) storeSideBySide(memory address) {
	switch m.bytes() {
	case 16:
		m.op2(st4, vData, m.baseOnly(memory))
	case 8:
		for half, zip := range [...]opcode{zip1, zip2} {
			m.op3(zip, vMemory, vData, vData+1)
			m.access(strQ, vMemory, memory.plus(int32(half)*vectorBytes))
		}
	default:
		size := bits.TrailingZeros8(m.Element.Bytes)
		for _, narrow := range []opcode{xtn16, xtn8}[:2-size] {
			m.op2(narrow, vData, vData)
		}
		m.access([...]opcode{strS, strD, strQ}[size], vData, memory)
	}
}
