package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/hostlimit"
)

// maxStream bounds input whose size shows only once it has been read, such as a pipe's.
const maxStream = 192 << 20

// readLimited refuses a file past a limit before it reads it.
func readLimited(path string, limit uint64, what string) ([]byte, error) {
	return readChecked(path, limit, what, func([]byte) error { return nil })
}

// readCode is readLimited for GPU code in any container, or in the archives that a program refers to.
// It reads little of a file that is something else.
func readCode(path string) ([]byte, error) {
	data, err := readChecked(path, codeobject.MaxFileSize, "the limit for code", codeobject.CheckStart)
	if err != nil {
		return nil, err
	}
	if data, err = codeobject.Gather(path, data); err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return data, nil
}

func readChecked(path string, limit uint64, what string, checkStart func([]byte) error) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size, known := uint64(info.Size()), info.Mode().IsRegular() && info.Size() > 0
	if known && size > limit {
		return nil, fmt.Errorf("%q has %d bytes, which is more than %s (%d)", path, size, what, limit)
	}
	in := bufio.NewReader(file)
	start, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := checkStart(start); err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	if known {
		if err := hostlimit.Check(size); err != nil {
			return nil, fmt.Errorf("%q: %w", path, err)
		}
		data := make([]byte, size)
		_, err := io.ReadFull(in, data)
		return data, err
	}
	return readStream(in, path, min(limit, maxStream))
}

// readStream keeps pieces apart until the end, so that a refusal costs no more memory than the limit.
func readStream(in io.Reader, path string, limit uint64) ([]byte, error) {
	var pieces [][]byte
	for total := uint64(0); ; {
		const size = 1 << 20
		if err := hostlimit.CheckGrowth(2*total, total+size); err != nil {
			return nil, fmt.Errorf("%q: %w", path, err)
		}
		piece := make([]byte, size)
		n, err := io.ReadFull(in, piece)
		pieces, total = append(pieces, piece[:n]), total+uint64(n)
		switch {
		case total > limit:
			return nil, fmt.Errorf("%q is a stream of more than %s, which is the limit; put it in a file", path, formatBytes(limit))
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return slices.Concat(pieces...), nil
		case err != nil:
			return nil, err
		}
	}
}
