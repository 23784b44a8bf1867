// Package hostlimit says how much of the host this process may take. Going past its memory would end it without a word,
// by the OOM killer, or with Go's fatal error.
package hostlimit

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/pumice-gpu/pumice/hw"
)

// headroom is for what is not counted: the emulator's own tables and code, and Go's next arena.
const headroom = 96 << 20

func hostFiles() fs.FS { return os.DirFS("/") }

// CPUs is how many threads the cgroup's quota keeps busy.
func CPUs() int { return cgroupCPUs(hostFiles()) }

// Memory is how many bytes of data the cgroup's limit allows, or zero if there is no limit.
func Memory() uint64 {
	limit := cgroupMemory(hostFiles())
	return limit - min(headroom, limit/2)
}

// Check fails, with an error that wraps [hw.ErrOutOfMemory], unless Go's heap can take so many bytes.
func Check(bytes uint64) error { return CheckGrowth(bytes, bytes) }

// CheckGrowth is [Check] for a total of which all but some more bytes have been taken.
func CheckGrowth(total, more uint64) error {
	if limit := Memory(); limit != 0 && total > limit {
		return fmt.Errorf("%w: %d bytes are needed, and the cgroup's limit leaves %d", hw.ErrOutOfMemory, total, limit)
	}
	return CheckAddresses(more)
}

// CheckAddresses is the part of [Check] that is about what the process has mapped already, as under ulimit -v.
func CheckAddresses(bytes uint64) error {
	if err := tryToMap(bytes + headroom); err != nil {
		return fmt.Errorf("%w: the host refuses this process %d more bytes: %w", hw.ErrOutOfMemory, bytes+headroom, err)
	}
	return nil
}
