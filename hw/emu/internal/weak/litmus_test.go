package weak_test

//go:generate go run ../../../../cmd/pumice gen --bundle-only testdata/litmus.hip

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

var (
	//go:embed testdata/litmus.hipfb
	litmusCode []byte

	seeds = flag.Uint64("seeds", 0, "how many seeds look for forbidden outcomes")
)

type outcome [4]int32

var scopes = []string{"workgroup", "agent", "system"}

// forbidden is by LLVM's memory model.
var forbidden = map[string]func(outcome) bool{
	"message":     isStale,
	"relay":       isStale,
	"delegate":    isStale,
	"buffering":   func(o outcome) bool { return o[0] == 0 && o[1] == 0 },
	"coherence":   func(o outcome) bool { return !slices.IsSorted(o[:]) },
	"independent": func(o outcome) bool { return o == outcome{1, 0, 1, 0} },
}

func isStale(o outcome) bool { return o[0] == 0 }

// outcomes runs some kernels on one machine.
func outcomes(t *testing.T, config emu.Config, kernels []string) map[string]outcome {
	const seenAt = 4 * 64
	config.VRAM, config.Timeout, config.Logger = 64<<20, time.Minute, slog.New(slog.DiscardHandler)
	machine, err := emu.New(config)
	require.NoError(t, err)
	sys, err := hip.Open(machine)
	require.NoError(t, err)
	defer func() { require.NoError(t, errors.Join(sys.Close(), machine.Close())) }()
	module, err := sys.Devices()[0].Load(t.Context(), litmusCode)
	require.NoError(t, err)
	stream, err := sys.Devices()[0].NewStream()
	require.NoError(t, err)

	all := map[string]outcome{}
	for _, name := range kernels {
		kernel, err := module.Kernel(name)
		require.NoError(t, err)
		memory, err := hip.Upload(t.Context(), stream, make([]int32, seenAt+64))
		require.NoError(t, err)
		require.NoError(t, stream.Launch(kernel, hip.Cover(4*256, 256), memory))
		words, err := memory.Download(t.Context(), stream)
		require.NoError(t, err, name)
		all[name] = outcome(words[seenAt:])
	}
	return all
}

func eachTarget(t *testing.T, test func(t *testing.T, target string)) {
	for _, target := range testenv.Thorough([]string{"gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"}, []string{"gfx942", "gfx1100"}) {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(t, target)
		})
	}
}

func TestNothingForbiddenIsSeen(t *testing.T) {
	var kernels []string
	for name := range forbidden {
		for _, scope := range scopes {
			kernels = append(kernels, name+"_"+scope)
		}
	}
	kernels = slices.DeleteFunc(kernels, func(name string) bool { return name == "delegate_workgroup" }) // it needs two workgroups
	eachTarget(t, func(t *testing.T, target string) {
		for seed := range cmp.Or(*seeds, testenv.Thorough[uint64](40, 10)) {
			for name, seen := range outcomes(t, emu.Config{GPU: target, Engine: "interp", Seed: seed, WeakMemory: true}, kernels) {
				test, _, _ := strings.Cut(name, "_")
				require.False(t, forbidden[test](seen), "%s gives %v with seed %d", name, seen, seed)
			}
		}
	})
}

// staleOn lists what can go wrong on a target. The rest is code that clang makes safe, or that the hardware does.
func staleOn(target string) []string {
	kernels := []string{"no_release_agent", "no_acquire_agent", "no_release_system", "no_acquire_system", "relaxed_buffering_agent"}
	if strings.HasPrefix(target, "gfx9") { // a workgroup's waves share a cache, so its fences are nothing
		return append(kernels, "narrow_release_agent", "narrow_acquire_agent")
	}
	switch target {
	case "gfx1250": // likewise, but its fences wait
		return append(kernels, "narrow_acquire_agent")
	case "gfx1201":
		return append(kernels, "no_release_workgroup", "no_acquire_workgroup")
	}
	return append(kernels, "no_release_workgroup", "no_acquire_workgroup", "narrow_acquire_agent")
}

func TestAMissingFenceShows(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		unseen := staleOn(target)
		for seed := uint64(0); seed < 50 && len(unseen) > 0; seed++ {
			seen := outcomes(t, emu.Config{GPU: target, Seed: seed, WeakMemory: true}, unseen)
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return seen[name] == outcome{} })
		}
		assert.Empty(t, unseen)
		for name, seen := range outcomes(t, emu.Config{GPU: target}, staleOn(target)) {
			assert.NotZero(t, seen, "%s on coherent memory", name)
		}
	})
}

func TestASeedRepeatsOnEveryEngine(t *testing.T) {
	for seed := range uint64(4) {
		var first map[string]outcome
		for _, engine := range emu.Engines() {
			seen := outcomes(t, emu.Config{GPU: "gfx90a", Engine: engine, Seed: seed, WeakMemory: true}, append(staleOn("gfx90a"), "coherence_agent"))
			if first == nil {
				first = seen
			}
			assert.Equal(t, first, seen, "seed %d on %s", seed, engine)
		}
	}
}
