// Package agent is how an emulated GPU changes a program's own memory atomically. No system call can do that from
// outside, so a thread inside the program does it, at the emulator's request.
//
// This package has the protocol, and the thread for Go programs. That for C programs is in pumice run's preloaded library.
package agent

import (
	"math"
	"structs"
	"sync/atomic"
	"unsafe"
)

// An Op is a way to change a word.
type Op uint32

// The operations. Data and Second are those of an [Update].
const (
	// Expect stores Data if the word holds Second, and otherwise declines. It serves for any operation that is not listed.
	Expect Op = iota
	CompareSwap
	Swap
	Add
	And
	Or
	Xor
	Min
	Max
	SignedMin
	SignedMax
	Increment // up to Data, and then zero
	Decrement // down to zero, and then Data
	// AddFloat declines unless the terms and the sum are normal or zero, since only there do all processors agree.
	AddFloat
)

// An Update is one atomic operation.
type Update struct {
	_            structs.HostLayout
	Addr         uint64
	Data, Second uint64
	Old          uint64 // what the word held, also if the update was declined
	Op           Op
	Bytes        uint32 // 4 or 8
}

// Next is the value that replaces old, unless the update declines.
func (u *Update) Next(old uint64) (next uint64, accepts bool) {
	sign := uint64(1) << (8*u.Bytes - 1)
	choose := func(first bool, a, b uint64) (uint64, bool) {
		if first {
			return a, true
		}
		return b, true
	}
	switch u.Op {
	case Expect:
		return u.Data, old == u.Second
	case CompareSwap:
		return choose(old == u.Second, u.Data, old)
	case Swap:
		return u.Data, true
	case Add:
		return (old + u.Data) & (2*sign - 1), true
	case And:
		return old & u.Data, true
	case Or:
		return old | u.Data, true
	case Xor:
		return old ^ u.Data, true
	case Min:
		return min(old, u.Data), true
	case Max:
		return max(old, u.Data), true
	case SignedMin:
		return min(old^sign, u.Data^sign) ^ sign, true
	case SignedMax:
		return max(old^sign, u.Data^sign) ^ sign, true
	case Increment:
		return choose(old >= u.Data, 0, old+1)
	case Decrement:
		return choose(old == 0 || old > u.Data, u.Data, old-1)
	case AddFloat:
		return u.addFloat(old)
	}
	return 0, false
}

func (u *Update) addFloat(old uint64) (sum uint64, accepts bool) {
	sign, exponent := uint64(1<<63), uint64(0x7ff<<52)
	if u.Bytes == 4 {
		sign, exponent = 1<<31, 0xff<<23
		sum = uint64(math.Float32bits(math.Float32frombits(uint32(old)) + math.Float32frombits(uint32(u.Data))))
	} else {
		sum = math.Float64bits(math.Float64frombits(old) + math.Float64frombits(u.Data))
	}
	isPlain := func(bits uint64) bool { return bits&^sign == 0 || bits&exponent != 0 && bits&exponent != exponent }
	return sum, isPlain(old) && isPlain(u.Data) && isPlain(sum)
}

// Apply makes updates in this process, in order, and counts those before the first that declines. The words must be
// aligned and writable.
//
//go:nocheckptr
func Apply(updates []Update) (done int) {
	for i := range updates {
		u := &updates[i]
		at := pointerTo(u.Addr)
		for stored := false; !stored; {
			if u.Bytes == 4 {
				u.Old = uint64(atomic.LoadUint32((*uint32)(at)))
			} else {
				u.Old = atomic.LoadUint64((*uint64)(at))
			}
			switch next, accepts := u.Next(u.Old); {
			case !accepts:
				return i
			case u.Bytes == 4:
				stored = atomic.CompareAndSwapUint32((*uint32)(at), uint32(u.Old), uint32(next))
			default:
				stored = atomic.CompareAndSwapUint64((*uint64)(at), u.Old, next)
			}
		}
	}
	return len(updates)
}

// pointerTo is for memory that the program has given to a GPU, and that Go therefore neither moves nor frees.
//
//go:nocheckptr
func pointerTo(addr uint64) unsafe.Pointer { return unsafe.Add(nil, addr) }
