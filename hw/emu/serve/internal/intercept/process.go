//go:build linux && (amd64 || arm64)

package intercept

import (
	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/procmem"
)

// OpenProcess takes hold of the caller's process.
func (c *Call) OpenProcess() (*procmem.Process, error) {
	pid, err := c.Process()
	if err != nil {
		return nil, err
	}
	p, err := procmem.Open(pid, c.Thread)
	if err == nil && !c.Waiting() {
		p.Close()
		return nil, unix.ESRCH
	}
	return p, err
}
