package timing

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// An mfma is a matrix instruction on one generation of CDNA.
type mfma struct {
	*code.Instruction
	gen isa.Gen
}

func (m mfma) isDouble() bool { return m.Matrix.A == isa.ElemF64 }

// isXDL reports whether it runs on the matrix core proper. From CDNA 3 on, f32 products do not.
func (m mfma) isXDL() bool { return !m.isDouble() && (m.gen < isa.CDNA3 || m.Matrix.A != isa.ElemF32) }

// passes is how long it takes, in steps of four cycles.
func (m mfma) passes() int {
	shape := &m.Matrix
	isByte := func(e isa.Element) bool { return e == isa.ElemFP8 || e == isa.ElemBF8 }
	hasChosenFormats := m.Op == isa.VMfma && int(shape.M)*int(shape.K) == 16*128
	switch {
	case shape.M == 4:
		return 2
	case m.gen < isa.CDNA3, shape.Blocks > 1, !m.isXDL(), hasChosenFormats && (isByte(shape.A) || isByte(shape.B)):
		return int(shape.M) / 2
	}
	return int(shape.M) / 4
}

// ifDouble picks a count for an f64 product, by its shape and generation.
func (m mfma) ifDouble(small, large, largeOnCDNA4 int) int {
	switch {
	case m.Matrix.M == 4:
		return small
	case m.gen == isa.CDNA4:
		return largeOnCDNA4
	}
	return large
}

// latency is the wait states before an ALU can read the result.
func (m mfma) latency() int {
	switch passes := m.passes(); {
	case m.isDouble():
		return m.ifDouble(6, 11, 19)
	case m.gen == isa.CDNA1, !m.isXDL():
		return passes + 2
	case m.gen == isa.CDNA4 && passes > 2:
		return passes + 4
	default:
		return passes + 3
	}
}

func mfmaHazards(gen isa.Gen) []hazard {
	if gen < isa.CDNA1 {
		return nil
	}
	const longest = 20
	isMFMA := (*code.Instruction).IsMatrix
	result := spaced(waitStates, upTo(longest, isMFMA), func(first, second *code.Instruction) demand { return mfma{first, gen}.afterResult(second) })
	hazards := []hazard{
		result.unless(isReplacedByProduct).unless(isBarrier),
		spaced(waitStates, func(in *code.Instruction) int { return mfma{in, gen}.accumulatorInUse() }, func(first, second *code.Instruction) demand {
			return mfma{first, gen}.afterAccumulatorRead(second)
		}),
	}
	if gen == isa.CDNA1 {
		return append(hazards, spaced(waitStates, upTo(3, isVALU), beforeAccumulationRegisters).unless(isProductBetween))
	}
	hazards = append(hazards,
		spaced(waitStates, upTo(2, func(in *code.Instruction) bool { return isPlainVALU(in) && !isDot[in.Op] }), beforeMFMA).unless(isProductBetween),
		spaced(waitStates, upTo(2, isDoubleMFMA), afterDoubleMFMA))
	if gen == isa.CDNA2 {
		hazards = append(hazards, doubleMFMABeforeAccess)
	}
	return hazards
}

// isReplacedByProduct reports whether a later product writes the same registers, and so sets the pace.
func isReplacedByProduct(first, between *code.Instruction) bool {
	return between.IsMatrix() && common(between.Writes, anyOperand, first.Writes) != ""
}

// isProductBetween is for a hazard that a product is long enough for. LLVM counts it as one wait state, but Tensile relies on more.
func isProductBetween(_, between *code.Instruction) bool { return between.IsMatrix() }

func (m mfma) afterResult(second *code.Instruction) (d demand) {
	read, overwritten := resultRead(m.Instruction, second), common(second.Writes, anyOperand, m.Writes)
	switch {
	case second.IsMatrix():
		latency := m.latency()
		if m.gen == isa.CDNA1 {
			latency = 4
		}
		d = d.or(latency, common(second.Reads, outsideSlot(accumulatorSlot), m.Writes), "read")
		return d.or(m.beforeAccumulating(mfma{second, m.gen}), common(second.Reads, inSlot(accumulatorSlot), m.Writes), "accumulated")
	case !isVALU(second) && !isVectorAccess(second):
		return d
	case m.gen == isa.CDNA1:
		return d.or(m.latency(), read, "read").or(m.passes()-1, overwritten, "overwritten")
	case m.isDouble() && isVALU(second):
		return d.or(m.latency(), read, "read").or(m.ifDouble(6, 11, 11), overwritten, "overwritten")
	case m.isDouble():
		return d.or(m.ifDouble(9, 18, 18), read, "read").or(m.ifDouble(6, 11, 11), overwritten, "overwritten")
	}
	return d.or(m.latency(), read, "read").or(m.latency(), overwritten, "overwritten")
}

// beforeAccumulating is the wait states before another product can take some of the result as its accumulator.
func (m mfma) beforeAccumulating(next mfma) int {
	accumulator := &next.Src[accumulatorSlot]
	forwarded := accumulator.Reg == m.Dst.Reg && accumulator.Dwords == m.Dst.Dwords
	// CDNA 4 forwards an accumulator only between equal instructions. That is from llvm-project pull 218363: LLVM 22 does not pad it.
	isChain := m.gen != isa.CDNA4 || m.Mnemonic() == next.Mnemonic() || m.Matrix.Scaled != next.Matrix.Scaled
	switch passes := m.passes(); {
	case forwarded && m.isDouble() && next.isDouble() && m.Matrix.M == 4 && next.Matrix.M == 4:
		return 4
	case forwarded && m.gen >= isa.CDNA3 && !m.isDouble() && passes == 2 && (isChain || !m.isXDL()):
		return 2
	case forwarded && isChain:
		return 0
	case m.gen == isa.CDNA1:
		return 2
	case !m.isXDL() && next.isXDL():
		return 0
	case m.isDouble():
		return m.ifDouble(4, 9, 17)
	case !m.isXDL(), m.gen == isa.CDNA2 && !next.isDouble():
		return passes
	case m.gen == isa.CDNA4 && (passes > 2 || next.isXDL()):
		return passes + 2
	default:
		return passes + 1
	}
}

// accumulatorInUse is the wait states for which a product still reads its accumulator.
func (m mfma) accumulatorInUse() int {
	switch {
	case !m.IsMatrix() || !m.isXDL():
		return 0
	case m.gen == isa.CDNA1:
		return max(m.passes()-3, 0)
	}
	return m.passes() - 1
}

func (m mfma) afterAccumulatorRead(second *code.Instruction) (d demand) {
	if isPlainVALU(second) || isVectorAccess(second) {
		return d.or(m.accumulatorInUse(), common(m.Reads, inSlot(accumulatorSlot), second.Writes), "overwritten")
	}
	return d
}

func beforeMFMA(first, second *code.Instruction) (d demand) {
	if second.IsMatrix() {
		return d.or(2, common(second.Reads, anyOperand, first.Writes), "read")
	}
	return d
}

// beforeAccumulationRegisters is for CDNA 1, whose AGPRs only matrix instructions and two moves can reach.
func beforeAccumulationRegisters(first, second *code.Instruction) (d demand) {
	read := func(chosen func(*code.Operand) bool) string { return common(second.Reads, chosen, first.Writes) }
	switch {
	case first.IsMatrix():
		return d
	case first.Op == isa.VAccvgprWriteB32 && second.IsMatrix():
		return d.or(3, read(outsideSlot(accumulatorSlot)), "read").or(1, read(anyOperand), "read")
	case first.Op == isa.VAccvgprWriteB32:
		return d.or(3, read(anyOperand), "read")
	case second.IsMatrix(), second.Op == isa.VAccvgprWriteB32, first.Op == isa.VAccvgprReadB32 && isVectorAccess(second):
		return d.or(2, read(isVector), "read")
	}
	return d
}

func isDoubleMFMA(in *code.Instruction) bool { return in.Matrix.A == isa.ElemF64 }

func afterDoubleMFMA(_, second *code.Instruction) (d demand) {
	if second.Op == isa.VFmaF64 || second.Op == isa.VFmacF64 {
		return d.or(2, "the f64 multiplier", "used")
	}
	return d
}

// doubleMFMABeforeAccess is a fault of gfx90a: an f64 product hides the dependence of an access on the instruction before.
var doubleMFMABeforeAccess = hazard{
	opens: isPlainVALU,
	advance: func(_, between *code.Instruction, distance int) int {
		if distance == 0 && isDoubleMFMA(between) {
			return 1
		}
		return over
	},
	fault: func(first, second *code.Instruction, distance int) string {
		if register := common(second.Reads, isVector, first.Writes); distance == 1 && isVectorAccess(second) && register != "" {
			return register + " is read with only an f64 product since its write, where it needs 2 wait states"
		}
		return ""
	},
}

// isBarrier outlasts a product. Tensile's kernels for doubles count on that.
func isBarrier(_, between *code.Instruction) bool { return between.Op == isa.SBarrier }
