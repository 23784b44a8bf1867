package emu_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/sdma"
)

// A linear is a copy spelt out as ROCr's sdma_registers.h has it: a header, a count, parameters and addresses.
type linear struct {
	header, bytes uint32
	addrs         []hw.Addr
}

const broadcastHeader, swapHeader = 0x08000001, 0x00000901

func (p linear) Append(b []byte, _ hw.Target) []byte {
	b, _ = binary.Append(b, binary.LittleEndian, []uint32{p.header, p.bytes - 1, 0})
	b, _ = binary.Append(b, binary.LittleEndian, p.addrs)
	return b
}

func (r *rig) randomBuffer(size uint64, seed byte) hw.Buffer {
	b := r.alloc(size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b.Host) // it cannot fail
	return b
}

func TestBroadcastAndSwap(t *testing.T) {
	const size = 1 << 20
	r := newRig(t, emu.Config{})
	q, a, b, c := r.copyQueue(), r.randomBuffer(size, 1), r.randomBuffer(size, 2), r.randomBuffer(size, 3)
	wantA, wantB, wantC := slices.Clone(a.Host), slices.Clone(b.Host), slices.Clone(c.Host)
	for _, bytes := range []uint32{1, 4097, size - 200} {
		done := r.signal(1)
		q.submit(done,
			linear{broadcastHeader, bytes, []hw.Addr{a.Addr + 1, b.Addr + 3, c.Addr + 35}},
			linear{swapHeader, bytes, []hw.Addr{a.Addr + 64, b.Addr + 128}})
		r.wait(done)
		copy(wantB[3:][:bytes], wantA[1:])
		copy(wantC[35:][:bytes], wantA[1:])
		for i := range bytes {
			wantA[64+i], wantB[128+i] = wantB[128+i], wantA[64+i]
		}
		assert.True(t, slices.Equal(wantA, a.Host) && slices.Equal(wantB, b.Host) && slices.Equal(wantC, c.Host), "%d bytes", bytes)
	}

	const first, second, third = 1<<40 | 64, 2<<40 | 128, 3<<40 | 192
	assert.Equal(t, linear{broadcastHeader, 9, []hw.Addr{first, second, third}}.Append(nil, 0),
		sdma.Broadcast{Src: first, Dst: [2]hw.Addr{second, third}, Bytes: 9}.Append(nil, r.gpu.Target))
	assert.Equal(t, linear{swapHeader, 9, []hw.Addr{first, second}}.Append(nil, 0), sdma.Swap{A: first, B: second, Bytes: 9}.Append(nil, r.gpu.Target))
}

func TestBroadcastAndSwapAreRefusedWhereROCrAvoidsThem(t *testing.T) {
	for _, c := range []struct {
		gpu     string
		header  uint32
		offsets []hw.Addr
		want    error
	}{
		{"gfx908", broadcastHeader, []hw.Addr{0, 64, 128}, hw.ErrUnimplemented},
		{"gfx1100", broadcastHeader, []hw.Addr{0, 64, 132}, hw.ErrBadPacket},
		{"gfx90a", swapHeader, []hw.Addr{0, 64}, hw.ErrUnimplemented},
		{"gfx1100", swapHeader, []hw.Addr{0, 64}, hw.ErrUnimplemented},
		{"gfx950", swapHeader, []hw.Addr{0, 96}, hw.ErrBadPacket},
	} {
		r := newRig(t, emu.Config{GPU: c.gpu})
		q, base, packet := r.copyQueue(), r.alloc(hw.PageSize).Addr, linear{header: c.header, bytes: 8}
		for _, offset := range c.offsets {
			packet.addrs = append(packet.addrs, base+offset)
		}
		q.submit(r.signal(1), packet)
		assert.ErrorIs(t, r.fault(q), c.want, c)
	}
}
