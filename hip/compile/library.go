package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var undefinedMaths = regexp.MustCompile(`undefined (?:\w+ )?symbol: (__ocml_\w+)`)

// missingFunction names the function of the device library for lack of which a link has failed, if any.
func missingFunction(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		if match := undefinedMaths.FindStringSubmatch(refusal.Diagnostics); match != nil {
			return match[1]
		}
	}
	return ""
}

// libraryFiles are the maths library and its settings. It asks of the version only whether that is gfx8 or later,
// so one file serves every target, even those that are newer than the library.
var libraryFiles = []string{
	"ocml.bc", "oclc_isa_version_906.bc", "oclc_finite_only_off.bc", "oclc_unsafe_math_off.bc", "oclc_daz_opt_off.bc", "oclc_correctly_rounded_sqrt_on.bc",
}

// findLibraries lists the folders that have one, the likeliest to suit a clang first.
func findLibraries(ctx context.Context, chosen, clang string) []string {
	var folders []string
	switch chosen := cmp.Or(chosen, os.Getenv("HIP_DEVICE_LIB_PATH")); chosen {
	case None:
	case "":
		resources, _ := exec.CommandContext(ctx, clang, "-print-resource-dir").Output()
		roots := []string{strings.TrimSpace(string(resources))}
		if conda := os.Getenv("CONDA_PREFIX"); conda != "" {
			roots = append(roots, filepath.Join(conda, "lib"))
		}
		for _, pattern := range []string{"/usr/lib/llvm-*/lib/clang/*", "/usr/lib*/rocm/llvm/lib/clang/*", "/usr/lib/clang/*", "/usr/lib/*-linux-gnu", "/usr/lib*"} {
			matches, _ := filepath.Glob(pattern)
			slices.Reverse(matches)
			roots = append(roots, matches...)
		}
		for _, root := range roots {
			folders = append(folders, filepath.Join(root, "amdgcn", "bitcode"))
		}
	default:
		folders = []string{chosen}
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !exists(folder, libraryFiles[0]) })
}

// runWithLibrary tries each library in turn, since a clang cannot read the bitcode of a newer one.
func (j *job) runWithLibrary(ctx context.Context, chosen, missing string) (Result, []string, error) {
	problem := "none was found"
	for _, folder := range findLibraries(ctx, chosen, j.clang) {
		linked, files := *j, []string(nil)
		for _, name := range libraryFiles {
			if exists(folder, name) { // newer ones have fewer settings
				files = append(files, filepath.Join(folder, name))
				linked.args = append(slices.Clip(linked.args), "-Xclang", "-mlink-builtin-bitcode", "-Xclang", filepath.Join(folder, name))
			}
		}
		result, includes, err := linked.run(ctx)
		refusal, isRefusal := errors.AsType[*Error](err)
		if !isRefusal || !strings.Contains(refusal.Diagnostics, folder) && missingFunction(err) == "" {
			return result, append(includes, files...), err
		}
		problem = fmt.Sprintf("the one in %s does not suit %s", folder, filepath.Base(j.clang))
		if lacked := missingFunction(err); lacked != "" {
			missing, problem = lacked, fmt.Sprintf("the one in %s lacks it", folder)
		}
	}
	return Result{}, nil, fmt.Errorf("%s calls %s of AMD's device library, and %s; %w", j.name, missing, problem, ErrNoLibrary)
}
