package lower

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// countRun adds one execution to the frame's [abi.RunTable], for so many bytes of code from the current instruction on.
func (l *lowerer) countRun(bytes uint32, exec *lir.Expr) {
	const table = unsafe.Offsetof(abi.Frame{}.Runs)
	var e abi.RunEntry
	index := uintptr(l.site.Offset/4+int64(l.salt)) % abi.NumRunEntries
	field := func(offset uintptr) *lir.Expr { return inFrame(table+index*unsafe.Sizeof(e)+offset, 8) }
	from, to := field(unsafe.Offsetof(e.From)), field(unsafe.Offsetof(e.To))
	times, lanes := field(unsafe.Offsetof(e.Times)), field(unsafe.Offsetof(e.Lanes))
	count := inFrame(table+unsafe.Offsetof(abi.RunTable{}.Count), 8)
	next := lir.Frame.Indexed(int32(table+unsafe.Offsetof(abi.RunTable{}.Taken)), count, 8, 8)

	start, ours, done := lir.TempA.Expr(), l.out.NewLabel(), l.out.NewLabel()
	end := start.Add(lir.Int(bytes))
	leave := l.coldExit(l.addExit(abi.Exit{Kind: abi.SumsExit, RunBytes: bytes}, done))
	claim := l.coldPath(func() {
		l.out.JumpIf(to, leave)
		l.out.Assign(from.Set(start), to.Set(end))
		l.out.Assign(next.Set(lir.Int(index)))
		l.out.Assign(count.Set(count.Add(lir.Int(1))))
		l.out.Jump(ours)
	}, noExit)
	l.out.Assign(start.Set(l.guestAddress(l.site.Offset)))
	l.out.JumpIf(start.Compare(lir.NotEqual, from), claim)
	l.out.JumpIf(end.Compare(lir.NotEqual, to), leave)
	l.out.Bind(ours)
	l.out.Assign(times.Set(times.Add(lir.Int(1))))
	l.out.Assign(lanes.Set(exec.Count(lir.OnesCount).Add(lanes)))
	l.out.Bind(done)
}
