package opt

import (
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// foldLoads chooses the loads of affine code that a run is to make by itself. Such a load does not end the run, so vectors stay in
// host registers across it, and what it loads need never be in a row.
//
// If one faults, the work before it is still to be done. So none is chosen for an observer that may look at the wave there.
func (o *Optimizer) foldLoads() {
	f := o.Builder.Func
	if f.Hooks&wave.HookBounds != 0 {
		return
	}
	for _, b := range f.Blocks {
		if b.IsFull {
			foldLoadsOf(f, b)
		}
	}
}

func foldLoadsOf(f *ssa.Func, b *ssa.Block) {
	var read wave.RowSet // by lane-wise work, from here to the end of the run
	for _, v := range slices.Backward(b.Values) {
		switch n := &f.Nodes[v]; n.Op {
		case ssa.GetRow:
			if row := ssa.Row(n.Imm); row.IsRegister() {
				read.Add(int(row), 1)
			}
		case ssa.Load:
			if read != (wave.RowSet{}) && canFold(f, n) {
				n.Op = ssa.Locate
			} else {
				read = wave.RowSet{}
			}
		case ssa.LoadScalar, ssa.Resume:
		default:
			if n.Op.MayExit() {
				read = wave.RowSet{}
			}
		}
	}
}

// canFold reports whether each host vector of a load is one move or one broadcast. A run takes a dword at a time, which would
// tear more than that outside LDS.
func canFold(f *ssa.Func, load *ssa.Node) bool {
	addresses, data, mem := &f.Nodes[load.Args[0]], ssa.Access(load.Imm), &f.Sites[load.Site].Inst.Mem
	pattern := ssa.Pattern(addresses.Imm)
	switch {
	case addresses.Op != ssa.AffineRange, pattern.Width() < ssa.MinSourceWidth, pattern.Stride() != 0 && pattern.Stride() != 4:
		return false
	case !data.Row().IsRegister(), data&ssa.Interleaved != 0, load.Args[2] != 0, load.Args[3] != 0:
		return false
	case mem.Space == isa.LDS:
		return mem.Bytes >= 4
	default:
		return mem.Bytes == 4 && mem.Scope == isa.WaveScope && (mem.Space == isa.Global || mem.Space == isa.Flat)
	}
}

// locate gives each dword of a folded load a source. It is fetched when the run first needs it.
func (u *fuser) locate(v ssa.Value, n *ssa.Node) {
	in, addresses := u.site.Inst, &u.Nodes[n.Args[0]]
	if u.isLate(n) {
		u.endRun(u.site.Before)
	}
	pattern, first := ssa.Pattern(addresses.Imm), ssa.Access(n.Imm).Row()
	pitch, isConstant := u.IntOf(addresses.Args[1])
	if pattern.Width() == u.Lanes {
		pitch, isConstant = 0, true
	}
	source := ssa.NewSource(u.run.sources, pattern)
	if isConstant {
		source = source.WithPitch(pitch)
	}
	site := u.Sites[n.Site] // which the general code may share
	site.Source = source
	u.Nodes[v].Site = u.AddSite(site)
	for i := range int(in.Dst.Dwords) {
		r := u.touch(first + ssa.Row(i))
		r.written, r.source = 0, source.Plus(i)
	}
	u.run.sources += int(in.Dst.Dwords)
	u.Keep(v)
}

// fetch makes the load that a row is waiting for, if there is one.
func (u *fuser) fetch(r *runRow) {
	if r.source != 0 {
		r.written, r.source = u.Apply(ssa.Fetch, uint64(r.source)), 0
	}
}
