package colltest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

// An Operation is the collective of a [Case].
type Operation string

// The operations.
const (
	AllReduce     Operation = "allreduce"
	ReduceScatter Operation = "reducescatter"
	AllGather     Operation = "allgather"
	Broadcast     Operation = "broadcast"
	Reduce        Operation = "reduce"
	AllToAll      Operation = "alltoall"
	// AllToAllV sends a part of each block, whose length differs from pair to pair.
	AllToAllV Operation = "alltoallv"
	Gather    Operation = "gather"
	Scatter   Operation = "scatter"
	// SendRecv has each rank send to the next. It has no form in place.
	SendRecv Operation = "sendrecv"
)

// Operations lists them all.
func Operations() []Operation {
	return []Operation{AllReduce, ReduceScatter, AllGather, Broadcast, Reduce, AllToAll, AllToAllV, Gather, Scatter, SendRecv}
}

// ParseOperation takes any letter case, with or without dashes and underscores.
func ParseOperation(name string) (Operation, error) {
	o := Operation(strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name)))
	if !slices.Contains(Operations(), o) {
		return "", fmt.Errorf("%w: no operation is called %q; use one of %v", hw.ErrInvalid, name, Operations())
	}
	return o, nil
}

// Reduces reports whether the operation uses a reduction.
func (o Operation) Reduces() bool { return o == AllReduce || o == ReduceScatter || o == Reduce }

// HasAlgorithms reports whether the operation has a choice of them.
func (o Operation) HasAlgorithms() bool { return o.Reduces() || o == AllGather || o == Broadcast }

// Blocks is how many times a case's Count the two buffers hold.
func (o Operation) Blocks(ranks int) (dst, src int) {
	switch o {
	case ReduceScatter, Scatter:
		return 1, ranks
	case AllGather, Gather:
		return ranks, 1
	case AllToAll, AllToAllV:
		return ranks, ranks
	}
	return 1, 1
}

// BusFactor turns the larger buffer's bytes a second into those on a rank's link, as nccl-tests does.
func (o Operation) BusFactor(ranks int) float64 {
	share := float64(ranks-1) / float64(ranks)
	switch o {
	case AllReduce:
		return 2 * share
	case Broadcast, Reduce, SendRecv:
		return float64(min(ranks-1, 1))
	}
	return share
}

// between is how much of a block two ranks exchange in an AllToAllV.
func (c *Case) between(a, b int) int { return c.Count * ((a + b) % 4) / 3 }

func ops[T collectives.Element](c *Case, dstBytes, srcBytes hip.Memory, rank, ranks int) []collectives.Op {
	dst, src := hip.As[T](dstBytes), hip.As[T](srcBytes)
	var op collectives.Op
	switch c.Operation {
	case AllReduce:
		op = collectives.AllReduce(dst, src, c.Reduction)
	case ReduceScatter:
		op = collectives.ReduceScatter(dst, src, c.Reduction)
	case AllGather:
		op = collectives.AllGather(dst, src)
	case Broadcast:
		op = collectives.Broadcast(dst, src, c.Root)
	case Reduce:
		op = collectives.Reduce(dst, src, c.Reduction, c.Root)
	case AllToAll:
		op = collectives.AllToAll(dst, src)
	case AllToAllV:
		blocks := make([]collectives.Block, ranks)
		for peer := range blocks {
			blocks[peer] = collectives.Block{Start: peer * c.Count, Count: c.between(rank, peer)}
		}
		op = collectives.AllToAllV(dst, blocks, src, blocks)
	case Gather:
		op = collectives.Gather(dst, src, c.Root)
	case Scatter:
		op = collectives.Scatter(dst, src, c.Root)
	case SendRecv:
		return []collectives.Op{collectives.Send(src, (rank+1)%ranks), collectives.Recv(dst, (rank+ranks-1)%ranks)}
	}
	return []collectives.Op{op.Using(c.Algorithm)}
}

// expect writes a rank's result over what its dst held before. Reduced gives a block of the reduction.
func (t *run) expect(want []byte, rank int, reduced func(block int) []byte) {
	blockOf := func(owner, block, count int) []byte {
		if given := t.given[owner]; given != nil {
			return given[block*t.Count*t.size:][:count*t.size]
		}
		return t.encode(count, func(i int) float64 { return t.input(owner, block*t.Count+i) })
	}
	switch o := t.Operation; {
	case (o == Reduce || o == Gather) && rank != t.Root:
	case o == AllReduce || o == Reduce:
		copy(want, reduced(0))
	case o == ReduceScatter:
		copy(want, reduced(rank))
	case o == Broadcast:
		copy(want, blockOf(t.Root, 0, t.Count))
	case o == Scatter:
		copy(want, blockOf(t.Root, rank, t.Count))
	case o == SendRecv:
		copy(want, blockOf((rank+t.ranks-1)%t.ranks, 0, t.Count))
	default:
		for peer := range t.ranks {
			block, count := rank, t.Count
			if o == AllToAllV {
				count = t.between(rank, peer)
			} else if o != AllToAll {
				block = 0
			}
			copy(want[peer*t.Count*t.size:], blockOf(peer, block, count))
		}
	}
}
