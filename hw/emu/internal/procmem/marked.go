//go:build linux && (amd64 || arm64)

package procmem

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/agent"
)

// maxRuns is how many runs of bytes in a page cost Linux about what the whole page costs the agent.
const maxRuns = 8

// WriteMarked implements [mem.Host].
func (p *Process) WriteMarked(addr uint64, data, marks []byte) error {
	var scattered []int // pages with many runs
	var pending run
	for page := 0; page < len(data); page += hw.PageSize {
		var room [maxRuns + 1]run
		runs := appendRuns(room[:0], marks, page, maxRuns+1)
		if len(runs) > maxRuns {
			scattered = append(scattered, page)
			continue
		}
		for _, r := range runs {
			if r.start == pending.end {
				pending.end = r.end
				continue
			}
			if err := p.writeRun(addr, data, pending); err != nil {
				return err
			}
			pending = r
		}
	}
	if err := p.writeRun(addr, data, pending); err != nil || len(scattered) == 0 {
		return err
	}
	return p.writeScattered(addr, data, marks, scattered)
}

// A run is the offsets from start up to end.
type run struct{ start, end int }

// appendRuns finds the marked bytes of the page at an offset, until it has so many runs.
func appendRuns(runs []run, marks []byte, page, most int) []run {
	marks = marks[:page+hw.PageSize]
	for at := page; len(runs) < most; {
		gap := bytes.IndexByte(marks[at:], 0xff)
		if gap < 0 {
			break
		}
		start := at + gap
		if length := bytes.IndexByte(marks[start:], 0); length >= 0 {
			at = start + length
		} else {
			at = len(marks)
		}
		runs = append(runs, run{start, at})
	}
	return runs
}

func (p *Process) writeRun(addr uint64, data []byte, r run) error {
	if r.start == r.end {
		return nil
	}
	return p.Write(addr+uint64(r.start), data[r.start:r.end])
}

// writeScattered prefers the agent. Linux pins a page anew for each run.
func (p *Process) writeScattered(addr uint64, data, marks []byte, pages []int) error {
	for len(pages) > 0 {
		count := min(len(pages), len(agent.Mailbox{}.Patches))
		served, err := p.mailbox.call(p, func(m *agent.Mailbox) {
			m.PatchCount = uint32(count)
			m.UpdateCount = 0
			for i, page := range pages[:count] {
				patch := &m.Patches[i]
				patch.Addr = addr + uint64(page)
				copy(patch.Data[:], data[page:])
				copy(patch.Marks[:], marks[page:])
			}
		}, nil)
		for i := 0; err == nil && !served && i < count; i++ {
			err = p.writePage(addr, data, appendRuns(nil, marks, pages[i], hw.PageSize))
		}
		if err != nil {
			return err
		}
		pages = pages[count:]
	}
	return nil
}

func (p *Process) writePage(addr uint64, data []byte, runs []run) error {
	pieces := make([]mem.Piece, len(runs))
	for i, r := range runs {
		pieces[i] = mem.Piece{Addr: addr + uint64(r.start), Data: data[r.start:r.end]}
	}
	return p.WriteInOrder(pieces)
}

// WriteInOrder implements [mem.Host].
func (p *Process) WriteInOrder(pieces []mem.Piece) error {
	const mostRanges = 1024 // UIO_MAXIOV
	for some := range slices.Chunk(pieces, mostRanges) {
		var packed []byte
		ranges := make([]unix.RemoteIovec, len(some))
		for i, piece := range some {
			packed = append(packed, piece.Data...)
			ranges[i] = unix.RemoteIovec{Base: uintptr(piece.Addr), Len: len(piece.Data)}
		}
		if err := p.scatter(packed, ranges); err != nil {
			return err
		}
	}
	return nil
}
