//go:build !linux || !(amd64 || arm64)

package procmem

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

// Self fails here.
func Self() (host mem.Host, release func(), err error) {
	return nil, nil, fmt.Errorf("%w: a GPU reaches plain host memory only on Linux", hw.ErrNotSupported)
}
