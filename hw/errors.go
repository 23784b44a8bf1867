package hw

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pumice-gpu/pumice/internal/symbol"
)

// Errors of calls. Backends wrap them with the operation and the cause.
var (
	ErrInvalid      = errors.New("invalid argument")
	ErrOutOfMemory  = errors.New("out of memory")
	ErrBusy         = errors.New("still in use")
	ErrExhausted    = errors.New("no more are available")
	ErrTimeout      = errors.New("timed out")
	ErrClosed       = errors.New("already closed")
	ErrNotSupported = errors.New("not supported")
)

// Kinds of [Fault].
var (
	ErrMemoryFault        = errors.New("memory fault")
	ErrIllegalInstruction = errors.New("illegal instruction")
	ErrUnimplemented      = errors.New("not implemented by the emulator")
	ErrTrap               = errors.New("trap")
	ErrBadPacket          = errors.New("bad packet")
	ErrPreemption         = errors.New("the queue's waves could not be saved and restored")
	ErrDeadlock           = errors.New("deadlock")
)

// Kinds of [Fault] that stop every queue of a GPU. Later calls that need the GPU fail with them too.
var (
	// ErrDeviceLost means that the context can no longer use the GPU, and that its memory there is gone.
	ErrDeviceLost = errors.New("the GPU was lost")
	// ErrDeviceReset is an ErrDeviceLost after which a new context can use the GPU.
	ErrDeviceReset = fmt.Errorf("%w to a reset", ErrDeviceLost)
	// ErrECC is an ErrDeviceReset that an error in the GPU's memory caused.
	ErrECC = fmt.Errorf("%w after an uncorrectable ECC error", ErrDeviceReset)
	// ErrTimeLimit ends everything on an emulated machine that was given a limit.
	ErrTimeLimit = errors.New("the time limit expired")
)

// A Fault is what stopped a queue. It wraps its Kind.
type Fault struct { //nolint:errname // It is what GPUs and their drivers call it.
	Kind   error
	GPU    GPUID
	Detail string        // the kind of access, the mnemonic, or what is wrong with the packet
	Addr   Addr          // of a memory fault
	Wave   *WaveLocation // nil if no wave was at fault, or the backend cannot tell
	// DeviceLost says that the driver stopped all of the process's queues on the GPU, and runs no new ones.
	DeviceLost bool
}

// A WaveLocation says which wave faulted, and where.
type WaveLocation struct {
	Kernel      string // empty if the code has no symbol
	Entry, PC   Addr   // of the kernel, and of the instruction
	Instruction string
	Workgroup   [3]uint32
	Wave        int // within the workgroup
	// File and Line are those of the instruction's source, if the code was compiled with -g.
	File string
	Line int
}

func (f *Fault) Unwrap() error { return f.Kind }

func (f *Fault) Error() string {
	var text strings.Builder
	text.WriteString(f.Kind.Error())
	if errors.Is(f.Kind, ErrMemoryFault) {
		fmt.Fprintf(&text, " at address %v", f.Addr)
	}
	if f.Detail != "" {
		fmt.Fprintf(&text, ": %s", f.Detail)
	}
	if f.Wave != nil {
		fmt.Fprintf(&text, " (%v)", f.Wave)
	}
	return text.String()
}

func (w *WaveLocation) String() string {
	kernel := fmt.Sprintf("kernel %q", w.Kernel)
	if w.Kernel == "" {
		kernel = fmt.Sprintf("kernel at %v", w.Entry)
	}
	text := fmt.Sprintf("%s, PC %v = entry%+#x, workgroup %d,%d,%d, wave %d",
		kernel, w.PC, int64(w.PC-w.Entry), w.Workgroup[0], w.Workgroup[1], w.Workgroup[2], w.Wave)
	if w.File != "" {
		text += fmt.Sprintf(", at %s:%d", symbol.Printable(w.File), w.Line)
	}
	if w.Instruction != "" {
		text += ": " + w.Instruction
	}
	return text
}
