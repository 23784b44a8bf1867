package isa

import (
	"math/bits"
	"strings"

	"github.com/pumice-gpu/pumice/internal/isa/internal/layout"
)

// imageFields locates the fields of an image instruction.
type imageFields struct {
	layout.Fields // Src0 is the first address, Dst the data, Src2 the image and Src3 the sampler

	dim, da, mask, unorm, a16, d16, lwe, r128 layout.Bits
	// more are the further addresses. Before gfx12 they are there only in a longer instruction.
	more []layout.Bits
}

func bitsAt(pos, width uint8) layout.Bits { return layout.Bits{Pos: pos, Width: width} }
func bitAt(pos uint8) layout.Bits         { return bitsAt(pos, 1) }
func vgprAt(pos uint8) layout.Bits        { return layout.Bits{Pos: pos, Width: 8, Vector: true} }
func sgprsAt(pos uint8) layout.Bits       { return layout.Bits{Pos: pos, Width: 5, Scale: 2} }

func vgprsFrom(pos uint8, count int) []layout.Bits {
	fields := make([]layout.Bits, count)
	for i := range fields {
		fields[i] = vgprAt(pos + 8*uint8(i))
	}
	return fields
}

var (
	gcnImage = imageFields{
		Fields: layout.Fields{
			layout.Src0: vgprAt(32), layout.Dst: vgprAt(40), layout.Src2: sgprsAt(48), layout.Src3: sgprsAt(53),
			layout.GLC: bitAt(13), layout.SLC: bitAt(25), layout.TFE: bitAt(16),
		},
		mask: bitsAt(8, 4), unorm: bitAt(12), da: bitAt(14), a16: bitAt(15), lwe: bitAt(17), d16: bitAt(63),
	}
	cdna2Image = func() imageFields {
		f := gcnImage
		f.Fields[layout.Acc], f.Fields[layout.TFE], f.Fields[layout.SCC] = bitAt(16), layout.Bits{}, bitAt(7)
		return f
	}()
	rdna2Image = imageFields{
		Fields: layout.Fields{
			layout.Src0: vgprAt(32), layout.Dst: vgprAt(40), layout.Src2: sgprsAt(48), layout.Src3: sgprsAt(53),
			layout.DLC: bitAt(7), layout.GLC: bitAt(13), layout.SLC: bitAt(25), layout.TFE: bitAt(16),
		},
		dim: bitsAt(3, 3), mask: bitsAt(8, 4), unorm: bitAt(12), r128: bitAt(15), lwe: bitAt(17), a16: bitAt(62), d16: bitAt(63),
		more: vgprsFrom(64, 12),
	}
	rdna3Image = imageFields{
		Fields: layout.Fields{
			layout.Src0: vgprAt(32), layout.Dst: vgprAt(40), layout.Src2: sgprsAt(48), layout.Src3: sgprsAt(58),
			layout.SLC: bitAt(12), layout.DLC: bitAt(13), layout.GLC: bitAt(14), layout.TFE: bitAt(53),
		},
		dim: bitsAt(2, 3), unorm: bitAt(7), mask: bitsAt(8, 4), r128: bitAt(15), a16: bitAt(16), d16: bitAt(17), lwe: bitAt(54),
		more: vgprsFrom(64, 4),
	}
	rdna4Image = imageFields{
		Fields: layout.Fields{
			layout.Dst: vgprAt(32), layout.Src2: bitsAt(41, 9), layout.Src0: vgprAt(64),
			layout.Scope: bitsAt(50, 2), layout.Hint: bitsAt(52, 3), layout.TFE: bitAt(55),
		},
		dim: bitsAt(0, 3), r128: bitAt(4), d16: bitAt(5), a16: bitAt(6), mask: bitsAt(22, 4),
		more: append(vgprsFrom(72, 3), vgprAt(56)),
	}
	rdna4Sample = func() imageFields {
		f := rdna4Image
		f.Fields[layout.TFE], f.Fields[layout.Src3] = bitAt(3), bitsAt(55, 9)
		f.unorm, f.lwe, f.more = bitAt(13), bitAt(40), f.more[:3]
		return f
	}()
)

func (e *encoded) imageFields() *imageFields {
	switch {
	case e.format.Encoding == layout.Sample:
		return &rdna4Sample
	case e.gen == RDNA4:
		return &rdna4Image
	case e.gen == RDNA3:
		return &rdna3Image
	case e.gen.IsGFX10():
		return &rdna2Image
	case e.gen == CDNA2:
		return &cdna2Image
	default:
		return &gcnImage
	}
}

func (e *encoded) isSet(b layout.Bits) bool { return b.Get(&e.words) != 0 }

func (d *decoder) image() {
	d.Size += 4 * uint8(d.get(layout.ExtraWords))
	f := d.imageFields()
	d.fields = &f.Fields
	a := &ImageAccess{
		Dim: Dim(f.dim.Get(&d.words)), Layered: d.isSet(f.da), Mask: uint8(f.mask.Get(&d.words)),
		A16: d.isSet(f.a16), Unnormalized: d.isSet(f.unorm),
	}
	d.Image = a
	operation := a.readMnemonic(d.opcode.name)
	if d.gen < RDNA1 {
		if a.Dim = DimOfDescriptor; a.A16 {
			a.Parts |= PartG16
		}
	}
	d.Mem = Mem{Space: Texture, D16: d.isSet(f.d16), TFE: d.flag(layout.TFE) || d.isSet(f.lwe) && a.Kind >= ImageSample}
	d.imageAddress(f)
	d.imageData(operation)

	descriptor := uint8(8)
	if d.isSet(f.r128) {
		descriptor = 4
	}
	d.imageOperand(slotSrc2, layout.Src2, descriptor)
	if a.Kind >= ImageSample {
		d.imageOperand(slotSrc3, layout.Src3, 4)
	}
}

func (d *decoder) imageOperand(s slot, field layout.Field, dwords uint8) *Operand {
	a := arg{slot: s, field: field, dwords: dwords, dwords32: dwords}
	if field == layout.Dst && d.flag(layout.Acc) {
		a.flags = accumulation
	}
	o := d.setOperand(&a, d.code(&a))
	if !d.fields[field].Vector && o.Kind != SGPR {
		d.refuse("needs its descriptors in scalar registers")
	}
	return o
}

// scatteredAddresses is how many fields after the first name registers of the address.
func (in *Inst) scatteredAddresses(f *imageFields) int {
	if in.gen == RDNA4 {
		return len(f.more)
	}
	return int(in.Size) - 8
}

func (d *decoder) imageAddress(f *imageFields) {
	a := d.Image
	_, total := a.AddressLayout(a.Dim)
	more := f.more[:d.scatteredAddresses(f)]
	run := 1
	switch {
	case d.gen < RDNA1:
		// The shortest that any descriptor allows.
		before, _ := a.AddressLayout(Dim1D)
		run += before - a.count(PartGradients)
	case len(more) == 0:
		run = total
	case d.gen.IsGFX10() && total > 1+len(more):
		d.refuse("has too few address registers")
	}
	// What the last field cannot name follows it.
	next := d.imageOperand(slotSrc0, layout.Src0, uint8(run)).Reg
	for i := range total {
		if 0 < i && i <= len(more) {
			next = Reg(more[i-1].Get(&d.words))
		}
		if next > 255 {
			if d.gen >= RDNA1 {
				d.refuse("runs past the last vector register")
			}
			break
		}
		a.Address = append(a.Address, next)
		next++
	}
}

// imageDataRegisters is the number of registers that hold the channels.
func (in *Inst) imageDataRegisters() uint8 {
	n := uint8(max(bits.OnesCount8(in.Image.Mask), 1))
	if k := in.Image.Kind; k == ImageGather || k == ImageGatherRow || k == ImageLoadSamples && in.gen >= RDNA3 {
		n = 4
	}
	if in.Mem.D16 {
		return (n + 1) / 2
	}
	return n
}

func (d *decoder) imageData(operation string) {
	a, m, dwords := d.Image, &d.Mem, d.imageDataRegisters()
	if m.D16 && (a.Has(PartPacked) || a.Kind == ImageAtomic || a.Kind == ImageSize || a.Kind == ImageLOD) {
		d.refuse("has no 16-bit form")
	}
	switch a.Kind {
	case ImageAtomic:
		d.imageAtomic(operation, dwords)
	case ImageStore:
		d.coherence()
		d.imageOperand(slotSrc1, layout.Dst, dwords)
	default:
		if d.coherence(); m.TFE {
			dwords++
		}
		d.imageOperand(slotDst, layout.Dst, dwords)
	}
}

func (d *decoder) imageAtomic(operation string, dwords uint8) {
	m, update := &d.Mem, imageAtomics[strings.TrimSuffix(operation, "_uint")]
	m.Atomic, m.Bytes = update.op, 4*dwords
	if m.Atomic == AtomicCompareSwap {
		m.Bytes /= 2
	}
	if m.Bytes == 8 {
		update.typ = map[Type]Type{U32: U64, I32: I64, F32: F64}[update.typ]
	}
	if d.Image.Mask != 1<<dwords-1 || m.Bytes != 4 && m.Bytes != 8 || update.typ == Bits {
		d.refuse("has a dmask that fits no atomic")
	}
	d.imageOperand(slotSrc1, layout.Dst, dwords).Type = update.typ
	if d.coherence() {
		if dwords = m.Bytes / 4; m.TFE {
			dwords++
		}
		d.imageOperand(slotDst, layout.Dst, dwords)
	}
}
