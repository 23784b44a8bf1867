//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/sched"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/view"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

const (
	renderFileSize    = 1 << 62
	firstBufferOffset = 1 << 32
)

// A renderNode is one opening of a GPU's render node.
type renderNode struct {
	file     *file
	gpu      *hw.GPU
	index    int
	owner    *kfdContext // that has acquired it, or nil
	windows  windows
	backings map[uint64]*backing
	gems     []*gem // by handle, less one; nil where closed
}

func (s *server) openRender(device *view.Device) (*file, error) {
	f, err := s.newFile(device.Create, renderFileSize)
	if err != nil {
		return nil, err
	}
	index := s.gpuIndex(device.GPU)
	f.render = &renderNode{file: f, gpu: &s.topology.GPUs[index], index: index, backings: map[uint64]*backing{}}
	f.render.windows = windows{file: f, open: map[*window]bool{}, next: firstBufferOffset}
	return f, nil
}

// A chip is what amdgpu says of a target besides its shape. ROCr lays images out from it.
type chip struct {
	family               kfd.Family
	revision, addrConfig uint32
}

func chipOf(target hw.Target) chip {
	layouts, err := tiling.Lookup(target)
	if err != nil { // a GPU without images says what gfx906 does
		layouts, _ = tiling.Lookup(90006)
	}
	config := layouts.AddrConfig()
	switch target {
	case 90006:
		return chip{kfd.FamilyGFX9, 0x29, config}
	case 90008:
		return chip{kfd.FamilyGFX9, 0x32, config}
	case 90010:
		return chip{kfd.FamilyGFX9, 0x3c, config}
	case 100300:
		return chip{kfd.FamilyGFX10, 0x29, config}
	case 110000:
		return chip{kfd.FamilyGFX11, 0x01, config}
	case 120001:
		return chip{kfd.FamilyGFX12, 0x51, config}
	default:
		return chip{kfd.FamilyGFX9, 0x46, config}
	}
}

func (s *server) drmIoctl(call *intercept.Call, node *renderNode) {
	r := &request{server: s, call: call, node: node}
	r.caller, _ = call.Process() // zero for one that is gone
	if h := s.handlers[call.Request.Canonical()]; h.answer != nil {
		h.answer(r)
	} else {
		r.reply("", s.unimplemented("the request "+call.Request.String()+" of a render node"))
	}
}

func (r *request) drmVersion(args *kfd.DRMVersionArgs) error {
	args.Major, args.Minor, args.Patch = 3, 57, 0
	for _, field := range []struct {
		at     kfd.Pointer
		length *uint64
		text   string
	}{{args.Name, &args.NameLen, "amdgpu"}, {args.Date, &args.DateLen, "20150101"}, {args.Desc, &args.DescLen, "AMD GPU"}} {
		room := min(*field.length, uint64(len(field.text)))
		if *field.length = uint64(len(field.text)); field.at == 0 {
			continue
		}
		if err := r.write(field.at, []byte(field.text[:room])); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) drmGetClient(args *kfd.DRMGetClientArgs) error {
	if args.Index != 0 {
		return driver.Invalid("a client may ask only about itself")
	}
	*args = kfd.DRMGetClientArgs{Auth: 1, PID: uint64(r.caller)}
	return nil
}

func (r *request) drmInfo(args *kfd.DRMInfoArgs) error {
	if args.ReturnPointer == 0 || args.ReturnSize == 0 {
		return driver.Invalid("there is no room for the answer")
	}
	answer, err := r.info(args)
	if err != nil {
		return err
	}
	return r.write(args.ReturnPointer, answer[:min(uint32(len(answer)), args.ReturnSize)])
}

func (r *request) info(args *kfd.DRMInfoArgs) ([]byte, error) {
	gpu := r.node.gpu
	switch args.Query {
	case kfd.InfoAccelWorking:
		return kfd.Bytes(new(uint32(1))), nil
	case kfd.InfoTimestamp:
		return kfd.Bytes(new(sched.Ticks(r.machine.Now()))), nil
	case kfd.InfoDevice:
		return kfd.Bytes(deviceInfo(gpu)), nil
	case kfd.InfoReadRegisters:
		const addrConfigRegister = 0x263e // the only one that libdrm reads since gfx9
		if args.Params[0] != addrConfigRegister || args.Params[1] != 1 {
			return nil, r.unimplemented(fmt.Sprintf("reading the register %#x", args.Params[0]))
		}
		return kfd.Bytes(new(chipOf(gpu.Target).addrConfig)), nil
	case kfd.InfoVRAMUsage:
		return kfd.Bytes(&r.heaps()[0].HeapUsage), nil
	case kfd.InfoGTTUsage:
		return kfd.Bytes(&r.heaps()[2].HeapUsage), nil
	case kfd.InfoMemory:
		return kfd.Bytes(r.heaps()), nil
	default:
		return nil, r.unimplemented(fmt.Sprintf("the query %#x of a render node", uint32(args.Query)))
	}
}

func (r *request) heaps() *[3]kfd.HeapInfo {
	r.sweep()
	heap := func(total, used uint64) kfd.HeapInfo {
		return kfd.HeapInfo{TotalHeapSize: total, UsableHeapSize: total, HeapUsage: used, MaxAllocation: total / 4 * 3}
	}
	vram, gtt := r.machine.Usage(r.node.index)
	return &[3]kfd.HeapInfo{heap(r.node.gpu.VRAMBytes, vram), heap(r.node.gpu.VRAMBytes, vram), heap(r.machine.SystemBytes(), gtt)}
}

func deviceInfo(gpu *hw.GPU) *kfd.DeviceInfo {
	const kilohertz, fragment = 1000, 2 << 20
	c, arrays := chipOf(gpu.Target), gpu.ShaderEngines*gpu.ArraysPerEngine
	info := &kfd.DeviceInfo{
		DeviceID: uint32(gpu.PCI.Device), ExternalRev: c.revision, Family: c.family,
		NumShaderEngines: uint32(gpu.ShaderEngines / gpu.XCCs), NumShaderArraysPerEngine: uint32(gpu.ArraysPerEngine),
		CUActiveNumber: uint32(gpu.ComputeUnits), NumCUPerSH: uint32((gpu.ComputeUnits + arrays - 1) / arrays),
		GPUCounterFreq: sched.Frequency / kilohertz, MaxEngineClock: uint64(gpu.ClockMHz) * kilohertz,
		VirtualAddressOffset: uint64(driver.FirstAddress), VirtualAddressMax: uint64(driver.LastAddress) + 1,
		VirtualAddressAlignment: hw.PageSize, PTEFragmentSize: fragment, GARTPageSize: hw.PageSize,
		WaveFrontSize: uint32(gpu.WaveSize),
	}
	if gpu.Integrated {
		info.IDsFlags = kfd.IDsFusion
	}
	return info
}
