package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/tcp"
	"github.com/pumice-gpu/pumice/internal/bytesize"
)

const collHelp = `Runs a collective, checks every byte of its result, and prints its time and bus bandwidth. OP is allreduce,
reducescatter, allgather, broadcast, reduce, alltoall, alltoallv, gather, scatter or sendrecv.

Each GPU of the machine is a rank. With --id-file each process is one, and takes its number from mpirun,
srun or torchrun.

  pumice coll allreduce --gpu mi300x:8 --nodes 2 --bytes 1K:16M
  pumice coll allreduce --gpu mi300x:2 --nodes 2 --count 4000000 --inject link-down:node=1,after=10us
  mpirun -n 2 pumice coll allreduce --count 100000 --id-file /tmp/job.id`

// collOptions are the flags of coll.
type collOptions struct {
	flags   *pflag.FlagSet
	machine *machineFlags
	colltest.Case
	sizes            [2]uint64
	channels, repeat int
	idFile, dump     string
	network          tcp.Config
	job              collectives.Job
	asJSON           bool
}

func collCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "coll OP (--count N | --bytes MIN:MAX) [FLAGS]",
		Short: "run and check a collective",
		Long:  collHelp,
	}
	o := &collOptions{flags: cmd.Flags(), Case: colltest.Case{Type: collectives.TypeOf[float32]()}}
	flags := o.flags
	flags.Func("count", "`N` elements, such as 1000 or 4M, counted as in the NCCL call", o.setCount)
	flags.Func("bytes", "try each doubling of the larger buffer in `MIN:MAX`, such as 1K:16M", o.setSizes)
	flags.Func("type", "elements of type `T`: i8 to u64, f8e4m3, f8e5m2, f16, bf16, f32 (the default) or f64", parsed(&o.Type, colltest.ParseType))
	flags.Func("op", "reduce by `R`: sum (the default), prod, min, max or avg", parsed(&o.Reduction, nameUpTo("reduction", collectives.Avg)))
	flags.Func("algo", "use algorithm `A`: auto (the default), ring, tree or direct", parsed(&o.Algorithm, nameUpTo("algorithm", collectives.Direct)))
	flags.IntVar(&o.channels, "channels", 0, "use `N` channels, up to 64 (default by topology and size)")
	flags.IntVar(&o.repeat, "repeat", 1, "run each size `N` times, and report the best")
	flags.IntVar(&o.Root, "root", 0, "the `RANK` that is the root")
	flags.BoolVar(&o.InPlace, "in-place", false, "let the result overwrite the input")
	flags.StringVar(&o.idFile, "id-file", "", "meet the job's other processes through the file at `PATH`")
	flags.StringVar(&o.network.Interface, "interface", "", "listen on the interface or address `NAME` (default loopback, unless the job spans hosts)")
	flags.DurationVar(&o.network.Timeout, "peer-timeout", tcp.DefaultTimeout, "give up on a process that is silent for `DURATION`")
	flags.DurationVar(&o.job.Patience, "join-timeout", 30*time.Second, "wait `DURATION` for the other processes to start")
	flags.StringVar(&o.dump, "dump", "", "write each rank's buffers to `DIR`, as rankR.in and rankR.out")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	o.machine = addMachineFlags(flags)
	cmd.RunE = interruptibly(func(ctx context.Context, con console, args []string) error {
		if err := o.check(args); err != nil {
			return err
		}
		return o.machine.withSystem(ctx, con, func(ctx context.Context, backend hw.Backend, sys *hip.System) error {
			return o.run(ctx, con, backend, sys)
		})
	})
	return cmd
}

// nameUpTo parses the name of one of an enumeration's values, in any letter case.
func nameUpTo[T ~uint8](what string, last T) func(string) (T, error) {
	return func(name string) (T, error) {
		var known []string
		for value := range last + 1 {
			known = append(known, fmt.Sprint(value))
			if strings.EqualFold(strings.TrimSpace(name), known[value]) {
				return value, nil
			}
		}
		return 0, fmt.Errorf("%w: no %s is called %q; use %s", hw.ErrInvalid, what, name, strings.Join(known, ", "))
	}
}

func parsed[T any](to *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*to, err = parse(text)
		return err
	}
}

func (o *collOptions) setCount(text string) error {
	count, err := bytesize.Parse(text)
	if err != nil || count > math.MaxInt {
		return errors.New("give a whole number from 0, such as 1000 or 4M")
	}
	o.Count = int(count)
	return nil
}

func (o *collOptions) setSizes(text string) (err error) {
	const largest = 1 << 40
	low, high, isRange := strings.Cut(text, ":")
	if !isRange {
		high = low
	}
	for i, size := range []string{low, high} {
		if o.sizes[i], err = bytesize.Parse(size); err != nil {
			return err
		}
	}
	if o.sizes[0] > o.sizes[1] || o.sizes[1] > largest {
		return errors.New("give the smaller size first, and none above 1TiB")
	}
	return nil
}

func (o *collOptions) check(args []string) (err error) {
	if len(args) != 1 {
		return usagef("name one operation of %v", colltest.Operations())
	}
	if o.Operation, err = colltest.ParseOperation(args[0]); err != nil {
		return usageError{err}
	}
	switch {
	case o.flags.Changed("count") == o.flags.Changed("bytes"):
		return usagef("give either --count or --bytes")
	case o.repeat < 1 || o.Root < 0:
		return usagef("--repeat is from 1, and --root from 0")
	case o.InPlace && o.Operation == colltest.SendRecv:
		return usagef("sendrecv has no form in place")
	case o.flags.Changed("channels") && (o.channels < 1 || o.channels > collectives.MaxChannels):
		return usagef("--channels is from 1 to %d", collectives.MaxChannels)
	case o.dump != "" && o.sizes[0] != o.sizes[1]:
		return usagef("--dump needs one size, not a range")
	case o.job.Patience <= 0:
		return usagef("--join-timeout must be above zero")
	}
	job, err := collectives.JobFromEnv(os.Getenv)
	switch {
	case o.idFile == "" && err == nil && job.Size > 1:
		return usagef("this is rank %d of a job of %d; give --id-file, so that they can meet", job.Rank, job.Size)
	case o.idFile == "":
		return nil
	case err != nil:
		return usagef("--id-file: %w", err)
	case o.machine.Nodes > 1:
		return usagef("with --id-file each process is one rank, so it cannot have %d nodes", o.machine.Nodes)
	}
	job.Patience = o.job.Patience
	o.job, o.network.SpansHosts, o.machine.FreeRunning = job, job.SpansHosts, true
	return nil
}

func (o *collOptions) run(ctx context.Context, con console, backend hw.Backend, sys *hip.System) error {
	report := collReport{Version: 1, Operation: o.Operation, Type: o.Type.String(), Backend: backend.Name(), Clock: "measured"}
	devices := sys.Devices()
	if machine, ok := backend.(*emu.Machine); ok && o.idFile == "" {
		report.Clock = "virtual"
		for _, node := range machine.Nodes()[1:] {
			other, err := hip.Open(node, hip.Options{Tracer: tracerOf(ctx)})
			if err != nil {
				return err
			}
			defer func() { _ = other.Close() }() // it is not used again
			devices = append(devices, other.Devices()...)
		}
	}
	team, err := o.connect(ctx, devices)
	if err == nil {
		err = o.measure(ctx, con, team, &report)
		err = cmp.Or(err, team.Close())
	}
	if errors.Is(err, hw.ErrInvalid) && !errors.Is(err, hip.ErrStreamLost) {
		return usageError{err}
	}
	return err
}

func (o *collOptions) connect(ctx context.Context, devices []*hip.Device) (*colltest.Team, error) {
	options := collectives.Options{Channels: o.channels}
	if o.idFile == "" {
		comms, err := collectives.NewAll(ctx, devices, options)
		if err != nil {
			return nil, err
		}
		return colltest.NewTeam(comms...)
	}
	network, err := tcp.New(o.network)
	if err != nil {
		return nil, err
	}
	options.Network = network
	comm, err := collectives.JoinFile(ctx, devices[o.job.LocalRank%len(devices)], o.idFile, o.job, options)
	if err != nil {
		return nil, err
	}
	return colltest.NewTeam(comm)
}

// counts lists the trials. Sizes too small for an element on each rank are rounded up, and run once.
func (o *collOptions) counts(unit int) (counts []int) {
	if o.flags.Changed("count") {
		return []int{o.Count}
	}
	for size := o.sizes[0]; size <= o.sizes[1]; size = max(2*size, 1) {
		counts = append(counts, int(min(max(size/uint64(unit), min(size, 1)), math.MaxInt)))
	}
	return slices.Compact(counts)
}

func (o *collOptions) measure(ctx context.Context, con console, team *colltest.Team, report *collReport) error {
	comm, out := team.Comms[0], con.out
	if comm.Rank() != 0 || o.asJSON {
		out = io.Discard
	}
	report.describe(comm, o.Reduction)
	report.printHeading(out)
	dst, src := o.Operation.Blocks(comm.Size())
	unit := max(dst, src) * colltest.SizeOf(o.Type)
	for _, o.Count = range o.counts(unit) {
		result, err := team.Run(ctx, o.Case)
		for run := 1; run < o.repeat && err == nil; run++ {
			best := result.Time
			result, err = team.Run(ctx, o.Case)
			result.Time = min(result.Time, best)
		}
		if o.dump != "" && (err == nil || errors.Is(err, colltest.ErrWrong)) {
			err = cmp.Or(err, dumpBuffers(o.dump, team, &result))
		}
		if err != nil {
			return err
		}
		row := collRow{Bytes: o.Count * unit, Count: o.Count, Algorithm: result.Algorithm.String(), Nanoseconds: result.Time.Nanoseconds()}
		row.Bandwidth = float64(row.Bytes) / float64(max(row.Nanoseconds, 1))
		row.BusBandwidth = row.Bandwidth * o.Operation.BusFactor(comm.Size())
		report.Results = append(report.Results, row)
		fmt.Fprintf(out, "%12d %11d  %-9s %12.2f %12.2f %12.2f  ok\n", row.Bytes, row.Count, row.Algorithm, float64(row.Nanoseconds)/1e3, row.Bandwidth, row.BusBandwidth)
	}
	if o.asJSON && comm.Rank() == 0 {
		return writeJSON(con.out, report)
	}
	return nil
}

func dumpBuffers(folder string, team *colltest.Team, result *colltest.Result) error {
	err := os.MkdirAll(folder, 0o777)
	for i := 0; i < len(team.Comms) && err == nil; i++ {
		name := filepath.Join(folder, fmt.Sprintf("rank%d", team.Comms[i].Rank()))
		err = errors.Join(os.WriteFile(name+".in", result.In[i], 0o666), os.WriteFile(name+".out", result.Out[i], 0o666))
	}
	return err
}

type collReport struct {
	Version    int                `json:"version"`
	Operation  colltest.Operation `json:"operation"`
	Type       string             `json:"type"`
	Reduction  string             `json:"reduction,omitempty"`
	Backend    string             `json:"backend"`
	Clock      string             `json:"clock"`
	Ranks      int                `json:"ranks"`
	Nodes      int                `json:"nodes"`
	Channels   int                `json:"channels"`
	Transports []string           `json:"transports"` // from each rank to rank 0
	Results    []collRow          `json:"results"`
}

type collRow struct {
	Bytes        int     `json:"bytes"`
	Count        int     `json:"count"`
	Algorithm    string  `json:"algorithm"`
	Nanoseconds  int64   `json:"time_ns"`
	Bandwidth    float64 `json:"algbw_gb_per_s"`
	BusBandwidth float64 `json:"busbw_gb_per_s"`
}

func (r *collReport) describe(comm *collectives.Comm, reduction collectives.Reduction) {
	r.Ranks, r.Nodes, r.Channels = comm.Size(), comm.Nodes(), comm.Channels()
	if r.Operation.Reduces() {
		r.Reduction = reduction.String()
	}
	for _, transport := range comm.Transports() {
		r.Transports = append(r.Transports, transport.String())
	}
}

func (r *collReport) printHeading(w io.Writer) {
	fmt.Fprintf(w, "%s of %s on %s in %s, over at most %s; time is %s\n", r.Operation, strings.TrimSpace(r.Type+" "+r.Reduction),
		plural(r.Ranks, "rank"), plural(r.Nodes, "node"), plural(r.Channels, "channel"), r.Clock)
	if peers := slices.Compact(slices.Sorted(slices.Values(r.Transports[1:]))); len(peers) > 0 {
		fmt.Fprintf(w, "transports of rank 0: %s\n", strings.Join(peers, ", "))
	}
	fmt.Fprintf(w, "%12s %11s  %-9s %12s %12s %12s  %s\n", "size (bytes)", "count", "algorithm", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "check")
}
