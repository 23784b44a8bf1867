package conformance

import (
	"slices"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/collectives/shmem"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

//go:generate go run ../cmd/pumice gen --bundle-only kernels/shmem.hip

func shmemCases() []Case {
	return []Case{
		{"shmem/put-get-signal", func(t *tester) { t.onEachPE(t.twoNodes(), shmemPutGetSignal) }},
		{"shmem/atomics", func(t *tester) { t.onEachPE(t.twoNodes(), shmemAtomics) }},
		{"shmem/broadcast-reduce", func(t *tester) { t.onEachPE(t.twoNodes(), shmemBroadcastReduce) }},
		{"shmem/all-to-all", func(t *tester) { t.onEachPE(t.twoNodes(), shmemAllToAll) }},
		{"shmem/teams", func(t *tester) { t.onEachPE(t.ranks(4), shmemTeams) }},
		{"shmem/contexts", func(t *tester) { t.onEachPE(t.ranks(1), shmemContexts) }},
		{"shmem/kernel", func(t *tester) { t.onEachPE(t.ranks(2), shmemKernel) }},
		{"shmem/kernel-across-nodes", func(t *tester) { t.onEachPE(t.twoNodes(), shmemKernel) }},
		{"shmem/workgroups", func(t *tester) { t.onEachPE(t.twoNodes(), shmemWorkgroups) }},
		{"shmem/device-heap", shmemDeviceHeap},
	}
}

// onEachPE runs body on a goroutine for each rank. One that fails closes its PE, which ends the others' waits.
func (t *tester) onEachPE(team *colltest.Team, body func(*tester, *shmem.PE, *hip.Stream)) {
	t.onEachPEWith(shmem.Options{HeapBytes: 8 << 20}, team, body)
}

func (t *tester) onEachPEWith(options shmem.Options, team *colltest.Team, body func(*tester, *shmem.PE, *hip.Stream)) {
	t.needHostAtomics()
	pes := must(shmem.InitAll(t.ctx, team.Comms, options))
	together(len(pes), func(rank int) {
		defer func() { _ = pes[rank].Close() }()
		body(t, pes[rank], team.Streams[rank])
		check(pes[rank].BarrierAll(t.ctx))
	})
}

func contents[T collectives.Element](a shmem.Array[T]) (values []T) {
	check(a.Buffer().Access(func(host []T) { values = slices.Clone(host) }))
	return values
}

// symmetric is an array whose element i on this PE is value(i).
func symmetric[T collectives.Element](pe *shmem.PE, n int, value func(i int) T) shmem.Array[T] {
	a := must(shmem.Alloc[T](pe, n))
	check(a.Buffer().Access(func(host []T) { copy(host, table(n, value)) }))
	return a
}

func shmemPutGetSignal(t *tester, pe *shmem.PE, _ *hip.Stream) {
	const n = 300_001
	c, next, previous := pe.Context(), (pe.Rank()+1)%pe.Size(), (pe.Rank()+pe.Size()-1)%pe.Size()
	of := func(rank int) []uint32 { return counting(n + rank)[rank:] }
	data, flag := must(shmem.Alloc[uint32](pe, n)), must(shmem.Alloc[uint64](pe, 1))
	check(shmem.PutSignal(t.ctx, c, data, of(pe.Rank()), shmem.Signal{Element: flag, Op: shmem.Add, Value: 5}, next))
	equal("the signal", must(shmem.WaitUntil(t.ctx, pe, flag, shmem.NotEqual, 0)), 5)
	equalSlices("what was put", contents(data), of(previous))
	check(pe.BarrierAll(t.ctx))

	check(shmem.Put(t.ctx, c, data.At(0), []uint32{1}, next))
	check(c.Fence())
	check(shmem.Put(t.ctx, c, data.At(0), of(pe.Rank())[:1], next))
	check(c.Quiet(t.ctx))
	got := make([]uint32, n)
	check(shmem.Get(t.ctx, c, got, data, next))
	equalSlices("what was got", got, of(pe.Rank()))
}

func shmemAtomics(t *tester, pe *shmem.PE, _ *hip.Stream) {
	const turns, home = 20, 2
	c, counter, own := pe.Context(), must(shmem.Alloc[int64](pe, 1)), must(shmem.Alloc[uint32](pe, pe.Size())).At(pe.Rank())
	for range turns {
		must(shmem.Atomic(t.ctx, c, shmem.Add, counter, -3, home))
	}
	for _, step := range []struct {
		op         shmem.AtomicOp
		value, old uint32
	}{{shmem.Swap, 12, 0}, {shmem.And, 6, 12}, {shmem.Or, 3, 4}, {shmem.Xor, 9, 7}, {shmem.Load, 0, 14}} {
		equal("the old value", must(shmem.Atomic(t.ctx, c, step.op, own, step.value, home)), step.old)
	}
	for _, step := range [][3]uint32{{0, 1, 14}, {14, 2, 14}, {14, 3, 2}} {
		equal("the old value", must(shmem.CompareSwap(t.ctx, c, own, step[0], step[1], home)), step[2])
	}
	check(pe.SyncAll(t.ctx))
	equal("the counter", must(shmem.Atomic(t.ctx, c, shmem.Load, counter, 0, home)), int64(-3*turns*pe.Size()))
}

func shmemBroadcastReduce(t *tester, pe *shmem.PE, _ *hip.Stream) {
	const n = 70_001
	src := symmetric(pe, n, func(i int) float32 { return float32(i + pe.Rank()) })
	dst := must(shmem.Alloc[float32](pe, n))
	check(shmem.Broadcast(t.ctx, pe.World(), dst, src, 2))
	equalSlices("the broadcast", contents(dst), table(n, func(i int) float32 { return float32(i + 2) }))
	check(shmem.Reduce(t.ctx, pe.World(), src, src, collectives.Avg))
	equalSlices("the average", contents(src), table(n, func(i int) float32 { return float32(i + 1) }))
}

// blocks gives the arrays of an all-to-all, and what dst should hold after it.
func blocks(pe *shmem.PE, team *shmem.Team, block int) (dst, src shmem.Array[byte], want []byte) {
	mark := func(from, to, i int) byte { return byte(64*from + 16*to + i%13) }
	src = symmetric(pe, pe.Size()*block, func(i int) byte { return mark(team.Rank(), i/block, i%block) })
	n := max(team.Size(), 0) * block
	return must(shmem.Alloc[byte](pe, src.Len())).Slice(0, n), src.Slice(0, n), table(n, func(i int) byte { return mark(i/block, team.Rank(), i%block) })
}

func shmemAllToAll(t *tester, pe *shmem.PE, stream *hip.Stream) {
	node := must(pe.World().SplitStrided(t.ctx, 0, 1, 2))
	for _, team := range []*shmem.Team{pe.World(), node, node} {
		if dst, src, want := blocks(pe, team, 4099); team != nil {
			check(team.AllToAll(stream, dst, src))
			check(stream.Synchronize(t.ctx))
			equalSlices("the blocks", contents(dst), want)
		}
	}
}

func shmemTeams(t *tester, pe *shmem.PE, _ *hip.Stream) {
	for range 1000 {
		odd := must(pe.World().SplitStrided(t.ctx, 1, 2, 2))
		equal("the rank in the team", odd.Rank(), []int{-1, 0, -1, 1}[pe.Rank()])
		check(odd.Destroy(t.ctx))
	}
	backward := must(pe.World().SplitStrided(t.ctx, 3, -1, 4))
	if inner := must(backward.SplitStrided(t.ctx, 1, 2, 2)); inner != nil {
		equalSlices("the team's PEs", []int{inner.Translate(0, pe.World()), inner.Translate(1, pe.World())}, []int{2, 0})
		check(inner.Sync(t.ctx))
	}
	failsWith(errOf(pe.World().SplitStrided(t.ctx, 1, 2, 3)), hw.ErrInvalid)
}

func shmemContexts(t *tester, pe *shmem.PE, stream *hip.Stream) {
	made := table(shmem.MaxContexts, func(int) *shmem.Context { return must(pe.World().NewContext()) })
	invalid, err := pe.World().NewContext()
	failsWith(err, hw.ErrExhausted)
	expect(invalid == nil, "a failed creation gave a context")
	failsWith(invalid.Quiet(t.ctx), hw.ErrInvalid)
	check(invalid.Destroy(t.ctx))
	check(made[0].Destroy(t.ctx))
	failsWith(made[0].Fence(), hw.ErrClosed)
	must(pe.World().NewContext())

	kernel, valid := must(t.load(pe.Device(), "shmem").Kernel("contexts")), must(shmem.Alloc[uint32](pe, 1))
	for range 2 {
		check(stream.Launch(kernel, hip.Cover(128, 128), pe.World().DeviceAddr(), valid.Buffer()))
	}
	check(stream.Synchronize(t.ctx))
	equal("the contexts that two kernels got", contents(valid)[0], 2*64)
}

func shmemKernel(t *tester, pe *shmem.PE, stream *hip.Stream) {
	words := must(shmem.Alloc[uint64](pe, 3))
	dst, src, want := blocks(pe, pe.World(), 8)
	kernel := must(t.load(pe.Device(), "shmem").Kernel("neighbours"))
	check(stream.Launch(kernel, hip.Cover(128, 128), pe.World().DeviceAddr(), words.Buffer(), dst.Buffer(), src.Buffer()))
	check(stream.Synchronize(t.ctx))
	equalSlices("the words", contents(words), []uint64{1, uint64(100 + (pe.Rank()+pe.Size()-1)%pe.Size()), uint64(100 + pe.Rank())})
	equalSlices("the blocks", contents(dst), want)
}

func shmemWorkgroups(t *tester, pe *shmem.PE, s *hip.Stream) {
	const n, root = 301, 1
	values := symmetric(pe, n, func(i int) int32 { return int32(i * (pe.Rank() + 1)) })
	kernel := must(t.load(pe.Device(), "shmem").Kernel("workgroups"))
	check(s.Launch(kernel, hip.Cover(64, 64), pe.World().DeviceAddr(), values.Buffer(), uint32(n), int32(root)))
	check(s.Synchronize(t.ctx))
	size := pe.Size()
	equalSlices("the sums", contents(values), table(n, func(i int) int32 { return int32(size*i*(root+1) + size*(size-1)/2) }))
}

func shmemDeviceHeap(t *tester) {
	if !t.gpu().Attributes().LargeBAR {
		skipf("the host cannot access the GPU's memory")
	}
	t.onEachPEWith(shmem.Options{HeapBytes: 1 << 20, DeviceHeap: true}, t.twoNodes(), func(t *tester, pe *shmem.PE, s *hip.Stream) {
		shmemKernel(t, pe, s)
		shmemWorkgroups(t, pe, s)
	})
}
