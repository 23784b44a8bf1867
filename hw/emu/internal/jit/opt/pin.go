package opt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// maxPinned is more than any host has registers for. Each takes as many as it can, from the first.
const maxPinned = 4

// pinVariables chooses, for each innermost loop, the variables that it reads most. They stay in host registers around it.
func (o *Optimizer) pinVariables() {
	f := o.Builder.Func
	positions := make([]int, f.NumBlocks())
	for i, b := range f.Blocks {
		positions[b.ID] = i
	}
	lastEnd := -1
	for end, b := range f.Blocks {
		for _, to := range b.Succs {
			if to == nil || b.IsCold || f.Terminator(b).Op != ssa.Branch {
				continue
			}
			if start := positions[to.ID]; start > lastEnd && start <= end {
				pinLoop(f, f.Blocks[start:end+1])
				lastEnd = end
			}
		}
	}
}

func pinLoop(f *ssa.Func, blocks []*ssa.Block) {
	reads := make(map[ssa.Var]int)
	var spoilt varSet // set other than as a whole variable
	for _, b := range blocks {
		for _, v := range b.Values {
			switch n := &f.Nodes[v]; n.Op {
			case ssa.Get:
				reads[ssa.Var(n.Imm)]++
			case ssa.Set:
				// What a loop changes has to wait for its store in every iteration.
				reads[ssa.Var(n.Imm)] += 2
			default:
				defined := f.Defines(n)
				for i := range defined.Count {
					spoilt.add(ssa.Var(defined.First + i))
				}
			}
		}
	}
	candidates := slices.SortedFunc(maps.Keys(reads), func(a, b ssa.Var) int { return cmp.Or(reads[b]-reads[a], cmp.Compare(a, b)) })
	var pinned []ssa.Var
	for _, v := range candidates {
		rest := spoilt
		if len(pinned) < maxPinned && isReadFirst(f, blocks, v) && !rest.take(v.Span()) {
			pinned = append(pinned, v)
			spoilt.add(v)
		}
	}
	for _, b := range blocks {
		b.Pinned = pinned
	}
}

// isReadFirst reports whether some block needs the value that a variable has as the block starts.
func isReadFirst(f *ssa.Func, blocks []*ssa.Block, variable ssa.Var) bool {
	return slices.ContainsFunc(blocks, func(b *ssa.Block) bool {
		return slices.ContainsFunc(b.Values, func(v ssa.Value) bool { return f.Nodes[v].Op == ssa.Get && ssa.Var(f.Nodes[v].Imm) == variable })
	})
}
