package hip

import (
	"fmt"
	"iter"
	"reflect"
	"strings"

	"github.com/pumice-gpu/pumice/internal/source"
)

// A scalar is a number or a pointer within a C type.
type scalar struct {
	offset uint64
	path   string // such as .size[2]
	*source.Type
}

func (s scalar) String() string {
	return strings.TrimSpace(s.Type.String() + " " + strings.TrimLeft(s.path, "."))
}

// scalarsOf lists those whose Go type matters. Bytes, bit fields and the members of unions may hold anything.
func scalarsOf(t *source.Type) iter.Seq[scalar] {
	return func(yield func(scalar) bool) {
		budget := 1 << 12 // so that a large array costs no more than its start
		visitScalars(scalar{Type: t}, &budget, yield)
	}
}

func visitScalars(s scalar, budget *int, yield func(scalar) bool) bool {
	*budget--
	if *budget < 0 {
		return false
	}
	switch s.Kind {
	case source.Opaque:
	case source.Array, source.Vector:
		element := s.Element()
		for i := uint64(0); i < s.Count && element.Size > 1; i++ {
			if !visitScalars(scalar{s.offset + i*element.Size, fmt.Sprintf("%s[%d]", s.path, i), element}, budget, yield) {
				return false
			}
		}
	case source.Struct:
		for _, field := range s.PlainFields() {
			if !visitScalars(scalar{s.offset + field.Offset, s.path + "." + field.Name, field.Type}, budget, yield) {
				return false
			}
		}
	default:
		return s.Size == 1 || yield(s)
	}
	return true
}

// scalarAt finds the innermost Go type that holds a byte, and its offset. It gives nil for padding, and raw for what may stand for anything.
func scalarAt(t reflect.Type, offset uint64) (found reflect.Type, start uint64, raw bool) {
	inner := func(t reflect.Type, at uint64) (reflect.Type, uint64, bool) {
		found, start, raw := scalarAt(t, offset-at)
		return found, at + start, raw
	}
	switch t.Kind() {
	case reflect.Array:
		size := uint64(t.Elem().Size())
		if t.Elem().Kind() == reflect.Uint8 {
			return t, 0, true
		}
		return inner(t.Elem(), offset/size*size)
	case reflect.Complex64:
		return inner(reflect.TypeFor[[2]float32](), 0)
	case reflect.Complex128:
		return inner(reflect.TypeFor[[2]float64](), 0)
	case reflect.Struct:
		for field := range t.Fields() {
			if offset-uint64(field.Offset) >= uint64(field.Type.Size()) {
				continue
			}
			if field.Name == "_" {
				return field.Type, 0, true
			}
			return inner(field.Type, uint64(field.Offset))
		}
		return nil, 0, false
	default:
		return t, 0, false
	}
}

// typeMismatch says how a Go type differs from a C type of its size, if it does.
func typeMismatch(c *source.Type, g reflect.Type) (problem string) {
	if err := compareLayouts(c, g); err != nil {
		return fmt.Sprintf("cannot be given a %v: %v", g, err)
	}
	return ""
}

// compareLayouts repeats the smaller type, so that an array of float may be given for one of float4.
func compareLayouts(c *source.Type, g reflect.Type) error {
	const mostRepeats = 64
	size := uint64(g.Size())
	if c.Size <= 1 || size == 0 || g.Kind() == reflect.Uint8 {
		return nil
	}
	if max(size, c.Size)%min(size, c.Size) != 0 {
		return fmt.Errorf("%v has %d bytes, and %v has %d", c, c.Size, g, size)
	}
	for base := uint64(0); base < min(max(size, c.Size), mostRepeats*c.Size); base += c.Size {
		for s := range scalarsOf(c) {
			if err := compareScalar(s, g, (base+s.offset)%size); err != nil {
				return err
			}
		}
	}
	return nil
}

func compareScalar(s scalar, g reflect.Type, at uint64) error {
	found, start, raw := scalarAt(g, at)
	where := ""
	if s.path != "" || found != g {
		where = fmt.Sprintf(" at byte %d", at)
	}
	switch {
	case raw:
		return nil
	case found == nil:
		return fmt.Errorf("the kernel has %v%s, where Go has padding", s, where)
	case start != at || !isSameKind(s.Type, found):
		return fmt.Errorf("the kernel has %v%s, where Go has %v", s, where, found)
	case found.Kind() == reflect.Pointer && isBuffer(found.Elem()):
		return compareLayouts(s.Element(), reflect.Zero(found).Interface().(Memory).elementType())
	}
	return nil
}

// isSameKind lets integers differ in sign, and lets one that is nothing more hold the bits of a 16-bit float or an address.
func isSameKind(c *source.Type, g reflect.Type) bool {
	isInteger := g.Kind() >= reflect.Int && g.Kind() <= reflect.Uintptr
	switch {
	case g.Kind() == reflect.Pointer:
		return c.Kind == source.Pointer || c.Kind == source.Reference
	case uint64(g.Size()) != c.Size:
		return false
	case g == reflect.TypeFor[Float16]():
		return c.Kind == source.Float
	case g == reflect.TypeFor[BFloat16]():
		return c.Kind == source.BFloat
	default:
		return isInteger == (c.Kind != source.Float || c.Size == 2)
	}
}
