package jit

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func (w *window) holds(addr hw.Addr) bool { return uint64(addr-w.start) < w.size }

// fill points a window at the memory of the address that missed it. It reports whether that might help.
func (t *Thread) fill(by *wave.Wave, x *exit) bool {
	w, access, missed := &t.frame.windows[x.window], [...]mem.Access{mem.Read, mem.Write}[x.window%2], t.frame.missed
	if w.holds(missed) && !marksStores(t.env) {
		return false
	}
	m := t.env.Space.Find(missed)
	if m == nil || m.Access&access == 0 || m.Start >= ir.Unbounded {
		return false
	}
	base, data, marks := m.Start, m.Data, uintptr(0)
	switch {
	case uint64(len(data)) >= m.Size:
		data = data[:m.Size]
	case t.committing || !marksStores(t.env): // a native atomic would change only the copy
		return false
	default:
		copied := m.Window(missed, t.frame.extent, access)
		base, data = copied.Start, copied.Data
		if data == nil {
			return false
		}
		marks = uintptr(unsafe.Pointer(&copied.Marks[0])) - uintptr(unsafe.Pointer(&data[0]))
	}
	start, end := base, base+hw.Addr(len(data))
	if t.env.Hooks&wave.HookBounds != 0 {
		allowed, size := by.Observer.Allowed(missed, access == mem.Write)
		if uint64(missed-allowed) >= size {
			return false
		}
		start = max(start, allowed)
		end = min(end, allowed+hw.Addr(size))
	}
	if w.holds(missed) && end <= w.end {
		return false
	}
	if w.size == 0 && w.end == 0 {
		t.filled = append(t.filled, x.window)
	}
	*w = window{start: start, end: end, size: uint64(end - start), bias: uintptr(unsafe.Pointer(&data[0])) - uintptr(base), marks: marks}
	if m.System {
		w.watched = 1
	}
	return true
}

// marksStores reports whether a dispatch may store to copies of foreign memory.
func marksStores(env *wave.Env) bool { return env.Space.Cache() != nil }

// leaveFlags comes before a store through a window, and gives the interpreter one that may be a flag for the host.
func (l *lowerer) leaveFlags(window uint16, a *access) {
	if !l.marks || l.in.Op != isa.Store {
		return
	}
	plain, flag := l.out.NewLabel(), l.coldAssist(a.done)
	l.out.JumpIf(l.windowAt(window).watched.Zero(), plain)
	l.out.JumpIf(ir.Wave.Field(releasedOffset, 1), flag)
	l.out.JumpIf(a.mayBeFlag(), flag)
	l.out.Bind(plain)
}

func (a *access) mayBeFlag() *ir.Expr { return a.extent.Compare(ir.Below, ir.Int(wave.FlagBytes+1)) }

// fenceFlags keeps a store that may be a flag after the wave's earlier accesses.
func (l *lowerer) fenceFlags(a *access) {
	if l.in.Op == isa.Store && !l.in.commits {
		l.out.Fence(a.mayBeFlag())
	}
}

// noteRelease keeps [wave.Wave.Released], and the order that a release asks for.
func (l *lowerer) noteRelease() {
	sign := wave.ReleaseOf(l.in.Op)
	if sign == 0 {
		return
	}
	l.out.Fence(ir.Int(1))
	if l.marks {
		released := ir.Wave.Field(releasedOffset, 1)
		l.out.Assign(released.Set(released.Or(ir.Int(sign))))
	}
}

// mark follows a store through the instruction's window, and repeats it with ones if the window asks for that.
func (t *transfer) mark(survey int) {
	if !t.marks || t.in.Op != isa.Store {
		return
	}
	distance, done := t.windowAt(t.window).marks, t.out.NewLabel()
	t.out.JumpIf(distance.Zero(), done)
	t.out.Fence(ir.Int(1)) // another thread may take a mark at once
	t.out.Assign(ir.Host.Expr().Set(ir.Host.Expr().Add(distance)))
	t.move(survey, ir.Row{Base: ir.Frame, Offset: onesOffset}, t.element, 0)
	t.out.Bind(done)
}

// closeWindow is for a flat store that goes to LDS, and must not be marked as its window's last one was.
func (t *transfer) closeWindow() {
	w, unmarked := t.windowAt(t.window), t.out.NewLabel()
	t.out.JumpIf(w.marks.Zero(), unmarked)
	t.out.Assign(w.marks.Set(ir.Int(0)), w.size.Set(ir.Int(0)), w.end.Set(w.start))
	t.out.Bind(unmarked)
}
