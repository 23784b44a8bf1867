package driver

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/aql"
)

// An origin is what a trace says has submitted some of a queue's packets.
type origin struct {
	first, end uint64 // indexes of packets, or for a copy queue of bytes
	value      any
}

// maxOrigins bounds what a program can make a queue keep. No ring has more packets.
const maxOrigins = 1 << 17

// Reserved gives the origin of packets that are about to be written to the queue whose amd_queue_t lies at an address.
func (p *Process) Reserved(queue hw.Addr, first, count uint64, value any) {
	_ = p.locked(func() error { // a process that is gone has no queues
		for _, q := range p.queues {
			if q != nil && q.ring.ReadPointer == queue+aql.ReadIndexOffset {
				q.addOrigin(origin{first, first + count, value})
			}
		}
		return nil
	})
}

// Copying gives the origin, which may be nil, of what is written to the process's copy queues from now on.
func (p *Process) Copying(value any) {
	_ = p.locked(func() error { // likewise
		for _, q := range p.queues {
			if q == nil || q.engines == nil {
				continue
			}
			if read, written := q.ring.Indexes(); read < written {
				q.addOrigin(origin{read, written, p.copyOrigin})
			}
		}
		p.copyOrigin = value
		return nil
	})
}

func (q *Queue) addOrigin(o origin) {
	read, _ := q.ring.Indexes()
	for len(q.origins) > 0 && (q.origins[0].end <= read || len(q.origins) == maxOrigins) {
		q.origins = q.origins[1:]
	}
	q.origins = append(q.origins, o)
}

// originAt goes by the first that was given for a packet.
func (q *Queue) originAt(index uint64) any {
	if i := slices.IndexFunc(q.origins, func(o origin) bool { return o.first <= index && index < o.end }); i >= 0 {
		return q.origins[i].value
	}
	if q.engines != nil {
		return q.process.copyOrigin
	}
	return nil
}
