//go:build linux && (amd64 || arm64)

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckersFindBugsOfHIPPrograms(t *testing.T) {
	source, err := os.ReadFile("testdata/bugs.hip")
	require.NoError(t, err)
	lineOf := func(bug string) string {
		return fmt.Sprint("bugs.hip:", 1+slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool {
			marker, _, _ := strings.Cut(bug, "-")
			return strings.HasSuffix(line, "// "+marker)
		}))
	}
	eachStack(t, func(t *testing.T, s stack) {
		for bug, kernel := range map[string]string{
			"overrun": "count", "freed": "sum", "unsynchronised": "mirror", "volatile": "", "unordered": "", "pooled-freed": "", "pooled-overrun": "", "polled": "",
		} {
			flags := "--cus 8 --gpu " + s.target
			status, report := failure(t, s.serve(t, flags+" --check all", s.hip(t, "bugs"), bug))
			assert.Equal(t, "exit status 66", status, bug)
			assert.Contains(t, report, lineOf(bug))
			output(t, s.serve(t, flags+" --check all", s.hip(t, "bugs"), bug, "mended"))

			if kernel == "" {
				continue
			}
			// A capture that was made without checks knows the allocations too.
			file := filepath.Join(t.TempDir(), bug)
			output(t, s.serve(t, flags+" --capture "+file+" --capture-kernel "+kernel, s.hip(t, "bugs"), bug))
			status, report = failure(t, command(t, pumice(t), "replay", "--check", "all", file))
			assert.Equal(t, "exit status 66", status, bug)
			assert.Contains(t, report, lineOf(bug))
		}
	})
}

func TestCheckersFindAHostThatDoesNotWait(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		flags := "--cus 8 --check all --gpu " + s.target
		for bug, fault := range map[string]string{
			"host-read": "has used the destination", "host-read-late": "has used the destination", "host-write-late": "has changed the source",
		} {
			status, report := failure(t, s.serve(t, flags, s.hip(t, "bugs"), bug))
			assert.Equal(t, "exit status 66", status, bug)
			assert.Contains(t, report, fault)
			output(t, s.serve(t, flags, s.hip(t, "bugs"), bug, "mended"))
		}
		output(t, s.serve(t, flags, s.hip(t, "bugs"), "refill"))
	})
}

func TestLeaksAreFoundOnRequest(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		flags, program := "--cus 8 --gpu "+s.target, s.hip(t, "leaks")
		status, report := failure(t, s.serve(t, flags+" --check leak", program))
		assert.Equal(t, "exit status 66", status)
		assert.Regexp(t, `(?s)\(2 times\)\n  allocation by the host\n.*leaks.hip:14\n.*leaks.hip:22\n  allocation of 100 bytes.*leaks.hip:27\n  allocation of 200 bytes`, report)
		assert.Contains(t, report, "2 findings")
		output(t, s.serve(t, flags+" --check all", program))
		output(t, s.serve(t, flags+" --check leak,all", program, "mended"))
		output(t, s.serve(t, flags+" --check leak", program, "reset"))
	})
}

func TestCheckersAreSilentOnCorrectPrograms(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		for _, name := range []string{"streams", "printf"} {
			output(t, s.serve(t, "--cus 8 --check all --gpu "+s.target, s.hip(t, "features"), name))
		}
	})
}
