//go:build linux && (amd64 || arm64)

package intercept

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
)

// glibc's loader preloads the libraries that /etc/ld.so.preload lists. When it looks for that file, it is given the
// library and a list as descriptors, and the path in its memory is changed to the list's. Unlike LD_PRELOAD, this shows
// in no environment, and survives a program that clears its own.

// shortestListPath is the room that there is for the new path. Other distributions have longer ones.
const shortestListPath = "/etc/ld.so.preload"

// fewestDescriptors is a limit of open files below which the loader might run out for want of those two.
const fewestDescriptors = 16

// preload answers the call if it is the loader's, and reports whether it was.
func (c *Call) preload(pc uint64) bool {
	if c.Op != Access || c.Mode != unix.R_OK || c.Asked || max(c.path, pc)-min(c.path, pc) > loaderReach {
		return false
	}
	path, _ := c.Path() // empty if it cannot be read
	if !strings.Contains(path, "/etc/ld") || !strings.HasSuffix(path, ".so.preload") || !c.mayPreload() {
		return false
	}
	if err := c.redirectLoader(path); err != nil {
		return false // the program runs without the library, and so sees no GPU
	}
	c.Return(0)
	return true
}

func (c *Call) mayPreload() bool {
	_, isListing := Getenv(c.Thread, "LD_TRACE_LOADED_OBJECTS") // as ldd is
	limit := unix.Rlimit{Cur: fewestDescriptors}
	_ = unix.Prlimit(c.Thread, unix.RLIMIT_NOFILE, nil, &limit) // another user's limit stays unknown
	return !isListing && limit.Cur >= fewestDescriptors
}

func (c *Call) redirectLoader(path string) error {
	root := fmt.Sprintf("/proc/%d/root", c.Thread)
	folder, err := c.descriptorFolder(root)
	if err != nil {
		return err
	}
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", c.Thread), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer memory.Close() //nolint:errcheck // Its writes are done at once.
	// The same bytes first, to be sure that Linux allows it before any descriptor is given.
	if _, err := memory.WriteAt([]byte(path), int64(c.path)); err != nil {
		return err
	}
	library, err := c.Give(int(c.listener.preload.Fd()), true)
	if err != nil {
		return err
	}
	own, _ := os.ReadFile(root + path) // most systems have none
	// The dot keeps the loader from taking a library that the program later opens by that number for this one.
	list, err := native.SealedFile("preloads", fmt.Appendf(own, "\n%s/./%d\n", folder, library))
	if err != nil {
		return err
	}
	defer list.Close() //nolint:errcheck // It is in memory.
	theirs, err := c.Give(int(list.Fd()), true)
	if err != nil {
		return err
	}
	newPath := "/proc/self/fd/" + strconv.Itoa(theirs)
	if len(newPath) > len(shortestListPath) {
		return unix.ENAMETOOLONG
	}
	_, err = memory.WriteAt([]byte(newPath+"\x00"), int64(c.path))
	return err
}

// descriptorFolder is the caller's name for its descriptors. A debugger would take "self" for itself, so that is only
// for a process whose /proc is another than ours.
func (c *Call) descriptorFolder(root string) (string, error) {
	var ours, theirs unix.Stat_t
	if err := unix.Stat(root+"/proc/version", &theirs); err != nil {
		return "", err
	}
	if unix.Stat("/proc/version", &ours) == nil && ours.Dev == theirs.Dev {
		return fmt.Sprintf("/proc/%d/fd", c.Thread), nil
	}
	return "/proc/self/fd", nil
}

// CanPreload reports whether this host lets a process's constants be changed through /proc, as debuggers do.
func CanPreload() bool {
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer memory.Close() //nolint:errcheck // Its writes are done at once.
	_, err = memory.WriteAt([]byte(shortestListPath), int64(uintptr(unsafe.Pointer(unsafe.StringData(shortestListPath)))))
	return err == nil
}
