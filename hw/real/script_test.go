//go:build linux && (amd64 || arm64)

package real

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"testing"
	"testing/fstest"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
)

// A scriptedDriver plays what the emulator's /dev/kfd does not: old versions, refusals, interrupted calls
// and GPU resets. It runs no queue.
type scriptedDriver struct {
	minor uint32
	files fstest.MapFS
	env   map[string]string

	mu       sync.Mutex
	changed  sync.Cond
	denied   map[string]error
	failures map[kfd.Request][]error // the next answers
	log      []kfd.Request
	serial   uint64
	buffers  map[kfd.Handle]kfd.AllocMemoryArgs
	queues   map[kfd.QueueID]kfd.CreateQueueArgs
	events   map[hw.EventID]*scriptedEvent
	traps    hw.Addr

	hasEventPage map[int]bool // by descriptor
}

type scriptedEvent struct {
	kind kfd.EventType
	fd   int
	set  bool
	data [4]uint64
}

const scriptedDoorbell = 0x28 // in a page that is not at offset zero

func newScriptedDriver(minor uint32, gpus int) *scriptedDriver {
	return newScriptedDriverOf(90010, minor, gpus)
}

func newScriptedDriverOf(target hw.Target, minor uint32, gpus int) *scriptedDriver {
	topology := hw.Topology{CPUs: []hw.CPU{{Cores: 1, MemoryBytes: 1 << 30}}}
	for i := range gpus {
		topology.GPUs = append(topology.GPUs, hw.GPU{
			ID: hw.GPUID(100 + i), Node: hw.NodeID(1 + i), Target: target, UniqueID: 0xabc0_0000_0000_0000 + uint64(i)<<48,
			XCCs: 1, ShaderEngines: 1, ArraysPerEngine: 1, ComputeUnits: 2, SIMDsPerCU: 4, WavesPerSIMD: 8, WaveSize: 64,
			LDSBytes: 64 << 10, VRAMBytes: 1 << 30, LargeBAR: true, Firmware: 92,
		})
	}
	d := &scriptedDriver{
		minor: minor, files: fstest.MapFS{}, env: map[string]string{}, denied: map[string]error{},
		failures: map[kfd.Request][]error{}, buffers: map[kfd.Handle]kfd.AllocMemoryArgs{},
		queues: map[kfd.QueueID]kfd.CreateQueueArgs{}, events: map[hw.EventID]*scriptedEvent{}, hasEventPage: map[int]bool{},
	}
	d.changed.L = &d.mu
	for name, data := range sysfs.Render(&topology) {
		d.files[kfd.TopologyPath[1:]+"/"+name] = &fstest.MapFile{Data: data}
	}
	return d
}

func (d *scriptedDriver) host() *host {
	return &host{system: d, lookupEnv: func(name string) (string, bool) {
		value, set := d.env[name]
		return value, set
	}}
}

func mustOpen(t *testing.T, h *host) *client {
	t.Helper()
	c, err := h.open(Backend{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() }) // some tests close it themselves
	return c
}

func (d *scriptedDriver) root() fs.FS { return d.files }

func (d *scriptedDriver) open(path string) (int, error) {
	if err := d.denied[path]; err != nil {
		return -1, err
	}
	fd, err := unix.MemfdCreate("scripted", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.hasEventPage, fd)
	return fd, unix.Ftruncate(fd, 1<<44)
}

func (d *scriptedDriver) fail(request kfd.Request, errs ...error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failures[request] = errs
}

func (d *scriptedDriver) count(request kfd.Request) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(d.log), func(r kfd.Request) bool { return r != request }))
}

// raise sets the events that match, and gives them data.
func (d *scriptedDriver) raise(match func(hw.EventID, *scriptedEvent) bool, data kfd.EventData) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, e := range d.events {
		if match(id, e) {
			e.set, e.data = true, data.Union
		}
	}
	d.changed.Broadcast()
}

// follow is the kernel's view of a pointer in a request.
func follow[T any, P ~uint64](pointer P, count uint32) []T {
	return unsafe.Slice(*(**T)(unsafe.Pointer(&pointer)), count)
}

func (d *scriptedDriver) ioctl(fd int, request kfd.Request, args unsafe.Pointer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.log = append(d.log, request)
	if next := d.failures[request]; len(next) > 0 {
		d.failures[request] = next[1:]
		if next[0] != nil {
			return next[0]
		}
	}
	d.serial++
	switch request {
	case kfd.GetVersion:
		*(*kfd.GetVersionArgs)(args) = kfd.GetVersionArgs{Major: 1, Minor: d.minor}
	case kfd.GetProcessApertures:
		args := (*kfd.GetProcessAperturesArgs)(args)
		for i := range args.Count {
			follow[kfd.Apertures](args.Apertures, args.Count)[i] = kfd.Apertures{GPU: hw.GPUID(100 + i), LDSBase: 1 << 48, GPUVMLimit: 1<<47 - 1}
		}
		args.Count = 8
	case kfd.DRMInfo:
		if args := (*kfd.DRMInfoArgs)(args); args.Query == kfd.InfoMemory {
			follow[kfd.HeapInfo](args.ReturnPointer, 1)[0] = kfd.HeapInfo{UsableHeapSize: 1000, HeapUsage: 300}
		}
	case kfd.AllocMemory:
		args := (*kfd.AllocMemoryArgs)(args)
		args.Handle, args.MmapOffset = kfd.Handle(d.serial), d.serial<<30
		d.buffers[args.Handle] = *args
	case kfd.FreeMemory:
		delete(d.buffers, (*kfd.FreeMemoryArgs)(args).Handle)
	case kfd.SetTrapHandler:
		d.traps = (*kfd.SetTrapHandlerArgs)(args).Data
	case kfd.CreateQueue:
		args := (*kfd.CreateQueueArgs)(args)
		args.Queue, args.DoorbellOffset = kfd.QueueID(d.serial), 1<<43+scriptedDoorbell
		d.queues[args.Queue] = *args
	case kfd.DestroyQueue:
		delete(d.queues, (*kfd.DestroyQueueArgs)(args).Queue)
	case kfd.CreateEvent:
		args := (*kfd.CreateEventArgs)(args)
		if args.EventPage != 0 {
			if d.hasEventPage[fd] {
				return unix.EINVAL
			}
			d.hasEventPage[fd] = true
		}
		args.Event, args.Slot = hw.EventID(d.serial), uint32(d.serial)
		d.events[args.Event] = &scriptedEvent{kind: args.Type, fd: fd}
	case kfd.DestroyEvent:
		delete(d.events, (*kfd.DestroyEventArgs)(args).Event)
	case kfd.SetEvent:
		d.events[(*kfd.SetEventArgs)(args).Event].set = true
		d.changed.Broadcast()
	case kfd.WaitEvents:
		d.wait((*kfd.WaitEventsArgs)(args))
	case kfd.AcquireVM, kfd.SetMemoryPolicy, kfd.SetXNACKMode, kfd.MapMemory, kfd.UnmapMemory, kfd.CreateProcess, kfd.RuntimeEnable:
	default:
		return fmt.Errorf("%v is not scripted", request)
	}
	return nil
}

// wait has no ages: the first waiter to see an event takes it.
func (d *scriptedDriver) wait(args *kfd.WaitEventsArgs) {
	waits := follow[kfd.EventData](args.Events, args.Count)
	for args.Result = kfd.WaitTimeout; ; d.changed.Wait() {
		for i := range waits {
			if e := d.events[waits[i].Event]; e.set {
				e.set, waits[i].Union, args.Result = false, e.data, kfd.WaitComplete
			}
		}
		if args.Result == kfd.WaitComplete || args.Milliseconds == 0 {
			return
		}
	}
}
