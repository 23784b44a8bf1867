package conformance

import (
	goruntime "runtime"
	"slices"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/internal/chip"
)

//go:generate go run ../cmd/pumice gen --bundle-only kernels/access.hip

// accessCases are rules of memory instructions on which AMD's hand-written kernels depend.
func accessCases() []Case {
	return []Case{
		{"isa/buffer-scalar-offset", reads("scalar_offset", 0x103, 0, 0)},
		{"isa/buffer-partly-inside", partlyInside},
		{"isa/buffer-offset-does-not-wrap", reads("beyond_the_top", 0, 0, 0x100, 0x101)},
		{"isa/scalar-address-low-bits", reads("scalar_low_bits", 0x101)},
		{"isa/half-register-loads", halfRegisterLoads},
		{"isa/transposing-loads", transposingLoads},
		{"isa/row-broadcasts", rowBroadcasts},
		{"isa/untorn-loads", untornLoads},
		{"isa/untorn-stores", untornStores},
	}
}

func (t *tester) accessKernel(name string) *hip.Kernel {
	return must(t.load(t.gpu(), "access").Kernel(name))
}

// reads is a case in which one work-item reports what it finds in dwords that count up from 0x100.
func reads(kernel string, want ...uint32) func(*tester) {
	return func(t *tester) {
		data := upload(t, table(64, func(i int) uint32 { return 0x100 + uint32(i) }))
		out := t.words(slices.Repeat([]uint32{0xEEEEEEEE}, len(want))...)
		check(t.stream().Launch(t.accessKernel(kernel), single(), out, data, uint32(0)))
		holds(t, out, want...)
	}
}

// A gfx1250 drops the last dword in range too, as Triton's authors found.
func partlyInside(t *tester) {
	want := []uint32{0x102, 0x103, 0, 0, 0}
	if chip.GenOf(t.agent().GPU().Target) == chip.CDNA5 {
		want[1] = 0
	}
	reads("partly_inside", want...)(t)
}

// With ECC a load writes its whole register.
func halfRegisterLoads(t *tester) {
	want := []uint32{0xFFFF0100, 0x0101FFFF, 0x0002FFFF}
	if t.agent().GPU().SRAMECC {
		want = []uint32{0x00000100, 0x01010000, 0x00020000}
	}
	reads("half_loads", want...)(t)
}

func transposingLoads(t *tester) {
	bytes := upload(t, table(256, func(i int) uint8 { return uint8(i) }))
	words := upload(t, table(256, func(i int) uint16 { return uint16(i) }))
	out := t.words(make([]uint32, 256)...)
	check(t.stream().Launch(t.accessKernel("transposed"), hip.Cover(32, 32), out, bytes, words))
	holds(t, out, table(256, func(i int) uint32 {
		lane, element := i/8, i%8
		row, column := lane/16*8+element, lane%16
		return uint32(16*row+column) * 0x10001
	})...)
}

func rowBroadcasts(t *tester) {
	out := t.words(make([]uint32, 128)...)
	check(t.stream().Launch(t.accessKernel("row_broadcasts"), hip.Cover(64, 64), out))
	holds(t, out, table(128, func(i int) uint32 {
		switch lane, group := uint32(i%64), uint32(16)<<(i/64); {
		case t.agent().GPU().Target.Major() > 9:
			return lane | 15
		case lane < group:
			return lane
		default:
			return lane/group*group - 1
		}
	})...)
}

// tornRounds is how often a kernel meets the host in each pattern. A split access shows within a few hundred.
const tornRounds = uint32(4000)

// whileHostVisits has the host go over the 8-byte words of some slots for as long as each launch runs. The launches
// have one address and many, in full waves and partial ones.
func whileHostVisits(t *tester, visit func(word *uint64), launch func(shape hip.Shape, slots *hip.Buffer[uint64], mask uint32)) {
	for _, count := range []int{1, 64} {
		for _, lanes := range []int{64, 13} {
			slots := must(hip.AllocKind[uint64](t.gpu(), hip.PinnedMemory, 2*count))
			check(slots.Access(func(words []uint64) {
				clear(words)
				launch(hip.Cover(lanes, lanes), slots, uint32(count-1))
				t.whileRunning(func() {
					for i := range 1024 {
						visit(&words[i%len(words)])
					}
				})
			}))
		}
	}
}

// whileRunning repeats an action until the stream is idle.
func (t *tester) whileRunning(action func()) {
	var finished atomic.Bool
	together(2, func(role int) {
		if role == 0 {
			defer finished.Store(true)
			check(t.stream().Synchronize(t.ctx))
			return
		}
		for !finished.Load() {
			action()
			goruntime.Gosched()
		}
	})
}

// RCCL's low-latency protocol keeps a datum and its flag in each aligned 8 bytes of a wider access.
func untornLoads(t *tester) {
	kernel, torn := t.accessKernel("count_torn"), t.words(0)
	advanceBoth := func(word *uint64) { atomic.AddUint64(word, 1<<32|1) }
	whileHostVisits(t, advanceBoth, func(shape hip.Shape, slots *hip.Buffer[uint64], mask uint32) {
		check(t.stream().Launch(kernel, shape, torn, slots, mask, tornRounds))
	})
	equal("the number of torn loads", must(torn.Download(t.ctx, t.stream()))[0], 0)
}

func untornStores(t *tester) {
	kernel := t.accessKernel("keep_storing")
	compareHalves := func(word *uint64) {
		if seen := atomic.LoadUint64(word); uint32(seen) != uint32(seen>>32) {
			failf("the host saw the torn store %#016x", seen)
		}
	}
	whileHostVisits(t, compareHalves, func(shape hip.Shape, slots *hip.Buffer[uint64], mask uint32) {
		check(t.stream().Launch(kernel, shape, slots, mask, tornRounds))
	})
}
