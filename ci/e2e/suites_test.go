//go:build linux && (amd64 || arm64)

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

var otherSuites = flag.Bool("other-suites", false, "run TestOtherSuitesNoticeNothing, which takes minutes")

// verdictLine matches one case's end, as Go's tests and Python's unittest print it.
var verdictLine = regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL|SKIP): \S+|\(test\.[\w.]+\)(?s:.*?) \.\.\. (?s:.*?)\b(ok|FAIL|ERROR|skipped|expected failure)\b`)

var caseName = regexp.MustCompile(`^\(test\.[\w.]+\)`)

func verdicts(cmd *exec.Cmd) (lines []string) {
	text, _ := cmd.CombinedOutput() // a suite may fail in both places
	for _, match := range verdictLine.FindAllStringSubmatch(string(text), -1) {
		if name := caseName.FindString(match[0]); name != "" {
			lines = append(lines, name+" "+match[2])
		} else {
			lines = append(lines, strings.TrimSpace(match[0]))
		}
	}
	return slices.Sorted(slices.Values(lines))
}

// These suites are full of signals, processes and files. Each case must end alike with and without pumice.
func TestOtherSuitesNoticeNothing(t *testing.T) {
	if !*otherSuites {
		t.Skip("-other-suites asks for this test")
	}
	testenv.File(t, "/usr/lib/python3*/test/test_os.py")
	goRoot := strings.TrimSpace(output(t, command(t, "go", "env", "GOROOT")))
	suites := map[string][]string{}
	for _, name := range []string{"test_os", "test_posix", "test_signal", "test_subprocess"} {
		suites[name] = []string{"/usr/bin/python3", "-m", "test", "-v", name}
	}
	for _, name := range []string{"os", "os/exec", "os/signal", "os/user"} {
		program := compile(t, strings.ReplaceAll(name, "/", "_")+".test", "go", "test", "-c", name)
		suites[name] = []string{"env", "-C", filepath.Join(goRoot, "src", name), program, "-test.v"}
	}
	users := map[string]func(*exec.Cmd) *exec.Cmd{
		"root":   func(cmd *exec.Cmd) *exec.Cmd { return cmd },
		"docker": func(cmd *exec.Cmd) *exec.Cmd { return confine(unprivileged(cmd), "docker") },
	}
	for name, words := range suites {
		for user, as := range users {
			t.Run(name+"/"+user, func(t *testing.T) {
				t.Parallel()
				var results [2][]string
				var both sync.WaitGroup
				for i, words := range [][]string{words, serveWords(t, "", words)} {
					home, err := os.MkdirTemp(workshop, "home") //nolint:usetesting // Another user must reach it.
					require.NoError(t, err)
					require.NoError(t, os.Chmod(home, 0o777|os.ModeSticky))
					cmd := as(commandFor(t, 5*hangTime, words...))
					cmd.Dir, cmd.Env = home, append(cmd.Env, "HOME="+home, "TMPDIR="+home)
					both.Go(func() { results[i] = verdicts(cmd) })
				}
				both.Wait()
				require.NotEmpty(t, results[0])
				assert.Equal(t, results[0], results[1])
				t.Logf("%d cases", len(results[0]))
			})
		}
	}
}
