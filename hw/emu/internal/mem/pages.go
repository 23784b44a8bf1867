package mem

import (
	"fmt"
	"math"

	"github.com/pumice-gpu/pumice/hw"
)

// Pages are what a buffer is made of.
type Pages struct {
	Data    []byte
	Remote  Remote // used where Data is nil
	Release func() // nil for memory that is only borrowed
}

// A Density says how much of some memory is likely to be touched.
type Density bool

// The densities.
const (
	Sparse Density = false
	Dense  Density = true // worth huge pages
)

// Anonymous gives zeroed pages outside Go's heap, which cost nothing until they are touched.
func Anonymous(size uint64, density Density) (Pages, error) {
	pages, err := AnonymousNear(0, size)
	if err == nil && density == Dense {
		preferHugePages(pages.Data)
	}
	return pages, err
}

// AnonymousNear is Anonymous at an address of this process, or anywhere if that is taken.
func AnonymousNear(addr hw.Addr, size uint64) (Pages, error) {
	if size > math.MaxInt {
		return Pages{}, fmt.Errorf("%w: the host cannot address %d bytes", hw.ErrOutOfMemory, size)
	}
	pages, err := anonymous(uintptr(addr), int(size))
	if err != nil {
		return Pages{}, fmt.Errorf("%w: the host refused %d bytes: %w", hw.ErrOutOfMemory, size, err)
	}
	return pages, nil
}
