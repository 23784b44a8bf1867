//go:build linux && (amd64 || arm64)

package serve

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/vfs"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A renderNode is one opening of a GPU's render node.
type renderNode struct {
	file  *file
	store *store
	gpu   *hw.GPU
	index int
	owner *kfdContext // that has acquired it, or nil
	gems  handles[gem]
	syncs handles[syncObject]
}

func (s *server) openRender(call *intercept.Call, device *vfs.Device) (*file, error) {
	st, err := s.storeFor(call, device)
	if err != nil {
		return nil, err
	}
	f, index := st.newOpening(), s.gpuIndex(device.GPU)
	f.render = &renderNode{file: f, store: st, gpu: &s.topology.GPUs[index], index: index}
	return f, nil
}

// handles number things from 1, and use the lowest number that is free.
type handles[T any] []*T

func (h *handles[T]) add(value *T) uint32 {
	at := slices.Index(*h, nil)
	if at < 0 {
		at, *h = len(*h), append(*h, nil)
	}
	(*h)[at] = value
	return uint32(at + 1)
}

// get is nil for a number that is free.
func (h *handles[T]) get(handle uint32) *T {
	if uint64(handle-1) >= uint64(len(*h)) {
		return nil
	}
	return (*h)[handle-1]
}

func (h *handles[T]) remove(handle uint32) { (*h)[handle-1] = nil }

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
		*field.length = uint64(len(field.text))
		if field.at == 0 {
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

// drmGetCap answers as a GPU without displays does.
func (r *request) drmGetCap(args *kfd.DRMGetCapArgs) error {
	switch args.Capability {
	case kfd.DRMCapPrime:
		args.Value = kfd.PrimeImportAndExport
	case kfd.DRMCapTimestampMonotonic, kfd.DRMCapSyncObjects, kfd.DRMCapTimelines:
		args.Value = 1
	default:
		args.Value = 0
		return unix.EOPNOTSUPP
	}
	return nil
}
