package conformance

import (
	"context"
	"fmt"
	"strings"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/collectives/colltest"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/tcp"
)

func collectiveCases() []Case {
	return []Case{
		{"collectives/operations", collectiveOperations},
		{"collectives/types", collectiveTypes},
		{"collectives/average", collectiveAverage},
		{"collectives/two-nodes", collectiveTwoNodes},
		{"collectives/join", collectiveJoin},
		{"collectives/split", collectiveSplit},
		{"collectives/graph", collectiveGraph},
		{"collectives/mismatch", collectiveMismatch},
		{"collectives/status-and-abort", collectiveStatusAndAbort},
		{"collectives/peer-leaves", collectivePeerLeaves},
	}
}

var (
	algorithms = []collectives.Algorithm{collectives.Ring, collectives.Tree, collectives.Direct}
	// smallBuffers make even modest operations reuse their slots.
	smallBuffers = collectives.Options{BufferBytes: 1 << 20}
)

func (t *tester) teamOf(comms ...*collectives.Comm) *colltest.Team {
	team := must(colltest.NewTeam(comms...))
	t.closeAtEnd(team.Close)
	return team
}

// ranks deals ranks out to the GPUs, so that a machine with one has them all on it.
func (t *tester) ranks(n int) *colltest.Team {
	all := t.system().Devices()
	devices := table(n, func(i int) *hip.Device { return all[i%len(all)] })
	return t.teamOf(must(collectives.NewAll(t.ctx, devices, smallBuffers))...)
}

// network is the machine's own, or else loopback.
func (t *tester) network(sys *hip.System) hw.Network {
	if machine, ok := sys.Runtime().Host().(hw.Networked); ok {
		return machine.Network()
	}
	return must(tcp.New(tcp.Config{}))
}

// apart is a network on which each endpoint seems to have a host of its own.
type apart struct {
	hw.Network
	hosts int
}

func (a *apart) Host() string {
	a.hosts++
	return fmt.Sprint("host", a.hosts)
}

// twoNodes has ranks 0 and 1 in one system and rank 2 in another, with which they share no memory.
func (t *tester) twoNodes() *colltest.Team { return t.twoNodesOn(t.network(t.system())) }

func (t *tester) twoNodesOn(network hw.Network) *colltest.Team {
	options := smallBuffers
	options.Network = &apart{Network: network}
	devices := []*hip.Device{t.gpu(), t.lastGPU(), t.newSystem().Devices()[0]}
	return t.teamOf(must(collectives.NewAll(t.ctx, devices, options))...)
}

func (t *tester) try(team *colltest.Team, c colltest.Case) {
	if _, err := team.Run(t.ctx, c); err != nil {
		failf("%+v: %w", c, err)
	}
}

func (t *tester) tryEveryOperation(team *colltest.Team) {
	for i, operation := range colltest.Operations() {
		for j, algorithm := range algorithms {
			if j == 0 || operation.HasAlgorithms() {
				t.try(team, colltest.Case{
					Operation: operation, Algorithm: algorithm, Type: collectives.TypeOf[int32](), Count: 257,
					Root: 1, InPlace: (i+j)%2 == 0 && operation != colltest.SendRecv,
				})
			}
		}
	}
}

func collectiveOperations(t *tester) { t.tryEveryOperation(t.ranks(3)) }

func collectiveTypes(t *tester) {
	team := t.ranks(2)
	for _, element := range colltest.Types() {
		for reduction := range collectives.Avg + 1 {
			t.try(team, colltest.Case{Operation: colltest.Reduce, Algorithm: collectives.Ring, Type: element, Reduction: reduction, Count: 33})
		}
	}
}

// perRank gives each rank a buffer that holds one more than its rank.
func (t *tester) perRank(team *colltest.Team) []*hip.Buffer[float32] {
	return table(len(team.Comms), func(rank int) *hip.Buffer[float32] {
		return must(hip.Upload(t.ctx, team.Streams[rank], []float32{float32(rank + 1)}))
	})
}

func reduceInPlace(team *colltest.Team, rank int, buffer *hip.Buffer[float32], r collectives.Reduction, a collectives.Algorithm) {
	check(team.Comms[rank].Do(team.Streams[rank], collectives.AllReduce(buffer, buffer, r).Using(a)))
}

func collectiveAverage(t *tester) {
	team := t.ranks(4)
	for _, algorithm := range algorithms {
		buffers := t.perRank(team)
		for rank, buffer := range buffers {
			reduceInPlace(team, rank, buffer, collectives.Avg, algorithm)
		}
		for rank, buffer := range buffers {
			equal("the average by "+algorithm.String(), must(buffer.Download(t.ctx, team.Streams[rank]))[0], 2.5)
		}
	}
}

func collectiveTwoNodes(t *tester) {
	team := t.twoNodes()
	equal("the number of nodes", team.Comms[0].Nodes(), 2)
	equal("the transport between nodes", team.Comms[0].Transports()[2], collectives.Network)
	t.tryEveryOperation(team)
	t.try(team, colltest.Case{Operation: colltest.AllReduce, Count: 700_001})
}

func collectiveJoin(t *tester) {
	devices := []*hip.Device{t.gpu(), t.newSystem().Devices()[0]}
	options := table(2, func(rank int) collectives.Options {
		return collectives.Options{Network: t.network(devices[rank].System()), BufferBytes: smallBuffers.BufferBytes}
	})
	invitation := must(collectives.Invite(devices[0], options[0]))
	var id collectives.ID
	check(id.UnmarshalText(must(invitation.ID.MarshalText())))
	comms := make([]*collectives.Comm, 2)
	together(2, func(rank int) {
		if rank == 0 {
			comms[0] = must(invitation.Admit(t.ctx, 2))
		} else {
			comms[1] = must(collectives.Join(t.ctx, devices[1], id, 1, 2, options[1]))
		}
	})
	team := t.teamOf(comms...)
	equalSlices("the transports", comms[0].Transports(), []collectives.Transport{collectives.Self, collectives.IPCMemory})
	t.try(team, colltest.Case{Operation: colltest.AllReduce, Count: 700_001})
}

func collectiveSplit(t *tester) {
	parents, children := t.ranks(3).Comms, make([]*collectives.Comm, 3)
	together(3, func(rank int) {
		children[rank] = must(parents[rank].Split(t.ctx, []int{7, collectives.NoColor, 7}[rank], -rank))
	})
	expect(children[1] == nil, "the rank without a colour has a communicator")
	team := t.teamOf(children[2], children[0])
	equalSlices("the new ranks", []int{children[2].Rank(), children[0].Rank()}, []int{0, 1})
	t.try(team, colltest.Case{Operation: colltest.AllGather, Count: 33})
}

func collectiveGraph(t *tester) {
	team := t.ranks(2)
	buffers := t.perRank(team)
	graphs := table(2, func(rank int) *hip.GraphExec {
		check(team.Streams[rank].BeginCapture())
		reduceInPlace(team, rank, buffers[rank], collectives.Sum, collectives.Auto)
		return must(must(team.Streams[rank].EndCapture()).Instantiate())
	})
	for launch := range 6 {
		check(graphs[launch%2].Launch(team.Streams[launch%2]))
	}
	equal("the sum after three launches", must(buffers[1].Download(t.ctx, team.Streams[1]))[0], 12)
}

func failsSaying(err, kind error, words ...string) {
	failsWith(err, kind)
	for _, word := range words {
		expect(strings.Contains(err.Error(), word), "the error %q does not say %q", err, word)
	}
}

func collectiveMismatch(t *tester) {
	team := t.ranks(2)
	for rank, buffer := range t.perRank(team) {
		reduceInPlace(team, rank, buffer.Slice(0, rank), collectives.Sum, collectives.Ring)
	}
	for rank, stream := range team.Streams {
		failsSaying(stream.Synchronize(t.ctx), collectives.ErrMismatch, "rank 0 is in AllReduce of 0 f32", "rank 1 is in AllReduce of 1 f32")
		failsWith(team.Comms[rank].Err(), collectives.ErrMismatch)
	}
}

// awaitStart returns once rank 0 is in its first collective.
func (t *tester) awaitStart(team *colltest.Team) collectives.Report {
	for {
		if report := team.Comms[0].Status(t.ctx); len(report[0].WaitingFor) > 0 {
			return report
		}
		check(t.runtime().Host().Poll(t.ctx))
		check(context.Cause(t.ctx))
	}
}

func collectiveStatusAndAbort(t *tester) {
	team := t.twoNodes()
	buffers := t.perRank(team)
	reduceInPlace(team, 0, buffers[0], collectives.Sum, collectives.Ring)
	report := t.awaitStart(team)
	equalSlices("the ranks that are behind", report.Behind(), []int{1, 2})
	expect(strings.Contains(report.String(), "rank 2: has started nothing; behind, for others have reached collective 1 (AllReduce"), "the report is %q", report)
	team.Comms[2].Abort()
	failsSaying(team.Streams[0].Synchronize(t.ctx), collectives.ErrAborted, "by rank 2")
}

func collectivePeerLeaves(t *tester) {
	team := t.twoNodes()
	for rank, buffer := range t.perRank(team)[:2] {
		reduceInPlace(team, rank, buffer, collectives.Sum, collectives.Ring)
	}
	t.awaitStart(team)
	check(team.Comms[2].Close())
	for _, stream := range team.Streams[:2] {
		failsSaying(stream.Synchronize(t.ctx), hw.ErrPeerClosed, "rank 2, which has left")
	}
}
