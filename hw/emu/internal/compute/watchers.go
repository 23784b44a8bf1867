package compute

import (
	"math"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Watch adds a watcher to any that the launch has. Each hears only of what its own hooks ask for.
func (l *Launch) Watch(w Watcher) {
	if l.Watcher != nil {
		w = watcherPair{l.Watcher, w}
	}
	l.Watcher = w
}

// An AccessWatcher needs neither Started nor Released, and so lets waves run the short way.
type AccessWatcher interface {
	Watcher
	IgnoresWaves()
}

type watcherPair [2]Watcher

func (p watcherPair) Hooks() wave.Hooks {
	const runs = wave.HookCounts | wave.HookSums
	first, second := p[0].Hooks(), p[1].Hooks()
	if first&runs != 0 && second&runs != 0 {
		return first | second | wave.HookEvery // one might call off a run that the other has counted
	}
	return first | second
}

func (p watcherPair) Begin(id [3]uint32, ordinal uint64, waves int) GroupObserver {
	return &observerPair{{p[0].Begin(id, ordinal, waves), p[0].Hooks()}, {p[1].Begin(id, ordinal, waves), p[1].Hooks()}}
}

type observerPair [2]struct {
	GroupObserver
	hooks wave.Hooks
}

func (p *observerPair) Before(w *wave.Wave, in *isa.Inst) {
	for _, o := range p {
		if o.hooks.Selects(in) || o.hooks&wave.HookBounds != 0 && in.Mem.Space != isa.NoSpace {
			o.Before(w, in)
		}
	}
}

func (p *observerPair) Runs(w *wave.Wave, from, to hw.Addr) {
	for _, o := range p {
		if o.hooks&wave.HookCounts != 0 {
			o.Runs(w, from, to)
		}
	}
}

func (p *observerPair) Sums(w *wave.Wave, from, to hw.Addr, times, lanes uint64) {
	for _, o := range p {
		if o.hooks&wave.HookSums != 0 {
			o.GroupObserver.(wave.Summer).Sums(w, from, to, times, lanes)
		}
	}
}

func (p *observerPair) Allowed(addr hw.Addr, write bool) (start hw.Addr, size uint64) {
	end := hw.Addr(math.MaxUint64)
	for _, o := range p {
		if o.hooks&wave.HookBounds != 0 {
			from, size := o.Allowed(addr, write)
			start, end = max(start, from), min(end, from+hw.Addr(size))
		}
	}
	return start, uint64(max(end, start) - start)
}

func (p *observerPair) Started(w *wave.Wave) { p[0].Started(w); p[1].Started(w) }
func (p *observerPair) Released()            { p[0].Released(); p[1].Released() }
func (p *observerPair) End()                 { p[0].End(); p[1].End() }
