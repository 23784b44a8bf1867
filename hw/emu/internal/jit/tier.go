package jit

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// Tiering says whether a compiler may leave to the interpreter what is not worth compiling.
type Tiering uint8

// The choices.
const (
	CompileAll Tiering = iota
	Tiered
)

const (
	// A unit of fewer instructions compiles in a few milliseconds, and is not worth putting off.
	largeUnit = 2000
	// compileCost is about how many instructions can be interpreted in the time that compiling one takes.
	compileCost = 16
	// maxPostponedWaves would take that long even if each ended after a few instructions.
	maxPostponedWaves = 4096
	// minLockstepWaves is how many waves of a kernel begin to pay for compiling it twice.
	minLockstepWaves = 2048
	// maxRecorded bounds the record of kernels that have been dispatched.
	maxRecorded = 4096
)

// A postponement is what a postponed dispatch may yet interpret. Compiling's cost is shared out among its waves, and
// each that ends brings in another's share, so a dispatch that would cost more is found out early.
type postponement struct {
	env         *wave.Env
	left, share int64
	unclaimed   int64 // shares
}

// chooseTier spares a dispatch what it is unlikely to repay. A kernel gets no lockstep code until it has had many waves.
// If it is large and new, it starts on the interpreter, and is compiled once its waves prove long enough to pay for
// that, or when it is dispatched again.
func (c *Compiler) chooseTier(env *wave.Env, k wave.Kernel) {
	at, waves := point{pc: k.Entry, mode: k.Mode}, k.Waves
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dispatched == nil || len(c.dispatched) >= maxRecorded {
		c.dispatched = make(map[entryKey]uint64)
	}
	key := keyOf(env, at)
	earlier := c.dispatched[key]
	c.dispatched[key] = min(earlier+waves, minLockstepWaves)
	if earlier+waves < minLockstepWaves {
		env.IDs = wave.IDs{}
	}
	if waves > maxPostponedWaves || waves == 0 || earlier > 0 || len(c.entries[key]) > 0 {
		return
	}
	c.flow.explore(env, at)
	if size := len(c.flow.insts); size >= largeUnit {
		share, first := compileCost*int64(size)/int64(waves), min(int64(waves), maxWaves)
		c.postponed = postponement{env: env, left: first * share, share: share, unclaimed: int64(waves) - first}
	}
	c.flow.forget()
}

// isPostponed reports whether a dispatch is still being interpreted, after another turn of that.
func (c *Compiler) isPostponed(env *wave.Env, interpreted int64, stop wave.Stop) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.postponed
	if p.env != env {
		return false
	}
	if stop == wave.Ended && p.unclaimed > 0 {
		p.left += p.share
		p.unclaimed--
	}
	p.left -= interpreted
	if p.left <= 0 {
		p.env = nil
	}
	return p.env != nil
}
