package codeobject

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"
)

// A kpack archive holds the GPU code of several programs and libraries, usually for one target. ROCm's
// rocm-kpack defines it: a header, the code objects, and a table of contents in MessagePack.
const (
	archiveMagic      = "KPAK"
	archiveVersion    = 1
	archiveHeaderSize = 16 // the magic, the version and the offset of the contents
	maxContentsSize   = 32 << 20

	schemeNone = "none"
	schemeZstd = "zstd-per-kernel"
)

func isArchive(data []byte) bool { return bytes.HasPrefix(data, []byte(archiveMagic)) }

// contents is an archive's table of contents.
type contents struct {
	Scheme string `msgpack:"compression_scheme"`
	// Bundles has the code of each bundle, named FILE#INDEX, by target.
	Bundles map[string]map[string]archived `msgpack:"toc"`

	// Blobs locates code objects that are not compressed.
	Blobs []struct {
		Offset uint64 `msgpack:"offset"`
		Size   uint64 `msgpack:"size"`
	} `msgpack:"blobs,omitempty"`
	// Compressed ones lie in one region, after their count and each after its length.
	FramesOffset uint64 `msgpack:"zstd_offset"`
	FramesSize   uint64 `msgpack:"zstd_size"`
}

type archived struct {
	Ordinal uint64 `msgpack:"ordinal"`
	Size    uint64 `msgpack:"original_size"`
}

// An archive has the entries of each bundle, by the bundle's name.
type archive map[string][]entry

func openArchive(data []byte) (*File, error) {
	a, err := readArchive(data)
	if err != nil {
		return nil, err
	}
	file := new(File)
	for _, name := range a.names() {
		file.bundles = append(file.bundles, a[name])
	}
	return file, nil
}

// names lists the bundles by file, and each file's in the order of its source files.
func (a archive) names() []string {
	return slices.SortedFunc(maps.Keys(a), func(x, y string) int {
		xFile, xIndex := splitBundleName(x)
		yFile, yIndex := splitBundleName(y)
		return cmp.Or(strings.Compare(xFile, yFile), cmp.Compare(xIndex, yIndex), strings.Compare(x, y))
	})
}

func splitBundleName(name string) (file string, index int) {
	at := strings.LastIndexByte(name, '#')
	index, err := strconv.Atoi(name[at+1:])
	if at < 0 || err != nil {
		return name, 0
	}
	return name[:at], index
}

// readArchive unpacks nothing, so it takes each entry's target from the table of contents.
func readArchive(data []byte) (archive, error) {
	c, err := readContents(data)
	if err != nil {
		return nil, err
	}
	stored, err := c.locate(data)
	if err != nil {
		return nil, err
	}
	a := archive{}
	for name, byTarget := range c.Bundles {
		for _, id := range slices.Sorted(maps.Keys(byTarget)) {
			target, err := ParseTargetID(id)
			if err != nil { // SPIR-V, for one
				continue
			}
			item := byTarget[id]
			if item.Ordinal >= uint64(len(stored)) {
				return nil, malformed("the archive lists code object %d, but has %d", item.Ordinal, len(stored))
			}
			code := stored[item.Ordinal]
			e := entry{target: target, size: uint64(len(code)), data: code}
			if c.Scheme == schemeZstd {
				e = entry{target: target, size: item.Size, packed: &compressed{method: zstdMethod, size: item.Size, data: code}}
			}
			a[name] = append(a[name], e)
		}
	}
	return a, nil
}

func readContents(data []byte) (*contents, error) {
	header, err := span(data, 0, archiveHeaderSize, "the archive's header")
	if err != nil {
		return nil, err
	}
	version, offset := binary.LittleEndian.Uint32(header[4:]), binary.LittleEndian.Uint64(header[8:])
	switch size := uint64(len(data)); {
	case !isArchive(data):
		return nil, malformed("it is not a kpack archive")
	case version != archiveVersion:
		return nil, malformed("the archive is version %d, not %d", version, archiveVersion)
	case offset >= size:
		return nil, malformed("truncated: the archive's table of contents is at offset %d, but there are %d bytes in all", offset, size)
	case size-offset > maxContentsSize:
		return nil, malformed("the archive's table of contents is larger than the limit of %d MiB", maxContentsSize>>20)
	}
	c := &contents{Scheme: schemeNone}
	if err := unmarshal(data[offset:], c); err != nil {
		return nil, malformed("the archive's table of contents is damaged: %v", err)
	}
	return c, nil
}

// locate returns the code objects as they are stored, by ordinal.
func (c *contents) locate(data []byte) ([][]byte, error) {
	switch c.Scheme {
	case schemeNone:
		stored := make([][]byte, len(c.Blobs))
		for i, blob := range c.Blobs {
			var err error
			if stored[i], err = span(data, blob.Offset, blob.Size, "a code object of the archive"); err != nil {
				return nil, err
			}
		}
		return stored, nil
	case schemeZstd:
		region, err := span(data, c.FramesOffset, c.FramesSize, "the archive's compressed code")
		if err != nil {
			return nil, err
		}
		return splitFrames(region)
	default:
		return nil, malformed("the archive's compression is %q, not %s or %s", c.Scheme, schemeNone, schemeZstd)
	}
}

func splitFrames(region []byte) ([][]byte, error) {
	const what, maxFrames = "the archive's compressed code", 1 << 20
	count, err := table[uint32](region, 0, 4, what)
	if err != nil {
		return nil, err
	}
	if count[0] > maxFrames {
		return nil, malformed("the archive has %d code objects, and the limit is %d", count[0], maxFrames)
	}
	var frames [][]byte
	at := uint64(4)
	for range count[0] {
		length, err := table[uint32](region, at, 4, what)
		if err != nil {
			return nil, err
		}
		frame, err := span(region, at+4, uint64(length[0]), what)
		if err != nil {
			return nil, err
		}
		frames, at = append(frames, frame), at+4+uint64(len(frame))
	}
	return frames, nil
}

// An archiveWriter makes a compressed archive from entries of others.
type archiveWriter struct {
	bundles map[string]map[string]archived
	frames  []byte
	count   uint32
	taken   uint64 // bytes of the other archives
}

// add keeps the first entry that it is given for a bundle and target.
func (w *archiveWriter) add(name string, e entry) error {
	id := e.target.String()
	if _, found := w.bundles[name][id]; found {
		return nil
	}
	frame := e.data
	if e.packed != nil {
		frame = e.packed.data
	}
	if w.taken += uint64(len(frame)); w.taken > MaxFileSize {
		return errTooLarge
	}
	if e.packed == nil {
		frame = zstd.EncodeTo(nil, frame)
	}
	if w.bundles[name] == nil {
		w.bundles[name] = map[string]archived{}
	}
	w.bundles[name][id] = archived{Ordinal: uint64(w.count), Size: e.size}
	w.frames = append(binary.LittleEndian.AppendUint32(w.frames, uint32(len(frame))), frame...)
	w.count++
	return nil
}

func (w *archiveWriter) bytes() ([]byte, error) {
	le, size := binary.LittleEndian, uint64(4+len(w.frames))
	toc, err := msgpack.Marshal(contents{Scheme: schemeZstd, Bundles: w.bundles, FramesOffset: archiveHeaderSize, FramesSize: size})
	header := le.AppendUint64(le.AppendUint32([]byte(archiveMagic), archiveVersion), archiveHeaderSize+size)
	return slices.Concat(header, le.AppendUint32(nil, w.count), w.frames, toc), err
}
