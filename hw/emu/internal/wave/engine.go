package wave

import "github.com/pumice-gpu/pumice/hw"

// An Engine executes waves for one host thread. All engines leave the same bits in memory and in the registers that
// will be read, and stop at the same instructions.
type Engine interface {
	// Prepare is called on one engine of a pool before a dispatch starts. It gives the registers that a new wave might
	// read before it writes them, and may clear env.IDs.
	Prepare(env *Env, k Kernel) Registers
	// Bind comes before the turns of one workgroup in one round. Until the next call, nothing else may run the waves that
	// the engine has started, or change their registers.
	Bind(env *Env)
	// Start gives the first wave of a batch its first turn. While waves end in that turn, the next may take their place,
	// with the next index. The stop and the state are those of the last to start; spent is the instructions of the others.
	Start(w *Wave, b Batch) (stop Stop, spent int64)
	// Run gives a wave one turn.
	Run(w *Wave) Stop
	// Pass gives a turn to each of some waves that is Running, in order. It returns at the first whose stop the pass cannot
	// settle, with its index; or else with their number. The waves are neighbours in one workgroup.
	Pass(p *Pass, waves []Wave) int
	// Commit executes the ordered operation that a wave stopped at. It needs no Bind.
	Commit(w *Wave) Stop
	// CopyRows copies whole rows to a new wave, in the way that suits the code that will read them.
	CopyRows(dst, src []uint32)
	// Fault is the cause of the last [Faulted].
	Fault() *hw.Fault
	// Interpreted counts the instructions that did not run as native code.
	Interpreted() uint64
}

// A Kernel is where and how the waves of a dispatch start.
type Kernel struct {
	Entry hw.Addr
	Mode  Mode
	Waves uint64
	Full  bool // every wave starts with all lanes active
}

// A Batch is new waves of one workgroup that differ in nothing but their index and their work-item ids.
type Batch struct {
	// IDs is the first rows of the first wave, which need not be in its registers yet. Those of the others follow within
	// the slice's capacity.
	IDs   []uint32
	Waves int32 // which keeps the struct small enough for registers
	// Regular says that all lanes are active, and that the ids follow [Env.IDs]. Otherwise there is one wave.
	Regular bool
}
