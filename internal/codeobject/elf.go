package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
)

// elfFile is a view of an ELF file. Unlike elf.File it copies and decompresses nothing, so its cost is
// bounded by the file's size, whatever the headers claim.
type elfFile struct {
	data     []byte
	header   elf.Header64
	segments []elf.Prog64
	sections []elf.Section64
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFormat, fmt.Sprintf(format, args...))
}

// span is data[offset:offset+size], or an error that names what is cut off.
func span(data []byte, offset, size uint64, what string) ([]byte, error) {
	if have := uint64(len(data)); offset > have || size > have-offset {
		return nil, malformed("truncated: %s needs %d bytes at offset %d, but there are %d in all", what, size, offset, have)
	}
	return data[offset : offset+size : offset+size], nil
}

// table decodes the fixed-size records in size bytes at offset.
func table[T any](data []byte, offset, size uint64, what string) ([]T, error) {
	raw, err := span(data, offset, size, what)
	if err != nil {
		return nil, err
	}
	records := make([]T, len(raw)/binary.Size(new(T)))
	_, err = binary.Decode(raw, binary.LittleEndian, records)
	return records, err
}

func readELFHeader(data []byte) (*elf.Header64, error) {
	const headerSize = 64
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, malformed("it is neither an ELF file nor an offload bundle")
	}
	headers, err := table[elf.Header64](data, 0, headerSize, "the ELF header")
	if err != nil {
		return nil, err
	}
	h := &headers[0]
	if elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(h.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, malformed("it is not a 64-bit little-endian ELF file")
	}
	return h, nil
}

func openELF(data []byte) (*elfFile, error) {
	const segmentSize, sectionSize = 56, 64
	h, err := readELFHeader(data)
	if err != nil {
		return nil, err
	}
	f := &elfFile{data: data, header: *h}
	if h.Phnum != 0 && h.Phentsize != segmentSize || h.Shnum != 0 && h.Shentsize != sectionSize {
		return nil, malformed("its ELF tables have entries of the wrong size")
	}
	if f.segments, err = table[elf.Prog64](data, h.Phoff, uint64(h.Phnum)*segmentSize, "the program header table"); err != nil {
		return nil, err
	}
	f.sections, err = table[elf.Section64](data, h.Shoff, uint64(h.Shnum)*sectionSize, "the section header table")
	return f, err
}

func (f *elfFile) contents(index uint32) ([]byte, error) {
	if uint64(index) >= uint64(len(f.sections)) {
		return nil, malformed("section %d does not exist", index)
	}
	return span(f.data, f.sections[index].Off, f.sections[index].Size, fmt.Sprintf("section %d", index))
}

// named returns the contents of a section, or nil if there is none of that name.
func (f *elfFile) named(name string) ([]byte, error) {
	if len(f.sections) == 0 {
		return nil, nil
	}
	names, err := f.contents(uint32(f.header.Shstrndx))
	if err != nil {
		return nil, err
	}
	for i, s := range f.sections {
		if uint64(s.Name) < uint64(len(names)) && bytes.HasPrefix(names[s.Name:], []byte(name+"\x00")) {
			return f.contents(uint32(i))
		}
	}
	return nil, nil
}

// symbols reads the first symbol table of a type, in its own order.
func (f *elfFile) symbols(kind elf.SectionType) ([]Symbol, error) {
	for _, s := range f.sections {
		if elf.SectionType(s.Type) != kind {
			continue
		}
		raw, err := table[elf.Sym64](f.data, s.Off, s.Size, "a symbol table")
		if err != nil {
			return nil, err
		}
		names, err := f.contents(s.Link)
		if err != nil {
			return nil, err
		}
		symbols := make([]Symbol, len(raw))
		budget := 8*len(names) + 1<<20 // names may share their tails, but not without bound
		for i, sym := range raw {
			name, _, terminated := bytes.Cut(names[min(uint64(sym.Name), uint64(len(names))):], []byte{0})
			if budget -= len(name); !terminated || budget < 0 {
				return nil, malformed("symbol %d has a damaged name", i)
			}
			symbols[i] = Symbol{
				Name: string(name), Offset: sym.Value, Size: sym.Size, Type: elf.ST_TYPE(sym.Info),
				section: elf.SectionIndex(sym.Shndx), weak: elf.ST_BIND(sym.Info) == elf.STB_WEAK,
			}
		}
		return symbols, nil
	}
	return nil, nil
}

// note returns the first note of an owner and type, or nil.
func (f *elfFile) note(owner string, kind uint32) ([]byte, error) {
	le := binary.LittleEndian
	unread := len(f.data)
	for _, p := range f.segments {
		if elf.ProgType(p.Type) != elf.PT_NOTE {
			continue
		}
		notes, err := span(f.data, p.Off, p.Filesz, "a note segment")
		if err != nil {
			return nil, err
		}
		if unread -= len(notes); unread < 0 {
			return nil, malformed("its note segments overlap")
		}
		for len(notes) >= 12 {
			nameSize, size := uint64(le.Uint32(notes)), uint64(le.Uint32(notes[4:]))
			start := 12 + (nameSize+3)&^3
			body, err := span(notes, start, size, "a note")
			if err != nil {
				return nil, err
			}
			if le.Uint32(notes[8:]) == kind && string(notes[12:12+nameSize]) == owner+"\x00" {
				return body, nil
			}
			notes = notes[min(start+(size+3)&^3, uint64(len(notes))):]
		}
	}
	return nil, nil
}
