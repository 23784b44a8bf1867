package source

import (
	"debug/dwarf"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A Parameter is one of a kernel's. Its name may be empty, and a type of which nothing is known is [Opaque].
type Parameter struct {
	Name string
	Type *Type
}

// Parameters lists those of the function that starts at an offset. It gives nil without full debug information.
func (t *Table) Parameters(entry uint64) (parameters []Parameter) {
	t.read(func() {
		for _, s := range t.scopes { // the outermost comes first
			if holds(s.ranges, entry) {
				parameters = t.parametersOf(s.entry)
				return
			}
		}
	})
	return parameters
}

func (t *Table) parametersOf(function dwarf.Offset) (parameters []Parameter) {
	e, children := t.entryAt(function)
	if origin, isCopy := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); isCopy {
		_, children = t.entryAt(origin)
	}
	for _, child := range children {
		if child.Tag == dwarf.TagFormalParameter {
			name, _ := child.Val(dwarf.AttrName).(string)
			parameters = append(parameters, Parameter{name, t.typeOf(child)})
		}
	}
	return parameters
}

// numbers are the built-in types of C++ and OpenCL C on a GPU, as the demangler and the kernels' metadata spell them.
var numbers = map[string]Type{
	"bool": {Kind: Bool, Size: 1}, "char": {Kind: Signed, Size: 1}, "signed char": {Kind: Signed, Size: 1},
	"short": {Kind: Signed, Size: 2}, "int": {Kind: Signed, Size: 4}, "long": {Kind: Signed, Size: 8}, "long long": {Kind: Signed, Size: 8},
	"unsigned char": {Kind: Unsigned, Size: 1}, "unsigned short": {Kind: Unsigned, Size: 2}, "unsigned int": {Kind: Unsigned, Size: 4},
	"unsigned long": {Kind: Unsigned, Size: 8}, "unsigned long long": {Kind: Unsigned, Size: 8},
	"uchar": {Kind: Unsigned, Size: 1}, "ushort": {Kind: Unsigned, Size: 2}, "uint": {Kind: Unsigned, Size: 4}, "ulong": {Kind: Unsigned, Size: 8},
	"half": {Kind: Float, Size: 2}, "_Float16": {Kind: Float, Size: 2}, "float": {Kind: Float, Size: 4}, "double": {Kind: Float, Size: 8},
	"__bf16": {Kind: BFloat, Size: 2}, "std::bfloat16_t": {Kind: BFloat, Size: 2},
}

func numberNamed(name string) *Type {
	number := numbers[name]
	number.Name = name
	return &number
}

// paddedVector is clang's own kind, in which three elements take the room of four.
func paddedVector(name string, element *Type, count uint64) *Type {
	vector := vectorOf(name, element, count)
	if vector.Size > 0 {
		vector.Size = 1 << bits.Len64(vector.Size-1)
	}
	return vector
}

var openCLVector = regexp.MustCompile(`^([a-z]+)(2|3|4|8|16)$`)

// OpenCLType reads the name that an OpenCL kernel's metadata gives an argument's type.
func OpenCLType(name string) *Type {
	bare := strings.TrimRight(name, "*")
	t := numberNamed(bare)
	if parts := openCLVector.FindStringSubmatch(bare); parts != nil {
		count, _ := strconv.ParseUint(parts[2], 10, 8)
		t = paddedVector(bare, numberNamed(parts[1]), count)
	}
	for range len(name) - len(bare) {
		t = PointerTo(t, Generic)
	}
	return t
}

// MangledParameters lists those that a C++ symbol spells. It has no names, and no members of structs.
func MangledParameters(symbol string) (parameters []Parameter) {
	const longestSymbol = 16 << 10
	if len(symbol) > longestSymbol {
		return nil
	}
	tree, _ := demangle.ToAST(symbol)
	typed, _ := tree.(*demangle.Typed)
	if typed == nil {
		return nil
	}
	function, _ := typed.Type.(*demangle.FunctionType)
	if function == nil {
		return nil
	}
	for _, arg := range function.Args {
		expanded := []demangle.AST{arg}
		if list, isPack := arg.(*demangle.ExprList); isPack {
			expanded = list.Exprs
		}
		for _, arg := range expanded {
			parameters = append(parameters, Parameter{Type: mangledType(arg)})
		}
	}
	return parameters
}

func mangledType(node demangle.AST) *Type {
	switch node := node.(type) {
	case *demangle.TypeWithQualifiers:
		return mangledType(node.Base)
	case *demangle.VendorQualifier: // an address space
		return mangledType(node.Type)
	case *demangle.PointerType:
		return PointerTo(mangledType(node.Base), Generic)
	case *demangle.ReferenceType:
		return PointerTo(mangledType(node.Base), Generic)
	case *demangle.BuiltinType, *demangle.BinaryFP:
		return numberNamed(demangle.ASTToString(node))
	case *demangle.VectorType:
		return paddedVector("", mangledType(node.Base), mangledCount(node.Dimension))
	case *demangle.Template:
		if name, _ := node.Name.(*demangle.Name); name != nil && name.Name == "HIP_vector_type" && len(node.Args) == 2 {
			return vectorOf("", mangledType(node.Args[0]), mangledCount(node.Args[1]))
		}
	case *demangle.Name:
		if half, isPair := pairs[node.Name]; isPair {
			return vectorOf(node.Name, mangledType(&demangle.Name{Name: half}), 2)
		}
		if kind, isHalf := halves[node.Name]; isHalf {
			return &Type{Name: node.Name, Kind: kind, Size: 2}
		}
		return &Type{Name: node.Name}
	}
	return &Type{}
}

// mangledCount gives zero for what is no plain number.
func mangledCount(node demangle.AST) (count uint64) {
	switch node := node.(type) {
	case *demangle.Name:
		count, _ = strconv.ParseUint(node.Name, 10, 16)
	case *demangle.Literal:
		count, _ = strconv.ParseUint(node.Val, 10, 16)
	}
	return count
}
