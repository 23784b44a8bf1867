package hip

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/internal/source"
	"github.com/pumice-gpu/pumice/runtime"
)

// A parameter is an argument of a kernel, with what the code says of its type.
type parameter struct {
	runtime.Arg
	declared *source.Type // may be nil
	// accepted is the Go types that have been found to match, so that a launch compares each only once.
	accepted atomic.Pointer[[]reflect.Type]
}

// checkType returns what is wrong with a value of a Go type, if anything.
func (p *parameter) checkType(t reflect.Type) (problem string) {
	var accepted []reflect.Type
	if known := p.accepted.Load(); known != nil {
		accepted = *known
	}
	if p.declared == nil || slices.Contains(accepted, t) {
		return ""
	}
	if problem = typeMismatch(p.declared, t); problem == "" {
		p.accepted.Store(new(append(slices.Clip(accepted), t)))
	}
	return problem
}

// signatures are the parameters of a module's kernels. They are read when a kernel is first launched.
type signatures struct {
	mutex  sync.Mutex
	tables map[*byte]*source.Table // by the first byte of a code object
	known  map[*runtime.Kernel][]parameter
}

func (s *signatures) of(k *runtime.Kernel) []parameter {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if parameters, known := s.known[k]; known {
		return parameters
	}
	if s.known == nil {
		s.tables, s.known = map[*byte]*source.Table{}, map[*runtime.Kernel][]parameter{}
	}
	args := k.Args()
	file, entry := k.Code()
	declared := s.table(file).Parameters(entry)
	if !describes(declared, args) {
		declared = source.MangledParameters(k.Name())
	}
	isDeclared := describes(declared, args)
	parameters := make([]parameter, len(args))
	for i, arg := range args {
		p := &parameters[i]
		p.Arg = arg
		switch {
		case arg.Kind == runtime.LDSArg || arg.Kind == runtime.OpaqueArg:
		case isDeclared:
			p.declared, p.Name, p.Type = declared[i].Type, cmp.Or(declared[i].Name, arg.Name), cmp.Or(arg.Type, declared[i].Type.String())
		case arg.Type != "":
			p.declared = source.OpenCLType(arg.Type)
		}
	}
	s.known[k] = parameters
	return parameters
}

// table is nil for code without debug information.
func (s *signatures) table(file []byte) *source.Table {
	if len(file) == 0 {
		return nil
	}
	table, known := s.tables[&file[0]]
	if !known && bytes.Contains(file, []byte(".debug_info")) {
		table, _ = source.Open(file) // if it is damaged, it says nothing
	}
	s.tables[&file[0]] = table
	return table
}

// describes reports whether declared parameters are those of the metadata. Triton's are not: it adds some, and drops constants.
func describes(declared []source.Parameter, args []runtime.Arg) bool {
	return slices.EqualFunc(declared, args, func(p source.Parameter, arg runtime.Arg) bool {
		return p.Type.Size == 0 || p.Type.Size == uint64(arg.Size) || arg.Kind == runtime.LDSArg
	})
}
