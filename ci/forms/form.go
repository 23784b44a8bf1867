package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A form is a mnemonic, a mnemonic with one modifier or kind of operand, or a kind of buffer descriptor.
// The targets of a family, such as gfx9, share their forms.
type form struct{ family, text string }

func (f form) String() string { return f.family + " " + f.text }

// familyOf drops the minor version and stepping of a target.
func familyOf(target string) string { return target[:len(target)-2] }

// An instruction is what the search for forms needs of one line of assembly.
type instruction struct {
	forms []string
	// written is the range of scalar registers that it sets, and constant the value if it is an s_mov_b32 of one.
	written  [2]int
	constant string
	// descriptor is the last register of a buffer instruction's descriptor, or zero.
	descriptor int
}

var (
	token        = regexp.MustCompile(`(?:[^\s,(\[]|\([^)]*\)|\[[^\]]*\])+`)
	sgprs        = regexp.MustCompile(`^s(\d+)$|^s\[(\d+):(\d+)\]$`)
	register     = regexp.MustCompile(`^([sva]|ttmp)(\d+|\[.*\])$`)
	inlineFloat  = regexp.MustCompile(`^\d+\.\d+$`)
	integer      = regexp.MustCompile(`^\d+$`)
	encodingName = regexp.MustCompile(`_e(32|64)\b`)
	noResult     = regexp.MustCompile(`^s_(cmp|bitcmp|setreg|setpc|(buffer_)?store)`)
	// Waits and hints do nothing, and a branch's operand is its distance.
	opaqueOperands = regexp.MustCompile(`^s_(wait|delay|clause|nop|sleep|setprio|c?branch|call|inst_prefetch|set_inst_prefetch)`)
)

// Modifiers whose value is a distance or a pattern, which one rule covers, count by name alone.
var byName = []string{
	"offset", "offset0", "offset1", "quad_perm", "dpp8", "row_shl", "row_shr", "row_ror", "row_share", "row_xmask", "bitop3",
}

// Those that say only how to cache, or that nothing is selected, do not count.
var ignored = []string{
	"slc", "dlc", "nt", "th", "scope", "off", "null", "vcc", "vcc_lo", "vcc_hi", "row_mask:0xf", "bank_mask:0xf",
	"src0_sel:DWORD", "src1_sel:DWORD", "dst_sel:DWORD", "dst_unused:UNUSED_PAD",
}

func parse(line string) *instruction {
	in := new(instruction)
	for half := range strings.SplitSeq(line, " :: ") {
		words := token.FindAllString(half, -1)
		if len(words) == 0 {
			continue
		}
		mnemonic, operands := encodingName.ReplaceAllString(words[0], ""), words[1:]
		in.forms = append(in.forms, mnemonic)
		if len(operands) == 0 || opaqueOperands.MatchString(mnemonic) {
			continue
		}
		for _, word := range operands {
			for _, trait := range traitsOf(word) {
				in.forms = append(in.forms, mnemonic+" "+trait)
			}
		}
		in.noteRegisters(mnemonic, operands)
	}
	return in
}

// traitsOf names what is special about an operand or modifier.
func traitsOf(word string) (traits []string) {
	if name, _, _ := strings.Cut(word, ":"); slices.Contains(ignored, word) || slices.Contains(ignored, name) {
		return nil
	} else if slices.Contains(byName, name) {
		return []string{name}
	}
	if magnitude, negative := strings.CutPrefix(word, "-"); negative {
		if word = magnitude; !integer.MatchString(word) && !inlineFloat.MatchString(word) {
			traits = append(traits, "neg")
		}
	}
	for _, wrapper := range [...]struct{ trait, open, close string }{
		{"neg", "neg(", ")"}, {"abs", "|", "|"}, {"sext", "sext(", ")"}, {"high half", "", ".h"}, {"low half", "", ".l"},
	} {
		if inner, opens := strings.CutPrefix(word, wrapper.open); opens && strings.HasSuffix(inner, wrapper.close) {
			word, traits = strings.TrimSuffix(inner, wrapper.close), append(traits, wrapper.trait)
		}
	}
	switch {
	case register.MatchString(word) && word[0] == 'a':
		return append(traits, "AGPR")
	case register.MatchString(word), integer.MatchString(word), strings.HasPrefix(word, "0x"), strings.HasPrefix(word, "lit("):
		return traits
	case inlineFloat.MatchString(word):
		return append(traits, "inline float")
	default:
		return append(traits, word)
	}
}

func (in *instruction) noteRegisters(mnemonic string, operands []string) {
	if strings.HasPrefix(mnemonic, "buffer_") || strings.HasPrefix(mnemonic, "tbuffer_") {
		for _, word := range operands {
			if span := sgprsOf(word); span[1]-span[0] == 4 {
				in.descriptor = span[1] - 1
			}
		}
		return
	}
	if noResult.MatchString(mnemonic) {
		return
	}
	in.written = sgprsOf(operands[0])
	if mnemonic == "s_mov_b32" && len(operands) == 2 {
		if value, err := strconv.ParseInt(operands[1], 0, 64); err == nil {
			in.constant = fmt.Sprintf("%#08x", uint32(value))
		}
	}
}

// sgprsOf gives the first scalar register of an operand and the one after its last, or an empty range.
func sgprsOf(word string) (span [2]int) {
	m := sgprs.FindStringSubmatch(word)
	if m == nil {
		return span
	}
	first, firstErr := strconv.ParseUint(m[1]+m[2], 10, 7)
	last, lastErr := strconv.ParseUint(m[1]+m[3], 10, 7)
	if firstErr != nil || lastErr != nil || first > last {
		return span
	}
	return [2]int{int(first), int(last) + 1}
}

// constants holds those that scalar registers were last given, in the order of the code. That is enough to tell the
// last word of nearly every descriptor, which has its format, swizzle and rule of bounds.
type constants [128]string

// step moves past an instruction, and returns the form of its descriptor if it has a known one.
func (c *constants) step(in *instruction) (descriptor string) {
	for r := in.written[0]; r < in.written[1]; r++ {
		c[r] = in.constant
	}
	if in.descriptor == 0 {
		return ""
	}
	return c[in.descriptor]
}

func descriptorForm(lastWord string) string { return "descriptor " + lastWord }
