//go:build linux && (amd64 || arm64)

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// A python is a fresh virtual environment that has Triton, and a repository with a copy of the package.
type python struct {
	t            *testing.T
	conda        string // the environment with the other packages
	venv, source string
}

func newPython(t *testing.T) python {
	t.Helper()
	p := python{t: t, conda: testenv.Installed(t, "triton"), venv: t.TempDir(), source: t.TempDir()}
	testenv.Installed(t, "triton/bin/pytest")
	require.NoError(t, os.CopyFS(p.source+"/python", os.DirFS(testenv.Root(t)+"/python")))
	output(t, command(t, p.conda+"/bin/python", "-m", "venv", "--system-site-packages", "--without-pip", p.venv))
	return p
}

func (p python) settings(s stack) []string {
	return []string{"TRITON_CACHE_DIR=" + workshop + "/triton-" + s.version, "PATH=" + p.venv + "/bin:" + filepath.Dir(pumice(p.t)) + ":/usr/bin:/bin"}
}

// command runs in the package's folder, with the HIP of a release.
func (p python) command(s stack, words ...string) *exec.Cmd {
	p.t.Helper()
	settings := append([]string{"env", "-C", p.source + "/python"}, p.settings(s)...)
	if s.version == rocm6.version {
		return commandFor(p.t, 3*hangTime, append(append(settings, "CONDA_PREFIX="+testenv.Installed(p.t, "rocm63")), words...)...)
	}
	stacktest.Need(p.t, rooted.ROCm72, "libamdhip64-dev", "gcc")
	shared := []string{"unshare", "-m", "sh", "-c", `mount --mkdir --bind "$0" "$1" && shift && exec "$@"`, p.conda, rooted.ROCm72.Path(p.conda)}
	return commandFor(p.t, 3*hangTime, append(shared, s.within(append(settings, words...)...)...)...)
}

func (p python) pip(words ...string) {
	p.t.Helper()
	output(p.t, p.command(rocm6, append([]string{"python", "-m", "pip"}, append(words, "--no-index", "--no-deps", "--no-build-isolation")...)...))
}

func (p python) pytest(s stack, words ...string) string {
	p.t.Helper()
	return output(p.t, p.command(s, append([]string{"python", "-m", "pytest", "-q"}, words...)...))
}

func TestPythonFromAWheel(t *testing.T) {
	t.Parallel()
	p := newPython(t)
	p.pip("wheel", ".", "--wheel-dir", "wheels")
	p.pip("install", "pumice", "--find-links", "wheels")
	assert.Regexp(t, `\n\d+ passed in`, p.pytest(rocm6, "tests/gpu", "--pumice-gpu", "gfx942", "--pumice-check", "all"))
	assert.Regexp(t, `\n\d+ passed in`, p.pytest(rocm6, "tests/host"))
}

func TestPythonFromAGitURL(t *testing.T) {
	t.Parallel()
	p := newPython(t)
	git := `cd "$0" && git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test`
	output(t, command(t, "sh", "-c", git, p.source))
	p.pip("install", "git+file://"+p.source+"#subdirectory=python")
	assert.Contains(t, p.pytest(rocm7, "tests/gpu/test_kernels.py", "--pumice-gpu", "gfx942,gfx950,gfx1100", "--pumice-check", "all", "-n", "2"), "\n15 passed in")
}
