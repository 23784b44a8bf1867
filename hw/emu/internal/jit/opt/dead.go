package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// removeDeadValues drops what no effect needs, and counts the uses of the rest.
func (o *Optimizer) removeDeadValues() {
	f := o.Builder.Func
	o.uses = zeroed(o.uses, len(f.Nodes))
	for _, b := range f.Blocks {
		o.sweep(b, nil)
	}
}

// removeDeadSets also drops each Set that is overwritten before anything can see it.
func (o *Optimizer) removeDeadSets() {
	f := o.Builder.Func
	o.uses = zeroed(o.uses, len(f.Nodes))
	for _, b := range f.Blocks {
		var needed varSet
		needed.addLive(b.LiveOut, b.Affine)
		o.sweep(b, &needed)
	}
}

// sweep goes backwards through a block. If it is given the variables that are needed at the end, it keeps them up to date.
func (o *Optimizer) sweep(b *ssa.Block, needed *varSet) {
	f, kept := o.Builder.Func, len(b.Values)
	for _, v := range slices.Backward(b.Values) {
		n := &f.Nodes[v]
		if o.uses[v] == 0 && !n.Op.HasEffect() || needed != nil && !needed.before(f, n) {
			continue
		}
		for _, arg := range n.Args {
			o.uses[arg]++
		}
		kept--
		b.Values[kept] = v
	}
	b.Values = slices.Delete(b.Values, 0, kept)
}

// A varSet has a bit for each dword of scalar state.
type varSet [(ssa.NumVars + 63) / 64]uint64

func (s *varSet) add(v ssa.Var) {
	for i := v.Index(); i < v.Index()+v.Dwords(); i++ {
		s[i/64] |= 1 << (i % 64)
	}
}

// take removes some dwords, and reports whether it had any.
func (s *varSet) take(span ssa.VarSpan) (had bool) {
	for i := span.First; i < span.First+span.Count; i++ {
		had = had || s[i/64]>>(i%64)&1 != 0
		s[i/64] &^= 1 << (i % 64)
	}
	return had
}

func (s *varSet) addLive(live *ssa.Live, affine []ssa.AffineRow) {
	for i, word := range live.SGPRs {
		s[i] |= word
	}
	if live.SCC {
		s.add(ssa.SCC)
	}
	for _, r := range affine {
		s.add(ssa.FirstOf(r.Row))
		s.add(ssa.PitchOf(r.Row))
	}
}

// before turns what is needed after a node into what is needed before it. It reports whether the node itself is.
func (s *varSet) before(f *ssa.Func, n *ssa.Node) bool {
	switch {
	case n.Op == ssa.Set:
		span := ssa.Var(n.Imm).Span()
		return s.take(span) || span.TouchesExec() // which runs read from the wave
	case n.Op == ssa.Get:
		s.add(ssa.Var(n.Imm))
	case n.Op.MayExit():
		if n.Op == ssa.LoadScalar || n.Op == ssa.LoadUniform {
			s.take(f.Defines(n))
		}
		site := &f.Sites[n.Site]
		s.addLive(site.Before, site.Unstored)
	}
	return true
}
