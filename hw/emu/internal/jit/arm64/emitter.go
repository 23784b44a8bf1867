package arm64

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/regalloc"
)

// varRegs are the registers behind the layer's variables. enter_arm64.s knows those that last.
var varRegs = [lir.NumVars]reg{
	lir.Wave: waveReg, lir.Rows: 20, lir.Frame: frameReg, lir.Host: hostReg, lir.TempA: 23, lir.TempB: 24, lir.TempC: 25,
	lir.Kept: 12, lir.Kept + 1: 13, lir.Kept + 2: 14, lir.Kept + 3: 15,
}

const (
	waveReg  reg = 19
	frameReg reg = 21
	hostReg  reg = 22
)

// An emitter implements [lir.Emitter].
type emitter struct {
	assembler
	shape lir.WaveShape

	// Of the loop being emitted.
	allocator regalloc.Allocator[reg, home]
	traits    []traits      // by node
	fetchBase lir.FetchBase // that the last step left in loopScratch, or zero

	routines map[routineKey]lir.Label
	pending  []func() // emit the routines, after the rest
}

// A routineKey names code that the instructions of a unit share.
type routineKey struct {
	name      string
	addresses lir.Addresses // without their row
	move      lir.Move      // without its range, row, displacement and pitch
}

// NewNEON returns an emitter of 128-bit code.
func NewNEON() lir.Emitter { return &emitter{routines: make(map[routineKey]lir.Label)} }

func (e *emitter) Reset(shape lir.WaveShape) {
	e.reset()
	e.shape = shape
	e.pending = nil
	clear(e.routines)
}

func (e *emitter) Finish() ([]byte, error) {
	for _, routine := range e.pending {
		routine()
	}
	e.pending = nil
	return e.link()
}

// callRoutine calls what body emits. A routine calls no other.
func (e *emitter) callRoutine(key routineKey, body func()) {
	entry, known := e.routines[key]
	if !known {
		entry = e.NewLabel()
		e.routines[key] = entry
		e.pending = append(e.pending, func() {
			e.Bind(entry)
			body()
			e.ret(linkReg)
		})
	}
	e.call(entry)
}

func (e *emitter) NumKept() int { return 4 }

func (e *emitter) Exit(code *lir.Expr) {
	e.evaluate(0, code, 0)
	e.ret(returnReg)
}

func (e *emitter) maskBytes() uint8 { return uint8(e.shape.Lanes / 8) }

func (e *emitter) allLanes() uint64 { return 1<<e.shape.Lanes - 1 }

func (e *emitter) loadExec(r reg) { e.load(r, waveReg.at(e.shape.ExecOffset), e.maskBytes(), false) }

// unlessFull loads activeLanes, and jumps if some lane is off.
func (e *emitter) unlessFull(target lir.Label) {
	e.loadExec(activeLanes)
	e.compareImmediate(activeLanes, e.allLanes())
	e.jumpIf(ifNotEqual, target)
}

func (e *emitter) rowBytes() int32 { return int32(4 * e.shape.Lanes) }

func rowAt(r lir.Row) address { return varRegs[r.Base].at(r.Offset) }

// Permute implements [lir.Emitter].
func (e *emitter) Permute(dst, src lir.Row, from []uint8) {
	for i := range int32(len(from) / vectorLanes) {
		e.access(ldrQ, firstAllocated+reg(i), rowAt(src).plus(i*vectorBytes))
	}
	for first := 0; first < len(from); first += vectorLanes {
		// The vector that has the first lane's source may have others in their places already.
		start := from[first] &^ (vectorLanes - 1)
		e.copyVector(spare0, firstAllocated+reg(start/vectorLanes))
		for lane := range uint8(vectorLanes) {
			if source := from[first+int(lane)]; source != start+lane {
				e.copyLane(spare0, lane, firstAllocated+reg(source/vectorLanes), source%vectorLanes)
			}
		}
		e.access(strQ, spare0, rowAt(dst).plus(int32(4*first)))
	}
}
