package codeobject

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
)

// A File is a container of code objects. A program has one bundle for each of its source files.
type File struct {
	bundles [][]entry
}

// An entry is one target's code in a bundle.
type entry struct {
	target       TargetID
	offset, size uint64      // within data, or within what packed unpacks to
	data         []byte      // nil if the code is still packed
	packed       *compressed // nil if it is not
}

func (e entry) code() ([]byte, error) {
	if e.packed != nil {
		return e.packed.extract(e.offset, e.size)
	}
	return span(e.data, e.offset, e.size, "a code object")
}

// CheckStart tells from the first bytes of a file, 24 or all that it has, that [Open] would refuse it.
func CheckStart(start []byte) error {
	switch {
	case len(start) == 0:
		return malformed("it is empty")
	case !isBundle(start) && !isArchive(start) && !bytes.HasPrefix(start, []byte(elf.ELFMAG)):
		return malformed("it is neither an ELF file nor an offload bundle nor a kpack archive")
	}
	return nil
}

// Open reads a code object, a bundle, a compressed bundle, a kpack archive, or a program or library that embeds
// bundles. A program whose code is in archives must go through [Gather] first.
func Open(data []byte) (*File, error) {
	if err := CheckStart(data); err != nil {
		return nil, err
	}
	switch {
	case len(data) > MaxFileSize:
		return nil, errTooLarge
	case isBundle(data):
		return readBundles(data)
	case isArchive(data):
		return openArchive(data)
	default:
		return openProgram(data)
	}
}

var errTooLarge = malformed("it is larger than the limit of 2 GiB")

// openProgram reads an ELF file for the GPU or the host.
func openProgram(data []byte) (*File, error) {
	f, err := openELF(data)
	if err != nil {
		return nil, err
	}
	machine := elf.Machine(f.header.Machine)
	if machine == elf.EM_AMDGPU {
		object, err := Parse(data)
		if err != nil {
			return nil, err
		}
		return &File{bundles: [][]entry{{{target: object.Target, size: uint64(len(data)), data: data}}}}, nil
	}
	// What is left of .hip_fatbin in such a program is not to be read.
	ref, err := f.archiveReference()
	if err != nil {
		return nil, err
	}
	if ref != nil {
		return nil, malformed("its GPU code is in the archives %q; load it by its path, or load an archive", ref.Paths)
	}
	bundles, err := f.named(".hip_fatbin")
	if err != nil {
		return nil, err
	}
	if !isBundle(bundles) {
		return nil, malformed("it is an ELF file for %v with no GPU code inside", machine)
	}
	return readBundles(bundles)
}

// Targets lists what the file has code for.
func (f *File) Targets() []TargetID {
	var targets []TargetID
	seen := map[TargetID]bool{}
	for _, e := range slices.Concat(f.bundles...) {
		if !seen[e.target] {
			targets, seen[e.target] = append(targets, e.target), true
		}
	}
	return targets
}

// Select parses each bundle's best code for a device: exact before generic, and pinned features before
// open ones. A bundle with no such code is left out, but at least one must have some.
func (f *File) Select(device TargetID) ([]*Object, error) {
	chosen, err := f.choose(device)
	if err != nil {
		return nil, err
	}
	objects := make([]*Object, len(chosen))
	for i, e := range chosen {
		code, err := e.code()
		if err != nil {
			return nil, err
		}
		if objects[i], err = Parse(code); err != nil {
			return nil, err
		}
		if target := objects[i].Target; target.fit(device) == 0 {
			return nil, malformed("the code labelled %v is for %v", e.target, target)
		}
	}
	return objects, nil
}

func (f *File) choose(device TargetID) ([]entry, error) {
	var chosen []entry
	room := uint64(MaxFileSize)
	for _, entries := range f.bundles {
		var best entry
		for _, e := range entries {
			if e.target.fit(device) > best.target.fit(device) {
				best = e
			}
		}
		if best.target == (TargetID{}) {
			continue
		}
		if best.size > room {
			return nil, malformed("its code for %v is more than the limit of 2 GiB", device)
		}
		chosen, room = append(chosen, best), room-best.size
	}
	if chosen != nil {
		return chosen, nil
	}
	var names []string
	for _, target := range f.Targets() {
		names = append(names, target.String())
	}
	if names == nil {
		return nil, fmt.Errorf("%w: the file holds no AMDGPU code", ErrNoTarget)
	}
	return nil, fmt.Errorf("%w: it is built for %s, and the GPU is %v; compile it with --offload-arch=%s",
		ErrNoTarget, strings.Join(names, ", "), device, device.Processor)
}
