// Package compile turns HIP or OpenCL C source into code that package hip can load, with an installed clang
// (version 17 or later, with lld). ROCm is used if it is there. Without it, built-in headers supply the
// device functions, and AMD's device library is linked if the code calls it. Results are cached on disk.
package compile

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/cachedir"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/text"
)

//go:embed include
var headers embed.FS

// ErrNoCompiler means that no clang was found.
var ErrNoCompiler = errors.New("no clang was found; install clang and lld, or name one in PUMICE_CLANG")

// ErrNoLibrary means that the code calls AMD's device library, and none was found that this clang can link.
var ErrNoLibrary = errors.New("install rocm-device-libs with apt, dnf or conda, or name its folder in HIP_DEVICE_LIB_PATH")

// A Language is what a source is written in.
type Language uint8

// The languages.
const (
	HIP Language = iota + 1
	OpenCL
)

// LanguageOf tells the language from a file's name. It is zero if the name is not that of a source.
func LanguageOf(name string) Language {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".hip", ".cu", ".cpp", ".cc", ".cxx":
		return HIP
	case ".cl":
		return OpenCL
	}
	return 0
}

// MaxSourceBytes bounds a source's text, apart from what it includes.
const MaxSourceBytes = 128 << 20

// A Source is the text of a translation unit.
type Source struct {
	// Name is what diagnostics and assertions call it. It gives the language, and the folder in which
	// #include "..." looks. No file of that name need exist.
	Name string
	Text []byte
}

// Options say how to compile. Only Targets is needed.
type Options struct {
	// Targets are ids such as gfx942 or gfx90a:xnack-; a device gives its own. OpenCL takes just one.
	Targets []string
	// Flags go to clang after -O3, such as -DN=4, -I or -g.
	Flags []string
	// Clang is the compiler. By default it is $PUMICE_CLANG, ROCm's own, or the newest on PATH.
	Clang string
	// ROCm is an installation whose headers and device library are used. By default it is $ROCM_PATH or
	// /opt/rocm, if that exists. [None] picks the built-in headers.
	ROCm string
	// Library is the folder of the device library that goes with the built-in headers. By default it is
	// $HIP_DEVICE_LIB_PATH, or wherever a package manager has put one.
	Library string
	// Cache is the folder of earlier results. By default it is $PUMICE_CACHE, or pumice in the user's
	// cache folder. [None] turns it off.
	Cache string
}

// None is the value of an option that is not to be looked for.
const None = cachedir.None

// A Result is compiled code.
type Result struct {
	Code        []byte // a code object, or for HIP a bundle
	Diagnostics string // the compiler's warnings
	Cached      bool
}

// An Error is a compiler's refusal.
type Error struct {
	Name        string
	Diagnostics string
}

func (e *Error) Error() string {
	return fmt.Sprintf("compiling %s failed:\n%s", e.Name, strings.TrimSpace(e.Diagnostics))
}

// Compile compiles a source. If the compiler refuses it, the error is an [*Error].
func Compile(ctx context.Context, source Source, options Options) (Result, error) {
	if len(source.Text) > MaxSourceBytes {
		return Result{}, fmt.Errorf("%w: %s has %d bytes, and the limit for a source is %d MiB", hw.ErrInvalid, source.Name, len(source.Text), MaxSourceBytes>>20)
	}
	job, err := newJob(source, options)
	if err != nil {
		return Result{}, err
	}
	cache := openCache(options, job)
	if result, ok := cache.get(); ok {
		return result, nil
	}
	result, includes, err := job.run(ctx)
	if missing := missingFunction(err); missing != "" && job.isBuiltIn {
		result, includes, err = job.runWithLibrary(ctx, options.Library, missing)
	}
	if err == nil {
		cache.put(result, includes)
	}
	return result, err
}

// A job is one run of clang. Its arguments name scratch files by workMark, so that they can key the cache.
type job struct {
	clang string
	args  []string
	name  string
	input []byte

	isBuiltIn bool // it is HIP, with our headers
}

const workMark = "\x00work"

// definesQualifiers matches a source that brings its own few definitions, which ours would clash with.
var definesQualifiers = regexp.MustCompile(`(?m)^\s*#\s*define\s+__global__\b`)

func newJob(source Source, options Options) (*job, error) {
	language := LanguageOf(source.Name)
	switch {
	case language == 0:
		return nil, fmt.Errorf("%q is not named as a source is: .hip, .cu, .cpp or .cl", source.Name)
	case len(options.Targets) == 0, language == OpenCL && len(options.Targets) > 1:
		return nil, fmt.Errorf("compiling %s needs a target, and for OpenCL just one", source.Name)
	}
	rocm := findROCm(options.ROCm)
	clang, err := findClang(options.Clang, rocm.root)
	if err != nil {
		return nil, err
	}
	folder, err := filepath.Abs(filepath.Dir(source.Name))
	if err != nil {
		return nil, err
	}
	decoded := text.Decode(source.Text)
	include := filepath.Join(workMark, "include")
	args := []string{"-O3", "-fno-ident", "-fno-color-diagnostics", "-iquote", folder}
	library := "-nogpulib"
	if rocm.bitcode != "" {
		library = "--rocm-device-lib-path=" + rocm.bitcode
	}

	targetFlag, isBuiltIn := "--offload-arch=", false
	if language == OpenCL {
		targetFlag = "-mcpu="
		args = append(args, "-x", "cl", "-cl-std=CL2.0", "-cl-uniform-work-group-size", "-target", "amdgcn-amd-amdhsa", library)
		if rocm.bitcode == "" {
			args = append(args, "-include", filepath.Join(include, "opencl.h"))
		}
		if rocm.bitcode == "" && (bytes.Contains(decoded, []byte("image")) || bytes.Contains(decoded, []byte("#include"))) {
			args = append(args, "-include", filepath.Join(include, "opencl_image.h"))
		}
		if bytes.Contains(decoded, []byte("printf")) {
			args = append(args, "-include", filepath.Join(include, "printf_alloc.h"))
		}
	} else {
		args = append(args, "-x", "hip", "-std=c++20", "--offload-device-only", "-fuse-cuid=none", library)
		if rocm.headers && rocm.bitcode != "" {
			// clang itself looks there last, after any older headers of the distribution.
			args = append(args, "--rocm-path="+rocm.root, "-isystem", filepath.Join(rocm.root, "include"))
		} else {
			isBuiltIn = true
			args = append(args, "-nogpuinc", "-mprintf-kind=buffered", "-I", include)
		}
		if !definesQualifiers.Match(decoded) {
			args = append(args, "-include", "hip/hip_runtime.h")
		}
	}
	for _, target := range options.Targets {
		id, err := codeobject.ParseTargetID(target)
		if err != nil {
			return nil, err
		}
		args = append(args, targetFlag+id.String())
	}
	if slices.ContainsFunc(options.Targets, isGeneric) {
		args = append(args, "-mcode-object-version=6") // which is not every clang's default
	}
	name := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(source.Name)
	return &job{clang, append(args, options.Flags...), source.Name, fmt.Appendf(nil, "#line 1 \"%s\"\n%s", name, decoded), isBuiltIn}, nil
}

// run compiles in a scratch folder, and lists the other files that the compiler read.
func (j *job) run(ctx context.Context) (result Result, includes []string, err error) {
	work, err := os.MkdirTemp("", "pumice-compile-")
	if err != nil {
		return Result{}, nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	input, output, listing := filepath.Join(work, "source"), filepath.Join(work, "code"), filepath.Join(work, "read")
	if err := errors.Join(os.CopyFS(work, headers), os.WriteFile(input, j.input, 0o600)); err != nil {
		return Result{}, nil, err
	}
	var args []string
	for _, arg := range j.args {
		args = append(args, strings.Replace(arg, workMark, work, 1))
	}
	args = append(args, "-ffile-prefix-map="+work+"=pumice", "-Xclang", "-header-include-file", "-Xclang", listing, "-Xclang", "-sys-header-deps", input, "-o", output)
	cmd := exec.CommandContext(ctx, j.clang, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+work)
	diagnostics, err := cmd.CombinedOutput()
	result.Diagnostics = strings.NewReplacer(input, j.name, work+string(filepath.Separator), "").Replace(string(diagnostics))
	includes, listErr := readIncludes(listing, work)
	switch {
	case ctx.Err() != nil:
		return Result{}, nil, context.Cause(ctx)
	case errors.As(err, new(*exec.ExitError)):
		return Result{}, nil, &Error{j.name, cmp.Or(j.explainMixedHeaders(includes), result.Diagnostics, err.Error())}
	case err != nil:
		return Result{}, nil, fmt.Errorf("running %s: %w", j.clang, err)
	}
	if result.Code, err = os.ReadFile(output); err != nil {
		return Result{}, nil, fmt.Errorf("%s left no code: %w", j.clang, err)
	}
	return result, includes, listErr
}

// readIncludes leaves out the built-in headers, which lie in the scratch folder.
func readIncludes(listing, work string) (includes []string, err error) {
	read, err := os.ReadFile(listing)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(read)) {
		path := strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(strings.TrimRight(line, "\r\n"))
		if !strings.HasPrefix(path, work) {
			includes = append(includes, path)
		}
	}
	return includes, nil
}

// explainMixedHeaders stands in for the flood of errors from a distribution's HIP headers, which do not go with the built-in ones.
func (j *job) explainMixedHeaders(includes []string) string {
	isDetail := func(path string) bool { return strings.Contains(filepath.ToSlash(path), "/hip/amd_detail/") }
	first := slices.IndexFunc(includes, func(path string) bool { return strings.Contains(filepath.ToSlash(path), "/include/hip/") })
	if !j.isBuiltIn || first < 0 || !slices.ContainsFunc(includes, isDetail) {
		return ""
	}
	return fmt.Sprintf("hip/%s is not one of the built-in headers; install ROCm, and name it in ROCM_PATH", filepath.Base(includes[first]))
}
