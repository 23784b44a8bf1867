package lir

// A Product is an [ssa.Product] whose cells lie in the frame.
type Product struct {
	Wide, Fresh          bool
	Rows, Columns, Depth int

	A   func(row, k int) Cell
	B   func(row, k, column int) Cell
	Sum func(row, column int) Cell
}

// A Cell is one lane of a row.
type Cell struct {
	Row  Row
	Lane int
}

// VectorOffset is where, in the frame, the i-th host vector lies of those that start at a cell. Of f64 there are two.
func (p *Product) VectorOffset(c Cell, i int, vectorBytes, rowBytes int32) int32 {
	start := c.Row.Offset + int32(4*c.Lane)
	if p.Wide {
		return start + int32(i)*rowBytes
	}
	return start + int32(i)*vectorBytes
}

// ElementOffset is where a cell's number lies in the frame.
func (p *Product) ElementOffset(c Cell, rowBytes int32) int32 {
	if p.Wide {
		return p.VectorOffset(Cell{c.Row, c.Lane&^3 + c.Lane%2*2}, c.Lane%4/2, 0, rowBytes)
	}
	return p.VectorOffset(c, 0, 0, rowBytes)
}
