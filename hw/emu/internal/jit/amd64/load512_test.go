package amd64

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// This needs no AVX-512, unlike the tests that run the code.
func TestCoverKeepsElementsWhole(t *testing.T) {
	for _, bytes := range []int32{4, 8, 16} {
		for _, lanes := range []int32{sliceLanes, vectorLanes} {
			for stride := int32(-32); stride <= 32; stride += 4 {
				c := coverOf(lir.Element{Bytes: uint8(bytes)}, stride, lanes)
				if span := (lanes-1)*max(stride, -stride) + bytes; span < int32(zmm) || !c.isWhole(lanes) {
					require.False(t, stride == bytes && lanes == sliceLanes && bytes > 4, "side by side is the commonest")
					continue
				}
				for lane := range lanes {
					for row := range bytes / 4 {
						index := c.dword(lane, row)
						vector := index / vectorLanes
						require.Equal(t, lane*stride+4*row, []int32{c.first, c.last}[vector]+index%vectorLanes*4, "%+v", c)
						require.Equal(t, c.dword(lane, 0)/vectorLanes, vector, "%+v", c)
					}
				}
			}
		}
	}
}
