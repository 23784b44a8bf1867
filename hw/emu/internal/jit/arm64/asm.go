// Package arm64 encodes the JIT's layer as AArch64 machine code with NEON, and enters it. It needs nothing beyond Armv8.0.
package arm64

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// A reg is a general or a vector register; the instruction says which.
type reg uint8

// A condition is a test of the flags. Flipping its lowest bit negates it.
type condition uint8

const (
	ifEqual    condition = 0x0
	ifNotEqual condition = 0x1
	ifNotBelow condition = 0x2
	ifBelow    condition = 0x3
	ifNotLess  condition = 0xa
	ifLess     condition = 0xb
)

// How many instructions a branch can span, in either direction.
const (
	shortReach = 1 << 18
	longReach  = 1 << 25
)

var errTooLong = errors.New("the native code is longer than a branch can span")

// An assembler collects code. The code holds no data, so constants are built from immediates.
//
// A conditional branch has a short reach. One that is still waiting for its label a quarter of that further on is
// pointed at a veneer, which is a long branch to the label. The veneers take no more room than the branches did.
type assembler struct {
	code   []uint32
	labels []int32
	long   []fixup
	short  []fixup // forward, since the last veneers
	bytes  []byte

	veneersAt int32 // the position at which the first of short needs attention
}

// A fixup is an instruction that is yet to get the distance to a label.
type fixup struct {
	at     int32
	target lir.Label
}

const unbound = -1

func (a *assembler) reset() {
	*a = assembler{code: a.code[:0], labels: a.labels[:0], long: a.long[:0], short: a.short[:0], bytes: a.bytes, veneersAt: math.MaxInt32}
}

// NewLabel implements [lir.Emitter].
func (a *assembler) NewLabel() lir.Label {
	a.labels = append(a.labels, unbound)
	return lir.Label(len(a.labels) - 1)
}

// Bind implements [lir.Emitter].
func (a *assembler) Bind(l lir.Label) { a.labels[l] = a.pos() }

// Offset implements [lir.Emitter].
func (a *assembler) Offset(l lir.Label) int { return 4 * int(a.labels[l]) }

func (a *assembler) here() lir.Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

func (a *assembler) pos() int32 { return int32(len(a.code)) }

func (a *assembler) emit(instruction opcode) {
	a.makeRoom(1)
	a.code = append(a.code, uint32(instruction))
}

// makeRoom sees to it that no veneers come among so many instructions.
func (a *assembler) makeRoom(instructions int32) {
	if a.pos()+instructions > a.veneersAt {
		a.placeVeneers()
	}
}

func (a *assembler) op2(op opcode, d, n reg) { a.emit(op | opcode(n)<<5 | opcode(d)) }

func (a *assembler) op3(op opcode, d, n, m reg) { a.op2(op|opcode(m)<<16, d, n) }

// Jump implements [lir.Emitter].
func (a *assembler) Jump(target lir.Label) { a.longBranch(branch, target) }

func (a *assembler) call(target lir.Label) { a.longBranch(branchAndLink, target) }

func (a *assembler) longBranch(op opcode, target lir.Label) {
	a.emit(op)
	a.long = append(a.long, fixup{a.pos() - 1, target})
}

func (a *assembler) jumpIf(c condition, target lir.Label) {
	a.shortBranch(branchIf|opcode(c), branchIf|opcode(c^1), target)
}

func (a *assembler) jumpIfZero(r reg, target lir.Label) {
	a.shortBranch(cbz|opcode(r), cbnz|opcode(r), target)
}

func (a *assembler) jumpUnlessZero(r reg, target lir.Label) {
	a.shortBranch(cbnz|opcode(r), cbz|opcode(r), target)
}

func (a *assembler) shortBranch(op, negated opcode, target lir.Label) {
	a.makeRoom(2)
	if to := a.labels[target]; to != unbound && a.pos()-to > shortReach {
		a.emit(negated | shortDistance(2))
		a.Jump(target)
		return
	}
	a.reach(op, target)
}

// addressOf puts a label's address in r. For one that is not bound yet, that may be the address of a veneer.
func (a *assembler) addressOf(r reg, target lir.Label) {
	a.makeRoom(1)
	to := a.labels[target]
	if to == unbound || a.pos()-to <= shortReach {
		a.reach(adr|opcode(r), target)
		return
	}
	distance := 4 * (to - a.pos())
	a.emit(adr | opcode(r))
	a.addImmediate(r, r, distance)
}

// reach emits an instruction of short reach, for which room has been made.
func (a *assembler) reach(op opcode, target lir.Label) {
	if to := a.labels[target]; to != unbound {
		a.emit(op | shortDistance(to-a.pos()))
		return
	}
	a.short = append(a.short, fixup{a.pos(), target})
	a.veneersAt = min(a.veneersAt, a.pos()+shortReach/4)
	a.emit(op)
}

func shortDistance(instructions int32) opcode { return opcode(instructions) & (2*shortReach - 1) << 5 }

// placeVeneers resolves every short branch so far. The code jumps over the veneers.
func (a *assembler) placeVeneers() {
	a.veneersAt = math.MaxInt32
	past := a.NewLabel()
	a.Jump(past)
	for _, f := range a.short {
		to := a.labels[f.target]
		if to == unbound {
			to = a.pos()
			a.Jump(f.target)
		}
		a.code[f.at] |= uint32(shortDistance(to - f.at))
	}
	a.short = a.short[:0]
	a.Bind(past)
}

func (a *assembler) link() ([]byte, error) {
	if len(a.code) >= longReach {
		return nil, errTooLong
	}
	distance := func(f fixup) int32 {
		if a.labels[f.target] == unbound {
			panic("arm64: jump to a label that was never bound")
		}
		return a.labels[f.target] - f.at
	}
	for _, f := range a.short {
		a.code[f.at] |= uint32(shortDistance(distance(f)))
	}
	for _, f := range a.long {
		a.code[f.at] |= uint32(distance(f)) & (2*longReach - 1)
	}
	a.bytes = a.bytes[:0]
	for _, instruction := range a.code {
		a.bytes = binary.LittleEndian.AppendUint32(a.bytes, instruction)
	}
	return a.bytes, nil
}
