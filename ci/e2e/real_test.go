//go:build linux && (amd64 || arm64)

package e2e

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/real"
	"github.com/pumice-gpu/pumice/hw/sdma"
)

// Contexts share the process's address space on the first, and get one each on the second.
var bothDrivers = []string{"--gpu gfx90a:2 --cus 4 --kfd-version 1.14", "--gpu gfx942:2 --cus 8 --kfd-version 1.19"}

func open(t *testing.T) hw.Context {
	t.Helper()
	c, err := real.Backend{}.Open()
	require.NoError(t, err)
	return c
}

func allocate(t *testing.T, c hw.Context, size uint64) hw.Buffer {
	t.Helper()
	gpu := c.Topology().GPUs[0].ID
	buffer, err := c.Alloc(hw.AllocConfig{GPU: gpu, Heap: hw.GTT, Flags: hw.Writable | hw.Coherent, Size: size})
	require.NoError(t, err)
	require.NoError(t, c.Map(buffer.Handle, gpu))
	return buffer
}

// copier makes a queue, and returns a function that checks one more copy through it.
func copier(t *testing.T, c hw.Context) func() {
	t.Helper()
	gpu := &c.Topology().GPUs[0]
	ring, pointers, data := allocate(t, c, hw.PageSize), allocate(t, c, hw.PageSize), allocate(t, c, hw.PageSize)
	queue, err := c.CreateQueue(hw.QueueConfig{
		GPU: gpu.ID, Kind: hw.SDMA, Ring: ring.Addr, RingSize: ring.Size, WritePointer: pointers.Addr, ReadPointer: pointers.Addr + 8,
	})
	require.NoError(t, err)
	event, err := c.CreateEvent()
	require.NoError(t, err)
	packets, waits := ring.Host[:0], []hw.EventWait{{ID: event.ID, Age: hw.FirstAge}}
	return func() {
		data.Host[0]++
		for _, packet := range []sdma.Packet{
			sdma.Copy{Dst: data.Addr + 1, Src: data.Addr, Bytes: 1},
			sdma.Fence{Addr: event.Mailbox, Value: uint32(event.ID)},
			sdma.Trap{Event: event.ID},
		} {
			packets = packet.Append(packets, gpu.Target)
		}
		binary.NativeEndian.PutUint64(pointers.Host, uint64(len(packets)))
		queue.Ring(uint64(len(packets)))
		require.NoError(t, c.WaitEvents(t.Context(), waits, time.Minute))
		assert.Equal(t, data.Host[0], data.Host[1])
	}
}

func TestContextsCloseInEitherOrder(t *testing.T) {
	asClient(t, func() {
		for closedFirst := range 2 {
			contexts := [2]hw.Context{open(t), open(t)}
			workers := [2]func(){copier(t, contexts[0]), copier(t, contexts[1])}
			workers[0]()
			workers[1]()
			assert.ErrorIs(t, contexts[1].Free(allocate(t, contexts[0], 1).Handle), hw.ErrInvalid)
			require.NoError(t, contexts[closedFirst].Close())
			workers[1-closedFirst]()
			require.NoError(t, contexts[1-closedFirst].Close())
		}
	}, bothDrivers...)
}

func TestProcessesShareMemory(t *testing.T) {
	const shareVariable = "PUMICE_TEST_SHARE"
	asClient(t, func() {
		c := open(t)
		defer func() { assert.NoError(t, c.Close()) }()
		sharing := c.(hw.Sharing)
		if text := os.Getenv(shareVariable); text != "" {
			share, err := hex.DecodeString(text)
			require.NoError(t, err)
			imported, err := sharing.Import(hw.Share(share), 0)
			require.NoError(t, err)
			require.Equal(t, "ping", string(imported.Host[:4]))
			copy(imported.Host, "pong")
			return
		}
		buffer := allocate(t, c, 1)
		copy(buffer.Host, "ping")
		share, err := sharing.Export(buffer.Handle)
		require.NoError(t, err)
		importer := command(t, self(t)...)
		importer.Env = append(importer.Env, fmt.Sprintf("%s=%x", shareVariable, share))
		output(t, importer)
		assert.Equal(t, "pong", string(buffer.Host[:4]))
	}, bothDrivers...)
}

// HIP itself is the judge of what the variables mean.
func TestVisibleDevicesAreHIPs(t *testing.T) {
	if isClient() {
		if c, err := (real.Backend{}).Open(); err == nil {
			for _, gpu := range c.Topology().GPUs {
				fmt.Println("bus", gpu.PCI.Location>>8)
			}
		}
		fmt.Println("ok")
		return
	}
	t.Parallel()
	for _, variables := range []string{
		"ROCR_VISIBLE_DEVICES=2,0", "ROCR_VISIBLE_DEVICES=1,1,0", "ROCR_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=",
		"HIP_VISIBLE_DEVICES=2,2,1", "HIP_VISIBLE_DEVICES=1,-1,0", "CUDA_VISIBLE_DEVICES=1",
		"ROCR_VISIBLE_DEVICES=2,1 HIP_VISIBLE_DEVICES=1", "HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=1",
	} {
		list := func(program ...string) string {
			cmd := serve(t, "--gpu gfx942:3", program...)
			cmd.Env = append(append(cmd.Env, servedVariable+"=1"), strings.Fields(variables)...)
			buses, _, _ := strings.Cut(output(t, cmd), "ok\n")
			return strings.TrimPrefix(buses, "=== RUN   "+t.Name()+"\n")
		}
		assert.Equal(t, list(rocm6.hip(t, "features"), "devices"), list(self(t)...), variables)
	}
}
