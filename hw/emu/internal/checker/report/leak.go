package report

import (
	"fmt"
	"math"

	"github.com/pumice-gpu/pumice/hw/emu/check"
)

// Leaked reports an allocation that a process has not freed. Those with the same stack are one finding.
func (l *Log) Leaked(process, command string, a check.Allocation, frames []check.Frame) {
	f := check.Finding{
		Checker: check.Leak, Message: "memory was not freed before its process ended", Process: process, Command: command, Allocation: &a,
		Sites: []check.Site{{Role: "allocation", OnHost: true, Frames: frames, Lane: check.NoLane}},
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	last := rank{dispatch: math.MaxUint64}
	l.NewReporter(process, command).recordFor(lineKey{Rule{Checker: check.Leak}, fmt.Sprint(frames)}, &f, last).Count++
}
