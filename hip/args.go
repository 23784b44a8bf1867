package hip

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/runtime"
)

// Local is the argument for OpenCL's local pointer: that many bytes of LDS for each block.
type Local int

// pack lays the arguments out. It looks at them only through reflection, which keeps them from escaping to
// the heap, where a call of an interface's method would not.
func (l *launch) pack(args []any) error {
	k := l.kernel
	if !k.HasMetadata() {
		return l.packBare(args)
	}
	parameters := k.parameters()
	if len(args) != len(parameters) {
		return k.refuse("it takes %d arguments (%s), not %d", len(parameters), k.signature(), len(args))
	}
	l.growArgs(k.ArgBytes())
	for i := range parameters {
		p, v := &parameters[i], reflect.ValueOf(args[i])
		problem := l.packArg(&p.Arg, v)
		if problem == "" && v.IsValid() && v.Kind() != reflect.Slice {
			problem = p.checkType(v.Type())
		}
		if problem != "" {
			return k.refuse("argument %d (%s) %s", i+1, describe(&p.Arg), problem)
		}
	}
	return nil
}

func (l *launch) growArgs(size int) {
	old := len(l.dispatch.Args)
	l.dispatch.Args = slices.Grow(l.dispatch.Args, size-old)[:size]
	clear(l.dispatch.Args[old:])
}

// packBare aligns each argument as C would, for a kernel whose arguments are not recorded.
func (l *launch) packBare(args []any) error {
	for i, value := range args {
		v := reflect.ValueOf(value)
		arg := runtime.Arg{Size: argSize(v), Kind: runtime.OpaqueArg}
		align := min(max(arg.Size&-arg.Size, 1), 8)
		if v.IsValid() && v.Kind() != reflect.Slice {
			align = v.Type().Align()
		}
		arg.Offset = (len(l.dispatch.Args) + align - 1) / align * align
		l.growArgs(arg.Offset + arg.Size)
		if problem := l.packArg(&arg, v); problem != "" {
			return l.kernel.refuse("argument %d %s", i+1, problem)
		}
	}
	return nil
}

func argSize(v reflect.Value) int {
	switch v.Kind() {
	case reflect.Invalid:
		return 8
	case reflect.Slice:
		return v.Len()
	default:
		return int(v.Type().Size())
	}
}

// packArg returns what is wrong with the value, if anything.
func (l *launch) packArg(arg *runtime.Arg, v reflect.Value) (problem string) {
	field := l.dispatch.Args[arg.Offset:][:arg.Size]
	if problem := mismatch(arg, v); problem != "" {
		return problem
	}
	switch {
	case !v.IsValid():
	case v.Type() == reflect.TypeFor[Local]():
		static := uint64(l.kernel.LDSBytes())
		start := (static + uint64(l.dispatch.LDSBytes) + uint64(arg.Align) - 1) / uint64(arg.Align) * uint64(arg.Align)
		if v.Int() < 0 || start+uint64(v.Int()) > math.MaxInt32 {
			return fmt.Sprintf("cannot have %d bytes", v.Int())
		}
		putWord(field, start)
		l.dispatch.LDSBytes = uint32(start + uint64(v.Int()) - static)
	case v.Kind() == reflect.Slice:
		for i := range field {
			field[i] = byte(v.Index(i).Uint())
		}
	default:
		return l.packValue(field, v)
	}
	return ""
}

func mismatch(arg *runtime.Arg, v reflect.Value) string {
	kind := v.Kind()
	isFloat := kind == reflect.Float32 || kind == reflect.Float64
	switch {
	case kind == reflect.Int && v.Type() == reflect.TypeFor[Local]():
		if arg.Kind == runtime.LDSArg {
			return ""
		}
	case kind == reflect.Int || kind == reflect.Uint:
		return fmt.Sprintf("is given a plain %v, whose size is not fixed; convert it, as in int32(n) or float32(2)", kind)
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		return fmt.Sprintf("is given a %v; upload or register it, and pass the buffer", v.Type())
	case kind == reflect.Pointer && arg.Kind == runtime.ValueArg && arg.Size != 8:
		return "is a value, and is given a buffer"
	case argSize(v) != arg.Size:
		return fmt.Sprintf("is given %d bytes", argSize(v))
	case kind == reflect.Invalid && arg.Kind == runtime.ValueArg:
		return "is a value, and is given nil"
	case isFloat && arg.Kind == runtime.PointerArg:
	default:
		return ""
	}
	return fmt.Sprintf("cannot be given a %v", v.Type())
}

func putWord(field []byte, value uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], value)
	copy(field, word[:])
}

func (l *launch) packValue(field []byte, v reflect.Value) (problem string) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		if v.Bool() {
			field[0] = 1
		}
	case v.CanInt():
		putWord(field, uint64(v.Int()))
	case v.CanUint():
		putWord(field, v.Uint())
	case v.CanFloat():
		putFloat(field, v.Float())
	case v.CanComplex():
		putFloat(field[:len(field)/2], real(v.Complex()))
		putFloat(field[len(field)/2:], imag(v.Complex()))
	case kind == reflect.Array:
		size := int(v.Type().Elem().Size())
		for i := 0; i < v.Len() && problem == ""; i++ {
			problem = l.packValue(field[i*size:][:size], v.Index(i))
		}
	case kind == reflect.Struct:
		for i := 0; i < v.NumField() && problem == ""; i++ {
			member := v.Type().Field(i)
			problem = l.packValue(field[member.Offset:][:member.Type.Size()], v.Field(i))
		}
	case kind == reflect.Pointer && holdsDescriptors(v.Type().Elem()):
		return l.packDescriptors(field, (*descriptors)(v.UnsafePointer()))
	case kind == reflect.Pointer && isBuffer(v.Type().Elem()):
		if v.IsNil() {
			return ""
		}
		r := *(*region)(v.UnsafePointer())
		if l.uses = append(l.uses, r); r.alloc != nil {
			putWord(field, uint64(r.addr()))
		}
	default:
		return fmt.Sprintf("is given a %v, which a GPU cannot use", v.Type())
	}
	return problem
}

func putFloat(field []byte, value float64) {
	if len(field) == 4 {
		putWord(field, uint64(math.Float32bits(float32(value))))
	} else {
		putWord(field, math.Float64bits(value))
	}
}

func isBuffer(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Type == reflect.TypeFor[region]()
}

func (k *Kernel) signature() string {
	parameters := k.parameters()
	if len(parameters) == 0 {
		return "none"
	}
	var parts []string
	for i := range parameters {
		parts = append(parts, describe(&parameters[i].Arg))
	}
	return strings.Join(parts, "; ")
}

func describe(arg *runtime.Arg) string {
	text := fmt.Sprintf("%d bytes", arg.Size)
	switch arg.Kind {
	case runtime.PointerArg:
		text = "a pointer"
	case runtime.LDSArg:
		text = "a local pointer"
	}
	if name := strings.TrimSpace(arg.Type + " " + arg.Name); name != "" {
		return fmt.Sprintf("%q, %s", name, text)
	}
	return text
}
