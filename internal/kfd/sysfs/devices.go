package sysfs

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/chip"
)

// oldDevices are the chips that Linux drove before it published gfx_target_version, by PCI device.
var oldDevices = [...]struct {
	first, last uint16
	target      hw.Target
}{
	{0x6860, 0x687f, 90000},
	{0x15d8, 0x15d8, 90002},
	{0x15dd, 0x15dd, 90002},
	{0x69a0, 0x69af, 90004},
	{0x66a0, 0x66af, 90006},
	{0x7388, 0x7390, 90008},
	{0x7408, 0x7410, 90010},
	{0x15e7, 0x15e7, 90012},
	{0x1636, 0x1638, 90012},
	{0x164c, 0x164c, 90012},
	{0x7310, 0x731f, 100100},
	{0x7360, 0x7362, 100101},
	{0x7340, 0x7347, 100102},
	{0x73a0, 0x73bf, 100300},
	{0x73c0, 0x73df, 100301},
	{0x73e0, 0x73ff, 100302},
	{0x163f, 0x163f, 100303},
	{0x7420, 0x743f, 100304},
	{0x164d, 0x164d, 100305},
	{0x1681, 0x1681, 100305},
}

func targetOfDevice(device uint16) hw.Target {
	for _, known := range oldDevices {
		if known.first <= device && device <= known.last {
			return known.target
		}
	}
	return 0
}

// isAPU recognises the chips that share the host's memory, which sysfs does not mark.
func isAPU(target hw.Target, device uint16) bool {
	c := chip.Lookup(target)
	if c == nil {
		return target == 90002 || target == 90009 || target == 100307 || target/100 == 1105
	}
	return c.Memory.IsShared || slices.ContainsFunc(c.Products, func(p chip.Product) bool { return p.IsAPU && p.Device == device })
}
