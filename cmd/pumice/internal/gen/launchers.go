package gen

import (
	"bytes"
	"cmp"
	"fmt"
	"go/format"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/pumice-gpu/pumice/internal/symbol"
)

var launchers = template.Must(template.New("").Parse(header + ` from {{.Source}}. DO NOT EDIT.

package {{.Package}}

import (
	"context"
	_ "embed"
	"errors"

	"github.com/pumice-gpu/pumice/hip"
	{{- if .UsesAddr}}
	"github.com/pumice-gpu/pumice/hw"
	{{- end}}
)

//go:embed {{printf "%q" .Bundle}}
var {{.Code}} []byte
{{.Declarations}}
// {{.Type}} is the code of {{.Source}}, loaded on one device.
type {{.Type}} struct {
	Module *hip.Module
	{{range .Kernels}}
	{{.Name}}Kernel *hip.Kernel
	{{- end}}
}

// {{.Load}} loads the kernels on a device.
func {{.Load}}(ctx context.Context, device *hip.Device) (*{{.Type}}, error) {
	module, err := device.Load(ctx, {{.Code}})
	if err != nil {
		return nil, err
	}
	kernels := &{{.Type}}{Module: module}
	{{- range .Kernels}}
	if kernels.{{.Name}}Kernel, err = module.Kernel({{printf "%q" .Symbol}}); err != nil {
		return nil, errors.Join(err, module.Close())
	}
	{{- end}}
	return kernels, nil
}

// Close unloads the kernels once all work that is queued now is done.
func (kernels *{{.Type}}) Close() error { return kernels.Module.Close() }
{{range .Kernels}}
// {{.Name}} launches {{.Signature}}.
func (kernels *{{$.Type}}) {{.Name}}(stream *hip.Stream, shape hip.Shape{{.Parameters}}) error {
	return stream.Launch(kernels.{{.Name}}Kernel, shape{{.Arguments}})
}

// {{.Name}}Op is that launch as a node for a graph.
func (kernels *{{$.Type}}) {{.Name}}Op(shape hip.Shape{{.Parameters}}) hip.Op {
	return hip.LaunchOp(kernels.{{.Name}}Kernel, shape{{.Arguments}})
}
{{end}}`))

type file struct {
	Source, Bundle, Package string
	Code, Type, Load        string
	Declarations            string
	Kernels                 []launcher
	UsesAddr                bool
}

type launcher struct {
	Name, Symbol, Signature string
	Parameters, Arguments   string // each with a comma before it
}

// Launchers gives the text of a Go file for the kernels of a source. The file embeds the bundle, which lies beside it.
func (p *Package) Launchers(sourceName, bundleName string, kernels []Kernel) ([]byte, error) {
	stem := cmp.Or(exported(strings.TrimSuffix(sourceName, filepath.Ext(sourceName))), "Source")
	f := file{
		Source: oneLine(sourceName), Bundle: bundleName, Package: p.Name,
		Code: p.taken.claim(unexported(stem) + "Bundle"), Type: p.taken.claim(stem + "Module"), Load: p.taken.claim("Load" + stem),
	}
	tr := translator{pkg: p, prefix: stem, spelled: map[placed]string{}}
	methods := scope{"Module": true, "Close": true}
	for i, name := range kernelNames(kernels) {
		l := tr.launcher(&kernels[i])
		l.Name = methods.claim(name, "Op", "Kernel")
		f.Kernels = append(f.Kernels, l)
		f.UsesAddr = f.UsesAddr || strings.Contains(l.Parameters, "hw.Addr")
	}
	f.Declarations = tr.declarations.String()
	f.UsesAddr = f.UsesAddr || strings.Contains(f.Declarations, "hw.Addr")

	var text bytes.Buffer
	if err := launchers.Execute(&text, f); err != nil {
		return nil, err
	}
	formatted, err := format.Source(text.Bytes())
	if err != nil {
		return nil, fmt.Errorf("its launchers are not valid Go: %w", err)
	}
	return formatted, nil
}

func (tr *translator) launcher(k *Kernel) launcher {
	l := launcher{Symbol: k.symbol, Signature: oneLine(symbol.Demangle(k.symbol))}
	names := scope{}
	for i, p := range k.parameters {
		name := names.claim(parameterName(p.Name, i))
		l.Parameters += ", " + name + " " + tr.argument(p.Type, &k.args[i])
		l.Arguments += ", " + name
	}
	return l
}
