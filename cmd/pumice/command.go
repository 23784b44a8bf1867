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
	"text/tabwriter"

	"github.com/spf13/pflag"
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

// A command is one verb of the command line.
type command struct {
	name    string
	usage   string // what follows the name
	summary string // one line for the list of commands
	help    string // paragraphs for --help
	flags   *pflag.FlagSet
	wraps   []string // the commands that may follow as its arguments
	// ownsSignals is for a command that handles interrupts itself. For the others, one ends ctx.
	ownsSignals bool
	// run gets the arguments that are not flags. Its error picks the exit status: see exitStatus.
	run func(ctx context.Context, con console, args []string) error
}

func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	return flags
}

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
	if len(args) == 0 {
		printOverview(con.err)
		return int(exitUsage)
	}
	name, args := args[0], args[1:]
	switch name {
	case "help", "-h", "-help", "--help":
		if len(args) == 0 {
			printOverview(con.out)
			return 0
		}
		name, args = args[0], []string{"--help"}
	case "--version":
		name = "version"
	}
	c := findCommand(name)
	if c == nil {
		fmt.Fprintf(con.err, "pumice: %s; \"pumice help\" lists the commands\n", notACommand(name))
		return int(exitUsage)
	}

	err := c.execute(withCommandLine(ctx, name, args), con, args)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(con.err, "pumice %s: %v (see \"pumice %[1]s --help\")\n", name, err)
		return int(exitUsage)
	}
	fmt.Fprintf(con.err, "pumice %s: %v\n", name, err)
	return int(exitFailed)
}

// findCommand gives nil for an unknown name.
func findCommand(name string) *command {
	for _, c := range commands() {
		if c.name == name {
			return c
		}
	}
	return nil
}

// notACommand guesses what was meant: the command that shares the longest start with the word.
func notACommand(word string) string {
	if strings.HasPrefix(word, "-") {
		return fmt.Sprintf("flags such as %s go after the command", word)
	}
	for start := word; len(start) >= 2; start = start[:len(start)-1] {
		if near := complete(nil, start); near != nil {
			return fmt.Sprintf("unknown command %q (did you mean %s?)", word, strings.Join(near, " or "))
		}
	}
	return fmt.Sprintf("unknown command %q", word)
}

func (c *command) allFlags() *pflag.FlagSet {
	if c.flags == nil {
		c.flags = newFlags()
	}
	return c.flags
}

func (c *command) execute(ctx context.Context, con console, args []string) error {
	if err := c.allFlags().Parse(args); errors.Is(err, pflag.ErrHelp) {
		c.printHelp(con.out)
		return nil
	} else if err != nil {
		return usageError{err}
	}
	if !c.ownsSignals {
		var stop context.CancelFunc
		ctx, stop = interruptible(ctx)
		defer stop()
	}
	return c.run(ctx, con, c.flags.Args())
}

func (c *command) printHelp(w io.Writer) {
	fmt.Fprintf(w, "Usage: %s\n\n%s\n", strings.TrimSpace("pumice "+c.name+" "+c.usage), strings.TrimSpace(c.help))
	if c.flags.HasAvailableFlags() {
		fmt.Fprintf(w, "\nFlags:\n%s", c.flags.FlagUsagesWrapped(110))
	}
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "pumice runs AMD GPU code, on a GPU or on a deterministic emulator.\n\nUsage: pumice COMMAND [FLAGS]\n\nCommands:\n")
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, c := range commands() {
		fmt.Fprintf(table, "  %s\t%s\n", c.name, c.summary)
	}
	_ = table.Flush()
	fmt.Fprint(w, "\n\"pumice COMMAND --help\" explains one. Exit status: 0 success, 1 the work failed, 2 wrong usage,\n66 a checker or explore found something.\n")
}

// writeJSON prints a value for scripts and people alike.
func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
