//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// records is the harness of rocBLAS and its kin, whose GoogleTest programs make their cases from the records of a data
// file. A whole file takes minutes to load, so the records are chosen first, and the program is given only those.
type records struct {
	gtest
	data string // a pattern of [filepath.Glob]
	// folderVariable names the folder in which the program looks for that file, if --data does not work.
	folderVariable string
	size           int // of a record: the library's struct Arguments
	// header is the length of what comes before the records. It ends with trailer, which confirms both lengths.
	header  int
	trailer string
	// prefix begins the names of the cases that come from records, if the program has others too.
	prefix string
	// groupRecord is [gtest.group] for a record.
	groupRecord func(r record, target string) string
}

func (h records) list(ctx context.Context, m *machine, pick picker) ([]testCase, error) {
	files, _ := filepath.Glob(m.path(h.data))
	if len(files) != 1 {
		return nil, fmt.Errorf("%d files match %s", len(files), m.path(h.data))
	}
	data, err := os.ReadFile(files[0])
	if err != nil {
		return nil, err
	}
	all, err := h.split(data, m.target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	chosen := slices.Clone(data[:h.header])
	for _, c := range pick(all) {
		chosen = append(chosen, data[c.offset:c.offset+h.size]...)
	}
	if err := os.WriteFile(h.chosenFile(m), chosen, 0o600); err != nil {
		return nil, err
	}
	cases, err := h.on(m).listProgram(ctx, m, h.programs)
	if m.sampling {
		cases = slices.DeleteFunc(cases, func(c testCase) bool { return !strings.HasPrefix(c.name, h.prefix) })
	}
	return cases, err
}

// split makes a nameless case of each record.
func (h records) split(data []byte, target string) ([]testCase, error) {
	if len(data) < h.header || (len(data)-h.header)%h.size != 0 ||
		!bytes.HasSuffix(data[:h.header], []byte(h.trailer+"\x00")) {
		return nil, fmt.Errorf("its records are not of %d bytes; bring ci/rocm up to this version's struct Arguments", h.size)
	}
	var cases []testCase
	for at := h.header; at < len(data); at += h.size {
		cases = append(cases, testCase{offset: at, group: h.groupRecord(data[at:at+h.size], target)})
	}
	return cases, nil
}

func (h records) command(m *machine, cases []testCase) ([]string, int) {
	return h.on(m).command(m, cases)
}

// on returns the harness that reads the chosen records.
func (h records) on(m *machine) gtest {
	g := h.gtest
	if h.folderVariable != "" {
		g.env = []string{h.folderVariable + "=" + m.work + "/"}
	} else {
		g.flags = []string{"--data", h.chosenFile(m)}
	}
	return g
}

func (h records) chosenFile(m *machine) string { return filepath.Join(m.work, filepath.Base(h.data)) }

// A record is a C structure.
type record []byte

func (r record) text(at int) string {
	text, _, _ := bytes.Cut(r[at:], []byte{0})
	return string(text)
}

func (r record) int32(at int) int64 { return int64(int32(binary.LittleEndian.Uint32(r[at:]))) }
func (r record) int64(at int) int64 { return int64(binary.LittleEndian.Uint64(r[at:])) }
