package intercept

import "golang.org/x/sys/unix"

const auditArchitecture = unix.AUDIT_ARCH_AARCH64

// The high halves of 48-bit addresses. Linux loads a position-independent program from ELF_ET_DYN_BASE on, and libraries
// and stacks far above it. Go puts its heap anywhere below 2⁴⁷.
const (
	firstProgram, lastProgram = 0xaaaa, 0xcb00
	lastGoHeap                = 0x9fff
)

// The loader's call that looks for its list of libraries to preload, and where its arguments start.
const loaderAccess, loaderAccessPath = unix.SYS_FACCESSAT, 1

// oldFileCalls take no directory. arm64 never had them.
var oldFileCalls map[uint32]fileCall
