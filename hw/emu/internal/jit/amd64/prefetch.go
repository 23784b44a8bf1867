package amd64

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

const (
	lineBytes = 64
	// lookAhead is how many accesses ahead a prefetch aims.
	lookAhead = 2
	// maxDenseSpan is the longest range that is fetched whole.
	maxDenseSpan = 1024
)

// Prefetch implements [lir.Emitter].
func (e *emitter) Prefetch(place *lir.Expr) { e.prefetch(e.address(place, temporaries[:])) }

// Follow implements [lir.Emitter].
func (e *emitter) Follow(slot int, trail *lir.Expr) {
	e.lea(dataReg, e.address(trail, temporaries[:]))
	e.callRoutine(routineKey{kind: followRoutine}, slot)
}

func (e *emitter) emitFollow() {
	const step, ahead = rax, baseReg
	last, lastStep := dataReg.at(int32(unsafe.Offsetof(lir.Trail{}.Last))), dataReg.at(int32(unsafe.Offsetof(lir.Trail{}.Step)))
	done, erratic, sparse, scattered := e.NewLabel(), e.NewLabel(), e.NewLabel(), e.NewLabel()
	e.arithImmediate(aluCmp, 4, rangeReg.at(strideField), noStride)
	e.jumpIf(ifEqual, scattered)
	e.move(step, hostReg)
	e.arith(aluSub, step, last)
	e.store(last, hostReg, 8)
	e.arith(aluCmp, step, lastStep)
	e.jumpIf(ifNotEqual, erratic)
	e.lea(rcx, step.at(lineBytes-1))
	e.arithImmediate(aluCmp, 8, rcx.direct(), 2*lineBytes-1)
	e.jumpIf(ifBelow, done)

	e.lea(ahead, hostReg.indexed(step, lookAhead, 0))
	e.load(rcx, rangeReg.at(lir.SpanField), 8, false)
	e.arithImmediate(aluCmp, 8, rcx.direct(), maxDenseSpan)
	e.jumpIf(ifNotBelow, sparse)
	line := e.here()
	e.prefetch(ahead.indexed(rcx, 1, 0))
	e.add(rcx, -lineBytes)
	e.jumpIf(ifNotLess, line)
	e.Bind(done)
	e.ret()

	// Each slice of a tile lies in a line or two.
	e.Bind(sparse)
	e.arithImmediate(aluCmp, 4, rangeReg.at(strideField), 16+1)
	e.jumpIf(ifNotBelow, done)
	e.everySlice(func(at int32) { e.prefetch(e.laneAddress(at)) })
	e.ret()

	e.Bind(erratic)
	e.store(lastStep, step, 8)
	e.ret()

	e.Bind(scattered)
	e.followCrowd(done)
}

// followCrowd fetches a little more of what lies past scattered lanes, if they are close together. Such lanes are
// walking through ragged rows, and the next wave has the rows that follow.
func (e *emitter) followCrowd(done lir.Label) {
	const (
		maxSpan, lead, lines = 16 << 10, 8 << 10, 4
		past, gap            = rax, rcx
	)
	fetched := dataReg.at(int32(unsafe.Offsetof(lir.Trail{}.Fetched)))
	e.load(past, rangeReg.at(lir.SpanField), 8, false)
	e.arithImmediate(aluCmp, 8, past.direct(), maxSpan)
	e.jumpIf(ifNotBelow, done)
	e.arith(aluAdd, past, hostReg.direct())
	e.load(gap, fetched, 8, false)
	e.arith(aluSub, gap, past.direct())
	e.arithImmediate(aluCmp, 8, gap.direct(), lead+maxSpan)
	e.general(opCmov+opcode(ifBelow), 8, past, fetched, 0)
	for i := range int32(lines) {
		e.prefetch(past.at(i * lineBytes))
	}
	e.add(past, lines*lineBytes)
	e.store(fetched, past, 8)
	e.ret()
}
