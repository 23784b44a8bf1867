//go:build linux && (amd64 || arm64)

package serve

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/hsatool"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/source"
)

// holdings are the allocations that a process has from HIP, and has not freed.
type holdings struct {
	live   map[hw.Addr]holding
	count  int // of all that it has made
	owner  *driver.Process
	stacks map[hsatool.Callers][]check.Frame
	tables map[string]*source.Table // by path; nil for a file that says nothing
}

type holding struct {
	check.Allocation
	serial int
	frames []check.Frame
}

func (h *holdings) note(call *intercept.Call, owner *driver.Process, note *hsatool.Note) error {
	h.owner = owner
	if h.live == nil {
		h.live, h.stacks, h.tables = map[hw.Addr]holding{}, map[hsatool.Callers][]check.Frame{}, map[string]*source.Table{}
	}
	switch {
	case note.Kind == hsatool.Relinquished && note.Addr == 0:
		clear(h.live)
	case note.Kind == hsatool.Relinquished:
		delete(h.live, note.Addr)
	default:
		var callers hsatool.Callers
		if err := call.Read(note.Data, kfd.Bytes(&callers)); err != nil {
			return err
		}
		h.count++
		h.live[note.Addr] = holding{check.Allocation{Addr: note.Addr, Size: note.Size}, h.count, h.framesOf(call, &callers)}
	}
	return nil
}

// framesOf reads the files now, since a process's root and its libraries may be gone when it has ended.
func (h *holdings) framesOf(call *intercept.Call, callers *hsatool.Callers) []check.Frame {
	frames, known := h.stacks[*callers]
	if known {
		return frames
	}
	for _, caller := range callers {
		name := make([]byte, min(caller.FileBytes, unix.PathMax))
		if caller.Offset == 0 || len(name) > 0 && call.Read(caller.File, name) != nil {
			continue
		}
		frames = append(frames, h.table(call.Thread, string(name)).Frames(caller.Offset-1)...) // within the call
		if len(frames) > 0 && frames[len(frames)-1].Function == "main" {
			break
		}
	}
	h.stacks[*callers] = frames
	return frames
}

func (h *holdings) table(thread int, name string) *source.Table {
	const largestFile = 256 << 20
	table, known := h.tables[name]
	if known {
		return table
	}
	path := fmt.Sprintf("/proc/%d/cwd/%s", thread, name)
	if name == "" {
		path = fmt.Sprintf("/proc/%d/exe", thread)
	} else if filepath.IsAbs(name) {
		path = fmt.Sprintf("/proc/%d/root%s", thread, name)
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() && info.Size() <= largestFile {
		file, _ := os.ReadFile(path)
		table, _ = source.Open(file) // a leak is reported all the same
	}
	h.tables[name] = table
	return table
}

// reportLeaks is for a client that has gone, so that its destructors have run. One that was killed had no chance to free anything.
func (c *client) reportLeaks() {
	if c.told == nil {
		return
	}
	for _, held := range slices.SortedFunc(maps.Values(c.holdings.live), func(a, b holding) int { return cmp.Compare(a.serial, b.serial) }) {
		c.holdings.owner.ReportLeak(held.Allocation, held.frames)
	}
}
