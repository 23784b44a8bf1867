package arm64

import "math/bits"

// The general registers with a fixed use. Go's x27 to x29 and the platform's x18 are left alone.
const (
	addressScratch  reg = 16 // for an offset that an access cannot hold
	constantScratch reg = 17 // for a number that an instruction cannot hold
	returnReg       reg = 26 // where Enter goes on
	linkReg         reg = 30
	zeroReg         reg = 31 // or the stack pointer, as a base or beside an immediate
)

func (a *assembler) move(dst, src reg) {
	if dst != src {
		a.op3(orr, dst, zeroReg, src)
	}
}

// moveImmediate leaves the flags alone.
func (a *assembler) moveImmediate(r reg, v uint64) {
	op, background := movz, uint16(0)
	if differing(v, 0xffff) < differing(v, 0) {
		op, background = movn, 0xffff
	}
	if differing(v, background) == 0 {
		a.emit(op | opcode(r))
		return
	}
	for i := range 4 {
		part := uint16(v >> (16 * i))
		if part == background {
			continue
		}
		if op == movn {
			part = ^part
		}
		a.emit(op | opcode(i)<<21 | opcode(part)<<5 | opcode(r))
		op = movk
	}
}

// differing counts the 16-bit parts of v that are not the given one.
func differing(v uint64, from uint16) (count int) {
	for i := range 4 {
		if uint16(v>>(16*i)) != from {
			count++
		}
	}
	return count
}

// opImmediate is d = n op v, for add, sub, subs and the logical operations.
func (a *assembler) opImmediate(op opcode, d, n reg, v uint64) {
	encode := logicalImmediate
	if op == add || op == sub || op == subs {
		encode = arithmeticImmediate
	}
	if encoded, ok := encode(op, v); ok {
		a.op2(encoded, d, n)
		return
	}
	a.moveImmediate(constantScratch, v)
	a.op3(op, d, n, constantScratch)
}

func (a *assembler) addImmediate(d, n reg, v int32) {
	if v == 0 {
		a.move(d, n)
	} else {
		a.opImmediate(add, d, n, uint64(v))
	}
}

// arithmeticImmediate holds 12 bits, which may be shifted by 12. For a negative number it takes the opposite operation.
func arithmeticImmediate(op opcode, v uint64) (opcode, bool) {
	const form, subtracts, shifted = add ^ 0x91000000, add ^ sub, 1 << 22
	op ^= form
	if int64(v) < 0 {
		op ^= subtracts
		v = -v
	}
	switch {
	case v&^0xfff == 0:
		return op | opcode(v)<<10, true
	case v&^0xfff000 == 0:
		return op | shifted | opcode(v>>12)<<10, true
	}
	return 0, false
}

// logicalImmediate holds one run of ones, which may wrap around.
func logicalImmediate(op opcode, v uint64) (opcode, bool) {
	const form = and ^ 0x92400000
	starts := v &^ bits.RotateLeft64(v, 1)
	if bits.OnesCount64(starts) != 1 {
		return 0, false
	}
	rotation := -bits.TrailingZeros64(starts) & 63
	return op ^ form | opcode(rotation)<<16 | opcode(bits.OnesCount64(v)-1)<<10, true
}

// opShifted is d = n op (m << count), for add, sub and the logical operations.
func (a *assembler) opShifted(op opcode, d, n, m reg, count uint8) {
	a.op3(op|opcode(count)<<10, d, n, m)
}

func (a *assembler) bitField(op opcode, d, n reg, rotation, last uint8) {
	a.op2(op|opcode(rotation)<<16|opcode(last)<<10, d, n)
}

// shift applies lslv, lsrv or asrv with a constant count, which is below 64.
func (a *assembler) shift(op opcode, d, n reg, count uint8) {
	switch op {
	case lslv:
		a.bitField(ubfm, d, n, -count&63, 63-count)
	case lsrv:
		a.bitField(ubfm, d, n, count, 63)
	default:
		a.bitField(sbfm, d, n, count, 63)
	}
}

func (a *assembler) extend(d, n reg, bytes uint8, signed bool) {
	op := ubfm
	if signed {
		op = sbfm
	}
	a.bitField(op, d, n, 0, 8*bytes-1)
}

func (a *assembler) trailingZeros(d, n reg) {
	a.op2(rbit, d, n)
	a.op2(clz, d, d)
}

func (a *assembler) compare(n, m reg) { a.op3(subs, zeroReg, n, m) }

func (a *assembler) compareImmediate(n reg, v uint64) { a.opImmediate(subs, zeroReg, n, v) }

// choose is d = yes if the condition holds, else no.
func (a *assembler) choose(c condition, d, yes, no reg) { a.op3(csel|opcode(c)<<12, d, yes, no) }

func (a *assembler) setIf(c condition, d reg) { a.op3(csinc|opcode(c^1)<<12, d, zeroReg, zeroReg) }

func (a *assembler) ret(to reg) { a.op2(ret, 0, to) }
