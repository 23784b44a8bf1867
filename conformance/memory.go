package conformance

import (
	"errors"
	goruntime "runtime"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/runtime"
)

func memoryCases() []Case {
	return []Case{
		{"memory/pools", everyPool},
		{"memory/kinds", everyKind},
		{"memory/registered-outlives-its-slice", registeredOutlivesSlice},
		{"memory/pointer-queries", pointerQueries},
		{"memory/virtual-range", virtualRange},
		{"memory/views", typedViews},
		{"memory/free-bytes", freeBytes},
		{"memory/stream-ordered-pool", streamOrderedPool},
		{"memory/close-waits-for-work", closeWaitsForWork},
		{"memory/misuse", memoryMisuse},
	}
}

func (t *tester) hostCanMapVRAM() bool {
	a := t.gpu().Attributes()
	return a.LargeBAR || a.Integrated
}

// addAt adds to the word at an address, from the first GPU.
func (t *tester) addAt(addr hw.Addr, value uint32) {
	t.launch("affine", single(), addr, uint32(1), uint32(1), value)
	check(t.stream().Synchronize(t.ctx))
}

func everyPool(t *tester) {
	for pool := runtime.DeviceCoarse; pool <= runtime.Kernarg; pool++ {
		memory, err := t.agent().Alloc(pool, 100)
		if (pool == runtime.DeviceVisible || pool == runtime.DeviceFine) && !t.hostCanMapVRAM() {
			failsWith(err, hw.ErrNotSupported)
			continue
		}
		check(err)
		check(t.agent().Write(t.ctx, memory.Addr()+96, []byte{5, 0, 0, 0}))
		t.addAt(memory.Addr()+96, 2)
		got := make([]byte, 4)
		if pool == runtime.DeviceCoarse {
			failsWith(memory.Access(func([]byte) {}), hw.ErrInvalid)
			check(t.agent().Read(t.ctx, got, memory.Addr()+96))
		} else {
			check(memory.Access(func(host []byte) { copy(got, host[96:]) }))
		}
		equalSlices(pool.String()+" memory", got, []byte{7, 0, 0, 0})
		check(memory.Close())
	}
}

func everyKind(t *tester) {
	const n = 3000
	host := make([]uint32, n+1)[1:] // not aligned to a page
	buffers := []*hip.Buffer[uint32]{must(hip.Register(t.system(), host))}
	for _, kind := range []hip.Kind{hip.PinnedMemory, hip.ManagedMemory, hip.VisibleMemory} {
		if kind != hip.VisibleMemory || t.hostCanMapVRAM() {
			buffers = append(buffers, must(hip.AllocKind[uint32](t.gpu(), kind, n)))
		}
	}
	want := table(n, func(i int) uint32 { return uint32(3*i + 1) })
	for _, buffer := range buffers {
		check(buffer.Access(func(view []uint32) { copy(view, counting(n)) }))
		check(t.stream().Do(t.affine(buffer, 3, 1)))
		check(t.stream().Synchronize(t.ctx))
		check(buffer.Access(func(view []uint32) { equalSlices("the host's view", view, want) }))
	}
	equalSlices("the registered slice", host, want)
}

func registeredOutlivesSlice(t *tester) {
	const n = 1 << 16
	out, registered := must(hip.Alloc[uint32](t.gpu(), n)), must(hip.Register(t.system(), counting(n)))
	held := t.block(t.stream(), nil)
	check(hip.Copy(t.stream(), out, registered))
	check(registered.Close())
	goruntime.GC()
	goruntime.KeepAlive(table(4*n, func(int) uint32 { return 0xdead }))
	held.open()
	holds(t, out, counting(n)...)
}

func pointerQueries(t *tester) {
	device, pinned := must(hip.Alloc[byte](t.gpu(), 100)), must(hip.AllocKind[byte](t.gpu(), hip.PinnedMemory, 100))
	found, _ := t.system().Lookup(device.Addr() + 99)
	equal("the allocation", found, hip.Allocation{Base: device.Addr(), Size: 100, Device: t.gpu(), OnDevice: true})
	found, _ = t.system().Lookup(pinned.Addr())
	equal("the allocation", found, hip.Allocation{Base: pinned.Addr(), Size: 100, Device: t.gpu()})
	check(pinned.Close())
	for _, addr := range []hw.Addr{0, device.Addr() + 100, pinned.Addr()} {
		_, ok := t.system().Lookup(addr)
		expect(!ok, "%v is found, but is not allocated", addr)
	}
}

func virtualRange(t *tester) {
	const piece = 2 << 20
	addresses := must(t.runtime().Reserve(3 * piece))
	first, second := must(t.agent().Alloc(runtime.DeviceCoarse, piece)), must(t.agent().Alloc(runtime.DeviceCoarse, piece))
	low, high := must(addresses.Map(0, first)), must(addresses.Map(piece, second))
	equal("the second mapping's address", high.Addr(), addresses.Addr()+piece)
	expect(errOf(addresses.Map(piece, first)) != nil, "two mappings share an address")
	failsWith(errOf(addresses.Map(2*piece+hw.PageSize, first)), hw.ErrInvalid)
	check(first.Close())

	got := make([]byte, 8)
	check(t.agent().Write(t.ctx, high.Addr()-4, []byte{1, 0, 0, 0, 2, 0, 0, 0}))
	t.addAt(second.Addr(), 5)
	check(t.agent().Read(t.ctx, got, high.Addr()-4))
	equalSlices("the bytes across the seam", got, []byte{1, 0, 0, 0, 7, 0, 0, 0})

	check(low.Close())
	again := must(addresses.Map(0, second))
	check(t.agent().Read(t.ctx, got[:1], again.Addr()))
	equal("the remapped byte", got[0], 7)
	check(errors.Join(addresses.Close(), again.Close(), high.Close()))
}

func typedViews(t *tester) {
	data := t.words(1, 2, 3, 4)
	check(t.stream().Do(t.affine(data.Slice(1, 3), 10, 0)))
	check(hip.Fill(t.stream(), hip.As[byte](data).Slice(13, 14), 1))
	holds(t, hip.As[uint64](data), 20<<32|1, 260<<32|30)
	for _, view := range []*hip.Buffer[uint32]{data.Slice(2, 5), data.Slice(3, 2), hip.As[uint32](hip.As[byte](data).Slice(1, 5))} {
		failsWith(hip.Fill(t.stream(), view, 0), hip.ErrInvalid)
	}
	failsWith(data.Slice(0, 4).Close(), hip.ErrInvalid)
}

// exhaust allocates all of the first GPU's memory, and returns the way to free it.
func (t *tester) exhaust() (release func()) {
	expect(t.disruptive, "a case that takes all memory must be listed in Case.Disruptive")
	var hoard []*hip.Buffer[byte]
	for size := int(must(t.gpu().FreeBytes())); size >= hw.PageSize; {
		buffer, err := hip.Alloc[byte](t.gpu(), size)
		if errors.Is(err, hip.ErrOutOfMemory) {
			size /= 2
			continue
		}
		hoard = append(hoard, must(buffer, err))
	}
	return func() {
		for _, buffer := range hoard {
			check(buffer.Close())
		}
	}
}

func freeBytes(t *tester) {
	const size = 2 << 20
	s, gpu := t.stream(), t.gpu()
	buffer := must(hip.AllocFrom[byte](gpu.Pool(), s, size))
	before := must(gpu.FreeBytes())
	expect(before+size <= gpu.Attributes().MemoryBytes, "%d bytes are free, with %d of %d allocated", before, size, gpu.Attributes().MemoryBytes)
	check(s.Free(buffer))
	equal("the pool's cache", gpu.Stats().PooledBytes, size)
	// Other processes may take memory meanwhile, so the driver's figure is read on both sides.
	t.eventually(func() bool {
		first, counted, second := must(t.agent().FreeBytes()), must(gpu.FreeBytes()), must(t.agent().FreeBytes())
		expect(first != second || counted == first+size, "%d bytes count as free, with %d free and %d cached", counted, first, size)
		return first == second
	})
	release := t.exhaust()
	equal("the pool's cache, once memory has run out,", gpu.Stats().PooledBytes, 0)
	release()
	must(hip.Alloc[byte](gpu, size))
}

func streamOrderedPool(t *tester) {
	pool, s, other := must(t.gpu().NewPool(hip.PoolConfig{})), t.stream(), t.newStream()
	out := t.words(0)
	held := t.block(s, nil)
	first := must(hip.AllocFrom[uint32](pool, s, 1000))
	check(errors.Join(hip.Fill(s, first, 5), hip.Copy(s, out, first.Slice(0, 1)), s.Free(first)))
	failsWith(hip.Fill(s, first, 0), hip.ErrClosed)

	expect(must(hip.AllocFrom[uint32](pool, other, 1000)).Addr() != first.Addr(), "another stream got memory that is still in use")
	second := must(hip.AllocFrom[uint32](pool, s, 999))
	equal("the same stream's next address", second.Addr(), first.Addr())
	check(errors.Join(hip.Fill(s, second, 6), s.Free(second)))
	held.open()
	holds(t, out, 5)
	equal("another stream's address, afterwards,", must(hip.AllocFrom[uint32](pool, other, 1000)).Addr(), first.Addr())
	check(pool.Close())
}

func closeWaitsForWork(t *tester) {
	data := t.words(1)
	module := t.load(t.gpu(), "basic")
	held := t.block(t.stream(), data)
	check(t.stream().Launch(must(module.Kernel("add")), single(), data, uint32(1)))
	before := t.gpu().Stats().DeviceBytes
	check(errors.Join(data.Close(), module.Close()))
	equal("the memory in use, while the kernel runs,", t.gpu().Stats().DeviceBytes, before)
	held.open()
	check(t.stream().Synchronize(t.ctx))
	expect(t.gpu().Stats().DeviceBytes < before, "the memory was not freed")
}

func memoryMisuse(t *tester) {
	s, closed := t.stream(), t.words(1)
	check(closed.Close())
	failsWith(closed.Close(), hip.ErrClosed)
	failsWith(s.Do(t.affine(closed, 1, 1)), hip.ErrClosed)
	failsWith(errOf(closed.Download(t.ctx, s)), hip.ErrClosed)

	other := t.newSystem()
	alien := must(hip.AllocKind[uint32](other.Devices()[0], hip.PinnedMemory, 1))
	failsWith(s.Launch(t.kernel("add"), single(), alien, uint32(1)), hip.ErrInvalid)
	failsWith(hip.Copy(s, t.words(1), alien), hip.ErrInvalid)
	check(other.Close())
	failsWith(alien.Access(func([]uint32) {}), hip.ErrClosed)
	failsWith(alien.Close(), hip.ErrClosed)

	failsWith(errOf(hip.Alloc[*int](t.gpu(), 1)), hip.ErrInvalid)
	failsWith(errOf(hip.Alloc[byte](t.gpu(), -1)), hip.ErrInvalid)
	failsWith(t.words(1, 2).Write(t.ctx, s, []uint32{1}), hip.ErrInvalid)
	check(s.Synchronize(t.ctx))
}
