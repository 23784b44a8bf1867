//go:build linux && (amd64 || arm64)

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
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
)

var (
	soakTime = flag.Duration("soak", time.Second, "how long TestSoak goes on starting programs")
	soakSeed = flag.Uint64("soak-seed", 1, "of TestSoak's choices")
)

const (
	soakClients = 3
	// A fault can be injected only when a machine starts, so a long soak uses several machines.
	soakEpoch = 5 * time.Minute
	// The first GPU only has allocations fail. The second also has page faults, resets and errors of its memory.
	soakMachine = "--gpu gfx90a:2 --cus 4 --vram 1GiB --threads 1 --preempt 3000"
)

// TestSoak has programs share a machine, kills some at random and injects faults. None may hang or go wrong without
// a cause, and once all have ended, the server must hold nothing of theirs.
func TestSoak(t *testing.T) {
	soak(t, func() []string { return nil })
}

// TestSoakWithHIP adds AMD's stacks to the programs.
func TestSoakWithHIP(t *testing.T) {
	soak(t, func() []string {
		return []string{rocm5.hip(t, "features"), rocm6.on(rocm5.target).hip(t, "features"), rocm7.on(rocm5.target).hip(t, "features")}
	})
}

func soak(t *testing.T, hipPrograms func() []string) {
	if isClient() {
		require.DirExists(t, "/sys/devices/pumice")
		conduct(t, filepath.SplitList(os.Getenv(servedVariable)))
		return
	}
	t.Parallel()
	log := filepath.Join(t.TempDir(), "server.log")
	files := append([]string{log, pumice(t)}, hipPrograms()...)
	for epoch, left := uint64(0), *soakTime; left > 0; epoch, left = epoch+1, left-soakEpoch {
		length, seed, temporary := min(left, soakEpoch), *soakSeed+epoch, t.TempDir()
		minor := []int{19, 17, 14}[seed%3]
		flags := fmt.Sprintf("%s --seed %d --kfd-version 1.%d %s", soakMachine, seed, minor, injections(seed, length))
		cmd := commandFor(t, length+2*hangTime, slices.Concat([]string{pumice(t), "run"}, strings.Fields(flags), []string{"--"}, self(t),
			[]string{"-soak=" + length.String(), fmt.Sprint("-soak-seed=", seed)})...)
		cmd.Env = append(cmd.Env, servedVariable+"="+strings.Join(files, ":"), "TMPDIR="+temporary)
		if minor < 15 { // see TestManagedMemoryOfROCm7NeedsARecentDriver
			cmd.Env = append(cmd.Env, "HSA_USE_SVM=0")
		}
		diagnostics, err := os.Create(log)
		require.NoError(t, err)
		cmd.Stderr = diagnostics
		printed, runErr := cmd.Output()
		logged, err := os.ReadFile(log)
		require.NoError(t, errors.Join(runErr, err, diagnostics.Close()), "%s%s", printed, logged)
		require.Contains(t, string(printed), "--- PASS: "+t.Name())
		t.Logf("%d faults; %s", bytes.Count(logged, []byte("injecting")), regexp.MustCompile(`outcomes: .*`).Find(printed))
		leftovers, err := os.ReadDir(temporary)
		require.NoError(t, err)
		// AMD's compiler library leaves its folder if it is killed, and its clang the preprocessed source.
		compilers := regexp.MustCompile(`^(comgr|CompileSource)-`)
		assert.Empty(t, slices.DeleteFunc(leftovers, func(file os.DirEntry) bool { return compilers.MatchString(file.Name()) }))
	}
}

func injections(seed uint64, length time.Duration) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var flags []string
	for range 2 + length/(20*time.Second) {
		kind := []string{"alloc-fail:gpu=0", "alloc-fail:gpu=1", "page-fault:gpu=1", "reset:gpu=1", "ecc:gpu=1"}[random.IntN(5)]
		flags = append(flags, fmt.Sprintf("--inject %s,after=%dms", kind, 1+random.Int64N(length.Milliseconds())))
	}
	return strings.Join(flags, " ")
}

// A conductor runs under pumice run, and starts the programs.
type conductor struct {
	*testing.T
	log    string // the server's
	pumice string
	hip    []string

	mu       sync.Mutex
	outcomes map[string]int
	usual    map[string]time.Duration // that each kind of program takes
}

func conduct(t *testing.T, files []string) {
	c := &conductor{T: t, log: files[0], pumice: files[1], hip: files[2:], outcomes: map[string]int{}, usual: map[string]time.Duration{}}
	before := measureServer(t)
	end := time.Now().Add(*soakTime)
	var clients sync.WaitGroup
	for i := range uint64(soakClients) {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(*soakSeed, 1+i)); time.Now().Before(end) && !t.Failed(); {
				c.runOne(random)
			}
		})
	}
	clients.Wait()

	var after serverState
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		after = measureServer(t)
		assert.Equal(collect, before.held, after.held)
	}, hangTime/3, 50*time.Millisecond, "the server holds on to something")
	// It keeps the translated code of programs that have ended, until the JIT's cache is full.
	assert.Less(t, after.heap, before.heap+512<<20, "the server's memory")
	takeEveryCopyQueue(t)

	var summary []string
	for _, outcome := range slices.Sorted(maps.Keys(c.outcomes)) {
		summary = append(summary, fmt.Sprint(c.outcomes[outcome], " ", outcome))
	}
	t.Logf("outcomes: %s; the server's memory went from %d to %d MiB", strings.Join(summary, ", "), before.heap>>20, after.heap>>20)
}

func (c *conductor) choose(random *rand.Rand) (kind string, words []string) {
	pick := func(choices string) string {
		all := strings.Fields(choices)
		return all[random.IntN(len(all))]
	}
	if len(c.hip) > 0 && random.IntN(3) == 0 {
		name := pick("launch atomics streams threads events graphs copies2D pageable fills hostMemory symbols scratch share")
		program := c.hip[random.IntN(len(c.hip))]
		if strings.Contains(filepath.Base(program), rocm7.version) {
			return "HIP 7", rocm7.within(program, name) // another root, with another loader
		}
		return "HIP", []string{program, name}
	}
	// None of these takes all free memory, which would fail the other programs.
	cases := pick("^graph/(every|capture|launches) ^dispatch/ ^queue/(barrier|scratch-(grows|behind)|priority|cu) ^stream/(order|callbacks|close) ^lds/ " +
		"^copy/(fill|box) ^ipc/ ^memory/(pools|kinds|virtual|stream) ^fault/(trap|illegal|bad|abort|close|unmapped)")
	return "real", []string{c.pumice, "conform", "--backend", "real", "--run", cases}
}

func (c *conductor) runOne(random *rand.Rand) {
	kind, words := c.choose(random)
	gpu := random.IntN(2)
	cmd := command(c, words...)
	cmd.Env = append(cmd.Env, fmt.Sprint("ROCR_VISIBLE_DEVICES=", gpu))
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &printed, &printed, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	// ROCm aborts, or waits for ever, if any GPU is reset. The real backend loses that GPU alone.
	causes := fmt.Sprintf(`injecting a fault kind=\S+ gpu=%d`, gpu)
	isHIP := strings.HasPrefix(kind, "HIP")
	if isHIP {
		causes += `|injecting a fault kind=(reset|ecc)`
	}
	logged, start := len(c.serverLog()), time.Now()
	disturbed := func() bool { return regexp.MustCompile(causes).Match(c.serverLog()[logged:]) }
	if !assert.NoError(c, cmd.Start()) {
		return
	}
	var murder <-chan time.Time
	if random.IntN(3) == 0 {
		c.mu.Lock()
		murder = time.After(time.Duration(random.Float64() * float64(c.usual[kind])))
		c.mu.Unlock()
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for killed := false; ; {
		select {
		case <-murder:
			killed = cmd.Cancel() == nil
		case <-time.After(10 * time.Second):
			if isHIP && disturbed() {
				_ = cmd.Cancel() // it may just have ended
			}
		case err := <-ended:
			_ = cmd.Cancel() // a child of its own may wait for it
			took := time.Since(start)
			c.mu.Lock()
			defer c.mu.Unlock()
			switch hung := took >= hangTime || strings.Contains(printed.String(), "not finished after"); {
			case err == nil:
				c.outcomes[kind+" passed"]++
				c.usual[kind] = (c.usual[kind] + took) / 2
			case killed && !hung:
				c.outcomes[kind+" killed"]++
			case disturbed() && !hung:
				c.outcomes[kind+" stopped by a fault"]++
			default:
				c.Errorf("%v on GPU %d, process %d, after %v: %v\n%s", words, gpu, cmd.Process.Pid, took, err, &printed)
			}
			return
		}
	}
}

func (c *conductor) serverLog() []byte {
	text, err := os.ReadFile(c.log)
	assert.NoError(c, err)
	return text
}

type serverState struct {
	held struct{ descriptors, mappedFiles, sharedKiB, vram, gtt int }
	heap int
}

func measureServer(t *testing.T) (s serverState) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		assert.NoError(t, err)
		return string(text)
	}
	number := func(text, before string) int {
		_, rest, _ := strings.Cut(text, before)
		var n int
		_, err := fmt.Sscan(rest, &n)
		assert.NoError(t, err)
		return n
	}
	server := fmt.Sprintf("/proc/%d/", os.Getppid())
	status := read(server + "status")
	s.heap, s.held.sharedKiB = number(status, "RssAnon:")<<10, number(status, "RssShmem:")
	s.held.mappedFiles = strings.Count(read(server+"maps"), "/memfd:")
	descriptors, err := os.ReadDir(server + "fd")
	assert.NoError(t, err)
	s.held.descriptors = len(descriptors)
	for _, card := range []string{"card0", "card1"} {
		s.held.vram += number(read("/sys/class/drm/"+card+"/device/mem_info_vram_used"), "")
		s.held.gtt += number(read("/sys/class/drm/"+card+"/device/mem_info_gtt_used"), "")
	}
	return s
}

// takeEveryCopyQueue works only if no queue has been left behind.
func takeEveryCopyQueue(t *testing.T) {
	c := open(t)
	gpu := &c.Topology().GPUs[0]
	for range gpu.SDMAEngines * gpu.QueuesPerSDMAEngine {
		copier(t, c)()
	}
	require.NoError(t, c.Close())
}
