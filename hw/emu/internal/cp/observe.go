package cp

import (
	"errors"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
)

var errAborted = errors.New("its queue was stopped")

// An Observer follows a queue's work.
type Observer interface {
	// Launching may give a launch a watcher. Unless what it returns is nil, that is called as the dispatch
	// ends, with nil if it ran to its end. A launch that is refused does not end.
	Launching(l *compute.Launch, kernel func() string) (ended func(error))
	// Running counts a dispatch in, or with -1 out.
	Running(change int)
	// Moved follows a copy, or a fill if src is zero.
	Moved(dst, src hw.Addr, bytes uint64, start time.Duration)
}

func (e *commandProcessor) observeLaunch(l *compute.Launch, kernel hw.Addr) func(error) {
	name := func() string {
		if name := kernelName(e.Space, kernel); name != "" {
			return name
		}
		return "kernel at " + kernel.String()
	}
	ended := e.Observer.Launching(l, name)
	if e.Checker == nil {
		return ended
	}
	checked := e.Checker.Launching(l, name())
	return func(err error) {
		if checked(); ended != nil {
			ended(err)
		}
	}
}

func (e *commandProcessor) observeEnd(f flight, err error) {
	if e.Observer.Running(-1); f.ended == nil {
		return
	}
	if fault := f.dispatch.Fault(); fault != nil {
		err = fault
	}
	f.ended(err)
}

func (e *copyEngine) observeEnd() {
	moves, count := movesOf(e.packet)
	for _, m := range moves[:count] {
		e.Observer.Moved(m.dst, m.src, m.bytes, e.started)
	}
	if count > 0 {
		e.CopyTime += e.processor.clock.Now() - e.started
	}
}
