//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// svm takes as many attributes as the request's size has room for, as Linux copies no more.
func (r *request) svm(args *kfd.SVMArgs) error {
	const header, each = int(unsafe.Sizeof(*args)), int(unsafe.Sizeof(kfd.SVMAttribute{}))
	at := kfd.Pointer(r.call.Buffer) + kfd.Pointer(header)
	switch {
	case r.context.secondary():
		return fmt.Errorf("%w: a secondary context has no shared virtual memory", unix.EOPNOTSUPP)
	case int64(args.Attributes) > int64(max(r.call.Request.Size()-header, 0)/each):
		return driver.Invalid("the request has no room for %d attributes", args.Attributes)
	}
	attributes, err := readArray[kfd.SVMAttribute](r, at, args.Attributes)
	if err != nil {
		return err
	}
	if r.config.Log != nil {
		r.print(r.config.Log, "process %d: SVM attributes %s", r.caller, describeAttributes(attributes))
	}
	if err := r.context.SVM(args.Op, args.StartAddr, args.Size, attributes); err != nil {
		return err
	}
	if args.Op == kfd.SVMGet {
		return r.write(at, kfd.SliceBytes(attributes))
	}
	r.context.client.watch(uint64(args.StartAddr), args.Size)
	return nil
}

func describeAttributes(attributes []kfd.SVMAttribute) (text string) {
	for _, a := range attributes {
		text += fmt.Sprintf("(%d %#x)", a.Type, a.Value)
	}
	return text
}

func (r *request) setXNACKMode(args *kfd.SetXNACKModeArgs) error {
	var enable *bool
	if args.Enabled >= 0 {
		enable = new(args.Enabled > 0)
	}
	enabled, err := r.context.SetXNACK(enable)
	r.context.client.xnack = enabled
	if enable == nil {
		args.Enabled = 0
		if enabled {
			args.Enabled = 1
		}
	}
	return err
}
