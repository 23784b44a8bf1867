package codeobject

import (
	"bytes"
	"debug/elf"
	"slices"
)

// BuiltInstead gives the targets of some code in a program or library that has none for a device. It gives nothing if all
// its code suits the device, or if it has none.
func BuiltInstead(data []byte, device TargetID) []TargetID {
	var bundles [][]entry
	if f, err := Open(data); err == nil {
		bundles = f.bundles
	} else {
		bundles = [][]entry{embeddedObjects(data)}
	}
	for _, entries := range bundles {
		if len(entries) > 0 && !slices.ContainsFunc(entries, func(e entry) bool { return e.target.fit(device) > 0 }) {
			return (&File{bundles: [][]entry{entries}}).Targets()
		}
	}
	return nil
}

// embeddedObjects finds the code objects of an OpenMP program, which lie among its constants in no bundle.
func embeddedObjects(data []byte) (found []entry) {
	start := append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT), osABI)
	const most = 64 // so that a file that is full of such starts costs little
	for range most {
		at := bytes.Index(data, start)
		if at < 0 {
			break
		}
		if object, err := Parse(data[at:]); err == nil {
			found = append(found, entry{target: object.Target})
		}
		data = data[at+1:]
	}
	return found
}
