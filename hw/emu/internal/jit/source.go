package jit

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// A sourceCopy stands in for the memory of an [ssa.Source].
type sourceCopy [(64/ssa.MinSourceWidth-1)*ssa.MaxSourcePitch/4 + 64]uint32

// interpretFolded executes a load that a run was to make, and has the run fetch a copy of what it gave. The run has yet to read
// the wave's rows as they were, so they are put back.
func (t *Thread) interpretFolded(w *wave.Wave, x *exit) wave.Stop {
	first := w.Env.RowOf(&x.inst.Dst)
	var changed wave.RowSet
	changed.Add(first, int(x.inst.Dst.Dwords))
	for _, r := range x.Unstored {
		changed.Add(int(r.Row), 1)
	}
	t.savedRows = t.savedRows[:0]
	for row := range changed.All() {
		t.savedRows = append(t.savedRows, w.Row(row)...)
	}

	if stop := t.interpret(w, x); stop != wave.Running {
		return stop
	}
	for i := range int(x.inst.Dst.Dwords) {
		t.copySource(x.Source.Plus(i), w.Row(first+i))
	}

	saved := t.savedRows
	for row := range changed.All() {
		saved = saved[copy(w.Row(row), saved):]
	}
	return wave.Running
}

// copySource lays lanes out as a source has them. Those that share a place have loaded the same.
func (t *Thread) copySource(s ssa.Source, lanes []uint32) {
	if t.sourceCopies[s.Slot()] == nil {
		t.sourceCopies[s.Slot()] = new(sourceCopy)
	}
	copied := t.sourceCopies[s.Slot()]
	pitch, isKnown := s.Pitch()
	if !isKnown {
		pitch = 4 * s.Width()
	}
	for lane, value := range lanes {
		copied[s.Offset(lane, pitch)/4] = value
	}
	t.frame.Sources[s.Slot()] = lir.SourceSlot{Start: uintptr(unsafe.Pointer(copied)), Gap: int64(pitch - s.Width()*s.Stride())}
}
