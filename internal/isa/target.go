package isa

// A Gen is a generation of the instruction set.
type Gen uint8

// The generations, with the CDNA line before the RDNA line.
const (
	GCN5  Gen = iota + 1 // gfx906
	CDNA1                // gfx908
	CDNA2                // gfx90a
	CDNA3                // gfx942
	CDNA4                // gfx950
	RDNA2                // gfx1030
	RDNA3                // gfx1100
	RDNA4                // gfx1201
)

// A Target is one GPU's instruction set.
type Target struct {
	Name string
	Gen  Gen
	// PackedIDs is set where v0 starts with all three work-item ids, ten bits each.
	PackedIDs bool
	// ArchitectedScratch is set where hardware gives a wave its scratch address, not the kernel's prologue.
	ArchitectedScratch bool
	// SRAMECC is set where registers are protected by ECC, as in every product of the target. A load then
	// cannot write half of one.
	SRAMECC bool
	// VGPRFileBytes is the size of a SIMD's vector register file.
	VGPRFileBytes int
	// VGPRGranule is the step in which a wave64 is given VGPRs; for a wave32 it is twice that.
	VGPRGranule int
}

var targets = [...]Target{
	{Name: "gfx906", Gen: GCN5, SRAMECC: true, VGPRFileBytes: 64 << 10, VGPRGranule: 4},
	{Name: "gfx908", Gen: CDNA1, SRAMECC: true, VGPRFileBytes: 64 << 10, VGPRGranule: 4},
	{Name: "gfx90a", Gen: CDNA2, PackedIDs: true, SRAMECC: true, VGPRFileBytes: 128 << 10, VGPRGranule: 8},
	{Name: "gfx942", Gen: CDNA3, PackedIDs: true, ArchitectedScratch: true, SRAMECC: true, VGPRFileBytes: 128 << 10, VGPRGranule: 8},
	{Name: "gfx950", Gen: CDNA4, PackedIDs: true, ArchitectedScratch: true, SRAMECC: true, VGPRFileBytes: 128 << 10, VGPRGranule: 8},
	{Name: "gfx1030", Gen: RDNA2, VGPRFileBytes: 128 << 10, VGPRGranule: 8},
	{Name: "gfx1100", Gen: RDNA3, PackedIDs: true, ArchitectedScratch: true, VGPRFileBytes: 192 << 10, VGPRGranule: 12},
	{Name: "gfx1201", Gen: RDNA4, PackedIDs: true, ArchitectedScratch: true, VGPRFileBytes: 192 << 10, VGPRGranule: 12},
}

// Targets lists the supported targets.
func Targets() []*Target {
	all := make([]*Target, len(targets))
	for i := range targets {
		all[i] = &targets[i]
	}
	return all
}

// Lookup finds a target by its name, such as gfx942. It returns nil if there is none.
func Lookup(name string) *Target {
	for i := range targets {
		if targets[i].Name == name {
			return &targets[i]
		}
	}
	return nil
}

// IsRDNA reports whether the target can run wave32.
func (t *Target) IsRDNA() bool { return t.Gen >= RDNA2 }

// UnifiedAGPRs reports whether AGPRs follow a wave's VGPRs in one file.
func (t *Target) UnifiedAGPRs() bool { return t.Gen >= CDNA2 && t.Gen <= CDNA4 }
