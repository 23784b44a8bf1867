package amd64

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/arch/x86/x86asm"
)

// decodes holds what emit makes against Go's disassembler.
func decodes(t *testing.T, emit func(*assembler), op x86asm.Op, args ...x86asm.Arg) x86asm.Inst {
	t.Helper()
	var a assembler
	emit(&a)
	in, err := x86asm.Decode(a.code, 64)
	require.NoError(t, err)
	for i, arg := range in.Args {
		if m, ok := arg.(x86asm.Mem); ok {
			m.Disp = int64(int32(m.Disp)) // it does not extend the sign
			if m.Index == 0 {
				m.Scale = 0
			}
			in.Args[i] = m
		}
	}
	var want x86asm.Args
	copy(want[:], args)
	require.Equal(t, op, in.Op, "% x", a.code)
	require.Equal(t, want, in.Args, "% x", a.code)
	require.Len(t, a.code, in.Len)
	return in
}

func sized(r reg, bytes uint8) x86asm.Reg {
	if bytes == 1 && r >= rsp {
		return x86asm.SPB + x86asm.Reg(r-rsp) // the high bytes lie between
	}
	return [...]x86asm.Reg{1: x86asm.AL, 2: x86asm.AX, 4: x86asm.EAX, 8: x86asm.RAX}[bytes] + x86asm.Reg(r)
}

func (o operand) sized(bytes uint8) x86asm.Arg {
	if o.kind == inRegister {
		return sized(o.base, bytes)
	}
	m := x86asm.Mem{Base: sized(o.base, 8), Scale: o.scale, Disp: int64(o.disp)}
	if o.scale != 0 {
		m.Index = sized(o.index, 8)
	}
	return m
}

// everyOperand has each register alone, as a base and as an index, with each size of displacement.
func everyOperand() (all []operand) {
	for r := rax; r <= r15; r++ {
		all = append(all, r.direct(), r.at(0), r.at(127), r.at(128), r.at(-128), r.at(-129), r.indexed(r9, 1, 0))
		if r != rsp {
			all = append(all, rbx.indexed(r, 1<<(r%4), 300))
		}
	}
	return all
}

func TestMovesAndArithmeticDecode(t *testing.T) {
	for r := rax; r <= r15; r++ {
		for _, o := range everyOperand() {
			for _, bytes := range []uint8{1, 2, 4, 8} {
				in := decodes(t, func(a *assembler) { a.store(o, r, bytes) }, x86asm.MOV, o.sized(bytes), sized(r, bytes))
				assert.True(t, o.kind == inRegister || in.MemBytes == int(bytes))
				for _, signed := range []bool{false, true} {
					op, width := x86asm.MOV, bytes
					switch {
					case signed && bytes == 4:
						op, width = x86asm.MOVSXD, 8
					case signed && bytes < 4:
						op, width = x86asm.MOVSX, 8
					case bytes < 4:
						op, width = x86asm.MOVZX, 4
					}
					in := decodes(t, func(a *assembler) { a.load(r, o, bytes, signed) }, op, sized(r, width), o.sized(bytes))
					assert.True(t, o.kind == inRegister || in.MemBytes == int(bytes))
				}
			}
			for ours, op := range arithmetic {
				decodes(t, func(a *assembler) { a.arith(ours, r, o) }, op, sized(r, 8), o.sized(8))
			}
			for _, bytes := range []uint8{4, 8} {
				for ours, op := range map[opcode]x86asm.Op{opImul: x86asm.IMUL, opPopcnt: x86asm.POPCNT, opTzcnt: x86asm.TZCNT, opLzcnt: x86asm.LZCNT} {
					decodes(t, func(a *assembler) { a.general(ours, bytes, r, o, 0) }, op, sized(r, bytes), o.sized(bytes))
				}
				for ours, op := range map[opcode]x86asm.Op{opTest: x86asm.TEST, opCmpxchg: x86asm.CMPXCHG, opXadd: x86asm.XADD} {
					decodes(t, func(a *assembler) { a.general(ours, bytes, r, o, 0) }, op, o.sized(bytes), sized(r, bytes))
				}
			}
			decodes(t, func(a *assembler) { a.general(opTestByte, 1, r, o, 0) }, x86asm.TEST, o.sized(1), sized(r, 1))
			if o.kind == inMemory {
				decodes(t, func(a *assembler) { a.lea(r, o) }, x86asm.LEA, sized(r, 8), o.sized(8))
				decodes(t, func(a *assembler) { a.prefetch(o) }, x86asm.PREFETCHT0, o.sized(1))
			}
		}
	}
}

var arithmetic = map[alu]x86asm.Op{aluAdd: x86asm.ADD, aluOr: x86asm.OR, aluAnd: x86asm.AND, aluSub: x86asm.SUB, aluXor: x86asm.XOR, aluCmp: x86asm.CMP}

func TestImmediatesDecode(t *testing.T) {
	for _, o := range everyOperand() {
		for _, v := range []int32{0, 127, 128, -128, -129, math.MinInt32} {
			decodes(t, func(a *assembler) { a.storeImmediate(o, v, 8) }, x86asm.MOV, o.sized(8), x86asm.Imm(v))
			for ours, op := range arithmetic {
				decodes(t, func(a *assembler) { a.arithImmediate(ours, 8, o, v) }, op, o.sized(8), x86asm.Imm(v))
			}
		}
	}
	for r := rax; r <= r15; r++ {
		for v, bytes := range map[int64]uint8{5: 4, -5: 8, 1 << 32: 8, math.MinInt64: 8} {
			decodes(t, func(a *assembler) { a.moveImmediate(r, uint64(v)) }, x86asm.MOV, sized(r, bytes), x86asm.Imm(v))
		}
		for ours, op := range map[shift]x86asm.Op{shiftLeft: x86asm.SHL, shiftRight: x86asm.SHR, shiftRightSigned: x86asm.SAR} {
			decodes(t, func(a *assembler) { a.shift(ours, r, 33) }, op, sized(r, 8), x86asm.Imm(33))
		}
		decodes(t, func(a *assembler) { a.multiplyImmediate(r, r15-r, -3) }, x86asm.IMUL, sized(r, 8), sized(r15-r, 8), x86asm.Imm(-3))
		decodes(t, func(a *assembler) { a.clear(r) }, x86asm.XOR, sized(r, 4), sized(r, 4))
		decodes(t, func(a *assembler) { a.jumpThrough(r) }, x86asm.JMP, sized(r, 8))
	}
}

func TestConditionsAndJumpsDecode(t *testing.T) {
	// backwards links a jump to its own start.
	backwards := func(jump func(a *assembler)) func(*assembler) {
		return func(a *assembler) {
			a.here()
			jump(a)
			size := len(a.code)
			a.code = a.link()[:size]
		}
	}
	for c, ops := range map[condition][3]x86asm.Op{
		ifBelow: {x86asm.JB, x86asm.CMOVB, x86asm.SETB}, ifNotBelow: {x86asm.JAE, x86asm.CMOVAE, x86asm.SETAE},
		ifEqual: {x86asm.JE, x86asm.CMOVE, x86asm.SETE}, ifNotEqual: {x86asm.JNE, x86asm.CMOVNE, x86asm.SETNE},
		ifLess: {x86asm.JL, x86asm.CMOVL, x86asm.SETL}, ifNotLess: {x86asm.JGE, x86asm.CMOVGE, x86asm.SETGE},
	} {
		decodes(t, backwards(func(a *assembler) { a.jumpIf(c, 0) }), ops[0], x86asm.Rel(-6))
		decodes(t, func(a *assembler) { a.general(opCmov+opcode(c), 8, r9, rsi.direct(), 0) }, ops[1], x86asm.R9, x86asm.RSI)
		decodes(t, func(a *assembler) { a.general(opSet+opcode(c), 1, 0, rsi.direct(), 0) }, ops[2], x86asm.SIB)
	}
	decodes(t, backwards(func(a *assembler) { a.Jump(0) }), x86asm.JMP, x86asm.Rel(-5))
	decodes(t, backwards(func(a *assembler) { a.call(0) }), x86asm.CALL, x86asm.Rel(-5))
	for r := rax; r <= r15; r++ {
		decodes(t, backwards(func(a *assembler) { a.addressOf(r, 0) }), x86asm.LEA, sized(r, 8), x86asm.Mem{Base: x86asm.RIP, Disp: -7})
	}
	decodes(t, (*assembler).ret, x86asm.RET)
}

// Go's disassembler does not know these.
func TestBitManipulationMatchesLLVM(t *testing.T) {
	var l listing
	name := func(r reg) string { return strings.ToLower(fmt.Sprint(sized(r, 8))) }
	for r := rax; r <= r15; r++ {
		l.dropLowestBit(r)
		l.note("blsr %s, %[1]s", name(r))
		for op, mnemonic := range map[shift]string{shiftLeft: "shlx", shiftRight: "shrx", shiftRightSigned: "sarx"} {
			l.shiftBy(op, r, r15-r)
			l.note("%s %s, %[2]s, %s", mnemonic, name(r), name(r15-r))
		}
	}
	l.check(t)
}
