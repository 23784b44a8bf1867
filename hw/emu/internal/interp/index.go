package interp

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An index out of range is no fault: compilers let it happen where the result goes unused. As on hardware,
// such a source is register 0, and such a destination cancels the instruction.

// indexHandlers address registers through M0.
func indexHandlers() handlerTable {
	source := func(m0 uint32) (src, dst uint32) { return m0, 0 }
	destination := func(m0 uint32) (src, dst uint32) { return 0, m0 }
	both := func(m0 uint32) (src, dst uint32) { return m0, m0 }
	split := func(m0 uint32) (src, dst uint32) { return m0 & 0x3FF, m0 >> 16 & 0x3FF }
	return handlerTable{
		isa.SMovrelsB32: relative(isa.SMovB32, source), isa.SMovreldB32: relative(isa.SMovB32, destination),
		isa.SMovrelsB64: relative(isa.SMovB64, source), isa.SMovreldB64: relative(isa.SMovB64, destination),
		isa.VMovrelsB32: relative(isa.VMovB32, source), isa.VMovreldB32: relative(isa.VMovB32, destination),
		isa.SMovrelsd2B32: relative(isa.SMovB32, split), isa.VMovrelsd2B32: relative(isa.VMovB32, split),
		isa.VMovrelsdB32: relative(isa.VMovB32, both),
		isa.VSwaprelB32: simple(func(w *wave.Wave, in *isa.Inst) {
			a, b := in.Src[0], in.Dst
			if src, dst := split(w.SGPR[isa.M0]); displace(w, &a, src) && displace(w, &b, dst) {
				x, y := registers(w, &a), registers(w, &b)
				each(w.Exec(), func(i int) { x[i], y[i] = y[i], x[i] })
			}
		}),

		isa.SSetGprIdxOn: simple(func(w *wave.Wave, in *isa.Inst) {
			w.Mode |= wave.GPRIndexing
			indexField.set(&w.SGPR[isa.M0], uint32(scalar(w, &in.Src[0])))
			indexedOperands.set(&w.SGPR[isa.M0], uint32(in.Imm))
		}),
		isa.SSetGprIdxOff:  simple(func(w *wave.Wave, _ *isa.Inst) { w.Mode &^= wave.GPRIndexing }),
		isa.SSetGprIdxIdx:  simple(func(w *wave.Wave, in *isa.Inst) { indexField.set(&w.SGPR[isa.M0], uint32(scalar(w, &in.Src[0]))) }),
		isa.SSetGprIdxMode: simple(func(w *wave.Wave, in *isa.Inst) { indexedOperands.set(&w.SGPR[isa.M0], uint32(in.Imm)) }),
		isa.SSetvskip: simple(func(w *wave.Wave, in *isa.Inst) {
			w.Mode = w.Mode&^skipVectors | skipVectors*wave.Mode(scalar(w, &in.Src[0])>>(scalar(w, &in.Src[1])&31)&1)
		}),
	}
}

// The fields of M0 under s_set_gpr_idx_on.
var indexField, indexedOperands = bitField{0, 8}, bitField{12, 4}

// displace moves an operand to a later register, and reports whether that is in range.
func displace(w *wave.Wave, o *isa.Operand, by uint32) bool {
	var limit int
	switch {
	case by == 0:
		return true
	case o.Kind == isa.SGPR:
		limit = int(isa.VCC)
	case isVector(o):
		limit = w.Env.Rows - w.Env.RowOf(o) + int(o.Reg)
	default:
		return true
	}
	if uint64(o.Reg)+uint64(by)+uint64(dwords(o)) > uint64(limit) {
		o.Reg = 0
		return false
	}
	o.Reg += isa.Reg(by)
	return true
}

func relative(op isa.Op, offsets func(m0 uint32) (src, dst uint32)) handler {
	return func(it *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop {
		src, dst := offsets(w.SGPR[isa.M0])
		moved := &it.rewritten
		*moved = *in
		moved.Op = op
		displace(w, &moved.Src[0], src)
		if !displace(w, &moved.Dst, dst) {
			return wave.Running
		}
		return handlers[op](it, w, moved)
	}
}

// executeInSpecialMode applies the modes of gfx9 that change what vector instructions do.
func (it *Interpreter) executeInSpecialMode(w *wave.Wave, in *isa.Inst) wave.Stop {
	switch vector := in.Unit == isa.VectorALU || in.Unit == isa.VectorMemory || in.Unit == isa.DataShare; {
	case vector && w.Mode&skipVectors != 0:
		return wave.Running
	case in.Unit != isa.VectorALU || w.Mode&wave.GPRIndexing == 0:
		return handlers[in.Op](it, w, in)
	}
	const destination = 3
	index, enabled := indexField.get(w.SGPR[isa.M0]), indexedOperands.get(w.SGPR[isa.M0])
	moved := &it.rewritten
	*moved = *in
	for i := range 3 {
		control := i
		switch in.Op {
		case isa.VMacF16, isa.VMacF32, isa.VFmacF32, isa.VFmacF64, isa.VCvtPkaccumU8F32:
			if i == 2 {
				control = destination
			}
		}
		if o := &moved.Src[i]; isVector(o) && enabled>>control&1 != 0 {
			displace(w, o, index)
		}
	}
	if isVector(&moved.Dst) && enabled>>destination&1 != 0 && !displace(w, &moved.Dst, index) {
		return wave.Running
	}
	return handlers[in.Op](it, w, moved)
}
