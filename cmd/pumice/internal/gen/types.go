package gen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/source"
)

// A place is where a value lies, which decides what its pointers are in Go.
type place uint8

const (
	inArguments place = iota // Launch turns a buffer into its address
	inMemory                 // a buffer holds plain data only
)

type placed struct {
	*source.Type
	place
}

// A translator spells C types in Go, and collects the declarations that they need.
type translator struct {
	pkg          *Package
	prefix       string // of a name that is taken
	spelled      map[placed]string
	declarations strings.Builder
}

func (tr *translator) argument(t *source.Type, arg *codeobject.Arg) string {
	switch {
	case arg.Kind == "dynamic_shared_pointer":
		return "hip.Local"
	case arg.Kind == "sampler":
		return "*hip.Sampler"
	case arg.Kind == "image":
		return "any" // a texture or a surface
	case isPointer(t) && t.Element().Name == "void":
		return "hip.Memory"
	default:
		return tr.spell(t, inArguments)
	}
}

func isPointer(t *source.Type) bool { return t.Kind == source.Pointer || t.Kind == source.Reference }

func (tr *translator) spell(t *source.Type, at place) string {
	if !hasPointers(t) {
		at = inArguments
	}
	text, known := tr.spelled[placed{t, at}]
	if !known {
		text = tr.translate(t, at)
		tr.spelled[placed{t, at}] = text
	}
	return text
}

func (tr *translator) translate(t *source.Type, at place) string {
	switch {
	case t.Enumerators != nil && t.Name != "":
		return tr.enum(t)
	case isPointer(t) && t.Size == 8:
		return tr.pointer(t.Element(), at)
	case t.Kind == source.Array, t.Kind == source.Vector && t.Element().Size > 0:
		return fmt.Sprintf("[%d]%s", t.Size/max(t.Element().Size, 1), tr.spell(t.Element(), at))
	case t.Kind == source.Struct:
		return tr.structure(t, at)
	default:
		return number(t)
	}
}

func number(t *source.Type) string {
	switch {
	case t.Kind == source.Bool:
		return "bool"
	case t.Name == "char", t.Kind == source.Unsigned && t.Size == 1:
		return "byte"
	case t.Kind == source.Signed:
		return fmt.Sprint("int", 8*t.Size)
	case t.Kind == source.Unsigned, isPointer(t): // one into LDS or private memory
		return fmt.Sprint("uint", 8*t.Size)
	case t.Kind == source.BFloat:
		return "hip.BFloat16"
	case t.Kind == source.Float && t.Size == 2:
		return "hip.Float16"
	case t.Kind == source.Float:
		return fmt.Sprint("float", 8*t.Size)
	default:
		return fmt.Sprintf("[%d]byte", t.Size)
	}
}

func (tr *translator) pointer(element *source.Type, at place) string {
	switch {
	case at == inMemory:
		return "hw.Addr"
	case element.Name == "__hip_texture":
		return "*hip.Texture"
	case element.Name == "__hip_surface":
		return "*hip.Surface"
	case element.Size == 0 && element.Name == "": // a function
		return "hw.Addr"
	case element.Size == 0:
		return "*hip.Buffer[byte]"
	default:
		return "*hip.Buffer[" + tr.spell(element, inMemory) + "]"
	}
}

func hasPointers(t *source.Type) bool {
	if t.Kind == source.Array {
		return hasPointers(t.Element())
	}
	return isPointer(t) || slices.ContainsFunc(t.PlainFields(), func(f source.Field) bool { return hasPointers(f.Type) })
}

func (tr *translator) enum(t *source.Type) string {
	name, isNew := tr.pkg.declare(cmp.Or(exported(t.Name), "Enum"), tr.prefix, number(t))
	if !isNew {
		return name
	}
	fmt.Fprintf(&tr.declarations, "\n// %s is the enum %s.\ntype %[1]s %[3]s\n", name, oneLine(t.Name), number(t))
	if len(t.Enumerators) == 0 {
		return name
	}
	fmt.Fprintf(&tr.declarations, "\n// The values of %s.\nconst (\n", name)
	for _, value := range slices.Sorted(maps.Keys(t.Enumerators)) {
		var literal any = value
		if t.Kind == source.Unsigned {
			literal = uint64(value) << (64 - 8*t.Size) >> (64 - 8*t.Size)
		}
		constant := tr.pkg.taken.claim(name + strings.TrimPrefix(exported(t.Enumerators[value]), name))
		fmt.Fprintf(&tr.declarations, "%s %s = %d\n", constant, name, literal)
	}
	tr.declarations.WriteString(")\n")
	return name
}

// structure spells every byte out, so that the layout is the same on any host.
func (tr *translator) structure(t *source.Type, at place) string {
	var body strings.Builder
	names, end := scope{}, uint64(0)
	fill := func(to uint64) {
		if hidden := membersWithin(t, end, to); len(hidden) > 0 {
			fmt.Fprintf(&body, "%s [%d]byte // %s\n", names.claim(cmp.Or(exported(hidden[0]), "Raw")+"Bytes"), to-end, oneLine(strings.Join(hidden, ", ")))
		} else if to > end {
			fmt.Fprintf(&body, "_ [%d]byte\n", to-end)
		}
	}
	for _, field := range members(t, 0) {
		if align := alignment(field.Type); field.Offset%align != 0 || t.Size%align != 0 {
			continue // Go cannot pack it
		}
		fill(field.Offset)
		fmt.Fprintf(&body, "%s %s\n", names.claim(cmp.Or(exported(field.Name), "Field")), tr.spell(field.Type, at))
		end = field.Offset + field.Type.Size
	}
	fill(t.Size)
	definition := "struct {\n" + body.String() + "}"
	name, where := exported(t.Name), ""
	if name == "" {
		return definition
	}
	if at == inMemory {
		name, where = name+"InMemory", ", as a buffer holds it"
	}
	name, isNew := tr.pkg.declare(name, tr.prefix, definition)
	if isNew {
		fmt.Fprintf(&tr.declarations, "\n// %s is the kernels' %s%s.\ntype %[1]s %[4]s\n", name, oneLine(t.Name), where, definition)
	}
	return name
}

// members lists those that Go can have as fields, with those of bases and of anonymous structs.
func members(t *source.Type, base uint64) (fields []source.Field) {
	for _, field := range t.PlainFields() {
		field.Offset += base
		if field.Name == "" && field.Type.Kind == source.Struct {
			fields = append(fields, members(field.Type, field.Offset)...)
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

// membersWithin names the members that have bytes in a range.
func membersWithin(t *source.Type, from, to uint64) (names []string) {
	for _, field := range t.Fields {
		size := field.Type.Size
		if field.Bits != 0 {
			size = uint64(field.Shift+field.Bits+7) / 8
		}
		switch {
		case max(from, field.Offset) >= min(to, field.Offset+size):
		case field.Name == "":
			names = append(names, membersWithin(field.Type, max(from, field.Offset)-field.Offset, to-field.Offset)...)
		default:
			names = append(names, field.Name)
		}
	}
	return names
}

// alignment is at least that of the type's spelling in Go.
func alignment(t *source.Type) uint64 {
	switch t.Kind {
	case source.Opaque:
		return 1
	case source.Array, source.Vector:
		return alignment(t.Element())
	case source.Struct:
		most := uint64(1)
		for _, field := range members(t, 0) {
			if align := alignment(field.Type); field.Offset%align == 0 && t.Size%align == 0 {
				most = max(most, align)
			}
		}
		return most
	default:
		return max(t.Size, 1)
	}
}

// oneLine makes a user's text fit for a comment.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
}
