package cwsr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/cluster"
)

// A block's control stack ends where its wave state begins. The stack holds two words of PM4, and then a
// word for each wave, with the registers' sizes before it wherever they change. The first wave's record is
// the highest. From its lowest address, a record is the VGPRs, the AGPRs, the SGPRs, 16 hardware registers,
// 16 trap temporaries, on gfx1250 96 more words that start with the named barriers, the LDS if the wave is its workgroup's first, and on gfx9 64 bytes of padding.

// ErrDamaged means that an area does not hold what a GPU saves.
var ErrDamaged = errors.New("damaged context-save area")

// A Shape is what the waves of one kernel have.
type Shape struct {
	Lanes    int
	VGPRs    int // AGPRs included
	FirstAcc int // the VGPR that is a0, on gfx908, gfx90a and their successors; else zero
	LDSBytes int // of a workgroup
}

// A Workgroup is a view of the saved waves of one workgroup. Changes to it change the area.
type Workgroup struct {
	Shape
	XCC   int
	LDS   []byte
	Waves []Wave // those that had not ended
}

// A Wave is a view of one saved wave.
type Wave struct {
	VGPRs []uint32 // each register's lanes side by side
	SGPRs []uint32 // numbered as in instructions, so VCC is at 106

	format    *format
	registers []uint32
	entry     *uint32 // its word of the control stack
}

// State is a wave's hardware registers, and where it belongs.
type State struct {
	PC          hw.Addr
	Exec        uint64
	M0, Mode    uint32
	SCC         bool
	AtBarrier   bool // the PC is then past the barrier
	ScratchBase hw.Addr

	SchedMode       uint8  // gfx12's expert scheduling mode
	BarrierSignals  uint8  // that the wave has given gfx12's barrier since it last completed
	BarrierComplete bool   // it has completed, and the wave has yet to wait for it
	Ticket          uint32 // the wave's place in a queue of the global wave sync unit, or zero

	NamedBarrier                   uint8    // that the wave has joined on gfx1250, or zero
	NamedComplete, ClusterComplete bool     // like BarrierComplete, for that one and the cluster's
	Cluster                        [3]uint8 // the size of the workgroup's, or zeros

	Packet    uint32 // the place of the dispatch's packet in its ring, within [PacketMask]
	Workgroup [3]uint32
	Index     int // in the workgroup
}

// PacketMask is the part of a packet's index that a wave knows.
const PacketMask = 1<<25 - 1

// Words of a record's registers. The places of AtBarrier, Ticket, SchedMode, NamedBarrier and gfx12's high bits of a workgroup's id are
// the emulator's own, and on gfx9 so is that of ScratchBase.
const (
	wordM0, wordPC, wordExec, wordStatus, wordBarrier = 0, 1, 3, 5, 14
	wordTicket, firstTTMP                             = 15, 16
	wordCauses, wordHighIDs, wordTrapControl          = 6, 7, 12

	firstNamedBarrier, wordJoined = 32, 48

	barrierComplete, namedComplete, clusterComplete = 1 << 2, 1 << 3, 1 << 16 // in wordStatus
	schedModeShift, signalsShift                    = 8, 16                   // in wordBarrier
)

// A format is what differs between targets.
type format struct {
	major                     int
	sgprs, padding            int
	stateWords, registerWords int
	wave32VGPRs               int // the step in which they are counted
	hasClusters               bool
	ldsShift, ldsGranule      int
	firstWave, lastWave       uint32
	wordMode, wordScratch     int
	sccBit                    uint32
	separateAcc, sharedAcc    bool
	packetInTTMP11            bool
	scratch                   scratchFields
}

func formatOf(target hw.Target) *format {
	gen := chip.GenOf(target)
	f := &format{major: target.Major(), registerWords: 32, wave32VGPRs: gen.EncodedVGPRs(32), ldsGranule: gen.LDSGranule(), sccBit: 1}
	if f.major >= 10 {
		f.sgprs, f.stateWords, f.ldsShift, f.firstWave, f.lastWave, f.wordMode, f.wordScratch = 128, 2, 10, 1<<12, 1<<29, 8, 9
	} else {
		f.sgprs, f.stateWords, f.ldsShift, f.firstWave, f.lastWave, f.wordMode, f.wordScratch = 112, 1, 9, 1<<17, 1<<16, 9, 10
		f.padding, f.separateAcc, f.sharedAcc = 64, target == 90008, target == 90010 || target >= 90400
		f.packetInTTMP11 = target >= 90400
	}
	f.scratch = scratchFieldsOf(gen)
	if f.major >= 12 {
		f.sccBit = 1 << 9
	}
	if gen == chip.CDNA5 {
		f.registerWords, f.hasClusters = 128, true
	}
	return f
}

func flag(isSet bool, bit uint32) uint32 {
	if isSet {
		return bit
	}
	return 0
}

func pair(words []uint32) uint64 { return uint64(words[0]) | uint64(words[1])<<32 }

func setPair(words []uint32, v uint64) { words[0], words[1] = uint32(v), uint32(v>>32) }

// State decodes the wave's registers.
func (w Wave) State() State {
	f, r, ttmp := w.format, w.registers, w.registers[firstTTMP:]
	s := State{
		M0: r[wordM0], PC: hw.Addr(pair(r[wordPC:]) & (1<<48 - 1)), Exec: pair(r[wordExec:]), Mode: r[f.wordMode],
		SCC: r[wordStatus]&f.sccBit != 0, AtBarrier: r[wordBarrier]&1 != 0, ScratchBase: hw.Addr(pair(r[f.wordScratch:])),
		Ticket: r[wordTicket],
	}
	switch {
	case f.major >= 12:
		s.Workgroup = [3]uint32{ttmp[9], ttmp[7]&0xffff | r[wordHighIDs]<<16, ttmp[7]>>16 | r[wordHighIDs]&^0xffff}
		s.Packet, s.Index = ttmp[8]&PacketMask, int(ttmp[8]>>25&31)
		s.SchedMode = uint8(r[wordBarrier] >> schedModeShift)
		s.BarrierSignals, s.BarrierComplete = uint8(r[wordBarrier]>>signalsShift), r[wordStatus]&barrierComplete != 0
	case f.packetInTTMP11:
		s.Workgroup, s.Packet, s.Index = [3]uint32(ttmp[8:]), ttmp[11]>>6&PacketMask, int(ttmp[11]&63)
	default:
		s.Workgroup, s.Packet, s.Index = [3]uint32(ttmp[8:]), ttmp[6]&PacketMask, int(ttmp[11]&63)
	}
	if f.hasClusters {
		s.NamedBarrier, s.NamedComplete, s.ClusterComplete = uint8(r[wordJoined]), r[wordStatus]&namedComplete != 0, r[wordStatus]&clusterComplete != 0
		s.Workgroup, s.Cluster = cluster.Join(s.Workgroup, ttmp[6])
	}
	return s
}

// SetState replaces the wave's registers.
func (w Wave) SetState(s State) {
	f, r := w.format, w.registers
	clear(r)
	*(*[16]uint32)(r[firstTTMP:]) = f.temporaries(&s)
	if f.hasClusters {
		s.Workgroup, _ = cluster.Split(s.Workgroup, s.Cluster)
		r[wordJoined] = uint32(s.NamedBarrier)
	}
	r[wordM0], r[f.wordMode] = s.M0, s.Mode
	setPair(r[wordPC:], uint64(s.PC))
	setPair(r[wordExec:], s.Exec)
	setPair(r[f.wordScratch:], uint64(s.ScratchBase))
	r[wordStatus] = flag(s.SCC, f.sccBit) | flag(s.BarrierComplete, barrierComplete) | flag(s.NamedComplete, namedComplete) | flag(s.ClusterComplete, clusterComplete)
	r[wordBarrier], r[wordTicket] = uint32(s.BarrierSignals)<<signalsShift|uint32(s.SchedMode)<<schedModeShift, s.Ticket
	if s.AtBarrier {
		r[wordBarrier] |= 1
	}
	if f.major >= 12 {
		r[wordHighIDs] = s.Workgroup[2]&^0xffff | s.Workgroup[1]>>16
	}
}

// temporaries are those with which a wave starts.
func (f *format) temporaries(s *State) (ttmp [16]uint32) {
	id, packet, index := s.Workgroup, s.Packet&PacketMask, uint32(s.Index)
	if f.hasClusters {
		id, ttmp[6] = cluster.Split(id, s.Cluster)
	}
	switch {
	case f.major >= 12:
		const gridYZValid = 1 << 30
		ttmp[7], ttmp[8], ttmp[9] = id[2]<<16|id[1]&0xffff, gridYZValid|index<<25|packet, id[0]
	case f.packetInTTMP11:
		ttmp[8], ttmp[9], ttmp[10], ttmp[11] = id[0], id[1], id[2], packet<<6|index
	default:
		ttmp[6], ttmp[8], ttmp[9], ttmp[10], ttmp[11] = packet, id[0], id[1], id[2], index
	}
	return ttmp
}

// TrapTemporaries are ttmp0 to ttmp15, part of which [State] decodes.
func (w Wave) TrapTemporaries() []uint32 { return w.registers[firstTTMP:firstNamedBarrier] }

// NamedBarriers are the states of gfx1250's 16, as s_get_barrier_state gives them. Those of a workgroup's first wave count.
func (w Wave) NamedBarriers() []uint32 {
	return w.registers[firstNamedBarrier:min(wordJoined, len(w.registers))]
}

// The control stack's words.
const (
	isEvent, isState = 1 << 30, 1 << 31
	isWave32         = 1 << 24
	pm4Words         = 2
)

func (f *format) encode(s Shape) uint32 {
	word := isState | uint32(s.LDSBytes/f.ldsGranule)<<f.ldsShift
	switch {
	case s.Lanes == 32:
		return word | isWave32 | uint32(s.VGPRs/f.wave32VGPRs-1)
	case f.major >= 10:
		return word | uint32(s.VGPRs/4-1)
	}
	switch word |= uint32(f.sgprs/16) << 6; {
	case f.sharedAcc:
		return word | uint32(s.VGPRs/8-1) | uint32(s.FirstAcc/4-1)<<24
	case f.separateAcc:
		return word | uint32(s.FirstAcc/4-1)
	}
	return word | uint32(s.VGPRs/4-1)
}

func (f *format) decode(word uint32) (s Shape, sgprs int) {
	s, sgprs = Shape{Lanes: 64, VGPRs: 4 * int(word&63+1), LDSBytes: int(word>>f.ldsShift&0xff) * f.ldsGranule}, f.sgprs
	if f.major < 10 {
		sgprs = 16 * int(word>>6&7)
	}
	switch {
	case f.major >= 10 && word&isWave32 != 0:
		s.Lanes, s.VGPRs = 32, s.VGPRs/4*f.wave32VGPRs
	case f.sharedAcc:
		s.VGPRs, s.FirstAcc = 2*s.VGPRs, 4*int(word>>24&63+1)
	case f.separateAcc:
		s.VGPRs, s.FirstAcc = 2*s.VGPRs, s.VGPRs
	}
	return s, sgprs
}

func (f *format) recordBytes(s Shape, sgprs int) int {
	return 4*(s.VGPRs*s.Lanes+sgprs+f.registerWords) + f.padding
}

func words(b []byte) []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/4)
}

func (a Area) check(buffer []byte) error {
	if uint64(len(buffer)) < a.Total() || uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))%4 != 0 || (a.Size|a.ControlStack)%4 != 0 {
		return fmt.Errorf("%w: the context-save area needs %d aligned bytes, not %d", hw.ErrInvalid, a.Total(), len(buffer))
	}
	return nil
}

// Saved is the range of its block that a header says is in use.
func (a Area) Saved(h Header) (start, end uint32, err error) {
	if h.ControlStackSize == 0 && h.WaveStateSize == 0 {
		return 0, 0, nil
	}
	start, end = h.ControlStackOffset, h.WaveStateOffset
	if start < HeaderSize || start > end || end > a.Size || (start|end|h.ControlStackSize)%4 != 0 || h.ControlStackSize < 4*pm4Words ||
		uint64(h.ControlStackSize)+uint64(h.WaveStateSize) != uint64(end-start) {
		return 0, 0, fmt.Errorf("%w: a control stack of %d bytes at %d, and %d bytes of waves up to %d",
			ErrDamaged, h.ControlStackSize, start, h.WaveStateSize, end)
	}
	return start, end, nil
}

// Read finds the waves in the area of a queue that is off the GPU. The views lie over the buffer.
func (a Area) Read(buffer []byte, target hw.Target) (groups []Workgroup, err error) {
	if err := a.check(buffer); err != nil {
		return nil, err
	}
	f := formatOf(target)
	for xcc := range a.XCCs {
		block := buffer[a.Block(xcc):]
		header, err := ReadHeader(block)
		if err != nil {
			return nil, err
		}
		start, end, err := a.Saved(header)
		if middle := start + header.ControlStackSize; err == nil && start < end {
			groups, err = f.walk(groups, xcc, words(block[start:middle])[pm4Words:], block[middle:end])
		}
		if err != nil {
			return nil, fmt.Errorf("XCC %d: %w", xcc, err)
		}
	}
	return groups, nil
}

func (f *format) walk(groups []Workgroup, xcc int, stack []uint32, records []byte) ([]Workgroup, error) {
	var shape Shape
	var sgprs int
	take := func(bytes int) (part []byte) {
		records, part = records[:len(records)-bytes], records[len(records)-bytes:]
		return part[:bytes:bytes]
	}
	open := false // the last workgroup has more waves to come
	for i := 0; i < len(stack); i++ {
		word := stack[i]
		first, lds := word&f.firstWave != 0, 0
		if first {
			lds = shape.LDSBytes
		}
		switch {
		case word&isEvent != 0:
			continue
		case word&isState != 0:
			shape, sgprs = f.decode(word)
			i += f.stateWords - 1
			continue
		case shape.Lanes == 0 || first == open || open && groups[len(groups)-1].Shape != shape:
			return nil, fmt.Errorf("%w: word %d of the control stack is out of place", ErrDamaged, pm4Words+i)
		case f.recordBytes(shape, sgprs)+lds > len(records):
			return nil, fmt.Errorf("%w: the control stack lists more than is saved", ErrDamaged)
		}
		if take(f.padding); first {
			groups = append(groups, Workgroup{Shape: shape, XCC: xcc, LDS: take(lds)})
		}
		w := Wave{format: f, entry: &stack[i], registers: words(take(4 * f.registerWords))}
		w.SGPRs = words(take(4 * sgprs))
		w.VGPRs = words(take(4 * shape.VGPRs * shape.Lanes))
		g := &groups[len(groups)-1]
		g.Waves, open = append(g.Waves, w), word&f.lastWave == 0
	}
	if open || len(records) > 0 {
		return nil, fmt.Errorf("%w: the control stack lists less than is saved", ErrDamaged)
	}
	return groups, nil
}

// A Plan asks for room for one workgroup.
type Plan struct {
	Shape
	Waves int
	XCC   int // another is used if this one's block is full
}

// Lay does the part of saving that a command processor does: it writes the control stacks, and their places
// in the headers. It returns a view for each plan, for the caller to fill.
func (a Area) Lay(buffer []byte, target hw.Target, plans []Plan) ([]Workgroup, error) {
	if err := a.check(buffer); err != nil {
		return nil, err
	}
	f, blocks := formatOf(target), make([]blockPlan, a.XCCs)
	for i := range plans {
		placed := false
		for step := 0; step < a.XCCs && !placed; step++ {
			placed = blocks[(plans[i].XCC+step)%a.XCCs].add(a, f, &plans[i], i)
		}
		if !placed {
			return nil, fmt.Errorf("%w: the context-save area holds only %d of %d workgroups", hw.ErrOutOfMemory, i, len(plans))
		}
	}
	views := make([]Workgroup, len(plans))
	for xcc, b := range blocks {
		block := buffer[a.Block(xcc):]
		if len(b.stack) > 0 {
			b.stack = slices.Insert(b.stack, 0, make([]uint32, pm4Words)...)
		}
		stackBytes, end := 4*uint32(len(b.stack)), a.ControlStack+uint32(b.bytes)
		copy(words(block[a.ControlStack-stackBytes:]), b.stack)
		for i, field := range [...]uint32{a.ControlStack - stackBytes, stackBytes, end, uint32(b.bytes)} {
			binary.LittleEndian.PutUint32(block[4*i:], field)
		}
		stack := words(block[a.ControlStack-stackBytes : a.ControlStack])
		groups, err := f.walk(nil, xcc, stack[min(pm4Words, len(stack)):], block[a.ControlStack:end])
		if err != nil {
			return nil, err
		}
		for i, group := range groups {
			views[b.plans[i]] = group
		}
	}
	return views, nil
}

type blockPlan struct {
	stack []uint32
	shape Shape
	bytes int
	plans []int
}

func (b *blockPlan) add(a Area, f *format, p *Plan, index int) bool {
	stack := b.stack
	if p.Shape != b.shape {
		stack = append(stack, []uint32{f.encode(p.Shape), isState}[:f.stateWords]...)
	}
	first := len(stack)
	stack = append(stack, make([]uint32, p.Waves)...)
	stack[first] |= f.firstWave
	stack[len(stack)-1] |= f.lastWave
	bytes := b.bytes + p.Waves*f.recordBytes(p.Shape, f.sgprs) + p.LDSBytes
	if HeaderSize+4*(pm4Words+len(stack)) > int(a.ControlStack) || bytes > int(a.Size-a.ControlStack) {
		return false
	}
	b.stack, b.shape, b.bytes, b.plans = stack, p.Shape, bytes, append(b.plans, index)
	return true
}
