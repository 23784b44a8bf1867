//go:build linux

package stack_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
)

func TestCommandSeesTheRootAndTheTemporaryFolder(t *testing.T) {
	stacktest.Need(t, stack.ROCm72)
	elsewhere, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // it must be outside /tmp
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(elsewhere)) })
	for _, folder := range []string{t.TempDir(), elsewhere} {
		t.Setenv("TMPDIR", folder)
		cmd := stack.ROCm72.Command(t.Context(), "sh", "-c", `cat /.ready && echo "$1" >said && grep -o '^ *[a-z0-9]*:' /proc/net/dev`, "sh", "a  b")
		cmd.Dir = folder
		interfaces, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", interfaces)
		assert.Contains(t, string(interfaces), "lo:")
		assert.NotContains(t, string(interfaces), "eth")
		said, err := os.ReadFile(filepath.Join(folder, "said"))
		require.NoError(t, err)
		assert.Equal(t, "a  b\n", string(said))
	}
}

func TestCancellingKillsDescendants(t *testing.T) {
	stacktest.Need(t, stack.ROCm72)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := stack.ROCm72.Command(ctx, "sh", "-c", "(sleep 30; echo survived) & echo started; wait")
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(pipe)
	_, err = lines.ReadString('\n')
	require.NoError(t, err)
	cancel()
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)
	assert.Empty(t, rest)
	assert.Error(t, cmd.Wait())
}

func TestCheckNamesWhatIsMissing(t *testing.T) {
	stacktest.Need(t, stack.ROCm72, "dpkg")
	err := stack.ROCm72.Check(t.Context(), "dpkg", "no-such-package")
	assert.ErrorIs(t, err, stack.ErrMissing)
	assert.ErrorContains(t, err, "[no-such-package]")
}

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	ended string
}

func (v *verdict) Skipf(string, ...any)  { v.ended = "skipped" }
func (v *verdict) Fatalf(string, ...any) { v.ended = "failed" }

func TestMissingRootSkipsButFailsInCI(t *testing.T) {
	t.Setenv("ROCM_ROOTS", t.TempDir())
	for ci, want := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		v := verdict{TB: t}
		stacktest.Need(&v, stack.ROCm72)
		assert.Equal(t, want, v.ended, "CI=%s", ci)
	}
}
