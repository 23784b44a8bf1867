package compute

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
)

// A round aims at roundBudget instructions: enough to share among threads, and few enough that faults,
// cancellation and other queues are not kept waiting. Its width, in workgroups of one dispatch, follows
// from what they executed in the round before, and so never from the host.
const (
	roundBudget = 4 << 20
	firstWidth  = 128
	minWidth    = 64

	// A round starts no more workgroups than have this much scratch memory, unless they are few.
	scratchPerRound = 4 << 20
)

// The cost model orders events; it does not predict speed.
const (
	cyclesPerInstruction = 4
	cyclesPerRound       = 500 // about a trip to memory, which is what a commit stands for
)

// Busy reports whether some dispatch is unfinished.
func (p *Pool) Busy() bool { return p.unfinished > 0 || len(p.round) > 0 }

// Round advances every GPU by one round, and returns the virtual time that it took. If ctx ends first it
// reports false, and the next call carries the same round on.
func (p *Pool) Round(ctx context.Context) (elapsed time.Duration, complete bool) {
	start := time.Now()
	if len(p.round) == 0 {
		p.choose()
	}
	chosen := time.Since(start)
	complete = p.threads.run(ctx)
	ran := time.Since(start)
	p.hostTime += ran
	p.serialTime += chosen
	if !complete {
		return 0, false
	}
	p.caches = slices.DeleteFunc(p.caches, func(c *mem.Cache) bool { return c.CanWait() && !p.synchronises(c) })
	p.syncCaches()
	p.commit()
	p.syncCaches()
	p.caches = p.caches[:0]
	p.retireEnded()
	rest := time.Since(start) - ran
	p.shareHostTime(p.hostTime+rest, p.serialTime+rest)
	p.hostTime, p.serialTime = 0, 0
	return p.conclude(), true
}

// choose lists the workgroups of the next round, in the order of its commit phase.
func (p *Pool) choose() {
	p.arbitrate()
	for _, gpu := range p.gpus {
		for _, d := range gpu.dispatches {
			if d.launch.BeforeRound != nil {
				d.launch.BeforeRound(d)
			}
			p.round = d.choose(p.round)
			if c := d.launch.Space.Cache(); c != nil && !slices.Contains(p.caches, c) {
				p.caches = append(p.caches, c)
			}
		}
	}
	if p.seed != 0 {
		p.random.Shuffle(len(p.round), func(i, j int) { p.round[i], p.round[j] = p.round[j], p.round[i] })
	}
	p.threads.begin(p.round)
}

// choose prefers workgroups that have started, to keep few in flight. It always leaves room for new ones,
// because the others may be waiting for them.
func (d *Dispatch) choose(round []*group) []*group {
	if d.away() || d.fault != nil {
		return round
	}
	mayStart := d.place() && !d.scratchIsBusy()
	if d.gpu.pool.preemptEvery > 0 {
		return d.chooseBriefly(round, mayStart)
	}
	resumed := min(len(d.waiting), d.width)
	round = append(round, d.waiting[:resumed]...)
	d.waiting = slices.Delete(d.waiting, 0, resumed)
	d.running = resumed

	room := max(d.width-resumed, minWidth/8)
	if !mayStart {
		room = 0
	} else if d.scratch.count > 0 {
		room = min(room, max(scratchPerRound/(d.waves*int(d.env.ScratchBytes)), minWidth/2))
	}
	for range room {
		g := d.admit()
		if g == nil {
			break
		}
		round = append(round, g)
		d.running++
	}
	return round
}

// syncCaches lets programs see what a phase has stored in their own memory, and the next phase see what they have.
func (p *Pool) syncCaches() {
	for _, c := range p.caches {
		fault := c.Sync()
		if fault == nil {
			continue
		}
		for _, g := range p.round {
			if d := g.dispatch; d.launch.Space.Cache() == c && d.fault == nil {
				d.fault = cmp.Or(g.fault, new(*fault))
			}
		}
	}
}

// synchronises reports whether a workgroup that uses a cache waits at an ordered operation, or may end its dispatch.
func (p *Pool) synchronises(c *mem.Cache) bool {
	return slices.ContainsFunc(p.round, func(g *group) bool {
		d := g.dispatch
		return d.launch.Space.Cache() == c && (g.ordered || g.fault != nil || d.done || g.frame == nil && d.started == d.size)
	})
}

func (p *Pool) commit() {
	for _, g := range p.round {
		d := g.dispatch
		if d.done || d.fault != nil {
			continue
		}
		if g.ordered && g.fault == nil {
			p.workers[0].take(g, (*worker).commit)
		}
		d.fault = g.fault
	}
}

// retireEnded also adds up the work of the round.
func (p *Pool) retireEnded() {
	for _, g := range p.round {
		d := g.dispatch
		d.spent += g.stats.Instructions
		p.sincePreemption += g.stats.Instructions
		d.longest = max(d.longest, g.stats.Instructions)
		d.slept = max(d.slept, g.slept)
		d.stats.Add(&g.stats)
		if g.frame == nil || d.done {
			d.retire(g)
		} else {
			g.stats, g.slept = Stats{}, 0
			d.waiting = append(d.waiting, g)
		}
	}
	clear(p.round)
	p.round, p.runTimeKnown = p.round[:0], false
}

// conclude gives the virtual time of the round.
func (p *Pool) conclude() (elapsed time.Duration) {
	for _, gpu := range p.gpus {
		if len(gpu.dispatches) > 0 {
			took := gpu.conclude()
			gpu.sliceUsed += took
			elapsed = max(elapsed, took)
		}
	}
	return elapsed
}

// shareHostTime charges the dispatches of a round by their instructions.
func (p *Pool) shareHostTime(whole, serial time.Duration) {
	var total uint64
	for _, gpu := range p.gpus {
		for _, d := range gpu.dispatches {
			total += d.spent
		}
	}
	for _, gpu := range p.gpus {
		for _, d := range gpu.dispatches {
			share := float64(d.spent) / float64(max(total, 1))
			d.stats.Time += time.Duration(share * float64(whole))
			d.stats.SerialTime += time.Duration(share * float64(serial))
		}
	}
}

func (g *GPU) conclude() time.Duration {
	// The round lasts as long as its slowest workgroup, or as all its work spread over every SIMD.
	var total, slowest uint64
	g.turns.work += workPerRound
	for _, d := range slices.Backward(g.dispatches) {
		total += d.spent
		g.turns.work += d.spent + workPerGroup*uint64(d.running)
		slowest = max(slowest, d.cycles(d.longest, d.slept))
		if d.running > 0 {
			d.width = max(int(roundBudget/(d.spent/uint64(d.running)+1)), minWidth)
			if len(d.waiting) > 0 { // their registers should still be in the host's cache when they resume
				d.width = min(d.width, firstWidth)
			}
		}
		d.running, d.spent, d.longest, d.slept = 0, 0, 0, 0
		if d.fault != nil && d.launch.Context != nil {
			d.launch.Context.SaveRemains()
		}
		if d.fault != nil || d.started == d.size && len(d.waiting)+len(d.saved)+len(d.unplaced) == 0 {
			d.Abort()
		}
	}
	return g.duration(cyclesPerRound + max(slowest, cyclesPerInstruction*(total/uint64(len(g.units)*g.simdsPerUnit()))))
}

// Add adds other work.
func (s *Stats) Add(other *Stats) {
	s.Instructions += other.Instructions
	s.Interpreted += other.Interpreted
	s.Waves += other.Waves
	s.Time += other.Time
	s.SerialTime += other.SerialTime
}
