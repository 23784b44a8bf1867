package compute

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

const (
	benchItems  = 192 // three waves
	missing     = wavetest.MemoryAddr + hw.PageSize
	saveArea    = wavetest.ScratchAddr
	handlerAddr = wavetest.CodeAddr + 1<<20
)

// A bench is one workgroup of a few lines of assembly. It starts with the address of a page in s[0:1], after which one is missing.
type bench struct {
	t      *testing.T
	pool   *Pool
	gpu    *GPU
	launch Launch
	page   []byte
	saved  []byte // the context-save area
	traps  trap.Settings
	raised []kfd.Exceptions
}

func eachBench(t *testing.T, source string, test func(*bench)) {
	t.Helper()
	info := wavetest.SmallGPU()
	code := slices.Concat(wavetest.Assemble(t, isa.Lookup(info.Target.String()), 64, source+"\ns_endpgm"), make([]byte, isa.MaxInstSize))
	for _, engine := range Engines() {
		for seed := range uint64(4) {
			t.Run(string(engine), func(t *testing.T) {
				pool, err := NewPool(Config{Engine: engine, Threads: 1, Seed: seed})
				require.NoError(t, err)
				defer pool.Close()
				b := &bench{t: t, pool: pool, page: make([]byte, hw.PageSize), launch: Launch{
					Space: mem.NewSpace(), Descriptor: wavetest.Descriptor(), Entry: wavetest.CodeAddr, Kernargs: wavetest.MemoryAddr,
					Grid: [3]uint32{benchItems, 1, 1}, Block: [3]uint16{benchItems, 1, 1},
				}}
				b.gpu, err = pool.NewGPU(info)
				require.NoError(t, err)
				area := cwsr.For(info)
				b.saved = make([]byte, area.Total())
				require.NoError(t, area.WriteHeaders(b.saved, 0, 0))
				b.place(wavetest.CodeAddr, code)
				b.place(wavetest.MemoryAddr, b.page)
				b.place(saveArea, b.saved)
				b.launch.Context = b.gpu.NewContext(b.launch.Space, saveArea, area, &b.traps)
				test(b)
			})
		}
	}
}

func (b *bench) place(addr hw.Addr, data []byte) {
	require.NoError(b.t, b.launch.Space.Map(&mem.Mapping{Start: addr, Size: uint64(len(data)), Access: mem.Read | mem.Write | mem.Execute, Data: data}))
}

func (b *bench) start() *Dispatch {
	d, fault := b.gpu.Launch(b.launch)
	require.Nil(b.t, fault)
	return d
}

// settle runs until the dispatch has ended, or is proved to be stuck.
func (b *bench) settle(d *Dispatch) {
	for rounds := 0; !d.Done() && !b.pool.Stalled(); rounds++ {
		require.Less(b.t, rounds, 2000)
		b.pool.Round(b.t.Context())
	}
}

func (b *bench) expectEnd(d *Dispatch, want func(item int) int) {
	b.settle(d)
	require.True(b.t, d.Done())
	require.Nil(b.t, d.Fault())
	for item := range benchItems {
		require.EqualValues(b.t, want(item), binary.LittleEndian.Uint32(b.page[4*item:]), "work-item %d", item)
	}
}

// haltingHandler steps over an s_trap, raises an exception with the trap's number in it, and halts the wave.
const haltingHandler = `s_bfe_u32 ttmp2, ttmp1, 0x80010
	s_cbranch_scc0 1f
	s_add_u32 ttmp0, ttmp0, 4
1:	s_mov_b32 ttmp3, m0
	s_lshl_b32 m0, ttmp2, 10
	s_sendmsg sendmsg(MSG_INTERRUPT)
	s_mov_b32 m0, ttmp3
	s_bitset1_b32 ttmp12, 13
	s_setreg_b32 hwreg(HW_REG_STATUS), ttmp12
	s_rfe_b64 ttmp[0:1]`

// The bits of gfx90a's registers.
const (
	halt, stepping, watching = 1 << 13, 1 << 11, 1 << 19
	memoryCause, watchOne    = 1<<8 | 1<<28, 1 << 12
)

func (b *bench) setHandler(source string) {
	code := wavetest.Assemble(b.t, isa.Lookup(b.gpu.info.Target.String()), 64, source)
	b.place(handlerAddr, slices.Concat(code, make([]byte, isa.MaxInstSize)))
	b.traps.Handler = handlerAddr
}

func (b *bench) attach() *trap.Debugger {
	b.setHandler(haltingHandler)
	b.traps.Debugger = &trap.Debugger{Raise: func(_ kfd.QueueID, e kfd.Exceptions, _ *hw.Fault) { b.raised = append(b.raised, e) }}
	return b.traps.Debugger
}

func (b *bench) savedWaves() []cwsr.Wave {
	groups, err := cwsr.For(&b.gpu.info).Read(b.saved, b.gpu.info.Target)
	require.NoError(b.t, err)
	require.Len(b.t, groups, 1)
	return slices.SortedFunc(slices.Values(groups[0].Waves), func(x, y cwsr.Wave) int { return x.State().Index - y.State().Index })
}

// inspect lets the waves run until they stop, and then lets a debugger change each.
func (b *bench) inspect(d *Dispatch, change func(index int, state *cwsr.State, traps *cwsr.TrapState)) {
	b.settle(d)
	require.False(b.t, d.Done())
	b.launch.Context.Update(true, 0, nil)
	for _, w := range b.savedWaves() {
		state, traps := w.State(), w.TrapState()
		state.Mode &^= traps.Enabled
		change(state.Index, &state, &traps)
		w.SetState(state)
		w.SetTrapState(traps)
	}
	b.launch.Context.Update(false, 0, nil)
}

func resume(_ int, _ *cwsr.State, traps *cwsr.TrapState) {
	traps.Status, traps.Causes, traps.Enabled = 0, 0, 0
}

func TestAWaveTriesAgainAfterAPageFault(t *testing.T) {
	// The work before the load must outlast the wait, and what it overwrites after must not have happened.
	const before, after = "v_lshlrev_b32 v1, 2, v0\nv_mul_u32_u24 v2, v0, v0\ns_mov_b32 s5, 7\ns_add_u32 s6, s0, 4096\ns_mov_b32 s7, s1\n",
		"\nv_add_u32 v2, s5, v2\ns_mov_b32 s5, 0\ns_waitcnt 0\nv_add3_u32 v2, v2, v3, v0\nv_mov_b32 v0, 0\nglobal_store_dword v1, v2, s[0:1]"
	for _, load := range []string{"s_load_dword s4, s[6:7], 0\ns_waitcnt 0\nv_mov_b32 v3, s4", "global_load_dword v3, v1, s[6:7]"} {
		eachBench(t, before+load+after, func(b *bench) {
			b.attach()
			d := b.start()
			b.inspect(d, func(index int, state *cwsr.State, traps *cwsr.TrapState) {
				assert.EqualValues(b.t, memoryCause, traps.Causes)
				resume(index, state, traps)
			})
			b.place(missing, slices.Repeat([]byte{100, 0, 0, 0}, hw.PageSize/4))
			b.expectEnd(d, func(item int) int { return item*item + 7 + 100 + item })
		})
	}
}

// In this kernel the first wave traps, and the others wait for it at a barrier.
const trapsFirst = `v_lshlrev_b32 v1, 2, v0
	v_readfirstlane_b32 s4, v0
	s_cmp_lg_u32 s4, 0
	s_cbranch_scc1 1f
	s_trap 5
1:	s_barrier
	global_store_dword v1, v0, s[0:1]`

func TestAHaltedWaveOutlastsPreemptionAndItsDebugger(t *testing.T) {
	eachBench(t, trapsFirst, func(b *bench) {
		b.attach()
		d := b.start()
		b.inspect(d, func(index int, state *cwsr.State, traps *cwsr.TrapState) {
			assert.Equal(b.t, index == 0, traps.Status == halt)
			assert.Equal(b.t, index != 0, state.AtBarrier)
			assert.Equal(b.t, index != 0, state.SCC)
		})
		b.traps.Debugger = nil
		b.settle(d)
		census := strings.Join(d.Census(), "\n")
		assert.Contains(b.t, census, "1 wave halted at")
		assert.Contains(b.t, census, "2 waves at the barrier")
		assert.Equal(b.t, []kfd.Exceptions{5}, b.raised)
		assert.Equal(b.t, make([]byte, hw.PageSize), b.page)

		b.inspect(d, resume)
		b.expectEnd(d, func(item int) int { return item })
	})
}

func TestWavesStartHaltedAndStepOverABarrier(t *testing.T) {
	eachBench(t, "v_lshlrev_b32 v1, 2, v0\ns_barrier\nglobal_store_dword v1, v0, s[0:1]", func(b *bench) {
		b.attach().LaunchMode = kfd.LaunchHalted
		d := b.start()
		for steps := range hw.Addr(3) {
			b.inspect(d, func(_ int, state *cwsr.State, traps *cwsr.TrapState) {
				assert.Equal(b.t, wavetest.CodeAddr+4*steps, state.PC)
				assert.False(b.t, state.AtBarrier)
				assert.Len(b.t, b.raised, 3*int(steps))
				traps.Status, traps.Causes, traps.Enabled = 0, 0, stepping
			})
			assert.Equal(b.t, make([]byte, hw.PageSize), b.page)
		}
		b.inspect(d, resume)
		b.expectEnd(d, func(item int) int { return item })
	})
}

func TestAWatchpointStopsOnlyTheWaveThatMeetsIt(t *testing.T) {
	const kernel = "v_lshlrev_b32 v1, 2, v0\nglobal_load_dword v2, v1, s[0:1]\nglobal_store_dword v1, v0, s[0:1]\ns_barrier"
	for mode, offset := range map[kfd.WatchMode]hw.Addr{kfd.WatchReads: 12, kfd.WatchWrites: 20, kfd.WatchAll: 12} {
		eachBench(t, kernel, func(b *bench) {
			debugger := b.attach()
			debugger.NewWavesWatch = true
			debugger.Watches[0] = &trap.Watch{Addr: wavetest.MemoryAddr, Mask: ^hw.Addr(4095), Mode: kfd.WatchAtomics}
			debugger.Watches[1] = &trap.Watch{Addr: wavetest.MemoryAddr + 300, Mask: ^hw.Addr(127), Mode: mode}
			d := b.start()
			b.inspect(d, func(index int, state *cwsr.State, traps *cwsr.TrapState) {
				assert.EqualValues(b.t, watching, traps.Enabled)
				assert.Equal(b.t, index == 1, traps.Causes == watchOne)
				assert.Equal(b.t, index == 1, traps.Status == halt && state.PC == wavetest.CodeAddr+offset)
				resume(index, state, traps)
			})
			b.expectEnd(d, func(item int) int { return item })
		})
	}
}

func TestAHandlerThatFailsStopsTheDispatch(t *testing.T) {
	for handler, want := range map[string]string{"1: s_branch 1b": "has not returned", "s_trap 2": "cannot go on"} {
		eachBench(t, trapsFirst, func(b *bench) {
			b.traps.Debugger = new(trap.Debugger)
			b.setHandler(handler)
			d := b.start()
			b.settle(d)
			require.ErrorIs(b.t, d.Fault(), hw.ErrTrap)
			assert.ErrorContains(b.t, d.Fault(), want)
		})
	}
}

func TestAFaultLeavesItsWaveForACoreDump(t *testing.T) {
	eachBench(t, trapsFirst, func(b *bench) {
		b.setHandler(haltingHandler)
		b.traps.KeepsWaves = true
		d := b.start()
		b.settle(d)
		require.ErrorIs(b.t, d.Fault(), hw.ErrTrap)
		b.launch.Context.Update(true, 0, nil)
		first := b.savedWaves()[0]
		assert.EqualValues(b.t, halt, first.TrapState().Status)
		assert.Equal(b.t, d.Fault().Wave.PC+4, first.State().PC)
	})
}

func TestASuspendedQueueListsNoWavesThatHaveEnded(t *testing.T) {
	eachBench(t, trapsFirst, func(b *bench) {
		b.attach()
		d := b.start()
		b.inspect(d, resume)
		b.expectEnd(d, func(item int) int { return item })
		b.launch.Context.Update(true, 0, nil)
		groups, err := cwsr.For(&b.gpu.info).Read(b.saved, b.gpu.info.Target)
		require.NoError(b.t, err)
		assert.Empty(b.t, groups)
	})
}

// A storeBuffer keeps a wave's stores to itself.
type storeBuffer struct {
	space *mem.Space
	held  map[hw.Addr][]byte
}

func (s *storeBuffer) Load(addr hw.Addr, into []byte) *hw.Fault {
	if copy(into, s.held[addr]) > 0 {
		return nil
	}
	return s.space.Read(addr, into)
}

func (s *storeBuffer) Store(addr hw.Addr, from []byte) *hw.Fault {
	s.held[addr] = slices.Clone(from)
	return nil
}

func TestADataPathTakesEveryAccess(t *testing.T) {
	// Each work-item adds what it has stored to what another wave has, and to a count.
	const source = `v_lshlrev_b32 v1, 2, v0
		global_store_dword v1, v0, s[0:1] offset:1024
		s_barrier
		global_load_dword v2, v1, s[0:1] offset:1024
		global_load_dword v3, v1, s[0:1] offset:1280
		s_waitcnt 0
		v_add_u32 v2, v2, v3
		global_atomic_add v1, v2, s[0:1]`
	eachBench(t, source, func(b *bench) {
		// A plain run first fills the TLB of native code.
		b.expectEnd(b.start(), func(item int) int { return item + (item+64)*min(max(2-item/64, 0), 1) })
		clear(b.page)

		var buffers sync.Map
		b.launch.DataPath = func(w *wave.Wave) mem.DataPath {
			buffer, _ := buffers.LoadOrStore(w.Place.Index, &storeBuffer{b.launch.Space, map[hw.Addr][]byte{}})
			return buffer.(*storeBuffer)
		}
		d := b.start()
		b.expectEnd(d, func(int) int { return 0 })
		for _, buffer := range buffers.Range {
			for addr, data := range buffer.(*storeBuffer).held {
				require.Nil(b.t, b.launch.Space.Write(addr, data))
			}
		}
		b.expectEnd(d, func(item int) int { return item })
	})
}

func (*storeBuffer) Covers(*mem.Mapping) bool { return true }
