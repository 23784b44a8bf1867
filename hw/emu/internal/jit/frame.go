package jit

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A frame is a thread's memory that native code reaches through ir.Frame.
type frame struct {
	ir.WorkArea
	rows      [numTempRows * 64]uint32
	laneIndex [64]uint32
	laneBytes [64]uint32     // four times that
	ones      [4 * 64]uint32 // rows to store as marks
	leads     [wave.MaxRows]lead
	masks     [numMaskWords]uint64 // copies of the lane masks that a loop reads
	doubt     uint64               // lanes that need the interpreter
	words     [3]uint64            // for atomics
	missed    hw.Addr              // the address behind a missExit
	extent    uint64               // and how many bytes from there it needs

	ldsAperture, scratchAperture hw.Addr
	scratchBytes                 uint64

	batch   waveBatch
	resumes [maxWaves]uintptr // by index, for waves that may go on in lockstep
	targets [numTargets]target
	windows [numWindows]window
	trails  [numTrails][maxWaves]ir.Trail
	runs    runTable
}

const (
	numTempRows  = 2 * (2*maxFactors + maxSums)
	numMaskWords = 32
	numTargets   = 256
	numWindows   = 1024
	numTrails    = 64
	maxWaves     = 32 // in a workgroup
)

// A lead is the parts of a row's ramp that are not literals.
type lead struct{ first, pitch uint32 }

// A target caches the code for a point, for jumps through a register and for the start of a turn.
type target struct {
	pc      hw.Addr
	mode    uint64 // see point.tag
	address uintptr
	_       uint64
}

// tag is a point's mode as a target holds it. It is never zero.
func (p point) tag() uint64 {
	if p.commits {
		return 2<<32 | uint64(p.mode)
	}
	return 1<<32 | uint64(p.mode)
}

// A window caches the mapping that a memory instruction last used. Even ones allow reading, odd ones
// writing. An empty one lets nothing through.
type window struct {
	start hw.Addr
	end   hw.Addr
	size  uint64
	bias  uintptr // from a guest address to the host's
	marks uintptr // from a byte that is stored to its mark, or zero if it needs none; see mem.Window
	// watched is not zero for memory in which a store may be a flag for the host.
	watched uintptr
}

// The offsets that are built into code.
const (
	sgprOffset        = int32(unsafe.Offsetof(wave.Wave{}.SGPR))
	pcOffset          = int32(unsafe.Offsetof(wave.Wave{}.PC))
	sccOffset         = int32(unsafe.Offsetof(wave.Wave{}.SCC))
	modeOffset        = int32(unsafe.Offsetof(wave.Wave{}.Mode))
	signalsOffset     = int32(unsafe.Offsetof(wave.Wave{}.Arrival) + unsafe.Offsetof(wave.Arrival{}.Signals))
	budgetOffset      = int32(unsafe.Offsetof(wave.Wave{}.Budget))
	schedModeOffset   = int32(unsafe.Offsetof(wave.Wave{}.SchedMode))
	defersOffset      = int32(unsafe.Offsetof(wave.Wave{}.Defers))
	releasedOffset    = int32(unsafe.Offsetof(wave.Wave{}.Released))
	loadedOffset      = int32(unsafe.Offsetof(wave.Wave{}.Loaded))
	scratchBaseOffset = int32(unsafe.Offsetof(wave.Wave{}.ScratchBase))
	waveIndexOffset   = int32(unsafe.Offsetof(wave.Wave{}.Place) + unsafe.Offsetof(wave.Place{}.Index))
	ldsDataOffset     = int32(unsafe.Offsetof(wave.Wave{}.LDS))
	ldsSizeOffset     = ldsDataOffset + int32(unsafe.Sizeof(uintptr(0)))

	tempRowsOffset        = int32(unsafe.Offsetof(frame{}.rows))
	laneIndexOffset       = int32(unsafe.Offsetof(frame{}.laneIndex))
	laneBytesOffset       = int32(unsafe.Offsetof(frame{}.laneBytes))
	masksOffset           = int32(unsafe.Offsetof(frame{}.masks))
	doubtOffset           = int32(unsafe.Offsetof(frame{}.doubt))
	wordsOffset           = int32(unsafe.Offsetof(frame{}.words))
	missedOffset          = int32(unsafe.Offsetof(frame{}.missed))
	extentOffset          = int32(unsafe.Offsetof(frame{}.extent))
	onesOffset            = int32(unsafe.Offsetof(frame{}.ones))
	ldsApertureOffset     = int32(unsafe.Offsetof(frame{}.ldsAperture))
	scratchApertureOffset = int32(unsafe.Offsetof(frame{}.scratchAperture))
	scratchBytesOffset    = int32(unsafe.Offsetof(frame{}.scratchBytes))
	resumesOffset         = int32(unsafe.Offsetof(frame{}.resumes))
	targetsOffset         = int32(unsafe.Offsetof(frame{}.targets))
	windowsOffset         = int32(unsafe.Offsetof(frame{}.windows))
)

func sgprAt(r isa.Reg) int32 { return sgprOffset + 4*int32(r) }

// fields are the places that most instructions name, as expressions that a lowerer makes once.
type fields struct {
	sgprs   [isa.NumSGPRs][2]*ir.Expr // alone, and with the next
	windows [numWindows]windowFields
	leads   [wave.MaxRows]struct{ first, pitch *ir.Expr }
	surveys [ir.NumSurveys]struct{ anchor, lowest, span *ir.Expr }
}

func (f *fields) sgprField(r isa.Reg, dwords uint8) *ir.Expr {
	field := &f.sgprs[r][dwords-1]
	if *field == nil {
		*field = ir.Wave.Field(sgprAt(r), 4*dwords)
	}
	return *field
}

type windowFields struct{ start, end, size, bias, marks, watched *ir.Expr }

func (f *fields) windowAt(index uint16) *windowFields {
	known := &f.windows[index]
	if known.start == nil {
		var w window
		field := func(offset uintptr) *ir.Expr {
			return ir.Frame.Field(windowsOffset+int32(uintptr(index)*unsafe.Sizeof(w)+offset), 8)
		}
		known.start, known.end = field(unsafe.Offsetof(w.start)), field(unsafe.Offsetof(w.end))
		known.size, known.bias = field(unsafe.Offsetof(w.size)), field(unsafe.Offsetof(w.bias))
		known.marks, known.watched = field(unsafe.Offsetof(w.marks)), field(unsafe.Offsetof(w.watched))
	}
	return known
}

func (f *fields) surveyFields(index int) (anchor, lowest, span *ir.Expr) {
	known := &f.surveys[index]
	if known.anchor == nil {
		field := func(offset int32) *ir.Expr { return ir.Frame.Field(ir.SurveyOffset(index)+offset, 8) }
		known.anchor, known.lowest, known.span = field(ir.AnchorField), field(ir.LowestField), field(ir.SpanField)
	}
	return known.anchor, known.lowest, known.span
}

func (f *fields) leadOf(row int) (first, pitch *ir.Expr) {
	known := &f.leads[row]
	if known.first == nil {
		at := int32(unsafe.Offsetof(frame{}.leads)) + int32(row)*int32(unsafe.Sizeof(lead{}))
		known.first, known.pitch = ir.Frame.Field(at, 4), ir.Frame.Field(at+int32(unsafe.Offsetof(lead{}.pitch)), 4)
	}
	return known.first, known.pitch
}

func waveIndex() *ir.Expr { return ir.Wave.Field(waveIndexOffset, 1).And(ir.Int(maxWaves - 1)) }

// trailOf is the start of the running wave's trail, for the instructions that use a window.
func trailOf(window uint16) *ir.Expr {
	first := unsafe.Offsetof(frame{}.trails) + uintptr(window%numTrails)*unsafe.Sizeof(frame{}.trails[0])
	return ir.Frame.Indexed(int32(first), waveIndex().Shl(ir.Int(2)), 8, 8) // a trail is four words
}

func surveyOffsets(index int) ir.Row {
	return ir.Row{Base: ir.Frame, Offset: ir.SurveyOffset(index)}
}

// targetFields are the members of the target whose byte offset is given, as expressions.
func targetFields(at *ir.Expr) (pc, mode, address *ir.Expr) {
	var t target
	field := func(offset uintptr) *ir.Expr { return ir.Frame.Indexed(targetsOffset+int32(offset), at, 1, 8) }
	return field(unsafe.Offsetof(t.pc)), field(unsafe.Offsetof(t.mode)), field(unsafe.Offsetof(t.address))
}

func targetIndex(pc hw.Addr) int { return int(pc / 4 % numTargets) }

// targetOffset is targetIndex in bytes, as an expression.
func targetOffset(pc *ir.Expr) *ir.Expr {
	return pc.And(ir.Int(4 * (numTargets - 1))).Mul(ir.Int(unsafe.Sizeof(target{}) / 4))
}
