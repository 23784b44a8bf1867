package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// The most that one instruction adds to a run.
const (
	valuesPerInst  = 240
	splatsPerInst  = 16
	spreadsPerInst = 10
	ballotsPerInst = 2
	sourcesPerInst = 4
)

// fuseLanes gathers the lane-wise work of consecutive instructions into runs. A run becomes one loop over host vectors, in which
// values pass from instruction to instruction in registers, and only the rows that are still live are stored.
//
// The scalar work among those instructions moves ahead of the run, unless it needs one of the run's ballots.
func (o *Optimizer) fuseLanes() {
	u := &o.fuser
	u.Builder, u.uses = o.Builder, o.uses
	u.values = zeroed(u.values, len(u.Nodes))
	for _, b := range u.Blocks {
		u.fuseBlock(b)
	}
	o.removeDeadValues()
}

type fuser struct {
	*ssa.Builder
	uses   []int32      // by value, that have not been absorbed into a run
	values []fusedValue // by value, of those that the block had

	unfused []ssa.Value
	site    *ssa.Site
	sinks   []ssa.Value // the current instruction's SetRows and Ballots, which have yet to join the run
	run     run

	isLocating bool // the current instruction is a folded load
}

type fusedValue struct {
	lanes ssa.Value // what stands for it in the run, unless that is from an earlier one

	// These are of a scalar.
	isLate   bool  // it needs a ballot of the open run
	isClear  bool  // it has no bit of an inactive lane
	maskCost uint8 // how many operations make it as a mask in the run; zero if none can
}

// A run is the lane-wise work that has been gathered so far.
type run struct {
	start           ssa.Value
	scope           ssa.Scope
	splats, spreads int
	sources         int
	rows            [ssa.NumRows]runRow
	touched         []ssa.Row
	ballots         []ssa.Value
	late            []ssa.Value // scalars and Sets that must follow it
}

type runRow struct {
	loaded, written ssa.Value
	source          ssa.Source // from which it is to be written, if it is needed
	isTouched       bool
}

func (r runRow) isWritten() bool { return r.written != 0 || r.source != 0 }

func (u *fuser) fuseBlock(b *ssa.Block) {
	u.unfused = append(u.unfused[:0], b.Values...)
	u.Rewrite(b)
	u.run.start = ssa.Value(len(u.Nodes))
	u.site = &ssa.Site{Before: b.LiveIn, After: b.LiveIn}
	for _, v := range u.unfused {
		switch n := u.Nodes[v]; {
		case n.Op == ssa.Splat, n.Op == ssa.Spread, n.Op == ssa.Affine:
			if u.isLate(&n) && (n.Op != ssa.Spread || u.values[n.Args[0]].maskCost == 0) {
				u.endRun(u.site.Before)
			}
		case n.Op.IsLanes():
		case n.Op.IsPure():
			u.scalar(v, &n)
		case n.Op == ssa.SetRow:
			u.sinks = append(u.sinks, v)
		case n.Op == ssa.Ballot:
			u.sinks = append(u.sinks, v)
			u.values[v] = fusedValue{isLate: true, isClear: true, maskCost: 1}
		default:
			u.joinSinks()
			u.effect(v, &n)
		}
	}
}

// effect is for anything that must keep its place among the rest.
func (u *fuser) effect(v ssa.Value, n *ssa.Node) {
	switch n.Op {
	case ssa.Instruction:
		u.site = &u.Sites[n.Site]
		if u.run.scope != ssa.ActiveLanes || u.isFull() {
			u.endRun(u.site.Before)
		}
	case ssa.DropRow:
		r := &u.run.rows[n.Imm]
		r.written, r.source = 0, 0
		return
	case ssa.Locate:
		u.locate(v, n)
		u.isLocating = true
		return
	case ssa.Widen:
		u.endRun(u.site.Before)
		u.run.scope = ssa.Scope(n.Imm)
		return
	case ssa.Resume:
		if !u.isLocating {
			u.endRun(u.site.After)
		}
		u.isLocating = false
	default:
		if n.Op == ssa.Set && u.isLate(n) && !u.Defines(n).TouchesExec() {
			u.run.late = append(u.run.late, v)
			return
		}
		if u.mustFollowRun(n) {
			u.endRun(u.liveAt(n))
		}
	}
	u.Keep(v)
}

func (u *fuser) mustFollowRun(n *ssa.Node) bool {
	row := &u.run.rows[int(ssa.Row(n.Imm))%ssa.NumRows]
	switch n.Op {
	case ssa.ReadLane:
		return row.isWritten() || u.isLate(n)
	case ssa.WriteLane:
		return row.isTouched || u.isLate(n)
	case ssa.Set, ssa.LoadScalar:
		defined := u.Defines(n)
		return defined.TouchesExec() || u.isLate(n) ||
			slices.ContainsFunc(u.run.late, func(v ssa.Value) bool { return u.Defines(&u.Nodes[v]).Overlaps(defined) })
	case ssa.Get, ssa.AffineRange, ssa.Origin, ssa.HasBudget, ssa.IsDeferred, ssa.Charge, ssa.SetMode, ssa.NoteLoad, ssa.NoteRelease, ssa.SignalBarrier, ssa.CountRun:
		return u.isLate(n)
	default:
		return true
	}
}

// liveAt is what a run must store if it ends at a node.
func (u *fuser) liveAt(n *ssa.Node) *ssa.Live {
	switch {
	case n.Op.IsTerminator():
		return u.Block.LiveOut
	case n.Op == ssa.Set && u.site.Inst != nil && u.site.Inst.Unit == isa.VectorALU:
		// The instruction's rows have joined the run, and lanes that it turns off keep them.
		return u.site.After.WithAnyExec()
	default:
		return u.site.Before
	}
}

func (u *fuser) isFull() bool {
	r := &u.run
	r.ballots = slices.DeleteFunc(r.ballots, u.isAbsorbed)
	return len(u.Nodes)-int(r.start)+r.sources+valuesPerInst > ssa.MaxRunValues || r.splats+splatsPerInst > ssa.MaxSplats ||
		r.spreads+spreadsPerInst > ssa.MaxSpreads || len(r.ballots)+ballotsPerInst > ssa.MaxBallots ||
		r.sources+sourcesPerInst > ssa.MaxSources
}

func (u *fuser) isAbsorbed(v ssa.Value) bool { return u.uses[v] == 0 }

// joinSinks adds the current instruction's results to the run. All are worked out before any row changes.
func (u *fuser) joinSinks() {
	for _, v := range u.sinks {
		u.values[v].lanes = u.lanes(u.Nodes[v].Args[0])
	}
	for _, v := range u.sinks {
		if n := &u.Nodes[v]; n.Op == ssa.SetRow {
			r := u.touch(ssa.Row(n.Imm))
			r.written, r.source = u.values[v].lanes, 0
		} else {
			u.run.ballots = append(u.run.ballots, v)
		}
	}
	u.sinks = u.sinks[:0]
}

func (u *fuser) touch(row ssa.Row) *runRow {
	r := &u.run.rows[row]
	if !r.isTouched {
		r.isTouched = true
		u.run.touched = append(u.run.touched, row)
	}
	return r
}

// lanes gives a lane value's twin in the run.
func (u *fuser) lanes(v ssa.Value) ssa.Value {
	if known := u.values[v].lanes; known >= u.run.start {
		return known
	}
	var twin ssa.Value
	switch n := u.Nodes[v]; n.Op {
	case ssa.GetRow:
		twin = u.row(ssa.Row(n.Imm))
	case ssa.Splat:
		twin = u.splat(n.Args[0])
	case ssa.Spread:
		twin = u.mask(n.Args[0])
		u.absorb(n.Args[0])
	case ssa.Affine:
		twin = u.expandAffine(&n)
	default:
		for i, arg := range n.Args {
			if arg != 0 {
				n.Args[i] = u.lanes(arg)
			}
		}
		twin = u.expand(&n)
	}
	u.values[v].lanes = twin
	return twin
}

func (u *fuser) row(row ssa.Row) ssa.Value {
	r := u.touch(row)
	u.fetch(r)
	if r.written != 0 {
		return r.written
	}
	if r.loaded == 0 {
		r.loaded = u.Apply(ssa.GetRow, uint64(row))
	}
	return r.loaded
}

func (u *fuser) splat(scalar ssa.Value) ssa.Value {
	return u.broadcast(ssa.Splat, scalar, &u.run.splats)
}

func (u *fuser) broadcast(op ssa.Op, scalar ssa.Value, count *int) ssa.Value {
	first := ssa.Value(len(u.Nodes))
	v := u.Apply(op, 0, scalar)
	if v >= first && u.Nodes[v].Op == op {
		*count++
	}
	return v
}

// endRun emits the run, with the rows that are live and the ballots that are needed, and then what had to wait for those.
func (u *fuser) endRun(live *ssa.Live) {
	r := &u.run
	sinks := u.storeRows(live)
	for _, v := range r.ballots {
		if !u.isAbsorbed(v) {
			u.Nodes[v].Args = [4]ssa.Value{u.values[v].lanes}
			u.Keep(v)
			sinks++
		}
		u.values[v] = fusedValue{}
	}
	if u.Block.IsFull && r.scope == ssa.ActiveLanes {
		r.scope = ssa.AllLanes
	}
	if sinks > 0 {
		u.Emit(ssa.Run, uint64(r.scope))
	}
	for _, v := range r.late {
		if u.Nodes[v].Op == ssa.Set || !u.isAbsorbed(v) {
			u.Keep(v)
		}
		u.values[v] = fusedValue{}
	}
	u.ForgetLanes()
	r.start, r.scope, r.splats, r.spreads, r.sources = ssa.Value(len(u.Nodes)), ssa.ActiveLanes, 0, 0, 0
	r.touched, r.ballots, r.late = r.touched[:0], r.ballots[:0], r.late[:0]
}

func (u *fuser) storeRows(live *ssa.Live) (count int) {
	for _, row := range u.run.touched {
		if row.IsRegister() && live.Active.Has(int(row)) {
			u.fetch(&u.run.rows[row])
		}
	}
	for _, row := range u.run.touched {
		r := u.run.rows[row]
		u.run.rows[row] = runRow{}
		if r.written == 0 || r.written == r.loaded || row.IsRegister() && !live.Active.Has(int(row)) {
			continue
		}
		to := ssa.Access(row)
		if row.IsRegister() && live.Inactive.Has(int(row)) && !u.Block.IsFull {
			to |= ssa.Merging
		}
		u.Emit(ssa.SetRow, uint64(to), r.written)
		count++
	}
	return count
}
