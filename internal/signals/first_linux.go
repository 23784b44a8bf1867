//go:build amd64 || arm64

package signals

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"reflect"
	"runtime"
	"unsafe"
)

// A first is the state of signals with which a process began. Go replaces most handlers as it starts, unblocks signals,
// and has no call that tells what was there. So this is read from its runtime's variables, as a debugger would.
type first struct {
	Handlers [Last + 1]uint64
	Mask     uint64
}

// readFirst gives the usual state, in which nothing is ignored or blocked, if the program has been stripped.
func readFirst() (f first) {
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		return f
	}
	defer program.Close() //nolint:errcheck // It is only read.
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return f
	}
	defer memory.Close() //nolint:errcheck // It is only read.
	symbols := readSymbols(program)
	loadBias := uint64(reflect.ValueOf(runtime.GC).Pointer()) - symbols.find("runtime.GC").Value
	for name, into := range map[string]any{"runtime.fwdSig": &f.Handlers, "runtime.initSigmask": &f.Mask} {
		symbol := symbols.find(name)
		data := make([]byte, binary.Size(into))
		if _, err := memory.ReadAt(data, int64(loadBias+symbol.Value)); err == nil && symbol.Size == uint64(len(data)) {
			_, _ = binary.Decode(data, binary.NativeEndian, into) // the sizes agree
		}
	}
	return f
}

// A symbolTable is searched in place. Package elf would take far longer to make a string of every name.
type symbolTable struct {
	entries []elf.Sym64
	names   []byte
}

func readSymbols(program *elf.File) (t symbolTable) {
	entries, names := program.Section(".symtab"), program.Section(".strtab")
	if entries == nil || names == nil {
		return t
	}
	data, _ := entries.Data() // empty if it cannot be read
	t.names, _ = names.Data()
	t.entries = unsafe.Slice((*elf.Sym64)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/elf.Sym64Size)
	return t
}

// find gives a symbol of no size if there is none.
func (t symbolTable) find(name string) elf.Sym64 {
	terminated := []byte(name + "\x00")
	for _, entry := range t.entries {
		if int(entry.Name) < len(t.names) && bytes.HasPrefix(t.names[entry.Name:], terminated) {
			return entry
		}
	}
	return elf.Sym64{}
}
