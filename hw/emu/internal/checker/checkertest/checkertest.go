// Package checkertest holds a checker against pairs of kernels, of which one has a bug.
package checkertest

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker"
	"github.com/pumice-gpu/pumice/hw/emu/internal/compute"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe/observetest"
)

// A Case is a kernel whose source has one question mark. With Bug in its place there must be one finding, and with Fix none.
type Case struct {
	Name          string
	Source        string // a semicolon ends a line; see [observetest.Kernel]
	Groups, Waves int
	Bug, Fix      string

	Message string   // a part of the finding's
	Sites   []string // the mnemonics of its instructions
}

// Run tries the cases with one checker, alone and among all the others, on every engine.
func Run(t *testing.T, which check.Set, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			want := c.findings(t, compute.Interp, which, c.Bug)
			require.Len(t, want, 1)
			assert.Equal(t, which, want[0].Checker)
			assert.Contains(t, want[0].Message, c.Message)
			assert.Equal(t, c.Sites, mnemonics(want[0].Sites))
			for _, engine := range compute.Engines() {
				got := slices.DeleteFunc(c.findings(t, engine, check.All, c.Bug), func(f check.Finding) bool { return f.Checker != which })
				assert.Empty(t, cmp.Diff(want, got), "among all checkers on %s", engine)
				assert.Empty(t, cmp.Diff(want, c.findings(t, engine, which, c.Bug)), "alone on %s", engine)
				assert.Empty(t, c.findings(t, engine, which, c.Fix), "with the fix on %s", engine)
			}
		})
	}
}

func (c Case) findings(t *testing.T, engine compute.Engine, checkers check.Set, filling string) []check.Finding {
	t.Helper()
	source := strings.ReplaceAll(strings.Replace(c.Source, "?", filling, 1), ";", "\n")
	machine := checker.New(check.Config{Checkers: checkers}, 1)
	observetest.Kernel{Source: source, Groups: c.Groups, Waves: c.Waves}.Run(t, engine, machine.Subscribe)
	return machine.Findings()
}

func mnemonics(sites []check.Site) (names []string) {
	for _, s := range sites {
		name, _, _ := strings.Cut(s.Instruction, " ")
		names = append(names, name)
	}
	return names
}
