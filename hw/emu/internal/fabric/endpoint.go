package fabric

import (
	"fmt"
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw"
)

// An Endpoint is the state of a [hw.Endpoint]. Its user does the waiting.
type Endpoint struct {
	Addr hw.EndpointAddr
	// Wake is called when [Endpoint.Take] may have a new answer.
	Wake func()

	fabric      *Fabric
	node, port  int
	secret      hw.Secret
	closed      bool
	connections []*connection // oldest first, so that ties fall the same way on every run
	byPeer      map[hw.EndpointAddr]*connection
}

// A connection is what one endpoint knows of another.
type connection struct {
	self   *Endpoint
	peer   hw.EndpointAddr
	remote *connection // nil if nobody answers there
	route  Route       // to the peer
	since  time.Duration

	inbox []delivery
	last  time.Duration // when the newest of them arrives
	ended bool

	breaks  time.Duration
	culprit *Link
}

// A delivery is a message, or with a cause the end of its connection.
type delivery struct {
	at    time.Duration
	data  []byte
	cause error
}

const addrFormat = "node%d:%d"

// Listen opens an endpoint on a node.
func (f *Fabric) Listen(node int, secret hw.Secret, wake func()) *Endpoint {
	port := len(f.endpoints)
	e := &Endpoint{
		Addr: hw.EndpointAddr(fmt.Sprintf(addrFormat, node, port)), Wake: wake,
		fabric: f, node: node, port: port, secret: secret, byPeer: map[hw.EndpointAddr]*connection{},
	}
	f.endpoints = append(f.endpoints, e)
	return e
}

func (e *Endpoint) add(peer hw.EndpointAddr, node int, now time.Duration) *connection {
	c := &connection{self: e, peer: peer, route: e.fabric.Between(e.node, node), since: now}
	c.forecast()
	e.connections = append(e.connections, c)
	e.byPeer[peer] = c
	if c.culprit != nil {
		e.Wake()
	}
	return c
}

func (c *connection) forecast() { c.breaks, c.culprit = c.route.Breaks(c.since, c.self.fabric.Timeout) }

func (e *Endpoint) connect(to hw.EndpointAddr, now time.Duration) (*connection, error) {
	if c := e.byPeer[to]; c != nil {
		return c, nil
	}
	f := e.fabric
	var node, port int
	if _, err := fmt.Sscanf(string(to), addrFormat, &node, &port); err != nil || node < 0 || node >= f.Nodes || port < 0 {
		return nil, fmt.Errorf("%w: %q is not an address on this machine's network", hw.ErrInvalid, to)
	}
	c := e.add(to, node, now)
	var peer *Endpoint
	if port < len(f.endpoints) {
		peer = f.endpoints[port]
	}
	switch {
	case peer == e:
		c.remote = c
	case peer == nil || peer.Addr != to || peer.secret != e.secret:
		c.expect(delivery{at: c.route.Carry(now, 0), cause: hw.ErrPeerLost})
	default:
		c.remote = peer.add(e.Addr, e.node, now)
		c.remote.remote = c
	}
	return c, nil
}

func (c *connection) expect(d delivery) {
	if c.ended || c.self.closed {
		return
	}
	c.last = max(c.last, d.at)
	d.at = c.last
	c.inbox = append(c.inbox, d)
	if len(c.inbox) == 1 {
		c.self.Wake()
	}
}

func errClosed() error { return fmt.Errorf("the endpoint is %w", hw.ErrClosed) }

// Send puts a message on its way.
func (e *Endpoint) Send(to hw.EndpointAddr, data []byte, now time.Duration) error {
	if e.closed {
		return errClosed()
	}
	if len(data) > hw.MaxMessage {
		return fmt.Errorf("%w: a message of %d bytes, and the limit is %d", hw.ErrInvalid, len(data), hw.MaxMessage)
	}
	c, err := e.connect(to, now)
	if err == nil && c.remote != nil && !c.ended {
		c.remote.expect(delivery{at: c.route.Carry(now, uint64(len(data))), data: data})
	}
	return err
}

// Take returns what has arrived by now. If nothing has, wait is the time until something will, or [Never].
func (e *Endpoint) Take(now time.Duration) (message hw.Message, wait time.Duration, err error) {
	if e.closed {
		return message, 0, errClosed()
	}
	var first *connection
	due := Never
	for _, c := range e.connections {
		at := c.breaks
		if len(c.inbox) > 0 {
			at = min(at, c.inbox[0].at)
		}
		if !c.ended && at < due {
			first, due = c, at
		}
	}
	switch {
	case first == nil:
		return message, Never, nil
	case due > now:
		return message, due - now, nil
	case due == first.breaks:
		return message, 0, first.end(hw.ErrLinkDown, first.culprit.Name, e.fabric.silence())
	}
	next := first.inbox[0]
	first.inbox = slices.Delete(first.inbox, 0, 1)
	if next.cause == nil {
		return hw.Message{From: first.peer, Data: next.data}, 0, nil
	}
	detail := ""
	if first.remote == nil {
		detail = "no endpoint of this job listens there"
	}
	return message, 0, first.end(next.cause, fmt.Sprintf("%s-%s", e.Addr, first.peer), detail)
}

func (c *connection) end(cause error, link, detail string) error {
	c.ended, c.inbox = true, nil
	return &hw.LinkError{Peer: c.peer, Link: link, Cause: cause, Detail: detail}
}

// Close ends the endpoint. Its peers learn the cause after its last message.
func (e *Endpoint) Close(now time.Duration, cause error) error {
	if e.closed {
		return errClosed()
	}
	e.closed, e.fabric.endpoints[e.port] = true, nil
	for _, c := range e.connections {
		c.inbox = nil
		if c.remote != nil {
			c.remote.expect(delivery{at: c.route.Carry(now, 0), cause: cause})
		}
	}
	e.Wake()
	return nil
}
