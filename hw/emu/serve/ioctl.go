//go:build linux && (amd64 || arm64)

package serve

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A request is an ioctl that is being answered.
type request struct {
	*server
	call    *intercept.Call
	caller  int         // its process id
	context *kfdContext // for /dev/kfd
	node    *renderNode // for a render node
	result  int         // of one that succeeds
}

// A handler answers one kind of ioctl.
type handler struct {
	since  int // the minor version of the driver that brought it
	answer func(*request)
}

// with makes a handler of a function that takes the ioctl's argument.
func with[Args any](since int, f func(*request, *Args) error) handler {
	return handler{since, func(r *request) {
		if args, ok := readArgs[Args](r); ok {
			finish(r, args, f(r, args))
		}
	}}
}

// parking is with for a function that may wait. It runs beside other requests, and takes the server's lock itself.
func parking[Args any](f func(*request, *Args) error) handler {
	return handler{0, func(r *request) {
		if args, ok := readArgs[Args](r); ok {
			r.waits.Go(func() { finish(r, args, f(r, args)) })
		}
	}}
}

// directions are the driver's own for /dev/kfd, and for DRM those that the caller agrees with.
func (r *request) directions() kfd.Request {
	if r.node != nil {
		return r.call.Request.Canonical() & r.call.Request
	}
	return r.call.Request.Canonical()
}

// sent is the part of an argument that the caller has. Older callers' structs are shorter.
func sent[Args any](r *request, args *Args) []byte {
	raw := kfd.Bytes(args)
	return raw[:min(len(raw), r.call.Request.Size())]
}

func readArgs[Args any](r *request) (*Args, bool) {
	args := new(Args)
	if r.directions().In() && r.call.Read(r.call.Buffer, sent(r, args)) != nil {
		r.reply("", unix.EFAULT)
		return nil, false
	}
	return args, true
}

// finish copies the argument back even after an error, as Linux does.
func finish[Args any](r *request, args *Args, err error) {
	if r.directions().Out() && r.call.Write(r.call.Buffer, sent(r, args)) != nil {
		err = unix.EFAULT
	}
	text := ""
	if r.config.Log != nil {
		text = describe(reflect.ValueOf(args).Elem())
	}
	r.reply(text, err)
}

func (r *request) reply(args string, err error) {
	if r.config.Log != nil {
		r.print(r.config.Log, "process %d: %v%s: %s", r.caller, r.call.Request, args, errnoName(err))
	}
	if err != nil {
		r.call.Fail(err)
	} else {
		r.call.Return(int64(r.result))
	}
}

// describe lists the fields of an argument that are not zero.
func describe(args reflect.Value) string {
	var text strings.Builder
	for field, value := range args.Fields() {
		switch {
		case !field.IsExported() || value.IsZero() || field.Type.Size() > 32:
		case value.CanUint() && value.Uint() > 9:
			fmt.Fprintf(&text, " %s=%#x", field.Name, value.Uint())
		default:
			fmt.Fprintf(&text, " %s=%v", field.Name, value)
		}
	}
	return text.String()
}

// readArray copies an array from the caller. Linux's kmalloc refuses one of more than 4 MiB.
func readArray[T any](r *request, at kfd.Pointer, count uint32) ([]T, error) {
	var one T
	if uint64(count)*uint64(len(kfd.Bytes(&one))) > 4<<20 {
		return nil, unix.ENOMEM
	}
	array := make([]T, count)
	if r.call.Read(uint64(at), kfd.SliceBytes(array)) != nil {
		return nil, unix.EFAULT
	}
	return array, nil
}

func (r *request) write(at kfd.Pointer, data []byte) error {
	if r.call.Write(uint64(at), data) != nil {
		return unix.EFAULT
	}
	return nil
}

// fileOf finds one of the caller's descriptors among the server's files.
func (r *request) fileOf(fd uint32) (*file, error) {
	id, err := r.call.File(int(int32(fd)))
	if err != nil {
		return nil, unix.EBADF
	}
	return cmp.Or(r.find(id, r.call.Thread, int(fd)), &file{}), nil
}

func (s *server) kfdIoctl(call *intercept.Call, context *kfdContext) {
	r := &request{server: s, call: call, context: context}
	r.caller, _ = call.Process() // zero for one that is gone
	h := s.handlers[call.Request.Canonical()]
	switch {
	case r.caller != context.client.process.ID || context.Err() != nil:
		r.reply("", unix.EBADF) // only the opener may use it
	case h.answer != nil && h.since <= s.config.Version:
		h.answer(r)
	case h.answer != nil || isProbe(call.Request):
		r.reply("", unix.EINVAL)
	default:
		r.reply("", s.unimplemented("the request "+call.Request.String()+" of /dev/kfd"))
	}
}

// isProbe recognises requests that ROCm makes as a matter of course, and does well without.
func isProbe(request kfd.Request) bool {
	const vendorDebugTrap = 0x82 // of AMD's own kernel
	return request.Number() == vendorDebugTrap
}

func handlers() map[kfd.Request]handler {
	return map[kfd.Request]handler{
		kfd.GetVersion:          with(0, (*request).getVersion),
		kfd.GetProcessApertures: with(0, (*request).getApertures),
		kfd.AcquireVM:           with(0, (*request).acquireVM),
		kfd.GetClockCounters:    with(0, (*request).getClockCounters),
		kfd.SetMemoryPolicy:     with(0, (*request).setMemoryPolicy),
		kfd.SetScratchBackingVA: with(0, (*request).setScratchBacking),
		kfd.SetTrapHandler:      with(0, (*request).setTrapHandler),
		kfd.GetTileConfig:       with(0, (*request).getTileConfig),
		kfd.SetXNACKMode:        with(kfd.MinorSVM, (*request).setXNACKMode),
		kfd.RuntimeEnable:       {kfd.MinorRuntimeEnable, parking((*request).runtimeEnable).answer},
		kfd.DebugTrap:           with(kfd.MinorRuntimeEnable, (*request).debugTrap),
		kfd.Profiler:            with(kfd.MinorProfiler, (*request).profiler),
		kfd.CreateProcess:       {kfd.MinorCreateProcess, func(r *request) { r.reply("", r.createProcess()) }},

		kfd.AllocMemory:     with(0, (*request).allocMemory),
		kfd.FreeMemory:      with(0, (*request).freeMemory),
		kfd.MapMemory:       with(0, (*request).mapMemory),
		kfd.UnmapMemory:     with(0, (*request).unmapMemory),
		kfd.SVM:             with(kfd.MinorSVM, (*request).svm),
		kfd.AvailableMemory: with(kfd.MinorAvailableMemory, (*request).availableMemory),
		kfd.ExportDMABuf:    with(kfd.MinorExportDMABuf, (*request).exportDMABuf),
		kfd.GetDMABufInfo:   with(0, (*request).getDMABufInfo),
		kfd.ImportDMABuf:    with(0, (*request).importDMABuf),
		ipcExport:           with(0, (*request).exportIPC),
		ipcImport:           with(0, (*request).importIPC),

		kfd.CreateQueue:       with(0, (*request).createQueue),
		kfd.DestroyQueue:      {0, (*request).destroyQueue},
		kfd.UpdateQueue:       with(0, (*request).updateQueue),
		kfd.SetCUMask:         with(0, (*request).setCUMask),
		kfd.GetQueueWaveState: with(0, (*request).getQueueWaveState),
		kfd.AllocQueueGWS:     with(0, (*request).allocQueueGWS),

		kfd.CreateEvent:  with(0, (*request).createEvent),
		kfd.DestroyEvent: with(0, (*request).destroyEvent),
		kfd.SetEvent:     with(0, (*request).setEvent),
		kfd.ResetEvent:   with(0, (*request).resetEvent),
		kfd.WaitEvents:   {0, (*request).waitEvents},

		kfd.DRMVersion:         with(0, (*request).drmVersion),
		kfd.DRMGetClient:       with(0, (*request).drmGetClient),
		kfd.DRMPrimeFDToHandle: with(0, (*request).gemImport),
		kfd.DRMGemMmap:         with(0, (*request).gemMmap),
		kfd.DRMGemVA:           with(0, (*request).gemVA),
		kfd.DRMGemClose:        with(0, (*request).gemClose),
		kfd.DRMInfo:            with(0, (*request).drmInfo),
		kfd.DRMGetCap:          with(0, (*request).drmGetCap),
		kfd.DRMPrimeHandleToFD: with(0, (*request).gemExport),
		kfd.DRMGemMetadata:     with(0, (*request).gemMetadata),
		kfd.DRMGemOp:           with(0, (*request).gemOp),

		kfd.DRMSyncCreate:         with(0, (*request).syncCreate),
		kfd.DRMSyncDestroy:        with(0, (*request).syncDestroy),
		kfd.DRMSyncExport:         with(0, (*request).syncExport),
		kfd.DRMSyncImport:         with(0, (*request).syncImport),
		kfd.DRMSyncReset:          with(0, (*request).syncReset),
		kfd.DRMSyncSignal:         with(0, (*request).syncSignal),
		kfd.DRMSyncTimelineSignal: with(0, (*request).syncTimelineSignal),
		kfd.DRMSyncQuery:          with(0, (*request).syncQuery),
		kfd.DRMSyncWait:           parking((*request).syncWait),
		kfd.DRMSyncTimelineWait:   parking((*request).syncTimelineWait),
		kfd.DRMSyncTransfer:       parking((*request).syncTransfer),
	}
}
