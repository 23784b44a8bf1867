//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

// maxFruitless is how many processes in a row may end without a verdict before a program's other cases are given up.
// It is enough to find one case among 65,536 by halving.
const maxFruitless = 17

// A result is what became of a case, or of a process whose failure is no one case's.
type result struct {
	id      string
	outcome eventKind // passed, skipped or failed
	reason  string    // why it failed
	output  string    // the end of what it printed
	took    time.Duration
}

// A runner gives every case of a suite exactly one result, whatever the programs do.
type runner struct {
	suite    *suite
	machine  *machine
	timeout  time.Duration // for one case, and for a program's start and end
	log      io.Writer     // gets all that the programs print
	progress func()        // is called when a case ends
	report   func(result)

	cpu       time.Duration
	fruitless int
}

// run runs cases, of which each program's must be adjacent. It fails only if it cannot go on judging.
func (r *runner) run(ctx context.Context, cases []testCase) error {
	for len(cases) > 0 {
		end := slices.IndexFunc(cases, func(c testCase) bool { return c.program != cases[0].program })
		if end < 0 {
			end = len(cases)
		}
		_, n := r.suite.harness.command(r.machine, cases[:end])
		r.fruitless = 0
		if _, err := r.batch(ctx, cases[:n]); err != nil {
			return err
		}
		cases = cases[n:]
	}
	return nil
}

// batch runs cases that fit one command, and starts the program again for those that a crash left out. It says
// whether some process ended early and was reported as a failure.
func (r *runner) batch(ctx context.Context, cases []testCase) (crashed bool, err error) {
	for len(cases) > 0 {
		if r.fruitless >= maxFruitless {
			r.abandon(cases, "never ran, because the program keeps ending before any case", "")
			return true, nil
		}
		p, err := r.execute(ctx, cases)
		if err != nil {
			return crashed, err
		}
		left := r.collect(p, cases)
		switch {
		case p.running != "":
			crashed = true
		case len(left) == 0:
			r.checkEnding(p, cases)
		case p.endedNormally():
			r.abandon(left, "never reported", p.output.String())
			return crashed, nil
		default:
			return true, r.findCulprit(ctx, p, left)
		}
		cases = left
	}
	return crashed, nil
}

// collect reports the verdicts of a process, and returns the cases that have none.
func (r *runner) collect(p *process, cases []testCase) (left []testCase) {
	r.fruitless++
	for _, c := range cases {
		verdict, ok := p.verdicts[c.name]
		if !ok {
			left = append(left, c)
			continue
		}
		r.fruitless = 0
		verdict.id = c.id()
		r.report(verdict)
	}
	if p.complaint != "" {
		r.blameProcess(p, cases, "outside any case: "+p.complaint)
	}
	return left
}

// checkEnding reports a process that gave all its verdicts and then failed in a way that they do not explain.
func (r *runner) checkEnding(p *process, cases []testCase) {
	if !p.endedNormally() {
		r.blameProcess(p, cases, "after its last case: "+p.ending)
	}
}

// findCulprit follows a process that died without saying which case it was in. It runs the cases that were left in
// halves, until one dies alone.
func (r *runner) findCulprit(ctx context.Context, p *process, left []testCase) error {
	if len(left) == 1 && len(p.verdicts) == 0 {
		r.abandon(left, p.ending, p.output.String())
		return nil
	}
	found := false
	for half := range slices.Chunk(left, (len(left)+1)/2) {
		crashed, err := r.batch(ctx, half)
		if err != nil {
			return err
		}
		found = found || crashed
	}
	if !found {
		r.blameProcess(p, left, "between cases, and not when they ran again: "+p.ending)
	}
	return nil
}

func (r *runner) abandon(cases []testCase, reason, output string) {
	for _, c := range cases {
		r.progress()
		r.report(result{id: c.id(), outcome: failed, reason: reason, output: output})
	}
}

func (r *runner) blameProcess(p *process, cases []testCase, reason string) {
	whole := testCase{program: cases[0].program, name: fmt.Sprintf("(the process that had %s)", cases[0].name)}
	r.report(result{id: whole.id(), outcome: failed, reason: reason, output: p.output.String()})
}
