//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/ci/rocm/stack"
)

// A suite is one library's own tests.
type suite struct {
	name     string
	stack    stack.Stack
	packages []string // its own, which are removed with it
	shared   []string // the packages that it needs and others may too
	// prepare makes the folder named by prepared, if the packages are not enough. It is quick when that is up to date.
	prepare  func(context.Context, stack.Stack) error
	prepared string

	targets   []string // the default GPUs: a CDNA and an RDNA one that it has code for
	gpus      int      // how many it needs, if more than one
	cases     int      // the default size of a sample
	env       []string
	sampleEnv []string // cuts each case of a sample short
	harness   harness

	// provokes matches the cases that make the GPU fault on purpose. In any other, a message from pumice is a failure.
	provokes *regexp.Regexp
}

func (s *suite) allPackages() []string { return slices.Concat(s.packages, s.shared) }

// ready checks that the packages are installed, and finishes the installation.
func (s *suite) ready(ctx context.Context) error {
	if err := s.stack.Check(ctx, s.allPackages()...); err != nil {
		return fmt.Errorf("%w; as root, run: go run ./ci/rocm install %s", err, s.name)
	}
	if s.prepare == nil {
		return nil
	}
	if err := s.prepare(ctx, s.stack); err != nil {
		return fmt.Errorf("preparing %s: %w", s.name, err)
	}
	return nil
}

// A harness knows how one kind of test program is asked for cases, and how it reports on them.
type harness interface {
	// list returns the cases that pick chooses from all that there are.
	list(ctx context.Context, m *machine, pick picker) ([]testCase, error)
	// command returns the arguments that run some cases of one program: the first n of those given, and at least one.
	command(m *machine, cases []testCase) (args []string, n int)
	// parse says what a line of the program's output means.
	parse(line string) event
}

// A testCase is the smallest thing that a program can be asked to run.
type testCase struct {
	program string
	name    string // as the program knows it
	param   string // its parameters, if the name does not spell them out
	group   string // a sample draws evenly from the groups; a case with none is too large for samples
	offset  int    // where a data file has it
}

// id names a case among those of its suite.
func (c testCase) id() string { return path.Base(c.program) + ":" + c.name }

// An event is what a line of output says about a case.
type event struct {
	kind eventKind
	name string // empty for the case that is running, or the only one that was asked for
}

type eventKind int

const (
	nothing eventKind = iota
	started
	declined // the running case says that it does nothing, though it will be reported as passed
	passed
	skipped
	failed
)

// A machine runs a suite's programs on one kind of emulated GPU.
type machine struct {
	target   string
	sampling bool                     // only small cases are wanted
	work     string                   // a folder that the programs see too
	path     func(path string) string // where the host finds a file of the programs'
	start    func(ctx context.Context, args ...string) *exec.Cmd
}

// glob is [filepath.Glob] among the programs' files.
func (m *machine) glob(pattern string) ([]string, error) {
	files, err := filepath.Glob(m.path(pattern))
	for i, file := range files {
		files[i] = path.Join("/", strings.TrimPrefix(file, m.path("/")))
	}
	return files, err
}

// output runs a program that must succeed.
func (m *machine) output(ctx context.Context, args ...string) (string, error) {
	text, err := m.start(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, tail(string(text)), tail(string(exit.Stderr)))
	}
	return string(text), err
}

// matches takes a nil pattern to match nothing.
func matches(pattern *regexp.Regexp, text string) bool {
	return pattern != nil && pattern.MatchString(text)
}

func tail(text string) string { return text[max(0, len(text)-1000):] }

// maxArgument is a safe length for one argument; Linux's limit is 128 KiB.
const maxArgument = 120_000

// fitting returns the names of as many of the first cases as fit in one argument.
func fitting(cases []testCase) []string {
	var names []string
	size := 0
	for _, c := range cases {
		size += len(c.name) + 1
		if size > maxArgument && len(names) > 0 {
			break
		}
		names = append(names, c.name)
	}
	return names
}
