package main

import (
	"regexp"
	"slices"
	"strings"
)

// A form is a mnemonic, a mnemonic with one modifier or kind of operand, or a kind of buffer descriptor.
// The targets of a family, such as gfx9, share their forms.
type form struct{ family, text string }

func (f form) String() string { return f.family + " " + f.text }

// familyOf drops the minor version and stepping of a target.
func familyOf(target string) string { return target[:len(target)-2] }

var (
	token        = regexp.MustCompile(`(?:[^\s,(\[]|\([^)]*\)|\[[^\]]*\])+`)
	register     = regexp.MustCompile(`^([sva]|ttmp)(\d+|\[.*\])$`)
	inlineFloat  = regexp.MustCompile(`^\d+\.\d+$`)
	integer      = regexp.MustCompile(`^\d+$`)
	encodingName = regexp.MustCompile(`_e(32|64)\b`)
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

// formsOf lists those of one line of assembly.
func formsOf(line string) (forms []string) {
	for half := range strings.SplitSeq(line, " :: ") {
		words := token.FindAllString(half, -1)
		if len(words) == 0 {
			continue
		}
		mnemonic, operands := encodingName.ReplaceAllString(words[0], ""), words[1:]
		forms = append(forms, mnemonic)
		if len(operands) == 0 || opaqueOperands.MatchString(mnemonic) {
			continue
		}
		for _, word := range operands {
			for _, trait := range traitsOf(word) {
				forms = append(forms, mnemonic+" "+trait)
			}
		}
	}
	return forms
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

// skeletonOf drops the numbers of registers and literals from a line. Lines with one skeleton have the same forms.
func skeletonOf(line string, room []byte) []byte {
	room = room[:0]
	for i := 0; i < len(line); i++ {
		startsWord := i > 0 && strings.IndexByte(" -|(", line[i-1]) >= 0
		room = append(room, line[i])
		switch rest := line[i+1:]; {
		case startsWord && strings.IndexByte("sva", line[i]) >= 0:
			i += len(rest) - len(strings.TrimLeft(rest, "0123456789[:]"))
		case line[i] == 'x' && i > 1 && line[i-2:i] == " 0":
			i += len(rest) - len(strings.TrimLeft(rest, "0123456789abcdef"))
		case line[i] == ':' && strings.Contains(line[max(i-7, 0):i], "offset"):
			i += len(rest) - len(strings.TrimLeft(rest, "-0123456789"))
		}
	}
	return room
}
