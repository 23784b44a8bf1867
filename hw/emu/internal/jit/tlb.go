package jit

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// fillTLB points an entry at the memory of the address that missed it. It reports whether that might help.
func (t *Thread) fillTLB(w *wave.Wave, index uint16) bool {
	e, access, missed := &t.frame.TLB[index], [...]mem.Access{mem.Read, mem.Write}[index%2], t.frame.Missed
	holds, hasCopies := uint64(missed-e.Start) < e.Size, t.env.Space.Cache() != nil
	if holds && !hasCopies {
		return false
	}
	m := t.env.Space.Find(missed)
	if m == nil || m.Access&access == 0 || m.Start >= lir.Unbounded {
		return false
	}
	base, data, marks := m.Start, m.Data, uintptr(0)
	switch {
	case uint64(len(data)) >= m.Size:
		data = data[:m.Size]
	case t.committing || !hasCopies: // a native atomic would change only the copy
		return false
	default:
		copied := m.Window(missed, t.frame.Extent, access)
		base, data = copied.Start, copied.Data
		if data == nil {
			return false
		}
		marks = uintptr(unsafe.Pointer(&copied.Marks[0])) - uintptr(unsafe.Pointer(&data[0]))
	}
	start, end := base, base+hw.Addr(len(data))
	if t.env.Hooks&wave.HookBounds != 0 {
		allowed, size := w.Observer.Allowed(missed, access == mem.Write)
		if uint64(missed-allowed) >= size {
			return false
		}
		start = max(start, allowed)
		end = min(end, allowed+hw.Addr(size))
	}
	if holds && end <= e.End {
		return false
	}
	if e.Size == 0 && e.End == 0 {
		t.filled = append(t.filled, index)
	}
	*e = abi.TLBEntry{Start: start, End: end, Size: uint64(end - start), Bias: uintptr(unsafe.Pointer(&data[0])) - uintptr(base), Marks: marks}
	if m.System {
		e.Watched = 1
	}
	return true
}

func (t *Thread) flushTLB() {
	for _, index := range t.filled {
		t.frame.TLB[index] = abi.TLBEntry{}
	}
	t.filled = t.filled[:0]
}
