//go:build linux

package kfd_test

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

var (
	cStructName = regexp.MustCompile(`^\w+ is struct (\w+)\.`)
	cExpression = regexp.MustCompile(`[A-Z]_[A-Z]`)
	wordBreak   = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
)

// assertions is a C file that compiles only if Go agrees with the headers.
type assertions struct {
	source    strings.Builder
	unchecked []string
}

func (a *assertions) equal(expression string, value any, goName string) {
	fmt.Fprintf(&a.source, "_Static_assert((%s) == %dull, %q);\n", expression, value, goName)
}

func (a *assertions) field(cStruct, cField string, offset, size int64, goName string) {
	a.equal(fmt.Sprintf("offsetof(struct %s, %s)", cStruct, cField), offset, goName)
	a.equal(fmt.Sprintf("sizeof(((struct %s *)0)->%s)", cStruct, cField), size, goName)
}

func (a *assertions) constant(c *types.Const, comment string) {
	switch {
	case c.Val().Kind() == constant.String:
	case cExpression.MatchString(comment):
		value, _ := constant.Uint64Val(c.Val())
		cast := "(unsigned)"
		if value > math.MaxUint32 {
			cast = "(unsigned long long)"
		}
		a.equal(cast+"("+comment+")", value, c.Name())
	default:
		a.unchecked = append(a.unchecked, c.Name()+": "+comment)
	}
}

func (a *assertions) structure(t *testing.T, name, doc string, s *types.Struct) {
	match := cStructName.FindStringSubmatch(doc)
	require.NotNil(t, match, "the comment of %s names no C struct", name)

	sizes := types.SizesFor("gc", "amd64")
	var fields []*types.Var
	var packed int64
	for field := range s.Fields() {
		fields = append(fields, field)
		packed += sizes.Sizeof(field.Type())
	}
	assert.Equal(t, sizes.Sizeof(s), packed, "%s must spell out its padding", name)
	a.equal("sizeof(struct "+match[1]+")", sizes.Sizeof(s), name)

	for i, offset := range sizes.Offsetsof(fields) {
		field := fields[i]
		if field.Name() == "_" {
			continue
		}
		cName, tagged := reflect.StructTag(s.Tag(i)).Lookup("c")
		if !tagged {
			cName = strings.ToLower(wordBreak.ReplaceAllString(field.Name(), "${1}${3}_${2}${4}"))
		}
		a.field(match[1], cName, offset, sizes.Sizeof(field.Type()), name+"."+field.Name())
	}
}

// addPackage asserts every constant and struct in the package's source, so that none can be forgotten.
func (a *assertions) addPackage(t *testing.T) {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	config := types.Config{Importer: importer.ForCompiler(positions, "source", nil)}
	pkg, err := config.Check("kfd", positions, files, nil)
	require.NoError(t, err)

	for _, file := range files {
		for _, decl := range file.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range group.Specs {
				switch spec := spec.(type) {
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						if c, ok := pkg.Scope().Lookup(name.Name).(*types.Const); ok {
							a.constant(c, strings.TrimSpace(spec.Comment.Text()))
						}
					}
				case *ast.TypeSpec:
					if s, ok := pkg.Scope().Lookup(spec.Name.Name).Type().Underlying().(*types.Struct); ok {
						a.structure(t, spec.Name.Name, group.Doc.Text(), s)
					}
				}
			}
		}
	}
}

// addNeighbours asserts the parts of the ABI that live in public packages, and the union's members.
func (a *assertions) addNeighbours() {
	const header = "kfd_context_save_area_header"
	a.equal("sizeof(struct "+header+")", cwsr.HeaderSize, "cwsr.HeaderSize")
	for i, cName := range []string{
		"wave_state.control_stack_offset", "wave_state.control_stack_size",
		"wave_state.wave_state_offset", "wave_state.wave_state_size",
		"debug_offset", "debug_size", "err_payload_addr", "err_event_id",
	} {
		field := reflect.TypeFor[cwsr.Header]().Field(i)
		a.field(header, cName, int64(field.Offset), int64(field.Type.Size()), "cwsr.Header."+field.Name)
	}
	a.equal("HSA_IOLINK_TYPE_PCIEXPRESS", hw.PCIe, "hw.PCIe")
	a.equal("HSA_IOLINK_TYPE_XGMI", hw.XGMI, "hw.XGMI")
	a.equal("KFD_MAX_QUEUE_PRIORITY", hw.MaxPriority, "hw.MaxPriority")
	a.field("kfd_event_data", "signal_event_data.last_event_age", 0, 8, "EventData.Age")
	a.field("kfd_event_data", "hw_exception_data", 0, 16, "EventData.HardwareException")
}

func TestAgainstKernelHeaders(t *testing.T) {
	compiler := testenv.Tool(t, "gcc")
	// The host's headers are too old. Those that come with the newest ROCm are Linux 7's.
	testenv.File(t, stack.ROCm72.Path("/usr/include/linux/kfd_ioctl.h"))

	var a assertions
	a.source.WriteString("#include <stddef.h>\n")
	for _, header := range []string{"drm/drm.h", "drm/amdgpu_drm.h", "linux/kfd_ioctl.h", "linux/kfd_sysfs.h"} {
		fmt.Fprintf(&a.source, "#include <%s>\n", header)
	}
	a.addPackage(t)
	a.addNeighbours()

	source := filepath.Join(t.TempDir(), "abi.c")
	require.NoError(t, os.WriteFile(source, []byte(a.source.String()), 0o600))
	testenv.Run(t, compiler, "-fsyntax-only", "--sysroot", stack.ROCm72.Path("/"), source)
	t.Logf("%d assertions hold", strings.Count(a.source.String(), "_Static_assert"))

	assert.ElementsMatch(t, []string{
		"MinorSVM: in the header's history",
		"MinorSDMAByEngine: in the header's history",
		"MinorMetadataRing: in the header's history",
		"MinorProfiler: in the header's history",
		"MinorCreateProcess: in the header's history",
		"MinorAvailableMemory: in the header's history",
		"MinorExportDMABuf: in the header's history",
		"MinorRuntimeEnable: in the header's history",
		"MinorEventAges: in the header's history",
		"DoorbellPageSize: private to the driver",
		"EOPBufferSize: private to the driver",
		"WaitForever: private to the driver",
		"DRMMajor: private to the driver",
		"FirstRenderMinor: private to the driver",
	}, a.unchecked, "constants that the headers cannot check")
}
