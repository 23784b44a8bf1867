package jit

import (
	"bytes"
	"weak"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A unit is one piece of native code. Its pages are unmapped once nothing refers to it.
type unit struct {
	serial uint32
	base   uintptr
	exits  []exit
	source source
}

// Native code returns a wave.Stop, having set the PC; or else its unit's serial, which is never zero, above
// the index of an exit.
const firstExitCode = 1 << 32

// An exit is a place where native code needs Go.
type exit struct {
	kind   exitKind
	refund int32 // instructions that the block was charged for and that have not completed
	pc     hw.Addr
	ramps  []unstoredRamp // in lockstep

	// These are of the exits after which the code resumes.
	end           hw.Addr // of a run
	inst          *isa.Inst
	resume, retry int32 // offsets in the code: past the instruction, and at its bounds check
	window        uint16
}

type exitKind uint8

const (
	jumpExit   exitKind = iota // the wave's PC is set, and has to be looked up
	leaveExit                  // the general code takes over from lockstep
	stepExit                   // the interpreter executes the instruction, wherever that leads
	assistExit                 // the interpreter executes it, and the code resumes
	missExit                   // an access is outside its window, which may only need filling
	beforeExit                 // for the observer
	runsExit                   // likewise
	sumsExit
)

// A source is the guest code that a unit was made from. A cache flush makes the unit suspect, not stale:
// loading one kernel must not recompile all the others.
type source struct {
	runs  []codeRun
	spare []byte // room after the last

	space      weak.Pointer[mem.Space] // where it was last seen
	generation uint64
}

type codeRun struct {
	start hw.Addr
	bytes []byte
}

func (s *source) note(pc hw.Addr, code []byte) {
	if last := len(s.runs) - 1; last < 0 || s.runs[last].start+hw.Addr(len(s.runs[last].bytes)) != pc {
		s.runs = append(s.runs, codeRun{pc, s.spare})
	}
	run := &s.runs[len(s.runs)-1]
	run.bytes = append(run.bytes, code...)
	s.spare = run.bytes[len(run.bytes):]
}

func (s *source) seenIn(space *mem.Space) {
	s.space, s.generation = weak.Make(space), space.CodeGeneration()
}

func (s *source) matches(space *mem.Space) bool {
	if s.space.Value() == space && s.generation == space.CodeGeneration() {
		return true
	}
	for _, run := range s.runs {
		now := make([]byte, len(run.bytes))
		if space.Fetch(run.start, now) != nil || !bytes.Equal(now, run.bytes) {
			return false
		}
	}
	s.seenIn(space)
	return true
}
