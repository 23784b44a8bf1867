package alu

import "unsafe"

// Two facts about the compiler set the form of the tables. It copies a small shape into its caller with f
// inside the loop, so an entry is a literal that calls one. And it stops inlining in a closure that it has
// copied, so functions that return a kernel are marked noinline.

type integer interface {
	int16 | uint16 | int32 | uint32
}

func unary[T integer](l *Lanes, f func(a T) T) {
	dst := l.Dst
	a := l.Src[0][:len(dst)]
	for i := range dst {
		dst[i] = uint32(f(T(a[i])))
	}
}

func binary[T integer](l *Lanes, f func(a, b T) T) {
	dst := l.Dst
	a, b := l.Src[0][:len(dst)], l.Src[1][:len(dst)]
	for i := range dst {
		dst[i] = uint32(f(T(a[i]), T(b[i])))
	}
}

func ternary[T integer](l *Lanes, f func(a, b, c T) T) {
	dst := l.Dst
	a, b, c := l.Src[0][:len(dst)], l.Src[1][:len(dst)], l.Src[2][:len(dst)]
	for i := range dst {
		dst[i] = uint32(f(T(a[i]), T(b[i]), T(c[i])))
	}
}

func shift64(l *Lanes, f func(v uint64, by uint32) uint64) {
	low, high := halves(l.Dst, l.Count)
	srcLow, srcHigh := halves(l.Src[1], len(low))
	for i, by := range l.Src[0][:len(low)] {
		low[i], high[i] = split(f(join(srcLow[i], srcHigh[i]), by&63))
	}
}

// lowWord drops the sign that a signed 16-bit result is extended with.
//
//go:noinline
func lowWord(signed Kernel) Kernel {
	return func(l *Lanes) {
		signed(l)
		for i := range l.Dst {
			l.Dst[i] &= 0xFFFF
		}
	}
}

// encode extends a result with zeros.
func encode[T integer](v T) uint32 { return uint32(v) & uint32(uint64(1)<<(8*unsafe.Sizeof(v))-1) }

// third is the third source, or any row if there is none.
func (l *Lanes) third() []uint32 {
	if l.Src[2] == nil {
		return l.Src[1]
	}
	return l.Src[2]
}

// exact is the shape of operations whose true result wraps around, or saturates under clamp.
//
//go:noinline
func exact[T integer](f func(a, b, c int64) int64) Kernel {
	return func(l *Lanes) {
		dst, a, b, c, clamp := l.Dst, l.Src[0], l.Src[1], l.third(), l.Inst.Clamp
		for i := range dst {
			v := f(int64(T(a[i])), int64(T(b[i])), int64(T(c[i])))
			if clamp {
				v = int64(saturate[T](v))
			}
			dst[i] = encode(T(v))
		}
	}
}

// wrapping is a quicker exact[uint32], for [unlessClamped].
func wrapping(l *Lanes, f func(a, b, c int64) int64) {
	dst := l.Dst
	a, b, c := l.Src[0][:len(dst)], l.Src[1][:len(dst)], l.Src[2][:len(dst)]
	for i := range dst {
		dst[i] = uint32(f(int64(a[i]), int64(b[i]), int64(c[i])))
	}
}

//go:noinline
func unlessClamped(quick Kernel, f func(a, b, c int64) int64) Kernel {
	general := exact[uint32](f)
	return func(l *Lanes) {
		l.Src[2] = l.third()
		if l.Inst.Clamp {
			general(l)
		} else {
			quick(l)
		}
	}
}

func saturate[T integer](v int64) T {
	var zero T
	largest := int64(encode(^zero))
	if ^zero < 0 {
		return T(min(max(v, ^(largest>>1)), largest>>1))
	}
	return T(min(max(v, 0), largest))
}

// carrying is a sum or difference that reports whether its true result lies outside 32 bits.
type carrying struct {
	first int    // the source that the other is added to or taken from
	sign  int64  // of the other, and of the carry
	carry uint64 // 1 if there is a carry-in
}

func (c carrying) run(l *Lanes) {
	dst, a, b := l.Dst[:l.Count], l.Src[c.first][:l.Count], l.Src[1-c.first][:l.Count]
	in, out := l.MaskIn&-c.carry, uint64(0)
	for i := range dst {
		v := int64(a[i]) + c.sign*(int64(b[i])+int64(in&1))
		dst[i] = uint32(v)
		in >>= 1
		out = out>>1 | uint64(v)>>32<<63
	}
	l.MaskOut = out >> (MaxLanes - len(dst))
	if l.Inst.Clamp {
		each(l.MaskOut, func(i int) { dst[i] = saturate[uint32](c.sign << 32) })
	}
}
