package arm64

import "math/bits"

// An address is base + index×scale + offset.
type address struct {
	base, index reg
	scale       uint8 // zero for no index
	offset      int32
}

func (r reg) at(offset int32) address { return address{base: r, offset: offset} }

func (r reg) indexed(index reg, scale uint8, offset int32) address {
	return address{base: r, index: index, scale: scale, offset: offset}
}

func (m address) plus(offset int32) address {
	m.offset += offset
	return m
}

func (m address) shift() uint8 { return uint8(bits.TrailingZeros8(m.scale)) }

func (a *assembler) addressInto(d reg, m address) {
	if m.scale != 0 {
		a.opShifted(add, d, m.base, m.index, m.shift())
		m.base = d
	}
	a.addImmediate(d, m.base, m.offset)
}

// baseOnly gives a register that holds an address, for the accesses that take nothing else.
func (a *assembler) baseOnly(m address) reg {
	if m.scale == 0 && m.offset == 0 {
		return m.base
	}
	a.addressInto(addressScratch, m)
	return addressScratch
}

// bytesOf is how much a load or store moves.
func bytesOf(op opcode) int32 {
	if op == ldrQ || op == strQ {
		return 16
	}
	return 1 << (op >> 30)
}

// access emits a load or store, after whatever its address needs.
func (a *assembler) access(op opcode, r reg, m address) {
	const (
		scaledOffset = 1 << 24
		byRegister   = 0x00206800
		scaledIndex  = 1 << 12
		maxScaled    = 1<<12 - 1
	)
	size := bytesOf(op)
	switch {
	case m.scale == 1 && m.offset == 0:
		a.op3(op|byRegister, r, m.base, m.index)
	case int32(m.scale) == size && m.offset == 0:
		a.op3(op|byRegister|scaledIndex, r, m.base, m.index)
	case m.scale != 0:
		a.addressInto(addressScratch, m.plus(-m.offset))
		a.access(op, r, addressScratch.at(m.offset))
	case m.offset >= 0 && m.offset%size == 0 && m.offset/size <= maxScaled:
		a.op2(op|scaledOffset|opcode(m.offset/size)<<10, r, m.base)
	case m.offset >= -256 && m.offset < 256:
		a.op2(op|opcode(m.offset)&0x1ff<<12, r, m.base)
	case m.offset%size == 0:
		a.addImmediate(addressScratch, m.base, m.offset&^maxScaled)
		a.access(op, r, addressScratch.at(m.offset&maxScaled))
	default:
		a.access(op, r, a.baseOnly(m).at(0))
	}
}

// load extends bytes of memory to all of r.
func (a *assembler) load(r reg, m address, bytes uint8, signed bool) {
	ops := [...]opcode{1: ldrb, 2: ldrh, 4: ldrW, 8: ldrX}
	if signed {
		ops = [...]opcode{1: ldrsb, 2: ldrsh, 4: ldrsw, 8: ldrX}
	}
	a.access(ops[bytes], r, m)
}

func (a *assembler) store(m address, r reg, bytes uint8) {
	a.access([...]opcode{1: strb, 2: strh, 4: strW, 8: strX}[bytes], r, m)
}

// accessPair is ldpX or stpX.
func (a *assembler) accessPair(op opcode, first, second reg, m address) {
	a.op2(op|opcode(second)<<10, first, a.baseOnly(m))
}

func (a *assembler) prefetch(m address) { a.access(prfm, 0, m) }
