package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const exploreHelp = `Runs a command under seed 0 and then under other seeds, until one fails or changes the outcome: the exit
status, standard output, or an output file. It then prints the command that repeats it, and exits with 66.
Words that differ between two runs of one seed, such as timings, are left out; if nothing else is left, it fails.

Each run gets --threads 1, with which even a data race repeats, and an empty standard input.

  pumice explore -- launch k.hip reduce --grid 4 --block 256 in:x.bin out:sum.bin:4
  pumice explore --seeds 20 -- run --cus 4 -- ./my_test`

// hopeless is how many seeds may fail just as seed 0 does before the failure is taken to be no schedule's.
const hopeless = 20

// An exploration is the command line of explore.
type exploration struct {
	seeds, first uint64
	files        []string
	verb         string
	args         []string
	fixed        []string // flags that every run is given
}

func exploreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "explore [--seeds N] -- launch|run|coll|replay ...",
		Short:       "look for a schedule that changes a command's outcome",
		Long:        exploreHelp,
		Annotations: wrapping("launch", "run", "coll", "replay"),
	}
	e, flags := new(exploration), cmd.Flags()
	flags.Uint64Var(&e.seeds, "seeds", 100, "try `N` seeds")
	flags.Uint64Var(&e.first, "first-seed", 1, "begin with seed `N`")
	flags.StringArrayVar(&e.files, "output", nil, "also compare the file or folder at `PATH`; may be repeated")
	flags.SetInterspersed(false)
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if err := e.parse(args); err != nil {
			return err
		}
		return e.search(ctx, con)
	})
	return cmd
}

func (e *exploration) parse(args []string) error {
	var cmd *cobra.Command
	if len(args) > 0 {
		cmd = findCommand(args[0])
	}
	switch {
	case cmd == nil || cmd.Flags().Lookup("seed") == nil:
		return usagef("after --, give a command that takes --seed: launch, run, coll or replay")
	case e.seeds == 0 || e.first+e.seeds-1 < e.first:
		return usagef("--seeds must be at least 1, and the last seed below 2^64")
	}
	flags := cmd.Flags()
	e.verb, e.args = args[0], args[1:]
	if err := flags.Parse(e.args); err != nil {
		return usagef("%s: %v", e.verb, err)
	}
	if flags.Changed("seed") {
		return usagef("explore picks the seeds; use --first-seed")
	}
	if !flags.Changed("threads") {
		e.fixed = []string{"--threads", "1"}
	}
	if e.verb != "run" && !flags.Changed("gpu") && !flags.Changed("backend") && flags.Lookup("backend") != nil {
		e.fixed = append(e.fixed, "--backend", "emu") // a real GPU has no seeds
	}
	if dump := flags.Lookup("dump"); dump != nil && dump.Changed {
		e.files = append(e.files, dump.Value.String())
	}
	if e.verb == "launch" {
		return e.findOutputs(flags.Args())
	}
	return nil
}

func (e *exploration) findOutputs(args []string) error {
	var inputs []fs.FileInfo
	for _, text := range args[min(2, len(args)):] {
		arg, err := parseKernelArg(text)
		if err != nil {
			return err
		}
		if info, err := os.Stat(arg.from); err == nil {
			inputs = append(inputs, info)
		}
		if arg.to != "" {
			e.files = append(e.files, arg.to)
		}
	}
	for _, path := range e.files {
		info, err := os.Stat(path)
		if err == nil && slices.ContainsFunc(inputs, func(input fs.FileInfo) bool { return os.SameFile(input, info) }) {
			return usagef("%q is both an input and an output, so no two runs would start alike", path)
		}
	}
	return nil
}

func (e *exploration) commandLine(seed uint64) []string {
	return slices.Concat([]string{e.verb, "--seed", strconv.FormatUint(seed, 10)}, e.fixed, e.args)
}

func (e *exploration) try(ctx context.Context, seed uint64) (*outcome, error) {
	var out, diagnostics boundedBuffer
	status := run(ctx, console{in: strings.NewReader(""), out: &out, err: &diagnostics}, e.commandLine(seed))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	o := &outcome{seed: seed, status: exitStatus(status), diagnostics: diagnostics.String(), documents: map[string]string{standardOutput: out.String()}}
	if status != 0 {
		return o, nil // its files may be an earlier run's
	}
	return o, o.readFiles(e.files)
}

func (e *exploration) search(ctx context.Context, con console) error {
	plain, err := e.try(ctx, 0)
	switch {
	case err != nil:
		return err
	case plain.status == exitFound:
		return e.report(con, plain, "fails")
	case plain.status == exitUsage && e.verb != "run", plain.status == exitNotFound, plain.status == exitCannotRun:
		fmt.Fprint(con.err, plain.diagnostics)
		return plain.status
	}
	progress := newProgress(con.err, e.seeds)
	varies := map[place]bool{}
	for tried := range e.seeds {
		progress.show(tried)
		o, what, err := e.compare(ctx, plain, e.first+tried, varies)
		if err != nil || what != "" {
			progress.clear()
			return cmp.Or(err, e.report(con, o, what))
		}
		if plain.status != 0 && tried+1 == min(e.seeds, hopeless) {
			progress.clear()
			fmt.Fprint(con.err, plain.diagnostics)
			return fmt.Errorf("seed 0 and %s all fail with status %d, so no schedule is to blame", plural(int(tried+1), "other"), int(plain.status))
		}
	}
	progress.clear()
	if len(varies) > 0 && !plain.hasResult(varies) {
		return fmt.Errorf("nothing is left to compare, since this differs between runs of one seed: %s; print a result too, or name a file with --output", listPlaces(varies))
	} else if len(varies) > 0 {
		fmt.Fprintf(con.err, "pumice explore: not compared, since it differs between runs of one seed: %s\n", listPlaces(varies))
	}
	_, err = fmt.Fprintf(con.out, "no change in %s\n", plural(int(e.seeds), "seed"))
	return err
}

// compare returns the run to repeat and what it did, or no text if the seed changes nothing.
//
//nolint:nilerr // A run's status is a result to compare, not a failure of the comparison.
func (e *exploration) compare(ctx context.Context, plain *outcome, seed uint64, varies map[place]bool) (*outcome, string, error) {
	o, err := e.try(ctx, seed)
	switch {
	case err != nil:
		return nil, "", err
	case o.status == 0 && plain.status != 0:
		return plain, fmt.Sprintf("fails with status %d, while seed %d passes", plain.status, seed), nil
	case o.status != plain.status:
		return o, fmt.Sprintf("fails with status %d, while seed 0 gives %d", o.status, plain.status), nil
	case o.status != 0 || plain.firstChange(o, varies) == "":
		return o, "", nil
	}
	// The seed is to blame only for what it does every time. Its own run comes last, and leaves its files.
	for _, first := range []*outcome{plain, plain, o, o} {
		again, err := e.try(ctx, first.seed)
		if err != nil {
			return nil, "", err
		}
		if again.status != 0 {
			return again, fmt.Sprintf("fails with status %d, though not every time", again.status), nil
		}
		plain.noteVariation(first, again, varies)
	}
	if change := plain.firstChange(o, varies); change != "" {
		return o, "changes " + change, nil
	}
	return o, "", nil
}

func (e *exploration) report(con console, o *outcome, what string) error {
	if o == nil {
		return nil
	}
	if o.status != 0 {
		fmt.Fprint(con.err, o.diagnostics)
	}
	if _, err := fmt.Fprintf(con.out, "seed %d %s\nrepeat it with:\n%s\n", o.seed, what, shellCommand(e.commandLine(o.seed))); err != nil {
		return err
	}
	return exitFound
}

// A progress is a line that a terminal rewrites, and that a log gets now and then.
type progress struct {
	to       io.Writer
	total    uint64
	terminal bool
	next     time.Time
}

func newProgress(to io.Writer, total uint64) *progress {
	p := &progress{to: to, total: total}
	if file, ok := to.(*os.File); ok {
		info, err := file.Stat()
		p.terminal = err == nil && info.Mode()&fs.ModeCharDevice != 0
	}
	return p
}

func (p *progress) show(done uint64) {
	if time.Now().Before(p.next) {
		return
	}
	end, period := "\n", 5*time.Second
	if p.terminal {
		end, period = "\r", 100*time.Millisecond
	}
	p.next = time.Now().Add(period)
	fmt.Fprintf(p.to, "pumice explore: trying seed %d of %d%s", done+1, p.total, end)
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(p.to, "\x1b[K")
	}
}
