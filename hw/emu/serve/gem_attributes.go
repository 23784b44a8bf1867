//go:build linux && (amd64 || arm64)

package serve

import (
	"maps"
	"math"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// gemAttributes are what amdgpu keeps with a buffer, for all who share it on its GPU.
type gemAttributes struct {
	domains, flags uint64
	imported       bool // from another GPU

	// ROCr leaves a number in the metadata, by which an importer knows that a handle is not stale.
	metadata              []byte
	metadataFlags, tiling uint64
}

func attributesOf(flags kfd.AllocFlags) gemAttributes {
	a := gemAttributes{domains: kfd.DomainGTT}
	if flags&kfd.AllocVRAM != 0 {
		a.domains = kfd.DomainVRAM
		a.flags = kfd.GemCleared | kfd.GemWiped
	} else {
		flags &^= kfd.AllocPublic | kfd.AllocContiguous
	}
	for theirs, ours := range map[kfd.AllocFlags]uint64{
		kfd.AllocPublic: kfd.GemHostAccess, kfd.AllocContiguous: kfd.GemContiguous,
		kfd.AllocCoherent: kfd.GemCoherent, kfd.AllocExtCoherent: kfd.GemExtCoherent, kfd.AllocUncached: kfd.GemUncached,
	} {
		if flags&theirs != 0 {
			a.flags |= ours
		}
	}
	return a
}

// onAnotherGPU is what Linux gives an import there: it passes for system memory, and starts without metadata.
func (a *gemAttributes) onAnotherGPU() *gemAttributes {
	return &gemAttributes{domains: kfd.DomainGTT, flags: a.flags & (kfd.GemCoherent | kfd.GemExtCoherent | kfd.GemUncached), imported: true}
}

func (r *request) gemMetadata(args *kfd.DRMGemMetadataArgs) error {
	_, g, err := r.gemOf(args.Handle)
	if err != nil {
		return err
	}
	switch a := g.attributes; args.Op { // Linux lets any other operation succeed
	case kfd.MetadataGet:
		args.Tiling, args.Flags, args.Size = a.tiling, a.metadataFlags, uint32(copy(args.Data[:], a.metadata))
	case kfd.MetadataSet:
		if args.Size > uint32(len(args.Data)) {
			return driver.Invalid("%d bytes of metadata; a buffer can have %d", args.Size, len(args.Data))
		}
		a.tiling, a.metadata = args.Tiling, slices.Clone(args.Data[:args.Size])
		if args.Size > 0 {
			a.metadataFlags = args.Flags
		}
	}
	return nil
}

func (r *request) gemOp(args *kfd.DRMGemOpArgs) error {
	if args.Padding != 0 {
		return driver.Invalid("the padding is not zero")
	}
	_, g, err := r.gemOf(args.Handle)
	if err != nil {
		return err
	}
	switch a := g.attributes; args.Op {
	case kfd.GemGetCreateInfo:
		info := kfd.GemCreateInfo{Size: uint64(len(g.backing.data)), Alignment: hw.PageSize, Domains: a.domains, Flags: a.flags}
		return r.write(kfd.Pointer(args.Value), kfd.Bytes(&info))
	case kfd.GemSetPlacement: // only a preference: the driver need not move the pages
		if a.imported && args.Value&kfd.DomainVRAM != 0 || r.node.gpu.HiveID != 0 {
			return driver.Invalid("a buffer of another GPU cannot move to VRAM, and one that XGMI reaches cannot move at all")
		}
		a.domains = args.Value & (kfd.DomainCPU | kfd.DomainGTT | kfd.DomainVRAM)
		return nil
	case kfd.GemGetMappings:
		return r.gemMappings(g, args)
	}
	return driver.Invalid("GEM_OP has no operation %d", args.Op)
}

// gemMappings only counts them unless all fit.
func (r *request) gemMappings(g *gem, args *kfd.DRMGemOpArgs) error {
	room := args.Count
	if room > math.MaxInt32/uint32(len(kfd.Bytes(new(kfd.GemMapping)))) {
		return driver.Invalid("room for %d mappings is more than Linux allocates", room)
	}
	args.Count = uint32(len(g.windows))
	if args.Count > room {
		return nil
	}
	var mappings []kfd.GemMapping
	for _, addr := range slices.Sorted(maps.Keys(g.windows)) {
		mappings = append(mappings, g.windows[addr].GemMapping)
	}
	return r.write(kfd.Pointer(args.Value), kfd.SliceBytes(mappings))
}
