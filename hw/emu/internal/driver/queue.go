package driver

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/hw/emu/internal/cp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// maxQueues is how many a process can have. A queue's id is also the index of its doorbell.
const maxQueues = kfd.DoorbellPageSize / 8

// A Queue is a ring that a process has handed to a GPU.
type Queue struct {
	ID kfd.QueueID

	process      *Process
	vm           *vm
	kind         kfd.QueueType
	ring         *cp.Queue
	metadataRing uint64 // its size; only gfx1250 reads one
	engines      *int   // the count of SDMA queues that includes this one, or nil
	engine       int    // of an SDMA queue
	warned       bool   // of an erratum
	buffers      []*placement
	saveArea     hw.Addr
	area         cwsr.Area
	errorEvent   hw.EventID
	fault        atomic.Pointer[hw.Fault]
	serial       uint64 // among the machine's queues
	origins      []origin
	hung         bool
	paused       bool // by its own process
	destroyed    bool
}

func (q *Queue) String() string {
	kind := "compute"
	if q.engines != nil {
		kind = "copy"
	}
	index := q.vm.index
	if q.process.config.Served { // whose name has its node
		index %= len(q.process.machine.config.Topology.GPUs)
	}
	return fmt.Sprintf("%s, GPU %d, %s queue %d", q.process.config.Name, index, kind, q.ID)
}

// CreateQueue checks a request as Linux does. The event, unless zero, is set when the queue stops.
func (p *Process) CreateQueue(args *kfd.CreateQueueArgs, errorEvent hw.EventID) (q *Queue, err error) {
	err = p.locked(func() error {
		ringSize, err := checkRing(args.Ring, args.RingSize, args.Percentage, args.Priority)
		if err != nil {
			return err
		}
		if bits.OnesCount32(args.MetadataRingSize) > 1 {
			return Invalid("a metadata ring of %d bytes; it must be a power of two", args.MetadataRingSize)
		}
		if err := p.checkAcquired(args.GPU, syscall.ESRCH); err != nil {
			return err
		}
		v, err := p.workingVM(args.GPU)
		if err != nil {
			return err
		}
		if errorEvent != 0 {
			if _, err := p.event(errorEvent); err != nil {
				return err
			}
		}
		q = &Queue{process: p, vm: v, errorEvent: errorEvent, kind: args.Type}
		if args.Type == kfd.QueueAQL {
			q.metadataRing = uint64(args.MetadataRingSize)
		}
		if err := q.prepare(args, ringSize); err != nil {
			return err
		}
		return q.start(args, ringSize)
	})
	if err != nil {
		return nil, err
	}
	p.sched.Kick()
	return q, nil
}

func checkRing(ring hw.Addr, size, percentage, priority uint32) (ringSize uint64, err error) {
	switch {
	case percentage&0xff > kfd.MaxQueuePercentage: // the next byte picks an XCC, for PM4 queues
		return 0, Invalid("a queue's percentage is at most %d, not %d", kfd.MaxQueuePercentage, percentage&0xff)
	case priority > kfd.MaxQueuePriority:
		return 0, Invalid("a queue's priority is at most %d, not %d", kfd.MaxQueuePriority, priority)
	case ring > LastAddress:
		return 0, refuse(syscall.EFAULT, hw.ErrInvalid, "the ring at %v is not in user space", ring)
	case bits.OnesCount32(size) > 1:
		return 0, Invalid("a ring of %d bytes; it must be a power of two", size)
	}
	return uint64(max(size, kfd.MinRingSize)), nil
}

func (q *Queue) prepare(args *kfd.CreateQueueArgs, ringSize uint64) error {
	if max(args.ReadPointer, args.WritePointer, args.EOPBuffer, args.SaveArea) > LastAddress {
		return refuse(syscall.EFAULT, hw.ErrInvalid, "one of the queue's buffers is not in user space")
	}
	if err := q.chooseEngines(args); err != nil {
		return err
	}
	page := func(pointer hw.Addr) hw.Addr { return pointer &^ (hw.PageSize - 1) }
	needs := []need{
		{"the ring", args.Ring, ringSize + q.metadataRing},
		{"the write pointer", page(args.WritePointer), hw.PageSize},
		{"the read pointer", page(args.ReadPointer), hw.PageSize},
	}
	if q.engines == nil {
		more, err := q.computeNeeds(args)
		if err != nil {
			return err
		}
		needs = append(needs, more...)
	}
	for _, n := range needs {
		at, err := q.vm.wholeMapping(n)
		if err != nil {
			return err
		}
		q.buffers = append(q.buffers, at)
	}
	return q.checkScheduler()
}

// checkScheduler refuses what the firmware that schedules queues cannot take.
func (q *Queue) checkScheduler() error {
	v, limit := q.vm, 127
	if family := v.Target / 100; family == 904 || family == 905 {
		limit = 255
	}
	switch written := v.mapped[&q.buffers[1].Mapping]; {
	case v.queues >= limit:
		return refuse(syscall.ENOSPC, hw.ErrExhausted, "a process can have %d queues on GPU %d", limit, v.index)
	case v.Target.Major() >= 11 && written.device != v.device:
		return Invalid("the write pointer lies in a buffer of GPU %d; %v needs it in one of its own", written.device.index, v.Target)
	}
	return nil
}

func (q *Queue) chooseEngines(args *kfd.CreateQueueArgs) error {
	d := q.vm.device
	group := 0
	switch args.Type {
	case kfd.QueueAQL:
		return nil
	case kfd.QueuePM4:
		if xcc := xccOf(args); int(xcc) >= max(d.XCCs, 1) {
			return Invalid("GPU %d has no XCC %d", d.index, xcc)
		}
		return nil
	case kfd.QueueSDMA:
		// Only a process's first queue gets engine 0, which is what ROCr counts on where that has an erratum.
		if d.SDMAEngines > 1 && slices.ContainsFunc(q.process.queues, q.isOnFirstEngineBeside) {
			q.engine = 1
		}
	case kfd.QueueSDMAXGMI:
		group, q.engine = 1, d.SDMAEngines
	case kfd.QueueSDMAByEngine:
		if uint64(args.SDMAEngine) >= uint64(d.SDMAEngines+d.XGMISDMAEngines) {
			return Invalid("GPU %d has no SDMA engine %d", d.index, args.SDMAEngine)
		}
		q.engine = int(args.SDMAEngine)
		if q.engine >= d.SDMAEngines {
			group = 1
		}
	default:
		const notSupported = 524 // ENOTSUPP, which leaks from the kernel
		return refuse(notSupported, hw.ErrInvalid, "no queue is of type %d", args.Type)
	}
	limit := [...]int{d.SDMAEngines, d.XGMISDMAEngines}[group] * d.QueuesPerSDMAEngine
	q.engines = &d.sdmaQueues[group]
	if seed := q.process.machine.config.Compute.Seed; seed%seedsPerCrowding == crowdedSeed {
		return refuse(syscall.ENOMEM, hw.ErrExhausted, "all SDMA queues of GPU %d are in use by other processes, as seed %d has it", d.index, seed)
	}
	if *q.engines >= limit {
		return refuse(syscall.ENOMEM, hw.ErrExhausted, "all %d SDMA queues of GPU %d are in use", limit, d.index)
	}
	return nil
}

// One seed in 16 plays a GPU whose copy queues other processes hold.
const seedsPerCrowding, crowdedSeed = 16, 13

func (q *Queue) isOnFirstEngineBeside(other *Queue) bool {
	return other != nil && other.vm == q.vm && other.engines != nil && other.engine == 0
}

func xccOf(args *kfd.CreateQueueArgs) uint8 { return uint8(args.Percentage >> 8) }

// A need is memory that must be one whole mapping.
type need struct {
	what string
	addr hw.Addr
	size uint64
}

func (q *Queue) computeNeeds(args *kfd.CreateQueueArgs) (needs []need, err error) {
	if args.EOPBuffer != 0 {
		if args.EOPBufferSize < kfd.EOPBufferSize {
			return nil, Invalid("an end-of-pipe buffer of %d bytes; it needs %d", args.EOPBufferSize, kfd.EOPBufferSize)
		}
		needs = append(needs, need{"the end-of-pipe buffer", args.EOPBuffer, args.EOPBufferSize})
	}
	area := cwsr.For(q.vm.GPU)
	switch {
	case args.ControlStackSize != area.ControlStack:
		return nil, Invalid("a control stack of %d bytes; GPU %d needs exactly %d", args.ControlStackSize, q.vm.index, area.ControlStack)
	case args.SaveAreaSize < area.Size:
		return nil, Invalid("a context-save area of %d bytes for each XCC; GPU %d needs %d", args.SaveAreaSize, q.vm.index, area.Size)
	}
	area.Size = args.SaveAreaSize
	q.area, q.saveArea = area, args.SaveArea
	if q.process.isAlwaysMapped(q.vm, pagesAround(args.SaveArea, area.Total())) {
		return needs, nil
	}
	return append(needs, need{"the context-save area", args.SaveArea, area.Total()}), nil
}

func (v *vm) wholeMapping(n need) (*placement, error) {
	m := v.space.Find(n.addr)
	switch {
	case v.mapped[m] == nil:
		return nil, Invalid("%s at %v is not mapped to GPU %d", n.what, n.addr, v.index)
	case m.Start != n.addr || m.Size != PageRound(n.size):
		return nil, Invalid("%s at %v must be a whole mapping of %d bytes, but lies in one of %d at %v", n.what, n.addr, PageRound(n.size), m.Size, m.Start)
	}
	return v.mapped[m].placementOn(v), nil
}

func (q *Queue) start(args *kfd.CreateQueueArgs, ringSize uint64) error {
	p := q.process
	id := slices.Index(p.queues, nil)
	if id < 0 {
		id = len(p.queues)
		if id == maxQueues {
			return refuse(syscall.ENOMEM, hw.ErrExhausted, "a process can have %d queues", maxQueues)
		}
		p.queues = append(p.queues, nil)
	}
	q.ID, p.queues[id] = kfd.QueueID(id), q
	q.vm.queues++
	for _, at := range q.buffers {
		at.queues++
	}
	p.machine.queuesMade++
	q.serial = p.machine.queuesMade
	config := cp.Config{
		Kind: hw.AQL, GPU: q.vm.GPU, Shaders: q.vm.shaders, Space: q.vm.space, Driver: (*firmware)(q), Priority: hw.Priority(args.Priority),
		Ring: args.Ring, RingSize: ringSize, ReadPointer: args.ReadPointer, WritePointer: args.WritePointer,
		Doorbell: wordAt(q.vm.doorbells.Data, id), DoorbellID: uint32(id), SaveArea: q.saveArea, Area: q.area, Traps: &q.vm.traps,
		Observer: p.observer.QueueCreated(observe.QueueInfo{ID: p.machine.queuesMade, GPU: q.vm.GPU, Index: q.vm.index, Space: q.vm.space}),
	}
	config.Caches, config.Counters = q.vm.caches, q.vm.counters
	if q.engines != nil {
		config.Kind, config.Engine = hw.SDMA, q.engine
		*q.engines++
	} else if q.kind == kfd.QueuePM4 {
		config.Kind, config.XCC = hw.PM4, xccOf(args)
	}
	if trace := p.config.Trace; trace != nil {
		config.Trace = func(packet string) { trace(q.String(), packet) }
	}
	q.ring = p.machine.processor.NewQueue(config)
	if args.Percentage&0xff == 0 {
		q.paused = true
		q.ring.Update(true, config.Priority)
	}
	if p.session != nil {
		p.session.raiseForQueue(q, kfd.QueueNew)
	}
	if q.vm.evicted != nil {
		q.stop(q.vm.evicted)
	}
	return nil
}

// Queue finds one of the process's queues. Linux's errno for an unknown one depends on the call.
func (p *Process) Queue(id kfd.QueueID, unknown syscall.Errno) (q *Queue, err error) {
	err = p.locked(func() error {
		q = p.queueWithID(id)
		if q == nil {
			return refuse(unknown, hw.ErrInvalid, "no queue has the id %d", id)
		}
		return nil
	})
	return q, err
}

func (p *Process) queueWithID(id kfd.QueueID) *Queue {
	if uint64(id) >= uint64(len(p.queues)) {
		return nil
	}
	return p.queues[id]
}

// Ring writes the doorbell. It takes no lock.
func (q *Queue) Ring(value uint64) {
	q.ring.RingDoorbell(value)
	q.process.sched.Kick()
}

// Fault is what stopped the queue, or nil. It takes no lock.
func (q *Queue) Fault() *hw.Fault { return q.fault.Load() }

func (q *Queue) locked(f func() error) error {
	return q.process.locked(func() error {
		if q.destroyed {
			return refuse(syscall.EINVAL, hw.ErrClosed, "the queue has been destroyed")
		}
		return f()
	})
}

// Update changes a queue's priority. A percentage of zero suspends it, as does a null ring.
func (q *Queue) Update(args *kfd.UpdateQueueArgs) error {
	defer q.process.sched.Kick()
	return q.locked(func() error {
		ringSize, err := checkRing(args.Ring, args.RingSize, args.Percentage, args.Priority)
		if err != nil {
			return err
		}
		if args.Ring != 0 {
			at, err := q.vm.wholeMapping(need{"the ring", args.Ring, ringSize + q.metadataRing})
			if err != nil {
				return refuse(syscall.EFAULT, hw.ErrInvalid, "the new ring at %v is not a whole mapping of %d bytes", args.Ring, ringSize)
			}
			q.buffers[0].queues--
			at.queues++
			q.buffers[0], q.ring.Ring, q.ring.RingSize = at, args.Ring, ringSize
		}
		q.paused = args.Percentage&0xff == 0 || args.Ring == 0
		q.ring.Update(q.paused || q.process.session.holds(q) != nil, hw.Priority(args.Priority))
		return nil
	})
}

// SetCUMask confines the queue to some compute units.
func (q *Queue) SetCUMask(mask hw.CUMask) error {
	defer q.process.sched.Kick()
	return q.locked(func() error {
		if len(mask) == 0 {
			return Invalid("an empty CU mask")
		}
		const evenBits = 0x55555555
		for i, word := range mask {
			if chip.GenOf(q.vm.Target).CUsPerUnit() == 2 && word&evenBits != word>>1&evenBits {
				return Invalid("word %d of the CU mask, %#x, splits a pair; %v enables compute units two at a time", i, word, q.vm.Target)
			}
		}
		q.ring.SetCUMask(slices.Clone(mask))
		return nil
	})
}

// ControlStacks copies the start of each block of a suspended queue's context-save area, up to its waves.
func (q *Queue) ControlStacks() (area cwsr.Area, stacks [][]byte, err error) {
	err = q.locked(func() error {
		if q.engines != nil || !q.ring.Suspended() {
			return Invalid("only a suspended compute queue has saved waves")
		}
		port := mem.Port{Space: q.vm.space}
		for xcc := range q.area.XCCs {
			stacks = append(stacks, make([]byte, q.area.ControlStack))
			port.Read(q.saveArea+hw.Addr(q.area.Block(xcc)), stacks[xcc])
		}
		if port.Fault != nil {
			return refuse(syscall.EFAULT, hw.ErrInvalid, "%v", port.Fault)
		}
		return nil
	})
	return q.area, stacks, err
}

// SetGWS gives the queue the GPU's global wave sync resources, or takes them back. One queue of a process has them.
func (q *Queue) SetGWS(hold bool) error {
	return q.locked(func() error {
		switch holder := q.vm.gws; {
		case hold && holder != nil:
			return busy("queue %d already has the global wave sync resources", holder.ID)
		case hold:
			q.vm.gws = q
		case holder == q:
			q.vm.gws = nil
		default:
			return Invalid("the queue has no global wave sync resources to give back")
		}
		q.ring.GWS = hold
		return nil
	})
}

// Destroy ends the queue and its waves.
func (q *Queue) Destroy() error {
	return q.locked(func() error {
		q.destroy()
		return nil
	})
}

func (q *Queue) destroy() {
	q.destroyed, q.process.queues[q.ID] = true, nil
	q.ring.Destroy()
	if s := q.process.session; s != nil {
		s.forgetQueue(q)
	}
	q.vm.copyTime += q.ring.CopyTime
	q.vm.queues--
	if q.vm.gws == q {
		q.vm.gws = nil
	}
	for _, at := range q.buffers {
		at.queues--
	}
	if q.engines != nil {
		*q.engines--
	}
	if q.hung {
		q.process.machine.reset(q.vm.device, hw.ErrDeviceReset, "a hung queue could not be preempted")
	}
}

// stop halts the queue, and tells those who wait in this process. The first fault is the one that it keeps.
func (q *Queue) stop(fault *hw.Fault) {
	q.ring.Halt()
	q.hung = false
	if !q.fault.CompareAndSwap(nil, fault) {
		return
	}
	if e := q.process.events[q.errorEvent]; e != nil {
		q.process.set(e)
	}
}

// A firmware is a queue as its packet processor sees it.
type firmware Queue

func (f *firmware) Interrupt(id hw.EventID) { f.process.interrupt(id) }

func (f *firmware) Erratum(text string) {
	if !f.warned {
		f.warned = true
		f.process.machine.config.Log.Warn(fmt.Sprintf("%v: as can happen on %v, %s", (*Queue)(f), f.vm.Target, text))
	}
}

func (f *firmware) Retired() { f.vm.activity.change(f.process.sched.Clock.Elapsed(), -1) }

func (f *firmware) Expired() error { return f.process.machine.expired }

func (f *firmware) Dispatched() {
	f.vm.activity.change(f.process.sched.Clock.Elapsed(), 1)
	if tell := f.process.config.Dispatched; tell != nil {
		tell(f.process.machine.processor.Stats().Instructions)
	}
	if m := f.process.machine; len(m.pending) > 0 {
		m.injectAtDispatch((*Queue)(f))
	}
	f.vm.counts[atDispatch]++
}

func (f *firmware) Stopped(fault *hw.Fault, status aql.Status) {
	q, p := (*Queue)(f), f.process
	if fault.Wave != nil {
		p.findSource(fault.Wave)
	}
	q.stop(fault)
	if p.config.Stopped != nil {
		p.config.Stopped(q.String(), fault)
	}
	switch {
	case p.session != nil && p.session.takes(q, fault, status):
	case errors.Is(fault, hw.ErrMemoryFault):
		p.pageFault(q.vm, fault)
	case q.engines != nil:
		// A copy engine has no way to report a bad packet. It hangs, until the driver resets it.
		p.raiseReset(q.vm, kfd.HardwareException{ResetCause: kfd.ResetCauseHang})
	case p.hasRuntime():
		q.reportException(exceptionOf(fault, status))
	default:
		q.ring.ReportStatus(status)
	}
}

func (p *Process) pageFault(v *vm, fault *hw.Fault) {
	if p.config.Served {
		v.evicted = fault
		p.stopQueues(v, fault)
	}
	var data kfd.EventData
	*data.MemoryException() = v.describePageFault(fault)
	p.raise(kfd.EventMemoryFault, data)
}

func (v *vm) describePageFault(fault *hw.Fault) (exception kfd.MemoryException) {
	exception.Addr = fault.Addr &^ (hw.PageSize - 1)
	exception.GPU = v.ID
	switch m := v.space.Find(fault.Addr); {
	case m != nil && m.Access&mem.Execute == 0 && fault.Wave != nil && fault.Addr-fault.Wave.PC < hw.PageSize:
		exception.NoExecute = 1
	case m != nil && m.Access&mem.Write == 0:
		exception.ReadOnly = 1
	default:
		exception.NotPresent = 1
	}
	return exception
}

func (p *Process) raiseReset(v *vm, exception kfd.HardwareException) {
	var data kfd.EventData
	exception.GPU = v.ID
	*data.HardwareException() = exception
	p.raise(kfd.EventHardwareException, data)
}

func (p *Process) stopQueues(v *vm, fault *hw.Fault) {
	for _, q := range p.queues {
		if q != nil && q.vm == v {
			q.stop(fault)
		}
	}
}

// reportException uses the route that the header of the context-save area names.
func (q *Queue) reportException(exception kfd.Exceptions) {
	port := mem.Port{Space: q.vm.space}
	var raw [cwsr.HeaderSize]byte
	port.Read(q.saveArea, raw[:])
	header, err := cwsr.ReadHeader(raw[:])
	if err != nil || header.ErrorReason == 0 {
		return
	}
	port.Store64(header.ErrorReason, port.Load64(header.ErrorReason)|uint64(exception))
	if e := q.process.events[header.ErrorEvent]; e != nil {
		q.process.set(e)
	}
}

func exceptionOf(fault *hw.Fault, status aql.Status) kfd.Exceptions {
	if errors.Is(fault, hw.ErrPreemption) {
		return kfd.PreemptionError
	}
	switch status {
	case aql.StatusBadDimensions:
		return kfd.PacketDimensions
	case aql.StatusBadLDSSize:
		return kfd.PacketLDSSize
	case aql.StatusBadCode:
		return kfd.PacketCode
	case aql.StatusBadBlockSize:
		return kfd.PacketWorkgroupSize
	case aql.StatusOutOfVGPRs:
		return kfd.PacketRegisters
	case aql.StatusBadVendorPacket:
		return kfd.PacketVendorUnsupported
	case aql.StatusIllegalInstruction:
		return kfd.WaveIllegalInstruction
	case aql.StatusTrap:
		return kfd.WaveAbort
	default:
		return kfd.PacketUnsupported
	}
}
