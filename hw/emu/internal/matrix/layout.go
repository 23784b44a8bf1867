package matrix

import "github.com/pumice-gpu/pumice/internal/isa"

// An inputLayout places A or B. Each row of A, or column of B, is dealt out along K to groups of lanes, a
// run of items at a time.
type inputLayout struct {
	depth       int // the items stored along K
	items       int // in each lane
	run, groups int
	crossed     bool // the two middle groups of four trade places
}

func layoutOf(op *Operation, source int) inputLayout {
	in := op.Inst
	m := &in.Matrix
	width, sparse := widthOf([...]isa.Element{m.A, m.B}[source]), isSparse(in)
	l := inputLayout{depth: int(m.K), items: int(in.Src[source].Dwords) * 32 / width}
	if sparse && source == 0 {
		l.depth /= 2
	}
	l.run = l.items
	l.groups = l.depth / l.items
	switch {
	case op.Gen >= isa.RDNA4 && width == 16 && sparse && source == 1:
		l.run = 8
	case op.Gen >= isa.RDNA4 && width == 16:
		l.run = 4
	case op.Gen >= isa.RDNA4:
		l.crossed = l.groups == 4
	case op.Gen == isa.CDNA4 && in.Src[source].Dwords == 8: // two operands of 16 bytes, one after the other
		l.run = l.items / 2
	}
	return l
}

// position is where along K an item of a group lies.
func (l *inputLayout) position(group, item int) int {
	if l.crossed {
		group = cross(group)
	}
	// The run is a power of two.
	return item&(l.run-1) + (item&^(l.run-1))*l.groups + group*l.run
}

func cross(group int) int { return group>>1 | group&1<<1 }

// sourceLane applies MFMA's broadcasts to the lane that A or B is read from.
func sourceLane(in *isa.Inst, source, lane int) int {
	m := &in.Matrix
	switch blgp := int(m.BLGP); {
	case in.Op != isa.VMfma || m.A == isa.ElemF64:
		return lane
	case source == 0:
		// Each run of 2^CBSZ blocks shares its block number ABID. So says AMD's matrix instruction calculator;
		// the manual's formula agrees only where that run is all of the blocks.
		within := 1<<m.CBSZ - 1
		return lane&^(within*int(m.M)) | int(m.ABID)&within*int(m.M)
	case blgp == 0:
		return lane
	case blgp <= 2:
		return lane%32 + 32*(blgp-1)
	case blgp == 3:
		return (lane + 16) % 64
	default:
		return lane%16 + 16*(blgp-4)
	}
}

// outputRow finds the first element of a row of C or D. The others are the same item of the next lanes.
func outputRow(op *Operation, block, row int) (lane, item int) {
	m := &op.Inst.Matrix
	groups := op.Lanes / int(m.N)
	switch {
	case op.Gen == isa.RDNA3:
		return row % groups * 16, row / groups
	case op.Gen >= isa.RDNA4 && groups == 4:
		return cross(row/4) * 16, row % 4
	case op.Gen >= isa.RDNA4:
		return row / 8 * 16, row % 8
	case m.C == isa.ElemF64 && m.Blocks > 1:
		return (row*int(m.Blocks) + block) * int(m.N), 0
	}
	// The rows of all blocks are dealt out to the groups, four at a time; those of f64, singly.
	height := 4
	if m.C == isa.ElemF64 {
		height = 1
	}
	row += block * int(m.M)
	return row / height % groups * int(m.N), row/(height*groups)*height + row%height
}

// indexOffset is the first bit of the chosen set of a sparse matrix's indexes, two bits for each item.
func indexOffset(in *isa.Inst, items int) int {
	if in.Matrix.CBSZ&3 != 0 {
		return 0
	}
	return int(in.Matrix.ABID) * 2 * items % 32
}
