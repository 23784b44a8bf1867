package interp_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wavetest"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Instructions of gfx90a.
var (
	endpgm     = []uint32{0xBF810000}             // s_endpgm
	increment  = []uint32{0x80048104}             // s_add_u32 s4, s4, 1
	branchBack = []uint32{0xBF82FFFE}             // s_branch -2
	skipOne    = []uint32{0xBF820001}             // s_branch 1
	loadV1     = []uint32{0xDC508000, 0x01000000} // global_load_dword v1, v0, s[0:1]
	loadV1Glc  = []uint32{0xDC518000, 0x01000000} // global_load_dword v1, v0, s[0:1] glc
	addV2      = []uint32{0xDD098000, 0x03000200} // global_atomic_add v3, v0, v2, s[0:1] glc
)

func gfx90a(instructions ...[]uint32) *wavetest.Machine {
	var code []byte
	for _, words := range instructions {
		code, _ = binary.Append(code, binary.LittleEndian, words)
	}
	m := wavetest.New(isa.Lookup("gfx90a"), 64, code)
	m.SetPair(0, uint64(wavetest.MemoryAddr))
	return m
}

func Example() {
	m := gfx90a(addV2, endpgm)
	m.Fill(2, func(lane int) uint32 { return uint32(lane) })

	it := interp.New()
	fmt.Println(it.Run(m.Wave) == wave.Ordered) // the atomic waits for the commit phase
	it.Step(m.Wave)
	fmt.Println(it.Run(m.Wave) == wave.Ended, binary.LittleEndian.Uint32(m.Memory))
	// Output:
	// true
	// true 2016
}

func TestOnlyABackwardBranchEndsATurn(t *testing.T) {
	m, it := gfx90a(skipOne, endpgm, increment, branchBack), interp.New()
	m.Budget = 0
	require.Equal(t, wave.Yielded, it.Run(m.Wave))
	assert.Equal(t, int64(-3), m.Budget)
	assert.Equal(t, wavetest.CodeAddr+8, m.PC)

	m.Budget = 6
	require.Equal(t, wave.Yielded, it.Run(m.Wave))
	assert.Equal(t, int64(0), m.Budget)
	assert.Equal(t, uint32(4), m.SGPR[4])
}

func TestOrderedAndFaultingInstructionsAreNotCharged(t *testing.T) {
	m, it := gfx90a(loadV1, loadV1Glc, loadV1), interp.New()
	m.Budget = 10
	require.Equal(t, wave.Ordered, it.Run(m.Wave))
	assert.Equal(t, int64(9), m.Budget)
	require.Equal(t, wave.Running, it.Step(m.Wave))

	m.Row(0)[63], m.Row(1)[0] = wavetest.MemoryBytes-2, 7
	require.Equal(t, wave.Faulted, it.Run(m.Wave))
	assert.Equal(t, int64(8), m.Budget)
	assert.Equal(t, wavetest.CodeAddr+16, m.PC)
	assert.ErrorIs(t, it.Fault(), hw.ErrMemoryFault)
	assert.Equal(t, wavetest.MemoryAddr+wavetest.MemoryBytes, it.Fault().Addr)
	assert.Equal(t, uint32(7), m.Row(1)[0], "a load that faults writes no lane")
}

func TestCachesFollowTheSpace(t *testing.T) {
	m, it := gfx90a(increment, loadV1, endpgm), interp.New()
	require.Equal(t, wave.Ended, it.Run(m.Wave))

	space := m.Env.Space
	space.Find(wavetest.CodeAddr).Data[1]++ // now it adds 2
	space.InvalidateCode()
	space.Unmap(space.Find(wavetest.MemoryAddr))
	m.PC = wavetest.CodeAddr
	assert.Equal(t, wave.Faulted, it.Run(m.Wave))
	assert.Equal(t, uint32(3), m.SGPR[4])

	m.PC, m.Env.Rows = wavetest.CodeAddr, 1
	require.Equal(t, wave.Faulted, it.Run(m.Wave))
	assert.ErrorIs(t, it.Fault(), hw.ErrIllegalInstruction)
	assert.ErrorContains(t, it.Fault(), "global_load_dword uses v1")
}

type remote []byte

var errGone = errors.New("gone")

func (r remote) ReadAt(p []byte, offset int64) (int, error) { return copy(p, r[offset:]), nil }

func (r remote) WriteAt(p []byte, offset int64) (int, error) {
	if offset > 0 {
		return 0, errGone
	}
	return copy(r, p), nil
}

func TestRemoteMemory(t *testing.T) {
	m, it, far := gfx90a(addV2, loadV1, addV2), interp.New(), remote{5, 0, 0, 0, 0, 0, 0, 0}
	require.NoError(t, m.Env.Space.Map(&mem.Mapping{Start: 0x1000, Size: 8, Access: mem.Read | mem.Write, Remote: far}))
	m.SetPair(0, 0x1000)
	m.Fill(2, func(int) uint32 { return 1 })
	it.Step(m.Wave)
	it.Step(m.Wave)
	assert.Equal(t, []uint32{68, 69}, []uint32{m.Row(3)[63], m.Row(1)[0]})

	m.SetPair(0, 0x1004)
	require.Equal(t, wave.Faulted, it.Step(m.Wave))
	assert.ErrorContains(t, it.Fault(), "gone")
}

type diary struct {
	wave.Observer
	entries []string
}

func (d *diary) Before(_ *wave.Wave, in *isa.Inst) { d.entries = append(d.entries, in.Mnemonic()) }
func (d *diary) Runs(_ *wave.Wave, from, to hw.Addr) {
	d.entries = append(d.entries, fmt.Sprint(int(to-from)))
}

func TestObserversSeeEachInstructionOnce(t *testing.T) {
	m, d := gfx90a(increment, addV2, endpgm), new(diary)
	m.Env.Hooks, m.Observer = wave.HookRuns|wave.HookMemory, d
	require.Equal(t, wave.Ended, m.Finish(interp.New()))
	assert.Equal(t, []string{"4", "8", "global_atomic_add", "4"}, d.entries)
}
