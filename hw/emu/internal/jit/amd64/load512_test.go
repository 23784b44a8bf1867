package amd64

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
)

// This needs no AVX-512, unlike the tests that run the code.
func TestCoverKeepsPairsTogether(t *testing.T) {
	for _, bytes := range []int32{4, 8, 16} {
		for _, lanes := range []int32{sliceLanes, vectorLanes} {
			for stride := int32(-16); stride <= 16; stride += 4 {
				if span := (lanes-1)*max(stride, -stride) + bytes; span < int32(zmm) || span > 2*int32(zmm) {
					continue
				}
				c := coverOf(ir.Element{Bytes: uint8(bytes)}, stride, lanes)
				for lane := range lanes {
					for row := range bytes / 4 {
						index := c.dword(lane, row)
						vector := index / vectorLanes
						require.Equal(t, lane*stride+4*row, []int32{c.first, c.last}[vector]+index%vectorLanes*4, "%+v", c)
						require.Equal(t, c.dword(lane, row&^1)/vectorLanes, vector, "%+v", c)
					}
				}
			}
		}
	}
}
