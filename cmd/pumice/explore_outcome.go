package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// An outcome is what one run of a command left.
type outcome struct {
	seed        uint64
	status      exitStatus
	diagnostics string
	documents   map[string]string // by name
}

const standardOutput = "the output"

func (o *outcome) readFiles(paths []string) error {
	for _, root := range paths {
		if target, err := filepath.EvalSymlinks(root); err == nil {
			root = target
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				o.documents[fmt.Sprintf("the file %q", path)], err = readBounded(path)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("reading an output: %w", err)
		}
	}
	return nil
}

func readBounded(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	var contents boundedBuffer
	_, err = io.Copy(&contents, file)
	return contents.String(), errors.Join(err, file.Close())
}

// changesIn gives what another run has wherever it differs from this one.
func (o *outcome) changesIn(other *outcome) map[place]string {
	changes := map[place]string{}
	for name, data := range o.documents {
		maps.Copy(changes, document{name, data}.changesIn(other.documents[name]))
	}
	for name, data := range other.documents {
		if _, exists := o.documents[name]; !exists {
			changes[place{document: name}] = data
		}
	}
	return changes
}

// firstChange says where another run differs from this one, but for the places that vary. It is empty if there is none.
func (o *outcome) firstChange(other *outcome, varies map[place]bool) string {
	changes := o.changesIn(other)
	maps.DeleteFunc(changes, func(p place, _ string) bool { return varies[p] || p.word == 0 && !p.isGap && lineVaries(p, varies) })
	if len(changes) == 0 {
		return ""
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(changes)), comparePlaces)
	if first.line == 0 {
		return first.document
	}
	lineIn := func(o *outcome) string {
		lines := strings.Split(o.documents[first.document], "\n")
		return lines[min(first.line, len(lines))-1]
	}
	line := place{document: first.document, line: first.line}
	if was, is := lineIn(o), lineIn(other); was != is {
		return fmt.Sprintf("%v from %.80q to %.80q", line, was, is)
	}
	return line.String()
}

// lineVaries excuses the spaces of a line, which pad a timing to its column.
func lineVaries(line place, varies map[place]bool) bool {
	for p := range varies {
		if line.line != 0 && p.document == line.document && p.line == line.line {
			return true
		}
	}
	return false
}

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.document, b.document), cmp.Compare(a.line, b.line), cmp.Compare(a.word, b.word))
}

// noteVariation adds the places at which two runs of one seed differ.
func (o *outcome) noteVariation(first, second *outcome, varies map[place]bool) {
	a, b := o.changesIn(first), o.changesIn(second)
	for _, pair := range [][2]map[place]string{{a, b}, {b, a}} {
		for p, text := range pair[0] {
			if other, changed := pair[1][p]; !changed || other != text {
				varies[p] = true
			}
		}
	}
}

func (o *outcome) hasResult(varies map[place]bool) bool {
	for name, data := range o.documents {
		if (document{name, data}).hasResult(varies) {
			return true
		}
	}
	return false
}

func listPlaces(places map[place]bool) string {
	const shown = 5
	var names []string
	for _, p := range slices.SortedFunc(maps.Keys(places), comparePlaces) {
		if p.line == 0 && p.word > 0 {
			names = append(names, "some bytes of "+p.document)
		} else {
			names = append(names, p.String())
		}
	}
	if names = slices.Compact(names); len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}

// A boundedBuffer keeps the start of what many goroutines write, and a digest of the rest.
type boundedBuffer struct {
	mutex sync.Mutex
	start bytes.Buffer
	rest  hash.Hash
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	const limit = 4 << 20
	b.mutex.Lock()
	defer b.mutex.Unlock()
	kept := min(len(p), limit-b.start.Len())
	if b.start.Write(p[:kept]); kept < len(p) {
		if b.rest == nil {
			b.rest = sha256.New()
		}
		b.rest.Write(p[kept:])
	}
	return len(p), nil
}

func (b *boundedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.rest == nil {
		return b.start.String()
	}
	return fmt.Sprintf("%s\n(more, with the digest 0x%x)\n", &b.start, b.rest.Sum(nil))
}
