package ssa

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// sample adds a scalar to a row, and jumps to a block that stops.
func sample() (f *Func, sum Value) {
	f = new(Func)
	f.Reset(Target{Layout: wave.Layout{Lanes: 64, Rows: 8}})
	var b Builder
	b.Reset(f)
	blocks := []*Block{f.NewBlock(), f.NewBlock()}
	for _, block := range blocks {
		block.LiveIn, block.LiveOut = new(Live), new(Live)
	}
	b.StartBlock(blocks[0])
	sum = b.Apply(Add, 0, b.Apply(GetRow, 1), b.Apply(Splat, 0, b.Get(SGPR(4, 1)).Value))
	b.Emit(SetRow, 2, sum)
	b.Jump(blocks[1])
	b.StartBlock(blocks[1])
	b.End(Stop, uint64(NewStopAt(wave.Ended, 8)), 0)
	return f, sum
}

func TestTheVerifierFindsEachMistake(t *testing.T) {
	f, _ := sample()
	require.NoError(t, f.Verify(false))

	for want, damage := range map[string]func(f *Func, first *Block, sum Value){
		"is placed twice":     func(f *Func, first *Block, _ Value) { f.Blocks = append(f.Blocks, first) },
		"is not placed":       func(f *Func, _ *Block, _ Value) { f.Blocks = f.Blocks[:1] },
		"lacks values":        func(_ *Func, first *Block, _ Value) { first.LiveOut = nil },
		"is defined twice":    func(_ *Func, first *Block, _ Value) { first.Values = slices.Insert(first.Values, 0, first.Values[0]) },
		"SetRow is at":        func(_ *Func, first *Block, _ Value) { first.Values = first.Values[:len(first.Values)-1] },
		"not defined earlier": func(_ *Func, first *Block, _ Value) { first.Values = first.Values[1:] },
		"has type":            func(f *Func, _ *Block, sum Value) { f.Nodes[sum].Op = SAdd },
		"has 0 successors":    func(_ *Func, first *Block, _ Value) { first.Succs[0] = nil },
	} {
		f, sum := sample()
		damage(f, f.Blocks[0], sum)
		err := f.Verify(false)
		assert.ErrorIs(t, err, ErrMalformed, want)
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, f.Verify(true), "between a run and its results")
}

func TestTheBuilderMakesEachValueOnce(t *testing.T) {
	f, _ := sample()
	var b Builder
	b.Reset(f)
	b.StartBlock(f.NewBlock())
	row, scalar := b.Apply(GetRow, 1), b.Get(SGPR(4, 1))
	square := b.Apply(Mul, 0, row, row)
	assert.Equal(t, square, b.Apply(Mul, 0, row, row))
	assert.Equal(t, row, b.Apply(Add, 0, row, b.Const(0)))
	assert.Equal(t, scalar, b.Get(SGPR(4, 1)))
	assert.True(t, b.Int(2).Add(b.Int(3)).Is(5))
	assert.NotEqual(t, row, b.Apply(FAdd, 0, row, b.Const(0)), "it would quiet a NaN, and lose the sign of zero")
}
