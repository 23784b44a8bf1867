//go:build linux && (amd64 || arm64)

package vfs

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
)

const processesPath = "/sys/devices/virtual/kfd/kfd/proc"

// ShowProcesses says what the driver tells of its clients. Files gives those of /sys/class/kfd/kfd/proc by relative
// path, where one that ends in a slash is a folder. Describe gives /proc/PID/fdinfo/FD, or nil for the kernel's own.
// A caller that hasFaulted finds devices under their own names in /proc/self/maps. ShowProcesses must precede Answer.
func (v *FS) ShowProcesses(files func() map[string]string, describe func(pid, fd int) []byte, hasFaulted func(*intercept.Call) bool) {
	v.processFiles, v.describe, v.hasFaulted = files, describe, hasFaulted
}

// refreshProcesses makes the folder anew. What stays keeps its inode, by which programs know a folder again.
func (v *FS) refreshProcesses() {
	if v.processFiles == nil {
		return
	}
	inodes := map[string]uint64{}
	top := v.nodes[processesPath]
	top.eachBelow(func(n *node) {
		inodes[n.path] = n.inode
		delete(v.nodes, n.path)
	})
	top.children = nil
	files := v.processFiles()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "/") {
			v.folder(path.Join(processesPath, name))
		} else {
			v.file(path.Join(processesPath, name), files[name])
		}
	}
	top.eachBelow(func(n *node) {
		if inode, ok := inodes[n.path]; ok {
			n.inode = inode
		}
	})
}

func (n *node) eachBelow(visit func(*node)) {
	for _, child := range n.children {
		visit(child)
		child.eachBelow(visit)
	}
}

var descriptorPath = regexp.MustCompile(`^/proc/+(\d{1,9}|self)/+(fd|fdinfo)/+(\d{1,9})$`)

// descriptorNode is what /proc says of a descriptor of the view: the path that it was opened by, or for a render
// node its fdinfo. By these amd-smi finds a GPU's processes. It is nil for any other call.
func (v *FS) descriptorNode(call *intercept.Call, name string) *node {
	if !strings.HasPrefix(name, "/proc/") {
		return nil
	}
	if name == "/proc/self/maps" && call.Op == intercept.Open && v.hasFaulted != nil && v.hasFaulted(call) {
		return mappingsNode(call.Thread)
	}
	match := descriptorPath.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	pid, err := strconv.Atoi(match[1])
	if err != nil { // it is "self"
		pid = call.Thread
	}
	fd, _ := strconv.Atoi(match[3]) // the pattern has checked it
	switch {
	case call.Op == intercept.Readlink && match[2] == "fd":
		link, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd)) // empty for a bad descriptor
		if target, ours := pathOfLink(link); ours {
			return &node{path: name, mode: unix.S_IFLNK | 0o700, data: []byte(target)}
		}
	case call.Op == intercept.Open && match[2] == "fdinfo" && v.describe != nil:
		if text := v.describe(pid, fd); text != nil {
			return &node{path: name, mode: unix.S_IFREG | 0o444, data: text}
		}
	}
	return nil
}

var mappedDevice = regexp.MustCompile(`(?m)/memfd:` + namePrefix + `(/dev/\S+) \(deleted\)$`)

// mappingsNode is for ROCr, which puts the mappings of render nodes in its core dump. It is a copy, so others get Linux's own file.
func mappingsNode(thread int) *node {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", thread))
	if err != nil {
		return nil
	}
	return &node{path: "/proc/self/maps", mode: unix.S_IFREG | 0o444, data: mappedDevice.ReplaceAll(text, []byte("$1"))}
}
