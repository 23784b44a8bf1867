package jit

import (
	"math/bits"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A runTable sums the runs of one turn in native code, since leaving it for each would cost more than most
// of them do. A run whose entry another has taken does leave.
type runTable struct {
	entries [numRunEntries]runEntry
	taken   [numRunEntries]uint64 // the indexes of those in use
	count   uint64
}

type runEntry struct {
	from, to     hw.Addr // zero while the entry is free
	times, lanes uint64
}

const numRunEntries = 1024

// countRun emits the counting of the run that starts at the current instruction.
func (l *lowerer) countRun(end hw.Addr) {
	const table = int32(unsafe.Offsetof(frame{}.runs))
	index := uintptr(l.in.pc / 4 % numRunEntries)
	field := func(offset uintptr) *ir.Expr {
		return ir.Frame.Field(table+int32(index*unsafe.Sizeof(runEntry{})+offset), 8)
	}
	from, to := field(unsafe.Offsetof(runEntry{}.from)), field(unsafe.Offsetof(runEntry{}.to))
	times, lanes := field(unsafe.Offsetof(runEntry{}.times)), field(unsafe.Offsetof(runEntry{}.lanes))
	count := ir.Frame.Field(table+int32(unsafe.Offsetof(runTable{}.count)), 8)
	next := ir.Frame.Indexed(table+int32(unsafe.Offsetof(runTable{}.taken)), count, 8, 8)

	start, ours, done := ir.Int(l.in.pc), l.out.NewLabel(), l.out.NewLabel()
	code := l.assistCode(sumsExit, done, done, 0)
	l.unit.exits[len(l.unit.exits)-1].end = end
	leave := l.coldPath(nil, code)
	claim := l.coldPath(func() {
		l.out.JumpIf(to.NonZero(), leave)
		l.out.Assign(from.Set(start), to.Set(ir.Int(end)))
		l.out.Assign(next.Set(ir.Int(index)))
		l.out.Assign(count.Set(count.Add(ir.Int(1))))
		l.out.Jump(ours)
	}, 0)
	l.out.JumpIf(from.Compare(ir.NotEqual, start), claim)
	l.out.JumpIf(to.Compare(ir.NotEqual, ir.Int(end)), leave)
	l.out.Bind(ours)
	exec := ir.Wave.Field(sgprAt(isa.EXEC), uint8(l.layout.Lanes/8))
	l.out.Assign(times.Set(times.Add(ir.Int(1))), lanes.Set(lanes.Add(exec.Count(ir.OnesCount))))
	l.out.Bind(done)
}

func reportRun(w *wave.Wave, x *exit) {
	w.Observer.Sums(w, x.pc, x.end, 1, uint64(bits.OnesCount64(w.Exec())))
}

// report passes the sums on at the end of a turn.
func (r *runTable) report(w *wave.Wave) {
	for _, index := range r.taken[:r.count] {
		e := &r.entries[index]
		w.Observer.Sums(w, e.from, e.to, e.times, e.lanes)
		*e = runEntry{}
	}
	r.count = 0
}
