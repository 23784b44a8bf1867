package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/isa"
)

const formsExtension = ".forms"

func listUnjudged(out io.Writer, folder string, paths []string) error {
	judged, err := readJudged(folder)
	if err != nil {
		return err
	}
	s := shipped{examples: map[form]string{}, skeletons: map[isa.Gen]map[string]bool{}, recent: new([1 << recentBits]decoded)}
	for _, path := range paths {
		if err := s.addFile(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	unjudged := slices.DeleteFunc(slices.Collect(maps.Keys(s.examples)), func(f form) bool { return judged[f.String()] })
	slices.SortFunc(unjudged, func(a, b form) int { return cmp.Compare(a.String(), b.String()) })
	for _, f := range unjudged {
		fmt.Fprintf(out, "%v\t%s\n", f, s.examples[f])
	}
	_, err = fmt.Fprintf(out, "%d of %d forms are unjudged\n", len(unjudged), len(s.examples))
	return err
}

func readJudged(folder string) (map[string]bool, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	judged := map[string]bool{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != formsExtension {
			continue
		}
		text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			judged[strings.TrimSpace(line)] = true
		}
	}
	return judged, nil
}

// shipped gathers forms from code objects, each with the first place where it was seen.
type shipped struct {
	examples map[form]string
	// Libraries have a billion instructions, with few encodings and fewer skeletons. Each is looked at once.
	recent    *[1 << recentBits]decoded
	skeletons map[isa.Gen]map[string]bool
	room      []byte
}

const recentBits = 20

// A decoded is what is kept of an instruction. Words after the second are literals, or an image's addresses.
type decoded struct {
	words       uint64
	gen         isa.Gen
	lanes, size uint8
	use         scalarUse
}

func (s *shipped) addFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := codeobject.Open(data)
	if err != nil {
		return err
	}
	for _, target := range isa.Targets() {
		objects, err := file.Select(codeobject.Device(target.Name, target.SRAMECC, false))
		if err != nil && !errors.Is(err, codeobject.ErrNoTarget) {
			return err
		}
		for _, object := range objects {
			if err := s.addObject(object, target, filepath.Base(path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shipped) addObject(object *codeobject.Object, target *isa.Target, name string) error {
	sections, err := object.Text()
	if err != nil || len(object.Kernels) == 0 {
		return err
	}
	lanes, family := object.Kernels[0].Descriptor.Lanes(), familyOf(target.Name)
	note := func(text, example string) {
		if f := (form{family, text}); s.examples[f] == "" {
			s.examples[f] = fmt.Sprintf("%s\t%s\t%s", example, target.Name, name)
		}
	}
	for _, section := range sections {
		var known constants
		var lastDescriptor string
		for code := section.Code; len(code) >= 4; {
			d := s.decode(code, target, lanes, note)
			if descriptor := known.step(d.use); descriptor != "" && descriptor != lastDescriptor {
				note(descriptorForm(descriptor), "-")
				lastDescriptor = descriptor
			}
			code = code[min(int(d.size), len(code)):]
		}
	}
	return nil
}

// decode notes the forms of an instruction that it has not seen lately.
func (s *shipped) decode(code []byte, target *isa.Target, lanes int, note func(text, example string)) *decoded {
	short := uint64(binary.LittleEndian.Uint32(code))
	long := short
	if len(code) >= 8 {
		long = binary.LittleEndian.Uint64(code)
	}
	if short == 0 { // a linker's padding
		return &decoded{size: 4}
	}
	slot := func(words uint64) *decoded { return &s.recent[words*0x9e3779b97f4a7c15>>(64-recentBits)] }
	if d := slot(short); d.words == short && d.size == 4 && d.gen == target.Gen && int(d.lanes) == lanes {
		return d
	}
	if d := slot(long); d.words == long && d.gen == target.Gen && int(d.lanes) == lanes {
		return d
	}
	in, err := target.Decode(code, lanes)
	if err != nil {
		note("undecodable", err.Error())
		return &decoded{size: 4}
	}
	line := in.String()
	s.room = skeletonOf(line, s.room)
	if s.skeletons[target.Gen] == nil {
		s.skeletons[target.Gen] = map[string]bool{}
	}
	if seen := s.skeletons[target.Gen]; !seen[string(s.room)] {
		seen[string(s.room)] = true
		for _, text := range formsOf(line) {
			note(text, line)
		}
	}
	if in.Size == 4 {
		long = short
	}
	d := slot(long)
	*d = decoded{long, target.Gen, uint8(lanes), in.Size, scalarUseOf(line)}
	return d
}
