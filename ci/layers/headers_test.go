package layers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

// hiddenEffects lists the headers of if and switch statements that do more than declare variables or set err.
func hiddenEffects(t *testing.T, path string, source any) (places []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		var header ast.Stmt
		switch s := node.(type) {
		case *ast.IfStmt:
			header = s.Init
		case *ast.SwitchStmt:
			header = s.Init
		}
		if header != nil && !isPlain(header) {
			places = append(places, files.Position(header.Pos()).String())
		}
	}
	return places
}

func isPlain(header ast.Stmt) bool {
	assignment, ok := header.(*ast.AssignStmt)
	if !ok {
		return false
	}
	last, _ := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return assignment.Tok == token.DEFINE || last != nil && last.Name == "err"
}

func TestTheEmulatorHidesNoEffectInAHeader(t *testing.T) {
	const sample = "package p\nfunc f() {\nif x := g(); x {}\nif err = g(); x {}\nif x++; x {}\nswitch x = 1; {}\n}"
	require.Equal(t, []string{"p.go:5:4", "p.go:6:8"}, hiddenEffects(t, "p.go", sample))

	require.NoError(t, filepath.WalkDir(filepath.Join(testenv.Root(t), "hw", "emu"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			assert.Empty(t, hiddenEffects(t, path, nil), "give the statement a line of its own")
		}
		return err
	}))
}
