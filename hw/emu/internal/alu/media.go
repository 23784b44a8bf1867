package alu

import (
	"math"

	"github.com/pumice-gpu/pumice/internal/isa"
)

// media holds the operations on the bytes and words of a register.
func media() table {
	return table{
		isa.VSadU8:   exact[uint32](func(a, b, c int64) int64 { return differences(a, b, 8) + c }),
		isa.VSadHiU8: exact[uint32](func(a, b, c int64) int64 { return differences(a, b, 8)<<16 + c }),
		isa.VSadU16:  exact[uint32](func(a, b, c int64) int64 { return differences(a, b, 16) + c }),
		isa.VSadU32:  exact[uint32](func(a, b, c int64) int64 { return differences(a, b, 32) + c }),
		isa.VMsadU8:  exact[uint32](func(a, b, c int64) int64 { return maskedDifferences(a, b) + c }),

		isa.VQsadPkU16U8:  sliding(16, func(a, b int64) int64 { return differences(a, b, 8) }),
		isa.VMqsadPkU16U8: sliding(16, maskedDifferences),
		isa.VMqsadU32U8:   sliding(32, maskedDifferences),

		isa.VLerpU8: func(l *Lanes) {
			ternary(l, func(a, b, c uint32) (mean uint32) {
				for shift := 0; shift < 32; shift += 8 {
					mean |= (a>>shift&0xFF + b>>shift&0xFF + c>>shift&1) >> 1 << shift
				}
				return mean
			})
		},
		isa.VSatPkU8I16: func(l *Lanes) { unary(l, func(a int32) int32 { return packBytes(a<<16>>16, a>>16, 0, math.MaxUint8) }) },
		isa.VAshrPkI8I32: func(l *Lanes) {
			ternary(l, func(a, b, c int32) int32 {
				return packBytes(a>>(c&31), b>>(c&31), math.MinInt8, math.MaxInt8)
			})
		},
		isa.VAshrPkU8I32: func(l *Lanes) {
			ternary(l, func(a, b, c int32) int32 { return packBytes(a>>(c&31), b>>(c&31), 0, math.MaxUint8) })
		},
		isa.VCvtPkU16U32: onEach(func(l *Lanes) { unary(l, func(a uint32) uint32 { return min(a, math.MaxUint16) }) }),
		isa.VCvtPkI16I32: onEach(func(l *Lanes) { unary(l, func(a uint32) uint32 { return encode(saturate[int16](int64(int32(a)))) }) }),
		isa.VCvtI32I16:   func(l *Lanes) { unary(l, func(a int32) int32 { return int32(int16(a)) }) },
	}
}

func packBytes(low, high, lowest, highest int32) int32 {
	return min(max(low, lowest), highest)&0xFF | min(max(high, lowest), highest)&0xFF<<8
}

// differences sums the distances between the fields of two dwords.
func differences(a, b int64, width uint) (sum int64) {
	for shift := uint(0); shift < 32; shift += width {
		d := a>>shift&(1<<width-1) - b>>shift&(1<<width-1)
		sum += max(d, -d)
	}
	return sum
}

// maskedDifferences leaves out the bytes that are zero in the reference.
func maskedDifferences(a, reference int64) int64 {
	for shift := 0; shift < 32; shift += 8 {
		if reference>>shift&0xFF == 0 {
			a &^= 0xFF << shift
		}
	}
	return differences(a, reference, 8)
}

// sliding compares the reference with four windows of eight bytes, and adds each distance to its own sum.
//
//go:noinline
func sliding(width int, distance func(a, reference int64) int64) Kernel {
	return func(l *Lanes) {
		clear(l.Dst)
		largest := int64(1)<<width - 1
		each(l.Active, func(lane int) {
			for window := range 4 {
				sum := distance(int64(l.get64(0, lane)>>(8*window)), int64(l.Src[1][lane]))
				sum += int64(l.item(2, lane, window, width))
				if l.Inst.Clamp {
					sum = min(sum, largest)
				}
				l.addItem(lane, window, width, uint64(sum&largest))
			}
		})
	}
}

// Item reads one of the densely packed values that a lane holds in consecutive rows.
func Item(rows []uint32, lanes, lane, index, width int) uint64 {
	at, shift := index*width/32*lanes+lane, index*width%32
	v := uint64(rows[at])
	if shift+width > 32 {
		v |= uint64(rows[at+lanes]) << 32
	}
	return v >> shift & (1<<width - 1)
}

// AddItem writes what [Item] reads, over bits that are zero.
func AddItem(rows []uint32, lanes, lane, index, width int, v uint64) {
	at, shift := index*width/32*lanes+lane, index*width%32
	rows[at] |= uint32(v << shift)
	if shift+width > 32 {
		rows[at+lanes] |= uint32(v << shift >> 32)
	}
}

func (l *Lanes) item(src, lane, index, width int) uint64 {
	return Item(l.Src[src], l.Count, lane, index, width)
}

func (l *Lanes) addItem(lane, index, width int, v uint64) {
	AddItem(l.Dst, l.Count, lane, index, width, v)
}
