// Package hsatool is the server's side of a small library for ROCr to load into a served program. ROCr carves allocations out of larger
// buffers and strips code of its debug information, so the driver sees neither; the library tells the server.
// It also turns the program's spinning waits into sleeping ones.
package hsatool

import (
	"slices"
	"strings"
	"structs"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/served"
)

// Path is where a served program finds the library.
const Path = served.Folder + "/libpumice-tool.so"

// Request is the library's ioctl. Its number is one that no driver uses, and its descriptor is -1.
const Request kfd.Request = 0x40204bfe

// A Kind is what has happened.
type Kind uint64

// The kinds.
const (
	Allocated      Kind = iota + 1 // Size bytes at Addr
	Freed                          // what was allocated at Addr
	Loaded                         // at Addr, the code object of Size bytes that the program holds at Data
	Started                        // the library; it sends no other note unless this one succeeds
	Watching                       // whether, by Data, looks at the signal at Addr will be told. It fails if the server has no use for them
	Seen                           // the value Data in the signal at Addr
	Awaiting                       // the signal at Addr, by a handler
	Target                         // asks for the name of the instruction set of the GPU with the index Addr, in Size bytes at Data
	Unknown                        // to ROCr is that instruction set
	Pinning                        // Size bytes at Addr
	Unpinned                       // what was pinned at Addr
	Managing                       // Size bytes at Addr are about to become managed memory, unless they are
	Pooled                         // Size bytes at Addr are a block of a stream-ordered pool for later work, or with no Size are one no more
	Transferring                   // Size bytes from Data to Addr, in a stream. The answer, in Addr and Size, is pages for the program to unmap
	TransferQueued                 // from Data to Addr

	// These are for traces. A name is Size bytes at Addr.

	Calling      // a function of HIP's, by name
	Returned     // the status Data from the thread's innermost call
	Pushed       // a named range
	Popped       // the thread's innermost range
	Marked       // an instant, by name
	RangeStarted // by name, with the id Data
	RangeStopped // with the id Data
	Reserved     // Size packets from the index Data, in the queue at Addr. It fails if the job is not traced

	// These are for the leak checker, and fail without it.

	Acquired     // from HIP, Size bytes at Addr, by the [Callers] at Data
	Relinquished // what was acquired at Addr, or with no Addr everything
)

// Callers is the stack of a call, the innermost first. Entries with no Offset say nothing.
type Callers [12]Caller

// A Caller is a return address, as an address of the ELF file whose name lies at File. The program itself has no name.
type Caller struct {
	_                       structs.HostLayout
	Offset, File, FileBytes uint64
}

// Confined comes from the Python package, whose releases are not tied to the command's, so its number stays. At Addr lie Size pairs
// of an address and a length: an allocation, and then the parts of it that kernels may use. It fails if no checker wants to know.
const Confined Kind = 100

// A Note is the argument of a [Request].
type Note struct {
	_          structs.HostLayout
	Kind       Kind
	Addr       hw.Addr
	Size, Data uint64
}

// Enable adds the library to any tools that an environment names.
func Enable(environment []string) []string {
	const variable = "HSA_TOOLS_LIB="
	path := Path
	for _, entry := range slices.Backward(environment) {
		if others, ok := strings.CutPrefix(entry, variable); ok {
			path = strings.TrimSpace(others + " " + path)
			break
		}
	}
	// Builds of ROCr that know rocprofiler-register load no tools without the second.
	return append(environment, variable+path, "HSA_TOOLS_ROCPROFILER_V1_TOOLS=1")
}
