// Package report turns counters and times into what a person reads: a table, a page with a roofline, and
// files for pprof and for spreadsheets.
package report

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/source"
	"github.com/pumice-gpu/pumice/internal/symbol"
	"github.com/pumice-gpu/pumice/runtime/profile"
)

// Version is that of the JSON form.
const Version = 1

// A Report gathers the dispatches of one run. The zero value is empty. It is safe to use from many goroutines.
type Report struct {
	Title string // such as the command that ran

	mu         sync.Mutex
	gpu        *hw.GPU
	ceilings   Ceilings
	measured   bool
	code       []*codeobject.File
	offered    map[*byte]bool // the code objects that dispatches have brought
	kernels    []*kernel
	byName     map[string][]*kernel
	dispatches []dispatch
	collected  []counters.Dispatch // by a card
}

type dispatch struct {
	counters.Dispatch // without sites
	kernel            *kernel
	estimate          Estimate
}

// A kernel sums the dispatches of one piece of code.
type kernel struct {
	Name      string
	Calls     int
	Failed    int
	Time      time.Duration
	Counts    counters.Counts
	Measured  []counters.Counter // those that a card has collected
	Bound     string             // of the longest dispatch, as is the shape
	Shape     *counters.Dispatch // nil if only times are known
	symbol    string
	id        int
	longest   time.Duration
	sites     map[int64]*counters.Site
	frames    map[int64][]source.Frame // nil until the source has been looked for
	sourceErr error
}

// Add takes a counted dispatch, as a runtime reports it. A card's counts appear once [Report.SetMeasured] is called.
func (r *Report) Add(d *counters.Dispatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d.Measured != nil {
		r.collected = append(r.collected, *d)
		return
	}
	if r.gpu == nil {
		r.gpu, r.ceilings = d.GPU, specified(d.GPU)
	}
	k, brief := r.kernelOf(d), *d
	brief.Sites, brief.Code = nil, nil
	r.addOwnCode(d.Code)
	estimate := Model(d)
	r.dispatches = append(r.dispatches, dispatch{brief, k, estimate})

	k.Calls++
	k.Time += estimate.Time
	k.Counts.Add(&d.Counts)
	if d.Err != nil {
		k.Failed++
	}
	if estimate.Time >= k.longest {
		k.longest, k.Bound, k.Shape = estimate.Time, estimate.Bound, &brief
	}
	for _, site := range d.Sites {
		if old := k.sites[site.Offset]; old != nil {
			old.Counts.Add(&site.Counts)
		} else {
			k.sites[site.Offset], k.frames = &site, nil
		}
	}
}

func (r *Report) addOwnCode(code []byte) {
	if len(code) == 0 || r.offered[&code[0]] {
		return
	}
	if r.offered == nil {
		r.offered = map[*byte]bool{}
	}
	r.offered[&code[0]] = true
	if file, err := codeobject.Open(code); err == nil {
		r.code = append(r.code, file)
	}
}

// Empty reports whether no kernel has been added.
func (r *Report) Empty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.kernels) == 0
}

// kernelOf keeps apart kernels that share a name but not their code.
func (r *Report) kernelOf(d *counters.Dispatch) *kernel {
	for _, k := range r.byName[d.Kernel] {
		differs := func(site counters.Site) bool {
			old := k.sites[site.Offset]
			return old != nil && old.Instruction != site.Instruction
		}
		if k.Shape.GPU.Target == d.GPU.Target && !slices.ContainsFunc(d.Sites, differs) {
			return k
		}
	}
	k := &kernel{Name: symbol.Demangle(d.Kernel), symbol: d.Kernel, id: len(r.kernels) + 1, sites: map[int64]*counters.Site{}}
	if r.byName == nil {
		r.byName = map[string][]*kernel{}
	}
	r.kernels, r.byName[d.Kernel] = append(r.kernels, k), append(r.byName[d.Kernel], k)
	return k
}

// SetMeasured makes the report one of a real GPU, which has times, ceilings and a few counters.
func (r *Report) SetMeasured(gpu *hw.GPU, ceilings Ceilings, times profile.Summary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gpu, r.ceilings, r.measured, r.kernels, r.byName, r.dispatches = gpu, ceilings, true, nil, nil, nil
	byName := map[string]*kernel{}
	for i, k := range times {
		byName[k.Name] = &kernel{Name: k.Name, Calls: k.Calls, Time: k.Total, id: i + 1}
		r.kernels = append(r.kernels, byName[k.Name])
	}
	for _, d := range r.collected {
		if k := byName[symbol.Demangle(d.Kernel)]; k != nil {
			k.Measured = d.Measured
			k.Counts.Add(&d.Counts)
			r.dispatches = append(r.dispatches, dispatch{Dispatch: d, kernel: k})
		}
	}
}

// AddCode offers a code object, a bundle, or a program or library with bundles in it, as a place to find source
// lines. A kernel takes them from the object that has its name and its instructions.
func (r *Report) AddCode(code []byte) error {
	file, err := codeobject.Open(code)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.code = append(r.code, file)
	for _, k := range r.kernels {
		k.frames = nil
	}
	return nil
}

// ranked lists the kernels with their source lines, the one that takes most time first.
func (r *Report) ranked() []*kernel {
	library := library{files: r.code, objects: map[hw.Target][]*codeobject.Object{}, lines: map[*codeobject.Object]*source.Table{}}
	for _, k := range r.kernels {
		if k.frames == nil && k.Shape != nil {
			k.frames = map[int64][]source.Frame{}
			k.sourceErr = library.locate(k)
		}
	}
	return slices.SortedStableFunc(slices.Values(r.kernels), func(a, b *kernel) int { return cmp.Compare(b.Time, a.Time) })
}

var (
	errNoCode  = errors.New("its code object was not among those given")
	errNoLines = errors.New("the code has no line tables")
)

// A library parses each object and line table once.
type library struct {
	files   []*codeobject.File
	objects map[hw.Target][]*codeobject.Object
	lines   map[*codeobject.Object]*source.Table
}

func (l *library) locate(k *kernel) (err error) {
	gpu := k.Shape.GPU
	if _, parsed := l.objects[gpu.Target]; !parsed {
		l.objects[gpu.Target] = nil
		for _, file := range l.files {
			objects, _ := file.Select(codeobject.Device(gpu.Target.String(), gpu.SRAMECC, gpu.XNACK)) // a file may have none for this GPU
			l.objects[gpu.Target] = append(l.objects[gpu.Target], objects...)
		}
	}
	err = errNoCode
	for _, object := range l.objects[gpu.Target] {
		entry, ok := k.entryIn(object)
		if !ok {
			continue
		}
		if l.lines[object] == nil {
			if l.lines[object], err = source.Open(object.Bytes()); err != nil {
				continue
			}
		}
		if !l.lines[object].HasLines() {
			err = errNoLines
			continue
		}
		for offset := range k.sites {
			k.frames[offset] = l.lines[object].Frames(entry + uint64(offset))
		}
		return nil
	}
	return err
}

// entryIn finds the kernel in an object whose code is what ran.
func (k *kernel) entryIn(object *codeobject.Object) (entry uint64, ok bool) {
	at := slices.IndexFunc(object.Kernels, func(other codeobject.Kernel) bool { return other.Name == k.symbol })
	if at < 0 {
		return 0, false
	}
	entry = object.Kernels[at].Entry()
	text, _ := object.Text() // without any, nothing matches
	for offset, site := range k.sites {
		if !slices.ContainsFunc(text, func(s codeobject.Section) bool {
			within := entry + uint64(offset) - s.Offset
			return within < uint64(max(len(s.Code)-3, 0)) && binary.LittleEndian.Uint32(s.Code[within:]) == site.Encoding
		}) {
			return 0, false
		}
	}
	return entry, true
}

func (k *kernel) offsets() []int64 { return slices.Sorted(maps.Keys(k.sites)) }
