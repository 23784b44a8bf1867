package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A scalarUse is what an instruction has to do with descriptors.
type scalarUse struct {
	// written is the range of scalar registers that it sets, and constant the value if it is an s_mov_b32 of one.
	written  [2]uint8
	constant string
	// descriptor is the last register of a buffer instruction's descriptor, or zero.
	descriptor uint8
}

var withoutResult = []string{"s_cmp", "s_bitcmp", "s_setreg", "s_setpc", "s_store", "s_buffer_store"}

func scalarUseOf(line string) (use scalarUse) {
	mnemonic, operands, _ := strings.Cut(line, " ")
	begins := func(prefix string) bool { return strings.HasPrefix(mnemonic, prefix) }
	if begins("buffer_") || begins("tbuffer_") {
		for word := range strings.SplitSeq(operands, ", ") {
			if span := sgprsOf(word); span[1]-span[0] == 4 {
				use.descriptor = span[1] - 1
			}
		}
		return use
	}
	if slices.ContainsFunc(withoutResult, begins) {
		return use
	}
	result, source, _ := strings.Cut(operands, ", ")
	use.written = sgprsOf(result)
	if mnemonic != "s_mov_b32" {
		return use
	}
	if value, err := strconv.ParseInt(source, 0, 64); err == nil {
		use.constant = fmt.Sprintf("%#08x", uint32(value))
	}
	return use
}

// sgprsOf gives the first scalar register of an operand and the one after its last, or an empty range.
func sgprsOf(word string) (span [2]uint8) {
	numbers, isScalar := strings.CutPrefix(word, "s")
	if !isScalar {
		return span
	}
	from, to, isRange := strings.Cut(strings.Trim(numbers, "[]"), ":")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 7)
	last, lastErr := strconv.ParseUint(to, 10, 7)
	if firstErr != nil || lastErr != nil || first > last {
		return span
	}
	return [2]uint8{uint8(first), uint8(last) + 1}
}

// constants holds those that scalar registers were last given, in the order of the code. That is enough to tell the
// last word of nearly every descriptor, which has its format, swizzle and rule of bounds.
type constants [128]string

// step moves past an instruction, and returns the last word of its descriptor if it has a known one.
func (c *constants) step(use scalarUse) (lastWord string) {
	for r := use.written[0]; r < use.written[1]; r++ {
		c[r] = use.constant
	}
	if use.descriptor == 0 {
		return ""
	}
	return c[use.descriptor]
}

func descriptorForm(lastWord string) string { return "descriptor " + lastWord }
