//go:build linux && (amd64 || arm64)

package vfs

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func twoGPUs() *FS {
	topology := hw.Topology{CPUs: []hw.CPU{{Cores: 1}}}
	for i := range uint32(2) {
		topology.GPUs = append(topology.GPUs, hw.GPU{
			ID: hw.GPUID(100 + i), Node: hw.NodeID(1 + i), Target: 90010, PCI: hw.PCI{Vendor: 0x1002, Device: 0x740f, Location: (i + 1) << 8},
			XCCs: 1, ShaderEngines: 1, ArraysPerEngine: 1, ComputeUnits: 2, SIMDsPerCU: 4, WaveSize: 64,
		})
	}
	v, reads := New(&topology), 0
	v.AddLive(1, func() map[string][]byte {
		reads++
		return map[string][]byte{"hwmon/reads": fmt.Appendln(nil, reads)}
	})
	return v
}

// show runs a program in the view, and returns all that it prints.
func show(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Env = &output, &output, append(cmd.Environ(), "LC_ALL=C")
	v := twoGPUs()
	listener, err := intercept.Start(cmd, intercept.Config{Answer: func(call *intercept.Call) {
		if call.Op == intercept.Mmap || call.Op == intercept.Exit {
			call.Continue()
		} else if device := v.Answer(call); device != nil {
			fd, err := device.Create()
			assert.NoError(t, err)
			assert.NoError(t, native.Mark(fd))
			call.ReturnFile(fd)
			assert.NoError(t, unix.Close(fd))
		}
	}})
	if errors.Is(err, hw.ErrNotSupported) || errors.Is(err, intercept.ErrNested) {
		testenv.Missing(t, "%v", err)
	}
	require.NoError(t, err)
	assert.NoError(t, cmd.Wait(), &output)
	<-listener.Done()
	require.NoError(t, listener.Close())
	return strings.TrimSpace(output.String())
}

func TestOrdinaryPrograms(t *testing.T) {
	testenv.Shell(t)
	for script, want := range map[string]string{
		"cat /sys/class/kfd/kfd/topology/nodes/*/gpu_id":                        "0\n100\n101",
		"cd /sys && cat ./class//kfd/../kfd/kfd/topology/nodes/1/gpu_id":        "100",
		"ls /sys/dev/char/226:129/device/drm":                                   "card1\nrenderD129",
		"ls -l /dev/dri | cut -c1-10":                                           "total 0\ncrw-rw-rw-\ncrw-rw-rw-",
		"stat -c '%F %t:%T' - </dev/dri/renderD129":                             "character special file e2:81",
		"cat /sys/class/drm/*1/device/hwmon/* /sys/class/drm/*9/device/hwmon/*": "2\n3",
		"realpath /sys/class/drm/card0/device":                                  "/sys/devices/pumice/0000:01:00.0",
		"find /sys/module/amdgpu -type d":                                       "/sys/module/amdgpu\n/sys/module/amdgpu/parameters\n/sys/module/amdgpu/holders",
		"readlink /proc/self/fd/3 3</sys/class/kfd/kfd/topology/generation_id":  "/sys/devices/virtual/kfd/kfd/topology/generation_id",
		"test -c /dev/kfd -a -w /dev/kfd -a ! -x /dev/kfd && echo yes":          "yes",
		"cat /dev/dri/renderD130 /dev/kfd/x 2>&1 | cut -d: -f3":                 "No such file or directory\n Not a directory",
		"(echo >/sys/module/amdgpu/refcnt) 2>&1 | grep -c denied":               "1",
		"cd " + t.TempDir() + " && echo mine >kfd && cat kfd && ls":             "mine\nkfd",
	} {
		assert.Equal(t, want, show(t, exec.CommandContext(t.Context(), "sh", "-c", script)), script)
	}
}

// TestStaticProgram runs itself in the view: Go makes its system calls without libc.
func TestStaticProgram(t *testing.T) {
	const marker = "PUMICE_TEST_IN_VIEW"
	if os.Getenv(marker) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestStaticProgram$")
		cmd.Env = append(os.Environ(), marker+"=1")
		assert.Contains(t, show(t, cmd), "two GPUs")
		return
	}
	require.True(t, Active())
	machine, err := sysfs.Read(os.DirFS(kfd.TopologyPath))
	require.NoError(t, err)
	require.Len(t, machine.GPUs, 2)

	// A buffer that holds one entry at a time, twice over.
	folder, err := unix.Open("/dev/dri", unix.O_DIRECTORY, 0)
	require.NoError(t, err)
	for range 2 {
		var names []string
		for buffer, n := make([]byte, 40), 1; n > 0; {
			n, err = unix.Getdents(folder, buffer)
			require.NoError(t, err)
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
		require.Equal(t, []string{"renderD128", "renderD129"}, names)
		_, err = unix.Seek(folder, 0, 0)
		require.NoError(t, err)
	}
	fmt.Println("two GPUs")
}

func TestEveryNodePassesTheQuickTest(t *testing.T) {
	for name := range twoGPUs().nodes {
		assert.True(t, mayEnter(name), name)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("/sys/class/drm/card0/device/../../..//module/amdgpu/.", true)
	v := twoGPUs()
	f.Fuzz(func(t *testing.T, name string, follow bool) {
		if n, _ := v.resolve(name, follow); n != nil {
			assert.True(t, mayEnter(name))
			assert.False(t, follow && n.is(unix.S_IFLNK))
		}
	})
}

func TestTheLibraryAsksAboutEveryNode(t *testing.T) {
	testenv.Shell(t)
	script := []string{"-c", `for name; do [ -e "$name" ] || [ -L "$name" ] || echo "$name"; done`, "sh"}
	assert.Empty(t, show(t, exec.CommandContext(t.Context(), "sh", slices.AppendSeq(script, maps.Keys(twoGPUs().nodes))...)))
}
