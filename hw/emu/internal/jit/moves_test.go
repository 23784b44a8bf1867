package jit

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

const linePitch = 300

var (
	movedElements = []lir.Element{
		{Bytes: 1}, {Bytes: 1, Signed: true}, {Bytes: 2}, {Bytes: 2, Signed: true}, {Bytes: 4}, {Bytes: 8}, {Bytes: 12}, {Bytes: 16},
	}
	movedStrides = []int{0, 1, 2, 3, 4, 5, 6, 8, 12, 16, 20, 32, -1, -2, -4, -8, -12, -16}
)

// TestMovesTouchOnlyTheirLanes holds every pattern of addresses against plain loops. The lanes' memory lies
// at either end of what can be touched, so a move that reads a byte too many ends the test.
func TestMovesTouchOnlyTheirLanes(t *testing.T) {
	hosts(t, func(t *testing.T, host Host) {
		for _, lanes := range []int{32, 64} {
			r := moveRig{t: t, out: host.newEmitter(), lanes: lanes, random: rand.New(rand.NewPCG(*seedFlag, 0)), memory: guarded[byte](t, 4096)}
			r.VGPR, r.thread.frame = make([]uint32, 5*lanes), abi.NewFrame()
			for _, element := range movedElements {
				for _, isStore := range []bool{false, true} {
					r.tryPatterns(lir.Move{Element: element, Merge: true}, isStore)
					r.tryPatterns(lir.Move{Element: element, Shared: true}, isStore)
					for _, stride := range movedStrides[:slices.Index(movedStrides, -1)] {
						for width := 8; width <= lanes; width *= 2 {
							lines := lir.Lines{Width: width, Stride: int32(stride), Pitch: lir.Int(linePitch)}
							for _, shared := range []bool{false, true} {
								r.build(lir.Move{Element: element, Lines: lines, Shared: shared}, isStore)
								r.try(math.MaxUint64, stride, width)
							}
						}
					}
				}
			}
		}
	})
}

// A moveRig runs one move. Addresses are in the first row, and data in the others.
type moveRig struct {
	wave.Wave
	t      *testing.T
	out    lir.Emitter
	lanes  int
	random *rand.Rand
	memory []byte
	thread Thread

	move    lir.Move
	isStore bool
}

func (r *moveRig) build(move lir.Move, isStore bool) {
	move.Data = lir.Row{Base: lir.Rows, Offset: int32(4 * r.lanes)}
	r.move, r.isStore = move, isStore
	r.out.Reset(lir.WaveShape{Lanes: r.lanes, ExecOffset: int32(unsafe.Offsetof(r.SGPR)) + 4*int32(isa.EXEC)})
	anchor := lir.Frame.Field(lir.RangeOffset(0)+lir.AnchorField, 8)
	if addresses := (lir.Row{Base: lir.Rows}); move.Lines.Width > 0 {
		anchor = addresses.Lane(lir.Int(0))
	} else {
		r.out.FindRange(0, lir.Addresses{Low: addresses})
	}
	r.out.Assign(lir.Host.Expr().Set(anchor.Add(lir.Int(uintptr(unsafe.Pointer(&r.memory[0]))))))
	if isStore {
		r.out.Store(move)
	} else {
		r.out.Load(move)
	}
	r.out.Exit(lir.Int(0))
	r.thread.last = new(unit)
	code, err := r.out.Finish()
	require.NoError(r.t, err)
	require.NoError(r.t, r.thread.last.install(code))
}

func (r *moveRig) tryPatterns(move lir.Move, isStore bool) {
	r.build(move, isStore)
	for _, stride := range movedStrides {
		for _, period := range []int{r.lanes, 16, 8, 1} {
			some := r.random.IntN(r.lanes)
			for _, exec := range []uint64{math.MaxUint64, 2<<some - 1, math.MaxUint64 << some, 1 << some, r.random.Uint64() | 6, 0xffff0000_ffff00ff} {
				r.try(exec, stride, period)
			}
		}
	}
}

// try gives each run of so many lanes a place of its own, and a stride within it.
func (r *moveRig) try(exec uint64, stride, period int) {
	exec &= 1<<r.lanes - 1
	size, offsets := int(r.move.Element.Bytes), make([]int, r.lanes)
	lowest, highest, start := math.MaxInt, math.MinInt, 0
	for lane := range offsets {
		if lane%period == 0 {
			start = r.random.IntN(1000)
			if r.move.Lines.Width > 0 {
				start = lane / period * linePitch
			}
		}
		offsets[lane] = start + lane%period*stride
		if exec>>lane&1 != 0 {
			lowest, highest = min(lowest, offsets[lane]), max(highest, offsets[lane])
		}
	}
	for _, shift := range []int{-lowest, len(r.memory) - size - highest} {
		for i := range r.VGPR {
			r.VGPR[i] = r.random.Uint32()
			if i < r.lanes && exec>>i&1 != 0 {
				r.VGPR[i] = uint32(offsets[i] + shift)
			}
		}
		for i := lowest + shift; i < highest+shift+size; i++ {
			r.memory[i] += byte(i*i>>3 | 1)
		}
		r.SetPair(isa.EXEC, exec)
		rows, memory := r.expected(exec)
		r.thread.call(&r.Wave, r.thread.last.text)
		for i := r.lanes; i < len(rows) && !r.isStore && !r.move.Merge; i++ {
			if exec>>(i%r.lanes)&1 == 0 {
				rows[i] = r.VGPR[i]
			}
		}
		found := &r.thread.frame.Ranges[0]
		if !slices.Equal(rows, r.VGPR) || string(memory) != string(r.memory) ||
			r.move.Lines.Width == 0 && (found.Span != uint64(highest-lowest) || found.Lowest != uint64(lowest+shift)) {
			r.t.Fatalf("%+v, store %v: wrong with EXEC %#x, stride %d and period %d", r.move, r.isStore, exec, stride, period)
		}
	}
}

func (r *moveRig) expected(exec uint64) (rows []uint32, memory []byte) {
	rows, memory = slices.Clone(r.VGPR), slices.Clone(r.memory)
	for ; exec != 0; exec &= exec - 1 {
		lane := bits.TrailingZeros64(exec)
		for i := range int(r.move.Element.Bytes) {
			place, dword, shift := &memory[int(rows[lane])+i], &rows[(1+i/4)*r.lanes+lane], i%4*8
			switch kept := *dword & (1<<shift - 1); {
			case r.isStore:
				*place = byte(*dword >> shift)
			case r.move.Element.Signed:
				*dword = kept | uint32(int8(*place))<<shift
			default:
				*dword = kept | uint32(*place)<<shift
			}
		}
	}
	return rows, memory
}
