//go:build linux

// Command rocm judges pumice by the test suites of AMD's libraries, as Debian packages them. docs/libraries.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/pflag"
)

const usage = `Usage: go run ./ci/rocm VERB ...

  list                                          the suites, and whether each is installed
  install SUITE... [--with PACKAGE,...]         makes the roots that they need, and installs them there
  remove SUITE...                               frees the disk of them
  run SUITE... [FLAGS] [-- FLAGS OF pumice run] runs them under pumice, and prints a table of counts

A SUITE is a name from the list, or "all". Every verb needs root. The flags of run are:

`

// A usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func execute(ctx context.Context, args []string, out, diagnostics io.Writer) int {
	err := dispatch(ctx, args, out)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, pflag.ErrHelp):
		fmt.Fprint(out, usage, new(runOptions).flags().FlagUsages())
		return 0
	case errors.As(err, new(usageError)):
		fmt.Fprintf(diagnostics, "rocm: %v; see --help\n", err)
		return 2
	}
	fmt.Fprintln(diagnostics, "rocm:", err)
	return 1
}

func dispatch(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return usageError{errors.New("a verb is needed")}
	}
	switch verb, rest := args[0], args[1:]; verb {
	case "list":
		return listSuites(ctx, out)
	case "install":
		return installSuites(ctx, rest, out)
	case "remove":
		return removeSuites(ctx, rest)
	case "run":
		return runSuites(ctx, rest, out)
	case "help", "--help", "-h":
		return pflag.ErrHelp
	default:
		return usageError{fmt.Errorf("there is no verb %q", verb)}
	}
}

func findSuite(name string) *suite {
	for _, s := range suites {
		if strings.EqualFold(s.name, name) {
			return s
		}
	}
	return nil
}

func findSuites(names []string) ([]*suite, error) {
	if len(names) == 0 {
		return nil, usageError{errors.New("name a suite, or all")}
	}
	if slices.Equal(names, []string{"all"}) {
		return suites, nil
	}
	var found []*suite
	for _, name := range names {
		s := findSuite(name)
		if s == nil {
			return nil, usageError{fmt.Errorf("there is no suite %q", name)}
		}
		found = append(found, s)
	}
	return found, nil
}

func listSuites(ctx context.Context, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SUITE\tROCM\tGPUS\tSAMPLE\tSTATE")
	for _, s := range suites {
		state := "installed"
		if err := s.stack.Check(ctx, s.allPackages()...); err != nil {
			state = err.Error()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", s.name, s.stack.Version, strings.Join(s.targets, ","), s.cases, state)
	}
	return table.Flush()
}

func installSuites(ctx context.Context, args []string, out io.Writer) error {
	flags := pflag.NewFlagSet("install", pflag.ContinueOnError)
	flags.Usage = func() {}
	with := flags.StringSlice("with", nil, "")
	if err := flags.Parse(args); err != nil {
		return usageError{err}
	}
	chosen, err := findSuites(flags.Args())
	if err != nil {
		return err
	}
	for _, s := range chosen {
		packages := slices.Concat(s.allPackages(), *with)
		if s.stack.Check(ctx, packages...) != nil {
			fmt.Fprintf(out, "installing %s in %s\n", s.name, s.stack.Path("/"))
		}
		if err := s.stack.Install(ctx, packages...); err != nil {
			return err
		}
		if err := s.ready(ctx); err != nil {
			return err
		}
	}
	return nil
}

func removeSuites(ctx context.Context, names []string) error {
	chosen, err := findSuites(names)
	if err != nil {
		return err
	}
	for _, s := range chosen {
		if err := s.stack.Check(ctx); err != nil {
			return err
		}
		if err := s.stack.Remove(ctx, s.packages...); err != nil {
			return err
		}
		if s.prepared != "" {
			if err := os.RemoveAll(s.stack.Path(s.prepared)); err != nil {
				return err
			}
		}
	}
	return nil
}
