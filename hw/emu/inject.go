package emu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/fabric"
)

// A FaultKind is something that can go wrong with a GPU or a link.
type FaultKind string

// The kinds. Each reaches the program as Linux would report it.
const (
	// AllocFailure fails one allocation of VRAM with [hw.ErrOutOfMemory].
	AllocFailure = FaultKind(driver.AllocFailure)
	// PageFault stops a running kernel with [hw.ErrMemoryFault].
	PageFault = FaultKind(driver.PageFault)
	// ECCError resets the GPU, with [hw.ErrECC].
	ECCError = FaultKind(driver.ECCError)
	// QueueHang makes a running kernel's queue stand still in silence. Destroying that queue resets the GPU.
	QueueHang = FaultKind(driver.QueueHang)
	// Reset takes the GPU from every open context, with [hw.ErrDeviceReset]. New contexts can use it.
	Reset = FaultKind(driver.Reset)
	// DeviceLoss removes the GPU for good, with [hw.ErrDeviceLost].
	DeviceLoss = FaultKind(driver.DeviceLoss)
)

// An Injection is a fault that happens once, at the first chance that meets both After and Count.
type Injection struct {
	Kind  FaultKind
	Node  int
	GPU   int           // of that node, counted from zero
	After time.Duration // on the machine's clock
	// Count picks one of the GPU's dispatches, or for AllocFailure one of its allocations. The first is 1.
	Count uint64
	Addr  hw.Addr // that a PageFault reports
	LinkFault
}

// ParseInjection reads KIND or KIND:key=value,... The keys are the fields' names in lower case, but
// nodes for Side. Naming a gpu picks its PCIe link, and a peer their XGMI link.
func ParseInjection(text string) (Injection, error) {
	kind, settings, _ := strings.Cut(strings.ToLower(text), ":")
	in := Injection{Kind: FaultKind(strings.TrimSpace(kind))}
	if err := in.Kind.check(); err != nil {
		return Injection{}, err
	}
	set := in.set
	if in.Kind.linkKeys() != nil {
		set = in.setLink
	}
	var seen []string
	for _, setting := range strings.FieldsFunc(settings, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(setting, "=")
		key = strings.TrimSpace(key)
		if slices.Contains(seen, key) {
			return Injection{}, fmt.Errorf("%w: the fault %q sets %s twice", hw.ErrInvalid, text, key)
		}
		seen = append(seen, key)
		if problem := set(key, strings.TrimSpace(value)); problem != "" {
			return Injection{}, fmt.Errorf("%w: %q in the fault %q: %s", hw.ErrInvalid, setting, text, problem)
		}
	}
	return in, nil
}

func (in *Injection) set(key, value string) (problem string) {
	var err error
	switch key {
	case "node":
		if in.Node, err = strconv.Atoi(value); err != nil || in.Node < 0 {
			return "node is a number from 0"
		}
	case "gpu":
		if in.GPU, err = strconv.Atoi(value); err != nil || in.GPU < 0 {
			return "gpu is a number from 0"
		}
	case "after":
		if in.After, err = time.ParseDuration(value); err != nil || in.After < 0 {
			return "after is a duration, such as 10us"
		}
	case "count":
		if in.Count, err = strconv.ParseUint(value, 10, 63); err != nil || in.Count == 0 {
			return "count is a number from 1"
		}
	case "addr":
		addr, err := strconv.ParseUint(value, 0, 64)
		in.Addr = hw.Addr(addr)
		if err != nil || in.Kind != PageFault {
			return "addr is the address of a page-fault, such as 0x1000"
		}
	default:
		return "the keys are node, gpu, after, count and addr"
	}
	return ""
}

func (k FaultKind) check() error {
	switch k {
	case AllocFailure, PageFault, ECCError, QueueHang, Reset, DeviceLoss, LinkDown, LinkFlap, LinkSlow, LinkDelay, NodeLoss, Partition:
		return nil
	}
	return fmt.Errorf("%w: no fault is called %q; use alloc-fail, page-fault, ecc, hang, reset, lost, "+
		"link-down, link-flap, link-slow, link-delay, node-lost or partition", hw.ErrInvalid, string(k))
}

func (in *Injection) check(f *fabric.Config) error {
	topology := f.Topology
	if in.Node < 0 || in.Node >= f.Nodes {
		return fmt.Errorf("%w: a fault on node %d, but the machine's are 0 to %d", hw.ErrInvalid, in.Node, f.Nodes-1)
	}
	if in.GPU < 0 || in.GPU >= len(topology.GPUs) {
		return fmt.Errorf("%w: a fault on GPU %d, but the machine's are 0 to %d", hw.ErrInvalid, in.GPU, len(topology.GPUs)-1)
	}
	if in.Kind.linkKeys() != nil {
		return in.checkLink(f)
	}
	return in.Kind.check()
}

func (in *Injection) core(gpusPerNode int) driver.Injection {
	return driver.Injection{Kind: driver.FaultKind(in.Kind), GPU: in.Node*gpusPerNode + in.GPU, After: in.After, Count: in.Count, Addr: in.Addr}
}

// Inject arranges a fault, whose After and Count are from now.
func (m *Machine) Inject(in Injection) error {
	if err := in.check(&m.core.Config().Fabric); err != nil {
		return err
	}
	if in.Kind.linkKeys() != nil {
		m.afflict(&in)
	} else {
		m.core.Inject(in.core(len(m.core.Config().Topology.GPUs)))
	}
	return nil
}
