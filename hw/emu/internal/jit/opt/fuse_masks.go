package opt

import "github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"

// Compilers combine the results of compares with scalar logic, and give them back to vector instructions. Within a run that
// is done on the masks, which then need never become bits.

// maxMaskCost keeps that within what one instruction may add to a run.
const maxMaskCost = 7

var maskOpOf = map[ssa.Op]ssa.Op{ssa.SAnd: ssa.And, ssa.SOr: ssa.Or, ssa.SXor: ssa.Xor}

func (u *fuser) isLate(n *ssa.Node) bool {
	for _, arg := range n.Args {
		if u.values[arg].isLate {
			return true
		}
	}
	return false
}

// scalar places a pure scalar operation before the run, after it, or in it as another ballot.
func (u *fuser) scalar(v ssa.Value, n *ssa.Node) {
	if !u.isLate(n) {
		u.Keep(v)
		return
	}
	u.joinSinks()
	x, y := u.values[n.Args[0]], u.values[n.Args[1]]
	value := &u.values[v]
	*value = fusedValue{isLate: true, maskCost: u.maskCost(n)}
	value.isClear = value.maskCost > 0 && (x.isClear && (y.isClear || n.Args[1] == 0) || n.Op == ssa.SAnd && (x.isClear || y.isClear))
	if !value.isClear || !x.isLate || !y.isLate {
		u.run.late = append(u.run.late, v)
		return
	}
	u.mask(v)
	u.absorb(n.Args[0])
	u.absorb(n.Args[1])
	value.maskCost = 1
	u.Nodes[v].Op = ssa.Ballot
	u.run.ballots = append(u.run.ballots, v)
}

func (u *fuser) maskCost(n *ssa.Node) uint8 {
	if n.Op == ssa.ZeroExtend && 8*int(n.Imm) >= u.Lanes {
		return u.values[n.Args[0]].maskCost
	}
	if _, isLogic := maskOpOf[n.Op]; !isLogic {
		return 0
	}
	cost := uint8(1)
	for _, arg := range n.Args[:2] {
		source := u.values[arg]
		if source.isLate && source.maskCost == 0 {
			return 0
		}
		cost += max(source.maskCost, 1)
	}
	if cost > maxMaskCost {
		return 0
	}
	return cost
}

// mask gives the lanes of a scalar's bits.
func (u *fuser) mask(v ssa.Value) ssa.Value {
	value, n := &u.values[v], u.Nodes[v]
	switch {
	case !value.isLate:
		return u.broadcast(ssa.Spread, v, &u.run.spreads)
	case value.lanes >= u.run.start:
	case n.Op == ssa.ZeroExtend:
		value.lanes = u.mask(n.Args[0])
	default:
		value.lanes = u.Apply(maskOpOf[n.Op], 0, u.mask(n.Args[0]), u.mask(n.Args[1]))
	}
	return value.lanes
}

// absorb notes that a use of a scalar has taken its mask instead.
func (u *fuser) absorb(v ssa.Value) {
	if !u.values[v].isLate {
		return
	}
	u.uses[v]--
	if n := &u.Nodes[v]; u.isAbsorbed(v) && n.Op != ssa.Ballot {
		u.absorb(n.Args[0])
		u.absorb(n.Args[1])
	}
}
