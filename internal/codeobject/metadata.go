package codeobject

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/internal/amdhsa"
)

// A Kernel is what the compiler recorded about an entry point.
type Kernel struct {
	Name            string   `msgpack:".name"`
	Symbol          string   `msgpack:".symbol"`
	Kind            string   `msgpack:".kind"` // "init" and "fini" run at loading and unloading
	Args            []Arg    `msgpack:".args"`
	KernargSize     uint32   `msgpack:".kernarg_segment_size"`
	KernargAlign    uint32   `msgpack:".kernarg_segment_align"`
	MaxBlock        uint32   `msgpack:".max_flat_workgroup_size"`
	RequiredBlock   []uint32 `msgpack:".reqd_workgroup_size"`
	RequiredCluster []uint32 `msgpack:".cluster_dims"`
	SGPRs           uint32   `msgpack:".sgpr_count"`
	VGPRs           uint32   `msgpack:".vgpr_count"`
	AGPRs           uint32   `msgpack:".agpr_count"`
	UniformBlocks   uint32   `msgpack:".uniform_work_group_size"` // not zero if no block may be partial

	// Bare is a kernel that has a descriptor and no metadata, as an assembler can make.
	Bare bool `msgpack:"-"`

	Offset     uint64            `msgpack:"-"` // of the descriptor, in the image
	Descriptor amdhsa.Descriptor `msgpack:"-"`
}

// Entry is the offset of the kernel's first instruction in the image.
func (k *Kernel) Entry() uint64 { return k.Offset + uint64(k.Descriptor.EntryOffset) }

// An Arg is a field of a kernel's argument block.
type Arg struct {
	Name         string `msgpack:".name"`
	TypeName     string `msgpack:".type_name"`
	Kind         string `msgpack:".value_kind"`
	Offset       uint32 `msgpack:".offset"`
	Size         uint32 `msgpack:".size"`
	PointeeAlign uint32 `msgpack:".pointee_align"`
}

// Hidden reports whether the runtime supplies the argument.
func (a *Arg) Hidden() bool { return strings.HasPrefix(a.Kind, "hidden_") }

func (o *Object) readMetadata() error {
	const metadataNote = 32 // NT_AMDGPU_METADATA
	raw, err := o.file.note("AMDGPU", metadataNote)
	if err != nil {
		return err
	}
	if raw == nil {
		return o.findBareKernels()
	}
	return o.decodeMetadata(raw)
}

func (o *Object) decodeMetadata(raw []byte) (err error) {
	if len(raw) > MaxMetadataSize {
		return malformed("its metadata is larger than the limit of %d MiB", MaxMetadataSize>>20)
	}
	var metadata struct {
		Kernels []Kernel `msgpack:"amdhsa.kernels"`
		Printf  []string `msgpack:"amdhsa.printf"`
	}
	if err := unmarshal(raw, &metadata); err != nil {
		return malformed("its metadata is damaged: %v", err)
	}
	o.Kernels, o.Printf = metadata.Kernels, metadata.Printf

	offsets := make(map[string]uint64, len(o.Symbols))
	for _, s := range o.Symbols {
		offsets[s.Name] = s.Offset
	}
	// A kernel of internal linkage, such as the body of a constructor, is not for anyone to dispatch.
	o.Kernels = slices.DeleteFunc(o.Kernels, func(k Kernel) bool {
		_, exported := offsets[k.Symbol]
		return !exported
	})
	for i := range o.Kernels {
		k := &o.Kernels[i]
		if err = k.check(); err == nil {
			err = o.bindDescriptor(k, offsets)
		}
		if err != nil {
			return malformed("kernel %q: %v", k.Name, err)
		}
	}
	return nil
}

func (o *Object) findBareKernels() error {
	for _, s := range o.Symbols {
		name, isDescriptor := strings.CutSuffix(s.Name, ".kd")
		if !isDescriptor {
			continue
		}
		k := Kernel{Name: name, Symbol: s.Name, Bare: true}
		err := o.bindDescriptor(&k, map[string]uint64{s.Name: s.Offset})
		if k.KernargSize = k.Descriptor.KernargSize; err == nil {
			err = k.check()
		}
		if err != nil {
			return malformed("kernel %q: %v", k.Name, err)
		}
		o.Kernels = append(o.Kernels, k)
	}
	return nil
}

func (k *Kernel) check() error {
	const maxAlign = 4096
	powerOfTwo := func(n uint32) bool { return n&(n-1) == 0 && n <= maxAlign }
	switch {
	case k.KernargSize > MaxKernargSize:
		return fmt.Errorf("its arguments take %d bytes, and the limit is %d", k.KernargSize, MaxKernargSize)
	case !powerOfTwo(k.KernargAlign):
		return fmt.Errorf("its arguments have the alignment %d", k.KernargAlign)
	case len(k.RequiredBlock) != 0 && len(k.RequiredBlock) != 3:
		return errors.New("its required block size does not have three dimensions")
	}
	for i, arg := range k.Args {
		if uint64(arg.Offset)+uint64(arg.Size) > uint64(k.KernargSize) || !powerOfTwo(arg.PointeeAlign) {
			return fmt.Errorf("argument %d is misplaced", i+1)
		}
	}
	return nil
}
