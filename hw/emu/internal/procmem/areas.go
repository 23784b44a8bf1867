//go:build linux && (amd64 || arm64)

package procmem

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"structs"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

// deviceName begins the name of each file that stands for a GPU's.
const deviceName = "/memfd:pumice:"

// listLifetime is how long a list of all mappings is trusted about those that are in it.
const listLifetime = 10 * time.Millisecond

// areas finds a process's mappings. Before Linux 6.11 that takes a list of them all.
type areas struct {
	fd int // of /proc/PID/maps

	mutex  sync.Mutex
	list   []mem.Area
	listed time.Time
}

// mappingQuery is struct procmap_query.
type mappingQuery struct {
	_                                    structs.HostLayout
	size, needs, addr, start, end, flags uint64
	_                                    [3]uint64
	_, _                                 uint32
	nameSize, _                          uint32
	name                                 *byte
	_                                    uint64
}

// Area implements [mem.Host].
func (p *Process) Area(addr uint64) (mem.Area, bool) {
	area, found, answered := p.areas.query(addr)
	if !answered {
		area, found = p.areas.search(addr)
	}
	if !found {
		_ = p.checkAlive() // it notes an end, for the fault that may follow
	}
	return area, found
}

// Writable reports whether a range is all mapped for writing.
func (p *Process) Writable(addr, size uint64) bool {
	for at := addr; at-addr < size; {
		area, found := p.Area(at)
		if !found || !area.Writable {
			return false
		}
		at = area.End
	}
	return true
}

func (a *areas) query(addr uint64) (area mem.Area, found, answered bool) {
	const procmapQuery, readable, writable, shared = 0xc0686611, 1, 2, 8
	ask := func(q *mappingQuery) unix.Errno {
		q.size = uint64(unsafe.Sizeof(*q))
		q.addr = addr
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(a.fd), procmapQuery, uintptr(unsafe.Pointer(q)))
		return errno
	}
	var q mappingQuery
	if errno := ask(&q); errno != 0 {
		return mem.Area{}, false, errno == unix.ENOENT || errno == unix.ESRCH
	}
	area = mem.Area{Start: q.start, End: q.end, Readable: q.flags&readable != 0, Writable: q.flags&writable != 0}
	if q.flags&shared != 0 {
		name := make([]byte, 256)
		area.Device = ask(&mappingQuery{name: &name[0], nameSize: uint32(len(name))}) == 0 && bytes.HasPrefix(name, []byte(deviceName))
	}
	return area, true, true
}

// search trusts an earlier list only for a mapping that allows everything.
func (a *areas) search(addr uint64) (mem.Area, bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if area, found := find(a.list, addr); found && area.Writable && !area.Device && time.Since(a.listed) < listLifetime {
		return area, true
	}
	text, _ := io.ReadAll(io.NewSectionReader(descriptor(a.fd), 0, 1<<62)) // a process that is gone has none
	a.list, a.listed = parseAreas(string(text)), time.Now()
	return find(a.list, addr)
}

type descriptor int

func (d descriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(d), p, offset)
	if n == 0 {
		err = cmp.Or(err, io.EOF)
	}
	return max(n, 0), err
}

func find(list []mem.Area, addr uint64) (mem.Area, bool) {
	i, _ := slices.BinarySearchFunc(list, addr, func(area mem.Area, addr uint64) int { return cmp.Compare(area.End-1, addr) })
	if i == len(list) || list[i].Start > addr {
		return mem.Area{}, false
	}
	return list[i], true
}

// parseAreas reads /proc/PID/maps.
func parseAreas(text string) (list []mem.Area) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || len(fields[1]) != 4 {
			continue
		}
		from, to, _ := strings.Cut(fields[0], "-")
		start, startErr := strconv.ParseUint(from, 16, 64)
		end, endErr := strconv.ParseUint(to, 16, 64)
		if startErr == nil && endErr == nil && start < end {
			list = append(list, mem.Area{
				Start: start, End: end, Readable: fields[1][0] == 'r', Writable: fields[1][1] == 'w',
				Device: fields[1][3] == 's' && len(fields) > 5 && strings.HasPrefix(fields[5], deviceName),
			})
		}
	}
	return list
}
