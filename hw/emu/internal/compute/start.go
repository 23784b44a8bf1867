package compute

import (
	"encoding/binary"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/amdhsa"
	"github.com/pumice-gpu/pumice/internal/cluster"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A startState is the state in which a dispatch's waves start, as in LLVM's "Initial Kernel Execution State".
type startState struct {
	pc   hw.Addr
	mode wave.Mode

	user      [32]uint32
	userCount int
	// Where the system SGPRs go, or absent.
	groupID               [3]isa.Reg
	groupInfo, waveOffset isa.Reg
	groupDims             int  // past which groupID is absent
	needsMore             bool // a wave needs more than user SGPRs and ids
	areAlike              bool // the waves of a workgroup start with the same inputs, but for their ids

	// ids holds the first VGPRs of each wave, by which of a workgroup's dimensions the grid cuts short.
	ids    [8]workitemIDs
	idRows int

	// The other registers get noise, but only those that an engine might read before it writes them.
	noisySGPRs []isa.Reg
	noisyRows  []rowRun
}

type workitemIDs struct {
	items   int
	regular int // waves, which come first
	waves   []waveIDs
}

type waveIDs struct {
	rows      []uint32
	exec      uint64
	isRegular bool // as the dispatch's pattern says, if it has one
}

const (
	absent isa.Reg = isa.NumSGPRs

	// preloadPrologue is the code that loads arguments on firmware that cannot preload them.
	preloadPrologue = 256

	packedIDBits = 10
	minLine      = 8 // lanes, which is the JIT's narrowest vector
)

func (d *Dispatch) prepareStart() *hw.Fault {
	b, desc := &d.start, &d.launch.Descriptor
	b.pc, b.mode = d.launch.Entry, initialMode(d.env.Target, desc)
	if desc.TrapsOnExceptions() {
		return &hw.Fault{Kind: hw.ErrUnimplemented, Detail: "the kernel descriptor enables traps on arithmetic exceptions"}
	}
	if fault := d.loadUserSGPRs(); fault != nil {
		return fault
	}
	given := d.placeSystemSGPRs()

	b.idRows = desc.WorkitemDims()
	if d.env.Target.PackedIDs {
		b.idRows = 1
	}
	for cut := range b.ids {
		if shape, ok := d.blockShape(cut); ok {
			b.ids[cut] = d.workitemIDs(shape, cut == 0)
		}
	}

	d.env.IDs = d.idPattern()
	full := true
	for cut := range b.ids {
		full = full && b.ids[cut].items%d.env.Lanes == 0
	}
	kernel := wave.Kernel{Entry: b.pc, Mode: b.mode, Waves: min(d.size, 1<<32) * uint64(d.waves), Full: full}
	wanted := d.gpu.pool.workers[0].engine.Prepare(&d.env, kernel)
	for r := range wanted.SGPRs.All() {
		if !given.Has(isa.Reg(r)) {
			b.noisySGPRs = append(b.noisySGPRs, isa.Reg(r))
		}
	}
	for row := range wanted.Rows.All() {
		if row >= b.idRows && row < d.env.Rows {
			b.noisyRows = withRow(b.noisyRows, row, d.env.Lanes)
		}
	}
	b.areAlike = len(b.noisySGPRs)+len(b.noisyRows) == 0 && b.groupInfo == absent && b.waveOffset == absent && d.env.ScratchBytes == 0 &&
		!wanted.SGPRs.Has(isa.FlatScratch) && !wanted.SGPRs.Has(isa.FlatScratch+1) && !wanted.SGPRs.Has(isa.TTMP0+8)
	b.needsMore = !b.areAlike || b.userCount > 16 || d.env.Target.Gen >= isa.RDNA4
	return nil
}

func initialMode(target *isa.Target, desc *amdhsa.Descriptor) wave.Mode {
	mode := wave.Mode(desc.FloatMode())
	if desc.FP16Overflow() {
		mode |= wave.FP16Overflow
	}
	if desc.DX10Clamp() && target.Gen < isa.RDNA4 {
		mode |= wave.DX10Clamp
	}
	if desc.IEEEMode() && target.Gen < isa.RDNA4 {
		mode |= wave.IEEE
	}
	return mode
}

func (d *Dispatch) loadUserSGPRs() *hw.Fault {
	b, l := &d.start, &d.launch
	b.userCount = l.Descriptor.UserSGPRs(d.env.Target.Gen)
	if b.userCount > len(b.user) {
		return badPacket("the kernel descriptor counts %d user SGPRs; there can be %d", b.userCount, len(b.user))
	}
	if l.UserData != nil {
		copy(b.user[:b.userCount], l.UserData[:])
		return nil
	}
	user := b.user[:0]
	put := func(property amdhsa.Properties, words ...uint32) {
		if l.Descriptor.Properties&property != 0 {
			user = append(user, words...)
		}
	}
	put64 := func(property amdhsa.Properties, v uint64) { put(property, uint32(v), uint32(v>>32)) }
	scratch := l.Scratch.Descriptor
	if d.env.Target.IsRDNA() {
		// The runtime leaves the index stride to the command processor, which knows the wave's size.
		const strideShift = 21
		scratch[3] = scratch[3]&^(3<<strideShift) | uint32(1+d.env.Lanes/32)<<strideShift
	}
	put(amdhsa.PrivateSegmentBuffer, scratch[:]...)
	put64(amdhsa.DispatchPointer, uint64(l.Packet))
	put64(amdhsa.QueuePointer, uint64(l.Queue))
	put64(amdhsa.KernargPointer, uint64(l.Kernargs))
	put64(amdhsa.DispatchID, l.ID)
	put64(amdhsa.FlatScratchInit, uint64(l.Scratch.Base))
	put(amdhsa.PrivateSegmentSize, roundUp(l.PrivateBytes, 4))

	offset, count := l.Descriptor.Preload()
	if !d.env.Target.UnifiedAGPRs() && d.env.Target.Gen != isa.CDNA5 {
		count = 0 // only these targets preload
	}
	if len(user)+count > b.userCount {
		return badPacket("the kernel descriptor asks for %d user SGPRs but counts %d", len(user)+count, b.userCount)
	}
	if count == 0 {
		return nil
	}
	raw := make([]byte, 4*count)
	if fault := l.Space.Read(l.Kernargs+hw.Addr(4*offset), raw); fault != nil {
		return fault
	}
	for i := range count {
		b.user[len(user)+i] = binary.LittleEndian.Uint32(raw[4*i:])
	}
	b.pc += SkippedPrologue(d.env.Target, &l.Descriptor)
	return nil
}

// SkippedPrologue is how far from its entry a kernel starts.
func SkippedPrologue(target *isa.Target, d *amdhsa.Descriptor) hw.Addr {
	if _, count := d.Preload(); count > 0 && target.UnifiedAGPRs() && target.Gen != isa.CDNA5 {
		return preloadPrologue
	}
	return 0
}

// placeSystemSGPRs returns every scalar register that a wave is given.
func (d *Dispatch) placeSystemSGPRs() (given wave.SGPRSet) {
	b, desc, target := &d.start, &d.launch.Descriptor, d.env.Target
	next := isa.Reg(b.userCount)
	place := func(wanted bool) isa.Reg {
		if !wanted {
			return absent
		}
		next++
		return next - 1
	}
	for dim := range b.groupID {
		b.groupID[dim] = place(desc.WantsWorkgroupID(dim) && target.Gen < isa.RDNA4)
		if b.groupID[dim] != absent {
			b.groupDims = dim + 1
		}
	}
	b.groupInfo = place(desc.WantsWorkgroupInfo())
	b.waveOffset = place(desc.UsesScratch() && !target.ArchitectedScratch)

	given.Add(0, int(next))
	given.Add(isa.EXEC, 2)
	switch {
	case target.Gen == isa.CDNA5:
		given.Add(isa.TTMP0+6, 4)
	case target.Gen == isa.RDNA4:
		given.Add(isa.TTMP0+7, 3)
	case target.ArchitectedScratch && !target.IsRDNA():
		given.Add(isa.FlatScratch, 2)
	}
	return given
}

func (d *Dispatch) idPattern() wave.IDs {
	block, lanes := d.launch.Block, d.env.Lanes
	ids, width := wave.IDs{Rows: uint8(d.start.idRows), Width: uint8(lanes)}, int(block[0])
	if width%lanes == 0 || block[1]*block[2] == 1 {
		return ids
	}
	if width < minLine || lanes%width != 0 || int(block[1])%(lanes/width) != 0 {
		return wave.IDs{}
	}
	ids.Width = uint8(width)
	switch {
	case d.launch.Descriptor.WorkitemDims() == 1:
	case d.env.Target.PackedIDs:
		ids.Pitches[0] = 1 << packedIDBits
	default:
		ids.Pitches[1] = 1
	}
	return ids
}

// blockShape is the size of the workgroups that are cut short in the dimensions of the given bits.
func (d *Dispatch) blockShape(cut int) (shape [3]uint32, exists bool) {
	for dim := range shape {
		shape[dim] = uint32(d.launch.Block[dim])
		if cut>>dim&1 != 0 {
			shape[dim] = d.launch.Grid[dim] % shape[dim]
		}
	}
	return shape, shape[0]*shape[1]*shape[2] != 0
}

func (d *Dispatch) idsOf(g *group) *workitemIDs {
	cut := 0
	for dim, id := range g.id {
		if (uint64(id)+1)*uint64(d.launch.Block[dim]) > uint64(d.launch.Grid[dim]) {
			cut |= 1 << dim
		}
	}
	return &d.start.ids[cut]
}

func (d *Dispatch) workitemIDs(shape [3]uint32, isWhole bool) workitemIDs {
	lanes, rows, dims := d.env.Lanes, d.start.idRows, d.launch.Descriptor.WorkitemDims()
	ids := workitemIDs{items: int(shape[0] * shape[1] * shape[2])}
	all := make([]uint32, roundUp(ids.items, lanes)*rows)
	var id [3]uint32
	for first := 0; first < ids.items; first += lanes {
		out, active := all[first*rows:][:lanes*rows], min(lanes, ids.items-first)
		ids.waves = append(ids.waves, waveIDs{out, 1<<active - 1, isWhole && active == lanes})
		if isWhole && active == lanes {
			ids.regular++
		}
		for lane := range active {
			for dim := range dims {
				if d.env.Target.PackedIDs {
					out[lane] |= id[dim] << (packedIDBits * dim)
				} else {
					out[dim*lanes+lane] = id[dim]
				}
			}
			id[0]++
			if id[0] == shape[0] {
				id[0], id[1] = 0, id[1]+1
				if id[1] == shape[1] {
					id[1], id[2] = 0, id[2]+1
				}
			}
		}
	}
	return ids
}

// startWave puts a slot of a workgroup's frame into the state of a new wave, but for the rows of its ids, which it
// returns. A short wave takes little longer to run, so every instruction here counts.
func (g *group) startWave(w *wave.Wave, index int, e wave.Engine) *waveIDs {
	f := g.frame
	b, ids := &g.dispatch.start, &f.ids.waves[index]
	w.PC, w.Mode, w.SCC, w.Arrival, w.Ticket = b.pc, b.mode, 0, wave.Arrival{}, 0
	w.SchedMode, w.Defers, w.Released = 0, 0, 0
	g.unit.assign(w, uint8(index))
	w.SetPair(isa.EXEC, ids.exec)

	// Copies this small need no call. What is not given is overwritten next, if it matters.
	type four = [4]uint32
	*(*four)(w.SGPR[0:]), *(*four)(w.SGPR[4:]) = four(b.user[0:]), four(b.user[4:])
	*(*four)(w.SGPR[8:]), *(*four)(w.SGPR[12:]) = four(b.user[8:]), four(b.user[12:])
	if b.needsMore {
		g.giveOtherRegisters(w, index, e)
	}
	for dim, r := range b.groupID[:b.groupDims] {
		if r < absent {
			w.SGPR[r] = g.id[dim]
		}
	}
	return ids
}

func (g *group) giveOtherRegisters(w *wave.Wave, index int, e wave.Engine) {
	d, f := g.dispatch, g.frame
	b := &d.start
	if b.userCount > 16 {
		copy(w.SGPR[:], b.user[:b.userCount])
	}
	if len(b.noisySGPRs)+len(b.noisyRows) > 0 {
		f.noise.fillRegisters(w, mix(f.key, uint64(index)), b, e)
	}
	if b.groupInfo != absent {
		w.SGPR[b.groupInfo] = groupInfo(d.env.Target, index, f.waves)
	}

	offset := uint64(g.scratchSlot*d.waves+index) * uint64(d.env.ScratchBytes)
	w.ScratchBase = d.launch.Scratch.Base + hw.Addr(offset)
	switch target := d.env.Target; {
	case b.waveOffset != absent:
		w.SGPR[b.waveOffset] = uint32(offset)
	case target.Gen >= isa.RDNA4:
		const gridYZValid = 1 << 30
		id := g.id
		if target.Gen == isa.CDNA5 {
			id, w.SGPR[isa.TTMP0+6] = cluster.Split(id, d.launch.Cluster)
			w.Membership = wave.Membership{}
		}
		w.SGPR[isa.TTMP0+7] = id[2]<<16 | id[1]&0xffff
		w.SGPR[isa.TTMP0+8] = gridYZValid | uint32(index)<<25 | d.packetSlot()
		w.SGPR[isa.TTMP0+9] = id[0]
	case target.ArchitectedScratch && !target.IsRDNA():
		w.SetPair(isa.FlatScratch, uint64(w.ScratchBase))
	}
}

func groupInfo(target *isa.Target, index, waves int) uint32 {
	info := uint32(waves)
	if target.Gen >= isa.RDNA4 {
		return info
	}
	if target.IsRDNA() {
		info |= uint32(index) << 20
	}
	if index == 0 {
		info |= 1 << 31
	}
	return info
}
