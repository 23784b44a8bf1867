package hip

import (
	"context"
	"math"
	"sync"

	"github.com/pumice-gpu/pumice/runtime"
)

// A Dim is a size in up to three dimensions. Y and Z may be left zero.
type Dim struct{ X, Y, Z int }

// A Shape is how a kernel is launched.
type Shape struct {
	Grid  Dim // in blocks
	Block Dim // in work-items
	// Cluster is in blocks, which then run together and share a barrier. Only gfx1250 has clusters. A kernel that was
	// compiled for one size gets that by itself.
	Cluster Dim
	// LDSBytes is the dynamic LDS of each block: the size of an extern __shared__ array.
	LDSBytes int
	// StackBytes is each work-item's stack, if the kernel recurses or calls through pointers: 16 KiB if zero.
	StackBytes int
	// Cooperative makes all blocks resident at once, so that they may wait for each other. The launch fails
	// if they do not fit; see [runtime.Kernel.Occupancy].
	Cooperative bool
}

// Cover is the one-dimensional shape with enough blocks for n work-items.
func Cover(n, block int) Shape {
	if n < 1 || block < 1 {
		return Shape{Block: Dim{X: block}}
	}
	return Shape{Grid: Dim{X: (n-1)/block + 1}, Block: Dim{X: block}}
}

// A launch is a kernel with its shape and its packed arguments.
type launch struct {
	kernel   *Kernel
	dispatch runtime.Dispatch
	uses     []region
}

var idleLaunches = sync.Pool{New: func() any { return new(launch) }}

func (l *launch) prepare(k *Kernel, shape Shape, args []any) error {
	if k == nil || k.module == nil {
		return foreign("kernel")
	}
	l.kernel, l.uses = k, l.uses[:0]
	l.dispatch = runtime.Dispatch{Kernel: k.Kernel, Args: l.dispatch.Args[:0], Cooperative: shape.Cooperative}
	grid, block := [3]int{shape.Grid.X, shape.Grid.Y, shape.Grid.Z}, [3]int{shape.Block.X, shape.Block.Y, shape.Block.Z}
	for i := range grid {
		if grid[i] == 0 && block[i] == 0 || i == 0 && (grid[i] == 0 || block[i] == 0) {
			continue
		}
		blocks, size := uint64(max(grid[i], 1)), uint64(max(block[i], 1))
		if grid[i] < 0 || block[i] < 0 || blocks > math.MaxUint32/size {
			return k.refuse("%d blocks of %d in dimension %c; a dimension has 1 to %d work-items", grid[i], block[i], 'x'+i, uint32(math.MaxUint32))
		}
		l.dispatch.Grid[i], l.dispatch.Block[i] = uint32(blocks*size), uint32(size)
	}
	for i, blocks := range [...]int{shape.Cluster.X, shape.Cluster.Y, shape.Cluster.Z} {
		l.dispatch.Cluster[i] = uint32(min(uint64(blocks), math.MaxUint32))
	}
	if uint64(shape.LDSBytes)|uint64(shape.StackBytes) > math.MaxInt32 {
		return k.refuse("%d bytes of dynamic LDS, or %d of stack, are past every limit", shape.LDSBytes, shape.StackBytes)
	}
	l.dispatch.LDSBytes, l.dispatch.StackBytes = uint32(shape.LDSBytes), uint32(shape.StackBytes)
	return l.pack(args)
}

// check is for a caller that has acquired l.uses, as submit is.
func (l *launch) check() error {
	k := l.kernel
	d := k.module.device
	if err := k.module.check(); err != nil {
		return err
	}
	for _, r := range l.uses {
		a := r.alloc
		if a.device != d && a.kind.onDevice() && a.size > 0 && (!a.device.isOpenTo(d) || !reach(d, a)) {
			return k.refuse("it runs on %v, and a buffer lies on %v; call EnablePeerAccess, or copy the buffer", d, a.device)
		}
	}
	return nil
}

func (l *launch) submit(ctx context.Context, q *runtime.Queue) error {
	if err := l.check(); err != nil {
		return err
	}
	d := l.kernel.module.device
	dispatch := func() error {
		_, err := q.Dispatch(ctx, &l.dispatch)
		return err
	}
	if l.dispatch.Cooperative {
		return d.cooperative.extend(d.sys, q, dispatch)
	}
	return dispatch()
}

// Launch submits a kernel. In the steady state it allocates no Go memory.
//
// The arguments are copied at once, and checked against the kernel's metadata, and against the types that its debug
// information or its C++ symbol gives. Each is one of:
//   - a [*Buffer], for a pointer; nil is the null pointer, and a [hw.Addr] any address;
//   - a number of the exact size, such as int32(n) or float32(2), but never a plain int;
//   - an array or struct of such values, in which a *Buffer stands for its address;
//   - a [*Texture], [*Surface] or [*Sampler];
//   - a []byte with the argument's raw bytes;
//   - [Local], for OpenCL's local pointer.
func (s *Stream) Launch(k *Kernel, shape Shape, args ...any) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.leave()
	if s.capture.Load() != nil {
		return s.Do(LaunchOp(k, shape, args...))
	}
	l := idleLaunches.Get().(*launch)
	defer l.recycle()
	if err := l.acquire(s, k, shape, args); err != nil {
		return err
	}
	defer releaseAll(l.uses...)
	if err := s.pin(); err != nil {
		return err
	}
	defer s.unpin()
	return s.report(l.submit(s.submitting(), s.queue))
}

// acquire prepares a launch for a stream, and holds its buffers until the caller releases l.uses.
func (l *launch) acquire(s *Stream, k *Kernel, shape Shape, args []any) error {
	if err := l.prepare(k, shape, args); err != nil {
		return err
	}
	if k.module.device != s.device {
		return k.wrongDevice()
	}
	return acquireAll(s.sys, l.uses...)
}

func (l *launch) recycle() {
	clear(l.uses)
	l.kernel, l.dispatch.Kernel = nil, nil
	idleLaunches.Put(l)
}

// LaunchOp is what [Stream.Launch] does. In a graph, the kernel runs on its own device.
func LaunchOp(k *Kernel, shape Shape, args ...any) Op {
	l := new(launch)
	err := l.prepare(k, shape, args)
	if err == nil {
		err = l.dispatch.Check()
	}
	if err != nil {
		return Op{err: err}
	}
	return Op{sys: k.module.sys, kernel: k, uses: l.uses, do: func(s *Stream) error {
		return s.on(k.module.device, func(q *runtime.Queue) error { return l.submit(s.submitting(), q) })
	}}
}
