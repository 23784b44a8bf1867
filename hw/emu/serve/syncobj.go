//go:build linux && (amd64 || arm64)

package serve

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A syncObject is DRM's holder of a fence, or of a timeline of fences. The only work that gives it one is a change of
// page tables, which ends before its request does. So each fence is signalled from the start, and a wait is for one to exist.
type syncObject struct {
	fenced bool
	point  uint64 // the highest; zero unless it is a timeline
	waits  map[*syncWait]bool
}

// reached takes the point zero to mean any fence.
func (o *syncObject) reached(point uint64) bool { return o.fenced && point <= o.point }

// signalAt adds a point to the timeline. The point zero puts a plain fence in its place.
func (o *syncObject) signalAt(point uint64) {
	if point == 0 {
		o.point = 0
	}
	o.addPoint(point)
}

func (o *syncObject) addPoint(point uint64) {
	o.fenced = true
	o.point = max(o.point, point)
	for w := range o.waits {
		w.update()
	}
}

// A syncWait is a request that waits for a point of each of some objects, or of any.
type syncWait struct {
	objects []*syncObject
	points  []uint64
	all     bool
	seen    []bool // a later reset does not undo what the wait has seen
	done    chan struct{}
}

func (w *syncWait) update() {
	if w.over() {
		return
	}
	for i, o := range w.objects {
		w.seen[i] = w.seen[i] || o.reached(w.points[i])
	}
	if w.over() {
		close(w.done)
	}
}

func (w *syncWait) over() bool {
	if w.all {
		return !slices.Contains(w.seen, false)
	}
	return slices.Contains(w.seen, true)
}

// await gives the index of the first object that has reached its point. It lets go of the server's lock meanwhile.
func (r *request) await(objects []*syncObject, points []uint64, flags uint32, timeout time.Duration) (int, error) {
	w := &syncWait{objects: objects, points: points, all: flags&kfd.SyncWaitAll != 0, seen: make([]bool, len(objects)), done: make(chan struct{})}
	w.update()
	if flags&(kfd.SyncWaitForSubmit|kfd.SyncWaitAvailable) == 0 && slices.Contains(w.seen, false) {
		return 0, driver.Invalid("a sync object has no fence at the point, and the wait is not for one to be submitted")
	}
	for _, o := range objects {
		o.waits[w] = true
	}
	ctx, stop := r.interruptible()
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, unix.ETIME)
	defer cancel()
	r.mutex.Unlock()
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	r.mutex.Lock()
	for _, o := range objects {
		delete(o.waits, w)
	}
	if !w.over() {
		return 0, context.Cause(ctx)
	}
	return slices.Index(w.seen, true), nil
}

func (r *request) syncOf(handle uint32) (*syncObject, error) {
	if o := r.node.syncs.get(handle); o != nil {
		return o, nil
	}
	return nil, fmt.Errorf("%w: the render file has no sync object %d", unix.ENOENT, handle)
}

// readSyncs reads a list of objects and one of their points. Without the second, the points are zero.
func (r *request) readSyncs(handlesAt, pointsAt kfd.Pointer, count uint32) (objects []*syncObject, points []uint64, err error) {
	if count == 0 {
		return nil, nil, driver.Invalid("no sync object was named")
	}
	numbers, err := readArray[uint32](r, handlesAt, count)
	if err != nil {
		return nil, nil, err
	}
	for _, handle := range numbers {
		o, err := r.syncOf(handle)
		if err != nil {
			return nil, nil, err
		}
		objects = append(objects, o)
	}
	if pointsAt == 0 {
		return objects, make([]uint64, count), nil
	}
	points, err = readArray[uint64](r, pointsAt, count)
	return objects, points, err
}

func onlyFlags(flags, known uint32) error {
	if flags&^known != 0 {
		return driver.Invalid("the request has no flags %#x, and its padding must be zero", flags&^known)
	}
	return nil
}

func (r *request) syncCreate(args *kfd.DRMSyncCreateArgs) error {
	if err := onlyFlags(args.Flags, kfd.SyncCreateSignaled); err != nil {
		return err
	}
	args.Handle = r.node.syncs.add(&syncObject{fenced: args.Flags != 0, waits: map[*syncWait]bool{}})
	return nil
}

func (r *request) syncDestroy(args *kfd.DRMSyncDestroyArgs) error {
	if args.Pad != 0 || r.node.syncs.get(args.Handle) == nil {
		return driver.Invalid("the render file has no sync object %d, or the padding is not zero", args.Handle)
	}
	r.node.syncs.remove(args.Handle)
	return nil
}

func (r *request) checkSyncFile(args *kfd.DRMSyncFileArgs) error {
	switch err := onlyFlags(args.Flags, kfd.SyncFileOfFence|kfd.SyncFileAtPoint); {
	case err != nil:
		return err
	case args.Flags&kfd.SyncFileOfFence != 0:
		return r.unimplemented("a sync file")
	case args.Pad != 0 || args.Point != 0:
		return driver.Invalid("a whole sync object has no point, and the padding must be zero")
	}
	return nil
}

func (r *request) syncExport(args *kfd.DRMSyncFileArgs) error {
	if err := r.checkSyncFile(args); err != nil {
		return err
	}
	o := r.node.syncs.get(args.Handle)
	if o == nil {
		return driver.Invalid("the render file has no sync object %d", args.Handle)
	}
	f, err := r.newFile(func() (int, error) { return unix.MemfdCreate("syncobj_file", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING) }, 0)
	if err != nil {
		return err
	}
	defer f.release()
	f.sync = o
	return f.lend(unix.O_RDONLY, func(fd int) error {
		theirs, err := r.call.Give(fd, true)
		args.FD = int32(theirs)
		return err
	})
}

func (r *request) syncImport(args *kfd.DRMSyncFileArgs) error {
	if err := r.checkSyncFile(args); err != nil {
		return err
	}
	f, err := r.fileOf(uint32(args.FD))
	if err != nil || f.sync == nil {
		return driver.Invalid("descriptor %d is not a sync object of this machine", args.FD)
	}
	args.Handle = r.node.syncs.add(f.sync)
	return nil
}

// eachSync calls f for each object of a list, unless the request has a bit set that must be zero.
func (r *request) eachSync(zero uint32, handlesAt, pointsAt kfd.Pointer, count uint32, f func(o *syncObject, point uint64)) error {
	if err := onlyFlags(zero, 0); err != nil {
		return err
	}
	objects, points, err := r.readSyncs(handlesAt, pointsAt, count)
	if err != nil {
		return err
	}
	for i, o := range objects {
		f(o, points[i])
	}
	return nil
}

func (r *request) syncReset(args *kfd.DRMSyncArrayArgs) error {
	return r.eachSync(args.Pad, args.Handles, 0, args.Count, func(o *syncObject, _ uint64) { o.fenced, o.point = false, 0 })
}

func (r *request) syncSignal(args *kfd.DRMSyncArrayArgs) error {
	return r.eachSync(args.Pad, args.Handles, 0, args.Count, (*syncObject).signalAt)
}

func (r *request) syncTimelineSignal(args *kfd.DRMSyncTimelineArgs) error {
	return r.eachSync(args.Flags, args.Handles, args.Points, args.Count, (*syncObject).addPoint)
}

func (r *request) syncQuery(args *kfd.DRMSyncTimelineArgs) error {
	var points []uint64
	note := func(o *syncObject, _ uint64) { points = append(points, o.point) }
	if err := r.eachSync(args.Flags&^kfd.SyncQueryLastSubmitted, args.Handles, 0, args.Count, note); err != nil {
		return err
	}
	return r.write(args.Points, kfd.SliceBytes(points))
}

func (r *request) syncWait(args *kfd.DRMSyncWaitArgs) error {
	if args.Flags&kfd.SyncWaitAvailable != 0 {
		return driver.Invalid("only a timeline's points can be awaited until they are available")
	}
	timeline := kfd.DRMSyncTimelineWaitArgs{Handles: args.Handles, Until: args.Until, Count: args.Count, Flags: args.Flags, FirstSignaled: args.FirstSignaled}
	err := r.syncTimelineWait(&timeline)
	args.FirstSignaled = timeline.FirstSignaled
	return err
}

func (r *request) syncTimelineWait(args *kfd.DRMSyncTimelineWaitArgs) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	err := onlyFlags(args.Flags, kfd.SyncWaitAll|kfd.SyncWaitForSubmit|kfd.SyncWaitAvailable|kfd.SyncWaitDeadline)
	if err != nil || args.Count == 0 {
		return err
	}
	objects, points, err := r.readSyncs(args.Handles, args.Points, args.Count)
	if err != nil {
		return err
	}
	const longest = math.MaxInt64 / 2 // so that a deadline does not overflow
	timeout := min(max(args.Until, 0), longest) - int64(hostClock(unix.CLOCK_MONOTONIC))
	first, err := r.await(objects, points, args.Flags, time.Duration(timeout))
	if err == nil {
		args.FirstSignaled = uint32(first)
	}
	return err
}

func (r *request) syncTransfer(args *kfd.DRMSyncTransferArgs) error {
	const submitTimeout = 5 * time.Second // Linux's
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := onlyFlags(args.Flags&^kfd.SyncWaitForSubmit|args.Pad, 0); err != nil {
		return err
	}
	from, err := r.syncOf(args.SrcHandle)
	if err != nil {
		return err
	}
	to, err := r.syncOf(args.DstHandle)
	if err != nil {
		return err
	}
	if _, err := r.await([]*syncObject{from}, []uint64{args.SrcPoint}, args.Flags, submitTimeout); err != nil {
		return err
	}
	to.signalAt(args.DstPoint)
	return nil
}
