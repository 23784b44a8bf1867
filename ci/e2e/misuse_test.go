//go:build linux && (amd64 || arm64)

package e2e

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
	"github.com/pumice-gpu/pumice/internal/served"
)

const smallMachine = "--gpu gfx90a --cus 4 --vram 256MiB"

// A rawClient makes requests with no library in between.
type rawClient struct {
	t           *testing.T
	kfd, render *os.File
	gpu         hw.GPUID
	others      []hw.GPUID
	// What requests point to lies here, where Go does not move it.
	page []byte
}

func newRawClient(t *testing.T) *rawClient {
	t.Helper()
	machine, err := sysfs.Read(os.DirFS(kfd.TopologyPath))
	require.NoError(t, err)
	c := &rawClient{t: t, kfd: openDevice(t, kfd.DevicePath), render: openDevice(t, "/dev/dri/renderD128"), gpu: machine.GPUs[0].ID}
	for _, gpu := range machine.GPUs[1:] {
		c.others = append(c.others, gpu.ID)
	}
	c.page, err = unix.Mmap(-1, 0, hw.PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	require.NoError(t, ioctl(c.kfd, kfd.AcquireVM, &kfd.AcquireVMArgs{RenderFD: uint32(c.render.Fd()), GPU: c.gpu}))
	return c
}

func openDevice(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	return file
}

func ioctl[T any](file *os.File, request kfd.Request, args *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), uintptr(request), uintptr(unsafe.Pointer(args))); errno != 0 {
		return errno
	}
	return nil
}

func (c *rawClient) point(data []byte) kfd.Pointer {
	copy(c.page, data)
	return kfd.Pointer(uintptr(unsafe.Pointer(&c.page[0])))
}

func (c *rawClient) alloc(addr hw.Addr, size uint64, flags kfd.AllocFlags) (kfd.AllocMemoryArgs, error) {
	args := kfd.AllocMemoryArgs{Addr: addr, Size: size, GPU: c.gpu, Flags: flags | kfd.AllocWritable}
	err := ioctl(c.kfd, kfd.AllocMemory, &args)
	return args, err
}

func (c *rawClient) remap(request kfd.Request, handle kfd.Handle) error {
	return ioctl(c.kfd, request, &kfd.MapMemoryArgs{Handle: handle, GPUs: c.point(kfd.Bytes(&c.gpu)), Count: 1})
}

func (c *rawClient) mapped(addr hw.Addr) kfd.AllocMemoryArgs {
	c.t.Helper()
	buffer, err := c.alloc(addr, hw.PageSize, kfd.AllocGTT)
	require.NoError(c.t, err)
	require.NoError(c.t, c.remap(kfd.MapMemory, buffer.Handle))
	return buffer
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadRequestsGetLinuxErrors(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		ring, pointers := c.mapped(0x100000), c.mapped(0x200000)
		queue := func(change func(*kfd.CreateQueueArgs)) error {
			args := kfd.CreateQueueArgs{
				GPU: c.gpu, Type: kfd.QueueSDMA, Percentage: 100, Ring: ring.Addr, RingSize: hw.PageSize,
				ReadPointer: pointers.Addr, WritePointer: pointers.Addr + 8,
			}
			change(&args)
			return ioctl(c.kfd, kfd.CreateQueue, &args)
		}
		mapNew := func(addr hw.Addr) error {
			buffer, err := c.alloc(addr, hw.PageSize, kfd.AllocGTT)
			require.NoError(t, err)
			return c.remap(kfd.MapMemory, buffer.Handle)
		}
		require.NoError(t, queue(func(*kfd.CreateQueueArgs) {}))
		secondRender := uint32(openDevice(t, "/dev/dri/renderD128").Fd())

		gws := func(count uint32) error {
			return ioctl(c.kfd, kfd.AllocQueueGWS, &kfd.AllocQueueGWSArgs{NumGWS: count})
		}
		readOnly := kfd.AllocMemoryArgs{Addr: 0x400000, Size: 1, GPU: c.gpu, Flags: kfd.AllocGTT}
		require.NoError(t, ioctl(c.kfd, kfd.AllocMemory, &readOnly))
		exported := kfd.ExportDMABufArgs{Handle: readOnly.Handle, Flags: unix.O_RDWR}
		require.NoError(t, ioctl(c.kfd, kfd.ExportDMABuf, &exported))

		for _, test := range []struct {
			name string
			got  error
			want unix.Errno
		}{
			{"null argument", ioctl[byte](c.kfd, kfd.GetVersion, nil), unix.EFAULT},
			{"closed render node", ioctl(c.kfd, kfd.AcquireVM, &kfd.AcquireVMArgs{RenderFD: 900, GPU: c.gpu}), unix.EINVAL},
			{"a second VM", ioctl(c.kfd, kfd.AcquireVM, &kfd.AcquireVMArgs{RenderFD: secondRender, GPU: c.gpu}), unix.EBUSY},
			{"no size", errorOf(c.alloc(0x300000, 0, kfd.AllocGTT)), unix.EINVAL},
			{"no heap", errorOf(c.alloc(0x300000, 1, 0)), unix.EINVAL},
			{"null user pointer", errorOf(c.alloc(0x300000, 1, kfd.AllocUserPtr)), unix.EINVAL},
			{"short doorbell page", errorOf(c.alloc(0x300000, 1, kfd.AllocDoorbell)), unix.EINVAL},
			{"too much VRAM", errorOf(c.alloc(0x300000, 1<<30, kfd.AllocVRAM)), unix.ENOMEM},
			{"unaligned address", mapNew(0x300001), unix.EINVAL},
			{"address beyond the VM", mapNew(1 << 60), unix.EINVAL},
			{"overlap", mapNew(ring.Addr), unix.EINVAL},
			{"unknown handle", c.remap(kfd.MapMemory, ring.Handle+1000), unix.ENOMEM},
			{"no GPUs", ioctl(c.kfd, kfd.MapMemory, &kfd.MapMemoryArgs{Handle: ring.Handle}), unix.EINVAL},
			{"bad list of GPUs", ioctl(c.kfd, kfd.MapMemory, &kfd.MapMemoryArgs{Handle: ring.Handle, GPUs: 8, Count: 1}), unix.EFAULT},
			{"unmapping a ring", c.remap(kfd.UnmapMemory, ring.Handle), unix.EBUSY},
			{"freeing while mapped", ioctl(c.kfd, kfd.FreeMemory, &kfd.FreeMemoryArgs{Handle: ring.Handle}), unix.EBUSY},
			{"odd ring", queue(func(a *kfd.CreateQueueArgs) { a.RingSize = 3000 }), unix.EINVAL},
			{"unmapped ring", queue(func(a *kfd.CreateQueueArgs) { a.Ring = 0x900000 }), unix.EINVAL},
			{"priority", queue(func(a *kfd.CreateQueueArgs) { a.Priority = 16 }), unix.EINVAL},
			{"percentage", queue(func(a *kfd.CreateQueueArgs) { a.Percentage = 101 }), unix.EINVAL},
			{"no context-save area", queue(func(a *kfd.CreateQueueArgs) { a.Type = kfd.QueueAQL }), unix.EINVAL},
			{"unknown queue", ioctl(c.kfd, kfd.DestroyQueue, &kfd.DestroyQueueArgs{Queue: 900}), unix.EINVAL},
			{"updating an unknown queue", ioctl(c.kfd, kfd.UpdateQueue, &kfd.UpdateQueueArgs{Queue: 900}), unix.EFAULT},
			{"handle of no GPU", c.remap(kfd.MapMemory, 1), unix.EINVAL},
			{"giving back no GWS", gws(0), unix.EINVAL},
			{"taking GWS twice", errors.Join(gws(1), gws(1)), unix.EBUSY},
			{"too many apertures", ioctl(c.kfd, kfd.GetProcessApertures, &kfd.GetProcessAperturesArgs{Apertures: c.point(nil), Count: 3}), unix.EINVAL},
			{"writing a read-only dma-buf", errorOf(unix.Mmap(int(exported.FD), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)), unix.EACCES},
			{"unknown event", ioctl(c.kfd, kfd.SetEvent, &kfd.SetEventArgs{Event: 900}), unix.EINVAL},
			{"bad list of events", ioctl(c.kfd, kfd.WaitEvents, &kfd.WaitEventsArgs{Events: 8, Count: 1}), unix.EFAULT},
		} {
			assert.ErrorIs(t, test.got, test.want, test.name)
		}
	}, smallMachine)
}

func TestRequestsThatNeedTheVM(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		other := c.others[0]
		assert.ErrorIs(t, ioctl(c.kfd, kfd.SetMemoryPolicy, &kfd.SetMemoryPolicyArgs{GPU: other}), unix.ESRCH)
		assert.ErrorIs(t, ioctl(c.kfd, kfd.SetTrapHandler, &kfd.SetTrapHandlerArgs{GPU: other}), unix.ESRCH)
		assert.ErrorIs(t, ioctl(c.kfd, kfd.CreateQueue, &kfd.CreateQueueArgs{GPU: other}), unix.ESRCH)
		assert.ErrorIs(t, ioctl(c.kfd, kfd.SetScratchBackingVA, &kfd.SetScratchBackingVAArgs{GPU: other}), unix.ENODEV)

		pointers := c.mapped(0x100000)
		require.NoError(t, ioctl(c.kfd, kfd.AcquireVM, &kfd.AcquireVMArgs{RenderFD: uint32(openDevice(t, "/dev/dri/renderD129").Fd()), GPU: other}))
		c.gpu = other
		require.NoError(t, c.remap(kfd.MapMemory, pointers.Handle))
		args := kfd.CreateQueueArgs{
			GPU: other, Type: kfd.QueueSDMA, Ring: c.mapped(0x200000).Addr, RingSize: hw.PageSize, ReadPointer: pointers.Addr, WritePointer: pointers.Addr,
		}
		assert.ErrorIs(t, ioctl(c.kfd, kfd.CreateQueue, &args), unix.EINVAL, "the write pointer is another GPU's")
		args.WritePointer = c.mapped(0x300000).Addr
		assert.NoError(t, ioctl(c.kfd, kfd.CreateQueue, &args))
	}, "--gpu gfx1100:2 --cus 4")
}

func TestQueuesOfAProcessAreLimited(t *testing.T) {
	asClient(t, func() {
		c := open(t)
		ring, pointers := allocate(t, c, hw.PageSize), allocate(t, c, hw.PageSize)
		config := hw.QueueConfig{
			GPU: c.Topology().GPUs[0].ID, Kind: hw.AQL, Ring: ring.Addr, RingSize: ring.Size, WritePointer: pointers.Addr + 56, ReadPointer: pointers.Addr + 128,
		}
		var last hw.Queue
		for range 127 {
			var err error
			last, err = c.CreateQueue(config)
			require.NoError(t, err)
		}
		assert.ErrorIs(t, errorOf(c.CreateQueue(config)), unix.ENOSPC)
		require.NoError(t, last.Destroy())
		assert.NoError(t, errorOf(c.CreateQueue(config)))
	}, smallMachine)
}

// A child that is given the descriptors must not act for its parent.
func TestInheritedDescriptorIsRefused(t *testing.T) {
	const heirVariable = "PUMICE_TEST_HEIR"
	asClient(t, func() {
		if os.Getenv(heirVariable) != "" {
			assert.ErrorIs(t, ioctl(os.NewFile(3, "kfd"), kfd.GetVersion, new(kfd.GetVersionArgs)), unix.EBADF)
			return
		}
		heir := command(t, self(t)...)
		heir.Env, heir.ExtraFiles = append(heir.Env, heirVariable+"=1"), []*os.File{newRawClient(t).kfd}
		output(t, heir)
	}, smallMachine)
}

// The server has the client's buffers mapped, and would die of SIGBUS if their file could shrink.
func TestDeviceFilesCannotBeResized(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		c.mapped(0x100000)
		assert.Error(t, c.render.Truncate(0))
		assert.Error(t, c.kfd.Truncate(0))
	}, smallMachine)
}

// The server must outlive any requests and any packets, and then still work.
func TestRandomRequests(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		random := rand.New(rand.NewPCG(1, 2))
		// Plausible words get past the first checks. Answers join them.
		words := []uint64{
			0, 0, 1, 2, 100, hw.PageSize, 1 << 20, 1 << 31, 1<<32 - 1, 1 << 47, 1 << 63, 1<<64 - 1, 1<<64 - hw.PageSize,
			uint64(c.gpu), uint64(c.gpu) << 32, uint64(c.gpu) | uint64(kfd.AllocGTT)<<32, uint64(c.gpu) | uint64(kfd.AllocVRAM)<<32,
			uint64(c.point(kfd.Bytes(&c.gpu))), uint64(c.mapped(0x100000).Handle), 0x100000,
		}
		fixed, succeeded := len(words), 0
		for range 5000 {
			var args [16]uint64
			for i := range args {
				args[i] = words[random.IntN(min(len(words), fixed+random.IntN(2)*len(words)))]
			}
			file, request := c.kfd, kfd.Request(kfd.TypeKFD<<8|random.UintN(0x27)).Canonical()
			if random.IntN(10) == 0 {
				file, request = c.render, kfd.Request(kfd.TypeDRM<<8|random.UintN(0x48)).Canonical()
			}
			if request.Size() > len(args)*8 {
				continue
			}
			if request == kfd.WaitEvents {
				(*kfd.WaitEventsArgs)(unsafe.Pointer(&args)).Milliseconds = 0
			}
			err := ioctl(file, request, &args)
			require.NotErrorIs(t, err, unix.ENOSYS, "the server is gone after %v", request)
			if err == nil {
				succeeded++
				words = append(words, args[random.IntN(max(request.Size()/8, 1))])
			}
		}
		assert.Greater(t, succeeded, 100)
		assert.NoError(t, ioctl(c.kfd, kfd.GetVersion, new(kfd.GetVersionArgs)))
	}, smallMachine)
}

func TestRandomPackets(t *testing.T) {
	asClient(t, func() {
		served.ExpectFaults()
		random := rand.New(rand.NewPCG(3, 4))
		for round := range 40 {
			c := open(t)
			ring, pointers := allocate(t, c, hw.PageSize), allocate(t, c, hw.PageSize)
			words := []uint64{0, 1, 2, 0x10001, 0x400002, 1<<64 - 1, uint64(ring.Addr), uint64(pointers.Addr)}
			for i := 0; i < len(ring.Host); i += 8 {
				words[0] = random.Uint64() >> random.IntN(64)
				binary.NativeEndian.PutUint64(ring.Host[i:], words[random.IntN(len(words))])
			}
			binary.NativeEndian.PutUint64(pointers.Host[56:], 64)
			queue, err := c.CreateQueue(hw.QueueConfig{
				GPU: c.Topology().GPUs[0].ID, Kind: []hw.QueueKind{hw.AQL, hw.SDMA}[round%2],
				Ring: ring.Addr, RingSize: ring.Size, WritePointer: pointers.Addr + 56, ReadPointer: pointers.Addr + 128,
			})
			require.NoError(t, err)
			queue.Ring(64)
			require.NoError(t, errors.Join(c.Sleep(t.Context(), 2*time.Millisecond), c.Close()), "round %d", round)
		}
		c := open(t)
		copier(t, c)()
		require.NoError(t, c.Close())
	}, smallMachine+" --kfd-version 1.19")
}
