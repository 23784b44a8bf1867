package lir

import (
	"math/bits"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// A SourceSlot says where an [ssa.Source] lies. A lane's dword is at Start + line×Gap + lane×stride.
type SourceSlot struct {
	Start uintptr
	Gap   int64 // the pitch, less the line's own bytes. It is not used if the pitch is built in
}

// SourceStart is where a slot's Start lies in the frame.
func SourceStart(slot int) int32 {
	return int32(unsafe.Offsetof(WorkArea{}.Sources)) + int32(slot)*int32(unsafe.Sizeof(SourceSlot{}))
}

// SourceGap is where its Gap does.
func SourceGap(slot int) int32 { return SourceStart(slot) + int32(unsafe.Offsetof(SourceSlot{}.Gap)) }

// A FetchAddress is that of one host vector of a source: the base + cursor×Slope + Offset, where the cursor is the first lane of
// the loop's iteration.
type FetchAddress struct {
	Base   FetchBase
	Slope  uint8 // 0, 1, 2, 4 or 8
	Offset int32
}

// A FetchBase is a slot's Start + ((cursor+Lane)>>Shift)×gap. The copies of a body often have the same.
type FetchBase struct {
	Slot, Lane int
	Shift      uint8
	// The gap is the slot's, or else the constant.
	HasSlotGap bool
	Gap        int32
}

// HasGap reports whether the base is more than the slot's Start.
func (b FetchBase) HasGap() bool { return b.HasSlotGap || b.Gap != 0 }

// AddressOfFetch is for the vector that starts so many lanes after the cursor, in a loop that takes step of a wave's lanes at a time.
func AddressOfFetch(s ssa.Source, lane, step, lanes int) FetchAddress {
	base := FetchBase{Slot: s.Slot(), Shift: uint8(bits.TrailingZeros(uint(s.Width())))}
	pitch, isKnown := s.Pitch()
	if !isKnown {
		base.HasSlotGap, base.Lane = true, lane-lane%s.Width()
		return FetchAddress{base, uint8(s.Stride()), int32(lane * s.Stride())}
	}
	offset := int32(s.Offset(lane, pitch))
	for _, slope := range [...]int{0, 1, 2, 4, 8} {
		if isLinear(s, pitch, slope, step, lanes) {
			return FetchAddress{base, uint8(slope), offset}
		}
	}
	base.Gap = int32(pitch - s.Width()*s.Stride())
	return FetchAddress{base, uint8(s.Stride()), offset}
}

func isLinear(s ssa.Source, pitch, slope, step, lanes int) bool {
	for cursor := step; cursor < lanes; cursor += step {
		if s.Offset(cursor, pitch) != cursor*slope {
			return false
		}
	}
	return true
}

// SourceOf is the source that a step fetches from, or zero.
func (l *Loop) SourceOf(step *Step) ssa.Source {
	if step.Kind != Compute || l.Nodes[step.Index].Op != ssa.Fetch {
		return 0
	}
	return ssa.Source(l.Nodes[step.Index].Imm)
}
