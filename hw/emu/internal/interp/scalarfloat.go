package interp

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// scalarFloatHandlers run gfx12's scalar and pseudo-scalar float instructions as their vector counterparts.
func scalarFloatHandlers() handlerTable {
	t := handlerTable{
		isa.SCvtHiF32F16: func(it *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop {
			it.rewritten = *in
			it.rewritten.Src[0].Sel = isa.Word1
			return handlers[isa.SCvtF32F16](it, w, &it.rewritten)
		},
	}
	for op, vector := range vectorTwins {
		t[op] = func(it *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop {
			setScalar(w, &in.Dst, uint64(it.stages[0].onOneLane(w, in, vector).Dst[0]))
			return wave.Running
		}
	}
	for op, twin := range compareTwins {
		t[op] = comparingFloats(twin.op, twin.cond)
	}
	return t
}

var vectorTwins = map[isa.Op]isa.Op{
	isa.SAddF16: isa.VAddF16, isa.SAddF32: isa.VAddF32, isa.SSubF16: isa.VSubF16, isa.SSubF32: isa.VSubF32,
	isa.SMulF16: isa.VMulF16, isa.SMulF32: isa.VMulF32, isa.SFmacF16: isa.VFmaF16, isa.SFmacF32: isa.VFmaF32,
	isa.SFmaakF32: isa.VFmaF32, isa.SFmamkF32: isa.VFmaF32,
	isa.SMinNumF16: isa.VMinNumF16, isa.SMinNumF32: isa.VMinNumF32, isa.SMaxNumF16: isa.VMaxNumF16, isa.SMaxNumF32: isa.VMaxNumF32,
	isa.SMinF16: isa.VMinF16, isa.SMinF32: isa.VMinF32, isa.SMaxF16: isa.VMaxF16, isa.SMaxF32: isa.VMaxF32,
	isa.SMinimumF16: isa.VMinimumF16, isa.SMinimumF32: isa.VMinimumF32,
	isa.SMaximumF16: isa.VMaximumF16, isa.SMaximumF32: isa.VMaximumF32,
	isa.SCeilF16: isa.VCeilF16, isa.SCeilF32: isa.VCeilF32, isa.SFloorF16: isa.VFloorF16, isa.SFloorF32: isa.VFloorF32,
	isa.STruncF16: isa.VTruncF16, isa.STruncF32: isa.VTruncF32, isa.SRndneF16: isa.VRndneF16, isa.SRndneF32: isa.VRndneF32,
	isa.SCvtF16F32: isa.VCvtF16F32, isa.SCvtF32F16: isa.VCvtF32F16, isa.SCvtPkRtzF16F32: isa.VCvtPkRtzF16F32,
	isa.SCvtF32I32: isa.VCvtF32I32, isa.SCvtF32U32: isa.VCvtF32U32, isa.SCvtI32F32: isa.VCvtI32F32, isa.SCvtU32F32: isa.VCvtU32F32,
	isa.VSExpF16: isa.VExpF16, isa.VSExpF32: isa.VExpF32, isa.VSLogF16: isa.VLogF16, isa.VSLogF32: isa.VLogF32,
	isa.VSRcpF16: isa.VRcpF16, isa.VSRcpF32: isa.VRcpF32, isa.VSRsqF16: isa.VRsqF16, isa.VSRsqF32: isa.VRsqF32,
	isa.VSSqrtF16: isa.VSqrtF16, isa.VSSqrtF32: isa.VSqrtF32,
}

type compareTwin struct {
	op   isa.Op
	cond isa.Cond
}

var compareTwins = func() map[isa.Op]compareTwin {
	t := make(map[isa.Op]compareTwin)
	const less, equal, greater = isa.Less, isa.Equal, isa.Greater
	const anyOutcome = less | equal | greater | isa.Unordered
	for cond, ops := range map[isa.Cond][4]isa.Op{
		less:                   {isa.SCmpLtF16, isa.SCmpLtF32, isa.SCmpNltF16, isa.SCmpNltF32},
		equal:                  {isa.SCmpEqF16, isa.SCmpEqF32, isa.SCmpNeqF16, isa.SCmpNeqF32},
		greater:                {isa.SCmpGtF16, isa.SCmpGtF32, isa.SCmpNgtF16, isa.SCmpNgtF32},
		less | equal:           {isa.SCmpLeF16, isa.SCmpLeF32, isa.SCmpNleF16, isa.SCmpNleF32},
		less | greater:         {isa.SCmpLgF16, isa.SCmpLgF32, isa.SCmpNlgF16, isa.SCmpNlgF32},
		greater | equal:        {isa.SCmpGeF16, isa.SCmpGeF32, isa.SCmpNgeF16, isa.SCmpNgeF32},
		less | equal | greater: {isa.SCmpOF16, isa.SCmpOF32, isa.SCmpUF16, isa.SCmpUF32},
	} {
		t[ops[0]], t[ops[1]] = compareTwin{isa.VCmpF16, cond}, compareTwin{isa.VCmpF32, cond}
		t[ops[2]], t[ops[3]] = compareTwin{isa.VCmpF16, ^cond & anyOutcome}, compareTwin{isa.VCmpF32, ^cond & anyOutcome}
	}
	return t
}()

// VectorTwin gives the vector operation that a scalar float one means, with a compare's condition. For any other
// it gives [isa.Invalid].
func VectorTwin(op isa.Op) (isa.Op, isa.Cond) {
	if twin, ok := compareTwins[op]; ok {
		return twin.op, twin.cond
	}
	return vectorTwins[op], 0
}

func comparingFloats(vector isa.Op, cond isa.Cond) handler {
	return func(it *Interpreter, w *wave.Wave, in *isa.Inst) wave.Stop {
		it.rewritten = *in
		it.rewritten.Cond = cond
		w.SCC = uint32(it.stages[0].onOneLane(w, &it.rewritten, vector).MaskOut & 1)
		return wave.Running
	}
}
