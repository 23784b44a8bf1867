package jit

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A lowerer turns blocks into calls on an emitter.
type lowerer struct {
	fields
	out    ir.Emitter
	layout *wave.Layout
	hooks  wave.Hooks
	stack  bool // flat addresses may lead to scratch memory
	marks  bool // stores may need marks
	unit   *unit

	cold    []coldPath // rare paths, which go after the blocks
	resumes []resume
	exits   []exit
	decoded []isa.Inst // room for those that exits refer to
	windows [2]uint16  // the next for reading, and for writing

	// The block being lowered.
	block *block
	index int
	in    *inst
	live  []liveSet // before each instruction, and after the last

	constants scalarConstants
	stretch   stretch
	parts     [2]lanewise // of the current instruction
	surveys   surveyCache
	lockstep  lockstep
}

// A coldPath is out of line. It has code of its own, or an exit, or one and then the other.
type coldPath struct {
	label ir.Label
	first func()
	exit  uint64
}

// A resume holds the labels of an exit until they have offsets.
type resume struct {
	exit          int
	resume, retry ir.Label
}

// lowerUnit also gives the label of the lockstep code, if the flow has any.
func (l *lowerer) lowerUnit(f *flow, u *unit) (code []byte, lockstep ir.Label, err error) {
	l.layout, l.hooks, l.unit = &f.env.Layout, f.env.Hooks, u
	l.stack, l.marks = hasStack(f.env), marksStores(f.env)
	l.cold, l.resumes, u.exits, l.decoded = l.cold[:0], l.resumes[:0], l.exits[:0], nil
	l.out.Reset(ir.WaveShape{Lanes: l.layout.Lanes, ExecOffset: sgprAt(isa.EXEC)})
	for _, b := range f.blocks {
		b.label = l.out.NewLabel()
	}
	if f.ids.Rows > 0 {
		lockstep = l.lowerLockstep(f.insts[0].block, f.ids)
	}
	for i, b := range f.blocks {
		var following *block
		if i+1 < len(f.blocks) {
			following = f.blocks[i+1]
		}
		l.out.Bind(b.label)
		if first := &b.insts[0]; first.mayDefer {
			l.out.JumpIf(isDeferred(first), l.coldPath(func() { l.stop(wave.Yielded, first.pc) }, 0))
		}
		l.lowerBody(b)
		l.endBlock(following)
	}
	for _, path := range l.cold {
		l.out.Bind(path.label)
		if path.first != nil {
			path.first()
		}
		if path.exit != 0 {
			l.out.Exit(path.exit)
		}
	}
	code, err = l.out.Finish()
	for _, r := range l.resumes {
		u.exits[r.exit].resume, u.exits[r.exit].retry = int32(l.out.Offset(r.resume)), int32(l.out.Offset(r.retry))
	}
	l.exits, u.exits = u.exits, slices.Clone(u.exits)
	clear(l.cold)
	l.unit, l.block, l.in = nil, nil, nil
	return code, lockstep, err
}

// isDeferred is not zero if the turn ends before a store; see [wave.Wave.Defers].
func isDeferred(store *inst) *ir.Expr {
	return ir.Wave.Field(loadedOffset, 1).And(ir.Wave.Field(defersOffset, 1)).And(ir.Int(wave.StoresTo(&store.Inst)))
}

// noteLoad keeps [wave.Wave.Loaded]. It is given what the block has noted so far, and returns that.
func (l *lowerer) noteLoad(noted wave.Memories) wave.Memories {
	read := wave.LoadsFrom(&l.in.Inst)
	if read&^noted != 0 && !l.in.route.endsBlock() {
		loaded := ir.Wave.Field(loadedOffset, 1)
		l.out.Assign(loaded.Set(loaded.Or(ir.Int(read))))
	}
	return noted | read
}

// lowerBody emits a block, but for an instruction that ends it.
func (l *lowerer) lowerBody(b *block) {
	l.block = b
	l.live = slices.Grow(l.live[:0], len(b.insts)+1)[:len(b.insts)+1]
	l.live[len(b.insts)] = b.liveOut()
	for i := range slices.Backward(b.insts) {
		l.live[i] = l.live[i+1]
		l.live[i].before(&b.insts[i], l.layout)
	}
	l.constants, l.surveys = scalarConstants{}, surveyCache{}
	l.stretch.reset()
	if b.predecessors == nil {
		l.constants.pairs = allLive.sgprs
	}

	budget := ir.Wave.Field(budgetOffset, 8)
	l.out.Assign(budget.Set(budget.Sub(ir.Int(len(b.insts)))))
	var loaded wave.Memories
	for i := range b.insts {
		l.index, l.in = i, &b.insts[i]
		if l.hooks != 0 {
			l.observe()
		}
		loaded = l.noteLoad(loaded)
		switch l.in.route {
		case idleRoute:
			l.noteRelease()
			if l.in.Op == isa.SBarrierSignal {
				signals := ir.Wave.Field(signalsOffset, 4)
				l.out.Assign(signals.Set(signals.Add(ir.Int(1))))
			}
		case straightRoute:
			if l.lockstep.on {
				l.lowerInLockstep()
			} else {
				l.lowerStraight()
			}
		case indexingRoute:
			l.lowerIndexing()
		default:
			l.flush()
		}
	}
	if !l.in.route.endsBlock() {
		l.flushFor(l.liveAfter())
	}
}

func (l *lowerer) endBlock(following *block) {
	if l.in.route.endsBlock() {
		l.lowerEnd()
	}
	if next, goesOn := l.block.next, !l.in.route.endsBlock() || l.in.route == branchRoute; goesOn && next != nil && next != following {
		l.out.Jump(next.label)
	}
}

func (l *lowerer) liveBefore() *liveSet { return &l.live[l.index] }

func (l *lowerer) liveAfter() *liveSet { return &l.live[l.index+1] }

func (l *lowerer) lowerStraight() {
	in := l.in
	l.makeRoom()
	var lowered bool
	switch {
	case in.Op == isa.SRoundMode, in.Op == isa.SDenormMode, in.Op == isa.SSetregImm32B32:
		l.out.Assign(ir.Wave.Field(modeOffset, 4).Set(ir.Int(in.next.mode)))
		lowered = true
	case isScalarFloat[in.Op]:
		lowered = l.lowerScalarFloat()
	case in.Unit == isa.ScalarALU:
		lowered = l.lowerScalar()
	case in.Unit == isa.ScalarMemory:
		lowered = l.lowerScalarLoad()
	case in.Op == isa.Load, in.Op == isa.Store, in.Op == isa.Atomic:
		lowered = l.lowerMemory()
	case in.Op == isa.VMfma, in.Op == isa.VWmma:
		lowered = l.lowerMatrix()
	case in.Op == isa.VDivFmasF32, in.Op == isa.VDivFmasF64:
		lowered = in.DPP.Kind == isa.NoDPP && l.lowerScaledQuotient()
	case isLanewise(&in.Inst) && in.DPP.Kind == isa.NoDPP:
		lowered = l.lowerLanewise(nil)
	default:
		lowered = l.lowerCrossLane()
	}
	if !lowered {
		l.assist()
	}
}

// assist has the interpreter execute the current instruction.
func (l *lowerer) assist() {
	l.flush()
	back := l.out.NewLabel()
	l.out.Exit(l.assistCode(assistExit, back, back, 0))
	l.out.Bind(back)
	l.constants, l.surveys = scalarConstants{}, surveyCache{}
}

// exitCode registers an exit, and returns what native code hands to Go there.
func (l *lowerer) exitCode(x exit) uint64 {
	l.unit.exits = append(l.unit.exits, x)
	return uint64(l.unit.serial)<<32 | uint64(len(l.unit.exits)-1)
}

// assistCode is the exit at which the interpreter may execute the current instruction.
func (l *lowerer) assistCode(kind exitKind, back, retry ir.Label, window uint16) uint64 {
	if len(l.decoded) == cap(l.decoded) {
		l.decoded = make([]isa.Inst, 0, min(2*cap(l.decoded)+4, 64))
	}
	l.decoded = append(l.decoded, l.in.Inst)
	l.resumes = append(l.resumes, resume{len(l.unit.exits), back, retry})
	x := exit{kind: kind, pc: l.in.pc, inst: &l.decoded[len(l.decoded)-1], refund: int32(len(l.block.insts) - l.index), window: window}
	if l.in.Unit != isa.ScalarMemory { // which needs no row, and may come in the middle of a stretch
		x.ramps = l.lockstep.unstored()
	}
	return l.exitCode(x)
}

func (l *lowerer) coldPath(first func(), exit uint64) ir.Label {
	label := l.out.NewLabel()
	l.cold = append(l.cold, coldPath{label, first, exit})
	return label
}

// coldAssist is where to go if the current instruction turns out to need the interpreter.
func (l *lowerer) coldAssist(back ir.Label) ir.Label {
	return l.coldPath(nil, l.assistCode(assistExit, back, back, 0))
}

// assistIfAny emits the stretch, and leaves the current instruction to the interpreter if a mask has an active lane.
func (l *lowerer) assistIfAny(mask vec, back ir.Label) {
	l.stretch.loop.Masks = append(l.stretch.loop.Masks, ir.MaskStore{Base: ir.Frame, Offset: doubtOffset, Value: mask.value})
	l.flush()
	l.out.JumpIf(ir.Frame.Field(doubtOffset, uint8(l.layout.Lanes/8)), l.coldAssist(back))
}

var stopOf = map[isa.Op]wave.Stop{
	isa.SEndpgm: wave.Ended, isa.SBarrier: wave.AtBarrier, isa.SSleep: wave.Yielded, isa.SSleepVar: wave.Yielded,
}

// lowerEnd lowers the instruction that ends a block.
func (l *lowerer) lowerEnd() {
	switch in := l.in; in.route {
	case branchRoute:
		l.branch(l.branchCondition())
	case callRoute:
		l.out.Assign(l.link()...)
		l.branch(nil)
	case jumpRoute:
		l.jump()
	case stopRoute:
		if in.Op == isa.SEndpgm {
			l.startNextWave()
		}
		l.stop(stopOf[in.Op], in.next.pc)
	case orderedRoute:
		l.stop(wave.Ordered, in.pc)
	case beyondRoute:
		l.stop(wave.Running, in.pc)
	default:
		l.out.Exit(l.exitCode(exit{kind: stepExit, pc: in.pc, refund: 1}))
	}
}

// stop ends native code. If the wave is to go on at the current instruction, that is refunded.
func (l *lowerer) stop(stop wave.Stop, pc hw.Addr) {
	if budget := ir.Wave.Field(budgetOffset, 8); stop == wave.Ordered || stop == wave.Running {
		l.out.Assign(budget.Set(budget.Add(ir.Int(1))))
	}
	l.out.Assign(ir.Wave.Field(pcOffset, 8).Set(ir.Int(pc)))
	l.out.Exit(uint64(stop))
}

// mask is a scalar register, or a pair, with a bit for each lane.
func (l *lowerer) mask(r isa.Reg) *ir.Expr { return l.sgprField(r, l.maskDwords()) }

func (l *lowerer) branchCondition() *ir.Expr {
	switch l.in.Op {
	case isa.SCbranchScc0:
		return l.scc().Zero()
	case isa.SCbranchScc1:
		return l.scc()
	case isa.SCbranchVccz:
		return l.mask(isa.VCC).Zero()
	case isa.SCbranchVccnz:
		return l.mask(isa.VCC)
	case isa.SCbranchExecz:
		return l.mask(isa.EXEC).Zero()
	case isa.SCbranchExecnz:
		return l.mask(isa.EXEC)
	default:
		return nil
	}
}

func hasBudget() *ir.Expr { return ir.Wave.Field(budgetOffset, 8).Compare(ir.NotLess, ir.Int(1)) }

func (l *lowerer) branch(condition *ir.Expr) {
	taken := l.block.taken.label
	switch {
	case l.in.branchesBack():
		notTaken := l.out.NewLabel()
		if condition != nil {
			l.out.JumpIf(condition.Zero(), notTaken)
		}
		l.out.JumpIf(hasBudget(), taken)
		l.stop(wave.Yielded, l.in.branchTarget().pc)
		l.out.Bind(notTaken)
	case condition != nil:
		l.out.JumpIf(condition, taken)
	default:
		l.out.Jump(taken)
	}
}

// link stores a call's return address.
func (l *lowerer) link() []ir.Assignment {
	if l.in.Dst.Kind != isa.SGPR {
		return nil
	}
	return []ir.Assignment{ir.Wave.Field(sgprAt(l.in.Dst.Reg), 8).Set(ir.Int(l.in.next.pc))}
}

func (l *lowerer) jump() {
	pc, at := ir.TempA.Expr(), ir.TempB.Expr()
	destination, ok := l.scalarAddress(&l.in.Src[0])
	if !ok {
		l.out.Exit(l.exitCode(exit{kind: stepExit, pc: l.in.pc, refund: 1}))
		return
	}
	l.out.Assign(append(l.link(), pc.Set(destination))...)
	l.out.Assign(at.Set(targetOffset(pc)))
	code := l.exitCode(exit{kind: jumpExit})
	slow := l.coldPath(func() { l.out.Assign(ir.Wave.Field(pcOffset, 8).Set(pc)) }, code)
	cachedPC, cachedMode, address := targetFields(at)
	l.out.JumpIf(hasBudget().Zero(), slow)
	l.out.JumpIf(pc.Compare(ir.NotEqual, cachedPC), slow)
	l.out.JumpIf(cachedMode.Compare(ir.NotEqual, ir.Int(l.in.tag())), slow)
	l.out.JumpTo(address)
}

func (l *lowerer) nextPC() hw.Addr { return l.in.next.pc }
