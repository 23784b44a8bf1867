// Package gen writes the Go source of typed launchers for compiled kernels.
package gen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/source"
	"github.com/pumice-gpu/pumice/internal/symbol"
)

// A Kernel is an entry point with the types of its parameters.
type Kernel struct {
	symbol     string
	parameters []source.Parameter
	args       []codeobject.Arg // those that are not hidden, and so one for each parameter
}

func kernelsIn(object *codeobject.Object) (kernels []Kernel) {
	for _, k := range object.Kernels {
		if k.Kind != "init" && k.Kind != "fini" {
			args := slices.DeleteFunc(slices.Clone(k.Args), func(a codeobject.Arg) bool { return a.Hidden() })
			kernels = append(kernels, Kernel{symbol: k.Name, args: args})
		}
	}
	slices.SortFunc(kernels, func(a, b Kernel) int { return cmp.Compare(a.symbol, b.symbol) })
	return kernels
}

// Kernels reads the kernels of an object that has full debug information. The shipped objects must all have the same ones.
func Kernels(described *codeobject.Object, shipped []*codeobject.Object) ([]Kernel, error) {
	kernels := kernelsIn(described)
	for _, object := range shipped {
		if !slices.EqualFunc(kernels, kernelsIn(object), takeTheSame) {
			return nil, fmt.Errorf("its kernels or their arguments differ between %v and %v, so no launcher suits both", described.Target, object.Target)
		}
	}
	table, err := source.Open(described.Bytes())
	if err != nil {
		return nil, err
	}
	entries := map[string]uint64{}
	for _, k := range described.Kernels {
		entries[k.Name] = k.Entry()
	}
	for i := range kernels {
		k := &kernels[i]
		k.parameters = table.Parameters(entries[k.symbol])
		if len(k.parameters) != len(k.args) {
			return nil, fmt.Errorf("the compiler describes %d of the %d parameters of %s", len(k.parameters), len(k.args), symbol.Demangle(k.symbol))
		}
	}
	return kernels, nil
}

func takeTheSame(a, b Kernel) bool {
	return a.symbol == b.symbol && slices.EqualFunc(a.args, b.args, func(a, b codeobject.Arg) bool { return a.Offset == b.Offset && a.Size == b.Size })
}
