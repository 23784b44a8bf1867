//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pumice-gpu/pumice/ci/rocm/stack"
)

const (
	rocrTests    = libexec + "libhsa-runtime64-tests"
	ckTests      = "/usr/local/libexec/composable-kernel"
	convolutions = ckTests + "/convolutions"
)

//go:embed programs/convolutions.cpp
var convolutionsSource []byte

// unpackROCrTests stands in for apt, which cannot install ROCr's tests: they depend on a version of AMD SMI that
// Debian has replaced.
func unpackROCrTests(ctx context.Context, s stack.Stack) error {
	link := s.Path(rocrTests + "/libamd_smi.so.26")
	if _, err := os.Lstat(link); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.Unpack(ctx, "libhsa-runtime64-tests"); err != nil {
		return err
	}
	return os.Symlink("/usr/lib/x86_64-linux-gnu/libamd_smi.so.27", link)
}

// buildConvolutions links our program with Composable Kernel's kernels, unless this source is what was built last.
func buildConvolutions(ctx context.Context, s stack.Stack) error {
	source := s.Path(convolutions + ".cpp")
	if built, err := os.ReadFile(source); err == nil && bytes.Equal(built, convolutionsSource) {
		return nil
	}
	if err := os.MkdirAll(s.Path(ckTests), 0o755); err != nil {
		return err
	}
	const script = `hipcc -std=c++20 -O1 --offload-arch=gfx90a --offload-host-only -x hip -c - -o "$1.o" &&
		hipcc --offload-arch=gfx90a "$1.o" -ldevice_conv_operations -lgtest -o "$1" && rm "$1.o"`
	build := s.Command(ctx, "sh", "-c", script, "build", convolutions)
	build.Stdin = bytes.NewReader(convolutionsSource)
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, text)
	}
	return os.WriteFile(source, convolutionsSource, 0o644)
}
