package codeobject

import (
	"fmt"
	"slices"
	"strings"
)

// A Feature is what code needs of a GPU setting, or the setting itself.
type Feature uint8

// The values of a feature. Code built for Any runs either way.
const (
	Any Feature = iota
	Off
	On
)

// A TargetID names a processor and its settings, such as gfx90a:sramecc+:xnack-.
type TargetID struct {
	Processor      string
	SRAMECC, XNACK Feature
}

// Device is the TargetID of a GPU.
func Device(processor string, sramECC, xnack bool) TargetID {
	setting := map[bool]Feature{false: Off, true: On}
	return TargetID{Processor: processor, SRAMECC: setting[sramECC], XNACK: setting[xnack]}
}

// ParseTargetID reads a target id in any letter case.
func ParseTargetID(text string) (TargetID, error) {
	parts := strings.Split(strings.ToLower(text), ":")
	id := TargetID{Processor: parts[0]}
	if !strings.HasPrefix(id.Processor, "gfx") {
		return TargetID{}, fmt.Errorf("%q is not a target such as gfx90a:xnack-", text)
	}
	for _, part := range parts[1:] {
		switch part {
		case "sramecc+":
			id.SRAMECC = On
		case "sramecc-":
			id.SRAMECC = Off
		case "xnack+":
			id.XNACK = On
		case "xnack-":
			id.XNACK = Off
		default:
			return TargetID{}, fmt.Errorf("target %q has the unknown feature %q", text, part)
		}
	}
	return id, nil
}

func (t TargetID) String() string {
	return t.Processor + t.SRAMECC.suffix("sramecc") + t.XNACK.suffix("xnack")
}

func (f Feature) suffix(name string) string {
	switch f {
	case On:
		return ":" + name + "+"
	case Off:
		return ":" + name + "-"
	default:
		return ""
	}
}

// Processors lists those that run the target's code: the members of a generic target, or else its own.
func (t TargetID) Processors() []string {
	switch t.Processor {
	case "gfx9-generic":
		return []string{"gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"}
	case "gfx9-4-generic":
		return []string{"gfx942", "gfx950"}
	case "gfx10-1-generic":
		return []string{"gfx1010", "gfx1011", "gfx1012", "gfx1013"}
	case "gfx10-3-generic":
		return []string{"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"}
	case "gfx11-generic":
		return []string{"gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154"}
	case "gfx11-7-generic":
		return []string{"gfx1170", "gfx1171", "gfx1172"}
	case "gfx12-generic":
		return []string{"gfx1200", "gfx1201"}
	case "gfx12-5-generic":
		return []string{"gfx1250", "gfx1251"}
	case "gfx13-generic":
		return []string{"gfx1310"}
	default:
		return []string{t.Processor}
	}
}

// fit is zero if the target's code cannot run on the device. An exact processor ranks above a generic
// one, and then each feature that is pinned down counts. A device's Any accepts both settings.
func (t TargetID) fit(device TargetID) int {
	rank := 1
	if t.Processor == device.Processor {
		rank += 4
	} else if !slices.Contains(t.Processors(), device.Processor) {
		return 0
	}
	for _, pair := range [][2]Feature{{t.SRAMECC, device.SRAMECC}, {t.XNACK, device.XNACK}} {
		if code, setting := pair[0], pair[1]; code == setting {
			rank++
		} else if code != Any && setting != Any {
			return 0
		}
	}
	return rank
}

// processors maps EF_AMDGPU_MACH, from LLVM's ELF.h, to a name.
var processors = map[uint32]string{
	0x20: "gfx600", 0x21: "gfx601", 0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703",
	0x26: "gfx704", 0x28: "gfx801", 0x29: "gfx802", 0x2a: "gfx803", 0x2b: "gfx810", 0x2c: "gfx900",
	0x2d: "gfx902", 0x2e: "gfx904", 0x2f: "gfx906", 0x30: "gfx908", 0x31: "gfx909", 0x32: "gfx90c",
	0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032",
	0x39: "gfx1033", 0x3a: "gfx602", 0x3b: "gfx705", 0x3c: "gfx805", 0x3d: "gfx1035", 0x3e: "gfx1034",
	0x3f: "gfx90a", 0x41: "gfx1100", 0x42: "gfx1013", 0x43: "gfx1150", 0x44: "gfx1103", 0x45: "gfx1036",
	0x46: "gfx1101", 0x47: "gfx1102", 0x48: "gfx1200", 0x49: "gfx1250", 0x4a: "gfx1151", 0x4c: "gfx942",
	0x4e: "gfx1201", 0x4f: "gfx950", 0x50: "gfx1310", 0x51: "gfx9-generic", 0x52: "gfx10-1-generic",
	0x53: "gfx10-3-generic", 0x54: "gfx11-generic", 0x55: "gfx1152", 0x57: "gfx1154", 0x58: "gfx1153",
	0x59: "gfx12-generic", 0x5a: "gfx1251", 0x5b: "gfx12-5-generic", 0x5c: "gfx1172", 0x5d: "gfx1170",
	0x5e: "gfx1171", 0x5f: "gfx9-4-generic", 0x62: "gfx11-7-generic", 0x63: "gfx13-generic", 0xeb: "gfx1250-strict",
}

// targetOfFlags decodes an ELF header's e_flags.
func targetOfFlags(flags uint32) TargetID {
	name, known := processors[flags&0xff]
	if !known {
		name = fmt.Sprintf("processor-%#x", flags&0xff)
	}
	features := [4]Feature{Any, Any, Off, On}
	return TargetID{Processor: name, XNACK: features[flags>>8&3], SRAMECC: features[flags>>10&3]}
}
