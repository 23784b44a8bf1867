//go:build linux && (amd64 || arm64)

package procmem

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/agent"
)

// ownPages opens this process as if it were another, which has no agent.
func ownPages(t *testing.T, count int) (*Process, uint64, []byte) {
	p, err := Open(os.Getpid(), os.Getpid())
	require.NoError(t, err)
	t.Cleanup(p.Close)
	pages, err := mem.Anonymous(uint64(count)*hw.PageSize, mem.Sparse)
	require.NoError(t, err)
	t.Cleanup(pages.Release)
	if _, err := p.Read(uint64(uintptr(unsafe.Pointer(&pages.Data[0]))), []byte{0}); err != nil {
		t.Skip("this host forbids process_vm_readv:", err)
	}
	return p, uint64(uintptr(unsafe.Pointer(&pages.Data[0]))), pages.Data
}

func TestWriteMarkedAndPatchesStoreOnlyMarkedBytes(t *testing.T) {
	p, addr, memory := ownPages(t, 4)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		data, marks, want := make([]byte, len(memory)), make([]byte, len(memory)), slices.Clone(memory)
		for at, mark := 0, byte(0); at < len(marks); at++ {
			data[at] = byte(random.Uint32())
			if random.IntN(1<<(round%15)) == 0 {
				mark = ^mark
			}
			marks[at] = mark
			if mark != 0 {
				want[at] = data[at]
			}
		}
		for at := 0; round%2 == 0 && at < len(memory); at += hw.PageSize {
			(&agent.Patch{Addr: addr + uint64(at), Data: [hw.PageSize]byte(data[at:]), Marks: [hw.PageSize]byte(marks[at:])}).Apply()
		}
		if round%2 == 1 {
			require.NoError(t, p.WriteMarked(addr, data, marks))
		}
		require.Equal(t, want, memory, "round %d", round)
	}
}

type tripling struct{ found *[]uint64 }

func (tripling) Apply(old uint64) uint64 { return 3 * old }
func (x tripling) Done(old uint64)       { *x.found = append(*x.found, old) }

type increment struct{ tripling }

func (increment) Apply(old uint64) uint64 { return old + 1 }

func TestUpdatesKeepTheirOrder(t *testing.T) {
	p, addr, memory := ownPages(t, 1)
	warnings := 0
	p.NoAgent = func() { warnings++ }
	var found []uint64
	add := mem.Update{Update: agent.Update{Addr: addr, Bytes: 8, Op: agent.Add, Data: 1}, Operation: increment{tripling{&found}}}
	triple := mem.Update{Update: agent.Update{Addr: addr, Bytes: 8}, Operation: tripling{&found}}
	require.NoError(t, p.Update([]mem.Update{add, add, triple, add, triple, triple}))
	assert.Equal(t, []uint64{0, 1, 2, 6, 7, 21}, found)
	assert.EqualValues(t, 63, memory[0])
	assert.NotZero(t, warnings)
}

func TestTheListAgreesWithTheQuery(t *testing.T) {
	p, addr, memory := ownPages(t, 5)
	require.NoError(t, unix.Mprotect(memory[hw.PageSize:][:hw.PageSize], unix.PROT_READ))
	require.NoError(t, unix.Mprotect(memory[3*hw.PageSize:][:hw.PageSize], unix.PROT_NONE))
	for page, want := range map[uint64]mem.Area{1: {Readable: true}, 2: {Readable: true, Writable: true}, 3: {}} {
		want.Start, want.End = addr+page*hw.PageSize, addr+(page+1)*hw.PageSize
		for _, find := range []func(uint64) (mem.Area, bool){p.Area, p.areas.search} {
			got, found := find(want.End - 1)
			assert.True(t, found)
			assert.Equal(t, want, got)
			_, found = find(8)
			assert.False(t, found)
		}
	}
	assert.ErrorIs(t, p.Write(addr+hw.PageSize-1, []byte{1, 2}), mem.ErrReadOnly)
	assert.ErrorIs(t, p.Write(addr+3*hw.PageSize, []byte{1}), mem.ErrUnmapped)
}

func FuzzParseAreas(f *testing.F) {
	f.Add("7f00-8f00 rw-s 00000000 00:01 5 /memfd:pumice:/dev/kfd (deleted)\nffff-0 r\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, area := range parseAreas(text) {
			assert.Less(t, area.Start, area.End)
		}
	})
}
