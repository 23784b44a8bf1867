package ssa

import "fmt"

// A Source is memory from which a run fetches a dword for each lane. Its address is in a slot of the work area. Zero is none.
type Source uint64

// The limits of sources.
const (
	MaxSources     = 64 // in a run
	MinSourceWidth = 16 // so that no host vector spans two lines
	MaxSourcePitch = 1024
)

const (
	sourceStrideShift = 8
	sourceWidthShift  = 16
	sourcePitchShift  = 24 // one more than the pitch, or zero
)

// NewSource is for a pattern whose stride is 0 or 4.
func NewSource(slot int, p Pattern) Source {
	return Source(slot) | Source(p.Stride())<<sourceStrideShift | Source(p.Width())<<sourceWidthShift
}

// WithPitch builds a constant pitch into the source, unless it is large or not of whole dwords.
func (s Source) WithPitch(pitch uint64) Source {
	if pitch > MaxSourcePitch || pitch%4 != 0 {
		return s
	}
	return s | Source(pitch+1)<<sourcePitchShift
}

// Plus is the like source so many slots on.
func (s Source) Plus(slots int) Source { return s + Source(slots) }

// Slot has the address of the first lane's dword.
func (s Source) Slot() int { return int(uint8(s)) }

// Stride is the distance from lane to lane in a line.
func (s Source) Stride() int { return int(uint8(s >> sourceStrideShift)) }

// Width is the number of lanes in a line.
func (s Source) Width() int { return int(uint8(s >> sourceWidthShift)) }

// Pitch is the distance from line to line, if that is built in.
func (s Source) Pitch() (pitch int, isKnown bool) {
	return int(s>>sourcePitchShift) - 1, s>>sourcePitchShift != 0
}

// Offset is where a lane's dword lies, given the pitch.
func (s Source) Offset(lane, pitch int) int { return lane/s.Width()*pitch + lane%s.Width()*s.Stride() }

func (s Source) String() string {
	text := fmt.Sprintf("source%d stride=%d width=%d", s.Slot(), s.Stride(), s.Width())
	if pitch, isKnown := s.Pitch(); isKnown {
		text += fmt.Sprint(" pitch=", pitch)
	}
	return text
}
