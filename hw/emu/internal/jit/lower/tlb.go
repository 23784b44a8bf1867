package lower

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// A reach is a range of guest addresses that an instruction is about to touch.
type reach struct {
	lowest, extent *lir.Expr
	anchor         *lir.Expr // the address that Host is to stand for; nil for lowest
	writes         bool
	mayBeFlag      bool      // it is a plain store to memory that others may be watching
	resume         lir.Label // where the code goes on if the interpreter takes the instruction

	// elsewhere may deal with a range that is outside its TLB entry.
	elsewhere func(entry *tlbFields)
}

// translate checks a range against a TLB entry of the instruction's own, which it returns, and sets Host.
func (l *lowerer) translate(r reach) uint16 {
	kind := 0
	if r.writes {
		kind = 1
	}
	index := uint16((2*(l.salt+l.tlbCounters[kind]) + kind) % abi.NumTLBEntries)
	l.tlbCounters[kind]++

	entry, retry, lowest := l.tlbEntry(index), l.out.NewLabel(), lir.TempA.Expr()
	exit := l.addExit(abi.Exit{Kind: abi.MissExit, TLBEntry: index}, r.resume)
	l.exits[exit].retry = retry
	miss := l.coldPath(func() {
		if r.elsewhere != nil {
			r.elsewhere(entry)
		}
		l.out.Assign(missedField.Set(lowest))
		if l.MarksStores {
			l.out.Assign(extentField.Set(r.extent))
		}
	}, exit)
	l.out.Bind(retry)
	l.out.Assign(lowest.Set(r.lowest))
	l.checkBetween(lowest, r.extent, entry.start, entry.end, miss)
	if r.mayBeFlag {
		l.orderFlag(entry, &r)
	}
	if r.anchor == nil {
		r.anchor = lowest
	}
	l.out.Assign(lir.Host.Expr().Set(r.anchor.Add(entry.bias)))
	return index
}

// checkBetween compares signed numbers, which cannot wrap while the extent and the limits are well below 2^63.
func (l *lowerer) checkBetween(at, extent, start, end *lir.Expr, outside lir.Label) {
	l.out.JumpIf(at.Compare(lir.Less, start), outside)
	l.out.JumpIf(end.Sub(extent).Compare(lir.Less, at), outside)
}

// orderFlag keeps a store that may be a flag after the wave's earlier accesses. In foreign memory the interpreter sees to that.
func (l *lowerer) orderFlag(entry *tlbFields, r *reach) {
	isNarrow := r.extent.Compare(lir.Below, lir.Int(wave.FlagBytes+1))
	if l.MarksStores {
		plain, flag := l.out.NewLabel(), l.fallback(r.resume)
		l.out.JumpIf(entry.watched.Zero(), plain)
		l.out.JumpIf(releasedField, flag)
		l.out.JumpIf(isNarrow, flag)
		l.out.Bind(plain)
	}
	l.out.Fence(isNarrow)
}

// noteRelease keeps [wave.Wave.Released], and the order that a release asks for.
func (l *lowerer) noteRelease(sign uint64) {
	l.out.Fence(lir.Int(1))
	if l.MarksStores {
		l.out.Assign(releasedField.Set(releasedField.Or(lir.Int(sign))))
	}
}

func (l *lowerer) loadScalar(address *lir.Expr) {
	in, done := l.site.Inst, l.out.NewLabel()
	l.translate(reach{lowest: address, extent: lir.Int(in.Mem.Bytes), resume: done})
	for i := uint8(0); i < in.Dst.Dwords; i += 2 {
		if r, dwords := in.Dst.Reg+isa.Reg(i), min(in.Dst.Dwords-i, 2); l.site.After.Needs(r, dwords) {
			value := lir.Host.Field(4*int32(i), min(4*dwords, in.Mem.Bytes))
			value.Signed = in.Mem.Signed
			l.out.Assign(l.variable(ssa.SGPR(r, dwords)).Set(value))
		}
	}
	l.out.Bind(done)
}
