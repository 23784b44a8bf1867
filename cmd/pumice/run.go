package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/auto"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/serve"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
	"github.com/pumice-gpu/pumice/internal/served"
)

// The statuses of a program that could not be started, as in a shell.
//
//nolint:errname // They are named for what the process does, like the other statuses.
const (
	exitCannotRun exitStatus = 126
	exitNotFound  exitStatus = 127
)

type runOptions struct {
	flags     *pflag.FlagSet
	machine   *machineFlags
	version   string
	statsPath string
	logDriver bool
	serving   serve.Config
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FLAGS] -- PROGRAM [ARG...]",
		Short: "run an unmodified ROCm program on the emulator",
		Long: `Serves an emulated machine to PROGRAM and all its descendants, as /dev/kfd. It needs Linux 5.19 or
newer, and no privileges. The terminal, signals and exit status are the program's, except that the
run fails if a process exits with 0 after a fault, or was built for another GPU.

  pumice run --gpu gfx90a:2 -- rocminfo
  pumice run --gpu mi300x --cus 8 --timeout 10m -- ctest -j4`,
	}
	o := &runOptions{flags: cmd.Flags()}
	o.machine = addMachineFlags(o.flags)
	o.machine.Backend = auto.Emu // PUMICE_BACKEND is for the program
	o.flags.StringVar(&o.version, "kfd-version", fmt.Sprintf("1.%d", serve.DefaultVersion),
		fmt.Sprintf("serve this `VERSION` of the driver's interface, up to 1.%d", serve.NewestVersion))
	o.flags.StringVar(&o.statsPath, "stats", "", "write each kernel's time and instruction counts to `FILE`, as JSON")
	o.flags.BoolVar(&o.logDriver, "log-driver", false, "print every ioctl and packet to standard error")
	o.flags.BoolVar(&o.serving.ExpectFaults, "expect-faults", false, "let a process succeed although it has made the GPU fault")
	o.flags.BoolVar(&o.serving.JobReports, "job-reports", false, "let the job take the findings so far and report them itself, as the pytest plugin does")
	o.flags.BoolVar(&o.serving.InterceptAll, "intercept-all", false, "intercept every call that names a file, for programs that use neither glibc nor Go")
	o.flags.SetInterspersed(false)
	cmd.RunE = ownSignals(o.run)
	return cmd
}

func (o *runOptions) run(ctx context.Context, con console, args []string) error {
	major, minor, _ := strings.Cut(strings.TrimSpace(o.version), ".")
	version, err := strconv.Atoi(minor)
	switch {
	case o.machine.envErr != nil:
		return usageError{o.machine.envErr}
	case len(args) == 0:
		return usagef("no program was named")
	case o.machine.Backend == auto.Real:
		return usagef("run serves an emulated machine; on a real GPU, start the program itself")
	case major != "1" || err != nil || version < serve.OldestVersion || version > serve.NewestVersion:
		return usagef("--kfd-version %s: use 1.%d to 1.%d", o.version, serve.OldestVersion, serve.NewestVersion)
	}
	cmd := exec.Command(args[0], args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the user's PATH says so
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = con.in, con.rawOut(), con.err, programEnvironment()
	o.machine.inputs = append([]string{cmd.Path}, args[1:]...)
	o.machine.outputs = []string{o.statsPath}
	if err := o.machine.checkFiles(ctx); err != nil {
		return err
	}
	switch {
	case !serve.Active():
	case profilerOf(ctx) != nil:
		return fmt.Errorf("%w, whose machine a nested run shares; profile the outer run instead", serve.ErrNested)
	case ctx.Value(attachKey{}) != nil:
		return fmt.Errorf("%w, whose machine a nested run shares; debug the outer run instead", serve.ErrNested)
	default:
		return o.join(con, cmd)
	}

	config := o.machine.Config
	config.FreeRunning, config.CountKernels = true, o.statsPath != ""
	config.Logger = slog.New(&logHandler{out: con.err, choice: new(string)})
	machine, err := emu.New(config)
	if errors.Is(err, hw.ErrInvalid) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	if attachDebugger(ctx, machine) {
		leaveTerminal(cmd)
	}
	serving := o.serving
	serving.Version, serving.Diagnostics, serving.StandIn = version, con.err, con.isProcess()
	if o.logDriver {
		serving.Log = con.err
	}
	var outcome error // comes last, for it may end this process by the program's signal
	err = observed(ctx, con, &o.machine.Options, machine, func(ctx context.Context) error {
		serving.Trace = traceMachine(tracerOf(ctx), machine)
		serving.Sending = traceTransfers(ctx)
		profilerOf(ctx).offerFile(cmd.Path)
		serving.Interrupted = func() {
			holdInterrupts() // CI systems send several, and the reports are yet to be written
			reporterOf(ctx).saveSoon()
		}
		outcome = serve.Run(ctx, machine, cmd, serving)
		if err := machine.Close(); err != nil || o.statsPath == "" {
			return err
		}
		return writeRunStats(o.statsPath, machine)
	})
	if err != nil && outcome != nil && !errors.Is(err, exitFound) {
		fmt.Fprintf(con.err, "pumice run: %v\n", err)
	}
	_ = machine.Close() // if the trace could not even start
	return cmp.Or(programOutcome(con, cmd, outcome), err)
}

func holdInterrupts() {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// isProcess reports whether the command is all that this process does, as it is outside tests.
func (c console) isProcess() bool { return c.err == os.Stderr }

// programEnvironment leaves out the variables that described the machine. In the program they would ask
// for a second one.
func programEnvironment() []string {
	consumed := auto.Variables()
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name != "PUMICE_BACKEND" && slices.Contains(consumed, name)
	})
}

// join runs a program on the machine of an outer run, if nothing else was asked for.
func (o *runOptions) join(con console, cmd *exec.Cmd) error {
	var conflict string
	o.flags.VisitAll(func(flag *pflag.Flag) {
		given := flag.Changed || os.Getenv("PUMICE_"+strings.ToUpper(flag.Name)) != ""
		if given && flag.Name != "backend" && flag.Name != "expect-faults" && (flag.Name != "gpu" || !isServed(o.machine.GPU, o.machine.GPUs)) {
			conflict = flag.Name
		}
	})
	if conflict != "" {
		return fmt.Errorf("%w, whose machine a nested run shares; give --%s to the outer run instead", serve.ErrNested, conflict)
	}
	if o.serving.ExpectFaults {
		cmd.Env = append(cmd.Env, served.FaultsVariable+"=1")
	}
	return replaceWith(con, cmd)
}

// replaceWith makes this process the program, or in a test runs that.
func replaceWith(con console, cmd *exec.Cmd) error {
	if con.isProcess() && cmd.Err == nil {
		return programOutcome(con, cmd, become(cmd))
	}
	return programOutcome(con, cmd, cmd.Run())
}

// isServed reports whether the outer run's machine has at least so many of a GPU, and no other.
func isServed(name string, count int) bool {
	product, err := emu.FindProduct(name)
	machine, readErr := sysfs.Read(os.DirFS(kfd.TopologyPath))
	return err == nil && readErr == nil && len(machine.GPUs) >= count &&
		!slices.ContainsFunc(machine.GPUs, func(gpu hw.GPU) bool { return gpu.Target != product.GPU.Target })
}

// programOutcome makes the program's end the command's own.
func programOutcome(con console, cmd *exec.Cmd, err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return statusOf(con, exit)
	}
	if errors.Is(err, serve.ErrUnnoticedFault) || errors.Is(err, serve.ErrUnserved) {
		return exitFailed // it has been explained
	}
	failed, isPath := errors.AsType[*fs.PathError](err)
	if cmd.Err == nil && (!isPath || failed.Path != cmd.Path) {
		return err
	}
	fmt.Fprintf(con.err, "pumice run: %v\n", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}
