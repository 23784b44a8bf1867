//go:build linux && (amd64 || arm64)

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// limited shows a command a cgroup with a limit of 400 MiB, in a mount namespace of its own. Nothing enforces that.
func limited(t *testing.T, words ...string) *exec.Cmd {
	t.Helper()
	if err := exec.Command("unshare", "-m", "true").Run(); err != nil {
		testenv.Missing(t, "a mount namespace: %v", err)
	}
	const script = `mount -t tmpfs limits /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
		echo 419430400 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes && exec "$@"`
	return command(t, append([]string{"unshare", "-m", "sh", "-c", script, "limited"}, words...)...)
}

func fileOfOnes(t *testing.T, size int) string {
	path := filepath.Join(t.TempDir(), "ones")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("\x01", size)), 0o600))
	return path
}

func launchWords(t *testing.T, more ...string) []string {
	return append([]string{pumice(t), "launch", "../../hw/emu/testdata/races.hipfb", "lost_update_fixed", "--gpu", "gfx942", "--grid", "1", "--block", "64"}, more...)
}

func TestALaunchHoldsAFileOnce(t *testing.T) {
	t.Parallel()
	const size = 200 << 20
	file := fileOfOnes(t, size)
	// Linux counts a new process's peak from its parent's size, so a small one goes between.
	cmd := command(t, append([]string{testenv.Tool(t, "time"), "-f", "%M"}, launchWords(t, "inout:"+file+":"+file)...)...)
	text, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", text)
	words := strings.Fields(string(text))
	var peak int
	_, err = fmt.Sscan(words[len(words)-1], &peak)
	require.NoError(t, err)
	assert.Less(t, peak<<10, size*3/2)
}

func isOneLineAboutMemory(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	status, text := failure(t, cmd)
	assert.Equal(t, "exit status 1", status)
	assert.Contains(t, text, "out of memory")
	assert.Equal(t, 1, strings.Count(text, "\n"), text)
}

func TestTheCgroupsLimitCoversPinnedMemory(t *testing.T) {
	t.Parallel()
	output(t, limited(t, serveWords(t, "", []string{rocm6.hip(t, "lapses"), "pin", "100"})...))
	status, _ := failure(t, limited(t, serveWords(t, "", []string{rocm6.hip(t, "lapses"), "pin", "500"})...))
	assert.Equal(t, "exit status 2", status, "hipErrorOutOfMemory")
}

func TestTheCgroupsLimitCoversCaptures(t *testing.T) {
	t.Parallel()
	capture := filepath.Join(t.TempDir(), "large.cap")
	rewrite := serveWords(t, "--capture-kernel rewrite --capture "+capture, []string{rocm6.hip(t, "lapses"), "rewrite", "200"})
	isOneLineAboutMemory(t, limited(t, rewrite...))
	assert.NoFileExists(t, capture)

	output(t, command(t, rewrite...))
	isOneLineAboutMemory(t, limited(t, pumice(t), "replay", capture))
	output(t, command(t, pumice(t), "replay", capture))
}

func TestALimitOnAddressesIsNoFatalError(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "sparse")
	require.NoError(t, os.WriteFile(file, []byte("\x7fELF"), 0o600))
	require.NoError(t, syscall.Truncate(file, 1900<<20))
	for _, words := range [][]string{launchWords(t, "in:"+file), {pumice(t), "disasm", file}} {
		isOneLineAboutMemory(t, command(t, append([]string{"sh", "-c", `ulimit -v 2500000 && exec "$@"`, "sh"}, words...)...))
	}
}
