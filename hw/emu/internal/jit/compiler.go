// Package jit runs waves as native vector code. It compiles all that a PC can reach by direct branches
// as one unit, and leaves to the interpreter any instruction that it cannot lift.
//
// Package front lifts a unit into package ssa's form, opt has the passes, lower turns the result into package lir's form, and amd64
// or arm64 encodes that. A [Compiler] caches the code, and a [Thread] runs it and serves its exits.
package jit

import (
	"slices"
	"sync"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/front"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/store"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

const (
	// maxCodeBytes bounds the cache, which starts afresh when it is full.
	maxCodeBytes = 256 << 20
	// maxUnits does too, since each is a mapping, of which Linux allows some 65,000.
	maxUnits = 16 << 10
	// maxPrograms is how many different ones may have code cached for one address.
	maxPrograms = 8
)

// Options say how a compiler works.
type Options struct {
	// Tiered gives a kernel no affine code until it has had many waves.
	Tiered bool
	// Store, unless nil, keeps units for other processes. An inspector is not shown the stages of those that come from it.
	Store *store.Store
	// Inspector, unless nil, is shown each unit.
	Inspector Inspector
}

// A Compiler is the code cache that a machine's threads share. They compile side by side.
type Compiler struct {
	host    Host
	options Options
	tiers   tiers

	mu               sync.Mutex // never held while compiling
	slots            map[key]*slot
	idle             []*pipeline
	units, codeBytes int
	serial           uint32
}

// A key is a place in a program, and all that its code is specialised for.
type key struct {
	front.Start
	ssa.Target
}

func keyOf(env *wave.Env, at front.Start) key { return key{at, front.TargetOf(env)} }

// A slot has the code for a key.
type slot struct {
	compiling sync.Mutex // so that threads that need the same unit make it once
	entries   []entry    // one for each program, the latest last; never changed in place
}

// An entry is where a wave can join native code. It has no address if its unit could not be compiled.
type entry struct {
	unit    *unit
	address uintptr
	inputs  *ssa.Live
}

// NewCompiler returns an empty cache. The host must be available.
func NewCompiler(host Host, options Options) *Compiler {
	return &Compiler{host: host, options: options, slots: make(map[key]*slot)}
}

// find returns the code for a point, compiling it if need be.
func (c *Compiler) find(env *wave.Env, at front.Start) entry {
	s, e := c.lookUp(env, at)
	if e.unit != nil {
		return e
	}
	s.compiling.Lock()
	defer s.compiling.Unlock()
	if _, e := c.lookUp(env, at); e.unit != nil {
		return e
	}
	p, serial := c.takePipeline()
	u, entries := p.build(env, at, serial)
	c.givePipeline(p)
	c.register(env, u, entries)
	return entries[at]
}

// lookUp gives an entry with no unit if there is none for the code that is there now.
func (c *Compiler) lookUp(env *wave.Env, at front.Start) (*slot, entry) {
	c.mu.Lock()
	s := c.slotOf(keyOf(env, at))
	entries := s.entries
	c.mu.Unlock()
	for _, e := range slices.Backward(entries) {
		if e.unit.matches(env.Space) {
			return s, e
		}
	}
	return s, entry{}
}

func (c *Compiler) slotOf(k key) *slot {
	s := c.slots[k]
	if s == nil {
		s = new(slot)
		c.slots[k] = s
	}
	return s
}

func (c *Compiler) register(env *wave.Env, u *unit, entries map[front.Start]entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.codeBytes > maxCodeBytes || c.units > maxUnits {
		clear(c.slots)
		c.units, c.codeBytes = 0, 0
	}
	c.units++
	c.codeBytes += u.size
	for at, e := range entries {
		s := c.slotOf(keyOf(env, at))
		s.entries = append(slices.Clone(s.entries[max(len(s.entries)+1-maxPrograms, 0):]), e)
	}
}

// takePipeline also numbers the unit that is to be made. No number is zero.
func (c *Compiler) takePipeline() (p *pipeline, serial uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial = max(c.serial+1, 1)
	if last := len(c.idle) - 1; last >= 0 {
		p, c.idle = c.idle[last], c.idle[:last]
		return p, c.serial
	}
	return newPipeline(c.host, c.options), c.serial
}

func (c *Compiler) givePipeline(p *pipeline) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, p)
}

// startOf is where new waves start, which is in affine code if they can.
func (c *Compiler) startOf(env *wave.Env, pc hw.Addr, mode wave.Mode) front.Start {
	if env.Hooks&^(wave.HookBounds|wave.HookCoherent|wave.HookWaves) != 0 {
		return front.Start{PC: pc, Mode: mode}
	}
	at := front.Start{PC: pc, Mode: mode, IDs: env.IDs}
	at.Irregular = c.tiers.irregularPlaces(keyOf(env, at))
	return at
}
