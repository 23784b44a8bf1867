package amd64

import (
	"encoding/binary"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// An opcode of a general-purpose instruction has its mandatory prefix, if any, in the third byte.
type opcode uint32

const (
	opStoreByte opcode = 0x88
	opStore     opcode = 0x89
	opLoad      opcode = 0x8b
	opLea       opcode = 0x8d
	opTestByte  opcode = 0x84
	opTest      opcode = 0x85
	opMovsxd    opcode = 0x63
	opCmpxchg   opcode = 0x0fb1
	opXadd      opcode = 0x0fc1
	opImul      opcode = 0x0faf
	opMovzxByte opcode = 0x0fb6
	opMovzxWord opcode = 0x0fb7
	opMovsxByte opcode = 0x0fbe
	opMovsxWord opcode = 0x0fbf
	opCmov      opcode = 0x0f40 // plus a condition
	opSet       opcode = 0x0f90 // plus a condition
	opPopcnt    opcode = 0xf30fb8
	opTzcnt     opcode = 0xf30fbc
	opLzcnt     opcode = 0xf30fbd
)

// An alu is one of the eight classic operations.
type alu uint8

const (
	aluAdd alu = 0
	aluOr  alu = 1
	aluAnd alu = 4
	aluSub alu = 5
	aluXor alu = 6
	aluCmp alu = 7
)

// A shift is the opcode extension of a shift by a constant.
type shift uint8

const (
	shiftLeft        shift = 4
	shiftRight       shift = 5
	shiftRightSigned shift = 7
)

// A condition is a test of the flags. Flipping its lowest bit negates it.
type condition uint8

const (
	ifBelow    condition = 0x2
	ifNotBelow condition = 0x3
	ifEqual    condition = 0x4
	ifNotEqual condition = 0x5
	ifLess     condition = 0xc
	ifNotLess  condition = 0xd
)

// general emits an instruction with operands of the given size in bytes.
func (a *assembler) general(op opcode, size uint8, r reg, o operand, immediate int32) {
	if size == 2 {
		a.code = append(a.code, 0x66)
	}
	if op>>16 != 0 {
		a.code = append(a.code, byte(op>>16))
	}
	rex := extension(r, o)
	if size == 8 {
		rex |= 8
	}
	// Without a prefix, byte registers 4 to 7 would be ah to bh.
	if rex != 0 || size == 1 || op == opMovzxByte {
		a.code = append(a.code, 0x40|rex)
	}
	if op&0xff00 != 0 {
		a.code = append(a.code, 0x0f)
	}
	a.code = append(a.code, byte(op))
	a.modRM(r, o, immediate, true)
}

// load extends bytes of o to all of r.
func (a *assembler) load(r reg, o operand, bytes uint8, signed bool) {
	switch {
	case bytes == 8, bytes == 4 && !signed:
		a.general(opLoad, bytes, r, o, 0)
	case signed:
		a.general([...]opcode{1: opMovsxByte, 2: opMovsxWord, 4: opMovsxd}[bytes], 8, r, o, 0)
	default:
		a.general([...]opcode{1: opMovzxByte, 2: opMovzxWord}[bytes], 4, r, o, 0)
	}
}

func (a *assembler) store(o operand, r reg, bytes uint8) {
	if bytes == 1 {
		a.general(opStoreByte, 1, r, o, 0)
	} else {
		a.general(opStore, bytes, r, o, 0)
	}
}

// storeImmediate writes 4 or 8 bytes.
func (a *assembler) storeImmediate(o operand, v int32, bytes uint8) {
	a.general(0xc7, bytes, 0, o, 4)
	a.emit32(v)
}

func (a *assembler) move(dst, src reg) {
	if dst != src {
		a.load(dst, src.direct(), 8, false)
	}
}

// moveImmediate leaves the flags alone.
func (a *assembler) moveImmediate(r reg, v uint64) {
	switch {
	case v>>32 == 0:
		if r >= r8 {
			a.code = append(a.code, 0x41)
		}
		a.code = append(a.code, 0xb8|byte(r&7))
		a.emit32(int32(v))
	case fitsImmediate(v):
		a.storeImmediate(r.direct(), int32(v), 8)
	default:
		a.code = append(a.code, 0x48|byte(r>>3), 0xb8|byte(r&7))
		a.code = binary.LittleEndian.AppendUint64(a.code, v)
	}
}

func fitsImmediate(v uint64) bool { return int64(v) == int64(int32(v)) }

func (a *assembler) lea(r reg, o operand) { a.general(opLea, 8, r, o, 0) }

// arith is r = r op o, on 64 bits.
func (a *assembler) arith(op alu, r reg, o operand) { a.general(opcode(op<<3|3), 8, r, o, 0) }

func (a *assembler) arithImmediate(op alu, size uint8, o operand, v int32) {
	if v == int32(int8(v)) {
		a.general(0x83, size, reg(op), o, 1)
		a.code = append(a.code, byte(v))
		return
	}
	a.general(0x81, size, reg(op), o, 4)
	a.emit32(v)
}

func (a *assembler) add(r reg, v int32) { a.arithImmediate(aluAdd, 8, r.direct(), v) }

func (a *assembler) multiplyImmediate(dst, src reg, v int8) {
	a.general(0x6b, 8, dst, src.direct(), 1)
	a.code = append(a.code, byte(v))
}

// prefetch is prefetcht0, which cannot fault.
func (a *assembler) prefetch(o operand) { a.general(0x0f18, 4, 1, o, 0) }

func (a *assembler) clear(r reg) { a.general(opcode(aluXor<<3|3), 4, r, r.direct(), 0) }

func (a *assembler) shift(op shift, r reg, count uint8) {
	a.general(0xc1, 8, reg(op), r.direct(), 1)
	a.code = append(a.code, count)
}

// shiftBy is BMI2's r = r op count.
func (a *assembler) shiftBy(op shift, r, count reg) {
	prefix := [...]byte{shiftLeft: prefix66, shiftRight: prefixF2, shiftRightSigned: prefixF3}[op]
	a.vex(&instruction{prefix: prefix, page: page0F38, opcode: 0xf7, vexW: true}, xmm, r, count, r.direct(), 0)
}

// dropLowestBit is BMI1's blsr, which sets the zero flag from what is left.
func (a *assembler) dropLowestBit(r reg) {
	a.vex(&instruction{page: page0F38, opcode: 0xf3, vexW: true}, xmm, 1, r, r.direct(), 0)
}

func (a *assembler) branch(target lir.Label, opcode ...byte) {
	a.code = append(a.code, opcode...)
	a.jumps = append(a.jumps, fixup{a.pos(), a.pos() + 4, int32(target)})
	a.emit32(0)
}

// Jump implements [lir.Emitter].
func (a *assembler) Jump(target lir.Label) { a.branch(target, 0xe9) }

func (a *assembler) jumpIf(c condition, target lir.Label) { a.branch(target, 0x0f, 0x80|byte(c)) }

// addressOf is lea, relative to the next instruction.
func (a *assembler) addressOf(r reg, target lir.Label) {
	a.branch(target, 0x48|byte(r>>3)<<2, byte(opLea), byte(r&7)<<3|5)
}

func (a *assembler) call(target lir.Label) { a.branch(target, 0xe8) }

func (a *assembler) jumpThrough(r reg) { a.general(0xff, 4, 4, r.direct(), 0) }

func (a *assembler) ret() { a.code = append(a.code, 0xc3) }
