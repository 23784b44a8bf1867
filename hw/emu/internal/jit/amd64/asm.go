// Package amd64 encodes the JIT's layer as x86-64 machine code, with AVX2 or AVX-512, and enters it.
package amd64

import (
	"encoding/binary"
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// A reg is a general, vector or mask register; the instruction says which.
type reg uint8

const (
	rax reg = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
)

// An operand is what a ModRM byte can name: a register or a place in memory.
type operand struct {
	kind        operandKind
	base, index reg
	scale       uint8 // zero for no index
	disp        int32 // or the offset in the constant pool
}

type operandKind uint8

const (
	nowhere operandKind = iota
	inRegister
	inMemory
	inPool
)

func (r reg) direct() operand { return operand{kind: inRegister, base: r} }

func (r reg) at(disp int32) operand { return operand{kind: inMemory, base: r, disp: disp} }

func (r reg) indexed(index reg, scale uint8, disp int32) operand {
	return operand{kind: inMemory, base: r, index: index, scale: scale, disp: disp}
}

func (o operand) plus(disp int32) operand {
	o.disp += disp
	return o
}

// An assembler collects code, and the constants that it refers to.
type assembler struct {
	code   []byte
	labels []int32
	jumps  []fixup

	pool      []byte
	poolIndex map[vectorBytes]int32
	repeats   map[uint64]operand
	bitOfLane operand // which every partial wave needs
	poolUses  []fixup
}

type vectorBytes struct {
	bytes [64]byte
	size  int
}

// A fixup is a 32-bit distance, counted from the end of its instruction.
type fixup struct{ at, end, target int32 }

func (a *assembler) reset() {
	a.code, a.labels, a.jumps, a.pool, a.poolUses = a.code[:0], a.labels[:0], a.jumps[:0], a.pool[:0], a.poolUses[:0]
	if a.poolIndex == nil {
		a.poolIndex = make(map[vectorBytes]int32)
		a.repeats = make(map[uint64]operand)
	}
	clear(a.poolIndex)
	clear(a.repeats)
	a.bitOfLane = operand{}
}

// NewLabel implements [lir.Emitter].
func (a *assembler) NewLabel() lir.Label {
	a.labels = append(a.labels, -1)
	return lir.Label(len(a.labels) - 1)
}

// Bind implements [lir.Emitter].
func (a *assembler) Bind(l lir.Label) { a.labels[l] = a.pos() }

// Offset implements [lir.Emitter].
func (a *assembler) Offset(l lir.Label) int { return int(a.labels[l]) }

func (a *assembler) here() lir.Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

func (a *assembler) pos() int32 { return int32(len(a.code)) }

func (a *assembler) emit32(v int32) { a.code = binary.LittleEndian.AppendUint32(a.code, uint32(v)) }

// constant puts a vector of the given size in the pool, with dword i given by lane.
func (a *assembler) constant(size int, lane func(i int) uint32) operand {
	v := vectorBytes{size: size}
	for i := range size / 4 {
		binary.LittleEndian.PutUint32(v.bytes[4*i:], lane(i))
	}
	offset, ok := a.poolIndex[v]
	if !ok {
		a.pool = append(a.pool, make([]byte, -len(a.pool)&(size-1))...)
		offset = int32(len(a.pool))
		a.pool = append(a.pool, v.bytes[:size]...)
		a.poolIndex[v] = offset
	}
	return operand{kind: inPool, disp: offset}
}

// repeated is a constant vector of equal 64-bit lanes, which are of one size throughout a unit.
func (a *assembler) repeated(size int, v uint64) operand {
	o, ok := a.repeats[v]
	if !ok {
		o = a.constant(size, func(i int) uint32 { return uint32(v >> (i % 2 * 32)) })
		a.repeats[v] = o
	}
	return o
}

func (a *assembler) align() {
	const int3 = 0xcc
	for len(a.code)%64 != 0 {
		a.code = append(a.code, int3)
	}
}

func (a *assembler) link() []byte {
	a.align()
	for _, f := range a.jumps {
		if a.labels[f.target] < 0 {
			panic("amd64: jump to a label that was never bound")
		}
		binary.LittleEndian.PutUint32(a.code[f.at:], uint32(a.labels[f.target]-f.end))
	}
	for _, f := range a.poolUses {
		binary.LittleEndian.PutUint32(a.code[f.at:], uint32(a.pos()+f.target-f.end))
	}
	a.code = append(a.code, a.pool...)
	return a.code
}

// modRM ends an instruction, but for an immediate of the given size. EVEX scales a short displacement by
// a factor that depends on the instruction, so there short is false.
func (a *assembler) modRM(r reg, o operand, immediate int32, short bool) {
	field := byte(r&7) << 3
	switch o.kind {
	case inRegister:
		a.code = append(a.code, 0xc0|field|byte(o.base&7))
		return
	case inPool:
		a.code = append(a.code, field|5)
		a.poolUses = append(a.poolUses, fixup{a.pos(), a.pos() + 4 + immediate, o.disp})
		a.emit32(0)
		return
	case nowhere:
		panic("amd64: operand has no place")
	case inMemory:
	}

	var mod byte
	switch {
	case o.disp == 0 && o.base&7 != rbp:
	case short && o.disp == int32(int8(o.disp)):
		mod = 0x40
	default:
		mod = 0x80
	}
	switch {
	case o.scale != 0:
		scale := byte(bits.TrailingZeros8(o.scale)) << 6
		a.code = append(a.code, mod|field|4, scale|byte(o.index&7)<<3|byte(o.base&7))
	case o.base&7 == rsp:
		a.code = append(a.code, mod|field|4, 0x24)
	default:
		a.code = append(a.code, mod|field|byte(o.base&7))
	}
	switch mod {
	case 0x40:
		a.code = append(a.code, byte(o.disp))
	case 0x80:
		a.emit32(o.disp)
	}
}

// extension gives the R, X and B bits of a REX prefix.
func extension(r reg, o operand) byte {
	return byte(r>>3&1)<<2 | byte(o.index>>3&1)<<1 | byte(o.base>>3&1)
}
