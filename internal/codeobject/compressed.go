package codeobject

import (
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

// compressed is a bundle as clang packs it, or a code object of a kpack archive.
type compressed struct {
	method uint16
	size   uint64 // once unpacked
	sum    []byte // of a bundle: the start of its MD5
	data   []byte
}

const zlibMethod, zstdMethod = 0, 1

// readCompressed reads a header of version 1, 2 or 3, and says where its data ends.
func readCompressed(data []byte) (c compressed, total uint64, err error) {
	le := binary.LittleEndian
	head, err := span(data, 0, 32, "the compressed bundle's header")
	if err != nil {
		return c, 0, err
	}
	var start uint64
	switch version := le.Uint16(head[4:]); version {
	case 1:
		total, c.size, start = uint64(len(data)), uint64(le.Uint32(head[8:])), 20
	case 2:
		total, c.size, start = uint64(le.Uint32(head[8:])), uint64(le.Uint32(head[12:])), 24
	case 3:
		total, c.size, start = le.Uint64(head[8:]), le.Uint64(head[16:]), 32
	default:
		return c, 0, malformed("the compressed bundle is version %d, not 1 to 3", version)
	}
	c.method, c.sum = le.Uint16(head[6:]), head[start-8:start]
	c.data, err = span(data, start, total-start, "the compressed bundle")
	return c, total, err
}

// entries unpacks and checks a bundle. Unless told to keep it, the entries refer to the packed form.
func (c *compressed) entries(keep bool) ([]entry, error) {
	magic := uint64(len(bundleMagic))
	if c.size > maxKeptUnpacked { // much time is not to be spent on something else
		if start, err := c.extract(0, magic); err != nil {
			return nil, err
		} else if string(start) != bundleMagic {
			return nil, errNotBundle
		}
	}
	plain, err := c.extract(0, c.size)
	if err != nil {
		return nil, err
	}
	if sum := md5.Sum(plain); !bytes.Equal(sum[:8], c.sum) {
		return nil, malformed("the compressed bundle is damaged: its checksum is wrong")
	}
	if !bytes.HasPrefix(plain, []byte(bundleMagic)) {
		return nil, errNotBundle
	}
	entries, _, err := readBundle(plain)
	if !keep {
		for i := range entries {
			entries[i].data, entries[i].packed = nil, c
		}
	}
	return entries, err
}

var errNotBundle = malformed("the compressed bundle is damaged: what it holds is not a bundle")

// extract unpacks some of the bytes.
func (c *compressed) extract(offset, size uint64) ([]byte, error) {
	part, err := c.inflate(offset, size)
	if err != nil {
		return nil, malformed("its compressed code is damaged: %v", err)
	}
	return part, nil
}

func (c *compressed) inflate(offset, size uint64) ([]byte, error) {
	stream, err := c.open()
	if err != nil {
		return nil, err
	}
	defer stream.Close() //nolint:errcheck // It is only read.
	if _, err := io.CopyN(io.Discard, stream, int64(offset)); err != nil {
		return nil, err
	}
	// Past a likely size the result grows as data arrives, so that a false size costs nothing.
	part := bytes.NewBuffer(make([]byte, 0, min(size, maxExpansion*uint64(len(c.data)))+bytes.MinRead))
	if _, err := io.CopyN(part, stream, int64(size)); errors.Is(err, io.EOF) {
		return nil, errors.New("it is shorter than it says")
	} else if err != nil {
		return nil, err
	}
	return part.Bytes(), nil
}

func (c *compressed) open() (io.ReadCloser, error) {
	switch c.method {
	case zlibMethod:
		return zlib.NewReader(bytes.NewReader(c.data))
	case zstdMethod:
		reader, err := zstd.NewReader(bytes.NewReader(c.data), zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(max(2*c.size, 8<<20)))
		if err != nil {
			return nil, err
		}
		return reader.IOReadCloser(), nil
	default:
		return nil, errors.New("its method is neither zlib nor zstd")
	}
}
