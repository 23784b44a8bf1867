package driver

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/google/btree"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/internal/fabric"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/sched"
	"github.com/pumice-gpu/pumice/hw/emu/internal/trap"
	"github.com/pumice-gpu/pumice/hw/emu/internal/weak"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// The addresses that a process may map, as on gfx9 and newer.
const (
	FirstAddress hw.Addr = 0x10000
	LastAddress  hw.Addr = 1<<47 - 1
)

// AperturesOf gives the ranges of addresses that have a meaning on a GPU.
func AperturesOf(gpu *hw.GPU) kfd.Apertures {
	const last = 1<<32 - 1
	lastScratch := hw.Addr(last)
	if chip.GenOf(gpu.Target) == chip.CDNA5 {
		lastScratch = 1<<57 - 1 // an address there names a wave and a lane too
	}
	return kfd.Apertures{
		GPU:     gpu.ID,
		LDSBase: gpu.LDSAperture, LDSLimit: gpu.LDSAperture + last,
		ScratchBase: gpu.ScratchAperture, ScratchLimit: gpu.ScratchAperture + lastScratch,
		GPUVMBase: FirstAddress, GPUVMLimit: LastAddress,
	}
}

// ProcessConfig describes a client.
type ProcessConfig struct {
	Name string // for reports; empty for a number
	// Command is the start of a served program's command line.
	Command string
	Node    int
	PID     int // of a served client
	// Subscribers follow this process, and hear of each event before the machine's do.
	Subscribers []observe.Subscriber
	// Host is the program's own memory. If it is nil, GPUs reach only what [Process.Lend] gives them.
	Host mem.Host
	// Closed, unless nil, is called when the process has no more use for Host.
	Closed func()
	// Served marks a client of /dev/kfd. A page fault stops all its queues on that GPU, as Linux has it. An
	// injected failure of an allocation also fails the one retry that ROCr makes, which would hide it.
	Served bool
	// Carves is set for a client whose buffers are not its allocations; see [Process.Allocated].
	Carves bool
	// These, unless nil, hear of each fault, each packet, and each kernel before it runs. None may call the driver.
	// Dispatched is told the wave instructions of the machine's dispatches that have ended.
	Dispatched func(instructions uint64)
	Stopped    func(queue string, fault *hw.Fault)
	Trace      func(queue, packet string)
}

// A Process is what Linux keeps for one client: an address space on each GPU, buffers, queues and events.
type Process struct {
	config  ProcessConfig
	machine *Machine
	sched   *sched.Scheduler
	ctx     context.Context
	cancel  context.CancelFunc
	closed  bool
	spared  []*sparedPages

	vms          []*vm
	buffers      map[kfd.Handle]*buffer
	lastBuffer   uint32
	latestBuffer *buffer // that was allocated; nil once it is freed
	observer     observe.Process
	code         []loadedCode
	queues       []*Queue // by id; nil where one was destroyed

	cache     *mem.Cache // of config.Host, or nil
	xnack     bool
	ranges    *btree.BTreeG[*svmRange]
	lent      *mem.Space
	lentPages map[hw.Addr]*Object
	pins      map[hw.Addr]pinnedAddress
	claims    []capture.Allocation // in ranges

	events     map[hw.EventID]*event
	slots      []*event // the signal events, by id
	lastEvent  hw.EventID
	mailboxes  []byte
	eventPage  *buffer // that holds them, or nil
	sleepers   map[*sched.Waiter]struct{}
	runtime    kfd.RuntimeInfo
	session    *Session // nil unless a debugger is attached
	endpoints  []*fabric.Endpoint
	copyOrigin any
}

// A vm is a process's share of one GPU.
type vm struct {
	*device
	space     *mem.Space // nil until it is acquired
	caches    *weak.View // nil if memory is coherent
	registers *buffer    // the page through which the host flushes its stores, or nil
	mapped    map[*mem.Mapping]*buffer
	doorbells mem.Pages
	queues    int
	gws       *Queue
	copyTime  time.Duration // of the queues that are gone
	refused   uint64        // the size of the last allocation, if it failed by injection
	broken    *hw.Fault     // why the process can no longer use the GPU
	evicted   *hw.Fault     // why its queues there no longer run
	traps     trap.Settings
}

// NewProcess admits a client.
func (m *Machine) NewProcess(config ProcessConfig) (*Process, error) {
	m.sched.Lock()
	defer m.sched.Unlock()
	if err := m.Err(); err != nil {
		return nil, err
	}
	m.serial++
	if config.Name == "" {
		config.Name = fmt.Sprintf("context %d", m.serial)
	}
	p := &Process{
		config: config, machine: m, sched: m.sched,
		buffers:  map[kfd.Handle]*buffer{},
		events:   map[hw.EventID]*event{},
		slots:    []*event{nil}, // zero names no event
		sleepers: map[*sched.Waiter]struct{}{},

		cache: m.newCache(config.Host), ranges: newRanges(),
		lent: mem.NewSpace(), lentPages: map[hw.Addr]*Object{}, pins: map[hw.Addr]pinnedAddress{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	gpus := len(m.config.Topology.GPUs)
	for _, d := range m.devices[config.Node*gpus:][:gpus] {
		if !d.lost {
			p.vms = append(p.vms, &vm{device: d})
		}
	}
	p.xnack = !slices.ContainsFunc(p.vms, func(v *vm) bool { return !v.XNACK })
	p.subscribe()
	m.processes = append(m.processes, p)
	return p, nil
}

// Close destroys everything that the process has, and fails its waiters.
func (p *Process) Close() error {
	return p.locked(func() error {
		p.close()
		return nil
	})
}

func (p *Process) close() {
	if p.session != nil {
		p.session.end()
	}
	p.dropEndpoints()
	for _, q := range p.queues {
		if q != nil {
			q.destroy()
		}
	}
	for _, b := range p.buffers {
		for len(b.mappings) > 0 {
			b.unmap(b.mappings[0].vm)
		}
		p.free(b)
	}
	p.forgetRanges(span{0, LastAddress + 1})
	for m := range p.lent.Within(0, LastAddress+1) {
		p.takeBack(m)
	}
	if p.cache != nil {
		p.cache.Close()
	}
	if p.config.Closed != nil {
		p.config.Closed()
	}
	for _, v := range p.vms {
		if v.profiler == p {
			v.profiler = nil
		}
		if v.doorbells.Release != nil {
			v.doorbells.Release()
		}
	}
	p.closed = true
	p.wakeAll()
	p.cancel()
	p.machine.processes = slices.DeleteFunc(p.machine.processes, func(other *Process) bool { return other == p })
}

// sparePages keeps the host's views of a process's buffers valid while anything refers to the process. Its
// owner did not ask for it to end, and may still be reading a signal.
func (p *Process) sparePages() {
	for _, b := range p.buffers {
		p.spared = append(p.spared, b.spare())
	}
	for _, o := range p.lentPages {
		p.spared = append(p.spared, o.spare())
	}
}

func (o *Object) spare() *sparedPages {
	if o.spared == nil && o.Pages.Release != nil {
		o.spared = new(sparedPages)
		runtime.AddCleanup(o.spared, func(release func()) { release() }, o.Pages.Release)
		o.Pages.Release = nil
	}
	return o.spared
}

// sparedPages has a pointer in it, so that Go collects each one by itself.
type sparedPages struct{ _ *byte }

// locked runs f under the machine's lock, unless the process has ended.
func (p *Process) locked(f func() error) error {
	p.sched.Lock()
	defer p.sched.Unlock()
	if p.closed {
		return closed()
	}
	return f()
}

// Err is nil until the process has ended.
func (p *Process) Err() error {
	if p.ctx.Err() != nil {
		return closed()
	}
	return nil
}

// GPUs lists the devices that were present when the process began.
func (p *Process) GPUs() []*hw.GPU {
	gpus := make([]*hw.GPU, len(p.vms))
	for i, v := range p.vms {
		gpus[i] = v.GPU
	}
	return gpus
}

// GPU finds one of the process's devices.
func (p *Process) GPU(id hw.GPUID) (*hw.GPU, error) {
	v, err := p.vm(id)
	if err != nil {
		return nil, err
	}
	return v.GPU, nil
}

func (p *Process) vm(id hw.GPUID) (*vm, error) {
	for _, v := range p.vms {
		if v.ID == id {
			return v, nil
		}
	}
	return nil, Invalid("no GPU has the id %d", id)
}

// workingVM finds a GPU on which the process may start something new.
func (p *Process) workingVM(id hw.GPUID) (*vm, error) {
	v, err := p.vm(id)
	switch {
	case err != nil:
		return nil, err
	case p.machine.expired != nil:
		return nil, p.machine.expired
	case v.lost:
		return nil, refuse(syscall.ENODEV, hw.ErrDeviceLost, "GPU %d cannot be used again", v.index)
	case v.broken != nil:
		return nil, refuse(syscall.EIO, v.broken.Kind, "open a new context to use GPU %d again", v.index)
	}
	return v, p.checkAcquired(id, syscall.ENODEV)
}

// CheckAcquired fails unless the process has its address space on a GPU. Linux's errno depends on the call.
func (p *Process) CheckAcquired(id hw.GPUID, errno syscall.Errno) error {
	return p.locked(func() error { return p.checkAcquired(id, errno) })
}

func (p *Process) checkAcquired(id hw.GPUID, errno syscall.Errno) error {
	v, err := p.vm(id)
	if err == nil && v.space == nil {
		return refuse(errno, hw.ErrInvalid, "the VM of GPU %d has not been acquired", v.index)
	}
	return err
}

// AcquireVM gives the process an address space on a GPU. The doorbells are [kfd.DoorbellPageSize] bytes,
// which the process releases as it ends.
func (p *Process) AcquireVM(id hw.GPUID, doorbells mem.Pages) error {
	return p.locked(func() error {
		v, err := p.vm(id)
		if err != nil {
			return err
		}
		if v.space != nil {
			return busy("the process already has a VM on GPU %d", v.index)
		}
		v.space, v.mapped, v.doorbells = mem.NewSpace(), map[*mem.Mapping]*buffer{}, doorbells
		v.caches = v.l2.NewView(v.space, func() bool { return p.hostFlushed(v) })
		if p.cache != nil {
			v.space.SetCache(p.cache)
		}
		p.setPager(v)
		for _, r := range p.rangesIn(span{0, LastAddress + 1}) {
			p.remap(r)
		}
		return nil
	})
}

// EnableRuntime chooses whether queue errors go to the word that the context-save header names, or else to
// the queue's inactive signal. If a debugger is attached, the caller must then call [Session.AwaitAcknowledgement].
func (p *Process) EnableRuntime(args *kfd.RuntimeEnableArgs) (s *Session, err error) {
	err = p.locked(func() error {
		s = p.session
		enable := args.ModeMask&kfd.RuntimeModeEnable != 0
		switch {
		case s != nil && s.awaited: // a signal has interrupted the wait
			return nil
		case enable && p.hasRuntime():
			return busy("the runtime is already enabled")
		case enable && p.hasQueues():
			return refuse(syscall.EEXIST, hw.ErrInvalid, "the runtime must be enabled before any queue exists")
		case enable:
			p.runtime = kfd.RuntimeInfo{RDebug: args.RDebug, State: kfd.RuntimeEnabled, TTMPSetup: args.ModeMask / kfd.RuntimeModeSaveTTMP & 1}
		default:
			p.runtime = kfd.RuntimeInfo{}
		}
		for _, v := range p.vms {
			v.traps.KeepsWaves = p.runtime.RDebug != 0
		}
		if s != nil {
			s.announceRuntime()
		}
		return nil
	})
	return s, err
}

func (p *Process) hasRuntime() bool { return p.runtime.State == kfd.RuntimeEnabled }

// SetTrapHandler names the code that a wave of the process enters when it traps on a GPU, and the address that it is given.
func (p *Process) SetTrapHandler(id hw.GPUID, code, data hw.Addr) error {
	return p.locked(func() error {
		if err := p.checkAcquired(id, syscall.ESRCH); err != nil {
			return err
		}
		v, err := p.vm(id)
		p.machine.processor.Settle()
		v.traps.Handler, v.traps.Data = code, data
		return err
	})
}

// LockForProfiling makes the process the only one that may profile a GPU, or undoes that.
func (p *Process) LockForProfiling(id hw.GPUID, lock bool) error {
	return p.locked(func() error {
		switch v, err := p.vm(id); {
		case err != nil:
			return err
		case lock && v.profiler == nil:
			v.profiler = p
		case lock && v.profiler == p:
			return refuse(syscall.EALREADY, hw.ErrBusy, "the process profiles GPU %d already", v.index)
		case lock:
			return busy("%s profiles GPU %d", v.profiler.config.Name, v.index)
		case v.profiler == p:
			v.profiler = nil
		default:
			return Invalid("the process does not profile GPU %d", v.index)
		}
		return nil
	})
}

// Poll lets the machine take one step.
func (p *Process) Poll(ctx context.Context) error {
	return p.locked(func() error {
		// A stepped machine that has halted must still give its tasks the turns in which they end.
		if p.machine.expired != nil && p.machine.config.FreeRunning {
			return p.machine.expired
		}
		return p.afterWait(p.sched.Poll(ctx))
	})
}

// Sleep lets d pass on the machine's clock.
func (p *Process) Sleep(ctx context.Context, d time.Duration) error {
	return p.locked(func() error {
		if err := p.wait(ctx, p.sched.NewWaiter(), d); err != hw.ErrTimeout { //nolint:errorlint // not a ctx whose cause wraps it
			return err
		}
		return nil
	})
}

// wait is the scheduler's, but it ends with the process too.
func (p *Process) wait(ctx context.Context, w *sched.Waiter, timeout time.Duration) error {
	if p.machine.expired != nil {
		return p.machine.expired
	}
	p.sleepers[w] = struct{}{}
	defer delete(p.sleepers, w)
	return p.afterWait(p.sched.Wait(ctx, w, timeout))
}

func (p *Process) afterWait(err error) error {
	switch {
	case p.closed:
		return closed()
	case p.machine.expired != nil:
		return p.machine.expired
	}
	return err
}

func (p *Process) wakeAll() {
	for w := range p.sleepers {
		p.sched.Wake(w)
	}
}

// Go starts background work, whose ctx ends with the process.
func (p *Process) Go(task func(context.Context)) {
	p.sched.Lock()
	defer p.sched.Unlock()
	p.sched.Go(p.ctx, task)
}
