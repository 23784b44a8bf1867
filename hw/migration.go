package hw

// A Location is where [Managed] pages are, or should be: a GPU's ID, or one of these.
type Location uint32

// The locations that are no GPU.
const (
	OnHost  Location = 0
	Nowhere Location = 1<<32 - 1 // none has been named, or the pages differ
)

// Advice tells the driver how pages will be used. It changes where they lie, and never what they hold.
type Advice uint8

// The advice. Only those that say so take a location.
const (
	SetReadMostly Advice = iota + 1 // readers may keep copies
	UnsetReadMostly
	SetPreferredLocation // they should stay at the location
	UnsetPreferredLocation
	SetAccessedBy // the GPU at the location should reach them where they are, and not draw them to itself
	UnsetAccessedBy
	SetCoarseGrain // they need be coherent only where a packet starts or ends
	UnsetCoarseGrain
)

// A Placement is what holds for all of some pages.
type Placement struct {
	Preferred    Location
	LastPrefetch Location
	ReadMostly   bool
	CoarseGrain  bool
	AccessedBy   []GPUID
}

// Migration guides the pages of [Managed] buffers. A call covers each page that its bytes touch, all in one buffer.
type Migration interface {
	// Advise gives advice.
	Advise(addr Addr, size uint64, advice Advice, where Location) error
	// Prefetch moves pages, and returns when they have arrived.
	Prefetch(addr Addr, size uint64, to Location) error
	// Placement reports the advice and prefetches so far.
	Placement(addr Addr, size uint64) (Placement, error)
}
