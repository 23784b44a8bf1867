//go:build linux && (amd64 || arm64)

package intercept

import (
	"structs"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A decoder gives the arguments of one system call their meaning.
type decoder func(c *Call, a [6]uint64)

// A fileCall names a file, or inspects an open one.
type fileCall struct {
	pointer int // an argument that is an address
	decode  decoder
}

func descriptor(argument uint64) int { return int(int32(argument)) }

// fileCalls leaves out the architecture's oldFileCalls.
var fileCalls = map[uint32]fileCall{
	unix.SYS_OPENAT: {1, func(c *Call, a [6]uint64) { c.Op, c.FD, c.path, c.Flags = Open, descriptor(a[0]), a[1], int(a[2]) }},
	unix.SYS_OPENAT2: {1, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path = Open, descriptor(a[0]), a[1]
		var how unix.OpenHow
		if c.Read(a[2], kfd.Bytes(&how)) != nil {
			c.path = 0 // the kernel will refuse it
		}
		c.Flags = int(how.Flags)
	}},
	unix.SYS_FSTAT: {1, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.Buffer, c.Flags = Stat, descriptor(a[0]), a[1], unix.AT_EMPTY_PATH
	}},
	unix.SYS_NEWFSTATAT: {2, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Buffer, c.Flags = Stat, descriptor(a[0]), a[1], a[2], int(a[3])
	}},
	unix.SYS_STATX: {4, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Flags, c.Buffer = Statx, descriptor(a[0]), a[1], int(a[2]), a[4]
	}},
	unix.SYS_FACCESSAT: {1, func(c *Call, a [6]uint64) { c.Op, c.FD, c.path, c.Mode = Access, descriptor(a[0]), a[1], uint32(a[2]) }},
	unix.SYS_FACCESSAT2: {1, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Mode, c.Flags = Access, descriptor(a[0]), a[1], uint32(a[2]), int(a[3])
	}},
	unix.SYS_READLINKAT: {1, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.path, c.Buffer, c.Size = Readlink, descriptor(a[0]), a[1], a[2], int(int32(a[3]))
	}},
	unix.SYS_GETDENTS64: {1, func(c *Call, a [6]uint64) {
		c.Op, c.FD, c.Buffer, c.Size, c.Flags = ReadDir, descriptor(a[0]), a[1], int(uint32(a[2])), unix.AT_EMPTY_PATH
	}},
	unix.SYS_GETXATTR:  {0, func(c *Call, a [6]uint64) { c.Op, c.path = GetAttribute, a[0] }},
	unix.SYS_LGETXATTR: {0, func(c *Call, a [6]uint64) { c.Op, c.path, c.Flags = GetAttribute, a[0], unix.AT_SYMLINK_NOFOLLOW }},
}

// questionRequest is the preloaded library's ioctl. Its descriptor is -1, so a question that is left to Linux fails
// with EBADF, which tells the library to make the call itself.
const questionRequest kfd.Request = 0x40404bfd

// A question is the library's form of a [Call].
type question struct {
	_                                               structs.HostLayout
	op, fd, path, flags, mode, buffer, size, offset uint64
}

func (c *Call) decode(number uint32, a [6]uint64) {
	if call, ok := fileCalls[number]; ok {
		call.decode(c, a)
		return
	} else if call, ok := oldFileCalls[number]; ok {
		call.decode(c, a)
		return
	}
	switch number {
	case unix.SYS_IOCTL:
		c.Op, c.FD, c.Request, c.Buffer = Ioctl, descriptor(a[0]), kfd.Request(a[1]), a[2]
		if c.FD == -1 && c.Request == questionRequest {
			c.decodeQuestion()
		}
	case unix.SYS_MMAP:
		c.Op, c.Buffer, c.Size, c.Mode, c.Flags, c.FD, c.Offset = Mmap, a[0], int(a[1]), uint32(a[2]), int(a[3]), descriptor(a[4]), a[5]
	case unix.SYS_SET_TID_ADDRESS:
		c.Op = StaticStart
	default:
		c.Op, c.FD = Position, descriptor(a[0])
	}
}

// decodeQuestion leaves one that makes no sense as an ioctl of no file.
func (c *Call) decodeQuestion() {
	var q question
	if c.Read(c.Buffer, kfd.Bytes(&q)) != nil || q.op < uint64(Mmap) || q.op > uint64(Launched) {
		return
	}
	c.Op = Op(q.op)
	c.Asked = true
	c.Request = 0
	c.FD = descriptor(q.fd)
	c.path = q.path
	c.Flags = int(int32(q.flags))
	c.Mode = uint32(q.mode)
	c.Buffer = q.buffer
	c.Size = int(q.size)
	c.Offset = q.offset
}
