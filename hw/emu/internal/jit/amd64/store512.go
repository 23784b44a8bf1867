package amd64

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"

// storeStrides are those at which a vector is stored in a few steps. The commonest comes first.
func storeStrides(element lir.Element) []int32 {
	switch bytes := int32(element.Bytes); bytes {
	case 1:
		return []int32{1, 4, 3, 2}
	case 2:
		return []int32{2, 4}
	case 4:
		return []int32{4, 8, 16, 12}
	default:
		return []int32{bytes}
	}
}

func (m mover512) emitStore(element lir.Element) {
	listed, scattered, partial := m.NewLabel(), m.NewLabel(), m.NewLabel()
	m.ifListed(listed)
	m.unlessFull(partial)
	m.byStride(storeStrides(element), func(stride int32) { m.storeLine(element, m.wholeWave(stride)) })
	m.listOffsets(true)
	m.Jump(scattered)

	m.Bind(partial)
	if to := m.laneZero(); element.Bytes <= 8 {
		m.byStride(storeStrides(element)[:1], func(stride int32) {
			m.everyVector(func(_ reg, at int32) { m.putSideBySide(element, at, to.plus(at/4*stride), false) })
		})
	}
	m.arith(aluAdd, baseReg, rax.direct())
	m.load(r11, rangeReg.at(strideField), 4, true)
	m.storeLanes(element, func() {
		m.move(rax, rcx)
		m.general(opImul, 8, rax, r11.direct(), 0)
	})

	m.Bind(listed)
	m.storeListed(element, scattered)
}

func (m mover512) storeLine(element lir.Element, to line) {
	bytes, stride := int32(element.Bytes), to.stride
	var put func(lir.Element, int32, operand, int32)
	switch {
	case stride == bytes && bytes <= 8:
		put = func(element lir.Element, at int32, to operand, _ int32) { m.putSideBySide(element, at, to, true) }
	case stride > bytes && stride <= 4:
		put = m.putNear
	case bytes == 4 && stride >= 4 && stride <= 16 && stride%4 == 0,
		bytes > 4 && stride == 16: // at a stride of 12, some lanes would be torn between two stores
		put = m.putDwords
	default:
		m.emitter.storeLine(element, to)
		return
	}
	to.each(zmm, func(at int32, memory operand) { put(element, at, memory, stride) })
}

// putSideBySide stores the active lanes of a vector, with no gaps between elements of up to 8 bytes.
func (m mover512) putSideBySide(element lir.Element, at int32, to operand, full bool) {
	mask := func(load *instruction, bits operand) reg {
		if full {
			return 0
		}
		m.op2(load, xmm, kSpare, bits)
		return kSpare
	}
	m.op2(&vmovdqu, zmm, vData, dataReg.at(at))
	if element.Bytes <= 4 {
		put := [...]*instruction{1: &vpmovdb, 2: &vpmovdw, 4: &vmovdquStore}[element.Bytes]
		m.masked(put, mask(&kmovwLoad, m.execOf(at)), vData, 0, to)
		return
	}
	for half := range int32(2) {
		m.op2(&vmovdqu, zmm, vWork, m.lanes(func(i int32) int32 { return half*sliceLanes + i/2 + i%2*vectorLanes }))
		m.op3(&vpermi2d, zmm, vWork, vData, dataReg.at(at+m.rowBytes()))
		m.masked(&vmovdqu64Store, mask(&kmovbLoad, m.execOf(at).plus(half)), vWork, 0, to.plus(half*int32(zmm)))
	}
}

// putNear stores narrow elements with gaps between them, which it leaves alone. It is fetchNear backwards.
func (m mover512) putNear(element lir.Element, at int32, to operand, stride int32) {
	m.op2(&vmovdqu, zmm, vData, dataReg.at(at))
	if stride < 4 {
		m.op3(&vpshufb, zmm, vData, vData, m.lanes(func(i int32) (order int32) {
			for b := range int32(4) {
				place := 4*(i%4) + b
				order |= (4*(place/stride) + place%stride) % 16 << (8 * b)
			}
			return order
		}))
		m.op2(&vmovdqu, zmm, spare0, m.lanes(func(i int32) int32 { return 4*(i/stride) + i%stride }))
		m.op3(&vpermd, zmm, vData, spare0, vData.direct())
	}
	var written uint64
	for lane := range int32(vectorLanes) {
		written |= (1<<element.Bytes - 1) << (lane * stride)
	}
	m.setMask(written)
	m.masked(&vmovdqu8Store, kSpare, vData, 0, to)
}

// putDwords stores elements of whole dwords that are at most four apart, and leaves any gaps alone.
func (m mover512) putDwords(element lir.Element, at int32, to operand, stride int32) {
	rows, apart := rowsOf(element), stride/4
	for row := range rows {
		m.op2(&vmovdqu, zmm, vData+reg(row), dataReg.at(at+row*m.rowBytes()))
	}
	for part := range apart {
		// rowsAmong marks the dwords of this part that come from a range of rows.
		rowsAmong := func(first, end int32) (bits uint64) {
			for i := range int32(vectorLanes) {
				if row := (part*vectorLanes + i) % apart; row >= first && row < end {
					bits |= 1 << i
				}
			}
			return bits
		}
		order := m.lanes(func(i int32) int32 { return (part*vectorLanes+i)/apart + (part*vectorLanes+i)%apart%2*vectorLanes })
		for row := int32(0); row < rows; row += 2 {
			m.op2(&vmovdqu, zmm, vWork+reg(row), order)
			m.op3(&vpermi2d, zmm, vWork+reg(row), vData+reg(row), (vData + reg(min(row+1, rows-1))).direct())
		}
		if rows > 2 {
			m.setMask(rowsAmong(2, rows))
			m.masked(&vmovdqu, kSpare, vWork, 0, (vWork + 2).direct())
		}
		var mask reg
		if rows < apart {
			m.setMask(rowsAmong(0, rows))
			mask = kSpare
		}
		m.masked(&vmovdquStore, mask, vWork, 0, to.plus(part*int32(zmm)))
	}
}
