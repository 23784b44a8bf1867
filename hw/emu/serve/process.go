//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/sched"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

func (r *request) getVersion(args *kfd.GetVersionArgs) error {
	args.Major = kfd.MajorVersion
	args.Minor = uint32(r.config.Version)
	return nil
}

func (r *request) getApertures(args *kfd.GetProcessAperturesArgs) error {
	var apertures []kfd.Apertures
	for _, gpu := range r.context.GPUs() {
		apertures = append(apertures, driver.AperturesOf(gpu))
	}
	room := args.Count
	if nodes := len(r.topology.CPUs) + len(r.topology.GPUs); uint64(room) > uint64(nodes) {
		return driver.Invalid("room for %d apertures, on a machine of %d nodes", room, nodes)
	}
	args.Count = uint32(len(apertures))
	if room == 0 {
		return nil
	}
	args.Count = min(args.Count, room)
	return r.write(args.Apertures, kfd.SliceBytes(apertures[:args.Count]))
}

func (r *request) acquireVM(args *kfd.AcquireVMArgs) error {
	c := r.context
	f, err := r.fileOf(args.RenderFD)
	if err != nil {
		return driver.Invalid("descriptor %d is not open", args.RenderFD)
	}
	if _, err := c.GPU(args.GPU); err != nil {
		return err
	}
	switch node := f.render; {
	case node != nil && c.vms[args.GPU] == node:
		return nil
	case c.vms[args.GPU] != nil:
		return fmt.Errorf("%w: the process has acquired another render file", unix.EBUSY)
	case node == nil || node.gpu.ID != args.GPU || node.store.key.node != c.client.node:
		return driver.Invalid("descriptor %d is not the GPU's render node", args.RenderFD)
	case node.owner != nil:
		return driver.Invalid("the render file belongs to another process")
	}
	doorbells, err := c.file.view(doorbellOffset(f.render.index), kfd.DoorbellPageSize)
	if err != nil {
		return err
	}
	pages := mem.Pages{Data: doorbells, Release: func() { _ = unix.Munmap(doorbells) }}
	if err := c.AcquireVM(args.GPU, pages); err != nil {
		pages.Release()
		return err
	}
	f.render.owner, c.vms[args.GPU] = c, f.retain().render
	return nil
}

func (r *request) getClockCounters(args *kfd.GetClockCountersArgs) error {
	if _, err := r.context.GPU(args.GPU); err == nil { // Linux gives a CPU node zero
		args.GPUClockCounter = sched.Ticks(r.machine.Now())
	} else {
		args.GPUClockCounter = 0
	}
	args.CPUClockCounter, args.SystemClockCounter = hostClock(unix.CLOCK_MONOTONIC_RAW), hostClock(unix.CLOCK_BOOTTIME)
	args.SystemClockFreq = 1e9
	return nil
}

func hostClock(id int32) uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(id, &now) // fails only for a clock that does not exist
	return uint64(now.Nano())
}

// The next two set registers that make no difference here: there are no caches to have a policy, and a
// dispatch takes its scratch memory from its queue.

func (r *request) setMemoryPolicy(args *kfd.SetMemoryPolicyArgs) error {
	if max(args.DefaultPolicy, args.AlternatePolicy) > kfd.CacheNoncoherent {
		return driver.Invalid("there are only two cache policies")
	}
	return r.context.CheckAcquired(args.GPU, unix.ESRCH)
}

func (r *request) setScratchBacking(args *kfd.SetScratchBackingVAArgs) error {
	return r.context.CheckAcquired(args.GPU, unix.ENODEV)
}

func (r *request) setTrapHandler(args *kfd.SetTrapHandlerArgs) error {
	return r.context.SetTrapHandler(args.GPU, args.Code, args.Data)
}

func (r *request) getTileConfig(args *kfd.GetTileConfigArgs) error {
	gpu, err := r.context.GPU(args.GPU)
	if err != nil {
		return err
	}
	// Since gfx9 there are no tables of tile modes.
	args.GBAddrConfig = addrConfigOf(gpu.Target)
	args.NumBanks = 0
	args.NumRanks = 0
	args.NumTileConfigs = 0
	args.NumMacroTileConfigs = 0
	return nil
}

// runtimeEnable runs without the server's lock, since it waits for a debugger.
func (r *request) runtimeEnable(args *kfd.RuntimeEnableArgs) error {
	session, err := r.context.EnableRuntime(args)
	if err != nil || session == nil {
		return err
	}
	ctx, stop := r.interruptible()
	defer stop()
	return session.AwaitAcknowledgement(ctx)
}

func (r *request) profiler(args *kfd.ProfilerArgs) error {
	switch args.Op {
	case kfd.ProfilerGetVersion:
		args.GPU = kfd.ProfilerVersion
		return nil
	case kfd.ProfilerLock:
		if !r.call.Capable(unix.CAP_PERFMON) && !r.call.Capable(unix.CAP_SYS_ADMIN) {
			return fmt.Errorf("%w: profiling needs CAP_PERFMON", unix.EPERM)
		}
		if args.Lock > 1 {
			return driver.Invalid("the lock is 0 or 1, not %d", args.Lock)
		}
		return r.context.LockForProfiling(args.GPU, args.Lock == 1)
	case kfd.ProfilerThrottle:
		if _, err := r.context.GPU(args.GPU); err != nil {
			return err
		}
		return fmt.Errorf("%w: the GPU has no limiter of its peak rate", unix.EOPNOTSUPP)
	}
	return driver.Invalid("the profiler has no operation %d", args.Op)
}
