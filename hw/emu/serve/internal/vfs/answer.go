//go:build linux && (amd64 || arm64)

package vfs

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A Device is /dev/kfd or a render node.
type Device struct {
	Path string
	GPU  hw.GPUID // zero for /dev/kfd
}

// Create makes an empty memfd that fstat shows to clients as the device. It is close-on-exec, and can be sealed.
func (d *Device) Create() (int, error) {
	return unix.MemfdCreate(namePrefix+d.Path, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
}

const namePrefix = "pumice:"

// pathOfLink gives the path behind a link in /proc/PID/fd, and whether it is in the view.
func pathOfLink(link string) (name string, ours bool) {
	name, ours = strings.CutPrefix(link, "/memfd:"+namePrefix)
	if ours {
		name = strings.TrimSuffix(name, " (deleted)")
	}
	return name, ours
}

// Answer answers a call that names a file, or inspects or lists an open one. The exception is one that opens a device:
// that is returned, and the call still waits.
func (v *FS) Answer(call *intercept.Call) *Device {
	if call.Op == intercept.Resolve {
		v.answerRealpath(call)
		return nil
	}
	n, err := v.find(call)
	switch {
	case n == nil && err == nil:
		if call.Op != intercept.ReadDir || !v.startDeviceList(call) {
			call.Continue()
		}
		return nil
	case err != nil:
	case call.Op == intercept.Open:
		if err = mayOpen(n, call.Flags); err != nil {
			break
		}
		if n.is(unix.S_IFCHR) {
			return &Device{Path: n.path, GPU: n.gpu}
		}
		if n.opened != nil {
			n.data = n.opened(call)
		}
		if err = withFile(n, 0, func(fd int) error { call.ReturnFile(fd); return nil }); err == nil {
			return nil
		}
	default:
		var result int
		if result, err = inspect(call, n); err == nil {
			call.Return(int64(result))
			return nil
		}
	}
	call.Fail(err)
	return nil
}

func (v *FS) answerRealpath(call *intercept.Call) {
	name, _ := call.Path() // empty if it cannot be read
	if !path.IsAbs(name) {
		folder, _ := os.Readlink(call.Link(unix.AT_FDCWD)) // empty for one that is gone
		name = folder + "/" + name
	}
	resolved, entered, err := v.walk(name, true)
	switch {
	case !entered:
		call.Continue()
		return
	case err != nil:
	case len(resolved) > call.Size:
		err = unix.ENAMETOOLONG
	default:
		err = call.Write(call.Buffer, []byte(resolved))
	}
	if err != nil {
		call.Fail(err)
	} else {
		call.Return(int64(len(resolved)))
	}
}

// find is the node that a call is about, if it is about the view. What cannot be read is left to the kernel.
func (v *FS) find(call *intercept.Call) (*node, error) {
	name, unreadable := call.Path()
	if unreadable != nil || name == "" && (call.Op == intercept.Open || call.Flags&unix.AT_EMPTY_PATH == 0) {
		return nil, nil //nolint:nilerr // the kernel has its own answer
	}
	if !path.IsAbs(name) {
		if call.FD == unix.AT_FDCWD && !mayEnter(name) {
			return nil, nil
		}
		link, _ := os.Readlink(call.Link(call.FD)) // empty for a bad descriptor
		folder, ours := pathOfLink(link)
		switch {
		case ours && name == "":
			return v.nodes[folder], nil
		case !path.IsAbs(folder) || !ours && !mayEnter(name):
			return nil, nil
		}
		name = folder + "/" + name
	}
	if !mayEnter(name) {
		return v.descriptorNode(call, name), nil
	}
	switch call.Op {
	case intercept.Open:
		return v.resolve(name, call.Flags&unix.O_NOFOLLOW == 0)
	case intercept.Readlink:
		return v.resolve(name, false)
	}
	return v.resolve(name, call.Flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

func mayOpen(n *node, flags int) error {
	writes := flags&unix.O_ACCMODE != unix.O_RDONLY || flags&unix.O_TRUNC != 0
	switch {
	case flags&unix.O_CREAT != 0 && flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case flags&unix.O_DIRECTORY != 0 && !n.is(unix.S_IFDIR):
		return unix.ENOTDIR
	case n.is(unix.S_IFLNK) && flags&unix.O_PATH == 0:
		return unix.ELOOP
	case writes && n.is(unix.S_IFDIR):
		return unix.EISDIR
	case writes && !n.is(unix.S_IFCHR):
		return unix.EACCES
	}
	return nil
}

// withFile lends out a new descriptor of a node, at an offset.
func withFile(n *node, offset int64, use func(fd int) error) error {
	file, err := native.SealedFile(namePrefix+n.path, n.contents())
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is in memory.
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	return use(int(file.Fd()))
}

// viewDevice is the st_dev of every node.
const viewDevice = 0xffff

func inspect(call *intercept.Call, n *node) (int, error) {
	switch call.Op {
	case intercept.Stat:
		stat := unix.Stat_t{
			Dev: viewDevice, Ino: n.inode, Nlink: 1, Mode: n.mode, Rdev: n.number, Size: int64(len(n.data)), Blksize: hw.PageSize,
		}
		return 0, call.Write(call.Buffer, kfd.Bytes(&stat))
	case intercept.Statx:
		stat := unix.Statx_t{
			Mask: unix.STATX_BASIC_STATS, Ino: n.inode, Nlink: 1, Mode: uint16(n.mode), Size: uint64(len(n.data)), Blksize: hw.PageSize,
			Dev_major: unix.Major(viewDevice), Dev_minor: unix.Minor(viewDevice),
			Rdev_major: unix.Major(n.number), Rdev_minor: unix.Minor(n.number),
		}
		return 0, call.Write(call.Buffer, kfd.Bytes(&stat))
	case intercept.Access:
		if call.Mode&^(n.mode&0o7) != 0 {
			return 0, unix.EACCES
		}
		return 0, nil
	case intercept.Readlink:
		if !n.is(unix.S_IFLNK) || call.Size <= 0 {
			return 0, unix.EINVAL
		}
		target := n.data[:min(len(n.data), call.Size)]
		return len(target), call.Write(call.Buffer, target)
	case intercept.ReadDir:
		return readDir(call, n)
	}
	return 0, unix.ENODATA // no node has extended attributes
}

// readDir keeps the index of the next entry in the descriptor's offset, so that the caller can seek. It
// cannot move that offset, and so replaces the descriptor.
func readDir(call *intercept.Call, folder *node) (int, error) {
	if !folder.is(unix.S_IFDIR) {
		return 0, unix.ENOTDIR
	}
	next, flags, err := call.Position(call.FD)
	if err != nil {
		return 0, err
	}
	entries := append([]*node{
		{path: ".", inode: folder.inode, mode: folder.mode}, {path: "..", inode: folder.inode, mode: folder.mode},
	}, folder.children...)
	if next >= int64(len(entries)) {
		return 0, nil
	}
	var records []byte
	for _, entry := range entries[next:] {
		record := directoryRecord(entry, next+1)
		if len(records)+len(record) > call.Size {
			break
		}
		records = append(records, record...)
		next++
	}
	if len(records) == 0 {
		return 0, unix.EINVAL
	}
	return len(records), errors.Join(
		call.Write(call.Buffer, records),
		withFile(folder, next, func(fd int) error { return call.Replace(call.FD, fd, flags&unix.O_CLOEXEC != 0) }))
}

// directoryRecord is a struct linux_dirent64.
func directoryRecord(n *node, next int64) []byte {
	const nameOffset = unsafe.Offsetof(unix.Dirent{}.Name)
	name := path.Base(n.path)
	record := make([]byte, (int(nameOffset)+len(name)+8)&^7)
	binary.NativeEndian.PutUint64(record, n.inode)
	binary.NativeEndian.PutUint64(record[8:], uint64(next))
	binary.NativeEndian.PutUint16(record[16:], uint16(len(record)))
	record[18] = byte(n.mode >> 12)
	copy(record[nameOffset:], name)
	return record
}
