//go:build linux && (amd64 || arm64)

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// These tests hold that a job behaves as it does without pumice.

func files(t *testing.T, flags ...string) string {
	t.Helper()
	return compile(t, "files"+strings.Join(flags, ""), append([]string{testenv.Tool(t, "gcc"), "-O2", "testdata/files.c"}, flags...)...)
}

func TestSignalsFailNoCallAboutFiles(t *testing.T) {
	t.Parallel()
	const loop = `for i in $(seq 400); do [ -x /bin/true ] || echo missed; /bin/true & done; wait`
	assert.Empty(t, output(t, serve(t, "", "sh", "-c", loop)))
	for _, flags := range [][]string{nil, {"-no-pie"}, {"-static", "-DSTATIC"}, {"-static-pie"}} {
		passes(t, serve(t, "", files(t, flags...), "signals"))
		passes(t, confine(unprivileged(serve(t, "", files(t, flags...), "signals")), "docker"))
	}
	passes(t, serve(t, "", files(t), "pointers"))
}

// While the server is stopped, any call that went to it would wait.
func TestOrdinaryCallsNeverReachTheServer(t *testing.T) {
	t.Parallel()
	const script = `kill -STOP $PPID; for name in /usr/* /etc/*; do [ -e "$name" ]; done; : </etc/passwd; echo ok; kill -CONT $PPID`
	passes(t, commandFor(t, 20*time.Second, serveWords(t, "", []string{"sh", "-c", script})...))
}

func TestEveryKindOfProgramFindsTheGPU(t *testing.T) {
	t.Parallel()
	const machine = "--gpu gfx90a:2"
	for _, flags := range [][]string{
		{"-DGPU"}, {"-DGPU", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"}, {"-DGPU", "-static"},
		{"-DGPU", "-fsanitize=address"}, {"-DGPU", "-fsanitize=address", "-static-libasan"},
	} {
		passes(t, serve(t, machine, files(t, flags...), "view"))
	}
	program := files(t, "-DGPU")
	passes(t, serve(t, machine, "env", "-i", program, "view"))
	passes(t, confine(unprivileged(serve(t, machine, program, "view")), "docker"))
	passes(t, serve(t, machine, testenv.Tool(t, "strace"), "-f", "-o", "/dev/null", program, "view"))
	passes(t, serve(t, machine, testenv.Tool(t, "python3"), "-c", // as Julia opens ROCm
		"import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND).view(); print('ok')", files(t, "-DGPU", "-shared", "-fPIC")))

	debugged, err := serve(t, machine, testenv.Tool(t, "gdb"), "-nx", "-batch", "-ex", "break view", "-ex", "run", "-ex", "continue", "--args", program, "view").CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(debugged), "ok\n")
	assert.NotContains(t, string(debugged), "/proc/")
}

func TestAStaticProgramOutOfReachFailsTheRun(t *testing.T) {
	t.Parallel()
	tolerant := []string{"sh", "-c", `"$0" view 2>/dev/null || true`, files(t, "-DGPU", "-static")}
	_, text := failure(t, serve(t, "--gpu gfx90a:2", tolerant...))
	assert.Contains(t, text, "--intercept-all")
	passes(t, serve(t, "--gpu gfx90a:2 --intercept-all", tolerant...))
}

func TestTheProgramInheritsWhatItWouldHave(t *testing.T) {
	testenv.Tool(t, "bash")
	t.Parallel()
	const show = `env | grep -v ^_=; grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; ldd /bin/true | cut -d'(' -f1`
	launcher := []string{testenv.Tool(t, "env"), "--ignore-signal=TERM,PIPE,USR1,QUIT,HUP,TSTP,RTMAX", "--block-signal=USR2,ALRM,INT"}
	plain := output(t, command(t, append(launcher, "bash", "-c", show)...))
	nested := serveWords(t, "", []string{"bash", "-c", show})
	assert.Equal(t, plain, output(t, command(t, append(launcher, nested...)...)))
	assert.Equal(t, plain, output(t, command(t, append(launcher, serveWords(t, "", nested)...)...)))
}

// A running is a command whose output is read line by line.
type running struct {
	*exec.Cmd
	t           *testing.T
	lines       *bufio.Reader
	diagnostics string // a file, which a daemon cannot keep the test waiting on
}

func start(t *testing.T, cmd *exec.Cmd) *running {
	t.Helper()
	r := &running{Cmd: cmd, t: t, diagnostics: filepath.Join(t.TempDir(), "stderr")}
	log, err := os.Create(r.diagnostics)
	require.NoError(t, err)
	out, in, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, out.SetDeadline(time.Now().Add(hangTime)))
	t.Cleanup(func() { _ = out.Close() })
	cmd.Stdout, cmd.Stderr, r.lines = in, log, bufio.NewReader(out)
	require.NoError(t, cmd.Start())
	require.NoError(t, in.Close())
	require.NoError(t, log.Close())
	return r
}

func (r *running) line() string {
	r.t.Helper()
	line, err := r.lines.ReadString('\n')
	require.NoError(r.t, err, r.said())
	return strings.TrimSpace(line)
}

// process reads a process's ID, and sees to it that the process does not outlive the test.
func (r *running) process() *os.Process {
	r.t.Helper()
	pid, err := strconv.Atoi(r.line())
	require.NoError(r.t, err)
	process, err := os.FindProcess(pid)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = process.Kill() })
	return process
}

func (r *running) said() string {
	text, _ := os.ReadFile(r.diagnostics)
	return string(text)
}

func ends(t *testing.T, process *os.Process) {
	t.Helper()
	assert.Eventually(t, func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.Pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	}, 20*time.Second, 10*time.Millisecond, "process %d is left", process.Pid)
}

func asGoClient(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, servedVariable+"=1")
	return cmd
}

// terminal makes a command the foreground job of a new terminal, and gives the keyboard's side.
func terminal(t *testing.T, cmd *exec.Cmd) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = device.Close() })
	cmd.Stdin, cmd.SysProcAttr = device, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return keyboard
}

func TestEachSignalArrivesOnce(t *testing.T) {
	if isClient() {
		received := make(chan os.Signal, 16)
		signal.Notify(received, unix.SIGINT, unix.SIGTERM, unix.SIGWINCH, unix.SIGUSR2)
		fmt.Println("ready")
		for s := range received {
			fmt.Println(unix.SignalName(s.(unix.Signal)))
		}
	}
	t.Parallel()
	cmd := asGoClient(serve(t, "", os.Args[0], "-test.run=^"+t.Name()+"$"))
	keyboard := terminal(t, cmd)
	r := start(t, cmd)
	require.Equal(t, "ready", r.line())
	pid := cmd.Process.Pid
	for range 5 {
		for _, way := range []struct {
			name string
			send func() error
		}{
			{"SIGTERM", func() error { return unix.Kill(-pid, unix.SIGTERM) }},
			{"SIGINT", func() error { return unix.Kill(pid, unix.SIGINT) }},
			{"SIGWINCH", func() error { return unix.Kill(pid, unix.SIGWINCH) }},
			{"SIGINT", func() error { _, err := keyboard.WriteString("\x03"); return err }},
		} {
			require.NoError(t, way.send())
			require.Equal(t, way.name, r.line())
			// This one goes through pumice, so any second copy would come before it.
			time.Sleep(5 * time.Millisecond)
			require.NoError(t, unix.Kill(pid, unix.SIGUSR2))
			require.Equal(t, "SIGUSR2", r.line())
		}
	}
	require.NoError(t, unix.Kill(-pid, unix.SIGKILL))
	assert.Error(t, cmd.Wait())
}

func TestTheRunStopsAndGoesOnWithTheProgram(t *testing.T) {
	t.Parallel()
	cmd := serve(t, "", "sh", "-c", "echo ready; read line; cat /sys/module/amdgpu/initstate")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	r := start(t, cmd)
	r.line()
	for _, target := range []int{-cmd.Process.Pid, cmd.Process.Pid} {
		require.NoError(t, unix.Kill(target, unix.SIGTSTP))
		var status unix.WaitStatus
		_, err = unix.Wait4(cmd.Process.Pid, &status, unix.WUNTRACED, nil)
		require.NoError(t, err)
		require.Equal(t, unix.SIGTSTP, status.StopSignal())
		require.NoError(t, unix.Kill(target, unix.SIGCONT))
		time.Sleep(100 * time.Millisecond)
	}
	require.NoError(t, input.Close())
	assert.Equal(t, "live", r.line())
	assert.NoError(t, cmd.Wait())
}

// serveFiles is a daemon in Go, whose every call about a file is intercepted. It answers each line with whether they work.
func serveFiles() {
	fmt.Println(os.Getpid())
	for requests := bufio.NewScanner(os.NewFile(3, "requests")); requests.Scan(); {
		_, readErr := os.ReadDir("/")
		fmt.Println(readErr, exec.Command("true").Run())
	}
	os.Exit(0)
}

func TestADaemonIsLeftWorking(t *testing.T) {
	if isClient() {
		serveFiles()
	}
	t.Parallel()
	for ending, script := range map[string]string{"": "true", "signal: killed": "read line <&3; kill -KILL $PPID"} {
		requests, ask, err := os.Pipe()
		require.NoError(t, err)
		release, hold, err := os.Pipe()
		require.NoError(t, err)
		cmd := asGoClient(serve(t, "", "sh", "-c", `setsid "$@" & exec 3<&4; `+script, "sh", os.Args[0], "-test.run=^"+t.Name()+"$"))
		cmd.ExtraFiles = []*os.File{requests, release}
		r := start(t, cmd)
		daemon := r.process()
		require.NoError(t, hold.Close())
		if err := cmd.Wait(); ending == "" {
			require.NoError(t, err)
			assert.Contains(t, r.said(), fmt.Sprintf("%q (process %d) is left running", filepath.Base(os.Args[0]), daemon.Pid))
		} else {
			require.EqualError(t, err, ending)
		}
		_, err = io.WriteString(ask, "\n")
		require.NoError(t, err)
		assert.Equal(t, "<nil> <nil>", r.line())
		for _, file := range []*os.File{requests, ask, release} {
			require.NoError(t, file.Close())
		}
	}
}

func TestAUserOfTheGPUIsWaitedFor(t *testing.T) {
	t.Parallel()
	text, err := serve(t, "", "sh", "-c", "(exec 3<>/dev/kfd; sleep 3; cat /sys/module/amdgpu/initstate; true) &").CombinedOutput()
	require.NoError(t, err)
	assert.Regexp(t, `(?s)waiting for "sh" \(process \d+\), which uses the GPU.*live`, string(text))
}

func TestTimeoutLeavesNobody(t *testing.T) {
	t.Parallel()
	r := start(t, serve(t, "--timeout 2s", "sh", "-c", "(setsid sleep 600 & echo $!); sh -c 'echo $$; exec sleep 600'"))
	orphan, grandchild := r.process(), r.process()
	assert.EqualError(t, r.Wait(), "exit status 1")
	ends(t, orphan)
	ends(t, grandchild)
}

func TestKillingPumiceKillsTheGPUsUsers(t *testing.T) {
	t.Parallel()
	r := start(t, serve(t, "", "sh", "-c", `echo $$; setsid sh -c 'exec 3<>/dev/kfd; echo $$; while :; do :; done'`))
	program, user := r.process(), r.process()
	require.NoError(t, r.Process.Kill())
	assert.Error(t, r.Wait())
	ends(t, program)
	ends(t, user)
}

func TestAnEndlessKernelStarvesNobody(t *testing.T) {
	t.Parallel()
	const script = `"$0" endless | { read hog; sleep 1; "$1" streams; kill $hog; }`
	passes(t, rocm5.serve(t, "--cus 8 --timeout 1m --gpu "+rocm5.target, "bash", "-c", script, rocm5.hip(t, "lapses"), rocm5.hip(t, "features")))
}
