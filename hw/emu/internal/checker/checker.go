// Package checker subscribes to a machine's events on behalf of the checkers, and passes them on to those that are on.
// Each instruction is decoded, and its addresses are worked out, once for all of them.
//
// The checkers are the packages bounds, race, uninit, timing, flight, coherence and barrier. They share code, access, region,
// shadow and report, and none imports another.
package checker

import (
	"sync"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/bounds"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/code"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/coherence"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/flight"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/race"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/region"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/shadow"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/timing"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/uninit"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/observe"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/source"
)

// Serial is the checkers that keep records of global memory, and so need the machine to run on one thread.
const Serial = check.Race | check.Uninit | check.Coherence

// A Machine is the checkers of one machine.
type Machine struct {
	*report.Log
	checkers   check.Set
	threads    int
	operations uint64 // dispatches and copies so far
}

// New is for a pool of so many threads.
func New(config check.Config, threads int) *Machine {
	return &Machine{Log: report.NewLog(config.Suppress), checkers: config.Checkers, threads: threads}
}

func (m *Machine) has(checkers check.Set) bool { return m.checkers&checkers != 0 }

// Subscribe is an [observe.Subscriber].
func (m *Machine) Subscribe(client observe.Client) observe.Process {
	p := &process{
		SignalObserver: observe.NopProcess{},
		machine:        m, client: client, reporter: m.NewReporter(client.Name(), client.Command()), regions: region.NewMap(), programs: map[programKey]*program{},
	}
	p.arrays = map[kernel][]source.Extent{}
	if m.has(check.Race) {
		p.race = race.NewProcess(p.reporter, p.regions)
		p.SignalObserver = p.race
	}
	return p
}

// A process keeps the regions of one address space up to date.
type process struct {
	hw.SignalObserver
	machine   *Machine
	client    observe.Client
	reporter  *report.Reporter
	pools     region.Pools
	regions   *region.Map
	race      *race.Process // nil without that checker
	coherence coherence.Process

	arrays map[kernel][]source.Extent

	mutex    sync.Mutex // guards programs
	programs map[programKey]*program
}

func (p *process) Allocated(m observe.Memory) {
	p.pools.Forget(m.Addr, m.Reserved)
	p.addShadow(p.regions.Allocate(m), m)
}

func (p *process) Claimed(m observe.Memory) {
	p.pools.Forget(m.Addr, m.Reserved)
	p.addShadow(p.regions.Claim(m), m)
}

func (p *process) Pooled(addr hw.Addr, size uint64) {
	switch {
	case !p.machine.has(check.Mem):
	case size == 0:
		p.pools.TakeBack(addr)
	default:
		p.pools.Give(addr, size)
	}
}

func (p *process) Confined(whole observe.Range, parts []observe.Range) {
	if p.machine.has(check.Mem) {
		p.pools.Confine(whole, parts)
	}
}

func (p *process) Transferring(t observe.Transfer) {
	if p.race != nil {
		p.race.Transferring(t)
	}
}

func (p *process) TransferQueued(addr hw.Addr) {
	if p.race != nil {
		p.race.TransferQueued(addr)
	}
}

func (p *process) addShadow(r *region.Region, m observe.Memory) {
	if p.machine.has(check.Uninit) && m.Unwritten != nil {
		r.Shadow = shadow.OfDevice(m.Unwritten, m.Hidden)
	}
}

func (p *process) Freed(addr hw.Addr) {
	r := p.regions.Free(addr)
	if r == nil {
		return
	}
	p.pools.Forget(r.Start, r.Reserved)
	if p.race != nil {
		p.race.Forget(r.Start, r.Reserved)
	}
}

func (p *process) Unmapped(addr hw.Addr, size uint64) {
	p.regions.Unmap(addr, size)
	if p.race != nil {
		p.race.Forget(addr, size)
	}
}

func (p *process) Released(addr hw.Addr) { p.regions.Release(addr) }

func (p *process) Shared(addr hw.Addr, size uint64) { p.regions.DropShadows(addr, size) }

func (p *process) Loaded(c *observe.Code) {
	clear(p.arrays) // so that it keeps no code that has been unloaded
	p.regions.Load(c.Base, c.Object)
}

type kernel struct {
	code  *observe.Code
	entry hw.Addr
}

// arraysOf lists a kernel's __shared__ variables, if it has several and its debug information tells them.
func (p *process) arraysOf(k kernel, staticBytes uint32) []source.Extent {
	if k.code == nil || staticBytes == 0 {
		return nil
	}
	extents, known := p.arrays[k]
	if !known {
		extents = k.code.Source().SharedVariables(uint64(k.entry-k.code.Base), staticBytes)
		if len(extents) < 2 {
			extents = nil
		}
		p.arrays[k] = extents
	}
	return extents
}

type programKey struct {
	space  *mem.Space
	layout wave.Layout
	thread int
}

// A program is the code that one thread has met in one address space, and what the checkers have worked out about it.
type program struct {
	*code.Program
	generation uint64
	bounds     *bounds.Program
	timing     *timing.Automaton
	flight     *flight.Program
	race       *race.Program
	uninit     uninit.Program
}

// programFor may be called by any thread.
func (p *process) programFor(env *wave.Env, thread int) *program {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	key, generation := programKey{env.Space, env.Layout, thread}, env.Space.CodeGeneration()
	if old := p.programs[key]; old == nil || old.generation != generation {
		decoded := code.NewProgram()
		p.programs[key] = &program{
			Program: decoded, generation: generation, bounds: bounds.NewProgram(decoded),
			timing: timing.NewAutomaton(p.machine.checkers, env.Target), flight: flight.NewProgram(decoded), race: race.NewProgram(decoded),
		}
	}
	return p.programs[key]
}
