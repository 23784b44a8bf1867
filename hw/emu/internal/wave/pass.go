package wave

// A Pass is one turn for each wave of a workgroup. Between barriers a turn is often a few instructions, so an engine
// goes from one to the next without the scheduler.
type Pass struct {
	Budget int64    // of each turn
	Defers Memories // of a wave that has passed a barrier
	// Limit is for a pass of a whole workgroup, whose waves are all Running or AtBarrier. Another follows while less is spent.
	Limit int64

	Spent   int64 // instructions, by all the turns so far
	Arrived int64 // waves that are at the barrier
	Ended   int64 // waves
}

// Settle ends a turn that began with the pass's budget. It reports false if the stop needs the scheduler.
func (p *Pass) Settle(w *Wave, stop Stop) bool {
	p.Spent += p.Budget - w.Budget
	w.Stop, w.Loaded, w.Defers = stop, 0, 0
	switch stop {
	case AtBarrier:
		w.Defers = p.Defers
		p.Arrived++
	case Ended:
		p.Ended++
		p.Limit = 0
	case Deferred:
		w.Stop = Running
	case Running:
	default:
		return false
	}
	return true
}

// Repeats reports whether another pass follows one that has ended. For that, it opens the barrier if all are at it.
func (p *Pass) Repeats(waves []Wave) bool {
	if p.Spent >= p.Limit {
		return false
	}
	if p.Arrived == int64(len(waves)) {
		p.Arrived = 0
		for i := range waves {
			waves[i].Stop = Running
		}
	}
	return true
}

// Each is [Engine.Pass] in terms of [Engine.Run].
func (p *Pass) Each(e Engine, waves []Wave) int {
	for again := true; again; again = p.Repeats(waves) {
		for i := range waves {
			w := &waves[i]
			if w.Stop != Running {
				continue
			}
			w.Budget = p.Budget
			if !p.Settle(w, e.Run(w)) {
				return i
			}
		}
	}
	return len(waves)
}
