package auto

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/internal/bytesize"
	"github.com/pumice-gpu/pumice/internal/cachedir"
)

// A Choice names a backend.
type Choice string

// The choices.
const (
	Auto Choice = "auto"
	Emu  Choice = "emu"
	Real Choice = "real"
)

// Options say which backend to use. The zero value chooses by itself.
type Options struct {
	Backend Choice
	emu.Config

	// SARIF is where a command writes what the checkers find.
	SARIF string
	// Trace and Sample are for whoever opens a runtime on the backend, as the path and the interval of samples
	// of its tracer. The command and package hiptest act on them.
	Trace  string
	Sample time.Duration

	inputs []string // the files that options were read from
}

// A setting is one option as text. Its usage names its value between back quotes.
type setting struct {
	name, usage string
	set         func(o *Options, value string) error
}

func settings() []setting {
	return []setting{
		{"backend", "the `KIND`: auto, emu or real; auto emulates only without /dev/kfd, or if a device is described", (*Options).setBackend},
		{"gpu", "emulate `NAME[:COUNT]`, a target or product such as gfx90a or mi300x:2 (default gfx942)", (*Options).setGPU},
		{"machine", "emulate the machine at `PATH`: a JSON description, or a copy of a KFD topology folder", (*Options).setMachine},
		{"nodes", "emulate `N` such computers, joined by a network", func(o *Options, v string) error { return setNodes(&o.Nodes, v) }},
		{"cus", "shrink each GPU to `N` compute units", func(o *Options, v string) error { return setCount(&o.CUs, v) }},
		{"vram", "shrink each GPU's memory to `SIZE`, such as 512MiB", (*Options).setVRAM},
		{"xnack", "let waves wait for their pages, so that kernels reach the program's plain memory", func(o *Options, v string) error { return setSwitch(&o.XNACK, v) }},
		{"engine", "the `NAME` of an engine: jit, avx512, avx2, neon or interp; jit, the default, is the best that the host has", (*Options).setEngine},
		{"matrix", "the `KIND` of sums in matrix instructions: exact, the default, has the card's bits; fast adds in plain f32", (*Options).setMatrix},
		{"memory", "the `KIND` of device memory: coherent, the default, shows every store at once; weak only as the GPU's caches and waits would", (*Options).setMemory},
		{"threads", "run waves on `N` host threads (default all that the cgroup allows)", func(o *Options, v string) error { return setCount(&o.Threads, v) }},
		{"seed", "pick schedule `N` (default 0)", func(o *Options, v string) error { return setNumber(&o.Seed, v) }},
		{"preempt", "save and restore the running waves about every `N` wave instructions", func(o *Options, v string) error { return setNumber(&o.Preempt, v) }},
		{"check", "run the checkers in `LIST`: mem, race, uninit, wait, hazard, barrier, coherence or all of those, and leak", (*Options).setCheckers},
		{"suppress", "hide the findings that the lines of `FILE` match, such as race:scan.h:42", (*Options).readSuppressions},
		{"sarif", "write the findings to `FILE` as SARIF too; %p is the process id", func(o *Options, v string) error { o.SARIF = v; return nil }},
		{"inject", "cause a fault, `KIND:key=value,...`, such as reset:after=10us; may be repeated", (*Options).addInjections},
		{"trace", "write a timeline to `FILE`: .pftrace, .json, .csv or .otf2; %p is the process id", func(o *Options, v string) error { o.Trace = v; return nil }},
		{"sample", "add the host's CPU and memory and each GPU's activity to the trace, every `DURATION`", (*Options).setSample},
		{"capture", "save the first failing dispatch in `FILE`, for replay and debug; %p is the process id", (*Options).setCapture},
		{"capture-kernel", "capture this dispatch instead: `NAME[:N]`, the Nth of that kernel", func(o *Options, v string) error { return o.Capture.SetKernel(v) }},
		{"timeout", "stop after `DURATION`, and say where every wave and queue stands", (*Options).setTimeout},
		{"jit-dump", "write each stage of what the JIT compiles to the folder at `PATH`", func(o *Options, v string) error { o.JITDump = v; return nil }},
		{"perf-map", "name the JIT's code for Linux's perf", func(o *Options, v string) error { return setSwitch(&o.PerfMap, v) }},
	}
}

func variable(name string) string {
	return "PUMICE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Set gives an option, named as its flag is, a value as people write it. Its errors wrap [hw.ErrInvalid].
func (o *Options) Set(name, value string) error {
	for _, s := range settings() {
		if s.name != name {
			continue
		}
		if err := s.set(o, strings.TrimSpace(value)); err != nil {
			return valueError{err}
		}
		return nil
	}
	return fmt.Errorf("%w: no option is called %q", hw.ErrInvalid, name)
}

// A valueError is a [hw.ErrInvalid] that leaves those words to whoever names the option.
type valueError struct{ cause error }

func (e valueError) Error() string {
	return strings.TrimPrefix(e.cause.Error(), hw.ErrInvalid.Error()+": ")
}

func (e valueError) Unwrap() []error { return []error{hw.ErrInvalid, e.cause} }

// LoadEnv sets each option whose variable, such as PUMICE_GPU, is not empty. The JIT gets a cache within the
// folder of PUMICE_CACHE, or the user's.
func (o *Options) LoadEnv() error {
	if folder := cachedir.Find(""); folder != "" && o.JITCache == "" {
		o.JITCache = filepath.Join(folder, "jit")
	}
	for _, name := range Names() {
		if err := o.loadVariable(name); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) loadVariable(name string) error {
	value := os.Getenv(variable(name))
	if strings.TrimSpace(value) == "" {
		return nil
	}
	if err := o.Set(name, value); err != nil {
		return fmt.Errorf("%s=%s: %w", variable(name), value, err)
	}
	return nil
}

// Names lists the options.
func Names() (names []string) {
	for _, s := range settings() {
		names = append(names, s.name)
	}
	return names
}

// Variables lists the names of the variables that [Options.LoadEnv] reads.
func Variables() (names []string) {
	for _, name := range Names() {
		names = append(names, variable(name))
	}
	return names
}

// AddFlags defines a flag for each option. Call [Options.LoadEnv] before parsing, so that flags win.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	for _, s := range settings() {
		first := true
		flags.Func(s.name, s.usage, func(value string) error {
			if rival := map[string]string{"gpu": "machine", "machine": "gpu"}[s.name]; flags.Changed(rival) {
				return fmt.Errorf("--%s has described the GPUs already; give only one of the two", rival)
			}
			if s.name == "inject" && first {
				o.Inject = nil
			}
			first = false
			return o.Set(s.name, value)
		})
	}
	flags.Lookup("xnack").NoOptDefVal = "on"
	flags.Lookup("perf-map").NoOptDefVal = "on"
}

func setSwitch(to *bool, value string) error {
	on, known := map[string]bool{"on": true, "1": true, "true": true, "yes": true, "off": false, "0": false, "false": false, "no": false}[strings.ToLower(value)]
	if !known {
		return errors.New("use on or off")
	}
	*to = on
	return nil
}

func (o *Options) setSample(value string) (err error) {
	if o.Sample, err = time.ParseDuration(value); err != nil || o.Sample < time.Millisecond {
		return errors.New("give a duration of at least 1ms")
	}
	return nil
}

func (o *Options) setBackend(value string) error {
	choice := Choice(strings.ToLower(value))
	if choice != Auto && choice != Emu && choice != Real {
		return errors.New("use auto, emu or real")
	}
	o.Backend = choice
	return nil
}

func (o *Options) setGPU(value string) error {
	name, count, counted := strings.Cut(value, ":")
	if _, err := emu.FindProduct(name); err != nil {
		return err
	}
	gpus := 1
	if counted && (setCount(&gpus, strings.TrimSpace(count)) != nil || gpus > emu.MaxGPUs) {
		return fmt.Errorf("after the colon comes the number of GPUs, from 1 to %d", emu.MaxGPUs)
	}
	o.GPU, o.GPUs, o.Topology = name, gpus, nil
	return nil
}

func (o *Options) setMachine(path string) error {
	o.inputs = append(o.inputs, path)
	d, err := readMachine(path)
	if err == nil {
		o.GPU, o.GPUs, o.Topology = "", 0, d.topology
		o.Nodes, o.Links = cmp.Or(o.Nodes, d.nodes), d.links
	}
	return err
}

func (o *Options) setVRAM(value string) error {
	size, err := bytesize.Parse(value)
	if err != nil {
		return err
	}
	if size < emu.MinVRAM {
		return fmt.Errorf("%d bytes are too few; give at least 1MiB", size)
	}
	o.VRAM = size
	return nil
}

func (o *Options) setEngine(value string) error {
	engine := emu.Engine(strings.ToLower(value))
	if !slices.Contains([]emu.Engine{emu.JIT, emu.AVX512, emu.AVX2, emu.NEON, emu.Interp}, engine) {
		return errors.New("use jit, avx512, avx2, neon or interp")
	}
	o.Engine = engine
	return nil
}

func (o *Options) setMatrix(value string) error {
	fast, known := map[string]bool{"exact": false, "fast": true}[strings.ToLower(value)]
	if !known {
		return errors.New("use exact or fast")
	}
	o.FastMatrices = fast
	return nil
}

func (o *Options) setMemory(value string) error {
	weak, known := map[string]bool{"coherent": false, "weak": true}[strings.ToLower(value)]
	if !known {
		return errors.New("use coherent or weak")
	}
	o.WeakMemory = weak
	return nil
}

// addInjections takes several faults between semicolons, since a variable cannot be repeated.
func (o *Options) addInjections(value string) error {
	for text := range strings.SplitSeq(strings.TrimSuffix(value, ";"), ";") {
		injection, err := emu.ParseInjection(text)
		if err != nil {
			return err
		}
		o.Inject = append(o.Inject, injection)
	}
	return nil
}

func (o *Options) setCapture(path string) error {
	if path == "" {
		return errors.New("name a file")
	}
	o.Capture.Path = path
	return nil
}

func (o *Options) setTimeout(value string) error {
	timeout, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
	if err != nil || timeout < 0 {
		return errors.New("give a duration with its unit, such as 30s or 5m")
	}
	o.Timeout = timeout
	return nil
}

func setCount(to *int, value string) error {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n < 1 {
		return errors.New("give a whole number from 1")
	}
	*to = int(n)
	return nil
}

// setNumber reads decimal, even after a leading zero, or hexadecimal after 0x.
func setNumber(to *uint64, value string) error {
	base := 10
	digits, hexadecimal := strings.CutPrefix(strings.ToLower(value), "0x")
	if hexadecimal {
		base = 16
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return errors.New("give a whole number from 0 to 2^64-1")
	}
	*to = n
	return nil
}
