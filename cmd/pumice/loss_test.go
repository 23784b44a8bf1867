package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// These tests hold that no command loses a file, or a part of its output.

func copyInto(t *testing.T, folder, from string) string {
	data, err := os.ReadFile(from)
	require.NoError(t, err)
	to := filepath.Join(folder, filepath.Base(from))
	require.NoError(t, os.WriteFile(to, data, 0o700))
	return to
}

func TestAnOutputMayNotReplaceAnInput(t *testing.T) {
	folder := t.TempDir()
	code, machine := copyInto(t, folder, racyKernels), copyInto(t, folder, "testdata/formats/v1/machine.json")
	data, alias, fresh := filepath.Join(folder, "data.json"), folder+"/./machine.json", filepath.Join(folder, "new.json")
	require.NoError(t, os.WriteFile(data, make([]byte, 8192), 0o600))
	recorded := copyInto(t, folder, "testdata/revision0.cap")
	launch := "launch " + code + " lost_update --grid 1 --block 64 "
	for _, line := range []string{
		"demo --trace " + alias + " --machine " + machine,
		"run --check mem --sarif " + code + " -- " + code,
		"run --capture " + data + " -- cat " + data,
		launch + "out:" + code + ":8192",
		launch + "--machine " + machine + " out:" + machine + ":8192",
		launch + "--stats " + data + " in:" + data,
		launch + "--trace " + fresh + " out:" + fresh + ":8192",
		"profile -o " + data + " -- " + launch + "in:" + data,
		"replay --capture " + recorded + " " + recorded,
	} {
		got := pumice(t, strings.Fields(line)...)
		assert.Equal(t, 2, got.status, line)
		assert.Regexp(t, "would replace the input|two outputs", got.err, line)
	}
	assert.Zero(t, pumice(t, strings.Fields(launch+"inout:"+data+":"+data)...).status, "an argument may change in place")
}

func TestAFullDiskLeavesTheOutputsOfALaunch(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	folder := t.TempDir()
	output := filepath.Join(folder, "out.bin")
	for _, flags := range []string{"--capture /dev/full --capture-kernel lost_update", "--check mem --sarif /dev/full", "--check race --sarif /dev/full"} {
		require.NoError(t, os.WriteFile(output, []byte("old"), 0o600))
		got := pumice(t, strings.Fields("launch "+racyKernels+" lost_update --grid 4 --block 64 out:"+output+":8192 "+flags)...)
		assert.NotZero(t, got.status, flags)
		assert.Contains(t, got.err, "no space left", flags)
		kept, err := os.ReadFile(output)
		require.NoError(t, err)
		assert.Equal(t, "old", string(kept), flags)
	}
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestCommandsFailIfTheirOutputDoes(t *testing.T) {
	for _, line := range []string{"demo", "coll allreduce --gpu gfx942:2 --cus 4 --count 16", "conform --list", "help", "info --help"} {
		var diagnostics strings.Builder
		assert.Equal(t, 1, run(t.Context(), console{out: fullDisk{}, err: &diagnostics}, strings.Fields(line)), line)
		assert.Contains(t, diagnostics.String(), "the disk is full", line)
	}
}

func TestAScriptMayEndItsLinesInAnyWay(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	debug := func(text string) result {
		require.NoError(t, os.WriteFile(script, []byte(text), 0o600))
		return pumice(t, "debug", "-x", script, "testdata/revision0.cap")
	}
	want := debug("# comment\nstepi\nframe\n")
	require.Zero(t, want.status, want.err)
	assert.Equal(t, want, debug("\ufeff# comment\rstepi\rframe\r"))
	assert.Equal(t, want, debug("# comment\r\nstepi\r\nframe"))
}

func TestFindingsPastTheLimitAreCounted(t *testing.T) {
	testenv.Tool(t, "clang-22")
	folder := t.TempDir()
	source := filepath.Join(folder, "many.cl")
	require.NoError(t, os.WriteFile(source, []byte("kernel void many(global volatile int *to) {\n"+strings.Repeat("to[1] = 1;\n", 1005)+"}\n"), 0o600))
	got := pumice(t, "launch", source, "many", "--check", "mem", "--grid", "1", "--block", "1", "out:"+filepath.Join(folder, "out")+":4")
	assert.Equal(t, 66, got.status)
	assert.Contains(t, got.err, "1000 findings, and 5 more that were dropped")
}
