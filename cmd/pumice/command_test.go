package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A result is what a command line left behind.
type result struct {
	status   int
	out, err string
}

// pumice runs a command line in this process.
func pumice(tb testing.TB, args ...string) result {
	tb.Helper()
	var out, diagnostics strings.Builder
	status := run(tb.Context(), console{in: strings.NewReader(""), out: &out, err: &diagnostics}, args)
	return result{status, out.String(), diagnostics.String()}
}

func TestEveryCommandHasHelp(t *testing.T) {
	overview := pumice(t, "help")
	assert.Zero(t, overview.status)
	for _, c := range commands() {
		assert.Contains(t, overview.out, c.Short)
		help := pumice(t, c.Name(), "--help")
		assert.Zero(t, help.status)
		assert.Contains(t, help.out, "Usage: pumice "+c.Name())
		assert.NotEmpty(t, c.Long, c.Name())
		assert.Equal(t, help, pumice(t, "help", c.Name()))
	}
}

func TestWrongUsageGivesStatus2(t *testing.T) {
	for _, args := range [][]string{{}, {"frobnicate"}, {"help", "frobnicate"}, {"completion", "csh"}, {"version", "--frobnicate"}, {"version", "extra"}, {"demo", "--sample", "1ms"}} {
		got := pumice(t, args...)
		assert.Equal(t, 2, got.status, args)
		assert.Empty(t, got.out, args)
		assert.NotEmpty(t, got.err, args)
	}
}

func TestMistakesGetAdvice(t *testing.T) {
	for line, want := range map[string]string{
		"lauch":       "did you mean launch?",
		"--json info": "go after the command",
		"info --gpu gfx90a --machine testdata/formats/v1/machine.json": "only one of the two",
	} {
		got := pumice(t, strings.Fields(line)...)
		assert.Equal(t, 2, got.status, line)
		assert.Contains(t, got.err, want)
	}
}
