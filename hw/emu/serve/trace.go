//go:build linux && (amd64 || arm64)

package serve

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/hsatool"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
)

const (
	maxNameBytes = 4096    // the rest is left out
	maxOpenSpans = 1 << 16 // of a thread, and of a process's ranges with ids
)

var errOutlived = errors.New("its process ended first")

// openSpans are those of one process. It need not have opened a GPU.
type openSpans struct {
	threads map[int][]openSpan // the innermost last
	ranges  map[uint64]Span    // by id
}

type openSpan struct {
	Span
	isCall, copies bool
}

// trace takes a note about a call or a range.
func (s *server) trace(call *intercept.Call, note *hsatool.Note) error {
	pid, err := call.Process()
	if err != nil || s.config.Trace == nil {
		return unix.EINVAL
	}
	if s.traced[pid] == nil {
		s.traced[pid] = &openSpans{threads: map[int][]openSpan{}, ranges: map[uint64]Span{}}
	}
	open, c := s.traced[pid], s.userOf(call)
	stack, parent := open.threads[call.Thread], s.config.Trace
	if len(stack) > 0 {
		parent = stack[len(stack)-1].Span
	}
	switch note.Kind {
	case hsatool.Returned, hsatool.Popped:
		open.end(call.Thread, note, c)
	case hsatool.RangeStopped:
		if span := open.ranges[note.Data]; span != nil {
			span.End(nil)
			delete(open.ranges, note.Data)
		}
	case hsatool.Reserved:
		if c != nil && len(stack) > 0 {
			c.contexts[0].Reserved(note.Addr, note.Data, note.Size, parent.Submit())
		}
	default:
		name := make([]byte, min(note.Size, maxNameBytes))
		if max(len(stack), len(open.ranges)) == maxOpenSpans || len(name) > 0 && call.Read(uint64(note.Addr), name) != nil {
			return unix.EINVAL
		}
		if note.Kind == hsatool.RangeStarted { // which belongs to no thread
			parent = s.config.Trace
		}
		open.begin(call.Thread, note, parent, string(name), c)
	}
	return nil
}

// begin is given no client for a process that has yet to open a GPU.
func (o *openSpans) begin(thread int, note *hsatool.Note, parent Span, name string, c *client) {
	switch note.Kind {
	case hsatool.Marked:
		parent.Mark(name)
	case hsatool.RangeStarted:
		o.ranges[note.Data] = parent.Range(name)
	case hsatool.Pushed:
		o.threads[thread] = append(o.threads[thread], openSpan{Span: parent.Range(name)})
	case hsatool.Calling:
		span := openSpan{Span: parent.Call(name), isCall: true, copies: strings.HasPrefix(name, "hipMemcpy") || name == "hipGraphLaunch"}
		o.threads[thread] = append(o.threads[thread], span)
		if span.copies && c != nil {
			c.contexts[0].Copying(span.Submit())
		}
	}
}

// end ends the thread's innermost call or range. A program may pop more than it has pushed.
func (o *openSpans) end(thread int, note *hsatool.Note, c *client) {
	stack := o.threads[thread]
	for i, span := range slices.Backward(stack) {
		if span.isCall != (note.Kind == hsatool.Returned) {
			continue
		}
		var err error
		if status := int32(note.Data); status != 0 {
			err = fmt.Errorf("HIP error %d", status)
		}
		span.End(err)
		if span.copies && c != nil {
			c.contexts[0].Copying(nil)
		}
		o.threads[thread] = slices.Delete(stack, i, i+1)
		break
	}
	if len(o.threads[thread]) == 0 {
		delete(o.threads, thread)
	}
}

// endTraces ends the spans of the processes that have gone, or at the end of all.
func (s *server) endTraces(isEnd bool) {
	for pid, open := range s.traced {
		if !isEnd && !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			continue
		}
		for _, stack := range open.threads {
			for _, span := range slices.Backward(stack) {
				span.End(errOutlived)
			}
		}
		for _, span := range open.ranges {
			span.End(errOutlived)
		}
		delete(s.traced, pid)
	}
}
