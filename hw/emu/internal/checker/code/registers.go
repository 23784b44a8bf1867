package code

import (
	"math/bits"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Registers are numbered in one range: the scalar ones, and then the rows of the vector ones.
const (
	FirstRow     = isa.NumSGPRs
	NumRegisters = FirstRow + wave.MaxRows
)

// A RegisterSet is a set of registers, as the checkers number them.
type RegisterSet [NumRegisters / 64]uint64

// Has reports whether the set holds a register.
func (s *RegisterSet) Has(r int) bool { return s[r/64]>>(r%64)&1 != 0 }

// Add puts a register in the set.
func (s *RegisterSet) Add(r int) { s[r/64] |= 1 << (r % 64) }

// Remove takes a register out of the set.
func (s *RegisterSet) Remove(r int) { s[r/64] &^= 1 << (r % 64) }

// AddRange adds the registers from first up to end.
func (s *RegisterSet) AddRange(first, end int) {
	for r := first; r < end; r++ {
		s.Add(r)
	}
}

// Common yields the registers that are in both sets. The loop's body may remove them.
func (s *RegisterSet) Common(other *RegisterSet) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for i := range s {
			for word := s[i] & other[i]; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
