package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/pumice-gpu/pumice/hip"
)

// pieceSize is how much of a file is held at a time on its way to or from the GPU.
const pieceSize = 8 << 20

// A fileBuffer is device memory with the file that it starts from, and the file that it ends in. Either may be none.
type fileBuffer struct {
	*hip.Buffer[byte]
	from, to string
	streamed []byte // the input, if it cannot be read twice
}

func newFileBuffer(gpu *hip.Device, arg *kernelArg) (*fileBuffer, error) {
	b, size := &fileBuffer{from: arg.from, to: arg.to}, arg.size
	free, err := gpu.FreeBytes()
	if err == nil && arg.from != "" {
		size, err = b.measure(free)
	}
	if err == nil {
		b.Buffer, err = hip.Alloc[byte](gpu, size)
	}
	return b, err
}

func (b *fileBuffer) measure(free uint64) (size int, err error) {
	if info, err := os.Stat(b.from); err == nil && info.Mode().IsRegular() && info.Size() > pieceSize && uint64(info.Size()) <= free {
		return int(info.Size()), nil
	}
	b.streamed, err = readLimited(b.from, free, "is free before the GPU is out of memory")
	return len(b.streamed), err
}

func (b *fileBuffer) reset(ctx context.Context, stream *hip.Stream) error {
	switch {
	case b.from == "":
		return b.zero(ctx, stream)
	case len(b.streamed) == b.Len():
		return b.load(ctx, stream, bytes.NewReader(b.streamed))
	}
	file, err := os.Open(b.from)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	return b.load(ctx, stream, file)
}

func (b *fileBuffer) zero(ctx context.Context, stream *hip.Stream) error {
	whole := b.Len() &^ 3 // which needs no kernel to fill
	if err := hip.Fill(stream, b.Slice(0, whole), 0); err != nil {
		return err
	}
	return b.Slice(whole, b.Len()).Write(ctx, stream, make([]byte, b.Len()-whole))
}

func (b *fileBuffer) load(ctx context.Context, stream *hip.Stream, from io.Reader) error {
	return b.eachPiece(func(part *hip.Buffer[byte], piece []byte) error {
		if _, err := io.ReadFull(from, piece); err != nil {
			return fmt.Errorf("reading %q: %w", b.from, err)
		}
		return part.Write(ctx, stream, piece)
	})
}

func (b *fileBuffer) save(ctx context.Context, stream *hip.Stream, to io.Writer) error {
	return b.eachPiece(func(part *hip.Buffer[byte], piece []byte) error {
		if err := part.Read(ctx, stream, piece); err != nil {
			return err
		}
		_, err := to.Write(piece)
		return err
	})
}

func (b *fileBuffer) eachPiece(move func(part *hip.Buffer[byte], piece []byte) error) error {
	piece := make([]byte, min(pieceSize, b.Len()))
	for at := 0; at < b.Len(); at += pieceSize {
		end := min(at+pieceSize, b.Len())
		if err := move(b.Slice(at, end), piece[:end-at]); err != nil {
			return err
		}
	}
	return nil
}
