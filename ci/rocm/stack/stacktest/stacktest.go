//go:build linux

// Package stacktest lets a test depend on a root of package stack.
package stacktest

import (
	"errors"
	"os"
	"testing"

	"github.com/pumice-gpu/pumice/ci/rocm/stack"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// Need ends a test unless it can enter the root and finds these packages there. As with the tools of [testenv], the
// test is skipped on a user's machine and fails under CI.
func Need(tb testing.TB, s stack.Stack, packages ...string) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short leaves out tests that need tools")
	}
	switch err := s.Check(tb.Context(), packages...); {
	case errors.Is(err, stack.ErrMissing), errors.Is(err, os.ErrPermission):
		testenv.Missing(tb, "%v; ci/setup installs it", err)
	case err != nil:
		tb.Fatal(err)
	}
}
