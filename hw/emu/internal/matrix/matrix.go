// Package matrix states what the matrix instructions compute: MFMA and WMMA, dense, sparse and scaled.
//
// Products of f32 and f64 are a chain of fused multiply-adds along K. Those of f16 and bf16 are such a chain in
// f32, to which C is added last. Narrower products are exact, are added in f64 and are rounded once. The manuals fix no
// precision for these sums. A NaN result is the default NaN.
package matrix

import (
	"math"
	"slices"
	"sync"

	"github.com/pumice-gpu/pumice/hw/emu/internal/alu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/fp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An Operation is a matrix instruction with the unmodified rows of its operands.
type Operation struct {
	Inst  *isa.Inst
	Gen   isa.Gen
	Mode  wave.Mode
	Lanes int

	Inputs  [2][]uint32 // A and B
	Scales  [2][]uint32 // of A and B, each in the low byte
	Indexes []uint32    // of a sparse A
	C, D    []uint32    // a 16-bit D that has a register to itself is in the low half
}

// A Unit has room for the operands of one operation.
type Unit struct {
	// inputs holds the rows of A and the columns of B, of all blocks, each with its K elements side by side.
	inputs [2][2048]float64
	items  [32]float64
	sums   [32]float64
}

var formats = [...]*fp.Format{
	isa.ElemF64: fp.F64, isa.ElemF32: fp.F32, isa.ElemXF32: fp.F32, isa.ElemF16: fp.F16, isa.ElemBF16: fp.BF16,
	isa.ElemFP8: fp.FP8, isa.ElemBF8: fp.BF8, isa.ElemFP6: fp.FP6, isa.ElemBF6: fp.BF6, isa.ElemFP4: fp.FP4, isa.ElemI4: nil,
}

func widthOf(e isa.Element) int {
	switch e {
	case isa.ElemI4:
		return 4
	case isa.ElemI8:
		return 8
	case isa.ElemI32:
		return 32
	default:
		return int(formats[e].Bits)
	}
}

func isSparse(in *isa.Inst) bool { return in.Op == isa.VSmfmac || in.Op == isa.VSwmmac }

// ValidBroadcast reports whether the manuals define an instruction's CBSZ and ABID.
func ValidBroadcast(in *isa.Inst) bool {
	m := &in.Matrix
	return in.Op != isa.VMfma || m.A == isa.ElemF64 || m.CBSZ == 0 || 1<<m.CBSZ <= m.Blocks && m.ABID < 1<<m.CBSZ
}

// Multiply computes D. EXEC plays no part.
func (u *Unit) Multiply(op *Operation) {
	m := &op.Inst.Matrix
	u.unpack(op, 0)
	u.unpack(op, 1)
	clear(op.D)
	rows, columns, depth := int(m.M), int(m.N), int(m.K)
	for block := range int(m.Blocks) {
		b := u.inputs[1][block*columns*depth:]
		for row := range rows {
			lane, item := outputRow(op, block, row)
			a, sums := u.inputs[0][(block*rows+row)*depth:][:depth], u.sums[:columns]
			op.readAddends(sums, lane, item)
			accumulate(m.A, sums, a, b)
			op.writeSums(sums, lane, item)
		}
	}
}

// accumulate adds to each sum the product of a row and the next column.
func accumulate(e isa.Element, sums, row, columns []float64) {
	depth := len(row)
	if e == isa.ElemF64 || e == isa.ElemF32 {
		for j, sum := range sums {
			for k, b := range columns[j*depth:][:depth] {
				if e == isa.ElemF64 {
					sum = math.FMA(row[k], b, sum)
				} else {
					sum = float64(fp.FMA32(float32(row[k]), float32(b), float32(sum)))
				}
			}
			sums[j] = sum
		}
		return
	}
	if e == isa.ElemF16 || e == isa.ElemBF16 {
		accumulateSingles(sums, row, columns)
		return
	}
	// The products are exact, so a host that fuses them gets the same bits. Four sums keep its adders busy.
	for ; len(sums) >= 4; sums, columns = sums[4:], columns[4*depth:] {
		b0, b1, b2, b3 := columns[:depth], columns[depth:][:depth], columns[2*depth:][:depth], columns[3*depth:][:depth]
		s0, s1, s2, s3 := sums[0], sums[1], sums[2], sums[3]
		for k, a := range row {
			s0 += a * b0[k]
			s1 += a * b1[k]
			s2 += a * b2[k]
			s3 += a * b3[k]
		}
		sums[0], sums[1], sums[2], sums[3] = s0, s1, s2, s3
	}
}

// accumulateSingles rounds each step to f32. Rounding it to f64 first does no harm, as its terms have at most 24 bits.
func accumulateSingles(sums, row, columns []float64) {
	step := func(sum float32, a, b float64) float32 { return float32(float64(sum) + a*b) }
	for depth := len(row); len(sums) >= 4; sums, columns = sums[4:], columns[4*depth:] {
		b0, b1, b2, b3 := columns[:depth], columns[depth:][:depth], columns[2*depth:][:depth], columns[3*depth:][:depth]
		nothing := float32(math.Copysign(0, -1))
		s0, s1, s2, s3 := nothing, nothing, nothing, nothing
		for k, a := range row {
			s0, s1, s2, s3 = step(s0, a, b0[k]), step(s1, a, b1[k]), step(s2, a, b2[k]), step(s3, a, b3[k])
		}
		sums[0], sums[1], sums[2], sums[3] = sums[0]+float64(s0), sums[1]+float64(s1), sums[2]+float64(s2), sums[3]+float64(s3)
	}
}

// unpack gathers A or B from its lanes.
func (u *Unit) unpack(op *Operation, source int) {
	in := op.Inst
	m, l := &in.Matrix, layoutOf(op, source)
	vectors, depth := int(m.Blocks)*int([...]uint8{m.M, m.N}[source]), int(m.K)
	all, items := u.inputs[source][:vectors*depth], u.items[:l.items]
	sparse := l.depth < depth
	if sparse {
		clear(all)
	}
	for group := range l.groups {
		var positions [len(u.items)]int
		for item := range items {
			positions[item] = l.position(group, item)
		}
		for v := range vectors {
			lane, vector := group*vectors+v, all[v*depth:][:depth]
			op.readItems(items, source, sourceLane(in, source, lane))
			if !sparse {
				for item, x := range items {
					vector[positions[item]] = x
				}
				continue
			}
			// Each pair of items is two of four elements. Where both name one place, the first counts.
			indexes := op.Indexes[lane] >> indexOffset(in, l.items)
			for item, x := range slices.Backward(items) {
				vector[positions[item]/2*4+int(indexes>>(2*item)&3)] = x
			}
		}
	}
	if m.Scaled {
		const shared = 32 // elements along K
		for i := range all {
			all[i] *= alu.Scale(uint8(op.Scales[source][i%depth/shared*vectors+i/depth]))
		}
	}
}

// valueTables holds every number of each narrow format.
var valueTables = func() map[*fp.Format]func() []float32 {
	tables := map[*fp.Format]func() []float32{}
	for _, f := range []*fp.Format{fp.F16, fp.BF16, fp.FP8, fp.BF8, fp.FP8FNUZ, fp.BF8FNUZ, fp.FP6, fp.BF6, fp.FP4} {
		tables[f] = sync.OnceValue(func() []float32 {
			values := make([]float32, 1<<f.Bits)
			for v := range values {
				values[v] = float32(f.Value(uint64(v)))
			}
			return values
		})
	}
	return tables
}()

// flushes reports whether the instruction loses denormal factors, and so denormal results too.
func (op *Operation) flushes() bool {
	switch op.Inst.Matrix.A {
	case isa.ElemF32:
		return op.Mode.Denormals32()&wave.KeepInputs == 0
	case isa.ElemF16, isa.ElemBF16:
		return op.Gen == isa.CDNA2
	default:
		return false
	}
}

// readItems decodes what one lane holds of A or B.
func (op *Operation) readItems(items []float64, source, lane int) {
	m, o, rows := &op.Inst.Matrix, &op.Inst.Src[source], op.Inputs[source]
	e := [...]isa.Element{m.A, m.B}[source]
	format, width := alu.Dialect(formats[e], op.Gen), widthOf(e)
	switch e {
	case isa.ElemI8, isa.ElemI4:
		for i := range items {
			v := int64(alu.Item(rows, op.Lanes, lane, i, width))
			if o.Sext {
				v = alu.Field(v, 0, uint(width))
			}
			items[i] = float64(v)
		}
	case isa.ElemXF32:
		const dropped = 1<<13 - 1
		for i := range items {
			if v := rows[i*op.Lanes+lane]; math.IsNaN(fp.Value32(v)) {
				items[i] = math.NaN()
			} else {
				items[i] = fp.Value32(v &^ dropped)
			}
		}
	case isa.ElemF32, isa.ElemF64:
		for i := range items {
			items[i] = format.Value(alu.Item(rows, op.Lanes, lane, i, width))
		}
	default:
		values := valueTables[format]()
		for i := range items {
			items[i] = float64(values[alu.Item(rows, op.Lanes, lane, i, width)])
		}
	}
	if flush := op.flushes(); flush || o.Neg || o.NegHi {
		for i, x := range items {
			if flush {
				x = format.Flush(x)
			}
			if i%2 == 0 && o.Neg || i%2 == 1 && o.NegHi {
				x = -x
			}
			items[i] = x
		}
	}
}

// readAddends decodes one item of C from consecutive lanes.
func (op *Operation) readAddends(sums []float64, lane, item int) {
	e, o := op.Inst.Matrix.C, &op.Inst.Src[2]
	switch e {
	case isa.ElemI32:
		for j, v := range op.C[item*op.Lanes+lane:][:len(sums)] {
			sums[j] = float64(int32(v))
		}
	case isa.ElemF32:
		for j, v := range op.C[item*op.Lanes+lane:][:len(sums)] {
			sums[j] = float64(math.Float32frombits(v))
		}
	default:
		if o.Sel != isa.Dword {
			item = 2*item + int(o.Sel-isa.Word0)
		}
		for j := range sums {
			sums[j] = formats[e].Value(alu.Item(op.C, op.Lanes, lane+j, item, widthOf(e)))
		}
	}
	if flush := op.flushesSums(); flush || o.Abs || o.Neg {
		for j, x := range sums {
			if flush {
				x = fp.F32.Flush(x)
			}
			if o.Abs {
				x = math.Abs(x)
			}
			if o.Neg {
				x = -x
			}
			sums[j] = x
		}
	}
}

// flushesSums reports whether C and D lose their denormals, which they never do from gfx942 on.
func (op *Operation) flushesSums() bool { return op.Gen <= isa.CDNA2 && op.flushes() }

// writeSums encodes one item of D for consecutive lanes.
func (op *Operation) writeSums(sums []float64, lane, item int) {
	e := op.Inst.Matrix.C
	saturates := op.Inst.Clamp || op.Gen == isa.CDNA4 && op.Mode&wave.FP16Overflow != 0
	if e == isa.ElemI32 {
		for j, x := range sums {
			if saturates {
				x = min(max(x, math.MinInt32), math.MaxInt32)
			}
			op.D[item*op.Lanes+lane+j] = uint32(int64(x))
		}
		return
	}
	format, flush := formats[e], op.flushesSums()
	limited := op.Mode&wave.FP16Overflow != 0 && (e == isa.ElemF16 || e == isa.ElemF32 && op.Gen == isa.CDNA4)
	if op.Inst.Dst.Sel != isa.Dword {
		item *= 2
	}
	for j, x := range sums {
		switch {
		case math.IsNaN(x):
			x = fp.DefaultNaN()
		case limited && !math.IsInf(x, 0):
			x = format.Saturate(x)
		case flush && math.Abs(x) < format.SmallestNormal():
			x = format.Flush(format.Rounded(x, wave.NearestEven))
		}
		if e == isa.ElemF32 {
			op.D[item*op.Lanes+lane+j] = fp.Nearest32(x)
		} else {
			alu.AddItem(op.D, op.Lanes, lane+j, item, int(format.Bits), format.Nearest(x))
		}
	}
}
