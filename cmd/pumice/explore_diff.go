package main

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A document is standard output or an output file.
type document struct {
	name string
	data string
}

// A place is a word of seed 0's document, or the gap before one. The words of a binary file are 8 bytes each.
type place struct {
	document   string
	line, word int // from 1; word 0 is for whole lines before this one
	isGap      bool
}

// A number takes in its unit, which a timing changes with its size.
const numberPattern = `(?:0[xX][[:xdigit:]]+|\d+(?:[.:]\d+)*(?:[eE][-+]?\d+)?)(?: ?(?:[nuµm]?s|[kKMGT]?i?B/s)\b)?`

var (
	number = regexp.MustCompile(`^-?` + numberPattern + `$`)
	word   = regexp.MustCompile(`-?` + numberPattern + `|\pL+|\S`)
	digits = regexp.MustCompile(numberPattern)
)

const binaryWord = 8

func (d document) isText() bool { return utf8.ValidString(d.data) && !strings.Contains(d.data, "\x00") }

func (d document) lines() []string { return strings.Split(d.data, "\n") }

// changesIn gives what another version has at each place where it differs.
func (d document) changesIn(other string) map[place]string {
	changes := map[place]string{}
	switch {
	case d.data == other:
	case d.isText():
		lines := d.lines()
		align(lines, strings.Split(other, "\n"), func(line int, isGap bool, text string) {
			if isGap {
				changes[place{d.name, line + 1, 0, true}] += text + "\n"
			} else {
				d.addChangedWords(changes, line+1, lines[line], text)
			}
		})
	default:
		for at := 0; at < max(len(d.data), len(other)); at += binaryWord {
			if is := wordAt(other, at); is != wordAt(d.data, at) {
				changes[place{document: d.name, word: min(at, len(d.data)+binaryWord-1)/binaryWord + 1}] += is
			}
		}
	}
	return changes
}

func wordAt(data string, at int) string {
	return data[min(at, len(data)):min(at+binaryWord, len(data))]
}

func (d document) addChangedWords(changes map[place]string, line int, was, is string) {
	before := len(changes)
	align(word.FindAllString(was, -1), word.FindAllString(is, -1), func(i int, isGap bool, text string) {
		changes[place{d.name, line, i + 1, isGap}] += text
	})
	if len(changes) == before { // only the spaces differ
		changes[place{d.name, line, 0, false}] = is
	}
}

// align reports each item of base that other has changed or lacks, and each that other has added before one. Lists of
// one length pair off; others are matched by all but their numbers.
func align(base, other []string, report func(index int, isGap bool, text string)) {
	pair := func(from, to, otherFrom, otherTo int) {
		for i, j := from, otherFrom; i < to || j < otherTo; i, j = i+1, j+1 {
			switch {
			case i >= to:
				report(to, true, other[j])
			case j >= otherTo:
				report(i, false, "")
			case base[i] != other[j]:
				report(i, false, other[j])
			}
		}
	}
	at, otherAt := 0, 0
	if len(base) != len(other) {
		for _, d := range lcs.DiffLines(withoutNumbers(base), withoutNumbers(other)) {
			pair(at, d.Start, otherAt, d.ReplStart)
			pair(d.Start, d.End, d.ReplStart, d.ReplEnd)
			at, otherAt = d.End, d.ReplEnd
		}
	}
	pair(at, len(base), otherAt, len(other))
}

func withoutNumbers(items []string) []string {
	shapes := make([]string, len(items))
	for i, item := range items {
		shapes[i] = digits.ReplaceAllString(item, "0")
	}
	return shapes
}

// hasResult reports whether something that could be a result stays the same: a number, a whole line, or a binary word.
func (d document) hasResult(varies map[place]bool) bool {
	if !d.isText() {
		for at := 0; at < len(d.data); at += binaryWord {
			if !varies[place{document: d.name, word: at/binaryWord + 1}] {
				return true
			}
		}
		return false
	}
	for line, text := range d.lines() {
		words := word.FindAllString(text, -1)
		isWhole := len(words) > 0
		for i, w := range words {
			steady := !varies[place{d.name, line + 1, i + 1, false}]
			if isWhole = isWhole && steady; steady && number.MatchString(w) {
				return true
			}
		}
		if isWhole {
			return true
		}
	}
	return false
}

func (p place) String() string {
	switch {
	case p.line == 0:
		return p.document
	case p.word == 0:
		return fmt.Sprintf("line %d of %s", p.line, p.document)
	}
	return fmt.Sprintf("word %d in line %d of %s", p.word, p.line, p.document)
}
