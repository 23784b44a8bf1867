package runtime

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/occupancy"
	"github.com/pumice-gpu/pumice/internal/printf"
)

// A Kernel is an entry point of an [Executable].
type Kernel struct {
	exe      *Executable
	meta     codeobject.Kernel
	addr     hw.Addr
	file     []byte // may be nil
	args     []Arg
	argBytes int
	hidden   []hiddenArg
	formats  *printf.Table
	unusable error // why it cannot be dispatched

	buffersPrintf, callsHost, usesHeap bool
}

// An ArgKind is how an argument is passed.
type ArgKind uint8

// The kinds.
const (
	ValueArg   ArgKind = iota // its bytes
	PointerArg                // an address in global memory
	LDSArg                    // an offset in LDS: OpenCL's local pointer
	OpaqueArg                 // an image, sampler, pipe or queue
)

// An Arg is an explicit argument of a kernel. Not every compiler records Name and Type.
type Arg struct {
	Name, Type   string
	Kind         ArgKind
	Offset, Size int
	Align        int // of what an LDSArg points to
}

func newKernel(exe *Executable, meta codeobject.Kernel, base hw.Addr, file []byte, formats *printf.Table) *Kernel {
	k := &Kernel{exe: exe, meta: meta, file: file, addr: base + hw.Addr(meta.Offset), formats: formats}
	for _, arg := range meta.Args {
		if arg.Hidden() {
			kind, known := hiddenKinds[arg.Kind]
			if !known {
				k.unusable = fmt.Errorf("kernel %q: %w: its hidden argument %q", meta.Name, hw.ErrNotSupported, arg.Kind)
			}
			k.hidden = append(k.hidden, hiddenArg{kind, arg.Offset, arg.Size})
			k.buffersPrintf, k.callsHost = k.buffersPrintf || kind == hiddenPrintf, k.callsHost || kind == hiddenHostcall
			k.usesHeap = k.usesHeap || kind == hiddenHeap
			continue
		}
		kind := OpaqueArg
		switch arg.Kind {
		case "by_value":
			kind = ValueArg
		case "global_buffer":
			kind = PointerArg
		case "dynamic_shared_pointer":
			kind = LDSArg
		}
		k.args = append(k.args, Arg{arg.Name, arg.TypeName, kind, int(arg.Offset), int(arg.Size), int(max(arg.PointeeAlign, 1))})
		k.argBytes = max(k.argBytes, int(arg.Offset+arg.Size))
	}
	if meta.Bare {
		k.argBytes = int(cmp.Or(meta.KernargSize, codeobject.MaxKernargSize))
	}
	return k
}

// Name is the kernel's symbol.
func (k *Kernel) Name() string { return k.meta.Name }

// Addr is the address of the kernel's descriptor, as a dispatch packet needs it.
func (k *Kernel) Addr() hw.Addr { return k.addr }

// Code gives the code object that the kernel came from, which the caller must not change, and the offset of the kernel's first
// instruction from where that is loaded. A code object of more than 16 MiB is not kept, and gives nil.
func (k *Kernel) Code() (elf []byte, entry uint64) { return k.file, k.meta.Entry() }

// Args describes the explicit arguments.
func (k *Kernel) Args() []Arg { return slices.Clone(k.args) }

// ArgBytes is where the last explicit argument ends. Without metadata, it is the most that may be passed.
func (k *Kernel) ArgBytes() int { return k.argBytes }

// HasMetadata is false for an assembler's kernel that has only a descriptor, whose arguments are unknown.
func (k *Kernel) HasMetadata() bool { return !k.meta.Bare }

// Lanes is the size of the kernel's waves.
func (k *Kernel) Lanes() int { return k.meta.Descriptor.Lanes() }

// MaxBlock is the most work-items that the kernel takes in a block.
func (k *Kernel) MaxBlock() int { return int(min(cmp.Or(k.meta.MaxBlock, MaxBlock), MaxBlock)) }

// LDSBytes is the kernel's static LDS.
func (k *Kernel) LDSBytes() uint32 { return k.meta.Descriptor.GroupSegmentSize }

// PrivateBytes is the scratch memory of each work-item, less any dynamic stack.
func (k *Kernel) PrivateBytes() uint32 { return k.meta.Descriptor.PrivateSegmentSize }

// VGPRs is how many vector registers the kernel uses.
func (k *Kernel) VGPRs() int {
	return cmp.Or(int(k.meta.VGPRs), occupancy.VGPRs(k.exe.agent.gpu.Target, &k.meta.Descriptor))
}

// SGPRs is how many scalar registers the kernel uses.
func (k *Kernel) SGPRs() int { return cmp.Or(int(k.meta.SGPRs), k.meta.Descriptor.SGPRs()) }

// plainName is the qualified name at the start of an Itanium C++ symbol, or "" for any other symbol.
func plainName(symbol string) string {
	rest, mangled := strings.CutPrefix(symbol, "_Z")
	if !mangled {
		return ""
	}
	rest, nested := strings.CutPrefix(rest, "N")
	var parts []string
	for len(parts) == 0 || nested {
		rest = strings.TrimPrefix(rest, "L")
		length := 0
		for rest != "" && rest[0] >= '0' && rest[0] <= '9' && length <= len(rest) {
			length, rest = 10*length+int(rest[0]-'0'), rest[1:]
		}
		if length == 0 || length > len(rest) {
			break
		}
		if part := rest[:length]; !strings.HasPrefix(part, "_GLOBAL__N") {
			parts = append(parts, part)
		}
		rest = rest[length:]
	}
	return strings.Join(parts, "::")
}
