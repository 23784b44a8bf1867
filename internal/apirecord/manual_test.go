package apirecord

import (
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

var manualFlag = flag.String("manual", "", "check the Go in the README and docs of this `checkout`, such as a release's")

// given declares what the manual's excerpts take for granted.
const given = `
var (
	ctx      context.Context
	t        *testing.T
	backend  hw.Backend
	sys      *hip.System
	gpu      %s
	stream   *hip.Stream
	streams  []*hip.Stream
	kernel   *hip.Kernel
	shape    hip.Shape
	args     []any
	code     []byte
	dst, src []*hip.Buffer[float32]
	values   []float32
	comm     *collectives.Comm
	picture  image.Image
	queue    hw.Queue
)

func must[T any](v T, _ error) T { return v }

func check(error) {}

var LoadSaxpy func(context.Context, *hip.Device) (interface {
	Saxpy(*hip.Stream, hip.Shape, int32, float32, *hip.Buffer[float32], *hip.Buffer[float32]) error
}, error)
`

func TestTheGoInTheManualCompiles(t *testing.T) {
	root := *manualFlag
	if root == "" {
		root = testenv.Root(t)
	}
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	reader, paths := importPublic(t, "context", "errors", "fmt", "image", "testing")
	var header strings.Builder
	header.WriteString("package manual\n")
	for _, path := range paths {
		if path != module+"hw/emu/check" { // the README has a function of that name
			fmt.Fprintf(&header, "import %q\n", path)
		}
	}

	blocks := 0
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			if strings.Contains(block[1], "\npackage ") { // a whole file, which the test of its tutorial builds
				continue
			}
			assert.Empty(t, typeErrors(t, reader, header.String()+sourceOf(block[1])), "%s:\n%s", page, block[1])
			blocks++
		}
	}
	assert.Positive(t, blocks)
}

func sourceOf(excerpt string) string {
	gpu := "*hip.Device"
	if strings.Contains(excerpt, "cwsr.") {
		gpu = "*hw.GPU"
	}
	excerpt = strings.ReplaceAll(excerpt, "\t...", "")
	if !strings.HasPrefix(excerpt, "func ") {
		excerpt = "func _() {\n" + excerpt + "}"
	}
	return fmt.Sprintf(given, gpu) + excerpt
}

// typeErrors leaves out unused names, of which an excerpt may have some.
func typeErrors(t *testing.T, reader types.Importer, source string) (found []error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "manual.go", source, 0)
	require.NoError(t, err)
	config := types.Config{Importer: reader, Error: func(err error) {
		var problem types.Error
		if !errors.As(err, &problem) || !strings.Contains(problem.Msg, "not used") {
			found = append(found, err)
		}
	}}
	_, _ = config.Check("manual", files, []*ast.File{file}, nil) // it has reported each error
	return found
}
