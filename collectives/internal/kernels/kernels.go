// Package kernels holds the GPU code of the collectives, and launches it.
package kernels

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"structs"
	"sync/atomic"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/runtime"
)

//go:generate go run ../../../cmd/pumice gen --bundle-only kernels.hip

//go:embed kernels.hipfb
var bundle []byte

// A Library unpacks the kernels once, for all the GPUs that one call sets up. The zero Library is ready for use.
type Library struct {
	file *codeobject.File
}

// For is the code object that an agent runs.
func (l *Library) For(agent *runtime.Agent) (code []byte, err error) {
	if l.file == nil {
		if l.file, err = codeobject.Open(bundle); err != nil {
			return nil, err
		}
	}
	gpu := agent.GPU()
	objects, err := l.file.Select(codeobject.Device(gpu.Target.String(), gpu.SRAMECC, gpu.XNACK))
	if err != nil {
		return nil, fmt.Errorf("the kernels of the collectives: %w", err)
	}
	return objects[0].Bytes(), nil
}

// Limits of a job and of a launch.
const (
	MaxSources = 64
	MaxDests   = 4
	MaxJobs    = 64
)

// An Op is how a job combines its sources.
type Op uint32

// The operations. Avg is a sum; the job that has the whole of it sets a divisor.
const (
	Sum Op = iota
	Prod
	Min
	Max
	Avg
	Copy
	// Meet stores Count in the first dest, and waits until each source has reached it or the second dest is not zero.
	Meet
)

// A Job combines sources, element by element and in their order, and writes the result to every dest.
type Job struct {
	_           structs.HostLayout
	Count       uint64 // of elements, or for Copy of bytes
	Op          Op
	Divisor     uint32 // unless zero
	WideSources uint32 // so many of the first sources hold accumulators, not elements
	WideResult  uint32 // one for accumulators
	SourceCount uint32
	DestCount   uint32
	Dests       [MaxDests]hw.Addr
	Sources     [MaxSources]hw.Addr
}

// AddSource appends a source.
func (j *Job) AddSource(addr hw.Addr) {
	j.Sources[j.SourceCount], j.SourceCount = addr, j.SourceCount+1
}

// AddDest appends a dest.
func (j *Job) AddDest(addr hw.Addr) { j.Dests[j.DestCount], j.DestCount = addr, j.DestCount+1 }

// A Launcher runs jobs on a queue of its own.
type Launcher struct {
	Queue      *runtime.Queue
	Executable *runtime.Executable
	table      *runtime.Memory
}

// NewLauncher loads the kernels.
func NewLauncher(ctx context.Context, agent *runtime.Agent, library *Library) (*Launcher, error) {
	code, err := library.For(agent)
	if err != nil {
		return nil, err
	}
	l := new(Launcher)
	if l.Executable, err = agent.Load(ctx, code); err != nil {
		return nil, fmt.Errorf("loading the kernels of the collectives: %w", err)
	}
	if l.table, err = agent.Alloc(runtime.Kernarg, tableBytes+8); err != nil {
		return nil, errors.Join(err, l.Executable.Close())
	}
	if l.Queue, err = agent.NewQueue(runtime.QueueConfig{Packets: 64}); err != nil {
		return nil, errors.Join(err, l.Executable.Close(), l.table.Close())
	}
	return l, nil
}

// Close frees everything, once what was launched is done.
func (l *Launcher) Close() error {
	l.Abort()
	return errors.Join(l.Queue.Close(), l.table.Close(), l.Executable.Close())
}

const block = 256

// Blocks is how many workgroups a job on so many bytes can keep busy.
func Blocks(bytes uint64) int {
	const bytesPerBlock = 16 << 10
	return int(min(bytes/bytesPerBlock+1, 1<<20))
}

// Kernel is the built-in one for elements of the named type.
func (l *Launcher) Kernel(typeName string) (*runtime.Kernel, error) {
	return l.Executable.Kernel("reduce_" + typeName)
}

// Launch starts up to [MaxJobs] jobs side by side, each with the given number of workgroups. The launch before it must be done.
func (l *Launcher) Launch(ctx context.Context, kernel *runtime.Kernel, jobs []Job, blocks int) (runtime.Mark, error) {
	return l.launch(ctx, kernel, jobs, blocks, 1)
}

// LaunchInOrder is the same for jobs that one workgroup does in turn.
func (l *Launcher) LaunchInOrder(ctx context.Context, kernel *runtime.Kernel, jobs []Job) (runtime.Mark, error) {
	return l.launch(ctx, kernel, jobs, 1, len(jobs))
}

func (l *Launcher) launch(ctx context.Context, kernel *runtime.Kernel, jobs []Job, blocks, jobsEach int) (runtime.Mark, error) {
	if err := l.table.Access(func(host []byte) {
		copy(unsafe.Slice((*Job)(unsafe.Pointer(&host[0])), MaxJobs), jobs)
	}); err != nil {
		return runtime.Mark{}, err
	}
	args := make([]byte, kernel.ArgBytes())
	binary.LittleEndian.PutUint64(args, uint64(l.table.Addr()))
	binary.LittleEndian.PutUint32(args[8:], uint32(blocks))
	binary.LittleEndian.PutUint32(args[12:], uint32(jobsEach))
	return l.Queue.Dispatch(ctx, &runtime.Dispatch{
		Kernel: kernel, Args: args, Grid: [3]uint32{uint32(blocks * block), uint32(len(jobs) / jobsEach)}, Block: [3]uint32{block, 1},
	})
}

const tableBytes = MaxJobs * uint64(unsafe.Sizeof(Job{}))

// AbortFlag is the word that [Launcher.Abort] sets.
func (l *Launcher) AbortFlag() hw.Addr { return l.table.Addr() + hw.Addr(tableBytes) }

// Abort ends every wait of a Meet, for good.
func (l *Launcher) Abort() {
	_ = l.table.Access(func(host []byte) { atomic.StoreUint64((*uint64)(unsafe.Pointer(&host[tableBytes])), 1) }) // a closed one has been aborted
}
