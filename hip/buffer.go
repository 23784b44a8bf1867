package hip

import (
	"context"
	"errors"
	"math"
	"reflect"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
)

// A Buffer is an array in memory that a GPU can use. T is plain data: numbers, and arrays and structs of
// them. Go lays those out as C does, but for C's vector types, which are aligned to their size.
type Buffer[T any] struct {
	region region // first, for packArg
}

// Memory is a [*Buffer] of any type.
type Memory interface {
	bytes() region
	elementType() reflect.Type
}

func (b *Buffer[T]) bytes() region {
	if b == nil {
		return region{}
	}
	return b.region
}

func (*Buffer[T]) elementType() reflect.Type { return reflect.TypeFor[T]() }

func sizeOf[T any]() uint64 { return uint64(reflect.TypeFor[T]().Size()) }

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uint64(len(values))*sizeOf[T]())
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
	}
}

// byteCount is the size of n elements, if a buffer can have them.
func byteCount[T any](n int) (uint64, error) {
	switch t := reflect.TypeFor[T](); {
	case !isPlain(t) || t.Size() == 0:
		return 0, invalid("a buffer cannot hold %v, which is empty or has Go pointers in it", t)
	case n < 0 || uint64(n) > math.MaxInt64/sizeOf[T]():
		return 0, invalid("a buffer cannot have %d elements of %v", n, t)
	}
	return uint64(n) * sizeOf[T](), nil
}

func newBuffer[T any](a *allocation, err error) (*Buffer[T], error) {
	if err != nil {
		return nil, err
	}
	return &Buffer[T]{a.whole()}, nil
}

// Alloc allocates n elements of a device's memory. Their first values are unspecified.
func Alloc[T any](d *Device, n int) (*Buffer[T], error) { return AllocKind[T](d, DeviceMemory, n) }

// AllocKind is [Alloc] for any kind of memory. The host's kinds start as zeros.
func AllocKind[T any](d *Device, kind Kind, n int) (*Buffer[T], error) {
	size, err := byteCount[T](n)
	if err != nil {
		return nil, err
	}
	if d == nil {
		return nil, foreign("device")
	}
	return newBuffer[T](d.allocate(kind, size))
}

// Register pins a Go slice and lets every device use it in place. The system keeps it from the garbage
// collector until the buffer is closed and queued work is done.
func Register[T any](s *System, host []T) (*Buffer[T], error) {
	size, err := byteCount[T](len(host))
	if err != nil {
		return nil, err
	}
	a := &allocation{device: s.devices[0], kind: RegisteredMemory, size: size}
	if size > 0 {
		if a.memory, err = s.rt.Lock(bytesOf(host)); err != nil {
			return nil, err
		}
	}
	return newBuffer[T](a, a.publish())
}

// Upload allocates memory on the stream's device and writes values to it.
func Upload[T any](ctx context.Context, s *Stream, values []T) (*Buffer[T], error) {
	if s == nil {
		return nil, foreign("stream")
	}
	b, err := Alloc[T](s.device, len(values))
	if err != nil {
		return nil, err
	}
	if err := b.Write(ctx, s, values); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Download waits for the stream, and returns the buffer's elements.
func (b *Buffer[T]) Download(ctx context.Context, s *Stream) ([]T, error) {
	values := make([]T, b.Len())
	if err := b.Read(ctx, s, values); err != nil {
		return nil, err
	}
	return values, nil
}

// Write waits for the stream, and then copies src, which is as long as the buffer, into it. Once Write
// returns, even because ctx ended, the GPU has no more use for src.
func (b *Buffer[T]) Write(ctx context.Context, s *Stream, src []T) error {
	return s.exchange(ctx, b.bytes(), bytesOf(src), sizeOf[T](), true)
}

// Read is [Buffer.Write] the other way.
func (b *Buffer[T]) Read(ctx context.Context, s *Stream, dst []T) error {
	return s.exchange(ctx, b.bytes(), bytesOf(dst), sizeOf[T](), false)
}

// Access calls use with the host's view of any buffer but one of [DeviceMemory]. It waits for no stream.
// The view must not be kept after use returns.
func (b *Buffer[T]) Access(use func(host []T)) error {
	return b.bytes().access(func(host []byte) {
		use(unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(host))), b.Len()))
	})
}

// Len is the number of elements.
func (b *Buffer[T]) Len() int { return int(b.bytes().size / max(sizeOf[T](), 1)) }

// Addr is the GPU's address of the first element, or zero if the buffer is not valid.
func (b *Buffer[T]) Addr() hw.Addr {
	if b.bytes().belongsTo(nil) != nil {
		return 0
	}
	return b.region.addr()
}

// Device is the device that holds the buffer, or that it was allocated for. It is nil if the buffer is not valid.
func (b *Buffer[T]) Device() *Device {
	if b.bytes().belongsTo(nil) != nil {
		return nil
	}
	return b.region.alloc.device
}

// Slice is a view of the elements from low up to high. If those are out of range, using the view fails.
// A view is not closed; it lasts as long as its buffer.
func (b *Buffer[T]) Slice(low, high int) *Buffer[T] {
	r := b.bytes()
	if err := r.belongsTo(nil); err != nil {
		return &Buffer[T]{region{err: err}}
	}
	if low < 0 || high < low || high > b.Len() {
		return &Buffer[T]{region{err: invalid("slice [%d:%d] of a buffer of %d elements", low, high, b.Len())}}
	}
	return &Buffer[T]{region{alloc: r.alloc, offset: r.offset + uint64(low)*sizeOf[T](), size: uint64(high-low) * sizeOf[T](), isView: true}}
}

// As is a view of a buffer's bytes as another type. If they are not whole, aligned elements of that type,
// using the view fails.
func As[T any](m Memory) *Buffer[T] {
	r := regionOf(m)
	_, err := byteCount[T](0)
	if err == nil {
		err = r.belongsTo(nil)
	}
	if t := reflect.TypeFor[T](); err == nil && (r.size%sizeOf[T]() != 0 || uint64(r.addr())%uint64(t.Align()) != 0) {
		err = invalid("%d bytes at %v are not whole, aligned elements of %v", r.size, r.addr(), t)
	}
	if err != nil {
		return &Buffer[T]{region{err: err}}
	}
	r.isView = true
	return &Buffer[T]{r}
}

func regionOf(m Memory) region {
	if m == nil {
		return region{}
	}
	return m.bytes()
}

// Close frees the buffer once all work that is queued now, in any stream, is done. It does not wait for that.
func (b *Buffer[T]) Close() error {
	r := b.bytes()
	if err := r.ownedBy(nil); err != nil {
		return err
	}
	return r.alloc.dispose(nil)
}

func (r region) ownedBy(sys *System) error {
	if err := r.belongsTo(sys); err != nil || !r.isView {
		return err
	}
	return invalid("a view cannot be freed; free the buffer that it is part of")
}
