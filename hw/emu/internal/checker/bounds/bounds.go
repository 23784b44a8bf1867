// Package bounds finds accesses outside allocations, LDS and private memory, and to memory that is freed or read-only.
package bounds

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/check"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/access"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/region"
	"github.com/pumice-gpu/pumice/hw/emu/internal/checker/report"
	"github.com/pumice-gpu/pumice/hw/emu/internal/interp"
	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A Checker checks one dispatch. It keeps nothing of a wave, so that it costs next to nothing.
type Checker struct {
	Regions                *region.Map
	Blocks                 *region.Map // of pools, as they were when the kernel was submitted; may be nil
	LDSBytes, PrivateBytes uint32      // as they were asked for
}

// Hooks are those that the checker needs on a generation.
func (c *Checker) Hooks(gen isa.Gen) wave.Hooks {
	// Engines know the sizes of LDS and scratch only as hardware rounds them.
	if int(c.LDSBytes)%gen.LDSGranule() != 0 || c.PrivateBytes != 0 {
		return wave.HookBounds | wave.HookMemory
	}
	return wave.HookBounds
}

// Allowed is the part of an allocation that is neither freed nor forbidden.
func (c *Checker) Allowed(addr hw.Addr, write bool) (start hw.Addr, size uint64) {
	start, size = allowedIn(c.Regions, addr, write)
	if c.Blocks == nil {
		return start, size
	}
	blockStart, blockSize := allowedIn(c.Blocks, addr, write)
	end := min(start+hw.Addr(size), blockStart+hw.Addr(blockSize))
	start = max(start, blockStart)
	return start, uint64(max(end, start) - start)
}

func allowedIn(regions *region.Map, addr hw.Addr, write bool) (start hw.Addr, size uint64) {
	e := regions.ExtentAt(addr)
	switch r := e.Region; {
	case r == nil:
		return e.Start, e.Size
	case r.Freed || write && r.ReadOnly || e.Start >= r.Start+hw.Addr(r.Size):
		return addr, 0
	default:
		return e.Start, min(e.Size, r.Size-uint64(e.Start-r.Start))
	}
}

func verb(how mem.Access) string {
	switch how {
	case mem.Read:
		return "read"
	case mem.Write:
		return "write"
	}
	return "atomic update"
}

// Check reports the first lane of an instruction that strays.
func (c *Checker) Check(who *report.Wave, a *access.Access) {
	if (a.Footprint == nil || !c.isInside(a)) && c.checkLanes(who, a) {
		return
	}
	if c.Blocks != nil && a.Inst.Mem.Space != isa.LDS {
		a.Blocks.Map = c.Blocks
		c.checkBlocks(who, a)
	}
}

// checkBlocks reports the first lane that strays from a pool's block. It may lie in a larger allocation.
func (c *Checker) checkBlocks(who *report.Wave, a *access.Access) {
	if f := a.Footprint; f != nil {
		start, size := f.Hull(f.Bases[0])
		e := a.Blocks.ExtentAt(start)
		if r := e.Region; e.Holds(start+hw.Addr(size-1)) && (r == nil || !r.Freed && uint64(start-r.Start)+size <= r.Size) {
			return
		}
	}
	for _, t := range a.Touches() {
		if r := a.Blocks.ExtentAt(t.Addr).Region; t.Space == isa.Global && r != nil {
			if kind, problem, where := c.judge(&t, r, a.Wave.Env.Space); kind != "" {
				reportTouch(who, a, &t, kind, problem, where)
				return
			}
		}
	}
}

func reportTouch(who *report.Wave, a *access.Access, t *interp.Touch, kind, problem string, where *region.Region) {
	message := func() string { return fmt.Sprintf("%s of %s %s", verb(t.Access), byteCount(uint64(t.Size)), problem) }
	party := who.As(verb(t.Access), a.Inst, t.Lane)
	party.Touched = new(t.Addr)
	who.Report(report.Rule{Checker: check.Mem, Name: kind}, where, message, party)
}

// isInside is a quick test that a footprint does not stray.
func (c *Checker) isInside(a *access.Access) bool {
	f := a.Footprint
	for _, base := range f.Bases {
		start, size := f.Hull(base)
		if f.Space == isa.LDS {
			if uint64(start)+size > uint64(c.LDSBytes) {
				return false
			}
			continue
		}
		e := a.Regions.ExtentAt(start)
		if r := e.Region; r == nil || r.Freed || r.ReadOnly && f.Access != mem.Read || !e.Holds(start+hw.Addr(size-1)) || uint64(start-r.Start)+size > r.Size {
			return false
		}
	}
	return true
}

func (c *Checker) checkLanes(who *report.Wave, a *access.Access) (strays bool) {
	var allowed region.Extent
	touches := a.Touches()
	for i := range touches {
		t := &touches[i]
		if t.Space == isa.Global && allowed.Holds(t.Addr) && allowed.Holds(t.Addr+hw.Addr(t.Size-1)) {
			continue
		}
		var kind, problem string
		var where *region.Region
		switch end := uint64(t.Addr) + uint64(t.Size); t.Space {
		case isa.LDS:
			if end > uint64(c.LDSBytes) && !readsZeros(who, t) {
				kind, problem = "LDS", fmt.Sprintf("at offset %d of LDS, of which the workgroup has %d bytes", int32(t.Addr), c.LDSBytes)
			}
		case isa.Scratch:
			if end > (uint64(c.PrivateBytes)+3)&^3 {
				kind, problem = "scratch", fmt.Sprintf("at offset %d of private memory, of which a work-item has %d bytes", int32(t.Addr), c.PrivateBytes)
			}
		default:
			e := *a.Regions.ExtentAt(t.Addr)
			kind, problem, where = c.judge(t, e.Region, a.Wave.Env.Space)
			if kind == "" && i > 0 {
				kind, problem, where = runsOn(a, &touches[i-1], t)
			}
			if kind == "" && e.Region != nil {
				allowed = region.Extent{Start: e.Start, Size: min(e.Size, e.Region.Size-uint64(e.Start-e.Region.Start))}
			}
		}
		if kind != "" {
			reportTouch(who, a, t, kind, problem, where)
			return true
		}
	}
	return false
}

// readsZeros reports whether assembly code reads far beyond any GPU's LDS. Tensile does that on purpose, for the zeros that it gives.
func readsZeros(who *report.Wave, t *interp.Touch) bool {
	const beyondAll = 1 << 20
	return t.Access == mem.Read && int32(t.Addr) >= beyondAll && who.Group.Code != nil && who.Group.Code.Compiler() == ""
}

// runsOn recognises lanes that go through an array variable in order, and on into the next variable.
func runsOn(a *access.Access, previous, t *interp.Touch) (kind, problem string, where *region.Region) {
	r := a.Regions.ExtentAt(previous.Addr).Region
	if r == nil || r.Variable == "" || r.Size <= uint64(t.Size) || previous.Addr+hw.Addr(previous.Size) != t.Addr || r.Holds(t.Addr) {
		return "", "", nil
	}
	return "bounds", pastTheEnd(r, t.Addr), r
}

func pastTheEnd(r *region.Region, addr hw.Addr) string {
	what := "an allocation"
	if r.Variable != "" {
		what = "a variable"
	}
	return fmt.Sprintf("at offset %d, past the end of %s of %s", uint64(addr-r.Start), what, byteCount(r.Size))
}

func outsideView(r *region.Region, addr hw.Addr) string {
	const outside = "outside the arrays that the kernel was given"
	if r.Size == 0 {
		return fmt.Sprintf("%s, %s before the first", outside, byteCount(r.Reserved-uint64(addr-r.Start)))
	}
	return fmt.Sprintf("%s, at offset %d of a run of their elements that has %s", outside, uint64(addr-r.Start), byteCount(r.Size))
}

func byteCount(n uint64) string {
	if n == 1 {
		return "1 byte"
	}
	return fmt.Sprintf("%d bytes", n)
}

// judge says what is wrong with an access to global memory, if anything is.
func (c *Checker) judge(t *interp.Touch, r *region.Region, space *mem.Space) (kind, problem string, where *region.Region) {
	size := uint64(t.Size)
	if t.Lane == interp.AllLanes && t.Access == mem.Read {
		size = 1 // compilers widen scalar loads, where that cannot fault
	}
	if r == nil {
		if space.Find(t.Addr) != nil {
			return "", "", nil
		}
		r = c.Regions.Nearest(t.Addr)
		if r == nil {
			return "wild", fmt.Sprintf("at %v, which is near no allocation", t.Addr), nil
		}
	}
	switch offset := uint64(t.Addr - r.Start); {
	case r.Freed && r.Holds(t.Addr):
		return "freed", fmt.Sprintf("at offset %d of an allocation that has been freed", offset), r
	case t.Addr < r.Start:
		return "bounds", fmt.Sprintf("at %v, %s before the start of an allocation", t.Addr, byteCount(-offset)), r
	case offset+size > r.Size && r.IsView:
		return "bounds", outsideView(r, t.Addr), nil
	case offset+size > r.Size:
		return "bounds", pastTheEnd(r, t.Addr), r
	case r.ReadOnly && t.Access&mem.Write != 0:
		return "read-only", fmt.Sprintf("at %v, which is read-only", t.Addr), r
	}
	return "", "", nil
}
