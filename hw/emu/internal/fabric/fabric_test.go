package fabric

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
)

// newFabric has two nodes of three GPUs, of which the first two share an XGMI link. The network carries a byte in a nanosecond.
func newFabric() *Fabric {
	return New(Config{
		Topology: &hw.Topology{
			GPUs:  []hw.GPU{{Node: 1}, {Node: 2}, {Node: 3}},
			Links: []hw.Link{{From: 1, To: 2, Kind: hw.XGMI}, {From: 2, To: 1, Kind: hw.XGMI}},
		},
		Nodes: 2, NetworkMegabytesPerSecond: 1000, NetworkLatency: 100, Timeout: time.Millisecond,
	})
}

func TestRoutes(t *testing.T) {
	f := newFabric()
	names := func(r Route) (names []string) {
		for _, hop := range r {
			names = append(names, hop.Name)
		}
		return names
	}
	assert.Empty(t, f.Inside(0, 1, 1))
	assert.Equal(t, []string{"node1/xgmi0-1"}, names(f.Inside(1, 1, 0)))
	assert.Equal(t, []string{"node0/pcie0", "node0/pcie2"}, names(f.Inside(0, 0, 2)))
	assert.Equal(t, []string{"node0/pcie1"}, names(f.Inside(0, Host, 1)))
	assert.Equal(t, []string{"node1/net", "switch/node0-node1", "node0/net"}, names(f.Between(1, 0)))
}

func TestTransfersTakeTurnsInEachDirection(t *testing.T) {
	f := newFabric()
	assert.EqualValues(t, 1000+100, f.Between(0, 1).Carry(0, 1000))
	assert.EqualValues(t, 2000+100, f.Between(0, 1).Carry(0, 1000))
	assert.EqualValues(t, 1000+100, f.Between(1, 0).Carry(0, 1000), "the other way")
	assert.EqualValues(t, 8+100, f.Between(0, 1).Carry(0, 8), "a short one slips between")
}

func TestSlowdownsAndDelaysLastForTheirSpan(t *testing.T) {
	f := newFabric()
	f.Afflict(Trouble{From: 10_000, Until: 20_000, Slowdown: 3, Delay: 7}, f.NetworkLink(0))
	assert.EqualValues(t, 1000+100, f.Between(0, 1).Carry(0, 1000))
	assert.EqualValues(t, 13_000+107, f.Between(0, 1).Carry(10_000, 1000))
	assert.EqualValues(t, 21_000+100, f.Between(0, 1).Carry(20_000, 1000))
}

func (tr Trouble) isDownAt(t time.Duration) bool {
	return tr.From <= t && t < tr.Until && (tr.Period == 0 || (t-tr.From)%tr.Period < tr.Period-tr.Period/2)
}

func randomOutage(random *rand.Rand) Trouble {
	from := time.Duration(random.IntN(100))
	return Trouble{Down: true, From: from, Until: from + time.Duration(random.IntN(100)), Period: time.Duration(random.IntN(2) * (2 + random.IntN(30)))}
}

func TestOutagesAgreeWithAWalkThroughEachNanosecond(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		link := &Link{MegabytesPerSecond: 1000, Troubles: []Trouble{randomOutage(random), randomOutage(random)}}
		isDown := func(t time.Duration) bool {
			return slices.ContainsFunc(link.Troubles, func(tr Trouble) bool { return tr.isDownAt(t) })
		}
		start, bytes := time.Duration(random.IntN(150)), random.Uint64N(60)
		want := start
		for left := bytes; left > 0 || isDown(want); want++ {
			if !isDown(want) {
				left--
			}
		}
		require.Equal(t, want, Route{{Link: link}}.Carry(start, bytes), "%d bytes at %d through %+v", bytes, start, link.Troubles)
	}
}

func TestARouteBreaksOnceALinkHasBeenDownForTheTimeOut(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 5000 {
		link := &Link{Troubles: []Trouble{randomOutage(random), randomOutage(random)}}
		since, timeout := time.Duration(random.IntN(150)), time.Duration(1+random.IntN(40))
		want, down := Never, time.Duration(0)
		for now := since; now < 200 && want == Never; now++ {
			down++
			if !slices.ContainsFunc(link.Troubles, func(tr Trouble) bool { return tr.isDownAt(now) }) {
				down = 0
			}
			if down == timeout {
				want = now + 1
			}
		}
		got, _ := Route{{Link: link}}.Breaks(since, timeout)
		require.Equal(t, want, got, "since %d with a time-out of %d through %+v", since, timeout, link.Troubles)
	}
}

func TestACopyFailsOnADeadLink(t *testing.T) {
	f := newFabric()
	route := f.Inside(0, 0, 1)
	f.Afflict(Trouble{Down: true, From: 50, Until: Never}, route[0].Link)
	when, fault := f.Copy(route, 0, 1<<20)
	require.NotNil(t, fault)
	assert.ErrorIs(t, fault, hw.ErrLinkDown)
	assert.Contains(t, fault.Detail, "node0/xgmi0-1")
	assert.Equal(t, 50+f.Timeout, when)
}

func TestMessagesArriveInOrderAndThenTheEnd(t *testing.T) {
	f := newFabric()
	a, b := f.Listen(0, hw.Secret{}, func() {}), f.Listen(1, hw.Secret{}, func() {})
	require.NoError(t, a.Send(b.Addr, make([]byte, 5000), 0))
	require.NoError(t, a.Send(b.Addr, []byte("short"), 0))
	require.NoError(t, a.Close(0, hw.ErrPeerLost))

	_, wait, err := b.Take(0)
	require.NoError(t, err)
	assert.EqualValues(t, 5000+100, wait)
	for _, size := range []int{5000, len("short")} {
		message, _, err := b.Take(wait)
		require.NoError(t, err)
		assert.Equal(t, a.Addr, message.From)
		assert.Len(t, message.Data, size)
	}
	_, _, err = b.Take(wait)
	assert.ErrorIs(t, err, hw.ErrPeerLost)
}

func TestAnotherJobsEndpointIsNotReached(t *testing.T) {
	f := newFabric()
	a, b := f.Listen(0, hw.Secret{1}, func() {}), f.Listen(1, hw.Secret{2}, func() {})
	require.NoError(t, a.Send(b.Addr, []byte("hello"), 0))
	_, _, err := a.Take(time.Second)
	assert.ErrorIs(t, err, hw.ErrPeerLost)
	_, wait, _ := b.Take(time.Second)
	assert.Equal(t, Never, wait)
	assert.ErrorIs(t, a.Send("node2:0", nil, 0), hw.ErrInvalid)
}
