//go:build linux && (amd64 || arm64)

package vfs

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
	"github.com/pumice-gpu/pumice/internal/served"
)

// A node is a file, folder, symbolic link or device.
type node struct {
	path     string
	inode    uint64
	mode     uint32
	data     []byte        // a file's contents, or a link's absolute target
	live     func() []byte // replaces data
	opened   func(*intercept.Call) []byte
	children []*node
	number   uint64 // of a device
	gpu      hw.GPUID
}

func (n *node) is(kind uint32) bool { return n.mode&unix.S_IFMT == kind }

func (n *node) contents() []byte {
	if n.live != nil {
		return n.live()
	}
	return n.data
}

// An FS is the files of one machine.
type FS struct {
	nodes  map[string]*node
	inodes uint64  // given out so far
	onBus  []*node // what the view adds to the host's list of PCI devices

	// See ShowProcesses. They may be nil.
	processFiles func() map[string]string
	describe     func(pid, fd int) []byte
	hasFaulted   func(*intercept.Call) bool
}

// busPath is where the GPUs' PCI devices are. Only a view has it.
const busPath = served.Folder

// Active reports whether this process is itself shown a view.
func Active() bool {
	_, err := os.Stat(busPath)
	return err == nil
}

// kfdMajor stands for the number that Linux picks at boot.
const kfdMajor = 235

// New describes a machine. Its GPUs get the render nodes from 128 up.
func New(topology *hw.Topology) *FS {
	v := &FS{nodes: map[string]*node{}}
	for _, root := range []string{"/dev/dri", "/sys/class/drm", "/sys/class/kfd", "/sys/devices/virtual/kfd", "/sys/module/amdgpu", busPath} {
		v.add(&node{path: root, mode: unix.S_IFDIR | 0o755})
	}
	v.add(&node{path: kfd.DevicePath, mode: unix.S_IFCHR | 0o666, number: unix.Mkdev(kfdMajor, 0)})
	v.add(&node{path: "/proc/modules", mode: unix.S_IFREG | 0o444, data: []byte("amdgpu 4096 0 - Live 0x0000000000000000\n")})

	v.file("/sys/module/amdgpu/initstate", "live\n")
	v.file("/sys/module/amdgpu/coresize", "4096\n")
	v.file("/sys/module/amdgpu/refcnt", "0\n")
	v.file("/sys/module/amdgpu/parameters/pcie_p2p", "Y\n")
	v.folder("/sys/module/amdgpu/holders")
	v.link("/sys/class/kfd/kfd", path.Dir(kfd.TopologyPath))
	files := sysfs.Render(topology)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		v.file(path.Join(kfd.TopologyPath, name), string(files[name]))
	}
	for node := range len(topology.CPUs) + len(topology.GPUs) {
		v.folder(fmt.Sprintf("%s/nodes/%d/p2p_links", kfd.TopologyPath, node)) // amd-smi finds no peers without it
	}
	v.folder(processesPath)
	for i := range topology.GPUs {
		v.addGPU(&topology.GPUs[i], uint32(i))
		v.addToBus(&topology.GPUs[i])
		v.addHive(&topology.GPUs[i], topology.GPUs)
	}
	return v
}

func (v *FS) addGPU(gpu *hw.GPU, index uint32) {
	pci, slot := gpu.PCI, Slot(gpu.PCI)
	device := path.Join(busPath, slot)
	for _, attribute := range [][2]string{
		{"vendor", fmt.Sprintf("%#04x\n", pci.Vendor)},
		{"device", fmt.Sprintf("%#04x\n", pci.Device)},
		{"subsystem_vendor", fmt.Sprintf("%#04x\n", pci.Vendor)},
		{"subsystem_device", "0x0000\n"},
		{"revision", "0x00\n"},
		{"numa_node", "-1\n"},
		{"unique_id", fmt.Sprintf("%016x\n", gpu.UniqueID)},
		{"mem_info_vram_total", fmt.Sprintf("%d\n", gpu.VRAMBytes)},
		{"fw_version/mec_fw_version", fmt.Sprintf("0x%08x\n", gpu.Firmware)},
		{"fw_version/sdma_fw_version", fmt.Sprintf("0x%08x\n", gpu.SDMAFirmware)},
		{"uevent", fmt.Sprintf("DRIVER=amdgpu\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s\n", pci.Vendor, pci.Device, slot)},
	} {
		v.file(path.Join(device, attribute[0]), attribute[1])
	}
	v.addBlockVersions(device, gpu.Target)
	v.link(device+"/subsystem", "/sys/bus/pci")

	renderMinor := kfd.FirstRenderMinor + index
	render := fmt.Sprintf("renderD%d", renderMinor)
	v.add(&node{path: "/dev/dri/" + render, mode: unix.S_IFCHR | 0o666, number: unix.Mkdev(kfd.DRMMajor, renderMinor), gpu: gpu.ID})
	addMinor := func(name string, minor uint32) {
		folder := path.Join(device, "drm", name)
		v.file(folder+"/dev", fmt.Sprintf("%d:%d\n", kfd.DRMMajor, minor))
		v.file(folder+"/uevent", fmt.Sprintf("MAJOR=%d\nMINOR=%d\nDEVNAME=dri/%s\nDEVTYPE=drm_minor\n", kfd.DRMMajor, minor, name))
		v.link(folder+"/device", device)
		v.link("/sys/class/drm/"+name, folder)
		v.add(&node{path: fmt.Sprintf("/sys/dev/char/%d:%d", kfd.DRMMajor, minor), mode: unix.S_IFLNK | 0o777, data: []byte(folder)})
	}
	addMinor(fmt.Sprintf("card%d", index), index)
	addMinor(render, renderMinor)
}

// AddLive adds files to the folder of the GPU with this index, /sys/class/drm/cardN/device. They are those
// that read gives now, by relative path; it is called again whenever one is opened. AddLive must precede Answer.
func (v *FS) AddLive(index int, read func() map[string][]byte) {
	device, _ := v.resolve(fmt.Sprintf("/sys/class/drm/card%d/device", index), true)
	files := read()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		full := path.Join(device.path, name)
		v.file(full, string(files[name]))
		v.nodes[full].live = func() []byte { return read()[name] }
	}
}

// AddOwn adds a file that no real machine has. Opened, unless nil, hears who opens it, and gives its contents. AddOwn must precede Answer.
func (v *FS) AddOwn(name string, data []byte, opened func(*intercept.Call) []byte) {
	v.file(name, string(data))
	v.nodes[name].opened = opened
}

// add enters a node. If its folder is not in the view, it lies in one of the host's.
func (v *FS) add(n *node) {
	if v.nodes[n.path] != nil {
		return // partitions share a PCI device
	}
	v.inodes++
	n.inode = v.inodes
	v.nodes[n.path] = n
	if parent := v.nodes[path.Dir(n.path)]; parent != nil {
		parent.children = append(parent.children, n)
	}
}

// folder makes a folder below one that is in the view.
func (v *FS) folder(name string) {
	if v.nodes[name] == nil {
		v.folder(path.Dir(name))
		v.add(&node{path: name, mode: unix.S_IFDIR | 0o755})
	}
}

func (v *FS) file(name, text string) {
	v.folder(path.Dir(name))
	v.add(&node{path: name, mode: unix.S_IFREG | 0o444, data: []byte(text)})
}

func (v *FS) link(name, target string) {
	v.folder(path.Dir(name))
	v.add(&node{path: name, mode: unix.S_IFLNK | 0o777, data: []byte(target)})
}

// mayEnter is a quick test that every path into the view passes.
func mayEnter(name string) bool {
	mayBeSlot := strings.Count(name, ":") >= 2
	return mayBeSlot || slices.ContainsFunc([]string{"kfd", "dri", "drm", "amdgpu", "modules", "pumice", "226:"},
		func(part string) bool { return strings.Contains(name, part) })
}

// resolve walks an absolute path. It gives neither a node nor an error for one that the host is to resolve.
func (v *FS) resolve(name string, followLast bool) (*node, error) {
	at, _, err := v.walk(name, followLast)
	return v.nodes[at], err
}

// walk gives the path without the view's links, and whether it has passed through the view.
func (v *FS) walk(name string, followLast bool) (at string, entered bool, err error) {
	at = "/"
	for parts := strings.Split(name, "/"); len(parts) > 0; parts = parts[1:] {
		parent := v.nodes[at]
		if parent != nil && !parent.is(unix.S_IFDIR) {
			return "", true, unix.ENOTDIR
		}
		at = path.Join(at, parts[0])
		if at == processesPath {
			v.refreshProcesses()
		}
		n := v.nodes[at]
		entered = entered || n != nil
		switch {
		case n == nil && parent != nil && parts[0] != "..":
			return "", true, unix.ENOENT
		case n != nil && n.is(unix.S_IFLNK) && (followLast || len(parts) > 1):
			at = string(n.data)
		}
	}
	return at, entered, nil
}

// busVersions are those of the NBIF block, by family of targets, where they are known.
var busVersions = map[hw.Target]uint32{904: 0x070900, 905: 0x070900, 1100: 0x040300, 1105: 0x070b00, 1200: 0x060301}

// addBlockVersions lists IP blocks by their hardware ids, as Linux's ip_discovery folder does.
func (v *FS) addBlockVersions(device string, target hw.Target) {
	const graphics, sdma, bus = 11, 42, 108
	c := chip.Nearest(target)
	for _, block := range [][2]uint32{{graphics, c.Graphics}, {sdma, c.SDMA}, {bus, busVersions[target/100]}} {
		id, version := block[0], block[1]
		for i, part := range []string{"revision", "minor", "major"} {
			if version != 0 {
				v.file(fmt.Sprintf("%s/ip_discovery/die/0/%d/0/%s", device, id, part), fmt.Sprintln(version>>(8*i)&0xff))
			}
		}
	}
}
