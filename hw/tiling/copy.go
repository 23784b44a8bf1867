package tiling

import "unsafe"

// PackedSize is the bytes of the image's texels without padding.
func (l *Layout) PackedSize() uint64 { return l.Texels() * uint64(l.ElemBytes) }

// Tile puts an image, given as packed rows, into its layout. It leaves the padding in tiled as it is.
func (l *Layout) Tile(tiled, packed []byte) error { return l.convert(tiled, packed, true) }

// Untile is the reverse of [Layout.Tile].
func (l *Layout) Untile(packed, tiled []byte) error { return l.convert(tiled, packed, false) }

// A conversion copies between the two forms of an image.
type conversion struct {
	*Layout
	tiled, packed []byte
	toTiled       bool
}

func (l *Layout) convert(tiled, packed []byte, toTiled bool) error {
	if uint64(len(tiled)) < l.Size {
		return invalidf("the tiled image has %d bytes, and its layout needs %d", len(tiled), l.Size)
	}
	if uint64(len(packed)) < l.PackedSize() {
		return invalidf("the packed image has %d bytes, and %v texels need %d", len(packed), l.Extent, l.PackedSize())
	}
	c := conversion{l, tiled, packed, toTiled}
	var inner Extent
	step := l.Width
	if l.Mode != Linear {
		inner, step = c.wholeCells(), 1
	}
	for z := range l.Slices {
		for y := range l.Height {
			x := 0
			if inner.Contains(0, y, z) {
				x = inner.Width
			}
			for ; x < l.Width; x += step {
				c.texels(x, y, z, step)
			}
		}
	}
	return nil
}

func (c *conversion) packedOffset(x, y, z int) int {
	return ((z*c.Height+y)*c.Width + x) * c.ElemBytes
}

// texels copies n texels that are adjacent in both forms.
func (c *conversion) texels(x, y, z, n int) {
	from, to := c.tiled[c.Offset(x, y, z):], c.packed[c.packedOffset(x, y, z):]
	if c.toTiled {
		from, to = to, from
	}
	copy(to[:n*c.ElemBytes], from)
}

// cellBytes is the size of a cell: a small box of texels that a mode keeps together, always in the same order.
// Only Navi 10's 64KB_R_X has none, for texels of a byte or two.
const cellBytes = 256

// A cell describes that box as runs of bytes that are adjacent in both forms.
type cell struct {
	Extent
	runBytes int
	runs     []int // where each lies in the packed image, in their tiled order
}

func (c *conversion) cell() cell {
	side := func(a *axis) int {
		n := 1
		for a.term(n) != 0 && a.term(n) < cellBytes {
			n *= 2
		}
		return n
	}
	box := cell{Extent: Extent{side(&c.axes[0]), side(&c.axes[1]), side(&c.axes[2])}, runBytes: c.ElemBytes}
	for box.runBytes < MaxElemBytes && c.X(box.runBytes/c.ElemBytes) == uint64(box.runBytes) {
		box.runBytes *= 2
	}
	if box.Texels()*uint64(c.ElemBytes) != cellBytes {
		return cell{}
	}
	box.runs = make([]int, cellBytes/box.runBytes)
	for z := range box.Slices {
		for y := range box.Height {
			for x := 0; x < box.Width; x += box.runBytes / c.ElemBytes {
				box.runs[c.Offset(x, y, z)/uint64(box.runBytes)] = c.packedOffset(x, y, z)
			}
		}
	}
	return box
}

// wholeCells copies the cells that lie wholly within the image, and returns the extent that they cover.
func (c *conversion) wholeCells() Extent {
	box := c.cell()
	if box.runs == nil {
		return Extent{}
	}
	inner := Extent{c.Width &^ (box.Width - 1), c.Height &^ (box.Height - 1), c.Slices &^ (box.Slices - 1)}
	move := moveCells[[16]byte]
	switch box.runBytes {
	case 2:
		move = moveCells[[2]byte]
	case 4:
		move = moveCells[[4]byte]
	case 8:
		move = moveCells[[8]byte]
	}
	columns := make([]uint64, inner.Width/box.Width)
	for i := range columns {
		columns[i] = c.X(i * box.Width)
	}
	for z := 0; z < inner.Slices; z += box.Slices {
		for y := 0; y < inner.Height; y += box.Height {
			move(c, &box, columns, c.Offset(0, y, z), c.packedOffset(0, y, z))
		}
	}
	return inner
}

// prefetchCells is how far ahead cells are fetched.
const prefetchCells = 12

type run interface {
	[2]byte | [4]byte | [8]byte | [16]byte
}

// moveCells copies a row of cells, given the offsets of its start in the two forms.
func moveCells[R run](c *conversion, box *cell, columns []uint64, tiledAt uint64, packedAt int) {
	runs, reach := box.runs, box.runs[len(box.runs)-1]+box.runBytes
	for n, column := range columns {
		// Cells are too scattered for the processor to predict.
		if ahead := n + prefetchCells; ahead < len(columns) {
			prefetchCell(&c.tiled[c.Join(columns[ahead], tiledAt)])
		}
		// These two slicings check the bounds of the whole cell.
		tiled := unsafe.Slice((*R)(unsafe.Pointer(&c.tiled[c.Join(column, tiledAt):][:cellBytes][0])), len(runs))
		packed := unsafe.Pointer(&c.packed[packedAt:][:reach][0])
		if c.toTiled {
			for i, at := range runs {
				tiled[i] = *(*R)(unsafe.Add(packed, at))
			}
		} else {
			for i, at := range runs {
				*(*R)(unsafe.Add(packed, at)) = tiled[i]
			}
		}
		packedAt += box.Width * c.ElemBytes
	}
}
