//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneBadCaseFailsTheRunAndLosesNoOther(t *testing.T) {
	for bad, want := range map[string]string{
		"fail":         "the suite's own check failed",
		"failThenPass": "the suite's own check failed",
		"crash":        "did not end: signal: killed",
		"quit":         "did not end: exit status 0",
		"crashBefore":  "signal: killed",
		"absent":       "never reported",
		"unended":      "",
		"complain":     "pumice: page fault",
	} {
		for _, cases := range []string{"%s pass1 pass2 pass3", "pass1 pass2 %s pass3", "pass1 pass2 pass3 %s"} {
			cases = fmt.Sprintf(cases, bad)
			tr := fakeRun(t, cases)
			assert.False(t, summarize(io.Discard, []*tally{tr.run(t.Context())}), cases)
			got := verdictsOf(t, tr)
			assert.Contains(t, got[bad], "FAIL "+want, cases)
			delete(got, bad)
			assert.Equal(t, map[string]string{"pass1": "pass", "pass2": "pass", "pass3": "pass"}, got, cases)
		}
	}
}

func TestACaseThatHangsTimesOutThoughItPrints(t *testing.T) {
	tr := fakeRun(t, "pass1 hang pass2")
	tr.timeout = 3 * time.Second
	tr.run(t.Context())
	assert.Equal(t, map[string]string{"pass1": "pass", "hang": "FAIL did not end: timed out after 3s", "pass2": "pass"}, verdictsOf(t, tr))
}

func TestAProcessCanFailThoughNoCaseDoes(t *testing.T) {
	for cases, want := range map[string]string{
		"pass badStatus":      "after its last case: exit status 1",
		"fail worseStatus":    "after its last case: exit status 66",
		"pass complainBefore": "outside any case: pumice: a request is not implemented",
		"crashInCompany pass": "not when they ran again: signal: killed",
	} {
		tr := fakeRun(t, cases)
		assert.NotEmpty(t, tr.run(t.Context()).problem(), cases)
		got := verdictsOf(t, tr)
		assert.Contains(t, got["process"], want, cases)
		assert.Len(t, got, 3, cases)
	}
}

func TestAProgramThatNeverGetsGoingIsGivenUp(t *testing.T) {
	var cases []string
	for i := range 200 {
		cases = append(cases, fmt.Sprint("crashBefore", i))
	}
	tr := fakeRun(t, strings.Join(cases, " "))
	assert.Equal(t, [verdicts]int{failure: 200}, tr.run(t.Context()).counts)
	assert.Contains(t, verdictsOf(t, tr)["crashBefore199"], "never ran")
}

func TestARunMustShowSomething(t *testing.T) {
	for cases, want := range map[string]string{
		"":                          "no cases",
		"DISABLED_pass":             "no cases",
		"skip decline":              "no case passed",
		"pass crashListing":         "listing the cases",
		"pass skip decline provoke": "",
	} {
		counts := fakeRun(t, cases).run(t.Context())
		assert.Contains(t, counts.problem(), want, cases)
		assert.Equal(t, want == "", summarize(io.Discard, []*tally{counts}), cases)
	}
	assert.False(t, summarize(io.Discard, nil))

	unmatched := fakeRun(t, "pass")
	unmatched.match = regexp.MustCompile("other")
	assert.Contains(t, unmatched.run(t.Context()).problem(), "no cases")
}

func TestAnInterruptedRunFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tr := fakeRun(t, "pass hang")
	tr.pick = func(cases []testCase) []testCase {
		time.AfterFunc(100*time.Millisecond, cancel)
		return cases
	}
	assert.ErrorIs(t, tr.run(ctx).err, context.Canceled)
}

func TestExpectations(t *testing.T) {
	const entry = "- {suite: rocblas, gpus: [%s], cases: '%s', prints: '%s', cause: test, evidence: It says so.}"
	for _, c := range []struct {
		cases, gpu, listed, prints string
		want                       [verdicts]int
		ok                         bool
	}{
		{"pass fail", "gfx942", "fail", "got 2", [verdicts]int{pass: 1, expectedFailure: 1}, true},
		{"pass crash", "gfx942", "crash", "signal: killed", [verdicts]int{pass: 1, expectedFailure: 1}, true},
		{"pass fail", "gfx942", "fail", "got 3", [verdicts]int{pass: 1, failure: 1}, false},
		{"pass fail", "gfx1100", "fail", "got 2", [verdicts]int{pass: 1, failure: 1}, false},
		{"pass fail1 fail2", "gfx942", "fail1", "got 2", [verdicts]int{pass: 1, expectedFailure: 1, failure: 1}, false},
		{"pass1 pass2", "gfx942", "pass2", "got 2", [verdicts]int{pass: 1, unexpectedPass: 1}, false},
		{"fail", "gfx942", "fail", "got 2", [verdicts]int{expectedFailure: 1}, false},
	} {
		tr := fakeRun(t, c.cases)
		var err error
		tr.expectations, err = parseExpectations(fmt.Appendf(nil, entry, c.gpu, c.listed, c.prints))
		require.NoError(t, err)
		counts := tr.run(t.Context())
		assert.Equal(t, c.want, counts.counts, "%+v", c)
		assert.Equal(t, c.ok, summarize(io.Discard, []*tally{counts}), "%+v", c)
	}
}

func TestTheTableHasTheCounts(t *testing.T) {
	var table strings.Builder
	summarize(&table, []*tally{fakeRun(t, "pass1 pass2 pass3 pass4 skip decline fail").run(t.Context())})
	assert.Contains(t, table.String(), "| rocblas | gfx942 | 4 | 2 | 0 | 1 |")
	assert.Contains(t, table.String(), "FAILED: rocblas on gfx942: 1 failed")
}
