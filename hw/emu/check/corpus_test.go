package check_test

//go:generate go run ../../../cmd/pumice gen --bundle-only --cflag -gline-tables-only testdata/corpus.hip

import (
	_ "embed"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/check"
)

var (
	//go:embed testdata/corpus.hip
	corpusSource string
	//go:embed testdata/corpus.hipfb
	corpusCode []byte
)

const n = 1000

var targets = []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"}

// A rig is a checked machine with the corpus loaded.
type rig struct {
	t       *testing.T
	machine *emu.Machine
	sys     *hip.System
	gpu     *hip.Device
	stream  *hip.Stream
	modules map[*hip.Device]*hip.Module
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, config emu.Config) *rig {
	config.CUs, config.VRAM, config.Timeout, config.Logger = 4, 256<<20, 5*time.Minute, slog.New(slog.DiscardHandler)
	r := &rig{t: t, machine: must(emu.New(config)), modules: map[*hip.Device]*hip.Module{}}
	r.sys = must(hip.Open(r.machine))
	t.Cleanup(func() {
		_ = r.sys.Close() // some kernels fault
		require.NoError(t, r.machine.Close())
	})
	for _, gpu := range r.sys.Devices() {
		r.modules[gpu] = must(gpu.Load(t.Context(), corpusCode))
	}
	r.gpu = r.sys.Devices()[0]
	r.stream = must(r.gpu.NewStream())
	return r
}

func (r *rig) launch(s *hip.Stream, kernel string, items int, args ...any) {
	require.NoError(r.t, s.Launch(must(r.modules[s.Device()].Kernel(kernel)), hip.Cover(items, min(items, 256)), args...))
}

func (r *rig) zeros() *hip.Buffer[int32] {
	return must(hip.Upload(r.t.Context(), r.stream, make([]int32, n)))
}

// run returns what a kernel of the corpus adds to the findings.
func (r *rig) run(kernel string) []check.Finding {
	ascending := make([]int32, n)
	for i := range ascending {
		ascending[i] = int32(i)
	}
	before := len(r.machine.Findings())
	r.launch(r.stream, kernel, 1024, must(hip.Upload(r.t.Context(), r.stream, ascending)), r.zeros(), must(hip.Alloc[int32](r.gpu, n)), int32(n))
	if err := r.stream.Synchronize(r.t.Context()); err != nil {
		require.Contains(r.t, kernel, "bug_", err)
		r.stream = must(r.gpu.NewStream())
	}
	return r.machine.Findings()[before:]
}

func lineOf(marker string) int {
	before, _, _ := strings.Cut(corpusSource, marker)
	return strings.Count(before, "\n") + 1
}

// names reports whether a finding of a checker names a line of the corpus.
func names(findings []check.Finding, checker check.Set, line int) bool {
	return slices.ContainsFunc(findings, func(f check.Finding) bool {
		return f.Checker == checker && slices.ContainsFunc(f.Sites, func(s check.Site) bool {
			return slices.ContainsFunc(s.Frames, func(f check.Frame) bool { return f.Line == line && strings.HasSuffix(f.File, "corpus.hip") })
		})
	})
}

func TestCorpus(t *testing.T) {
	markers := regexp.MustCompile(`// bug: (\w+) (\w+)(.*)`).FindAllStringSubmatch(corpusSource, -1)
	require.Len(t, markers, strings.Count(corpusSource, "\nCASE("))
	for i, target := range targets {
		for _, checkers := range []check.Set{check.All, check.Mem, check.Race, check.Wait | check.Hazard | check.Barrier | check.Coherence} {
			t.Run(fmt.Sprint(target, "/", checkers), func(t *testing.T) {
				r := newRig(t, emu.Config{GPU: target, Seed: uint64(i), Check: check.Config{Checkers: checkers}})
				for _, m := range markers {
					name, checker := m[1], must(check.ParseSet(m[2]))
					assert.Empty(t, r.run("ok_"+name), "ok_"+name)
					if checker&checkers != 0 && (m[3] == "" || strings.Contains(m[3], target)) {
						found := r.run("bug_" + name)
						assert.True(t, names(found, checker, lineOf(m[0])), "bug_%s: %v", name, found)
					}
				}
			})
		}
	}
}

func checkingAll(gpu string, count int) emu.Config {
	return emu.Config{GPU: gpu, GPUs: count, Check: check.Config{Checkers: check.All}}
}

// twins runs a program with its bug and without.
func twins(t *testing.T, config emu.Config, checker check.Set, marker string, program func(r *rig, other *hip.Stream, bug bool)) {
	for _, bug := range []bool{false, true} {
		r := newRig(t, config)
		other := must(r.sys.Devices()[len(r.sys.Devices())-1].NewStream())
		program(r, other, bug)
		_, _ = r.stream.Synchronize(t.Context()), other.Synchronize(t.Context()) // a use after free faults too
		if found := r.machine.Findings(); bug {
			assert.True(t, names(found, checker, lineOf(marker)), "%v", found)
		} else {
			assert.Empty(t, found)
		}
	}
}

func (r *rig) orderUnless(bug bool, first, second *hip.Stream) {
	if !bug {
		done := must(r.sys.NewEvent())
		require.NoError(r.t, first.Record(done))
		require.NoError(r.t, second.Wait(done))
	}
}

func TestPrograms(t *testing.T) {
	for _, target := range []string{"gfx942", "gfx1100"} {
		t.Run(target+"/streams without an event", func(t *testing.T) {
			twins(t, checkingAll(target, 1), check.Race, "// line: consume", func(r *rig, other *hip.Stream, bug bool) {
				x, y := r.zeros(), r.zeros()
				r.launch(r.stream, "produce", 64, x, int32(7))
				r.orderUnless(bug, r.stream, other)
				r.launch(other, "consume", 64, y, x)
			})
		})
		t.Run(target+"/the host waits for the wrong stream", func(t *testing.T) {
			twins(t, checkingAll(target, 1), check.Race, "// line: consume", func(r *rig, other *hip.Stream, bug bool) {
				x, y, z := r.zeros(), r.zeros(), r.zeros()
				r.launch(r.stream, "produce", 64, x, int32(7))
				for range 20 { // by when the first has long finished
					r.launch(other, "produce", 64, z, int32(7))
				}
				require.NoError(t, map[bool]*hip.Stream{false: r.stream, true: other}[bug].Synchronize(t.Context()))
				r.launch(other, "consume", 64, y, x)
			})
		})
		t.Run(target+"/copy without an event", func(t *testing.T) {
			twins(t, checkingAll(target, 1), check.Race, "// line: produce", func(r *rig, other *hip.Stream, bug bool) {
				x, host := r.zeros(), must(hip.AllocKind[int32](r.gpu, hip.PinnedMemory, n))
				r.launch(r.stream, "produce", 64, x, int32(7))
				r.orderUnless(bug, r.stream, other)
				require.NoError(t, hip.Copy(other, host, x))
			})
		})
		t.Run(target+"/a pool's block after it is freed", func(t *testing.T) {
			twins(t, checkingAll(target, 1), check.Mem, "// line: produce", func(r *rig, _ *hip.Stream, bug bool) {
				block := must(hip.AllocFrom[int32](r.gpu.Pool(), r.stream, 64))
				addr := block.Addr()
				r.launch(r.stream, "produce", 64, addr, int32(7))
				require.NoError(t, r.stream.Free(block))
				if bug {
					r.launch(r.stream, "produce", 64, addr, int32(7))
				}
			})
		})
		t.Run(target+"/past a pool's block that was larger before", func(t *testing.T) {
			twins(t, checkingAll(target, 1), check.Mem, "// line: produce", func(r *rig, _ *hip.Stream, bug bool) {
				for _, sizes := range [][2]int{{64, 64}, {63, map[bool]int{false: 63, true: 64}[bug]}, {64, 64}} {
					block := must(hip.AllocFrom[int32](r.gpu.Pool(), r.stream, sizes[0]))
					r.launch(r.stream, "produce", sizes[1], block, int32(7))
					require.NoError(t, r.stream.Free(block))
				}
			})
		})
		t.Run(target+"/use after free", func(t *testing.T) {
			twins(t, checkingAll(target, 1), check.Mem, "// line: consume", func(r *rig, _ *hip.Stream, bug bool) {
				x := r.zeros()
				addr := x.Addr()
				if bug {
					require.NoError(t, x.Close())
				}
				r.launch(r.stream, "consume", 64, r.zeros(), addr)
			})
		})
	}
	for _, target := range []string{"gfx942", "gfx1201"} {
		t.Run(target+"/release too narrow for another GPU", func(t *testing.T) {
			twins(t, checkingAll(target, 2), check.Race, "// line: send", func(r *rig, other *hip.Stream, bug bool) {
				pinned := func() *hip.Buffer[int32] { return must(hip.AllocKind[int32](r.gpu, hip.PinnedMemory, 1)) }
				data, flag := pinned(), pinned()
				r.launch(other, "receive", 1, data, flag, pinned())
				r.launch(r.stream, "send", 1, data, flag, map[bool]int32{false: 1}[bug])
			})
		})
		t.Run(target+"/a line with its own flag, in memory that L2 keeps", func(t *testing.T) {
			twins(t, checkingAll(target, 2), check.Race, "// line: send_line", func(r *rig, other *hip.Stream, bug bool) {
				peer := r.sys.Devices()[1]
				line := must(hip.AllocKind[int32](peer, map[bool]hip.Kind{false: hip.CoherentMemory, true: hip.DeviceMemory}[bug], 2))
				require.NoError(t, r.gpu.EnablePeerAccess(peer))
				require.NoError(t, line.Write(t.Context(), other, []int32{0, 0}))
				r.launch(other, "receive_line", 1, line, must(hip.Alloc[int32](peer, 1)))
				r.launch(r.stream, "send_line", 1, line)
			})
		})
	}
}

// What works follows LLVM, which replaces the other atomics with loops where it knows nothing of the memory.
func TestAtomicsOnHostMemory(t *testing.T) {
	for target, want := range map[string]struct {
		sum            float32
		float, bitwise bool // they are reported
	}{"gfx90a": {0, true, true}, "gfx942": {64, false, false}, "gfx1100": {64, true, true}, "gfx1201": {64, false, false}} {
		for _, engine := range []emu.Engine{"interp", "jit"} {
			t.Run(fmt.Sprint(target, "/", engine), func(t *testing.T) {
				r := newRig(t, emu.Config{GPU: target, Engine: engine, Check: check.Config{Checkers: check.Coherence}})
				sum := func(b *hip.Buffer[float32]) float32 {
					require.NoError(t, b.Write(t.Context(), r.stream, []float32{0}))
					r.launch(r.stream, "add_one", 64, b)
					return must(b.Download(t.Context(), r.stream))[0]
				}
				r.launch(r.stream, "flip", 1, r.zeros())
				assert.InDelta(t, 64, sum(must(hip.Alloc[float32](r.gpu, 1))), 0)
				assert.Empty(t, r.machine.Findings())

				r.launch(r.stream, "flip", 1, must(hip.AllocKind[int32](r.gpu, hip.PinnedMemory, 1)))
				assert.InDelta(t, want.sum, sum(must(hip.AllocKind[float32](r.gpu, hip.PinnedMemory, 1))), 0)
				assert.Equal(t, want.float, names(r.machine.Findings(), check.Coherence, lineOf("// line: add_one")))
				assert.Equal(t, want.bitwise, names(r.machine.Findings(), check.Coherence, lineOf("// line: flip")))
			})
		}
	}
}

func TestFindingsDoNotDependOnThreads(t *testing.T) {
	var first []check.Finding
	for _, threads := range []int{1, 4} {
		r := newRig(t, emu.Config{Threads: threads, Check: check.Config{Checkers: check.Mem | check.Barrier}})
		found := slices.Concat(r.run("bug_lds_overrun"), r.run("bug_barrier_in_a_branch"))
		if first == nil {
			first = found
		}
		require.Len(t, found, 2)
		assert.Equal(t, first, found)
	}
	assert.Equal(t, uint64(4), first[0].Count, "one for each workgroup")
}

// Native code is checked run by run, and the interpreter instruction by instruction.
func TestFindingsDoNotDependOnTheEngine(t *testing.T) {
	findings := func(engine emu.Engine) (all []string) {
		config := checkingAll("gfx942", 1)
		config.Engine = engine
		r := newRig(t, config)
		for _, m := range regexp.MustCompile(`// bug: (\w+) (uninit|wait|hazard|barrier)`).FindAllStringSubmatch(corpusSource, -1) {
			for _, f := range r.run("bug_" + m[1]) {
				all = append(all, fmt.Sprint(f.Message, f.Sites[0].Frames, f.Count))
			}
		}
		return all
	}
	assert.Equal(t, findings("interp"), findings("jit"))
}

func TestAFindingIsCaptured(t *testing.T) {
	config := checkingAll("gfx90a", 1)
	config.Capture.Path = filepath.Join(t.TempDir(), "finding.cap")
	r := newRig(t, config)
	r.run("ok_missing_sync")
	assert.NoFileExists(t, config.Capture.Path)
	r.run("bug_missing_sync")
	assert.Equal(t, "bug_missing_sync", must(capture.ReadFile(config.Capture.Path)).Kernel)
}

func TestSuppressedFindingsAreLeftOut(t *testing.T) {
	config := checkingAll("gfx90a", 1)
	config.Check.Suppress = must(check.ParseSuppressions(fmt.Append(nil, "mem:corpus.hip:", lineOf("// bug: write_past_end"))))
	r := newRig(t, config)
	assert.Empty(t, r.run("bug_write_past_end"))
	assert.Len(t, r.run("bug_read_past_end"), 1)
}
