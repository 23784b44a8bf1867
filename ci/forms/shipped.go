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
	s := shipped{examples: map[form]string{}}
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
	// Libraries repeat a few encodings very often, so each is decoded once.
	decoded map[decodedKey]decoded
}

// A decodedKey has the words of an instruction, up to two. The rest are literals, or an image's addresses.
type decodedKey struct {
	words uint64
	gen   isa.Gen
	lanes uint8
}

type decoded struct {
	*instruction
	size int
}

// maxDecoded bounds the memory that decoded takes.
const maxDecoded = 2 << 20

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
			if descriptor := known.step(d.instruction); descriptor != "" && descriptor != lastDescriptor {
				note(descriptorForm(descriptor), "-")
				lastDescriptor = descriptor
			}
			code = code[min(d.size, len(code)):]
		}
	}
	return nil
}

// decode notes the forms of an instruction that it has not seen before.
func (s *shipped) decode(code []byte, target *isa.Target, lanes int, note func(text, example string)) decoded {
	key := decodedKey{uint64(binary.LittleEndian.Uint32(code)), target.Gen, uint8(lanes)}
	if d, ok := s.decoded[key]; ok && d.size == 4 {
		return d
	}
	long := key
	if len(code) >= 8 {
		long.words = binary.LittleEndian.Uint64(code)
	}
	if d, ok := s.decoded[long]; ok {
		return d
	}
	if s.decoded == nil || len(s.decoded) >= maxDecoded {
		s.decoded = map[decodedKey]decoded{}
	}
	in, err := target.Decode(code, lanes)
	if key.words == 0 { // a linker's padding
		s.decoded[key] = decoded{new(instruction), 4}
		return s.decoded[key]
	}
	if err != nil {
		note("undecodable", err.Error())
		return decoded{new(instruction), 4}
	}
	line := in.String()
	d := decoded{parse(line), int(in.Size)}
	for _, text := range d.forms {
		note(text, line)
	}
	d.forms = nil
	if d.size > 4 {
		key = long
	}
	s.decoded[key] = d
	return d
}
