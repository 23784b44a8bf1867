//go:build linux && (amd64 || arm64)

package serve

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/hsatool"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// maxCodeObject bounds what a client can make the server copy.
const maxCodeObject = 1 << 30

// annotate hands a note of the tool library to the caller's own process of the driver.
func (s *server) annotate(call *intercept.Call) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var note hsatool.Note
	if call.Read(call.Buffer, kfd.Bytes(&note)) != nil {
		return unix.EINVAL
	}
	if note.Kind >= hsatool.Calling && note.Kind <= hsatool.Reserved {
		return s.trace(call, &note)
	}
	c := s.userOf(call)
	if c == nil {
		return unix.EINVAL
	}
	process := c.contexts[0].Process
	switch signals, value := process.Signals(), note.Addr+aql.SignalValueOffset; {
	case note.Kind == hsatool.Target || note.Kind == hsatool.Unknown:
		return s.checkTarget(call, &note)
	case (note.Kind == hsatool.Acquired || note.Kind == hsatool.Relinquished) && s.machine.ChecksLeaks():
		return c.holdings.note(call, process, &note)
	case note.Kind == hsatool.Pinning:
		process.Pinning(note.Addr, note.Size)
	case note.Kind == hsatool.Unpinned:
		process.Unpinned(note.Addr)
	case note.Kind == hsatool.Managing:
		process.Managing(note.Addr, note.Size)
	case note.Kind == hsatool.Confined && s.machine.WantsAnnotations():
		return confine(call, process, &note)
	case note.Kind == hsatool.Pooled && s.machine.WantsAnnotations():
		process.Pooled(note.Addr, note.Size)
	case note.Kind > hsatool.Reserved, note.Kind >= hsatool.Watching && signals == nil, note.Kind == hsatool.Allocated && !s.machine.WantsAnnotations():
		return unix.EINVAL
	case note.Kind == hsatool.Watching:
		signals.Watching(value, note.Data != 0)
	case note.Kind == hsatool.Seen:
		process.Seen(value, int64(note.Data))
	case note.Kind == hsatool.Transferring:
		pages := process.Transferring(note.Addr, hw.Addr(note.Data), note.Size, func(pages driver.PageRange) bool { return mapsAny(c.process.ID, pages) })
		note.Addr, note.Size = pages.Addr, pages.Size
		return call.Write(call.Buffer, kfd.Bytes(&note))
	case note.Kind == hsatool.TransferQueued:
		process.TransferQueued(note.Addr, hw.Addr(note.Data))
	case note.Kind == hsatool.Awaiting:
		process.NoticeSubmissions()
		signals.Awaiting(value)
	case note.Kind == hsatool.Allocated:
		process.Allocated(note.Addr, note.Size)
	case note.Kind == hsatool.Freed:
		process.Freed(note.Addr)
	case note.Kind == hsatool.Loaded && note.Size <= maxCodeObject:
		object := make([]byte, note.Size)
		if err := call.Read(note.Data, object); err != nil {
			return err
		}
		if s.machine.WantsAnnotations() || bytes.Contains(object, []byte(".debug_line")) { // a fault's report has a use for lines
			process.Loaded(note.Addr, object)
		}
	}
	return nil
}

func confine(call *intercept.Call, process *driver.Process, note *hsatool.Note) error {
	const maxRanges = 1 << 20
	if note.Size == 0 || note.Size > maxRanges {
		return unix.EINVAL
	}
	ranges := make([]observe.Range, note.Size)
	if err := call.Read(uint64(note.Addr), kfd.SliceBytes(ranges)); err != nil {
		return err
	}
	return process.Confined(ranges[0], ranges[1:])
}

// checkTarget lets the tool library ask ROCr whether it knows each GPU.
func (s *server) checkTarget(call *intercept.Call, note *hsatool.Note) error {
	if uint64(note.Addr) >= uint64(len(s.topology.GPUs)) {
		return unix.EINVAL
	}
	target := s.topology.GPUs[note.Addr].Target
	if note.Kind == hsatool.Unknown {
		s.diagnoseOnce(fmt.Sprintf("this program's ROCm is too old for %v, and will not see that GPU; use a newer ROCm, or choose an older GPU with --gpu", target))
		return nil
	}
	name := fmt.Appendf(nil, "amdgcn-amd-amdhsa--%v\x00", target)
	if uint64(len(name)) > note.Size {
		return unix.EINVAL
	}
	return call.Write(note.Data, name)
}
