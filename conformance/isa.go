package conformance

import (
	"encoding/binary"
	"slices"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/runtime"
)

//go:generate go run ../cmd/pumice gen --bundle-only --cflag -fno-offload-uniform-block kernels/isa.hip

// isaCases begin with faults that other emulators have shipped. Each runs on every target, in that target's spelling.
func isaCases() []Case {
	return []Case{
		{"isa/lds-pairs", writes("lds_pairs", single(), 0x22222222, 0x11111111, 0x44444444, 0x33333333, 6, 5, 6, 5)},
		{"isa/buffer-bounds", bufferBounds},
		{"isa/scratch-and-s102", writes("scratch_and_s102", single(), 0x600DF00D)},
		{"isa/packed-ids", writes("packed_ids", hip.Shape{Grid: hip.Dim{X: 1}, Block: hip.Dim{X: 4, Y: 3, Z: 2}},
			table(24, func(i int) uint32 { return uint32(i%4 + i/4%3<<10 + i/12<<20) })...)},
		{"isa/integer-clamp", writes("integer_clamp", single(), 0, 0xFFFFFFFF, 0, 0x7FFFFFFF, 0x80000000, 0xFFFF0002, 0x80007FFF)},
		{"isa/partial-write", writes("partial_write", single(), 0x3412BBBB)},
		{"isa/signs-and-carries", signsAndCarries},
		{"isa/fused-and-denormal", fusedAndDenormal},
		{"isa/lanes", writes("lanes", hip.Cover(64, 64), table(64, func(lane int) uint32 { return uint32(lane | lane%2<<8) })...)},
		{"barrier/late-wave", writes("late_wave", hip.Cover(256, 256), 0x600DF00D)},
		{"dispatch/hidden-arguments", hiddenArguments},
	}
}

func (t *tester) launchISA(name string, shape hip.Shape, args ...any) {
	check(t.stream().Launch(must(t.load(t.gpu(), "isa").Kernel(name)), shape, args...))
}

// writes is a case in which a kernel fills its one buffer.
func writes(kernel string, shape hip.Shape, want ...uint32) func(*tester) {
	return func(t *tester) {
		out := t.words(slices.Repeat([]uint32{0xEEEEEEEE}, len(want))...)
		t.launchISA(kernel, shape, out)
		holds(t, out, want...)
	}
}

func bufferBounds(t *tester) {
	const old = 0xABABABAB
	data, out := t.words(slices.Repeat([]uint32{old}, 8)...), upload(t, counting(8))
	t.launchISA("buffer_bounds", hip.Cover(8, 8), data, out)
	holds(t, out, old, old, old, old, 0, 0, 0, 0)
	holds(t, data, 0, 1, 2, 3, old, old, old, old)
}

func signsAndCarries(t *tester) {
	out := upload(t, slices.Repeat([]int32{-5}, 13))
	t.launchISA("integers", single(), upload(t, []int32{-2, 3, 1}), out)
	holds(t, out, 1, -1, -1, -1, -1, 1, -1, -1, -1, -1, 1, 1, -5)
}

func fusedAndDenormal(t *tester) {
	data := upload(t, []float32{1 + 0x1p-12, -1 - 0x1p-11, 0x1p-140})
	t.launchISA("floats", single(), data)
	holds(t, data, 0x1p-24, 0x1p-141, 0x1p-141)
}

// The grid is not made of whole blocks.
func hiddenArguments(t *tester) {
	out := t.words(make([]uint32, 11)...)
	check(must(t.queue().Dispatch(t.ctx, &runtime.Dispatch{
		Kernel: must(t.load(t.gpu(), "isa").Kernel("hidden_arguments")).Kernel, Grid: [3]uint32{19, 14, 9}, Block: [3]uint32{8, 4, 2},
		Args: binary.LittleEndian.AppendUint64(nil, uint64(out.Addr())), LDSBytes: 48,
	})).Wait(t.ctx))
	holds(t, out, 2, 3, 4, 8, 4, 2, 3, 2, 1, 3, 48)
}
