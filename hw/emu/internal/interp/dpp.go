package interp

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// The controls of DPP16. Those that end in 0 take a count in their low four bits.
const (
	dppRowShiftLeft   = 0x100
	dppRowShiftRight  = 0x110
	dppRowRotateRight = 0x120
	dppShiftLeft      = 0x130
	dppRotateLeft     = 0x134
	dppShiftRight     = 0x138
	dppRotateRight    = 0x13C
	dppRowMirror      = 0x140
	dppHalfMirror     = 0x141
	dppBroadcast15    = 0x142
	dppBroadcast31    = 0x143
	dppRowShare       = 0x150
	dppRowXor         = 0x160
)

const noLane = -1

// dppSource is the lane that supplies a lane's first source.
func dppSource(dpp *isa.DPP, lane int) int {
	control := int(dpp.Control)
	if dpp.Kind == isa.DPP8 {
		return lane&^7 | control>>(lane&7*3)&7
	}
	within := func(from, first, size int) int {
		if from < first || from >= first+size {
			return noLane
		}
		return from
	}
	row, count := lane&^15, control&15
	switch control &^ 15 {
	case dppRowShiftLeft:
		return within(lane+count, row, 16)
	case dppRowShiftRight:
		return within(lane-count, row, 16)
	case dppRowRotateRight:
		return row | (lane-count)&15
	case dppRowShare:
		return row | count
	case dppRowXor:
		return lane ^ count
	}
	switch control {
	case dppShiftLeft:
		return within(lane+1, 0, 64)
	case dppRotateLeft:
		return (lane + 1) & 63
	case dppShiftRight:
		return within(lane-1, 0, 64)
	case dppRotateRight:
		return (lane - 1) & 63
	case dppRowMirror:
		return lane ^ 15
	case dppHalfMirror:
		return lane ^ 7
	case dppBroadcast15:
		return lastBefore(lane, 16)
	case dppBroadcast31:
		return lastBefore(lane, 32)
	}
	return inQuad(lane, control)
}

// lastBefore is the last lane of the previous group. The first group reads its own lanes, as rocWMMA's tests expect of a card.
func lastBefore(lane, group int) int {
	if lane < group {
		return lane
	}
	return lane&^(group-1) - 1
}

// inQuad reads one of four 2-bit selectors.
func inQuad(lane, selectors int) int { return lane&^3 | selectors>>(lane&3*2)&3 }

// acrossLanes gives the first source of a DPP instruction, and the lanes that remain to be written.
func (s *stage) acrossLanes(w *wave.Wave, in *isa.Inst) (src []uint32, active uint64) {
	dpp, o := &in.DPP, &in.Src[0]
	active = w.Exec()
	if dpp.Kind == isa.DPP16 {
		active &= spread(dpp.RowMask, 16) & (spread(dpp.BankMask, 4) * 0x0001_0001_0001_0001)
	}
	src = s.sources[0][:dwords(o)*w.Env.Lanes]
	missed := gather(w, src, rows(w, o, &s.result), active, dpp.FetchInactive, func(lane int) int { return dppSource(dpp, lane) })
	if dpp.Kind == isa.DPP16 && !dpp.BoundControl {
		active &^= missed
	}
	if hasModifiers(o) {
		src = modify(o, src, w.Env.Lanes, &s.sources[0])
	}
	return src, active
}

// spread repeats each of four bits.
func spread(mask uint8, times int) (lanes uint64) {
	for i := range 4 {
		lanes |= uint64(mask>>i&1) * (1<<times - 1) << (i * times)
	}
	return lanes
}

// gather fills some lanes of dst from the lanes of src that from names. Those whose source does not exist,
// or is inactive and may not be fetched, get zero; it returns them.
func gather(w *wave.Wave, dst, src []uint32, lanes uint64, fetchInactive bool, from func(lane int) int) (missed uint64) {
	readable, count := w.Exec(), w.Env.Lanes
	if fetchInactive {
		readable = w.Env.AllLanes()
	}
	clear(dst)
	each(lanes, func(lane int) {
		other := from(lane)
		if readable>>uint(other)&1 == 0 {
			missed |= 1 << lane
			return
		}
		for row := 0; row < len(dst); row += count {
			dst[row+lane] = src[row+other]
		}
	})
	return missed
}
