package cp

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/amdhsa"
)

// Limits on the search, since the memory is a guest's.
const (
	maxImageBytes = 256 << 20 // before a descriptor
	maxSymbols    = 1 << 20
	maxNameBytes  = 16 << 10
)

// kernelName finds the symbol of a kernel descriptor, or returns "". A loaded code object keeps its ELF
// header and dynamic symbols but not its sections, so debug/elf cannot open it.
func kernelName(space *mem.Space, descriptor hw.Addr) string {
	m := space.Find(descriptor)
	if m == nil || m.Data == nil {
		return ""
	}
	offset := int(descriptor - m.Start)
	if name := blitName(m.Data[offset:]); name != "" {
		return name
	}
	for start := offset &^ (codeAlignment - 1); start >= max(offset-maxImageBytes, 0); start -= codeAlignment {
		if image := m.Data[start:]; bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
			return strings.TrimSuffix(symbolAt(image, uint64(offset-start)), ".kd")
		}
	}
	return ""
}

// blitName names the kernels with which ROCr copies and fills, which belong to no code object. It makes up their
// descriptors: all is zero but the offset of the code, what enables the arguments' pointer and the workgroup's id,
// and the registers. Their counts tell the three apart.
func blitName(code []byte) string {
	const (
		rsrc1, rsrc2, properties = 48, 52, 56
		registerCounts           = 1<<10 - 1
	)
	if len(code) < amdhsa.DescriptorSize {
		return ""
	}
	dword := func(at int) uint32 { return binary.LittleEndian.Uint32(code[at:]) }
	if [24]byte(code) != [24]byte{17: 1} || dword(rsrc2) != 0x84 || dword(properties) != 8 {
		return ""
	}
	switch dword(rsrc1) & registerCounts {
	case 3<<6 | 2:
		return "__amd_rocr_copyAligned"
	case 2<<6 | 2:
		return "__amd_rocr_copyMisaligned"
	case 2<<6 | 1:
		return "__amd_rocr_fill"
	}
	return ""
}

func decodeAt[T elf.Header64 | elf.Prog64 | elf.Dyn64 | elf.Sym64](image []byte, offset uint64) (value T, ok bool) {
	if offset > uint64(len(image)) {
		return value, false
	}
	_, err := binary.Decode(image[offset:], binary.LittleEndian, &value)
	return value, err == nil
}

func symbolAt(image []byte, address uint64) string {
	symbols, names := dynamicTables(image)
	// Linkers put the names after the symbols.
	for i := uint64(0); i < maxSymbols && symbols+i*elf.Sym64Size < names; i++ {
		symbol, ok := decodeAt[elf.Sym64](image, symbols+i*elf.Sym64Size)
		if !ok {
			break
		}
		if at := names + uint64(symbol.Name); symbol.Value == address && elf.ST_TYPE(symbol.Info) == elf.STT_OBJECT && at < uint64(len(image)) {
			name, _, _ := bytes.Cut(image[at:min(at+maxNameBytes, uint64(len(image)))], []byte{0})
			return string(name)
		}
	}
	return ""
}

func dynamicTables(image []byte) (symbols, names uint64) {
	const entrySize, maxEntries = 16, 256
	header, _ := decodeAt[elf.Header64](image, 0)
	for i := range uint64(min(header.Phnum, maxEntries)) {
		segment, _ := decodeAt[elf.Prog64](image, header.Phoff+i*uint64(header.Phentsize))
		if elf.ProgType(segment.Type) != elf.PT_DYNAMIC {
			continue
		}
		for j := range min(segment.Filesz/entrySize, maxEntries) {
			switch entry, _ := decodeAt[elf.Dyn64](image, segment.Vaddr+j*entrySize); elf.DynTag(entry.Tag) {
			case elf.DT_SYMTAB:
				symbols = entry.Val
			case elf.DT_STRTAB:
				names = entry.Val
			}
		}
	}
	return symbols, names
}
