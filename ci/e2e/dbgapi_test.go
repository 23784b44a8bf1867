//go:build linux && (amd64 || arm64)

package e2e

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

var amdGDB = flag.String("gdb", "", "the `path`, under /tmp, of a gdb that is built with amd-dbgapi in the root of ROCm 7.2")

func eachDebuggedTarget(t *testing.T, test func(t *testing.T, s stack, flags string)) {
	t.Parallel()
	for _, target := range []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(t, rocm7.on(target), "--cus 8 --expect-faults --gpu "+target)
		})
	}
}

func TestAMDsDebuggerLibrary(t *testing.T) {
	stacktest.Need(t, rooted.ROCm72, "amd-dbgapi-dev", "gcc")
	require.NoError(t, copyTestdata())
	eachDebuggedTarget(t, func(t *testing.T, s stack, flags string) {
		debugger := compile(t, "dbgapi", s.within("gcc", workshop+"/testdata/dbgapi.c", "-lrocm-dbgapi")...)
		program := s.hip(t, "debuggee")
		assert.Equal(t, `stopped for a debug trap in workgroup 2
its workgroup has 128 lanes
s40 is 0x5100, lane 5 of v20 is 325
tile[7] is 789
own[3] of lane 5 is 3325
stopped for a step in workgroup 2
4 bytes on, s40 is 0x5101
stopped for a breakpoint in workgroup 2
stopped for a step in workgroup 2
s40 is 0x5102
stopped for a watchpoint in workgroup 2
ok
ended with success
`, output(t, s.serve(t, flags, "env", "ROC_AQL_QUEUE_SIZE=64", debugger, program, "trap")))

		text, err := s.serve(t, flags, debugger, program, "fault").CombinedOutput()
		require.NoError(t, err, "%s", text)
		assert.Regexp(t, `(?s)pumice: .*memory fault at address 0x70000.*kernel "reverse".*\na memory fault\n.*hipErrorIllegalAddress.*ended with failure`, string(text))
	})
}

func TestGDB(t *testing.T) {
	if *amdGDB == "" {
		t.Skip("no package has such a gdb; name one with -gdb")
	}
	eachDebuggedTarget(t, func(t *testing.T, s stack, flags string) {
		debug := func(mode string, lines ...string) string {
			words := []string{*amdGDB, "-batch", "-nx", "-ex", "set breakpoint pending on"}
			for _, line := range lines {
				words = append(words, "-ex", line)
			}
			text, _ := s.serve(t, flags, append(words, "--args", s.hip(t, "debuggee"), mode)...).CombinedOutput() // the text says how it ended
			return string(text)
		}
		// Without AMD's patches gdb has no syntax for LDS, so it has the wave load from an address of its choice.
		assert.Regexp(t, `(?s)hit Breakpoint 2, reverse .*debuggee.hip:18.*AMDGPU Wave .*\(2,0,0\)/1.*`+
			`s40 0x5100, v20 261\n=> 0x\w+ <[^>]*>:\s+ds_(read|load)_b32 v21, v22.*=> 0x\w+ <[^>]*>:\s+s_wait.*tile\[7\] 789\n.*\nok\n.*exited normally`,
			debug("plain", "break reverse", "run", "delete", "break debuggee.hip:18 if $v20[0] == 256", "continue", "info threads", `printf "s40 %#x, v20 %d\n", $s40, $v20[5]`,
				"set $v22[0] = 4 * 7", "delete", "x/i $pc", "stepi", "x/i $pc", `printf "tile[7] %d\n", $v21[0]`, "continue"))
		assert.Regexp(t, `(?s)received signal SIGSEGV.*reverse .*debuggee.hip:19`, debug("fault", "run"))
	})
}

// readCore gives some memory of a dump. ROCr 7.2.4 aligns the offsets in its headers, but writes each segment straight after the last.
func readCore(t *testing.T, file *elf.File, dump []byte, addr hw.Addr) []byte {
	offset := file.Progs[0].Off
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && uint64(addr)-p.Vaddr < p.Filesz {
			return bytes.Clone(dump[offset+uint64(addr)-p.Vaddr : offset+p.Filesz])
		}
		offset += p.Filesz
	}
	require.Fail(t, "the dump lacks an address", "%v", addr)
	return nil
}

func TestROCrDumpsTheGPUsCore(t *testing.T) {
	t.Parallel()
	s, folder := rocm7.on("gfx90a"), t.TempDir()
	path := filepath.Join(folder, "gpu")
	// The filter keeps the dump that Linux writes small. The saved waves would be in that one, if ROCr used shared virtual memory.
	failure(t, s.serve(t, "--cus 2 --gpu "+s.target, "sh", "-c", `echo 0 >/proc/self/coredump_filter && ulimit -c unlimited && cd "$0" && exec "$@"`,
		folder, "env", "HSA_USE_SVM=0", "HSA_COREDUMP_PATTERN="+path, s.hip(t, "debuggee"), "fault"))
	dump, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := elf.NewFile(bytes.NewReader(dump))
	require.NoError(t, err)
	note, err := io.ReadAll(file.Progs[0].Open())
	require.NoError(t, err)
	var head struct {
		_                   [44]byte // the note's header, and versions
		Devices, DeviceSize uint32
		Queues, _           uint32
		Runtime             kfd.RuntimeInfo
	}
	headSize, err := binary.Decode(note, binary.LittleEndian, &head)
	require.NoError(t, err)
	var device kfd.DeviceSnapshot
	copy(kfd.Bytes(&device), note[headSize:][:head.DeviceSize])
	queues := make([]kfd.QueueSnapshot, head.Queues)
	copy(kfd.SliceBytes(queues), note[headSize+int(head.Devices*head.DeviceSize):])

	var stopped int
	for _, q := range queues {
		if q.Type != kfd.QueueAQL {
			continue
		}
		area := cwsr.Area{XCCs: 1, Size: q.SaveAreaSize}
		groups, err := area.Read(readCore(t, file, dump, q.SaveArea), hw.Target(device.Target))
		require.NoError(t, err)
		for _, g := range groups {
			assert.Equal(t, 3*(128*g.Waves[0].State().Workgroup[0]+7), binary.LittleEndian.Uint32(g.LDS[4*7:]))
			for _, w := range g.Waves {
				stopped += int(w.TrapState().Temporaries[6] >> 30 & 1) // as ROCr's handler marks it
			}
		}
	}
	assert.Positive(t, stopped)
}
