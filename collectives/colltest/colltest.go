// Package colltest runs a collective on made-up data, times it, and checks every byte of the result against
// the host's arithmetic. It is what `pumice coll` and the conformance suite do.
package colltest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

// ErrWrong is a result that differs from the host's.
var ErrWrong = errors.New("wrong result")

// A Case is one collective to run.
type Case struct {
	Operation Operation
	Type      collectives.Type
	Reduction collectives.Reduction
	Algorithm collectives.Algorithm
	Count     int // elements in a block; see [Operation.Blocks]
	Root      int
	InPlace   bool
}

// A Result is what a run saw on the ranks that it was given.
type Result struct {
	Algorithm collectives.Algorithm
	Time      time.Duration // of the slowest, on the machine's clock
	In, Out   [][]byte
}

// A Team is the ranks of a communicator that are in the caller's hands, each with a stream.
type Team struct {
	Comms   []*collectives.Comm
	Streams []*hip.Stream
}

// NewTeam makes the streams. Closing the team closes the communicators too, as a failure here does.
func NewTeam(comms ...*collectives.Comm) (*Team, error) {
	team := &Team{Comms: comms}
	for _, c := range comms {
		stream, err := c.Device().NewStream()
		if err != nil {
			return nil, errors.Join(err, team.Close())
		}
		team.Streams = append(team.Streams, stream)
	}
	return team, nil
}

// Close closes the communicators and the streams.
func (team *Team) Close() (err error) {
	for _, c := range team.Comms {
		err = errors.Join(err, c.Close())
	}
	for _, s := range team.Streams {
		err = errors.Join(err, s.Close())
	}
	return err
}

// Synchronize waits for every stream, and returns the first failure.
func (team *Team) Synchronize(ctx context.Context) (err error) {
	for _, s := range team.Streams {
		err = cmp.Or(err, s.Synchronize(ctx))
	}
	return err
}

type run struct {
	*Case
	*format
	ranks int
	input func(rank, index int) float64
	given [][]byte // the inputs of the team's own ranks, encoded
}

// A share is one rank's part of a run. Its buffers lie in one allocation, with guards around them.
type share struct {
	memory     *hip.Buffer[byte]
	image      []byte // what memory should hold
	dst, src   [2]int
	start, end *hip.Event
}

// Run runs a case on the team's ranks. Any others must run it too. The result is there even with [ErrWrong].
func (team *Team) Run(ctx context.Context, c Case) (result Result, err error) {
	ranks := team.Comms[0].Size()
	if c.Operation, err = ParseOperation(string(c.Operation)); err != nil {
		return result, err
	}
	if int(c.Type) >= len(formats()) || c.Count < 0 || c.Count > math.MaxInt/32/ranks || c.InPlace && c.Operation == SendRecv {
		return result, fmt.Errorf("%w: no run can be %+v", hw.ErrInvalid, c)
	}
	t := &run{Case: &c, format: &formats()[c.Type], ranks: ranks, given: make([][]byte, ranks)}
	t.input = t.inputs(&c, ranks)
	shares := make([]share, len(team.Comms))
	defer func() {
		for i := range shares {
			shares[i].close()
		}
	}()
	for i, comm := range team.Comms {
		s := &shares[i]
		if err := t.prepare(ctx, s, comm.Rank(), team.Streams[i]); err != nil {
			return result, err
		}
		result.In = append(result.In, t.given[comm.Rank()])
	}
	for i, comm := range team.Comms {
		if result.Algorithm, err = t.submit(&shares[i], comm, team.Streams[i], len(shares) < ranks); err != nil {
			return result, err
		}
	}
	if err := team.Synchronize(ctx); err != nil {
		return result, err
	}
	return result, t.check(ctx, team, shares, &result)
}

func (t *run) prepare(ctx context.Context, s *share, rank int, stream *hip.Stream) (err error) {
	const guard, filler = 24, 0xa5 // so buffers are aligned to their elements, and no more
	dstBlocks, srcBlocks := t.Operation.Blocks(t.ranks)
	block := t.Count * t.size
	s.src = [2]int{guard, guard + srcBlocks*block}
	s.dst = [2]int{s.src[1] + guard, s.src[1] + guard + dstBlocks*block}
	if t.InPlace {
		s.dst = [2]int{guard, guard + dstBlocks*block}
		if own := [2]int{guard + rank*block, guard + (rank+1)*block}; dstBlocks < srcBlocks {
			s.dst = own
		} else if srcBlocks < dstBlocks {
			s.src = own
		}
	}
	size := max(s.dst[1], s.src[1]) + guard
	if s.memory, err = hip.Alloc[byte](stream.Device(), size); err != nil {
		return err
	}
	s.image = bytes.Repeat([]byte{filler}, size)
	t.given[rank] = t.encode(srcBlocks*t.Count, func(i int) float64 { return t.input(rank, i) })
	copy(s.image[s.src[0]:], t.given[rank])
	for _, event := range []**hip.Event{&s.start, &s.end} {
		if *event, err = stream.Device().System().NewEvent(); err != nil {
			return err
		}
	}
	return s.memory.Write(ctx, stream, s.image)
}

// close frees whatever prepare has made. That fails only if the system is closed, which has freed it all.
func (s *share) close() {
	_ = s.memory.Close()
	for _, event := range []*hip.Event{s.start, s.end} {
		if event != nil {
			_ = event.Close()
		}
	}
}

func (t *run) submit(s *share, comm *collectives.Comm, stream *hip.Stream, meetFirst bool) (collectives.Algorithm, error) {
	ops := t.op(t.Case, s.memory.Slice(s.dst[0], s.dst[1]), s.memory.Slice(s.src[0], s.src[1]), comm.Rank(), t.ranks)
	algorithm, err := comm.AlgorithmFor(ops[0])
	if nothing := s.memory.Slice(0, 0); err == nil && meetFirst {
		err = comm.Do(stream, collectives.AllGather(nothing, nothing).Using(collectives.Ring))
	}
	if err == nil {
		err = stream.Record(s.start)
	}
	if err == nil {
		err = comm.Do(stream, ops...)
	}
	if err == nil {
		err = stream.Record(s.end)
	}
	return algorithm, err
}

func (t *run) check(ctx context.Context, team *Team, shares []share, result *Result) (wrong error) {
	var last []byte
	reduced := func(block int) []byte {
		if last == nil || t.Operation == ReduceScatter {
			last = t.encode(t.Count, func(i int) float64 {
				return t.reduce(t.Reduction, t.ranks, func(rank int) float64 { return t.input(rank, block*t.Count+i) })
			})
		}
		return last
	}
	for i, s := range shares {
		elapsed, err := s.end.Since(s.start)
		if err != nil {
			return err
		}
		got, err := s.memory.Download(ctx, team.Streams[i])
		if err != nil {
			return err
		}
		result.Time, result.Out = max(result.Time, elapsed), append(result.Out, got[s.dst[0]:s.dst[1]])
		rank := team.Comms[i].Rank()
		if t.expect(s.image[s.dst[0]:s.dst[1]], rank, reduced); wrong == nil && !bytes.Equal(got, s.image) {
			wrong = t.describe(&s, rank, got)
		}
	}
	return wrong
}

func (t *run) describe(s *share, rank int, got []byte) error {
	at := 0
	for got[at] == s.image[at] {
		at++
	}
	if at < s.dst[0] || at >= s.dst[1] {
		return fmt.Errorf("%w: rank %d changed a byte outside its result, at offset %d from it", ErrWrong, rank, at-s.dst[0])
	}
	index := (at - s.dst[0]) / t.size
	at = s.dst[0] + index*t.size
	return fmt.Errorf("%w: element %d of rank %d has the bytes %x, not %x", ErrWrong, index, rank, got[at:][:t.size], s.image[at:][:t.size])
}
