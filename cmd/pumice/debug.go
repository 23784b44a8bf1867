package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chzyer/readline"
	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hip/compile"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu/debug"
	prompt "github.com/pumice-gpu/pumice/hw/emu/debug/console"
	"github.com/pumice-gpu/pumice/internal/text"
)

const debugHelp = `Steps through one dispatch with gdb's commands, forwards and backwards; "help" at the prompt lists them.
The dispatch is a FILE that --capture made, the kernel of a launch, or the first of a run that fails
(--capture-kernel after "run" picks another). Compile with -g to see source lines.

  pumice debug crash.cap
  pumice debug -- launch k.hip reduce --grid 4 --block 256 in:x.bin out:sum.bin:4
  pumice debug --ex continue --ex backtrace -- run -- ./my_test

With --script or --ex there is no prompt, and the first command that fails gives status 1.`

// A debugJob is the command line of debug.
type debugJob struct {
	script string
	lines  []string
	seed   uint64
	reseed bool
}

func debugCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "debug [FLAGS] FILE | [FLAGS] -- launch|run ...",
		Short:       "step through a dispatch, forwards and backwards",
		Long:        debugHelp,
		Annotations: wrapping("launch", "run"),
	}
	job, flags := new(debugJob), cmd.Flags()
	flags.StringVarP(&job.script, "script", "x", "", "carry out the commands in `FILE`")
	flags.StringArrayVar(&job.lines, "ex", nil, "then carry out this `COMMAND`; may be repeated")
	flags.Uint64Var(&job.seed, "seed", 0, "pick schedule `N` instead of the recorded one")
	cmd.RunE = ownSignals(func(ctx context.Context, con console, args []string) (err error) {
		job.reseed = flags.Changed("seed")
		if job.script != "" {
			script, err := readLimited(job.script, 16<<20, "the limit for a script")
			if err != nil {
				return err
			}
			job.lines = append(slices.Collect(text.Lines(string(text.Decode(script)))), job.lines...)
		}
		var d *capture.Dispatch
		switch {
		case len(args) == 1:
			d, err = capture.ReadFile(args[0])
		case len(args) > 1 && (args[0] == "launch" || args[0] == "run"):
			d, err = captureOf(ctx, con, args[0], args[1:])
		default:
			err = usagef("give a FILE that --capture made, or after -- a launch or a run")
		}
		if err != nil {
			return err
		}
		return job.debug(ctx, con, d)
	})
	return cmd
}

// captureOf carries out a command for the sake of its capture.
func captureOf(ctx context.Context, con console, verb string, args []string) (*capture.Dispatch, error) {
	folder, err := os.MkdirTemp("", "pumice-debug")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }() // nothing can be done about it
	path := filepath.Join(folder, "dispatch")
	added := []string{verb, "--backend", "emu", "--threads", "1", "--capture", path}
	if flags := launchCommand().Flags(); verb == "launch" && flags.Parse(args) == nil && flags.NArg() >= 2 {
		added = append(added, "--capture-kernel", flags.Arg(1))
		if compile.LanguageOf(flags.Arg(0)) != 0 {
			added = append(added, "--cflag=-g")
		}
	}
	// An interrupt ends a kernel that hangs, which is then captured as far as it got.
	ctx, stop := interruptible(ctx)
	defer stop()
	var diagnostics boundedBuffer
	status := run(ctx, console{in: strings.NewReader(""), out: con.out, err: &diagnostics}, slices.Concat(added, args))
	if _, err := os.Stat(path); err == nil {
		return capture.ReadFile(path)
	}
	fmt.Fprint(con.err, diagnostics.String())
	const advice = "pick one with --capture-kernel NAME[:N] after run"
	switch {
	case status == 0:
		return nil, errors.New("no dispatch failed; " + advice)
	case verb == "run":
		fmt.Fprintf(con.err, "pumice debug: the run ended with status %d, but no dispatch failed; %s\n", status, advice)
	}
	return nil, exitStatus(status)
}

func (j *debugJob) debug(ctx context.Context, con console, d *capture.Dispatch) error {
	if !j.reseed {
		j.seed = d.Seed
	}
	session, err := debug.Open(ctx, d, j.seed)
	if err != nil {
		return err
	}
	defer session.Close()
	interpreter := prompt.New(session, con.out)
	execute := func(line string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		return interpreter.Execute(ctx, line)
	}
	fmt.Fprintf(con.out, "Debugging %v.\n", d)

	switch {
	case j.lines != nil:
		err = executeScript(bufio.NewScanner(strings.NewReader(strings.Join(j.lines, "\n"))), execute)
	case con.in == os.Stdin && readline.IsTerminal(int(os.Stdin.Fd())):
		err = converse(con, execute)
	default:
		err = executeScript(bufio.NewScanner(con.in), execute)
	}
	if errors.Is(err, prompt.ErrQuit) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func executeScript(lines *bufio.Scanner, execute func(string) error) error {
	number := 0
	for lines.Scan() {
		for line := range text.Lines(string(text.Decode(lines.Bytes()))) {
			number++
			if err := execute(line); err != nil {
				return fmt.Errorf("line %d, %.80q: %w", number, strings.TrimSpace(line), err)
			}
		}
	}
	return lines.Err()
}

// converse is the prompt. As in gdb, an empty line repeats a motion.
func converse(con console, execute func(string) error) error {
	var names []readline.PrefixCompleterInterface
	for _, name := range prompt.Names() {
		names = append(names, readline.PcItem(name))
	}
	editor, err := readline.NewEx(&readline.Config{Prompt: "(pumice) ", AutoComplete: readline.NewPrefixCompleter(names...)})
	if err != nil {
		return err
	}
	defer func() { _ = editor.Close() }() // it only restores the terminal
	_ = execute("frame")                  // a session begins at an instruction
	for repeatable := ""; ; {
		line, err := editor.Readline()
		if errors.Is(err, readline.ErrInterrupt) {
			continue
		} else if err != nil {
			return err
		}
		if strings.TrimSpace(line) == "" {
			line = repeatable
		}
		if repeatable = ""; prompt.Repeats(line) {
			repeatable = line
		}
		if err := execute(line); errors.Is(err, prompt.ErrQuit) {
			return err
		} else if err != nil {
			fmt.Fprintln(con.err, err)
		}
	}
}
