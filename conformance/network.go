package conformance

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/pumice-gpu/pumice/collectives"
	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
)

func networkCases() []Case {
	return []Case{
		{"network/order-and-close", networkOrderAndClose},
		{"collectives/link-down", func(t *tester) { collectiveLosesLink(t, hw.ErrLinkDown) }},
		{"collectives/peer-lost", func(t *tester) { collectiveLosesLink(t, hw.ErrPeerLost) }},
	}
}

// A short message must not overtake a long one, and a close comes after both.
func networkOrderAndClose(t *tester) {
	network := t.network(t.system())
	sender, receiver := must(network.Listen(hw.Secret{1})), must(network.Listen(hw.Secret{1}))
	t.closeAtEnd(sender.Close)
	t.closeAtEnd(receiver.Close)
	sizes := []int{1 << 20, 1, 4097}
	for _, size := range sizes {
		check(sender.Send(receiver.Addr(), noise(size)))
	}
	failsWith(sender.Send(receiver.Addr(), make([]byte, hw.MaxMessage+1)), hw.ErrInvalid)
	for _, size := range sizes {
		message := must(receiver.Receive(t.ctx))
		equal("the sender", message.From, sender.Addr())
		equalSlices("the message", message.Data, noise(size))
	}
	check(sender.Close())
	failsWith(errOf(receiver.Receive(t.ctx)), hw.ErrPeerClosed)
}

// A cable is a network that fails once it has carried so many bytes. No backend can be told to break a real link,
// so the cable turns the messages that follow into the errors that a broken one gives.
type cable struct {
	hw.Network
	cause     error
	remaining atomic.Int64
}

const cableName = "the suite's cable"

func (c *cable) Listen(secret hw.Secret) (hw.Endpoint, error) {
	endpoint, err := c.Network.Listen(secret)
	return &plug{endpoint, c, map[hw.EndpointAddr]bool{}}, err
}

type plug struct {
	hw.Endpoint
	cable *cable
	lost  map[hw.EndpointAddr]bool
}

func (p *plug) Receive(ctx context.Context) (hw.Message, error) {
	for {
		message, err := p.Endpoint.Receive(ctx)
		if err != nil || p.cable.remaining.Add(-int64(len(message.Data))) >= 0 {
			return message, err
		}
		if !p.lost[message.From] {
			p.lost[message.From] = true
			tellOtherEnd := p.Send(message.From, []byte{0})
			return hw.Message{}, errors.Join(&hw.LinkError{Peer: message.From, Link: cableName, Cause: p.cable.cause}, tellOtherEnd)
		}
	}
}

// The link fails in the middle of an all-reduce.
func collectiveLosesLink(t *tester, cause error) {
	const count = 100_000
	link := &cable{Network: t.network(t.system()), cause: cause}
	link.remaining.Store(2 * count)
	team := t.twoNodesOn(link)
	for rank, stream := range team.Streams {
		buffer := must(hip.Upload(t.ctx, stream, make([]float32, count)))
		reduceInPlace(team, rank, buffer, collectives.Sum, collectives.Ring)
	}
	for rank, stream := range team.Streams {
		failsSaying(stream.Synchronize(t.ctx), cause, cableName)
		failsWith(team.Comms[rank].Err(), cause)
	}
}
