package driver

import (
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// A Usage is what a process has of one GPU.
type Usage struct {
	GPU       hw.GPUID
	VRAM, GTT uint64 // bytes that it has allocated; imports do not count
	CopyTime  time.Duration
	Queues    []QueueUsage
}

// A QueueUsage describes a queue.
type QueueUsage struct {
	ID       kfd.QueueID
	Type     kfd.QueueType
	RingSize uint64
}

// Usage has an entry for each of the process's GPUs.
func (p *Process) Usage() []Usage {
	p.sched.Lock()
	defer p.sched.Unlock()
	all := make([]Usage, len(p.vms))
	for i, v := range p.vms {
		u := Usage{GPU: v.ID, CopyTime: v.copyTime}
		for _, b := range p.buffers {
			switch {
			case b.device != v.device || b.asked == 0:
			case b.Flags&kfd.AllocVRAM != 0:
				u.VRAM += b.Size
			case b.Flags&(kfd.AllocGTT|kfd.AllocUserPtr) != 0:
				u.GTT += b.Size
			}
		}
		for _, q := range p.queues {
			if q != nil && q.vm == v {
				u.CopyTime += q.ring.CopyTime
				u.Queues = append(u.Queues, QueueUsage{q.ID, q.kind, q.ring.RingSize})
			}
		}
		all[i] = u
	}
	return all
}
