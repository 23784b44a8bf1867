//go:build linux && (amd64 || arm64)

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rooted "github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/ci/rocm/stack/stacktest"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// A stack is a release of ROCm, and the target on which it is tested.
type stack struct{ version, target string }

var (
	rocm5  = stack{"5.2.3", "gfx90a"}
	rocm6  = stack{"6.3.3", "gfx942"}
	rocm7  = stack{rooted.ROCm72.Version, "gfx950"}
	stacks = []stack{rocm5, rocm6, rocm7}
)

// on is the same release with another target.
func (s stack) on(target string) stack { return stack{s.version, target} }

// hip builds testdata/NAME.hip.
func (s stack) hip(tb testing.TB, name string, libraries ...string) string {
	tb.Helper()
	source := "testdata/" + name + ".hip"
	words := append([]string{"-std=c++17", "-O2", "-gline-tables-only", "-pthread", "--offload-arch=" + s.target, source}, libraries...)
	name += "-" + s.version + "-" + s.target
	switch s.version {
	case rocm5.version:
		return compile(tb, name, append([]string{testenv.Tool(tb, "hipcc")}, words...)...)
	case rocm7.version:
		stacktest.Need(tb, rooted.ROCm72, "hipcc", "libamdhip64-dev")
		require.NoError(tb, copyTestdata())
		return compile(tb, name, s.within(append([]string{"env", "-C", workshop, "hipcc"}, words...)...)...)
	}
	root := testenv.Installed(tb, "rocm63")
	return compile(tb, name, append([]string{
		testenv.Tool(tb, "clang++-19"), "-x", "hip", "--rocm-path=" + root, "--hip-version=6.2.41134",
		"--rocm-device-lib-path=" + root + "/lib/amdgcn/bitcode",
		"-I" + testenv.Installed(tb, "tri/lib/python3*/site-packages/triton/backends/amd/include"),
		"-no-hip-rt", "-L" + root + "/lib", "-Wl,-rpath," + root + "/lib", "-lamdhip64",
	}, words...)...)
}

// copyTestdata puts the sources where a root can see them.
var copyTestdata = sync.OnceValue(func() error { return os.CopyFS(filepath.Join(workshop, "testdata"), os.DirFS("testdata")) })

// within is the words that run a program where the release is installed.
func (s stack) within(words ...string) []string {
	if s.version != rocm7.version {
		return words
	}
	return rooted.ROCm72.Command(context.Background(), words[0], words[1:]...).Args
}

// serve is `pumice run` for a program of the release.
func (s stack) serve(tb testing.TB, flags string, program ...string) *exec.Cmd {
	tb.Helper()
	return command(tb, s.within(serveWords(tb, flags, program)...)...)
}

func (s stack) feature(tb testing.TB, name string) *exec.Cmd {
	tb.Helper()
	return s.serve(tb, "--gpu "+s.target+":2", s.hip(tb, "features"), name)
}

// passes runs a self-checking program, about which pumice must have nothing to say.
func passes(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	var diagnostics strings.Builder
	cmd.Stderr = &diagnostics
	text, err := cmd.Output()
	require.NoError(tb, err, "%v\n%s%s", cmd, text, &diagnostics)
	assert.Equal(tb, "ok\n", string(text), cmd)
	assert.NotContains(tb, diagnostics.String(), "pumice:", cmd)
}

func eachStack(t *testing.T, test func(*testing.T, stack)) {
	t.Parallel()
	for _, s := range stacks {
		t.Run(s.version, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// confine puts a command under one of the profiles.
func confine(cmd *exec.Cmd, profile string) *exec.Cmd {
	launcher := filepath.Join(workshop, "launcher")
	cmd.Path, cmd.Args = launcher, slices.Concat([]string{launcher, cmd.Path}, cmd.Args[1:])
	cmd.Env = append(cmd.Env, confinedVariable+"="+profile)
	return cmd
}

// unprivileged makes a command run as nobody, if the tests run as root.
func unprivileged(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	return cmd
}

func TestRocminfo(t *testing.T) {
	t.Parallel()
	rocminfo := func() *exec.Cmd { return serve(t, "--gpu gfx90a:2", testenv.Tool(t, "rocminfo")) }
	for name, cmd := range map[string]*exec.Cmd{
		"as it is": rocminfo(), "unprivileged": unprivileged(rocminfo()), "in a container": confine(rocminfo(), "docker"),
	} {
		listing := output(t, cmd)
		assert.Len(t, regexp.MustCompile(`Device Type: +CPU`).FindAllString(listing, -1), 1, name)
		assert.Len(t, regexp.MustCompile(`(?m)^  Name: +gfx90a\b`).FindAllString(listing, -1), 2, name)
		assert.Len(t, regexp.MustCompile(`amdgcn-amd-amdhsa--gfx90a:sramecc\+:xnack-`).FindAllString(listing, -1), 2, name)
	}
}

// The self-checking parts of features.hip and breadth.hip.
var (
	features = []string{
		"launch", "atomics", "maths", "streams", "threads", "events", "graphs", "copies2D", "pageable", "fills",
		"overlappingPins", "hostMemory", "outOfMemory", "symbols", "scratch", "peers",
	}
	breadth = []string{"managedHints", "constantSource", "registered", "gridSync", "callbacks", "sleepsWhileWaiting", "execute", "votes"}
)

func checkFeatures(t *testing.T, s stack) {
	for _, name := range features {
		t.Run(name, func(t *testing.T) { passes(t, s.feature(t, name)) })
	}
	t.Run("printf", func(t *testing.T) {
		assert.ElementsMatch(t, []string{"block 0 says hello 0.00", "block 1 says hello 1.50", "block 2 says hello 3.00", "ok", ""},
			strings.Split(output(t, s.feature(t, "printf")), "\n"))
	})
}

func checkBreadth(t *testing.T, s stack) {
	for _, name := range breadth {
		t.Run(name, func(t *testing.T) { passes(t, s.serve(t, "--cus 8 --gpu "+s.target, s.hip(t, "breadth"), name)) })
	}
	passes(t, s.serve(t, "--cus 8 --preempt 50 --gpu "+s.target, s.hip(t, "breadth"), "gridSync"))
}

func TestHIP(t *testing.T) { eachStack(t, checkFeatures) }

func TestHIPBreadth(t *testing.T) { eachStack(t, checkBreadth) }

// Only root can enter the newest stack's file system.
func TestHIPWithoutPrivileges(t *testing.T) {
	t.Parallel()
	for _, s := range []stack{rocm5, rocm6} {
		passes(t, unprivileged(s.feature(t, "pageable")))
		passes(t, confine(s.feature(t, "pageable"), "docker"))
	}
}

// ROCm 5 shares memory through ioctls that only AMD's own build of the driver has, as do later ones in their legacy mode.
func checkSharing(t *testing.T, s stack) {
	for _, legacy := range []string{"0", "1"} {
		cmd := s.feature(t, "share")
		cmd.Env = append(cmd.Env, "HSA_ENABLE_IPC_MODE_LEGACY="+legacy)
		passes(t, cmd)
	}
}

func TestHIPSharesMemoryBetweenProcesses(t *testing.T) { eachStack(t, checkSharing) }

func TestHIPFaults(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		ending, says := "signal: aborted", `Memory access fault by GPU .* on address 0x123456000`
		if s == rocm7 { // it gives the program an error
			ending, says = "exit status 1", "hipErrorIllegalAddress"
		}
		status, text := failure(t, s.feature(t, "fault"))
		assert.Equal(t, ending, status)
		assert.Regexp(t, says, text, "what ROCm says")
		assert.Regexp(t, `0x123456000.*step.*PC 0x.*, at \S*features\.hip:\d+: `, text, "what pumice adds")

		status, text = failure(t, s.feature(t, "trap"))
		assert.Equal(t, ending, status)
		assert.Contains(t, text, "HSA_STATUS_ERROR_EXCEPTION")
		assert.Regexp(t, `giveUp.*PC 0x.*, at \S*features\.hip:\d+: `, text)
	})
}

func TestKilledClientLeavesNothing(t *testing.T) {
	t.Parallel()
	script := `"$0" die; test $? = 137 && "$0" outOfMemory && "$0" launch`
	assert.Equal(t, "ok\nok\n", output(t, serve(t, "--gpu gfx942", "sh", "-c", script, rocm6.hip(t, "features"))))
}

func openMP(t *testing.T, s stack) string {
	return compile(t, "offload-"+s.target, testenv.Tool(t, "clang-19"), "-O2", "-fopenmp", "--offload-arch="+s.target,
		"--rocm-device-lib-path="+testenv.Installed(t, "rocm63")+"/lib/amdgcn/bitcode", "-Wl,-rpath,/usr/lib/llvm-19/lib", "testdata/offload.c")
}

func TestOpenMP(t *testing.T) {
	t.Parallel()
	for s, libraries := range map[stack]string{rocm5: "", rocm6: testenv.Installed(t, "rocm63") + "/lib"} {
		assert.Equal(t, "ok\n", output(t, serve(t, "--gpu "+s.target, "env", "LD_LIBRARY_PATH="+libraries, openMP(t, s))))
	}
}

func TestCTest(t *testing.T) {
	t.Parallel()
	cmake, ctest, folder := testenv.Tool(t, "cmake"), testenv.Tool(t, "ctest"), t.TempDir()
	output(t, command(t, cmake, "-S", "testdata/ctest", "-B", folder, "-DCMAKE_SYSTEM_NAME=Linux",
		"-DCMAKE_CXX_COMPILER="+testenv.Tool(t, "hipcc"), "-DCMAKE_CXX_FLAGS=--offload-arch=gfx90a -O2", "-DCMAKE_CXX_COMPILER_FORCED=ON"))
	output(t, command(t, cmake, "--build", folder))
	const passed = "100% tests passed, 0 tests failed out of 6"
	assert.Contains(t, output(t, serve(t, "--gpu gfx90a", ctest, "--test-dir", folder, "-j4", "--output-on-failure")), passed)

	output(t, command(t, cmake, "-DCMAKE_CROSSCOMPILING_EMULATOR="+pumice(t)+";run;--gpu;gfx90a;--", folder))
	assert.Contains(t, output(t, command(t, ctest, "--test-dir", folder, "-j4", "--output-on-failure")), passed)
}

// BenchmarkHIPVectorAdd times a whole program that adds 8 million floats.
func BenchmarkHIPVectorAdd(b *testing.B) {
	for _, s := range stacks {
		b.Run(s.version, func(b *testing.B) {
			program := s.hip(b, "add")
			pumice(b)
			for b.Loop() {
				output(b, s.serve(b, "--gpu "+s.target, program))
			}
		})
	}
}

// BenchmarkIdleClient reports the share of a core that pumice uses while a HIP program does nothing.
func BenchmarkIdleClient(b *testing.B) {
	cmd := rocm6.feature(b, "idle")
	input, err := cmd.StdinPipe()
	require.NoError(b, err)
	lines, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	_, err = bufio.NewReader(lines).ReadString('\n')
	require.NoError(b, err)

	before := processorTime(b, cmd.Process.Pid)
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric(100*float64(processorTime(b, cmd.Process.Pid)-before)/float64(b.Elapsed()), "%core")
	require.NoError(b, input.Close())
	require.NoError(b, cmd.Wait())
}

func processorTime(tb testing.TB, pid int) (total time.Duration) {
	tb.Helper()
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	require.NoError(tb, err)
	require.NotEmpty(tb, threads)
	for _, thread := range threads {
		text, err := os.ReadFile(thread)
		require.NoError(tb, err)
		var running time.Duration
		_, err = fmt.Sscan(string(text), &running)
		require.NoError(tb, err)
		total += running
	}
	return total
}
