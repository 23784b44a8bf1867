// Package codeobject reads AMDGPU code objects (versions 4 to 6) and the containers that they come in:
// offload bundles, compressed bundles, kpack archives, and programs that hold bundles or refer to archives.
package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pumice-gpu/pumice/internal/amdhsa"
)

// Errors of this package.
var (
	ErrFormat   = errors.New("not a usable AMDGPU code object")
	ErrNoTarget = errors.New("no code for this GPU")
)

// Limits. Input past them is refused before the memory is spent.
const (
	MaxFileSize     = 2<<30 - 1 // of a file, of a bundle unpacked, and of a file's code for one GPU
	MaxImageSize    = 16 << 30  // once loaded, zeroed variables included
	MaxMetadataSize = 128 << 20
	MaxKernargSize  = 64 << 10
	maxPadding      = 64 << 20 // between the segments of an image
	maxExpansion    = 16       // of a file's compressed bundles, once they pass MaxFileSize; AMD's libraries reach 6
)

// An Object is one linked code object. It refers to the bytes that it was parsed from.
type Object struct {
	Target  TargetID
	Version int
	Kernels []Kernel
	Symbols []Symbol // the dynamic ones that it defines
	Printf  []string // the formats of buffered printf
	Size    uint64   // of the loaded image

	file        *elfFile
	loads       []elf.Prog64
	initialized uint64 // the image is zero from here on
	relocations []relocation
}

// A Symbol is a name for part of the image.
type Symbol struct {
	Name         string
	Offset, Size uint64
	Type         elf.SymType

	section elf.SectionIndex
	weak    bool
}

// A Section is machine code, and where it lies in the image.
type Section struct {
	Offset uint64
	Code   []byte
}

type relocation struct {
	at, value uint64
	absolute  bool // value does not move with the image
	shift     uint8
	size      uint8
}

const oldestVersion, newestVersion = 4, 6

// versionOf is a code object's version. An EI_ABIVERSION of 0 stands for 2.
func versionOf(h *elf.Header64) int { return int(h.Ident[elf.EI_ABIVERSION]) + 2 }

const osABI = 64 // ELFOSABI_AMDGPU_HSA

// Parse reads a bare code object.
func Parse(data []byte) (*Object, error) {
	f, err := openELF(data)
	if err != nil {
		return nil, err
	}
	o := &Object{file: f, Target: targetOfFlags(f.header.Flags), Version: versionOf(&f.header)}
	switch {
	case elf.Machine(f.header.Machine) != elf.EM_AMDGPU:
		return nil, malformed("it is an ELF file for %v", elf.Machine(f.header.Machine))
	case f.header.Ident[elf.EI_OSABI] != osABI:
		return nil, malformed("it is not for the HSA ABI; compile with -target amdgcn-amd-amdhsa")
	case o.Version < oldestVersion || o.Version > newestVersion:
		return nil, malformed("it is version %d; compile with -mcode-object-version=4, 5 or 6", o.Version)
	case elf.Type(f.header.Type) != elf.ET_DYN:
		return nil, malformed("it is not linked; compile without -c, or link it with ld.lld -shared")
	}
	if err := o.measure(); err != nil {
		return nil, err
	}
	symbols, err := f.symbols(elf.SHT_DYNSYM)
	if err != nil {
		return nil, err
	}
	for _, s := range symbols {
		if s.section == elf.SHN_UNDEF || s.section == elf.SHN_ABS {
			continue
		}
		if s.Offset > o.Size || s.Size > o.Size-s.Offset {
			return nil, malformed("symbol %q lies outside the image", s.Name)
		}
		o.Symbols = append(o.Symbols, s)
	}
	if err := o.readRelocations(symbols); err != nil {
		return nil, err
	}
	if err := o.readMetadata(); err != nil {
		return nil, err
	}
	return o, nil
}

// measure checks the segments and sizes the image.
func (o *Object) measure() error {
	var loads []elf.Prog64
	for _, p := range o.file.segments {
		if elf.ProgType(p.Type) != elf.PT_LOAD {
			continue
		}
		if _, err := span(o.file.data, p.Off, p.Filesz, "a segment"); err != nil {
			return err
		}
		if p.Vaddr > MaxImageSize || p.Memsz > MaxImageSize-p.Vaddr {
			return malformed("its image is larger than the limit of %d GiB", MaxImageSize>>30)
		}
		if p.Filesz > p.Memsz || p.Vaddr < o.Size {
			return malformed("its segments overlap")
		}
		o.Size = p.Vaddr + p.Memsz
		if p.Filesz > 0 {
			o.initialized = p.Vaddr + p.Filesz
		}
		loads = append(loads, p)
	}
	const maxSegments = 64
	if len(loads) == 0 || len(loads) > maxSegments {
		return malformed("it has %d loadable segments, not 1 to %d", len(loads), maxSegments)
	}
	if o.initialized > uint64(len(o.file.data))+maxPadding {
		return malformed("its segments lie more than %d MiB apart", maxPadding>>20)
	}
	o.loads = loads
	return nil
}

func (o *Object) readRelocations(symbols []Symbol) error {
	const none, abs32Lo, abs32Hi, abs64, abs32, relative64 = 0, 1, 2, 3, 6, 13
	unread := uint64(len(o.file.data))
	for _, s := range o.file.sections {
		if elf.SectionType(s.Type) != elf.SHT_RELA || elf.SectionFlag(s.Flags)&elf.SHF_ALLOC == 0 { //nolint:misspell // ELF's name.
			continue
		}
		entries, err := table[elf.Rela64](o.file.data, s.Off, s.Size, "a relocation table")
		if err != nil {
			return err
		}
		if s.Size > unread {
			return malformed("its relocation tables overlap")
		}
		unread -= s.Size
		for _, entry := range entries {
			r := relocation{at: entry.Off, value: uint64(entry.Addend), size: 4}
			kind := elf.R_TYPE64(entry.Info)
			switch kind {
			case none:
				continue
			case abs32Lo, abs32:
			case abs32Hi:
				r.shift = 32
			case abs64, relative64:
				r.size = 8
			default:
				return malformed("relocation type %d is not one that a loader applies", kind)
			}
			if kind != relative64 {
				if err := r.bind(symbols, elf.R_SYM64(entry.Info)); err != nil {
					return err
				}
			}
			if r.at > o.initialized || uint64(r.size) > o.initialized-r.at {
				return malformed("a relocation at %#x lies outside the image", r.at)
			}
			o.relocations = append(o.relocations, r)
		}
	}
	return nil
}

func (r *relocation) bind(symbols []Symbol, index uint32) error {
	if uint64(index) >= uint64(len(symbols)) {
		return malformed("a relocation names symbol %d, which does not exist", index)
	}
	s := symbols[index]
	if s.section == elf.SHN_UNDEF && index != 0 && !s.weak {
		return malformed("it needs the undefined symbol %q; link the code that defines it", s.Name)
	}
	r.value += s.Offset
	r.absolute = s.section == elf.SHN_UNDEF || s.section == elf.SHN_ABS
	return nil
}

// at is the file's bytes for part of the image, or nil.
func (o *Object) at(offset, size uint64) []byte {
	for _, p := range o.loads {
		if skip := offset - p.Vaddr; offset >= p.Vaddr && skip <= p.Filesz && size <= p.Filesz-skip {
			return o.file.data[p.Off+skip:][:size]
		}
	}
	return nil
}

// Image lays the object out for loading at base, with its ELF header and dynamic symbols. The rest of
// its Size is zeros.
func (o *Object) Image(base uint64) []byte {
	image := make([]byte, o.initialized)
	for _, p := range o.loads {
		if p.Filesz > 0 {
			copy(image[p.Vaddr:], o.file.data[p.Off:][:p.Filesz])
		}
	}
	for _, r := range o.relocations {
		value := r.value
		if !r.absolute {
			value += base
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], value>>r.shift)
		copy(image[r.at:], word[:r.size])
	}
	return image
}

// Bytes is the object's ELF file.
func (o *Object) Bytes() []byte { return o.file.data }

// Text returns the sections that hold machine code.
func (o *Object) Text() ([]Section, error) {
	var text []Section
	for i, s := range o.file.sections {
		if elf.SectionType(s.Type) == elf.SHT_PROGBITS && elf.SectionFlag(s.Flags)&elf.SHF_EXECINSTR != 0 {
			code, err := o.file.contents(uint32(i))
			if err != nil {
				return nil, err
			}
			text = append(text, Section{Offset: s.Addr, Code: code})
		}
	}
	return text, nil
}

// AllSymbols returns the full symbol table, with local functions, or Symbols if it was stripped.
func (o *Object) AllSymbols() ([]Symbol, error) {
	all, err := o.file.symbols(elf.SHT_SYMTAB)
	if all == nil && err == nil {
		return o.Symbols, nil
	}
	return all, err
}

// bindDescriptor finds the kernel's descriptor.
func (o *Object) bindDescriptor(k *Kernel, offsets map[string]uint64) error {
	offset, found := offsets[k.Symbol]
	raw := o.at(offset, amdhsa.DescriptorSize)
	if !found || raw == nil || offset%amdhsa.DescriptorSize != 0 {
		return fmt.Errorf("its descriptor %q is missing or misplaced", k.Symbol)
	}
	k.Offset, k.Descriptor = offset, amdhsa.ParseDescriptor((*[amdhsa.DescriptorSize]byte)(raw))
	if o.at(offset+uint64(k.Descriptor.EntryOffset), 4) == nil {
		return errors.New("its code lies outside the image")
	}
	return nil
}
