//go:build linux && (amd64 || arm64)

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/real"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func example(t *testing.T, name string) string {
	t.Helper()
	testenv.Shell(t)
	return compile(t, name, "sh", "-c", `go build "$@" ../../examples/`+name, "sh")
}

func TestIPCExample(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "the child reads [7 7 7 7]\nthe parent reads [7 7 9 9]\n", output(t, serve(t, "--cus 4", example(t, "ipc"))))
}

func TestServiceExample(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	assert.NotContains(t, output(t, exec.Command("go", "list", "-deps", "../../examples/service")), "/hw/emu")

	cmd := serve(t, "--cus 4", example(t, "service"), "127.0.0.1:0")
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(log).ReadString('\n')
	require.NoError(t, err)
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
	require.NotEmpty(t, url, line)

	response, err := http.Post(url+"/histogram", "text/plain", strings.NewReader(strings.Repeat("abb", 1000)))
	require.NoError(t, err)
	var counts []int
	require.NoError(t, json.NewDecoder(response.Body).Decode(&counts))
	require.NoError(t, response.Body.Close())
	assert.Equal(t, []int{0, 1000, 2000, 0}, counts['a'-1:'d'])

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, cmd.Wait())
}

func TestIdentitiesMatchRocminfo(t *testing.T) {
	t.Parallel()
	const machine = "--gpu gfx90a:3"
	var info struct {
		GPUs []struct {
			UUID     string `json:"uuid"`
			TargetID string `json:"target_id"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(output(t, serve(t, machine, pumice(t), "info", "--json", "--backend", "real"))), &info))
	agents := regexp.MustCompile(`(?s)Uuid: +(GPU-\w+).*?amdgcn-amd-amdhsa--(\S+)`).
		FindAllStringSubmatch(output(t, serve(t, machine, testenv.Tool(t, "rocminfo"))), -1)
	require.Len(t, agents, 3)
	for i, agent := range agents {
		assert.Equal(t, []string{info.GPUs[i].UUID, info.GPUs[i].TargetID}, agent[1:])
	}
}

const latencyLaunches = 5000

// BenchmarkLaunchLatency compares an empty launch and synchronise through hip and hw/real with the same
// through AMD's HIP, on one served GPU. The two take turns, and each reports its best median.
func BenchmarkLaunchLatency(b *testing.B) {
	if isClient() {
		require.DirExists(b, "/sys/devices/pumice")
		fmt.Println(medianLaunch(b, os.Getenv(servedVariable)).Nanoseconds())
		os.Exit(0)
	}
	for _, s := range []stack{rocm5, rocm6} {
		b.Run(s.version, func(b *testing.B) {
			program := s.hip(b, "latency")
			median := func(cmd *exec.Cmd) float64 {
				cmd.Env = append(cmd.Env, servedVariable+"="+program)
				nanoseconds, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^\d+$`).FindString(output(b, cmd)), 64)
				require.NoError(b, err)
				return nanoseconds
			}
			var ours, amds []float64
			for b.Loop() {
				ours = append(ours, median(serve(b, "--gpu "+s.target, os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkLaunchLatency$")))
				amds = append(amds, median(serve(b, "--gpu "+s.target, program, strconv.Itoa(latencyLaunches))))
			}
			b.ReportMetric(slices.Min(ours), "ns/pumice")
			b.ReportMetric(slices.Min(amds), "ns/AMD")
			b.ReportMetric(slices.Min(ours)/slices.Min(amds), "ratio")
		})
	}
}

// medianLaunch takes its kernel out of the HIP program itself.
func medianLaunch(b *testing.B, program string) time.Duration {
	code, err := os.ReadFile(program)
	require.NoError(b, err)
	sys, err := hip.Open(real.Backend{})
	require.NoError(b, err)
	module, err := sys.Devices()[0].Load(b.Context(), code)
	require.NoError(b, err)
	empty, err := module.Kernel("empty")
	require.NoError(b, err)
	stream, err := sys.Devices()[0].NewStream()
	require.NoError(b, err)
	times := make([]time.Duration, latencyLaunches)
	for i := range times {
		start := time.Now()
		launchErr, waitErr := stream.Launch(empty, hip.Cover(1, 1)), stream.Synchronize(b.Context())
		times[i] = time.Since(start)
		require.NoError(b, launchErr)
		require.NoError(b, waitErr)
	}
	require.NoError(b, sys.Close())
	slices.Sort(times)
	return times[len(times)/2]
}
