//go:build linux && (amd64 || arm64)

package e2e

import (
	"encoding/binary"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

func (c *rawClient) export(handle kfd.Handle) *os.File {
	c.t.Helper()
	args := kfd.ExportDMABufArgs{Handle: handle, Flags: unix.O_CLOEXEC}
	require.NoError(c.t, ioctl(c.kfd, kfd.ExportDMABuf, &args))
	return os.NewFile(uintptr(args.FD), "dma-buf")
}

func (c *rawClient) gem(dmabuf *os.File) uint32 {
	c.t.Helper()
	args := kfd.DRMPrimeArgs{FD: int32(dmabuf.Fd())}
	require.NoError(c.t, ioctl(c.render, kfd.DRMPrimeFDToHandle, &args))
	return args.Handle
}

func (c *rawClient) newGem(size uint64, flags kfd.AllocFlags) uint32 {
	c.t.Helper()
	buffer, err := c.alloc(0, size, flags)
	require.NoError(c.t, err)
	return c.gem(c.export(buffer.Handle))
}

func (c *rawClient) mmap(offset uint64, flags int) ([]byte, error) {
	return unix.Mmap(int(c.render.Fd()), int64(offset), hw.PageSize, unix.PROT_READ|unix.PROT_WRITE, flags)
}

// at copies values to a place in the client's page.
func at[T any](c *rawClient, offset int, values ...T) kfd.Pointer {
	copy(c.page[offset:], kfd.SliceBytes(values))
	return c.point(nil) + kfd.Pointer(offset)
}

// Both processes have the buffer mapped through their render nodes, as with ROCr's shared signals.
func TestImporterMapsABufferAndReadsItsMetadata(t *testing.T) {
	const offsetVariable = "PUMICE_TEST_OFFSET"
	asClient(t, func() {
		c := newRawClient(t)
		if text := os.Getenv(offsetVariable); text != "" {
			offset, err := strconv.ParseUint(text, 10, 64)
			require.NoError(t, err)
			importBuffer(c, offset, os.NewFile(3, "dma-buf"))
			return
		}
		buffer := c.mapped(0x100000)
		view, err := c.mmap(buffer.MmapOffset, unix.MAP_SHARED)
		require.NoError(t, err)
		copy(view, "ping")
		dmabuf := c.export(buffer.Handle)
		metadata := kfd.DRMGemMetadataArgs{Handle: c.gem(dmabuf), Op: kfd.MetadataSet, Flags: 5, Tiling: 6, Size: 3, Data: [256]byte{7, 8, 9, 10}}
		require.NoError(t, ioctl(c.render, kfd.DRMGemMetadata, &metadata))
		require.NoError(t, ioctl(c.render, kfd.DRMGemClose, &kfd.DRMGemCloseArgs{Handle: metadata.Handle}))

		importer := command(t, self(t)...)
		importer.Env = append(importer.Env, offsetVariable+"="+strconv.FormatUint(buffer.MmapOffset, 10))
		importer.ExtraFiles = []*os.File{dmabuf}
		output(t, importer)
		assert.Equal(t, "pong", string(view[:4]))
	}, smallMachine)
}

func importBuffer(c *rawClient, offset uint64, dmabuf *os.File) {
	t, render := c.t, int(c.render.Fd())
	assert.ErrorIs(t, errorOf(c.mmap(offset, unix.MAP_SHARED)), unix.EACCES, "before the import")
	assert.ErrorIs(t, errorOf(c.mmap(offset, unix.MAP_PRIVATE)), unix.EACCES)
	assert.ErrorIs(t, errorOf(unix.Pread(render, c.page, int64(offset))), unix.ESPIPE)
	assert.ErrorIs(t, errorOf(unix.Pwrite(render, c.page, int64(offset))), unix.ESPIPE)

	handle := c.gem(dmabuf)
	metadata := kfd.DRMGemMetadataArgs{Handle: handle, Op: kfd.MetadataGet}
	require.NoError(t, ioctl(c.render, kfd.DRMGemMetadata, &metadata))
	assert.Equal(t, kfd.DRMGemMetadataArgs{Handle: handle, Op: kfd.MetadataGet, Flags: 5, Tiling: 6, Size: 3, Data: [256]byte{7, 8, 9}}, metadata)
	info := kfd.GetDMABufInfoArgs{FD: uint32(dmabuf.Fd()), MetadataPtr: c.point(nil), MetadataSize: 2}
	assert.ErrorIs(t, ioctl(c.kfd, kfd.GetDMABufInfo, &info), unix.EINVAL, "too little room")
	require.NoError(t, ioctl(c.kfd, kfd.GetDMABufInfo, &info), "with the size that the failure gave")
	assert.Equal(t, []byte{7, 8, 9, 0}, c.page[:4])

	place := kfd.DRMGemMmapArgs{Offset: uint64(handle)}
	require.NoError(t, ioctl(c.render, kfd.DRMGemMmap, &place))
	view, err := c.mmap(place.Offset, unix.MAP_SHARED)
	require.NoError(t, err)
	require.Equal(t, "ping", string(view[:4]))
	copy(view, "pong")
}

func TestGemOperations(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		handle := c.newGem(3*hw.PageSize, kfd.AllocVRAM|kfd.AllocPublic|kfd.AllocUncached)
		op := func(op uint32, value uint64, count uint32) (uint32, error) {
			args := kfd.DRMGemOpArgs{Handle: handle, Op: op, Value: value, Count: count}
			err := ioctl(c.render, kfd.DRMGemOp, &args)
			return args.Count, err
		}
		answer := uint64(c.point(nil))
		require.NoError(t, errorOf(op(kfd.GemGetCreateInfo, answer, 0)))
		want := kfd.GemCreateInfo{
			Size: 3 * hw.PageSize, Alignment: hw.PageSize, Domains: kfd.DomainVRAM,
			Flags: kfd.GemHostAccess | kfd.GemCleared | kfd.GemWiped | kfd.GemUncached,
		}
		assert.Equal(t, kfd.Bytes(&want), c.page[:32])
		require.NoError(t, errorOf(op(kfd.GemSetPlacement, kfd.DomainGTT, 0)))
		require.NoError(t, errorOf(op(kfd.GemGetCreateInfo, answer, 0)))
		want.Domains = kfd.DomainGTT
		assert.Equal(t, kfd.Bytes(&want), c.page[:32])

		mapping := kfd.GemMapping{Addr: 0x500000, Size: hw.PageSize, Offset: 2 * hw.PageSize, Flags: kfd.VAReadable}
		require.NoError(t, ioctl(c.render, kfd.DRMGemVA, &kfd.DRMGemVAArgs{
			Handle: handle, Operation: kfd.VAMap, Flags: kfd.VAReadable, Addr: mapping.Addr, Size: mapping.Size, Offset: mapping.Offset,
		}))
		for _, room := range []uint32{0, 4} {
			count, err := op(kfd.GemGetMappings, answer*uint64(min(room, 1)), room)
			require.NoError(t, err)
			assert.EqualValues(t, 1, count)
		}
		assert.Equal(t, kfd.Bytes(&mapping), c.page[:32])

		exported := kfd.DRMPrimeArgs{Handle: handle, Flags: unix.O_CLOEXEC}
		require.NoError(t, ioctl(c.render, kfd.DRMPrimeHandleToFD, &exported))
		assert.Equal(t, handle, c.gem(os.NewFile(uintptr(exported.FD), "dma-buf")))

		assert.ErrorIs(t, errorOf(op(3, 0, 0)), unix.EINVAL)
		assert.ErrorIs(t, errorOf(op(kfd.GemGetCreateInfo, 8, 0)), unix.EFAULT)
		assert.ErrorIs(t, ioctl(c.render, kfd.DRMGemOp, &kfd.DRMGemOpArgs{Handle: 9}), unix.ENOENT)
		assert.ErrorIs(t, ioctl(c.render, kfd.DRMGemMetadata, &kfd.DRMGemMetadataArgs{Handle: 9}), unix.ENOENT)
		assert.ErrorIs(t, ioctl(c.render, kfd.DRMGemMetadata, &kfd.DRMGemMetadataArgs{Handle: handle, Op: kfd.MetadataSet, Size: 257}), unix.EINVAL)
	}, smallMachine)
}

func TestQueriesOfTheRenderNode(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		query := func(query kfd.InfoQuery, params ...uint32) (uint32, error) {
			args := kfd.DRMInfoArgs{ReturnPointer: c.point(nil), ReturnSize: 4, Query: query}
			copy(args.Params[:], params)
			err := ioctl(c.render, kfd.DRMInfo, &args)
			return binary.NativeEndian.Uint32(c.page), err
		}
		answer := func(value uint32, err error) uint32 {
			require.NoError(t, err)
			return value
		}
		assert.EqualValues(t, 8, answer(query(kfd.InfoBlockCount, kfd.BlockCompute)))
		assert.EqualValues(t, 16, answer(query(kfd.InfoBlockCount, kfd.BlockSDMA)))
		assert.EqualValues(t, 9, answer(query(kfd.InfoBlock, kfd.BlockCompute)))
		assert.EqualValues(t, 192, answer(query(kfd.InfoFirmware, kfd.FirmwareCompute)))
		assert.ErrorIs(t, errorOf(query(kfd.InfoBlockCount, kfd.Blocks-1)), unix.EINVAL)
		assert.ErrorIs(t, errorOf(query(kfd.InfoBlock, kfd.BlockCompute, 1)), unix.EINVAL)
		assert.ErrorIs(t, errorOf(query(kfd.InfoFirmware, kfd.FirmwareSDMA, 0, 16)), unix.EINVAL)
		assert.ErrorIs(t, errorOf(query(kfd.InfoVBIOS, 4)), unix.EINVAL)
		answer(query(kfd.InfoVBIOS, kfd.VBIOSIdentity))
		assert.Equal(t, "AMD \x00", string(c.page[:5]), "no more than there is room for")
	}, "--gpu mi300x")
}

func (c *rawClient) newSync(flags uint32) uint32 {
	c.t.Helper()
	args := kfd.DRMSyncCreateArgs{Flags: flags}
	require.NoError(c.t, ioctl(c.render, kfd.DRMSyncCreate, &args))
	return args.Handle
}

func (c *rawClient) pointOf(sync uint32) uint64 {
	c.t.Helper()
	require.NoError(c.t, ioctl(c.render, kfd.DRMSyncQuery, &kfd.DRMSyncTimelineArgs{Handles: at(c, 8, sync), Points: at[uint64](c, 0), Count: 1}))
	return binary.NativeEndian.Uint64(c.page)
}

func (c *rawClient) signalAt(sync uint32, point uint64) {
	c.t.Helper()
	require.NoError(c.t, ioctl(c.render, kfd.DRMSyncTimelineSignal, &kfd.DRMSyncTimelineArgs{Handles: at(c, 8, sync), Points: at(c, 0, point), Count: 1}))
}

// waitFor uses a part of the page that the other helpers leave alone.
func (c *rawClient) waitFor(syncs []uint32, points []uint64, flags uint32, timeout time.Duration) (first uint32, err error) {
	var now unix.Timespec
	require.NoError(c.t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	args := kfd.DRMSyncTimelineWaitArgs{
		Handles: at(c, 1024, syncs...), Points: at(c, 2048, points...), Count: uint32(len(syncs)), Flags: flags, Until: now.Nano() + int64(timeout),
	}
	for err = unix.EINTR; err == unix.EINTR; { //nolint:errorlint // it is a plain errno
		err = ioctl(c.render, kfd.DRMSyncTimelineWait, &args)
	}
	return args.FirstSignaled, err
}

func TestSyncObjects(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		a, b, signalled := c.newSync(0), c.newSync(0), c.newSync(kfd.SyncCreateSignaled)
		both := []uint32{a, b}
		assert.NoError(t, ioctl(c.render, kfd.DRMSyncWait, &kfd.DRMSyncWaitArgs{Handles: at(c, 0, signalled), Count: 1}))
		assert.ErrorIs(t, errorOf(c.waitFor(both, []uint64{1, 1}, 0, time.Minute)), unix.EINVAL, "nothing has been submitted")
		assert.ErrorIs(t, errorOf(c.waitFor(both, []uint64{1, 1}, kfd.SyncWaitForSubmit, time.Millisecond)), unix.ETIME)

		c.signalAt(b, 7)
		c.signalAt(b, 3)
		assert.EqualValues(t, 7, c.pointOf(b), "a timeline never goes back")
		first, err := c.waitFor(both, []uint64{1, 5}, kfd.SyncWaitForSubmit, 0)
		require.NoError(t, err)
		assert.EqualValues(t, 1, first)
		assert.ErrorIs(t, errorOf(c.waitFor(both, []uint64{1, 5}, kfd.SyncWaitForSubmit|kfd.SyncWaitAll, 0)), unix.ETIME)

		woken := make(chan error)
		go func() {
			woken <- errorOf(c.waitFor(both, []uint64{2, 5}, kfd.SyncWaitForSubmit|kfd.SyncWaitAll, time.Minute))
		}()
		c.signalAt(a, 1)
		select {
		case err := <-woken:
			require.Fail(t, "the wait ended before its point", "%v", err)
		case <-time.After(20 * time.Millisecond):
		}
		require.NoError(t, ioctl(c.render, kfd.DRMSyncTransfer, &kfd.DRMSyncTransferArgs{SrcHandle: b, SrcPoint: 6, DstHandle: a, DstPoint: 2}))
		require.NoError(t, <-woken)
		assert.ErrorIs(t, ioctl(c.render, kfd.DRMSyncTransfer, &kfd.DRMSyncTransferArgs{SrcHandle: b, SrcPoint: 8, DstHandle: a}), unix.EINVAL)

		file := kfd.DRMSyncFileArgs{Handle: b}
		require.NoError(t, ioctl(c.render, kfd.DRMSyncExport, &file))
		require.NoError(t, ioctl(c.render, kfd.DRMSyncDestroy, &kfd.DRMSyncDestroyArgs{Handle: b}))
		assert.ErrorIs(t, ioctl(c.render, kfd.DRMSyncReset, &kfd.DRMSyncArrayArgs{Handles: at(c, 0, b), Count: 1}), unix.ENOENT)
		other := &rawClient{t: t, render: openDevice(t, "/dev/dri/renderD128"), page: c.page}
		require.NoError(t, ioctl(other.render, kfd.DRMSyncImport, &file))
		assert.EqualValues(t, 7, other.pointOf(file.Handle))

		require.NoError(t, ioctl(c.render, kfd.DRMSyncReset, &kfd.DRMSyncArrayArgs{Handles: at(c, 0, a), Count: 1}))
		assert.ErrorIs(t, errorOf(c.waitFor(both[:1], []uint64{0}, 0, 0)), unix.EINVAL)
		require.NoError(t, ioctl(c.render, kfd.DRMSyncSignal, &kfd.DRMSyncArrayArgs{Handles: at(c, 0, a), Count: 1}))
		assert.NoError(t, errorOf(c.waitFor(both[:1], []uint64{0}, 0, 0)))
		assert.Zero(t, c.pointOf(a))
	}, smallMachine)
}

// This is how ROCm 7.14 maps memory in hipMemSetAccess.
func TestMappingSignalsATimeline(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		gem, timeline, empty := c.newGem(hw.PageSize, kfd.AllocVRAM), c.newSync(0), c.newSync(0)
		change := func(operation uint32, point uint64, edit func(*kfd.DRMGemVAArgs)) error {
			args := kfd.DRMGemVAArgs{
				Handle: gem, Operation: operation, Flags: kfd.VAReadable, Addr: 0x500000, Size: hw.PageSize, Timeline: timeline, TimelinePoint: point,
			}
			edit(&args)
			return ioctl(c.render, kfd.DRMGemVA, &args)
		}
		after := func(sync uint32) func(*kfd.DRMGemVAArgs) {
			return func(a *kfd.DRMGemVAArgs) { a.Inputs, a.InputCount = at(c, 0, sync), 1 }
		}
		require.NoError(t, change(kfd.VAMap, 1, func(*kfd.DRMGemVAArgs) {}))
		assert.NoError(t, errorOf(c.waitFor([]uint32{timeline}, []uint64{1}, 0, 0)))

		assert.ErrorIs(t, change(kfd.VAMap, 2, after(timeline)), unix.EINVAL, "the address is taken")
		assert.ErrorIs(t, change(kfd.VAUnmap, 2, after(empty)), unix.EINVAL)
		assert.ErrorIs(t, change(kfd.VAUnmap, 2, after(9)), unix.ENOENT)
		assert.ErrorIs(t, change(kfd.VAUnmap, 2, func(a *kfd.DRMGemVAArgs) { a.Timeline = 9 }), unix.ENOENT)
		assert.ErrorIs(t, change(kfd.VAUnmap, 2, func(a *kfd.DRMGemVAArgs) { a.Flags |= kfd.VADelayUpdate }), unix.EINVAL)
		assert.EqualValues(t, 1, c.pointOf(timeline), "a failure signals nothing")
		require.NoError(t, change(kfd.VAUnmap, 2, after(timeline)))
		assert.EqualValues(t, 2, c.pointOf(timeline))
	}, smallMachine)
}
