//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// keptOutput is how much of a case's output a result holds, from its start and again from its end.
const keptOutput = 16 << 10

var errTimeout = errors.New("timed out")

// A process is one run of a test program, as told by its output and its exit status.
type process struct {
	suite *suite
	asked map[string]testCase
	only  string // the name of the case, if there is just one

	verdicts  map[string]result
	anyFailed bool   // the program itself reported a failure
	running   string // the case that began and has not ended
	declined  bool
	since     time.Time
	output    excerpt // since the last case began or ended
	message   string  // pumice's first in that output
	complaint string  // pumice's first message outside any case

	status int    // -1 if it was killed
	ending string // the status in words
}

// execute runs a program for some cases, and kills it when it goes too long without beginning or ending one.
func (r *runner) execute(ctx context.Context, cases []testCase) (*process, error) {
	p := newProcess(r.suite, cases)
	limited, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watchdog := time.AfterFunc(r.timeout, func() { stop(errTimeout) })
	defer watchdog.Stop()

	// One pipe keeps pumice's messages in order with the program's.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close() //nolint:errcheck // it is only read
	defer context.AfterFunc(limited, func() { _ = reader.SetReadDeadline(time.Now()) })()
	args, _ := r.suite.harness.command(r.machine, cases)
	cmd := r.machine.start(limited, args...)
	cmd.Stdout, cmd.Stderr = writer, writer
	if err := errors.Join(cmd.Start(), writer.Close()); err != nil {
		return nil, err
	}
	fmt.Fprintf(r.log, "$ %q\n", args)
	lines := bufio.NewReaderSize(io.TeeReader(reader, r.log), 1<<20)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			break
		}
		before := len(p.verdicts)
		if p.read(string(line)) {
			watchdog.Reset(r.timeout)
		}
		if len(p.verdicts) > before {
			r.progress()
		}
	}

	waitErr := cmd.Wait()
	if ctx.Err() != nil || cmd.ProcessState == nil {
		return nil, cmp.Or(context.Cause(ctx), waitErr)
	}
	r.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if limited.Err() != nil {
		p.end(-1, fmt.Sprintf("timed out after %v", r.timeout))
	} else {
		p.end(cmd.ProcessState.ExitCode(), cmd.ProcessState.String())
	}
	if p.running != "" {
		r.progress()
	}
	fmt.Fprintf(r.log, "\n$ %s\n", p.ending)
	return p, nil
}

func newProcess(s *suite, cases []testCase) *process {
	p := &process{suite: s, asked: map[string]testCase{}, verdicts: map[string]result{}, since: time.Now()}
	for _, c := range cases {
		p.asked[c.name] = c
	}
	if len(cases) == 1 {
		p.only = cases[0].name
	}
	return p
}

// read takes in a line of output, and says whether a case began or ended there.
func (p *process) read(line string) bool {
	e := p.suite.harness.parse(line)
	name := cmp.Or(e.name, p.running, p.only)
	_, asked := p.asked[name]
	if e.kind == started && asked {
		if p.running != "" {
			p.conclude(p.running, failed, "never ended")
		}
		p.complaint = cmp.Or(p.complaint, p.message)
		p.restart(name)
	}
	p.output.add(line)
	if at := strings.Index(line, "pumice: "); at >= 0 {
		p.message = cmp.Or(p.message, line[at:])
	}
	switch {
	case !asked || e.kind == nothing:
		return false
	case e.kind == declined:
		p.declined = true
		return false
	case e.kind == failed:
		p.anyFailed = true
		p.conclude(name, failed, "the suite's own check failed")
	case e.kind == passed && p.declined:
		p.conclude(name, skipped, "")
	case e.kind != started:
		p.conclude(name, e.kind, "")
	}
	return true
}

func (p *process) conclude(name string, outcome eventKind, reason string) {
	if p.running != "" && p.running != name {
		p.conclude(p.running, failed, "never ended")
	}
	provoked := matches(p.suite.provokes, p.asked[name].id())
	if p.message != "" && !provoked {
		outcome = failed
		reason = strings.TrimPrefix(reason+"; "+p.message, "; ")
	}
	// A case may be reported twice, and then a failure stands.
	if p.verdicts[name].outcome != failed {
		verdict := result{outcome: outcome, reason: reason, took: time.Since(p.since)}
		if outcome == failed {
			verdict.output = p.output.String()
		}
		p.verdicts[name] = verdict
	}
	p.restart("")
}

func (p *process) restart(running string) {
	p.running, p.declined, p.since, p.output, p.message = running, false, time.Now(), excerpt{}, ""
}

// end takes in the exit status. A case that was running has failed, and stays in p.running.
func (p *process) end(status int, ending string) {
	p.status, p.ending = status, ending
	switch running := p.running; {
	case running != "":
		p.conclude(running, failed, "did not end: "+ending)
		p.running = running
	case len(p.verdicts) == len(p.asked) || p.endedNormally():
		p.complaint = cmp.Or(p.complaint, p.message)
	}
}

// endedNormally says whether the exit status is the one that the verdicts call for.
func (p *process) endedNormally() bool {
	return p.status == 0 || p.status == 1 && p.anyFailed
}

// An excerpt keeps the start and the end of a text of any length.
type excerpt struct{ head, rest []byte }

func (e *excerpt) add(line string) {
	if len(e.head) < keptOutput {
		e.head = append(append(e.head, line...), '\n')
		return
	}
	e.rest = append(append(e.rest, line...), '\n')
	e.rest = e.rest[max(0, len(e.rest)-keptOutput):]
}

func (e *excerpt) String() string { return string(e.head) + string(e.rest) }
