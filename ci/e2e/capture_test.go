//go:build linux && (amd64 || arm64)

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/real"
)

func TestCapturedFaultLeadsBackToItsCause(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		folder := t.TempDir()
		_, original := failure(t, s.serve(t, "--gpu "+s.target+" --capture "+filepath.Join(folder, "%p.cap"), s.hip(t, "features"), "dangling"))
		report := regexp.MustCompile(`process (\d+), .*: (memory fault at .*)`).FindStringSubmatch(original)
		require.NotEmpty(t, report, original)
		file := filepath.Join(folder, report[1]+".cap")

		status, replayed := failure(t, command(t, pumice(t), "replay", file))
		assert.Equal(t, "exit status 1", status)
		assert.Contains(t, replayed, report[2])

		session := output(t, command(t, pumice(t), "debug", file, "--ex", "run", "--ex", "watch $arg0 + 8*41, 8", "--ex", "reverse-continue"))
		assert.Regexp(t, `(?s)lane 41\] .*// the fault.*lane 40\] .*// the cause`, session)
	})
}

// A kernel's printf waits for the host's answers, which a replay has to give.
func TestCapturedPrintfReplays(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		file := filepath.Join(t.TempDir(), "greet.cap")
		output(t, s.serve(t, "--gpu "+s.target+" --capture-kernel greet --capture "+file, s.hip(t, "features"), "printf"))
		assert.Contains(t, output(t, command(t, pumice(t), "replay", file)), "the outputs are as recorded")
	})
}

func TestRealBackendSavesDispatches(t *testing.T) {
	const folderVariable = "PUMICE_TEST_FOLDER"
	if isClient() {
		saveChase(t, os.Getenv(folderVariable))
		return
	}
	t.Parallel()
	folder := t.TempDir()
	cmd := serve(t, "--gpu gfx942 --cus 8 --expect-faults", self(t)...)
	cmd.Env = append(cmd.Env, servedVariable+"=1", folderVariable+"="+folder)
	output(t, cmd)
	assert.Contains(t, output(t, command(t, pumice(t), "replay", folder+"/good")), "the outputs are as recorded")
	assert.Contains(t, output(t, command(t, pumice(t), "debug", folder+"/bad", "--ex", "run")), "chase.hip:22")
}

func saveChase(t *testing.T, folder string) {
	code, err := os.ReadFile("../../cmd/pumice/testdata/chase.hipfb")
	require.NoError(t, err)
	sys, err := hip.Open(real.Backend{}, hip.Options{})
	require.NoError(t, err)
	gpu := sys.Devices()[0]
	module, err := gpu.Load(t.Context(), code)
	require.NoError(t, err)
	kernel, kernelErr := module.Kernel("chase")
	stream, streamErr := gpu.NewStream()
	slots, slotsErr := hip.Alloc[uint64](gpu, 384)
	data, dataErr := hip.AllocKind[int32](gpu, hip.PinnedMemory, 384)
	require.NoError(t, errors.Join(kernelErr, streamErr, slotsErr, dataErr))

	require.NoError(t, stream.LaunchAndSave(t.Context(), folder+"/good", kernel, hip.Cover(384, 128), slots, data, int32(-1)))
	assert.ErrorIs(t, stream.LaunchAndSave(t.Context(), folder+"/bad", kernel, hip.Cover(384, 128), slots, data, int32(198)), hw.ErrMemoryFault)
}
