//go:build linux && (amd64 || arm64)

package real

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

func (h *host) describe() (Host, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.openPrimary(); err != nil {
		return Host{}, err
	}
	var names unix.Utsname
	_ = unix.Uname(&names) // it fails only for a bad pointer
	described := Host{
		Kernel: unix.ByteSliceToString(names.Release[:]),
		Driver: fmt.Sprintf("%d.%d", kfd.MajorVersion, h.primary.minor),
		Module: firstLine(h.system.root(), "sys/module/amdgpu/version"),
	}
	m, err := h.survey()
	if err != nil {
		return described, err
	}
	described.Firmware, described.Hidden = map[hw.GPUID]Firmware{}, m.hidden
	for _, gpu := range m.GPUs {
		described.Firmware[gpu.ID] = Firmware{Compute: gpu.Firmware, Copy: gpu.SDMAFirmware}
	}
	return described, nil
}

// firstLine is empty if the file cannot be read.
func firstLine(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	line, _, _ := strings.Cut(string(text), "\n")
	return line
}

// whyNoDriver explains a missing /dev/kfd from /sys, which a container sees too.
func whyNoDriver(root fs.FS) string {
	exists := func(name string) bool {
		_, err := fs.Stat(root, name)
		return err == nil
	}
	slot, driver := findCard(root)
	switch {
	case exists(kfd.TopologyPath[1:]):
		return "the driver is loaded, so give the container --device /dev/kfd --device /dev/dri"
	case exists("dev/dxg"):
		return "WSL offers GPUs only through /dev/dxg, which pumice does not speak; use the emulator"
	case slot == "":
		return "the PCI bus has no AMD GPU; use the emulator"
	case driver == "":
		return "the AMD GPU at " + slot + " has no driver; load the amdgpu module, and see dmesg if that fails"
	case driver == "amdgpu":
		return "amdgpu drives the GPU at " + slot + ", but this kernel lacks CONFIG_HSA_AMD"
	default:
		return "the AMD GPU at " + slot + " belongs to the driver " + driver + ", not to amdgpu"
	}
}

// findCard returns the first GPU of AMD's on the PCI bus, if any, and the driver that has it.
func findCard(root fs.FS) (slot, driver string) {
	const amd, display, accelerator = "0x1002", "0x03", "0x12"
	devices, _ := fs.Glob(root, "sys/bus/pci/devices/*") // the pattern is valid
	for _, device := range devices {
		class := firstLine(root, device+"/class")
		if firstLine(root, device+"/vendor") != amd || !strings.HasPrefix(class, display) && !strings.HasPrefix(class, accelerator) {
			continue
		}
		if link, err := fs.ReadLink(root, device+"/driver"); err == nil {
			driver = path.Base(link)
		}
		return path.Base(device), driver
	}
	return "", ""
}
