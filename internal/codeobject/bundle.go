package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

const (
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
)

func isBundle(data []byte) bool {
	return bytes.HasPrefix(data, []byte(bundleMagic)) || bytes.HasPrefix(data, []byte(compressedMagic))
}

// readBundles reads bundles that follow each other. It sums the sizes of the compressed ones before it unpacks any.
func readBundles(data []byte) (*File, error) {
	limit := max(MaxFileSize, maxExpansion*uint64(len(data)))
	file, packed, total := new(File), map[int]*compressed{}, uint64(0)
	for ; isBundle(data); data = bytes.TrimLeft(data, "\x00") {
		var entries []entry
		var c compressed
		var length uint64
		var err error
		if bytes.HasPrefix(data, []byte(bundleMagic)) {
			entries, length, err = readBundle(data)
		} else if c, length, err = readCompressed(data); err == nil {
			packed[len(file.bundles)] = &c
		}
		if err != nil {
			return nil, err
		}
		if total += c.size; c.size > MaxFileSize || total > limit {
			return nil, malformed("it decompresses to more than the limit of 2 GiB, or for several bundles %d times their size", maxExpansion)
		}
		file.bundles, data = append(file.bundles, entries), data[length:]
	}
	for i := range file.bundles {
		c, isPacked := packed[i]
		if !isPacked {
			continue
		}
		var err error
		if file.bundles[i], err = c.entries(total <= maxKeptUnpacked); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// maxKeptUnpacked is the most that a file's bundles may unpack to and stay in memory. A large library has code
// for a dozen targets, so it takes much less memory to unpack again the code that is selected.
const maxKeptUnpacked = 128 << 20

// readBundle reads the bundle at the start of data, and says how long it is.
func readBundle(data []byte) (entries []entry, end uint64, err error) {
	const maxEntries, maxLabel = 1024, 256
	at := uint64(len(bundleMagic))
	count, err := table[uint64](data, at, 8, "the bundle's header")
	if err != nil {
		return nil, 0, err
	}
	if count[0] > maxEntries {
		return nil, 0, malformed("the bundle has %d entries, and the limit is %d", count[0], maxEntries)
	}
	at += 8
	for range count[0] {
		fields, err := table[uint64](data, at, 24, "the bundle's header")
		if err != nil {
			return nil, 0, err
		}
		offset, size, labelSize := fields[0], fields[1], fields[2]
		if labelSize > maxLabel {
			return nil, 0, malformed("a bundle entry's label is %d bytes long", labelSize)
		}
		label, err := span(data, at+24, labelSize, "the bundle's header")
		if err != nil {
			return nil, 0, err
		}
		code, err := span(data, offset, size, fmt.Sprintf("bundle entry %q", label))
		if err != nil {
			return nil, 0, err
		}
		at, end = at+24+labelSize, max(end, offset+size)
		if target, ok := targetOfEntry(string(label), code); ok {
			entries = append(entries, entry{target: target, offset: offset, size: size, data: data})
		}
	}
	return entries, max(at, end), nil
}

// targetOfEntry takes the target from the code's ELF header, as HIP does, because a label need not name one.
// The label serves for code that cannot be loaded, such as bitcode, so that selecting it gives the reason.
func targetOfEntry(label string, code []byte) (TargetID, bool) {
	header, err := readELFHeader(code)
	if err == nil && elf.Machine(header.Machine) == elf.EM_AMDGPU && versionOf(header) >= oldestVersion {
		return targetOfFlags(header.Flags), true
	}
	_, rest, _ := strings.Cut(label, "-amd-amdhsa-")
	_, id, found := strings.Cut(rest, "gfx")
	target, err := ParseTargetID("gfx" + id)
	return target, found && err == nil && len(code) > 0
}

// Bundle packs bare code objects into an offload bundle, as clang does for HIP.
func Bundle(objects []*Object) []byte {
	const alignment, entryBytes = 4096, 24
	label := func(o *Object) string { return "hipv4-amdgcn-amd-amdhsa--" + o.Target.String() }
	end := len(bundleMagic) + 8
	for _, o := range objects {
		end += entryBytes + len(label(o))
	}
	bundle := make([]byte, end) // room for the header
	header := binary.LittleEndian.AppendUint64([]byte(bundleMagic), uint64(len(objects)))
	for _, o := range objects {
		bundle = slices.Concat(bundle, make([]byte, -len(bundle)&(alignment-1)))
		for _, field := range []int{len(bundle), len(o.Bytes()), len(label(o))} {
			header = binary.LittleEndian.AppendUint64(header, uint64(field))
		}
		header = append(header, label(o)...)
		bundle = slices.Concat(bundle, o.Bytes())
	}
	copy(bundle, header)
	return bundle
}
