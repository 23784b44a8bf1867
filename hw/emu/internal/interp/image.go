package interp

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/texel"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An imageUnit executes image instructions. Each step works on all lanes before the next begins.
type imageUnit struct {
	transfer
	decoded map[imageKey]*imagedesc.Image

	image   *imagedesc.Image
	format  texel.Format
	sampler imagedesc.DecodedSampler
	// address holds the coordinates and then the level, widened to 32 bits.
	address [4]laneValues

	taps     [8]tap
	tapCount int
	axes     [3]axisPlan

	elements texel.Elements
	channels [4]laneValues // as stored: X, Y, Z and W
}

type laneValues [texel.MaxLanes]uint32

// A tap is one texel for each lane.
type tap struct {
	addr    [texel.MaxLanes]uint64
	weights [3]*[texel.MaxLanes]int32 // of a linear filter, along each axis
	inside  uint64                    // the lanes that access memory
	border  uint64                    // those that take the border colour
}

type imageKey struct {
	words  imagedesc.ImageWords
	target hw.Target
}

// maxDecodedImages bounds the memory of a thread's decoded descriptors.
const maxDecodedImages = 512

func checkImage(in *isa.Inst) *hw.Fault {
	var feature string
	switch a := in.Image; {
	case a.Dim == isa.DimCube && (a.Kind == isa.ImageSample || a.Kind == isa.ImageGather): // to the others, faces are layers
		feature = "a cube map"
	case a.Kind == isa.ImageLoadSamples || a.Dim == isa.Dim2DMSAA || a.Dim == isa.Dim2DMSAAArray:
		feature = "multisampling"
	case a.Kind == isa.ImageLOD:
		feature = "the level of detail of a mip chain"
	case a.Has(isa.PartCompare):
		feature = "depth comparison"
	case a.Has(isa.PartPacked):
		feature = "packed access without conversion"
	case a.Kind == isa.ImageGatherRow:
		feature = "a gather along a row"
	case a.Kind == isa.ImageGather && bits.OnesCount8(a.Mask) != 1:
		return refuse(hw.ErrIllegalInstruction, in, "must have one bit in its dmask")
	default:
		return nil
	}
	return refuse(hw.ErrUnimplemented, in, "uses %s", feature)
}

func (it *Interpreter) image(w *wave.Wave, in *isa.Inst) wave.Stop {
	if w.Exec() == 0 {
		return wave.Running
	}
	if it.images == nil {
		it.images = new(imageUnit)
	}
	u := it.images
	u.port = &it.port
	if fault := u.plan(w, in); fault != nil {
		return it.fail(fault)
	}
	switch in.Image.Kind {
	case isa.ImageStore:
		return it.outcome(u.storeTexels())
	case isa.ImageAtomic:
		return it.outcome(u.updateTexels())
	default:
		return it.outcome(u.loadTexels())
	}
}

func locateInImage(w *wave.Wave, in *isa.Inst, visit func(Touch)) {
	access := mem.Read
	switch in.Image.Kind {
	case isa.ImageStore:
		access = mem.Write
	case isa.ImageAtomic:
		access |= mem.Write
	default:
	}
	if u := new(imageUnit); u.plan(w, in) == nil {
		for i := range u.tapCount {
			t := &u.taps[i]
			each(t.inside, func(lane int) { visit(Touch{lane, isa.Global, hw.Addr(t.addr[lane]), u.format.Bytes(), access}) })
		}
	}
}

// plan reads the descriptors and the address, and finds the texels.
func (u *imageUnit) plan(w *wave.Wave, in *isa.Inst) *hw.Fault {
	u.w, u.in, u.tapCount = w, in, 0
	if fault := u.describeImage(); fault != nil || u.image.Layout == nil {
		return fault
	}
	if fault := u.readAddress(); fault != nil {
		return fault
	}
	switch in.Image.Kind {
	case isa.ImageSize:
	case isa.ImageSample, isa.ImageGather:
		return u.planSample()
	default:
		u.planTexel()
	}
	return nil
}

func (u *imageUnit) badDescriptor(what string, err error) *hw.Fault {
	if errors.Is(err, hw.ErrNotSupported) {
		return refuse(hw.ErrUnimplemented, u.in, "has %s descriptor with %v", what, err)
	}
	return refuse(hw.ErrIllegalInstruction, u.in, "has %s descriptor that is malformed: %v", what, err)
}

func (u *imageUnit) describeImage() *hw.Fault {
	o, key := &u.in.Src[isa.SrcImage], imageKey{target: u.w.Env.Target.Number}
	copy(key.words[:o.Dwords], u.w.SGPR[o.Reg:])
	u.image = u.decoded[key]
	if u.image == nil {
		chip, err := tiling.Lookup(key.target)
		if err != nil {
			return refuse(hw.ErrIllegalInstruction, u.in, "cannot run: %v", err)
		}
		image, err := imagedesc.DecodeImage(chip, key.words)
		if err != nil {
			return u.badDescriptor("an image", err)
		}
		if u.decoded == nil || len(u.decoded) == maxDecodedImages {
			u.decoded = map[imageKey]*imagedesc.Image{}
		}
		u.image, u.decoded[key] = &image, &image
	}
	u.format = texel.Format(u.image.Encoding)
	return nil
}

// dim is the shape of the address. A coordinate that the image has and the address lacks is zero.
func (u *imageUnit) dim() isa.Dim {
	a, g := u.in.Image, u.image.Geometry
	switch {
	case a.Dim != isa.DimOfDescriptor:
		return a.Dim
	case g == tiling.Image3D:
		return isa.Dim3D
	case a.Layered:
		return isa.Dim1DArray + isa.Dim(g.Dimensions()-1)
	default:
		return isa.Dim1D + isa.Dim(g.Dimensions()-1)
	}
}

const levelRow = 3

func (u *imageUnit) readAddress() *hw.Fault {
	w, a, dim := u.w, u.in.Image, u.dim()
	before, total := a.AddressLayout(dim)
	if total > len(a.Address) {
		return beyondVGPRs(&w.Env.Layout, u.in, int(a.Address[0])+total-1)
	}
	if last := int(slices.Max(a.Address[:total])); last >= w.Env.Rows {
		return beyondVGPRs(&w.Env.Layout, u.in, last)
	}
	read := func(dst *laneValues, i int) {
		if !a.A16 {
			copy(dst[:], w.Row(int(a.Address[before+i])))
			return
		}
		for lane, v := range w.Row(int(a.Address[before+i/2])) {
			dst[lane] = v >> (i % 2 * 16) & 0xFFFF
			if a.Kind >= isa.ImageSample {
				dst[lane] = widenHalf(dst[lane])
			}
		}
	}
	count := dim.Coordinates()
	if a.Kind == isa.ImageSize {
		count = 0
	}
	for i := range 3 {
		if i < count {
			read(&u.address[i], i)
		} else {
			clear(u.address[i][:])
		}
	}
	// The instruction says which coordinate is the layer. HIP copies to an array of rows as if it were one of planes.
	if dim == isa.Dim2DArray && u.image.Geometry == tiling.Array1D {
		u.address[1] = u.address[2]
	}
	clear(u.address[levelRow][:])
	if a.Has(isa.PartLevel) || a.Kind == isa.ImageSize {
		read(&u.address[levelRow], count)
	}
	return nil
}

// planTexel finds the texels of an access without a sampler. Those outside the image are not accessed.
func (u *imageUnit) planTexel() {
	im, t := u.image, &u.taps[0]
	xs, ys, zs, levels := &u.address[0], (*laneValues)(&noOffsets), (*laneValues)(&noOffsets), &u.address[levelRow]
	switch im.Geometry {
	case tiling.Image2D:
		ys = &u.address[1]
	case tiling.Array1D:
		zs = &u.address[1]
	case tiling.Image3D, tiling.Array2D:
		ys, zs = &u.address[1], &u.address[2]
	default:
	}
	var inside uint64
	for lane := range u.w.Env.Lanes {
		x, y, z := int(xs[lane]), int(ys[lane]), int(zs[lane])+im.FirstLayer
		if im.Contains(x, y, z) && levels[lane] == 0 {
			t.addr[lane] = im.Address(im.Join(im.Join(im.X(x), im.Y(y)), im.Z(z)))
			inside |= 1 << (lane & 63)
		}
	}
	t.inside = inside & u.w.Exec()
	t.border = 0
	u.tapCount = 1
}

// fetch reads a tap's elements. Lanes that are not inside get zeros.
//
//go:norace
func (u *imageUnit) fetch(t *tap) *hw.Fault {
	size, e := u.format.Bytes(), &u.elements
	if t.inside != u.w.Env.AllLanes() {
		clear(e[:(size+3)/4])
	}
	near, lanes := u.port.window(t.addr[bits.TrailingZeros64(t.inside)%texel.MaxLanes], mem.Read), t.inside
	if size == 4 {
		lanes = near.gatherDwords(&e[0], &t.addr, lanes)
	}
	for ; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes) % texel.MaxLanes
		p := near.span(t.addr[lane], size)
		if p == nil {
			p = u.bytes[:size]
			if fault := u.port.transfer(t.addr[lane], p, mem.Read); fault != nil {
				return fault
			}
		}
		switch size {
		case 1:
			e[0][lane] = uint32(p[0])
		case 2:
			e[0][lane] = uint32(binary.LittleEndian.Uint16(p))
		case 4:
			e[0][lane] = binary.LittleEndian.Uint32(p)
		default:
			for d := range size / 4 {
				e[d][lane] = binary.LittleEndian.Uint32(p[4*d:])
			}
		}
	}
	return nil
}

// gatherDwords reads for some lanes until an address is outside the window, and returns the lanes that are left.
//
//go:norace
func (v window) gatherDwords(dst *[texel.MaxLanes]uint32, addr *[texel.MaxLanes]uint64, lanes uint64) uint64 {
	for end := uint64(max(len(v.data)-3, 0)); lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes) & (texel.MaxLanes - 1)
		offset := addr[lane] - v.start
		if offset >= end {
			break
		}
		dst[lane] = binary.LittleEndian.Uint32(v.data[offset : offset+4 : offset+4])
	}
	return lanes
}

// neededChannels is the set of stored channels that a load returns.
func (u *imageUnit) neededChannels() (set uint64) {
	for i, s := range u.image.Selects {
		if u.in.Image.Mask>>i&1 != 0 && s >= imagedesc.X {
			set |= 1 << (s - imagedesc.X)
		}
	}
	return set
}

// readTap converts a tap's texels into u.channels.
func (u *imageUnit) readTap(t *tap) *hw.Fault {
	if fault := u.fetch(t); fault != nil {
		return fault
	}
	each(u.neededChannels(), func(c int) {
		u.format.Unpack(u.channels[c][:u.w.Env.Lanes], &u.elements, c)
		if t.border != 0 && u.borderIsOne(c) {
			one := u.format.One()
			each(t.border, func(lane int) { u.channels[c][lane] = one })
		}
	})
	return nil
}

// selectInto fills a row of the result with one of the four channels that a kernel sees.
func (u *imageUnit) selectInto(row, channel int) {
	dst := u.data[row*u.w.Env.Lanes:][:u.w.Env.Lanes]
	switch s := u.image.Selects[channel]; {
	case s >= imagedesc.X:
		copy(dst, u.channels[s-imagedesc.X][:])
	case s == imagedesc.One:
		fill(dst, u.format.One())
	default:
		clear(dst)
	}
}

func (u *imageUnit) loadTexels() (fault *hw.Fault) {
	a, lanes := u.in.Image, u.w.Env.Lanes
	rows := bits.OnesCount8(a.Mask)
	switch {
	case u.image.Layout == nil || rows == 0:
		clear(u.data[:4*lanes])
		u.deliver()
		return nil
	case a.Kind == isa.ImageGather:
		rows, fault = 4, u.gather()
	case a.Kind == isa.ImageSize:
		u.measure()
	default:
		if a.Kind == isa.ImageSample {
			fault = u.sample()
		} else {
			fault = u.readTap(&u.taps[0])
		}
		row := 0
		each(uint64(a.Mask), func(channel int) { u.selectInto(row, channel); row++ })
	}
	if fault != nil {
		return fault
	}
	if u.in.Mem.D16 {
		u.narrow(rows)
	}
	u.deliver()
	return nil
}

// narrow packs rows of the result two to a register.
func (u *imageUnit) narrow(rows int) {
	lanes := u.w.Env.Lanes
	for row := range rows {
		for lane, v := range u.data[row*lanes:][:lanes] {
			if at := &u.data[row/2*lanes+lane]; row%2 == 0 {
				*at = u.format.Narrow(v)
			} else {
				*at |= u.format.Narrow(v) << 16
			}
		}
	}
}

// measure answers with the width, height, depth and number of levels. An array's layers follow its last side.
func (u *imageUnit) measure() {
	im, dst := u.image, u.data[:]
	answer := [4]int{im.Width, im.Height, im.Slices - im.FirstLayer, 1}
	if im.Geometry == tiling.Array1D {
		answer[1], answer[2] = answer[2], answer[1]
	}
	each(uint64(u.in.Image.Mask), func(i int) {
		for lane, level := range u.address[levelRow][:u.w.Env.Lanes] {
			dst[lane] = uint32(answer[i]) * bit(level == 0 || i == 3)
		}
		dst = dst[u.w.Env.Lanes:]
	})
}

// storedComponent says which of the values that a store sends gives one of the kernel's four channels, or -1 for
// zero. The store sends the channels in a mask.
func storedComponent(w *wave.Wave, channel int, sent uint8) int {
	switch {
	case channel < 0:
		return -1
	case sent>>channel&1 != 0:
		return bits.OnesCount8(sent & (1<<channel - 1))
	case w.Env.Target.Gen >= isa.RDNA4:
		return 0
	default:
		return -1
	}
}

func (u *imageUnit) storeTexels() *hw.Fault {
	w, sent, half := u.w, u.in.Image.Mask, u.in.Mem.D16
	if u.tapCount == 0 || sent == 0 {
		return nil
	}
	if u.format.Number == imagedesc.Gamma {
		return refuse(hw.ErrUnimplemented, u.in, "writes to an sRGB image, which ROCr makes read-only")
	}
	if half {
		sent = 1<<bits.OnesCount8(sent) - 1
	}
	data, lanes := registers(w, &u.in.Src[isa.SrcData]), w.Env.Lanes
	clear(u.elements[:(u.format.Bytes()+3)/4])
	for c := range 4 {
		switch i := storedComponent(w, slices.Index(u.image.Selects[:], imagedesc.X+imagedesc.Select(c)), sent); {
		case i < 0:
		case half:
			for lane, v := range data[i/2*lanes:][:lanes] {
				u.channels[0][lane] = v >> (i % 2 * 16) & 0xFFFF
			}
			u.format.Pack(&u.elements, u.channels[0][:lanes], c, true)
		default:
			u.format.Pack(&u.elements, data[i*lanes:][:lanes], c, false)
		}
	}
	return u.scatter(&u.taps[0])
}

// scatter is the reverse of fetch.
//
//go:norace
func (u *imageUnit) scatter(t *tap) *hw.Fault {
	size := u.format.Bytes()
	near := u.port.window(t.addr[bits.TrailingZeros64(t.inside)%texel.MaxLanes], mem.Write)
	for lanes := t.inside; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes) % texel.MaxLanes
		p := near.span(t.addr[lane], size)
		if len(p) == 4 {
			binary.LittleEndian.PutUint32(p, u.elements[0][lane])
			continue
		}
		for d := range (size + 3) / 4 {
			binary.LittleEndian.PutUint32(u.bytes[4*d:], u.elements[d][lane])
		}
		if p != nil {
			mem.Move(p, u.bytes[:])
		} else if fault := u.port.transfer(t.addr[lane], u.bytes[:size], mem.Write); fault != nil {
			return fault
		}
	}
	return nil
}

func (u *imageUnit) updateTexels() *hw.Fault {
	w, t := u.w, &u.taps[0]
	count, size := w.Env.Lanes, int(u.in.Mem.Bytes)
	if u.tapCount == 0 {
		t.inside = 0
	} else if size != u.format.Bytes() {
		return refuse(hw.ErrIllegalInstruction, u.in, "updates %d bytes, but the image's texels have %d", size, u.format.Bytes())
	}
	update, data := updateOf(w, u.in, false), registers(w, &u.in.Src[isa.SrcData])
	second := data[len(data)-size/4*count:]
	clear(u.data[:2*count])
	for lanes := t.inside; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		a := atomicLane{op: update, data: laneWord(data, count, lane, size), second: laneWord(second, count, lane, size)}
		a.returnTo(w, &u.in.Dst, lane)
		old, fault := u.port.update(t.addr[lane], u.bytes[:size], &a)
		if fault != nil {
			return fault
		}
		u.data[lane], u.data[count+lane] = uint32(old), uint32(old>>32)
	}
	u.deliver()
	return nil
}
