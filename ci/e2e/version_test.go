//go:build linux && (amd64 || arm64)

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
)

func (c *rawClient) version() uint32 {
	var version kfd.GetVersionArgs
	require.NoError(c.t, ioctl(c.kfd, kfd.GetVersion, &version))
	return version.Minor
}

// From 1.22 a ring's buffer holds its metadata ring too. Before that, the field was padding.
func TestMetadataRing(t *testing.T) {
	asClient(t, func() {
		c := newRawClient(t)
		machine, err := sysfs.Read(os.DirFS(kfd.TopologyPath))
		require.NoError(t, err)
		place := func(addr hw.Addr, size uint64) hw.Addr {
			buffer, err := c.alloc(addr, size, kfd.AllocGTT)
			require.NoError(t, err)
			require.NoError(t, c.remap(kfd.MapMemory, buffer.Handle))
			return addr
		}
		area := cwsr.For(&machine.GPUs[0])
		plain, long, state, saved := place(0x100000, hw.PageSize), place(0x200000, 5*hw.PageSize), place(0x300000, hw.PageSize), place(1<<32, area.Total())
		create := func(ring hw.Addr, metadata uint32) error {
			return ioctl(c.kfd, kfd.CreateQueue, &kfd.CreateQueueArgs{
				GPU: c.gpu, Type: kfd.QueueAQL, Percentage: 100, Ring: ring, RingSize: hw.PageSize, MetadataRingSize: metadata,
				WritePointer: state + 56, ReadPointer: state + 128, SaveArea: saved, SaveAreaSize: area.Size, ControlStackSize: area.ControlStack,
			})
		}
		right, wrong := long, plain
		if c.version() < kfd.MinorMetadataRing {
			right, wrong = plain, long
		} else {
			assert.ErrorIs(t, create(long, 4*hw.PageSize-1), unix.EINVAL)
		}
		assert.ErrorIs(t, create(wrong, 4*hw.PageSize), unix.EINVAL)
		require.NoError(t, create(right, 4*hw.PageSize))
		assert.NoError(t, ioctl(c.kfd, kfd.UpdateQueue, &kfd.UpdateQueueArgs{Ring: right, RingSize: hw.PageSize}))
		assert.ErrorIs(t, ioctl(c.kfd, kfd.UpdateQueue, &kfd.UpdateQueueArgs{Ring: wrong, RingSize: hw.PageSize}), unix.EFAULT)
	}, smallMachine+" --kfd-version 1.21", smallMachine+" --kfd-version 1.22")
}

// HIP 7.2 reserves the addresses of managed memory through ROCr, whose CheckVirtualMemApiSupport asks for 1.15.
func TestManagedMemoryOfROCm7NeedsARecentDriver(t *testing.T) {
	t.Parallel()
	s := rocm7.on("gfx90a")
	on := func(version string) *exec.Cmd {
		return s.serve(t, "--gpu gfx90a --kfd-version "+version, s.hip(t, "features"), "hostMemory")
	}
	passes(t, on("1.15"))

	printed, err := on("1.14").CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, `hipMallocManaged.*hipErrorOutOfMemory`, string(printed))

	withoutSVM := on("1.14")
	withoutSVM.Env = append(withoutSVM.Env, "HSA_USE_SVM=0")
	passes(t, withoutSVM)
}

func TestProfilerRequest(t *testing.T) {
	const rivalVariable = "PUMICE_TEST_RIVAL"
	asClient(t, func() {
		c := newRawClient(t)
		version := kfd.ProfilerArgs{Op: kfd.ProfilerGetVersion}
		if err := ioctl(c.kfd, kfd.Profiler, &version); c.version() < kfd.MinorProfiler {
			assert.ErrorIs(t, err, unix.EINVAL)
			return
		}
		assert.EqualValues(t, 1, version.GPU)
		assert.ErrorIs(t, ioctl(c.kfd, kfd.Profiler, &kfd.ProfilerArgs{Op: 1}), unix.EINVAL)
		assert.ErrorIs(t, ioctl(c.kfd, kfd.Profiler, &kfd.ProfilerArgs{Op: kfd.ProfilerThrottle, GPU: c.gpu}), unix.EOPNOTSUPP)

		lock := func(lock uint32) error {
			return ioctl(c.kfd, kfd.Profiler, &kfd.ProfilerArgs{Op: kfd.ProfilerLock, GPU: c.gpu, Lock: lock})
		}
		var capabilities [2]unix.CapUserData
		require.NoError(t, unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]))
		switch effective := uint64(capabilities[1].Effective)<<32 | uint64(capabilities[0].Effective); {
		case effective&(1<<unix.CAP_PERFMON|1<<unix.CAP_SYS_ADMIN) == 0:
			assert.ErrorIs(t, lock(1), unix.EPERM)
		case os.Getenv(rivalVariable) != "":
			assert.ErrorIs(t, lock(1), unix.EBUSY)
			assert.ErrorIs(t, lock(0), unix.EINVAL)
		default:
			require.NoError(t, lock(1))
			assert.ErrorIs(t, lock(1), unix.EALREADY)
			rival := command(t, self(t)...)
			rival.Env = append(rival.Env, rivalVariable+"=1")
			output(t, rival)
			assert.NoError(t, lock(0))
		}
	}, smallMachine+" --kfd-version 1.22", smallMachine+" --kfd-version 1.23")
}

func TestHIPOnTheNewestDriver(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		passes(t, s.serve(t, "--kfd-version 1.23 --gpu "+s.target, s.hip(t, "features"), "scratch"))
	})
}

func TestAStackThatIsTooOldIsNamed(t *testing.T) {
	t.Parallel()
	for s, target := range map[stack]string{rocm5: "gfx1100", rocm6: "gfx950"} {
		_, text := failure(t, s.serve(t, "--expect-faults --gpu "+target+":2", s.hip(t, "features"), "launch"))
		assert.Equal(t, []string{
			"pumice: this program's ROCm is too old for " + target + ", and will not see that GPU; use a newer ROCm, or choose an older GPU with --gpu",
		}, regexp.MustCompile(`pumice:.*`).FindAllString(text, -1))
	}
}

// HIP's limit makes ROCr take back the scratch memory of a queue that is in use.
func TestROCrReclaimsScratch(t *testing.T) {
	t.Parallel()
	for _, s := range []stack{rocm7, rocm7.on("gfx942")} {
		passes(t, s.serve(t, "--gpu "+s.target, s.hip(t, "features"), "reclaim"))
	}
}

func TestROCrStartsAgain(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		passes(t, s.serve(t, "--gpu "+s.target, s.hip(t, "restart", "-lhsa-runtime64")))
	})
}

// From 1.20 the driver keeps gfx12's scheduling mode across a preemption.
func TestExpertSchedulingSurvivesPreemption(t *testing.T) {
	t.Parallel()
	s := rocm7.on("gfx1201")
	passes(t, s.serve(t, "--kfd-version 1.20 --preempt 50 --gpu "+s.target, s.hip(t, "driver"), "expertScheduling"))
}
