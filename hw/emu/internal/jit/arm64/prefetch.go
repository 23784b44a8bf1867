package arm64

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// Follow implements [lir.Emitter], for lanes that lie close together.
func (e *emitter) Follow(slot int, trail *lir.Expr) {
	e.addressInto(dataReg, e.address(trail, work0))
	e.addressInto(rangeReg, frameReg.at(lir.RangeOffset(slot)))
	e.callRoutine(routineKey{name: "follow"}, e.emitFollow)
}

func (e *emitter) emitFollow() {
	const (
		lineBytes, maxSpan          = 64, 1024
		step, lastStep, ahead, span = work0, work1, work2, work3
	)
	lastField := dataReg.at(int32(unsafe.Offsetof(lir.Trail{}.Last)))
	stepField := dataReg.at(int32(unsafe.Offsetof(lir.Trail{}.Step)))
	done := e.NewLabel()
	e.load(step, lastField, 8, false)
	e.load(lastStep, stepField, 8, false)
	e.op3(sub, step, hostReg, step)
	e.store(lastField, hostReg, 8)
	e.store(stepField, step, 8)
	e.compare(step, lastStep)
	e.jumpIf(ifNotEqual, done)
	e.load(span, rangeReg.at(lir.SpanField), 8, false)
	e.compareImmediate(span, maxSpan)
	e.jumpIf(ifNotBelow, done)

	e.opShifted(add, ahead, hostReg, step, 1) // two steps on
	line := e.here()
	e.prefetch(ahead.indexed(span, 1, 0))
	e.opImmediate(subs, span, span, lineBytes)
	e.jumpIf(ifNotLess, line)
	e.Bind(done)
}
