//go:build linux && (amd64 || arm64)

package vfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
)

// devicesPath lists the PCI devices. It stays the host's folder, with the GPUs added.
const devicesPath = "/sys/bus/pci/devices"

// Slot is a device's name on the bus, such as 0000:03:00.0.
func Slot(pci hw.PCI) string {
	return fmt.Sprintf("%04x:%02x:%02x.%d", pci.Domain, pci.Location>>8, pci.Location>>3&0x1f, pci.Location&7)
}

// addToBus lists a GPU, with the files that lspci and hwloc expect of any device. It never hides one of the host's.
func (v *FS) addToBus(gpu *hw.GPU) {
	device, entry := path.Join(busPath, Slot(gpu.PCI)), path.Join(devicesPath, Slot(gpu.PCI))
	class := uint32(0x038000) // a display controller that is not VGA
	if gpu.Target.Major() >= 10 {
		class = 0x030000
	}
	config := make([]byte, 64)
	binary.LittleEndian.PutUint16(config, gpu.PCI.Vendor)
	binary.LittleEndian.PutUint16(config[2:], gpu.PCI.Device)
	binary.LittleEndian.PutUint32(config[8:], class<<8)
	v.file(device+"/config", string(config))
	v.file(device+"/class", fmt.Sprintf("%#06x\n", class))
	v.file(device+"/irq", "0\n")
	v.file(device+"/resource", strings.Repeat("0x0000000000000000 0x0000000000000000 0x0000000000000000\n", 7))

	if _, err := os.Lstat(entry); err != nil && v.nodes[entry] == nil {
		v.add(&node{path: entry, mode: unix.S_IFLNK | 0o777, data: []byte(device)})
		v.onBus = append(v.onBus, v.nodes[entry])
	}
}

// addHive links a GPU to all that XGMI joins it with. They are numbered from 1.
func (v *FS) addHive(gpu *hw.GPU, all []hw.GPU) {
	number := 0
	for _, member := range all {
		if gpu.HiveID != 0 && member.HiveID == gpu.HiveID {
			number++
			v.link(fmt.Sprintf("%s/%s/xgmi_hive_info/node%d", busPath, Slot(gpu.PCI), number), path.Join(busPath, Slot(member.PCI)))
		}
	}
}

// startDeviceList answers the first read of the host's list with its first entry, which is ".", and the GPUs.
// The kernel then goes on from the second. It reports whether the call was such a read.
func (v *FS) startDeviceList(call *intercept.Call) bool {
	if link, _ := os.Readlink(call.Link(call.FD)); link != devicesPath { // empty for a bad descriptor
		return false
	}
	at, flags, err := call.Position(call.FD)
	if err != nil || at != 0 {
		return false
	}
	fd, err := unix.Open(call.Link(call.FD), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd) //nolint:errcheck // It is only read.
	var folder unix.Stat_t
	if _, err := unix.Seek(fd, 1, io.SeekStart); errors.Join(err, unix.Fstat(fd, &folder)) != nil {
		return false
	}
	records := directoryRecord(&node{path: ".", inode: folder.Ino, mode: unix.S_IFDIR}, 1)
	for _, n := range v.onBus {
		records = append(records, directoryRecord(n, 1)...)
	}
	if len(records) > call.Size || call.Write(call.Buffer, records) != nil || call.Replace(call.FD, fd, flags&unix.O_CLOEXEC != 0) != nil {
		return false
	}
	call.Return(int64(len(records)))
	return true
}
