package runtime

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
)

//go:generate go run ../cmd/pumice gen --bundle-only blit.hip
//go:embed blit.hipfb
var blitCode []byte

type blitKernels struct{ copy, fill *Kernel }

// blitKernels loads the kernels at their first use. It holds no lock meanwhile, for loading waits.
func (a *Agent) blitKernels(ctx context.Context) (*blitKernels, error) {
	if kernels := a.blits.Load(); kernels != nil {
		return kernels, nil
	}
	exe, err := a.load(ctx, blitCode, HostCoarse) // which takes no copy
	if err != nil {
		return nil, fmt.Errorf("loading the copy kernels: %w", err)
	}
	copyBox, copyErr := exe.Kernel("copy_box")
	fill, fillErr := exe.Kernel("fill")
	if err := errors.Join(copyErr, fillErr); err != nil || !a.blits.CompareAndSwap(nil, &blitKernels{copyBox, fill}) {
		return a.blits.Load(), errors.Join(err, exe.Close())
	}
	return a.blits.Load(), nil
}

// blitShape covers rows of width bytes, with a few blocks for each compute unit at most.
func blitShape(k *Kernel, extent Extent, args []byte) *Dispatch {
	const chunk, blocksPerCU = 16, 8
	block := min(roundUp(ceilDiv(extent.Width, chunk), 64), 256)
	budget := uint64(k.exe.agent.gpu.ComputeUnits * blocksPerCU)
	x := min(ceilDiv(extent.Width, chunk*block), budget)
	y := min(uint64(extent.Height), budget/x)
	z := min(uint64(extent.Depth), budget/x/y)
	return &Dispatch{Kernel: k, Args: args, Grid: [3]uint32{uint32(x * block), uint32(y), uint32(z)}, Block: [3]uint32{uint32(block), 1, 1}}
}

func (b *blitKernels) copyBox(dst, src Window, extent Extent) *Dispatch {
	var args []byte
	for _, word := range []uint64{
		uint64(dst.Addr), dst.Pitch, dst.Slice, uint64(src.Addr), src.Pitch, src.Slice,
		extent.Width, uint64(extent.Height) | uint64(extent.Depth)<<32,
	} {
		args = binary.LittleEndian.AppendUint64(args, word)
	}
	return blitShape(b.copy, extent, args)
}

func (b *blitKernels) fillWith(dst hw.Addr, pattern []byte, size uint64) *Dispatch {
	le := binary.LittleEndian
	args := le.AppendUint32(le.AppendUint64(le.AppendUint64(nil, uint64(dst)), size), uint32(len(pattern)))
	for i := range MaxPattern + 16 {
		args = append(args, pattern[i%len(pattern)])
	}
	return blitShape(b.fill, Extent{size, 1, 1}, args)
}
