package intercept

import "golang.org/x/sys/unix"

const auditArchitecture = unix.AUDIT_ARCH_X86_64

// The high halves of addresses. Linux loads a position-independent program from ELF_ET_DYN_BASE on, and libraries and
// stacks far above it. Go puts its heap anywhere below 2⁴⁶, and ASan's allocator starts at 0x5000.
const (
	firstProgram, lastProgram = 0x5555, 0x6600
	lastGoHeap                = 0x4fff
)

// The loader's call that looks for its list of libraries to preload, and where its arguments start.
const loaderAccess, loaderAccessPath = unix.SYS_ACCESS, 0

// oldFileCalls take no directory.
var oldFileCalls = map[uint32]fileCall{
	unix.SYS_OPEN: {0, func(c *Call, a [6]uint64) { c.Op, c.path, c.Flags = Open, a[0], int(a[1]) }},
	unix.SYS_STAT: {0, func(c *Call, a [6]uint64) { c.Op, c.path, c.Buffer = Stat, a[0], a[1] }},
	unix.SYS_LSTAT: {0, func(c *Call, a [6]uint64) {
		c.Op, c.path, c.Buffer, c.Flags = Stat, a[0], a[1], unix.AT_SYMLINK_NOFOLLOW
	}},
	unix.SYS_ACCESS: {0, func(c *Call, a [6]uint64) { c.Op, c.path, c.Mode = Access, a[0], uint32(a[1]) }},
	unix.SYS_READLINK: {0, func(c *Call, a [6]uint64) {
		c.Op = Readlink
		c.path = a[0]
		c.Buffer = a[1]
		c.Size = int(int32(a[2]))
	}},
}
