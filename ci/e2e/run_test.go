//go:build linux && (amd64 || arm64)

package e2e

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatusAndStreamsPassThrough(t *testing.T) {
	t.Parallel()
	cmd := serve(t, "", "sh", "-c", `cat; echo "$1" >&2; exit 7`, "sh", "--gpu two words")
	cmd.Stdin = strings.NewReader("input\n")
	status, text := failure(t, cmd)
	assert.Equal(t, "exit status 7", status)
	assert.Equal(t, "input\n--gpu two words\n", text)
}

func TestSignalsPassThrough(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		cmd := serve(t, "", "sh", "-c", `trap 'exit 9' TERM USR1; echo ready; while :; do sleep 0.01; done`)
		lines, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		_, err = bufio.NewReader(lines).ReadString('\n')
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Signal(signal))
		assert.EqualError(t, cmd.Wait(), "exit status 9")
	}
}

func TestOrphansAreServed(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "live\n", output(t, serve(t, "", "sh", "-c", "(sleep 0.1; cat /sys/module/amdgpu/initstate) &")))
}

func TestNoFilesAreLeft(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	cmd := serve(t, "", "sh", "-c", "exec 3<>/dev/kfd; kill -KILL $PPID")
	cmd.Env = append(cmd.Env, "TMPDIR="+folder)
	failure(t, cmd)
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestForbiddingHostIsExplained(t *testing.T) {
	t.Parallel()
	for profile, want := range map[string]string{"no-seccomp": "forbids the seccomp", "no-memory": "process_vm_readv"} {
		status, text := failure(t, confine(serve(t, "", "sleep", "10"), profile))
		assert.Equal(t, "exit status 1", status)
		assert.Contains(t, text, want)
	}
}
