package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// layOutBlocks jumps past blocks that do nothing, drops those that nothing reaches, and puts the cold ones last.
func (o *Optimizer) layOutBlocks() {
	f := o.Builder.Func
	reached := make([]bool, f.NumBlocks())
	var pending []*ssa.Block
	reach := func(b *ssa.Block) {
		if !reached[b.ID] {
			reached[b.ID] = true
			pending = append(pending, b)
		}
	}
	for _, b := range f.Blocks {
		if b.IsEntry || b == f.Start {
			reach(b)
		}
	}
	for len(pending) > 0 {
		b := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for i, to := range b.Succs {
			if to != nil {
				b.Succs[i] = destination(f, to)
				reach(b.Succs[i])
			}
		}
	}

	var cold []*ssa.Block
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *ssa.Block) bool {
		if reached[b.ID] && b.IsCold {
			cold = append(cold, b)
		}
		return !reached[b.ID] || b.IsCold
	})
	f.Blocks = append(f.Blocks, cold...)
}

// destination is the first block that does something, from b on. Every loop does, since it checks the budget.
func destination(f *ssa.Func, b *ssa.Block) *ssa.Block {
	doesSomething := func(v ssa.Value) bool { return f.Nodes[v].Op != ssa.Instruction && f.Nodes[v].Op != ssa.Jump }
	for !slices.ContainsFunc(b.Values, doesSomething) {
		b = b.Succs[0]
	}
	return b
}
