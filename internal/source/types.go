package source

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"
)

// The standard library's types leave out base classes, references and address spaces, so they are read here.

// A Kind is what a type's bytes mean.
type Kind uint8

// The kinds.
const (
	Opaque Kind = iota // void, a function, or what cannot be read
	Signed
	Unsigned
	Bool
	Float  // IEEE, of 2, 4 or 8 bytes
	BFloat // the top half of a 4-byte float
	Pointer
	Reference
	Array
	Vector
	Struct // or union
)

// A Space is where some bytes lie.
type Space uint8

// The spaces.
const (
	Nowhere  Space = iota // the compiler has kept them in no place
	Generic               // an address that may lie in an aperture of the next two
	LDS                   // an offset in the workgroup's
	Private               // an offset in the lane's
	Image                 // an offset from where the code object is loaded
	Register              // by DWARF's number
	Constant
)

// A Type is that of a variable, with typedefs and qualifiers seen through.
type Type struct {
	Name        string // empty for a pointer or an array that has no typedef
	Kind        Kind
	Size        uint64
	Count       uint64 // of an array or a vector
	Target      Space  // of a pointer or a reference
	Fields      []Field
	Enumerators map[int64]string

	// A struct may point to its own type, so this is read late.
	element func() *Type
}

// A Field is a member of a struct. Base classes and anonymous members have no name.
type Field struct {
	Name   string
	Type   *Type
	Offset uint64
	// Bits is zero unless it is a bit field, which starts Shift bits into the byte at Offset.
	Bits, Shift uint8
}

// maxTypeSize keeps sums of offsets from overflowing.
const maxTypeSize = 1 << 40

// PointerTo gives the type of an address.
func PointerTo(element *Type, target Space) *Type {
	t := &Type{Kind: Pointer, Size: 8, Target: target, element: func() *Type { return element }}
	if target == LDS || target == Private {
		t.Size = 4
	}
	return t
}

// ArrayOf gives an opaque type if the array would be absurdly large.
func ArrayOf(element *Type, count uint64) *Type {
	if count > maxTypeSize/max(element.Size, 1) {
		return &Type{Name: "an array that is too large"}
	}
	return &Type{Kind: Array, Size: count * element.Size, Count: count, element: func() *Type { return element }}
}

// Element is what a pointer, a reference, an array or a vector is of. It is nil for the other kinds.
func (t *Type) Element() *Type {
	if t.element == nil {
		return nil
	}
	return t.element()
}

// PlainFields lists a struct's members by offset, without bit fields, empty bases, and members that share bytes, as those of a union do.
func (t *Type) PlainFields() (plain []Field) {
	fields := slices.DeleteFunc(slices.Clone(t.Fields), func(f Field) bool {
		return f.Bits != 0 || f.Type.Size == 0 || f.Type.Kind == Struct && len(f.Type.Fields) == 0
	})
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(a.Offset, b.Offset) })
	var end uint64
	for i, f := range fields {
		if f.Offset >= end && (i+1 == len(fields) || f.Offset+f.Type.Size <= fields[i+1].Offset) {
			plain = append(plain, f)
		}
		end = max(end, f.Offset+f.Type.Size)
	}
	return plain
}

func (t *Type) String() string {
	const longest = 16
	var pointers, bounds string
	for depth := 0; t.Name == "" && t.element != nil && depth < longest; depth++ {
		switch t.Kind {
		case Pointer:
			pointers += "*"
		case Reference:
			pointers += "&"
		default:
			bounds += fmt.Sprintf("[%d]", t.Count)
		}
		t = t.Element()
	}
	name := t.Name
	if name == "" {
		name = "{...}"
	}
	return strings.TrimSpace(name+" "+pointers) + bounds
}

// typeOf reads an entry's type attribute. The caller holds the lock.
func (t *Table) typeOf(e *dwarf.Entry) *Type {
	at, typed := e.Val(dwarf.AttrType).(dwarf.Offset)
	if !typed {
		return &Type{Name: "void"}
	}
	return t.typeAt(at)
}

func (t *Table) typeAt(at dwarf.Offset) *Type {
	const deepest = 200
	if known := t.types[at]; known != nil {
		return known
	}
	t.types[at] = &Type{Name: "a damaged type"} // which one that contains itself stays
	t.depth++
	defer func() { t.depth-- }()
	if e, children := t.entryAt(at); e != nil && t.depth < deepest {
		t.types[at] = t.readType(e, children)
	}
	return t.types[at]
}

func (t *Table) readType(e *dwarf.Entry, children []*dwarf.Entry) *Type {
	name, _ := e.Val(dwarf.AttrName).(string)
	size := min(number(e, dwarf.AttrByteSize), maxTypeSize)
	switch e.Tag {
	case dwarf.TagBaseType:
		return &Type{Name: name, Kind: kindOf(number(e, dwarf.AttrEncoding), name, size), Size: size}
	case dwarf.TagTypedef:
		named := *t.typeOf(e)
		named.Name = name
		return &named
	case dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		return t.typeOf(e)
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return t.readPointer(e)
	case dwarf.TagEnumerationType:
		return t.readEnum(e, children, &Type{Name: name, Kind: Unsigned, Size: size})
	case dwarf.TagArrayType:
		return t.readArray(e, children)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		return t.readStruct(children, &Type{Name: name, Kind: Struct, Size: size})
	default:
		return &Type{Name: name, Size: size}
	}
}

// kindOf takes one of DWARF's DW_ATE encodings.
func kindOf(encoding uint64, name string, size uint64) Kind {
	const boolean, float, signed, signedChar, unsigned, unsignedChar, utf = 2, 4, 5, 6, 7, 8, 16
	switch {
	case size == 0 || size > 8:
		return Opaque
	case encoding == boolean:
		return Bool
	case encoding == float && size == 2 && name == "__bf16":
		return BFloat
	case encoding == float && (size == 2 || size == 4 || size == 8):
		return Float
	case encoding == signed, encoding == signedChar:
		return Signed
	case encoding == unsigned, encoding == unsignedChar, encoding == utf:
		return Unsigned
	default:
		return Opaque
	}
}

func (t *Table) readPointer(e *dwarf.Entry) *Type {
	// These are from LLVM's AMDGPUAddrSpace.h. Older versions wrote 2 for LDS.
	const oldLocal, local, privateLane = 2, 3, 5
	target := Generic
	switch number(e, dwarf.AttrAddrClass) {
	case oldLocal, local:
		target = LDS
	case privateLane:
		target = Private
	}
	pointer := PointerTo(nil, target)
	if e.Tag != dwarf.TagPointerType {
		pointer.Kind = Reference
	}
	pointer.element = func() *Type {
		element := &Type{Name: "a damaged type"}
		t.read(func() { element = t.typeOf(e) })
		return element
	}
	return pointer
}

func (t *Table) readEnum(e *dwarf.Entry, children []*dwarf.Entry, enum *Type) *Type {
	if enum.Size == 0 || enum.Size > 8 {
		return &Type{Name: enum.Name}
	}
	if t.typeOf(e).Kind == Signed {
		enum.Kind = Signed
	}
	enum.Enumerators = map[int64]string{}
	for _, child := range children {
		if value := int64(number(child, dwarf.AttrConstValue)); child.Tag == dwarf.TagEnumerator && enum.Enumerators[value] == "" {
			enum.Enumerators[value], _ = child.Val(dwarf.AttrName).(string)
		}
	}
	return enum
}

func (t *Table) readArray(e *dwarf.Entry, children []*dwarf.Entry) *Type {
	array := t.typeOf(e)
	for _, dimension := range slices.Backward(children) {
		array = ArrayOf(array, number(dimension, dwarf.AttrCount))
	}
	const gnuVector dwarf.Attr = 0x2107
	if len(children) == 1 && array.Kind == Array && e.Val(gnuVector) != nil {
		array.Kind = Vector
		array.Size = min(max(array.Size, number(e, dwarf.AttrByteSize)), maxTypeSize) // three elements take the room of four
	}
	return array
}

// halves are HIP's classes around 16-bit floats.
var halves = map[string]Kind{"__half": Float, "__hip_bfloat16": BFloat, "hip_bfloat16": BFloat}

// pairs are its classes around two of them.
var pairs = map[string]string{"__half2": "__half", "__hip_bfloat162": "__hip_bfloat16"}

func vectorOf(name string, element *Type, count uint64) *Type {
	vector := ArrayOf(element, count)
	if vector.Kind == Array {
		vector.Name, vector.Kind = name, Vector
	}
	return vector
}

func (t *Table) readStruct(children []*dwarf.Entry, s *Type) *Type {
	if kind, isHalf := halves[s.Name]; isHalf && s.Size == 2 {
		return &Type{Name: s.Name, Kind: kind, Size: 2}
	}
	if half, isPair := pairs[s.Name]; isPair && s.Size == 4 {
		return vectorOf(s.Name, &Type{Name: half, Kind: halves[half], Size: 2}, 2)
	}
	var element *Type
	var count uint64
	for _, child := range children {
		switch child.Tag {
		case dwarf.TagTemplateTypeParameter:
			element = t.typeOf(child)
		case dwarf.TagTemplateValueParameter:
			count = number(child, dwarf.AttrConstValue)
		case dwarf.TagMember, dwarf.TagInheritance:
			if field, ok := t.readField(child, s.Size); ok {
				s.Fields = append(s.Fields, field)
			}
		}
	}
	// HIP's float4 and its kin hide their elements behind base classes and unions.
	if strings.HasPrefix(s.Name, "HIP_vector_type<") && element != nil && count <= 4 && count*element.Size <= s.Size {
		s.Kind, s.Count, s.Fields = Vector, count, nil
		s.element = func() *Type { return element }
	}
	return s
}

// readField reports false for a static member, and for one that is not within its struct.
func (t *Table) readField(e *dwarf.Entry, within uint64) (Field, bool) {
	field := Field{Type: t.typeOf(e), Offset: number(e, dwarf.AttrDataMemberLoc)}
	field.Name, _ = e.Val(dwarf.AttrName).(string)
	size := field.Type.Size
	if bits := number(e, dwarf.AttrBitSize); bits != 0 {
		start := number(e, dwarf.AttrDataBitOffset)
		if e.Val(dwarf.AttrBitOffset) != nil { // DWARF 4 counts from the top
			start = 8*(field.Offset+size) - number(e, dwarf.AttrBitOffset) - bits
		}
		field.Offset, field.Shift, field.Bits = start/8, uint8(start%8), uint8(min(bits, 64))
		size = uint64(field.Shift+field.Bits+7) / 8
	}
	return field, e.Val(dwarf.AttrDeclaration) == nil && field.Offset <= within && size <= within-field.Offset
}

// number is zero for an attribute that is missing.
func number(e *dwarf.Entry, name dwarf.Attr) uint64 {
	n, _ := e.Val(name).(int64)
	return uint64(n)
}
