package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/auto"
	"github.com/pumice-gpu/pumice/hw/counters"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/serve"
	"github.com/pumice-gpu/pumice/runtime/profile"
)

func mergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge OUTPUT TRACE...",
		Short: "join the traces of several processes",
		Long: `Joins traces from --trace, all of one format, on one timeline. OUTPUT may not exist yet.

  pumice merge all.pftrace rank-*.pftrace`,
	}
	cmd.RunE = interruptibly(func(_ context.Context, _ console, args []string) error {
		if len(args) < 2 {
			return usagef("give an OUTPUT and at least one TRACE")
		}
		// With a pattern alone, the first trace would be taken for the output.
		if _, err := os.Stat(args[0]); err == nil {
			return usagef("%q exists; the first name is the output's", args[0])
		}
		return asUsage(profile.Merge(args[0], args[1:]...))
	})
	return cmd
}

func asUsage(err error) error {
	if errors.Is(err, hw.ErrInvalid) {
		return usageError{err}
	}
	return err
}

type tracerKey struct{}

// tracerOf is the tracer that a command's runtimes should have. It is nil if nothing is traced.
func tracerOf(ctx context.Context) *profile.Tracer {
	tracer, _ := ctx.Value(tracerKey{}).(*profile.Tracer)
	return tracer
}

// observed runs work under --check, --trace and `pumice profile`, as far as those were asked for.
func observed(ctx context.Context, con console, options *auto.Options, backend hw.Backend, work func(context.Context) error) error {
	return checked(ctx, con, options, backend, func(ctx context.Context) error { return traced(ctx, con, options, backend, work) })
}

func traced(ctx context.Context, con console, options *auto.Options, backend hw.Backend, work func(context.Context) error) error {
	profiler := profilerOf(ctx)
	if options.Sample != 0 && options.Trace == "" {
		return usagef("--sample needs --trace")
	}
	if options.Trace == "" && profiler == nil {
		return work(ctx)
	}
	if err := profiler.watch(backend); err != nil {
		return err
	}
	tracer, err := profile.New(profile.Options{Path: options.Trace, SampleEvery: options.Sample})
	if err != nil {
		return asUsage(err)
	}
	err = work(context.WithValue(ctx, tracerKey{}, tracer))
	if closeErr := tracer.Close(); closeErr != nil {
		return overrule(con, err, closeErr)
	}
	if summary := tracer.Summary(); profiler == nil && len(summary) > 0 {
		if backend.Name() == "emu" {
			fmt.Fprintln(con.err, "pumice: these times are the emulator's, and do not predict a GPU's")
		}
		_ = summary.Print(con.err)
	}
	return overrule(con, err, profiler.finish(ctx, con, backend, tracer, err != nil))
}

// errSpoiled marks an exit status behind which something has failed, and has been explained.
var errSpoiled = errors.New("the results are incomplete")

// overrule adds the failure to keep a result to the outcome of the work, which may be a silent exit status.
func overrule(con console, outcome, failure error) error {
	if failure != nil && errors.As(outcome, new(exitStatus)) {
		fmt.Fprintf(con.err, "pumice: %v\n", failure)
		return errors.Join(outcome, errSpoiled)
	}
	return errors.Join(outcome, failure)
}

// traceMachine records what a machine's queues do, for a served job. It gives the span of the job's calls, or nil.
func traceMachine(tracer *profile.Tracer, machine *emu.Machine) serve.Span {
	if tracer.Path() == "" {
		return nil
	}
	source, queues := tracer.Attach(machine), map[uint64]*profile.Queue{}
	agentOf := func(gpu *hw.GPU) profile.Agent {
		return source.Agent(slices.IndexFunc(machine.Topology().GPUs, func(other hw.GPU) bool { return gpu != nil && other.ID == gpu.ID }))
	}
	record := func(gpu *hw.GPU, queue uint64, origin any, r profile.Record) {
		if queues[queue] == nil {
			queues[queue] = source.NewQueue(agentOf(gpu))
		}
		var isKnown bool
		if r.Cause, isKnown = origin.(profile.Cause); !isKnown {
			r.Cause = source.Submit(context.Background())
		}
		queues[queue].Record(&r)
	}
	machine.Observe(emu.Observer{
		Dispatch: func(d *counters.Dispatch) {
			record(d.GPU, d.Queue, d.Origin, profile.Record{Kind: profile.KindDispatch, Name: d.Kernel, Start: d.Start, End: d.End, Err: d.Err, Launch: profile.Launch{
				Grid: d.Grid, Block: d.Block, LDSBytes: d.LDSBytes, ScratchBytes: d.ScratchBytes, VGPRs: d.VGPRs, SGPRs: d.SGPRs,
			}})
		},
		Transfer: func(t emu.Transfer) {
			r := profile.Record{Kind: profile.KindCopy, Name: "copy", Start: t.Start, End: t.End, From: agentOf(t.From), To: agentOf(t.To), Bytes: t.Bytes}
			if t.Fill {
				r.Kind, r.Name = profile.KindFill, "fill"
			} else if t.Queue == 0 {
				r.Name = "migrate"
			}
			record(t.GPU, t.Queue, t.Origin, r)
		},
	})
	return servedSpan{tracer: tracer, source: source, within: context.Background()}
}

// A servedSpan is a [serve.Span] in a trace.
type servedSpan struct {
	tracer *profile.Tracer
	source *profile.Source
	within context.Context
	span   *profile.Span // nil for the job
}

func (s servedSpan) Call(name string) serve.Span {
	s.within, s.span = s.tracer.Call(s.within, name)
	return s
}

func (s servedSpan) Range(name string) serve.Span {
	s.within, s.span = s.tracer.Range(s.within, name)
	return s
}

func (s servedSpan) Mark(name string) { s.tracer.Mark(s.within, name) }

func (s servedSpan) Submit() any { return s.source.Submit(s.within) }

func (s servedSpan) End(err error) { s.span.Finish(err) }

// traceTransfers records what RCCL sends between nodes.
func traceTransfers(ctx context.Context) func(serve.Transfer) func() {
	tracer := tracerOf(ctx)
	if tracer.Path() == "" {
		return nil
	}
	return func(t serve.Transfer) func() {
		within, operation := tracer.Collective(ctx, "RCCL", profile.Collective{Communicator: t.Communicator, Rank: t.Rank, Ranks: t.Ranks, Bytes: t.Bytes})
		transfer := tracer.Transfer(within, "send", t.Peer, t.Bytes)
		return func() {
			transfer.End()
			operation.End()
		}
	}
}
