package interp

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func syncHandlers() handlerTable {
	t := handlerTable{
		isa.SBarrierSignal: simple(signalBarrier), isa.SBarrierSignalIsfirst: simple(signalBarrier),
		isa.SGetBarrierState: simple(readBarrier),
		isa.SBarrierWait:     stopping(wave.Running), // the trap handler's barrier; the workgroup's decodes as isa.SBarrier
	}
	for op := isa.DsGwsBarrier; usesGlobalSync(op); op++ {
		t[op] = (*Interpreter).globalSync
	}
	return t
}

// The barriers of gfx12. A kernel's use of the last two is ignored.
const (
	workgroupBarrier = -1
	trapBarrier      = -2
	nullBarrier      = 0
)

func barrierOf(in *isa.Inst) int32 {
	if in.Op == isa.SBarrierWait {
		return int32(int16(in.Imm))
	}
	return int32(in.Src[0].Value)
}

// SignalsBarrier reports whether all that an instruction does is to add one to [wave.Arrival.Signals].
func SignalsBarrier(in *isa.Inst) bool {
	return in.Op == isa.SBarrierSignal && barrierOf(in) == workgroupBarrier
}

func checkBarrier(in *isa.Inst) *hw.Fault {
	switch id, waits := barrierOf(in), in.Op == isa.SBarrierWait; {
	case !waits && in.Src[0].Kind != isa.Const, id < trapBarrier, id > nullBarrier, waits && id == nullBarrier:
		return refuse(hw.ErrIllegalInstruction, in, "names a barrier that RDNA 4 does not have")
	case in.Op == isa.SGetBarrierState && id != workgroupBarrier:
		return refuse(hw.ErrUnimplemented, in, "reads a barrier other than the workgroup's")
	}
	return nil
}

func signalBarrier(w *wave.Wave, in *isa.Inst) {
	counts := barrierOf(in) == workgroupBarrier
	if in.Op == isa.SBarrierSignalIsfirst {
		signals, members := w.Workgroup.Barrier(w)
		w.SCC = bit(counts && members > 0 && signals == 0)
	}
	w.Arrival.Signals += bit(counts)
}

func readBarrier(w *wave.Wave, in *isa.Inst) {
	signals, members := w.Workgroup.Barrier(w)
	setScalar(w, &in.Dst, uint64(signals<<16|members<<4)|uint64(bit(members > 0)))
}

func usesGlobalSync(op isa.Op) bool { return op >= isa.DsGwsBarrier && op <= isa.DsGwsSemaV }

// globalSync is ds_gws_*. A wave that must wait keeps a ticket, and stays at the instruction to show it again.
func (it *Interpreter) globalSync(w *wave.Wave, in *isa.Inst) wave.Stop {
	unit := w.Env.GlobalSync
	if unit == nil {
		return it.fail(refuse(hw.ErrIllegalInstruction, in, "needs global wave sync, which this queue was not given; use a cooperative launch"))
	}
	r := &unit[(w.SGPR[isa.M0]>>16+uint32(in.Mem.Offset))%uint32(len(unit))]
	if w.Ticket == 0 {
		request(w, in, r)
	}
	if w.Ticket != 0 && !r.HasReleased(w.Ticket) {
		it.next = w.PC
		return wave.Yielded
	}
	w.Ticket = 0
	return wave.Running
}

func request(w *wave.Wave, in *isa.Inst, r *wave.SyncResource) {
	var value uint32
	if data := &in.Src[isa.SrcData]; isVector(data) {
		value = registers(w, data)[bits.TrailingZeros64(w.Exec())%64] // lane 0 if none is active
	} else if w.Exec() == 0 {
		return
	}
	switch in.Op {
	case isa.DsGwsInit:
		r.Release(r.Waiting()) // what is left of a dispatch that was stopped
		r.Counter = value
	case isa.DsGwsBarrier:
		w.Ticket = r.Enqueue()
		if r.Counter == 0 {
			r.Release(r.Waiting())
			r.Counter = value
		} else {
			r.Counter--
		}
		return
	case isa.DsGwsSemaP:
		w.Ticket = r.Enqueue()
	case isa.DsGwsSemaV:
		r.Counter++
	case isa.DsGwsSemaBr:
		r.Counter += value
	default:
		r.Counter += r.Waiting()
	}
	served := min(r.Counter, r.Waiting())
	r.Counter -= served
	r.Release(served)
}
