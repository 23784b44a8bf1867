// Package jit runs waves as native vector code. It compiles all that a PC can reach by direct branches
// as one unit, and leaves to the interpreter any instruction that it has no lowering for.
//
// The stages are flow (find the blocks), liveness (find what need not be stored), lowering (onto package
// ir) and an emitter. A [Thread] runs the result and serves its exits.
package jit

import (
	"slices"
	"sync"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

const (
	// maxCodeBytes bounds the cache, which starts afresh when it is full.
	maxCodeBytes = 256 << 20
	// maxUnits does too, since each is a mapping, of which Linux allows some 65,000.
	maxUnits = 16 << 10
	// maxVersions is how many different programs may have code cached for one address.
	maxVersions = 8
)

// A Compiler is the code cache that a machine's threads share.
type Compiler struct {
	host    Host
	tiering Tiering

	mu               sync.Mutex
	lowerer          *lowerer // made on first use
	flow             flow
	entries          map[entryKey][]entry
	units, codeBytes int
	serial           uint32

	dispatched map[entryKey]uint64 // waves so far, by kernel
	postponed  postponement        // of the last dispatch to be postponed
}

// A point is a place in a program. The mode is part of it because code is specialised for one.
type point struct {
	pc   hw.Addr
	mode wave.Mode
	// commits marks the code that executes the ordered instruction at pc, and only that.
	commits bool
	// ids marks the lockstep code of the kernel at pc, for new waves that have them.
	ids wave.IDs
}

type entryKey struct {
	point
	layout wave.Layout
	hooks  wave.Hooks
	stack  bool
	marks  bool
}

func keyOf(env *wave.Env, at point) entryKey {
	return entryKey{at, env.Layout, env.Hooks, hasStack(env), marksStores(env)}
}

// An entry is where a wave can join native code.
type entry struct {
	unit    *unit
	address uintptr
	inputs  *liveSet
}

// NewCompiler returns an empty cache. The host must be available.
func NewCompiler(host Host, tiering Tiering) *Compiler {
	return &Compiler{host: host, tiering: tiering, entries: make(map[entryKey][]entry)}
}

// find returns the code for a point, compiling it if need be.
func (c *Compiler) find(env *wave.Env, at point) (entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := keyOf(env, at)
	for _, e := range slices.Backward(c.entries[key]) {
		if e.unit.source.matches(env.Space) {
			return e, nil
		}
	}
	if err := c.compile(env, at); err != nil {
		return entry{}, err
	}
	versions := c.entries[key]
	return versions[len(versions)-1], nil
}

func (c *Compiler) compile(env *wave.Env, at point) error {
	if c.codeBytes > maxCodeBytes || c.units > maxUnits {
		clear(c.entries)
		c.units, c.codeBytes = 0, 0
	}
	if c.lowerer == nil {
		c.lowerer = &lowerer{out: c.host.newEmitter()}
	}
	c.serial = max(c.serial+1, 1)
	f := &c.flow
	f.explore(env, at)
	defer f.forget()
	f.findLiveness()
	u := &unit{serial: c.serial, source: f.source}
	code, lockstep, err := c.lowerer.lowerUnit(f, u)
	if err != nil {
		return err
	}
	if err := u.install(code); err != nil {
		return err
	}
	c.units++
	c.codeBytes += len(code)

	register := func(at point, label ir.Label, inputs liveSet) {
		key := keyOf(env, at)
		versions := c.entries[key]
		versions = slices.Delete(versions, 0, max(len(versions)+1-maxVersions, 0))
		c.entries[key] = append(versions, entry{u, u.base + uintptr(c.lowerer.out.Offset(label)), &inputs})
	}
	for _, b := range f.blocks {
		if b.isEntry {
			register(b.insts[0].point, b.label, b.liveIn)
		}
	}
	if at.ids.Rows > 0 {
		register(at, lockstep, f.insts[0].block.liveIn)
	}
	return nil
}
