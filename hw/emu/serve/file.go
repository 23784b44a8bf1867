//go:build linux && (amd64 || arm64)

package serve

import (
	"errors"
	"iter"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
)

// A file is a memfd, or one opening of it, that passes for a device, a dma-buf or a sync object. It is sealed,
// since a client that shrank it could make the server fault.
type file struct {
	server *server
	fd     int
	id     fileKey
	users  int  // counting all clients as one
	lent   bool // a client may have it open or mapped
	closed func()

	// One of these says what it is.
	context *kfdContext
	render  *renderNode
	dmabuf  *backing
	sync    *syncObject
	store   *store
}

// A fileKey is how the server knows a client's descriptor.
type fileKey struct {
	intercept.FileID
	opening uint64 // of a store, from 1; zero for the memfd as a whole
}

// newFile takes over a memfd. The caller is its first user.
func (s *server) newFile(create func() (int, error), size uint64) (*file, error) {
	fd, err := create()
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := &file{server: s, fd: fd, users: 1}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		err = native.Mark(fd)
	}
	if err == nil {
		f.id.FileID, err = intercept.Identify(fd)
	}
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("sizing a memfd", err), unix.Close(fd))
	}
	s.files[f.id] = f
	return f, nil
}

func (f *file) retain() *file {
	f.users++
	return f
}

func (f *file) release() {
	f.users--
	if f.users > 0 {
		return
	}
	delete(f.server.files, f.id)
	if f.render != nil {
		f.render.store.file.release()
		return
	}
	if f.store != nil {
		delete(f.server.stores, f.store.key)
	}
	_ = unix.Close(f.fd) // it is in memory
}

// find gives the server's file behind a thread's descriptor, or nil.
func (s *server) find(id intercept.FileID, thread, fd int) *file {
	f := s.files[fileKey{id, 0}]
	if f != nil && f.store != nil {
		return s.files[fileKey{id, intercept.LockedByte(thread, fd)}]
	}
	return f
}

// lock is on the byte that stands for the file's opening.
func (f *file) lock(kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: int64(f.id.opening), Len: 1}
}

// lend opens the file anew for a client, with a lock that Linux drops when the last descriptor or mapping
// of that opening goes. That is how the server learns of a close.
func (f *file) lend(access int, give func(fd int) error) error {
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(f.fd), access|unix.O_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("reopening a memfd", err)
	}
	defer unix.Close(fd) //nolint:errcheck // It is in memory.
	if err := unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, f.lock(unix.F_RDLCK)); err != nil {
		return os.NewSyscallError("locking a memfd", err)
	}
	if !f.lent {
		f.retain().lent = true
	}
	return give(fd)
}

func (f *file) returned() bool {
	lock := f.lock(unix.F_WRLCK)
	return unix.FcntlFlock(uintptr(f.fd), unix.F_OFD_GETLK, lock) == nil && lock.Type == unix.F_UNLCK
}

func (f *file) takeBack() {
	f.lent = false
	if f.closed != nil {
		f.closed()
	}
	f.release()
}

// view maps a part of the file into the server.
func (f *file) view(offset, size uint64) ([]byte, error) {
	data, err := unix.Mmap(f.fd, int64(offset), int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
	return data, os.NewSyscallError("mmap", err)
}

// discard gives a part's memory back to the host.
func (f *file) discard(offset, size uint64) {
	_ = unix.Fallocate(f.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(offset), int64(size)) // else it goes with the file
}

// extents gives the ranges of a part that have memory, counted from its start.
func (f *file) extents(offset, size uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(from, to uint64) bool) {
		for at, end := int64(offset), int64(offset+size); at < end; {
			from, err := unix.Seek(f.fd, at, unix.SEEK_DATA)
			if err != nil || from >= end { // a memory file fails only past its last data
				return
			}
			if at, err = unix.Seek(f.fd, from, unix.SEEK_HOLE); err != nil {
				at = end
			}
			if !yield(uint64(from)-offset, uint64(min(at, end))-offset) {
				return
			}
		}
	}
}
