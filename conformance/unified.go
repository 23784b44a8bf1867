package conformance

import (
	"errors"
	goruntime "runtime"
	"sync/atomic"
	"unsafe"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

//go:generate go run ../cmd/pumice gen --bundle-only kernels/unified.hip

func unifiedCases() []Case {
	return []Case{
		{"unified/managed-heap", managedHeap},
		{"unified/one-address", oneAddress},
		{"unified/advice", managedAdvice},
		{"unified/prefetch-in-order", prefetchInOrder},
		{"unified/managed-variables", managedVariables},
		{"unified/registered-against-the-host", func(t *tester) { againstTheHost(t, must(hip.Register(t.system(), make([]uint32, 200)))) }},
		{"unified/managed-against-the-host", func(t *tester) { againstTheHost(t, managed[uint32](t, 200)) }},
		{"unified/turns-with-the-host", turnsWithTheHost},
		{"unified/device-new", deviceNew},
		{"unified/device-malloc-runs-out", deviceMallocRunsOut},
	}
}

func managed[T any](t *tester, n int) *hip.Buffer[T] {
	return must(hip.AllocKind[T](t.gpu(), hip.ManagedMemory, n))
}

func (t *tester) needMigration() {
	if !t.gpu().Attributes().ManagedMemory {
		skipf("the driver has no shared virtual memory")
	}
}

func (t *tester) finish(module *hip.Module, kernel string, shape hip.Shape, args ...any) {
	check(t.stream().Launch(must(module.Kernel(kernel)), shape, args...))
	check(t.stream().Synchronize(t.ctx))
}

func addressOf[T any](p *T) hw.Addr { return hw.Addr(uintptr(unsafe.Pointer(p))) }

func managedHeap(t *tester) {
	client, gpu := t.client()
	buffer, err := client.Alloc(hw.AllocConfig{GPU: gpu.ID, Heap: hw.Managed, Size: hw.PageSize + 1})
	if !gpu.SVM {
		failsWith(err, hw.ErrNotSupported)
		return
	}
	check(err)
	equal("the GPU's address", buffer.Addr, addressOf(&buffer.Host[0]))
	equalSlices("the first contents", buffer.Host, make([]byte, 2*hw.PageSize))
	check(errors.Join(client.Map(buffer.Handle, gpu.ID), client.Advise(buffer.Addr+1, 1, hw.SetAccessedBy, hw.Location(gpu.ID))))
	equalSlices("the GPUs that reach the first page in place", must(client.Placement(buffer.Addr, hw.PageSize)).AccessedBy, []hw.GPUID{gpu.ID})
	equal("the number of those for both pages", len(must(client.Placement(buffer.Addr, buffer.Size)).AccessedBy), 0)

	failsWith(client.Advise(buffer.Addr, buffer.Size+1, hw.SetReadMostly, hw.OnHost), hw.ErrInvalid)
	failsWith(client.Advise(buffer.Addr, 1, 0, hw.OnHost), hw.ErrInvalid)
	failsWith(client.Advise(buffer.Addr, 1, hw.SetAccessedBy, hw.OnHost), hw.ErrInvalid)
	failsWith(client.Prefetch(buffer.Addr, 1, hw.Nowhere), hw.ErrInvalid)
	failsWith(errOf(client.Export(buffer.Handle)), hw.ErrInvalid)
	failsWith(errOf(client.Alloc(hw.AllocConfig{GPU: gpu.ID, Heap: hw.Managed})), hw.ErrInvalid)
	failsWith(errOf(client.Alloc(hw.AllocConfig{GPU: gpu.ID, Heap: hw.Managed, Size: 1 << 60})), hw.ErrOutOfMemory)

	failsWith(client.Free(buffer.Handle), hw.ErrBusy)
	check(errors.Join(client.Unmap(buffer.Handle, gpu.ID), client.Free(buffer.Handle)))
	failsWith(client.Free(buffer.Handle), hw.ErrInvalid)
	failsWith(errOf(client.Placement(buffer.Addr, 1)), hw.ErrInvalid)
}

type node struct {
	next  hw.Addr
	value uint64
}

// link makes a list by the host's own addresses, in an order that jumps about, and gives its head and sum.
func link(nodes []node) (head hw.Addr, sum uint64) {
	const prime = 7919
	for i := range nodes {
		n := &nodes[i*prime%len(nodes)]
		*n, head, sum = node{head, uint64(i)}, addressOf(n), sum+uint64(i)
	}
	return head, sum
}

func oneAddress(t *tester) {
	t.needMigration()
	nodes, sum := managed[node](t, 1000), managed[uint64](t, 1)
	var head hw.Addr
	var want uint64
	check(nodes.Access(func(host []node) { head, want = link(host) }))
	t.finish(t.load(t.gpu(), "unified"), "walk", single(), head, sum)
	check(sum.Access(func(host []uint64) { equal("the list's sum", host[0], want) }))
	check(nodes.Access(func(host []node) { equal("the last node", host[0], node{value: 1}) }))
	if t.gpu().Attributes().XNACK {
		plainMemory(t)
	}
}

// plainMemory takes its pages from another context, so that the GPU has no mapping of them.
func plainMemory(t *tester) {
	module, sum := t.load(t.gpu(), "unified"), upload(t, []uint64{0})
	client, gpu := t.client()
	pages := must(client.Alloc(hw.AllocConfig{GPU: gpu.ID, Heap: hw.Managed, Size: 1 << 16})).Host
	nodes := unsafe.Slice((*node)(unsafe.Pointer(&pages[0])), len(pages)/int(unsafe.Sizeof(node{})))
	head, want := link(nodes)
	t.finish(module, "walk", single(), head, sum)
	holds(t, sum, want)
	equal("the last node", nodes[0], node{value: 1})
}

func managedAdvice(t *tester) {
	t.needMigration()
	data := managed[byte](t, 3*hw.PageSize)
	low, high, last := data.Slice(0, 2*hw.PageSize), data.Slice(hw.PageSize, 3*hw.PageSize), data.Slice(2*hw.PageSize, 2*hw.PageSize+1)
	check(errors.Join(low.Advise(hip.SetReadMostly, nil), high.Advise(hip.SetPreferredLocation, t.lastGPU()), last.Advise(hip.SetCoarseGrain, nil)))
	check(low.Advise(hip.SetAccessedBy, t.gpu()))

	all, first, second := must(data.Placement()), must(low.Placement()), must(high.Placement())
	expect(!all.ReadMostly && !all.CoarseGrain && all.Preferred == hip.Location{} && all.AccessedBy == nil, "all pages have %+v", all)
	expect(first.ReadMostly && first.Preferred == hip.Location{}, "the low pages have %+v", first)
	equalSlices("the devices that reach them in place", first.AccessedBy, []*hip.Device{t.gpu()})
	expect(!second.ReadMostly && second.Preferred == hip.Location{Device: t.lastGPU()}, "the high pages have %+v", second)
	expect(must(last.Placement()).CoarseGrain, "the last page is not coarse-grained")

	check(errors.Join(data.Advise(hip.UnsetReadMostly, nil), data.Advise(hip.UnsetAccessedBy, t.gpu()), low.Advise(hip.SetPreferredLocation, nil)))
	first = must(low.Placement())
	expect(!first.ReadMostly && first.AccessedBy == nil && first.Preferred == hip.Location{Host: true}, "the low pages now have %+v", first)

	check(data.Close())
	failsWith(low.Advise(hip.SetReadMostly, nil), hip.ErrClosed)
	failsWith(t.words(1).Advise(hip.SetReadMostly, nil), hip.ErrInvalid)
	equal("a new buffer's preferred location", must(managed[byte](t, 3*hw.PageSize).Slice(0, 1).Placement()).Preferred, hip.Location{})
}

func prefetchInOrder(t *tester) {
	t.needMigration()
	const n = 3000
	data, s := managed[uint32](t, n), t.stream()
	check(data.Access(func(host []uint32) { copy(host, counting(n)) }))
	held := t.block(s, nil)
	check(errors.Join(s.Prefetch(data, t.gpu()), s.Do(t.affine(data, 3, 1))))
	t.pause()
	equal("the last prefetch, while the stream is held,", must(data.Placement()).LastPrefetch, hip.Location{})
	held.open()
	check(s.Synchronize(t.ctx))
	equal("the last prefetch", must(data.Placement()).LastPrefetch, hip.Location{Device: t.gpu()})

	check(errors.Join(s.Prefetch(data, nil), s.Synchronize(t.ctx)))
	equal("the last prefetch", must(data.Placement()).LastPrefetch, hip.Location{Host: true})
	check(data.Access(func(host []uint32) {
		equalSlices("the host's view", host, table(n, func(i int) uint32 { return uint32(3*i + 1) }))
	}))
	failsWith(s.Prefetch(t.words(1), nil), hip.ErrInvalid)
	check(errors.Join(s.Prefetch(data, t.gpu()), data.Close(), s.Synchronize(t.ctx)))
}

func managedVariables(t *tester) {
	t.needHostAtomics()
	module := t.load(t.gpu(), "unified")
	total, values := must(hip.Global[uint32](module, "total")), must(hip.Global[uint32](module, "table"))
	check(values.Access(func(host []uint32) {
		equalSlices("the first values", host[:4], []uint32{1, 2, 3, 0})
		host[99] = 100
	}))
	t.finish(module, "tabulate", hip.Cover(100, 50))
	check(total.Access(func(host []uint32) { equalSlices("the total", host, []uint32{5 + 2*106}) }))
	holds(t, values.Slice(98, 100), 0, 200)
	check(module.Close())
	failsWith(total.Access(func([]uint32) {}), hip.ErrClosed)
}

// againstTheHost has the host count in the same word as a kernel, and in the bytes between the kernel's.
func againstTheHost(t *tester, words *hip.Buffer[uint32]) {
	t.needHostAtomics()
	const items, times = 256, 100
	module := t.load(t.gpu(), "unified")
	check(words.Access(func(host []uint32) {
		bytes, steps := unsafe.Slice((*byte)(unsafe.Pointer(&host[2])), 2*items), uint32(0)
		var ended atomic.Bool
		together(2, func(side int) {
			if side == 0 {
				defer ended.Store(true)
				t.finish(module, "count", hip.Cover(items, 64), words, uint32(times))
				return
			}
			for ; !ended.Load() || steps%items != 0; steps++ {
				atomic.AddUint32(&host[0], 1)
				if bytes[steps%items*2+1]++; steps%items == 0 {
					goruntime.Gosched()
				}
			}
		})
		equal("the count", host[0], steps+items*times)
		equalSlices("the bytes", bytes, table(2*items, func(i int) byte { return [2]byte{times, byte(steps / items)}[i%2] }))
	}))
}

// turnsWithTheHost passes a message in Go's heap to and fro. The program has no data race, so the race detector must report none.
func turnsWithTheHost(t *tester) {
	const turns = 20
	type message struct {
		turn, word uint32
		half       uint16
		byte       uint8
		_          [5]byte
		wide       [4]uint32
	}
	module, buffer := t.load(t.gpu(), "unified"), must(hip.Register(t.system(), make([]message, 1)))
	check(buffer.Access(func(host []message) {
		m := &host[0]
		var ended atomic.Bool
		together(2, func(side int) {
			if side == 0 {
				defer ended.Store(true)
				t.finish(module, "answer", hip.Cover(1, 1), buffer, uint32(turns))
				return
			}
			for turn := uint32(0); turn < turns; turn += 2 {
				for atomic.LoadUint32(&m.turn) != turn && !ended.Load() {
					goruntime.Gosched()
				}
				m.word++
				m.half++
				m.byte++
				m.wide[3]++
				atomic.StoreUint32(&m.turn, turn+1)
			}
		})
		equal("the message", *m, message{turn: turns, word: turns, half: turns, byte: turns, wide: [4]uint32{turns / 2, turns / 2, turns / 2, turns}})
	}))
}

func deviceNew(t *tester) {
	t.needHostAtomics()
	const n = 96
	module, arrays := t.load(t.gpu(), "unified"), must(hip.Alloc[uint64](t.gpu(), n))
	var used uint64
	for round := range 2 {
		t.finish(module, "make_arrays", hip.Cover(n, 32), arrays)
		t.finish(module, "sum_arrays", hip.Cover(n, 32), arrays)
		holds(t, arrays, table(n, func(item int) uint64 {
			length := 1 + item
			if item%8 == 0 {
				length = 2000 + item
			}
			return uint64(length*item + length*(length-1)/2)
		})...)
		if round == 0 {
			used = t.gpu().Stats().DeviceBytes
		}
	}
	equal("the memory in use after a second round", t.gpu().Stats().DeviceBytes, used)
}

func deviceMallocRunsOut(t *tester) {
	t.needHostAtomics()
	module, address := t.load(t.gpu(), "unified"), upload(t, []uint64{1})
	t.finish(module, "try_malloc", single(), uint64(1<<50), address)
	holds(t, address, 0)
	t.finish(module, "try_malloc", single(), uint64(100), address)
	got := must(address.Download(t.ctx, t.stream()))[0]
	expect(got != 0 && got%16 == 0, "malloc gave %#x", got)
}
