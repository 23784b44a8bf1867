package compile

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/internal/chip"
)

func isGeneric(target string) bool { return strings.Contains(strings.ToLower(target), "-generic") }

// AllTargets lists targets that cover every GPU which both pumice and the compiler of some options know.
// They are generic ones, such as gfx11-generic, where the compiler has those.
func AllTargets(ctx context.Context, options Options) (targets []string, err error) {
	rocm := findROCm(options.ROCm)
	clang, err := findClang(options.Clang, rocm.root)
	if err != nil {
		return nil, err
	}
	listed, err := exec.CommandContext(ctx, clang, "--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("asking %s for its AMD GPUs: %w", clang, err)
	}
	known := strings.Fields(string(listed))
	isKnown := func(target string) bool {
		return slices.Contains(known, target) && (rocm.bitcode == "" || exists(rocm.bitcode, "oclc_isa_version_"+strings.TrimPrefix(target, "gfx")+".bc"))
	}
	hasGenerics := isKnown("gfx9-4-generic") // before that one came, they were an experiment
	for _, c := range chip.All() {
		target := c.Target.String()
		if hasGenerics {
			target = c.Generic
		}
		if isKnown(target) && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("%w (%s knows no AMD GPU)", ErrNoCompiler, clang)
	}
	return targets, nil
}
