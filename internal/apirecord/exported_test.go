package apirecord

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

const module = "github.com/pumice-gpu/pumice/"

// importPublic reads the compiled packages that users can import, and those named.
func importPublic(t *testing.T, others ...string) (reader types.Importer, paths []string) {
	root := testenv.Root(t)
	listing := testenv.Run(t, testenv.Tool(t, "go"), slices.Concat([]string{"list", "-C", root, "-export", "-f", "{{.ImportPath}} {{.Export}}"}, publicPackages(t, root), others)...)
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	reader = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return reader, slices.Sorted(maps.Keys(exports))
}

func TestAPIOfPackages(t *testing.T) {
	reader, paths := importPublic(t)
	var lines []string
	for _, path := range paths {
		pkg, err := reader.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			for _, line := range describe(pkg.Scope().Lookup(name)) {
				assert.NotContains(t, line, "internal/", "users cannot name this type")
				lines = append(lines, strings.TrimPrefix(path, module)+": "+line)
			}
		}
	}
	Compare(t, "go.txt", lines)
}

// publicPackages looks at each of their files, which makes go test run again when one changes.
func publicPackages(t *testing.T, root string) (folders []string) {
	private := regexp.MustCompile(`^(internal|testdata|ci|cmd|examples|[._].+)$`)
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && private.MatchString(entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			folders = append(folders, "./"+filepath.ToSlash(filepath.Dir(name)))
			_, err = os.Stat(filepath.Join(root, name))
		}
		return err
	}))
	slices.Sort(folders)
	return slices.Compact(folders)
}

// describe gives a line for an exported object, and one for each of its members.
func describe(object types.Object) (lines []string) {
	if !object.Exported() {
		return nil
	}
	spell := func(t types.Type) string {
		if signature, ok := t.(*types.Signature); ok {
			t = withoutNames(signature)
		}
		return types.TypeString(t, func(pkg *types.Package) string {
			if pkg == object.Pkg() {
				return ""
			}
			return strings.TrimPrefix(pkg.Path(), module)
		})
	}
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{"var " + name + " " + spell(object.Type())}
	case *types.Func:
		var parameters []string
		for p := range object.Signature().TypeParams().TypeParams() {
			parameters = append(parameters, spell(p)+" "+spell(p.Constraint()))
		}
		if parameters != nil {
			name += "[" + strings.Join(parameters, ", ") + "]"
		}
		return []string{"func " + name + strings.TrimPrefix(spell(object.Type()), "func")}
	}

	t := types.Unalias(object.Type())
	if t != object.Type() && !strings.Contains(spell(t), "internal/") {
		return []string{"type " + name + " = " + spell(t)}
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		lines = []string{"type " + name + " struct"}
		for field := range under.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s%s", name, field.Name(), map[bool]string{true: "embedded "}[field.Embedded()], spell(field.Type())))
			}
		}
	case *types.Interface: // one more method breaks those who implement it
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name())
		}
		if slices.ContainsFunc(methods, func(name string) bool { return !token.IsExported(name) }) {
			methods = []string{"sealed"}
		}
		if !under.IsMethodSet() {
			methods = []string{strings.TrimPrefix(spell(under), "interface")}
		}
		lines = []string{"type " + name + " interface " + strings.Join(methods, ", ")}
	default:
		lines = []string{"type " + name + " " + spell(under)}
	}
	byValue := types.NewMethodSet(t)
	for _, method := range slices.Concat(slices.Collect(byValue.Methods()), slices.Collect(types.NewMethodSet(types.NewPointer(t)).Methods())) {
		if m := method.Obj(); m.Exported() {
			star := map[bool]string{true: "*"}[byValue.Lookup(m.Pkg(), m.Name()) == nil]
			lines = append(lines, fmt.Sprintf("method (%s%s) %s%s", star, name, m.Name(), strings.TrimPrefix(spell(m.Type()), "func")))
		}
	}
	return lines
}

// withoutNames leaves out what callers cannot depend on.
func withoutNames(s *types.Signature) *types.Signature {
	bare := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(variables...)
	}
	return types.NewSignatureType(nil, nil, nil, bare(s.Params()), bare(s.Results()), s.Variadic())
}
