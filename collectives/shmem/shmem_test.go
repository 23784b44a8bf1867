package shmem

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// newComms gives each GPU a system of its own, as separate processes would have.
func newComms(t *testing.T, config emu.Config) (*emu.Machine, []*collectives.Comm) {
	machine, err := emu.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, machine.Close()) })
	var devices []*hip.Device
	for _, node := range machine.Nodes() {
		for gpu := range max(config.GPUs, 1) {
			sys, err := hip.Open(node)
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, sys.Close()) })
			devices = append(devices, sys.Devices()[gpu])
		}
	}
	comms, err := collectives.NewAll(t.Context(), devices, collectives.Options{})
	require.NoError(t, err)
	return machine, comms
}

func newPEs(t *testing.T, config emu.Config) (*emu.Machine, []*PE) {
	machine, comms := newComms(t, config)
	pes, err := InitAll(t.Context(), comms, Options{HeapBytes: 1 << 20})
	require.NoError(t, err)
	for _, c := range comms {
		require.NoError(t, c.Close())
	}
	return machine, pes
}

func onEach(pes []*PE, body func(*PE) error) []error {
	errs := make([]error, len(pes))
	var group sync.WaitGroup
	for i, pe := range pes {
		group.Go(func() { errs[i] = body(pe) })
	}
	group.Wait()
	return errs
}

func alloc[T collectives.Element](t *testing.T, pe *PE, n int) Array[T] {
	a, err := Alloc[T](pe, n)
	assert.NoError(t, err)
	return a
}

func TestReductionOfMorePEsThanAKernelHasSources(t *testing.T) {
	_, pes := newPEs(t, emu.Config{Nodes: 22, GPUs: 3})
	for _, err := range onEach(pes, func(pe *PE) error {
		a, got := alloc[uint8](t, pe, 1), []uint8{uint8(100 + 2*pe.Rank())}
		assert.NoError(t, Put(t.Context(), pe.Context(), a, got, pe.Rank()))
		err := Reduce(t.Context(), pe.World(), a, a, collectives.Avg)
		assert.NoError(t, Get(t.Context(), pe.Context(), got, a, pe.Rank()))
		assert.Equal(t, []uint8{165}, got)
		return err
	}) {
		assert.NoError(t, err)
	}
}

func TestEachRankMayInitAlone(t *testing.T) {
	_, comms := newComms(t, emu.Config{GPUs: 3})
	var group sync.WaitGroup
	for _, comm := range comms {
		group.Go(func() {
			pe, err := Init(t.Context(), comm, Options{HeapBytes: 1 << 20})
			if !assert.NoError(t, err) {
				return
			}
			a, got := alloc[int32](t, pe, 1), []int32{10 << pe.Rank()}
			assert.NoError(t, Put(t.Context(), pe.Context(), a, got, pe.Rank()))
			assert.NoError(t, Reduce(t.Context(), pe.World(), a, a, collectives.Sum))
			assert.NoError(t, Get(t.Context(), pe.Context(), got, a, pe.Rank()))
			assert.Equal(t, []int32{70}, got)
		})
	}
	group.Wait()
}

func TestUnequalAllocationsAreFound(t *testing.T) {
	_, pes := newPEs(t, emu.Config{GPUs: 2})
	for _, err := range onEach(pes, func(pe *PE) error {
		alloc[int32](t, pe, 1+pe.Rank())
		return pe.BarrierAll(t.Context())
	}) {
		assert.ErrorIs(t, err, collectives.ErrMismatch)
		assert.ErrorContains(t, err, "the allocations before it")
	}
}

func TestDeadLinkFailsQuietAndBarrier(t *testing.T) {
	machine, pes := newPEs(t, emu.Config{Nodes: 2})
	require.NoError(t, machine.Inject(emu.Injection{Kind: emu.LinkDown, Node: 1}))
	require.NoError(t, Put(t.Context(), pes[0].Context(), alloc[int32](t, pes[0], 1), []int32{1}, 1))
	assert.ErrorContains(t, pes[0].Context().Quiet(t.Context()), "link down: node1/net")
	assert.ErrorContains(t, pes[1].SyncAll(t.Context()), "link down: node1/net")
}

func TestLimitsAndMisuse(t *testing.T) {
	_, pes := newPEs(t, emu.Config{})
	pe, ctx := pes[0], t.Context()
	var teams []*Team
	for range MaxTeams {
		team, err := pe.World().SplitStrided(ctx, 0, 1, 1)
		require.NoError(t, err)
		teams = append(teams, team)
	}
	_, err := pe.World().SplitStrided(ctx, 0, 1, 1)
	assert.ErrorIs(t, err, hw.ErrExhausted)
	require.NoError(t, teams[7].Destroy(ctx))
	assert.ErrorIs(t, teams[7].Sync(ctx), hw.ErrClosed)

	parts := []Array[byte]{alloc[byte](t, pe, 1), alloc[byte](t, pe, 1000), alloc[byte](t, pe, 5)}
	_, err = Alloc[byte](pe, 1<<20)
	assert.ErrorIs(t, err, hw.ErrOutOfMemory)
	for _, i := range []int{0, 2, 1} {
		require.NoError(t, parts[i].Free())
	}
	assert.ErrorIs(t, parts[0].Free(), hw.ErrClosed)
	whole := alloc[uint32](t, pe, 1<<18)
	for _, err := range []error{
		Put(ctx, pe.Context(), whole, []uint32{1}, 0), Put(ctx, pe.Context(), whole.At(0), []uint32{1}, 1),
		Put(ctx, pe.Context(), whole.At(1<<18), []uint32{1}, 0), Get(ctx, pe.Context(), nil, Array[int8]{}, 0),
		Broadcast(ctx, nil, whole, whole, 0), Reduce(ctx, pe.World(), whole.Slice(0, 2), whole.Slice(1, 3), collectives.Sum),
		pe.World().Destroy(ctx), pe.Context().Destroy(ctx),
	} {
		assert.ErrorIs(t, err, hw.ErrInvalid)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = WaitUntil(cancelled, pe, whole.At(0), Greater, 0)
	assert.ErrorIs(t, err, context.Canceled)
	require.NoError(t, pe.Close())
	assert.ErrorIs(t, pe.SyncAll(ctx), hw.ErrClosed)
}

func TestHeaderCompilesAsCAndOpenCL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "user.c")
	require.NoError(t, os.WriteFile(path, []byte(Header+"void swap(shmem_team *t, void *p) { shmem_alltoallmem_wg(shmem_ctx_create(t), p, p, 1); }\n"), 0o600))
	for _, language := range [][]string{{"c", "-std=c11"}, {"cl", "-cl-std=CL2.0"}} {
		testenv.Run(t, testenv.Tool(t, "clang-22"), "-x", language[0], language[1], "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942",
			"-nogpulib", "-Werror", "-O1", "-c", path, "-o", path+".o")
	}
}

func FuzzRequest(f *testing.F) {
	f.Add((&request{op: put, span: span{8, 2}, data: []byte{1, 2}}).encode(1))
	f.Add((&request{op: Add, span: span{60, 8}}).encode(2))
	f.Fuzz(func(t *testing.T, data []byte) {
		heap := bytesOf(make([]uint64, 8))
		if _, r, ok := decodeRequest(data, uint64(len(heap))); ok {
			assert.LessOrEqual(t, len(r.apply(heap, nil)), len(heap))
		}
	})
}
