// Package auto chooses a backend from options, flags and PUMICE_* variables.
//
// It never falls back in silence. Left to choose, it takes the emulator only where the host has no /dev/kfd
// or an emulated GPU was asked for, and logs which it took. A GPU that is present but unusable is an error.
package auto

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/real"
)

// A Backend is a [hw.Backend] to close after use. An emulated one is an [*emu.Machine].
type Backend interface {
	hw.Backend
	Close() error
}

// FromEnv gives the backend that the PUMICE_* variables describe.
func FromEnv() (Backend, error) {
	var options Options
	if err := options.LoadEnv(); err != nil {
		return nil, err
	}
	return New(options)
}

// New gives the backend that the options describe. Options that contradict each other, or describe no
// possible machine, give an error that wraps [hw.ErrInvalid].
func New(o Options) (Backend, error) {
	if err := o.CheckFiles(nil, nil); err != nil {
		return nil, err
	}
	choice, reason, err := o.choose(real.Present())
	if err != nil {
		return nil, err
	}
	if reason != "" {
		cmp.Or(o.Logger, slog.Default()).Info("chose a backend", "backend", string(choice), "reason", reason)
	}
	if choice == Real {
		return host{real.Backend{XNACK: o.XNACK}}, nil
	}
	machine, err := emu.New(o.Config)
	if err != nil {
		return nil, err
	}
	return machine, nil
}

// choose gives a reason unless the options left it no choice.
func (o *Options) choose(driverPresent bool) (choice Choice, reason string, err error) {
	emulated := o.emulatedOnly()
	switch {
	case o.Backend == Emu:
		return Emu, "", nil
	case o.Backend == Real && emulated != "":
		return "", "", fmt.Errorf("%w: --%s (%s) is for the emulator, but the backend is real", hw.ErrInvalid, emulated, variable(emulated))
	case o.Backend == Real:
		return Real, "", nil
	case o.Backend != Auto && o.Backend != "":
		return "", "", fmt.Errorf("%w: no backend is called %q; use auto, emu or real", hw.ErrInvalid, string(o.Backend))
	case emulated != "":
		return Emu, "--" + emulated + " asks for an emulated GPU", nil
	case driverPresent:
		return Real, "the host has /dev/kfd", nil
	}
	return Emu, "the host has no /dev/kfd", nil
}

// emulatedOnly names an option that describes the device, which a real GPU would silently be unlike.
func (o *Options) emulatedOnly() string {
	switch {
	case o.GPU != "" || o.GPUs != 0:
		return "gpu"
	case o.Topology != nil:
		return "machine"
	case o.Nodes != 0:
		return "nodes"
	case o.CUs != 0:
		return "cus"
	case o.VRAM != 0:
		return "vram"
	case o.Preempt != 0:
		return "preempt"
	case o.Check.Checkers != 0:
		return "check"
	case len(o.Inject) > 0:
		return "inject"
	case o.Capture.Path != "":
		return "capture"
	}
	return ""
}

// host holds nothing to close: its contexts own everything.
type host struct{ real.Backend }

func (host) Close() error { return nil }
