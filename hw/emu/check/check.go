// Package check names the emulator's checkers, and holds what they find. Choose some in emu.Config, and read
// their findings from the machine.
package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/source"
)

// A Set is any number of checkers.
type Set uint16

// The checkers.
const (
	Mem       Set = 1 << iota // accesses outside an allocation, after it is freed, or to what is read-only
	Race                      // conflicting accesses that nothing orders
	Uninit                    // values from unwritten memory or registers that decide something
	Wait                      // results and memory that are used before the wait that covers them
	Hazard                    // too few wait states between dependent instructions
	Barrier                   // barriers that not all of a workgroup meets
	Coherence                 // atomics and polling that do not work on their kind of memory
	Leak                      // memory from HIP that a served program has not freed when it ends

	// All is every checker of kernels. Leak is left out, since many correct programs leave their memory to the driver.
	All = Mem | Race | Uninit | Wait | Hazard | Barrier | Coherence
)

var names = []string{"mem", "race", "uninit", "wait", "hazard", "barrier", "coherence", "leak"}

func (s Set) String() string {
	var chosen []string
	for i, name := range names {
		if s>>i&1 != 0 {
			chosen = append(chosen, name)
		}
	}
	return strings.Join(chosen, ",")
}

// ParseSet reads a list such as "mem,race", "all" or "none". Its error wraps [hw.ErrInvalid].
func ParseSet(list string) (s Set, err error) {
	words := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	if len(words) == 0 {
		words = []string{""}
	}
	for _, word := range words {
		switch i := slices.Index(names, word); {
		case i >= 0:
			s |= 1 << i
		case word == "all":
			s |= All
		case word != "none":
			return 0, fmt.Errorf("%w: no checker is called %q; use %v or all", hw.ErrInvalid, word, All|Leak)
		}
	}
	return s, nil
}

// A Frame is a place in the source. Without -g it has only a function.
type Frame = source.Frame

// A Site is an instruction that a wave executed, a packet of a copy engine, or a call that the host made.
type Site struct {
	Role        string // what it did, such as "read" or "earlier write"
	Kernel      string // demangled; empty for a copy engine
	OnHost      bool   // it then has only a Role and Frames
	GPU         int    // counts the machine's GPUs from 0
	PC          hw.Addr
	Instruction string
	Frames      []Frame // the innermost first
	Workgroup   [3]uint32
	Wave        int
	Lane        int // or [NoLane]
}

// NoLane is the lane of what a wave does as a whole.
const NoLane = -1

// An Allocation is the memory that an access was in, or next to.
type Allocation struct {
	Addr  hw.Addr
	Size  uint64
	Freed bool
	// Variable is its name, if it is a variable of a code object.
	Variable string
}

// A Finding is one bug. Its repeats at the same source lines, in any process, are folded into it.
type Finding struct {
	Checker Set // exactly one
	Message string
	// Sites holds where the bug showed, and then any other party: the other side of a race, the load that was not
	// waited for, the origin of an unwritten value.
	Sites      []Site
	Allocation *Allocation // may be nil
	Count      uint64      // how often an instruction showed it
	Process    string      // the first that showed it
	// Command is the start of that process's command line, if it is a served program.
	Command string
	// OtherProcesses showed it too.
	OtherProcesses []string
}

func (f Finding) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v: %s", f.Checker, f.Message)
	if f.Count > 1 {
		fmt.Fprintf(&text, " (%d times)", f.Count)
	}
	for _, s := range f.Sites {
		fmt.Fprintf(&text, "\n  %s", s.summary())
		if s.Instruction != "" {
			fmt.Fprintf(&text, "\n    %v: %s", s.PC, s.Instruction)
		}
		for _, frame := range s.Frames {
			fmt.Fprintf(&text, "\n    in %v", frame)
		}
	}
	if f.Allocation != nil {
		fmt.Fprintf(&text, "\n  %v", f.Allocation)
	}
	return text.String()
}

func (s *Site) summary() string {
	if s.OnHost {
		return s.Role + " by the host"
	}
	if s.Kernel == "" {
		return fmt.Sprintf("%s by a copy engine of GPU %d", s.Role, s.GPU)
	}
	text := fmt.Sprintf("%s by kernel %s on GPU %d, workgroup %d,%d,%d, wave %d",
		s.Role, s.Kernel, s.GPU, s.Workgroup[0], s.Workgroup[1], s.Workgroup[2], s.Wave)
	if s.Lane != NoLane {
		text += fmt.Sprintf(", lane %d", s.Lane)
	}
	return text
}

func (a *Allocation) String() string {
	text := fmt.Sprintf("allocation of %d bytes at %v", a.Size, a.Addr)
	if a.Variable != "" {
		text = fmt.Sprintf("variable %s of %d bytes at %v", a.Variable, a.Size, a.Addr)
	}
	if a.Freed {
		text += ", since freed"
	}
	return text
}

// Config chooses what is checked. The zero value checks nothing.
type Config struct {
	Checkers Set
	Suppress Suppressions
}
