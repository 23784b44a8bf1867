package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"
)

// A console is the standard streams. Results go to out, and diagnostics to err.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// A checkedWriter remembers its first error, so that a command need not look at each of its writes.
type checkedWriter struct {
	to    io.Writer
	mutex sync.Mutex
	err   error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	n, err := w.to.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// rawOut is for another program, which must get the very file.
func (c console) rawOut() io.Writer {
	if checked, ok := c.out.(*checkedWriter); ok {
		return checked.to
	}
	return c.out
}

// An action is what a command does with the arguments that are not flags. Its error picks the exit status: see exitStatus.
type action func(ctx context.Context, con console, args []string) error

// ownSignals is for an action that handles interrupts itself.
func ownSignals(act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return act(cmd.Context(), console{in: cmd.InOrStdin(), out: cmd.OutOrStdout(), err: cmd.ErrOrStderr()}, args)
	}
}

// interruptibly is for an action whose context ends at an interrupt.
func interruptibly(act action) func(*cobra.Command, []string) error {
	return ownSignals(func(ctx context.Context, con console, args []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		return act(ctx, con, args)
	})
}

const wrapsAnnotation = "wraps"

// wrapping annotates a command whose arguments may be a command line of one of the others.
func wrapping(names ...string) map[string]string {
	return map[string]string{wrapsAnnotation: strings.Join(names, " ")}
}

func wrappedBy(cmd *cobra.Command) []string { return strings.Fields(cmd.Annotations[wrapsAnnotation]) }

// An exitStatus, returned as an error, ends the command with that status and no message. A usageError
// gives exitUsage, and any other error exitFailed.
type exitStatus int //nolint:errname // It reads as a status at every use.

//nolint:errname // As above.
const (
	exitFailed exitStatus = 1
	exitUsage  exitStatus = 2
	exitFound  exitStatus = 66 // by a checker or explore
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// noArguments refuses the arguments of a command that takes only flags.
func noArguments(args []string) error {
	if len(args) > 0 {
		return usagef("unexpected argument %q", args[0])
	}
	return nil
}

// run carries out a command line, and returns the exit status.
func run(ctx context.Context, con console, args []string) int {
	out := &checkedWriter{to: con.rawOut()}
	con.out = out
	status := dispatch(ctx, con, args)
	if status == 0 && out.err != nil {
		fmt.Fprintf(con.err, "pumice: the output is incomplete: %v\n", out.err)
		return int(exitFailed)
	}
	return status
}

func dispatch(ctx context.Context, con console, args []string) int {
	root := newRoot(con, args)
	cmd, err := root.ExecuteContextC(withCommandLine(ctx, args))
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(con.err, "%s: %v (see \"%[1]s --help\")\n", cmd.CommandPath(), err)
		return int(exitUsage)
	}
	fmt.Fprintf(con.err, "%s: %v\n", cmd.CommandPath(), err)
	return int(exitFailed)
}

// findCommand gives a new one, or nil for an unknown name.
func findCommand(name string) *cobra.Command {
	for _, c := range commands() {
		if c.Name() == name {
			return c
		}
	}
	return nil
}

// writeJSON prints a value for scripts and people alike.
func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
