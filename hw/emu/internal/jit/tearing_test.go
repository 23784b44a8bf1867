package jit

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Programs for gfx90a that move v[4:7], or a part, at the address in s[0:1] and v0. The bytes are llvm-mc's.
var (
	wideLoads = map[int][]byte{
		2: {0x00, 0x80, 0x54, 0xdc, 0x00, 0x00, 0x00, 0x04, 0x00, 0x00, 0x81, 0xbf},
		3: {0x00, 0x80, 0x58, 0xdc, 0x00, 0x00, 0x00, 0x04, 0x00, 0x00, 0x81, 0xbf},
		4: {0x00, 0x80, 0x5c, 0xdc, 0x00, 0x00, 0x00, 0x04, 0x00, 0x00, 0x81, 0xbf},
	}
	wideStores = map[int][]byte{
		2: {0x00, 0x80, 0x74, 0xdc, 0x00, 0x04, 0x00, 0x00, 0x00, 0x00, 0x81, 0xbf},
		3: {0x00, 0x80, 0x78, 0xdc, 0x00, 0x04, 0x00, 0x00, 0x00, 0x00, 0x81, 0xbf},
		4: {0x00, 0x80, 0x7c, 0xdc, 0x00, 0x04, 0x00, 0x00, 0x00, 0x00, 0x81, 0xbf},
	}
)

// An exchange has one thread store a rising count in every dword, while another loads them.
type exchange struct {
	dwords, stride int
	exec           uint64
}

func TestWideAccessesDoNotTear(t *testing.T) {
	test := func(t *testing.T, newEngine func() wave.Engine) {
		for dwords := 2; dwords <= 4; dwords++ {
			for _, stride := range []int{0, 4, 4 * dwords, 32} {
				for _, exec := range []uint64{math.MaxUint64, 0x1fff} {
					x := exchange{dwords, stride, exec}
					assert.Empty(t, x.run(t, newEngine), "%+v", x)
				}
			}
		}
	}
	t.Run("interp", func(t *testing.T) { test(t, interp.NewEngine) })
	hosts(t, func(t *testing.T, host Host) {
		test(t, func() wave.Engine { return NewCompiler(host, Options{}).NewThread() })
	})
}

// sharedAddr is where both threads have the same memory.
const sharedAddr = 0x9_0000_0000

func (x exchange) machine(t *testing.T, code, shared []byte, stride int) *wavetest.Machine {
	m := wavetest.New(isa.Lookup("gfx90a"), 64, code)
	assert.NoError(t, m.Env.Space.Map(&mem.Mapping{Start: sharedAddr, Size: uint64(len(shared)), Access: mem.Read | mem.Write, Data: shared}))
	m.SetPair(0, sharedAddr)
	m.SetPair(isa.EXEC, x.exec)
	for lane := range m.Row(0) {
		m.Row(0)[lane] = uint32(lane * stride)
	}
	return m
}

// run goes on until the reader has seen many changes. On a busy host the threads may hardly meet, so it has a limit.
func (x exchange) run(t *testing.T, newEngine func() wave.Engine) (problem string) {
	shared := guarded[byte](t, 4096)
	var finished atomic.Bool
	var writing sync.WaitGroup
	defer writing.Wait()
	defer finished.Store(true)
	writerStride := x.stride
	if x.stride == 4 { // lanes that overlap would tear each other's stores
		writerStride = 0
	}
	writer, storing := x.machine(t, marked(wideStores[x.dwords]), shared, writerStride), newEngine()
	writing.Go(func() {
		for count := uint32(1); !finished.Load(); count++ {
			for i := range x.dwords * 64 {
				writer.VGPR[4*64+i] = count
			}
			writer.PC = wavetest.CodeAddr
			storing.Bind(writer.Env)
			storing.Run(writer.Wave)
		}
	})

	reader, loading := x.machine(t, keepingResults(marked(wideLoads[x.dwords])), shared, x.stride), newEngine()
	for changes, round, last := 0, 0, uint32(0); changes < 1000 && round < 20_000; round++ {
		reader.PC = wavetest.CodeAddr
		loading.Bind(reader.Env)
		if loading.Run(reader.Wave) != wave.AtBarrier {
			return "the load did not run"
		}
		first := reader.Row(4)
		switch {
		case first[0] != reader.Row(5)[0], x.dwords == 4 && first[0] != reader.Row(7)[0]:
			return "an element is torn"
		case x.dwords == 4 && x.stride == 16 && first[3] > first[0]:
			return "the last of four lanes is newer than the first"
		case first[0] != last:
			changes, last = changes+1, first[0]
		}
	}
	return ""
}

// marked makes an access non-temporal where the host needs that to keep it whole.
func marked(code []byte) []byte {
	const slc = 2
	code = slices.Clone(code)
	if !mem.Moves16BytesWhole() {
		code[2] |= slc
	}
	return code
}

// keepingResults stops a load's program at a barrier, after which the registers would be used.
func keepingResults(load []byte) []byte {
	barrier := []byte{0x00, 0x00, 0x8a, 0xbf}
	return append(append(load[:8:8], barrier...), wideStores[4]...)
}
