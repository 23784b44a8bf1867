//go:build linux && (amd64 || arm64)

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// workshop holds the programs that the tests build. Any user can run them.
var workshop string

const (
	servedVariable   = "PUMICE_TEST_SERVED"   // marks this test binary as a client
	confinedVariable = "PUMICE_TEST_CONFINED" // makes it a launcher instead
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case os.Getenv(confinedVariable) != "":
		err = execConfined(os.Args[1:])
	case isClient():
		m.Run()
	default:
		if workshop, err = os.MkdirTemp("", "pumice-served"); err == nil {
			err = errors.Join(os.Chmod(workshop, 0o755), copySelf(filepath.Join(workshop, "launcher")))
			m.Run()
			err = errors.Join(err, os.RemoveAll(workshop))
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// copySelf puts this program where any user can run it.
func copySelf(to string) error {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o755)
}

var builds sync.Map // from a program's name to the function that builds it once

// compile runs a compiler, once for each name, and returns the program's path.
func compile(tb testing.TB, name string, words ...string) string {
	tb.Helper()
	output := filepath.Join(workshop, name)
	once, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		cmd := exec.Command(words[0], append(words[1:], "-o", output)...)
		if text, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", cmd, err, text)
		}
		return nil
	}))
	require.NoError(tb, once.(func() error)())
	return output
}

// pumice is the command's path. Tests that need it are skipped where the host cannot serve.
func pumice(tb testing.TB) string {
	tb.Helper()
	testenv.Shell(tb)
	source := testenv.Root(tb)
	path := filepath.Join(workshop, "pumice")
	once, _ := builds.LoadOrStore("pumice", sync.OnceValues(func() (refusal string, err error) {
		// go test reuses a result until a file that the test has looked at changes.
		if err := filepath.WalkDir(source, statSource); err != nil {
			return "", err
		}
		if text, err := exec.Command("go", "build", "-C", source, "-o", path, "./cmd/pumice").CombinedOutput(); err != nil {
			return "", fmt.Errorf("go build: %w\n%s", err, text)
		}
		if text, err := exec.Command(path, "run", "--", "true").CombinedOutput(); err != nil {
			return string(text), nil //nolint:nilerr // the caller reports it
		}
		return "", nil
	}))
	refusal, err := once.(func() (string, error))()
	require.NoError(tb, err)
	if refusal != "" {
		testenv.Missing(tb, "%s", refusal)
	}
	return path
}

func statSource(name string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil:
	case entry.Name() == ".git" && entry.IsDir():
		return fs.SkipDir
	default:
		_, err = os.Stat(name)
	}
	return err
}

// command ends a program that hangs, and keeps the developer's choice of GPUs from it.
func command(tb testing.TB, words ...string) *exec.Cmd {
	tb.Helper()
	return commandFor(tb, hangTime, words...)
}

// hangTime is far more than any program takes on a busy host.
const hangTime = 3 * time.Minute

func commandFor(tb testing.TB, limit time.Duration, words ...string) *exec.Cmd {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), limit)
	tb.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.WaitDelay = time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(\w+_VISIBLE_DEVICES|PUMICE_(BACKEND|GPU))=`).MatchString)
	return cmd
}

// serve is `pumice run` with flags, which are separated by spaces.
func serve(tb testing.TB, flags string, program ...string) *exec.Cmd {
	tb.Helper()
	return command(tb, serveWords(tb, flags, program)...)
}

func serveWords(tb testing.TB, flags string, program []string) []string {
	tb.Helper()
	return slices.Concat([]string{pumice(tb), "run"}, strings.Fields(flags), []string{"--"}, program)
}

// output runs a command that must succeed, and returns its standard output.
func output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var diagnostics strings.Builder
	cmd.Stderr = &diagnostics
	text, err := cmd.Output()
	require.NoError(tb, err, "%v\n%s%s", cmd, text, &diagnostics)
	return string(text)
}

// failure runs a command that must fail, and returns how it ended and all that it printed.
func failure(tb testing.TB, cmd *exec.Cmd) (ending, printed string) {
	tb.Helper()
	text, err := cmd.CombinedOutput()
	var exit *exec.ExitError
	require.ErrorAs(tb, err, &exit, "%v\n%s", cmd, text)
	return strings.TrimSuffix(exit.Error(), " (core dumped)"), string(text)
}

func isClient() bool { return os.Getenv(servedVariable) != "" }

// self is the words that run the present test again.
func self(t *testing.T) []string {
	return []string{os.Args[0], "-test.v", "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"}
}

// asClient runs body in a copy of this test under `pumice run`, once for each set of flags.
func asClient(t *testing.T, body func(), flagSets ...string) {
	t.Helper()
	if isClient() {
		require.DirExists(t, "/sys/devices/pumice", "what the body does must never reach a real driver")
		body()
		return
	}
	t.Parallel()
	for _, flags := range flagSets {
		cmd := serve(t, flags, self(t)...)
		cmd.Env = append(cmd.Env, servedVariable+"=1")
		require.Contains(t, output(t, cmd), "--- PASS: "+t.Name())
	}
}
