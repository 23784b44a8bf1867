package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A liveSet is what may yet be read. A write to a row replaces only its active lanes, so the two kinds of
// lane are followed apart: a row must be stored if its active lanes are live, and merged only if its
// inactive ones are.
type liveSet struct {
	sgprs            wave.SGPRSet
	active, inactive wave.RowSet
	scc              bool
}

func everything() liveSet {
	all := wave.AllRegisters()
	return liveSet{all.SGPRs, all.Rows, all.Rows, true}
}

func (s *liveSet) merge(other *liveSet) {
	s.sgprs.Merge(&other.sgprs)
	s.active.Merge(&other.active)
	s.inactive.Merge(&other.inactive)
	s.scc = s.scc || other.scc
}

// needs reports whether any of a scalar operand's registers is live.
func (s *liveSet) needs(first isa.Reg, dwords uint8) bool {
	for r := first; r < first+isa.Reg(dwords); r++ {
		if r >= isa.EXEC || s.sgprs.Has(r) {
			return true
		}
	}
	return false
}

func (f *flow) findLiveness() {
	pending := slices.Clone(f.blocks)
	for _, b := range pending {
		b.queued = true
	}
	for len(pending) > 0 {
		b := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		b.queued = false
		live := b.liveOut()
		for i := range slices.Backward(b.insts) {
			live.before(&b.insts[i], &f.env.Layout)
		}
		if live == b.liveIn {
			continue
		}
		b.liveIn = live
		for e := b.predecessors; e != nil; e = e.another {
			if !e.from.queued {
				pending = append(pending, e.from)
				e.from.queued = true
			}
		}
	}
}

func (b *block) liveOut() (live liveSet) {
	follow := func(to *block, withoutLanes bool) {
		if to == nil {
			return
		}
		along := to.liveIn
		if withoutLanes {
			along.active = wave.RowSet{}
		}
		live.merge(&along)
	}
	follow(b.taken, b.last().Op == isa.SCbranchExecz)
	follow(b.next, b.last().Op == isa.SCbranchExecnz)
	return live
}

// before turns what is live after an instruction into what is live before it.
func (s *liveSet) before(in *inst, layout *wave.Layout) {
	switch in.route {
	case idleRoute, stopRoute:
	case jumpRoute, escapeRoute, beyondRoute:
		*s = everything()
	case indexingRoute:
		s.read(&in.Src[0], layout, false)
		if in.Unit == isa.VectorALU {
			s.active = wave.AllRegisters().Rows
		}
		s.sgprs.Add(isa.M0, 1)
	case invalidRoute:
		*s = (liveSet{})
		if in.cutShort {
			*s = everything()
		}
	case branchRoute:
		s.scc = s.scc || in.Op == isa.SCbranchScc0 || in.Op == isa.SCbranchScc1
		if in.Op == isa.SCbranchVccz || in.Op == isa.SCbranchVccnz {
			s.sgprs.Add(isa.VCC, layout.Lanes/32)
		}
	case callRoute:
		s.kill(&in.Dst, layout)
	case straightRoute, orderedRoute:
		s.beforeWork(&in.Inst, layout)
	}
}

func (s *liveSet) beforeWork(in *isa.Inst, layout *wave.Layout) {
	if !isUnderstood(in) {
		s.beforeUnknown(in, layout)
		return
	}
	switch execChangeOf(in, layout) {
	case narrowsExec:
		s.active.Merge(&s.inactive)
	case widensExec:
		s.inactive.Merge(&s.active)
	case replacesExec:
		s.active.Merge(&s.inactive)
		s.inactive = s.active
	case keepsExec:
	}

	if s.needsLowHalfAlone(in, layout) {
		narrow := *in
		narrow.Src[2].Dwords = 1
		in = &narrow
	}
	halves := [2]*isa.Inst{in, in.Dual}
	for _, half := range halves {
		if half != nil && half.Op != isa.VWritelaneB32 {
			s.kill(&half.Dst, layout)
			s.kill(&half.Dst2, layout)
		}
	}
	if scalar := &scalarOps[in.Op]; scalar.flags&setsSCC != 0 {
		s.scc = false
	}
	for _, half := range halves {
		if half != nil {
			s.readSources(half, layout)
		}
	}
}

// needsLowHalfAlone finds the wide multiply-adds that compilers use for 32 bits, with anything in the addend's high half.
func (s *liveSet) needsLowHalfAlone(in *isa.Inst, layout *wave.Layout) bool {
	return (in.Op == isa.VMadU64U32 || in.Op == isa.VMadI64I32) && !in.Clamp && isVector(&in.Src[2]) &&
		!s.active.Has(layout.RowOf(&in.Dst)+1) && (in.Dst2.Kind != isa.SGPR || !s.needs(in.Dst2.Reg, in.Dst2.Dwords))
}

func (s *liveSet) readSources(in *isa.Inst, layout *wave.Layout) {
	for i := range in.Src {
		s.read(&in.Src[i], layout, in.Op == isa.VReadlaneB32 || in.Op == isa.VReadfirstlaneB32)
	}
	flags := scalarOps[in.Op].flags
	if flags&readsDst != 0 || in.Dst.Sel != isa.Dword && in.Dst.Rest == isa.PreserveRest {
		s.read(&in.Dst, layout, false)
	}
	s.scc = s.scc || flags&readsSCC != 0
	if space := in.Mem.Space; (space == isa.Flat || space == isa.Scratch) && !layout.Target.IsRDNA() {
		s.sgprs.Add(isa.FlatScratch, 2)
	}
}

// beforeUnknown assumes that an instruction reads every lane of whatever it names, and replaces nothing.
func (s *liveSet) beforeUnknown(in *isa.Inst, layout *wave.Layout) {
	if in.Unit == isa.ScalarALU && scalarOps[in.Op].lower == nil || execChangeOf(in, layout) != keepsExec {
		s.active.Merge(&s.inactive)
		s.inactive = s.active
	}
	for ; in != nil; in = in.Dual {
		for i := range in.Src {
			s.read(&in.Src[i], layout, true)
		}
		if in.Image != nil {
			for _, r := range in.Image.Address {
				s.active.Add(int(r), 1)
			}
		}
		if vectorOps[in.Op] == nil { // those that have a lowering leave alone what they do not replace
			s.read(&in.Dst, layout, true)
			s.read(&in.Dst2, layout, true)
		} else if in.Dst.Rest == isa.PreserveRest {
			s.read(&in.Dst, layout, false)
		}
		if in.Unit != isa.VectorALU {
			s.sgprs.Add(isa.M0, 1)
			s.sgprs.Add(isa.FlatScratch, 2)
			s.scc = true
		}
	}
}

// isUnderstood reports whether an instruction's operands say all that it reads and replaces, with
// each lane keeping to itself. Whether it is then lowered does not matter.
func isUnderstood(in *isa.Inst) bool {
	switch in.Op {
	case isa.Load, isa.Store, isa.Atomic:
		return !in.Mem.TFE && !in.Mem.GDS && in.Mem.Space != isa.ScalarScratch
	case isa.VReadlaneB32, isa.VReadfirstlaneB32, isa.VWritelaneB32:
		return true
	default:
		if scalarOps[in.Op].lower != nil || isScalarFloat[in.Op] {
			return true
		}
		return isLanewise(in) && in.DPP.Kind == isa.NoDPP && (in.Dual == nil || isLanewise(in.Dual))
	}
}

func (s *liveSet) kill(o *isa.Operand, layout *wave.Layout) {
	switch o.Kind {
	case isa.SGPR:
		s.sgprs.Remove(o.Reg, int(o.Dwords))
	case isa.VGPR, isa.AGPR:
		s.active.Remove(layout.RowOf(o), int(o.Dwords))
	default:
	}
}

func (s *liveSet) read(o *isa.Operand, layout *wave.Layout, everyLane bool) {
	switch {
	case o.Kind == isa.SGPR:
		s.sgprs.Add(o.Reg, int(o.Dwords))
	case o.Kind == isa.VGPR || o.Kind == isa.AGPR:
		s.active.Add(layout.RowOf(o), int(o.Dwords))
		if everyLane {
			s.inactive.Add(layout.RowOf(o), int(o.Dwords))
		}
	case o.Kind == isa.Special && o.Reg == isa.VCCZ:
		s.sgprs.Add(isa.VCC, 2)
	case o.Kind == isa.Special && o.Reg == isa.SCC:
		s.scc = true
	}
}

// An execChange is what an instruction does to the set of active lanes.
type execChange uint8

const (
	keepsExec execChange = iota
	narrowsExec
	widensExec
	replacesExec
)

func touchesExec(o *isa.Operand) bool {
	return o.Kind == isa.SGPR && o.Reg+isa.Reg(o.Dwords) > isa.EXEC
}

func execChangeOf(in *isa.Inst, layout *wave.Layout) execChange {
	whole := func(o *isa.Operand) bool {
		return o.Kind == isa.SGPR && o.Reg == isa.EXEC && 32*int(o.Dwords) >= layout.Lanes
	}
	if scalarOps[in.Op].flags&writesExec != 0 {
		if touchesExec(&in.Dst) {
			return replacesExec
		}
		return scalarOps[in.Op].change
	}
	switch {
	case in.WritesExec:
		return narrowsExec
	case !touchesExec(&in.Dst) && !touchesExec(&in.Dst2):
		return keepsExec
	case !whole(&in.Dst):
		return replacesExec
	}
	switch in.Op {
	case isa.SAndB32, isa.SAndB64, isa.SOrB32, isa.SOrB64:
		if whole(&in.Src[0]) || whole(&in.Src[1]) {
			return scalarOps[in.Op].change
		}
	case isa.SAndNot1B32, isa.SAndNot1B64:
		if whole(&in.Src[0]) {
			return narrowsExec
		}
	default:
	}
	return replacesExec
}

// changesExec reports whether EXEC may differ after an instruction.
func changesExec(in *isa.Inst, layout *wave.Layout) bool {
	return execChangeOf(in, layout) != keepsExec || in.Unit == isa.ScalarALU && !isUnderstood(in)
}
