//go:build linux && (amd64 || arm64)

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	fileHeading = regexp.MustCompile(`^(?://|#) (\S+\.\w+)\n`)
)

// follow does what a page says, in a folder. A block that starts with a file's name in a comment is that file. In a console
// block, the lines under a command must be among those that it prints, where ... stands for any text.
// The commands that install tools are in neither kind of block, and the caller does their work.
func follow(t *testing.T, page, folder string, settings ...string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", page))
	require.NoError(t, err)
	const next = "=== next command"
	var script strings.Builder
	var commands, wanted []string
	for _, block := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		language, body := block[1], block[2]
		switch name := fileHeading.FindStringSubmatch(body); {
		case name != nil:
			require.NoError(t, os.WriteFile(filepath.Join(folder, name[1]), []byte(body), 0o600))
		case language == "console":
			for _, step := range strings.Split("\n"+body, "\n$ ")[1:] {
				line, shown, _ := strings.Cut(step, "\n")
				commands, wanted = append(commands, line), append(wanted, shown)
				fmt.Fprintf(&script, "%s\necho %s $?\n", line, next)
			}
		}
	}
	require.NotEmpty(t, commands)

	cmd := commandFor(t, 3*hangTime, "bash", "-c", "exec 2>&1\n"+script.String())
	cmd.Dir, cmd.Env = folder, append(cmd.Env, settings...)
	printed := output(t, cmd)
	for i, line := range commands {
		own, rest, _ := strings.Cut(printed, next)
		status, rest, _ := strings.Cut(rest, "\n")
		printed = rest
		if !strings.Contains(wanted[i], "FAILED") {
			require.Equal(t, " 0", status, "$ %s\n%s", line, own)
		}
		for shown := range strings.Lines(wanted[i]) {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(shown, "\n")), `\.\.\.`, ".*")
			assert.Regexp(t, "(?m)^"+pattern+"$", own, line)
		}
	}
}

func TestTutorialForHIP(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "hipcc")
	testenv.Tool(t, "cmake")
	follow(t, "tutorial-hip.md", t.TempDir(), "PATH="+filepath.Dir(pumice(t))+":"+os.Getenv("PATH"))
}

func TestTutorialForTriton(t *testing.T) {
	t.Parallel()
	p := newPython(t)
	p.pip("install", ".")
	require.NoError(t, os.WriteFile(p.venv+"/bin/pytest", []byte("#!/bin/sh\nexec python -m pytest \"$@\"\n"), 0o700))
	follow(t, "tutorial-triton.md", t.TempDir(), append(p.settings(rocm6), "CONDA_PREFIX="+testenv.Installed(t, "rocm63"))...)
}

func TestTutorialForGo(t *testing.T) {
	t.Parallel()
	pumice(t)
	testenv.Tool(t, "curl")
	const module = "github.com/pumice-gpu/pumice"
	folder, clang := t.TempDir(), testenv.Tool(t, "clang-19")
	start := `cd "$0" && cp "$2/go.mod" "$2/go.sum" . && go mod edit -module=example.com/gelu -require="$1@v0.0.0" -replace="$1=$2" -tool="$1/cmd/pumice"`
	output(t, command(t, "sh", "-c", start, folder, module, testenv.Root(t)))
	free, err := net.Listen("tcp", "localhost:0")
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(free.Addr().String())
	require.NoError(t, free.Close())
	follow(t, "tutorial-go.md", folder, "GOPROXY=off", "GOWORK=off", "PUMICE_CLANG="+clang, "PORT="+port)
}

func TestWorkflowsOfTheManualPassTheLinter(t *testing.T) {
	t.Parallel()
	linter, root := testenv.Installed(t, "lint/bin/actionlint"), testenv.Root(t)
	for _, page := range []string{"ci.md", "tutorial-hip.md"} {
		text, err := os.ReadFile(filepath.Join(root, "docs", page))
		require.NoError(t, err)
		workflow := regexp.MustCompile("(?s)```yaml\n(on:.*?)```").FindSubmatch(text)
		require.NotNil(t, workflow, page)
		cmd := command(t, linter, "-stdin-filename", ".github/workflows/action.yml", "-")
		cmd.Dir, cmd.Stdin = root, strings.NewReader(strings.ReplaceAll(string(workflow[1]), "pumice-gpu/pumice@main", "./"))
		output(t, cmd)
	}
}

// It gives the action's scripts the variables that GitHub's runner would.
func TestActionsScripts(t *testing.T) {
	t.Parallel()
	pumice(t)
	root, temp := testenv.Root(t), t.TempDir()
	text, err := os.ReadFile(filepath.Join(root, "action.yml"))
	require.NoError(t, err)
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	require.NoError(t, yaml.Unmarshal(text, &action))
	script := action.Runs.Steps[1].Run + `PATH=$(cat "$GITHUB_PATH"):$PATH` + "\n" + action.Runs.Steps[2].Run
	step := func(commands string) []string {
		return []string{
			"env", "GITHUB_ACTION_PATH=" + root, "RUNNER_TEMP=" + temp, "GITHUB_PATH=" + filepath.Join(t.TempDir(), "path"),
			"INPUT_GPU=rx7900xtx", "INPUT_CHECK=mem", "INPUT_FLAGS=--cus 4\n--timeout 2m\n", "INPUT_RUN=" + commands, "bash", "-e", "-o", "pipefail", "-c", script,
		}
	}
	assert.Regexp(t, `(?s)"gfx1100".*"compute_units": 4,.*\n\$HOME  "\n`, output(t, command(t, step("pumice info --backend real --json\necho '$HOME  \"'")...)))
	ending, _ := failure(t, command(t, step("false | cat\ntrue")...))
	assert.Equal(t, "exit status 1", ending)
}
