package wave

import "github.com/pumice-gpu/pumice/internal/isa"

// A Release is a set of signs that a wave's stores may be flags, which vouch for those before them.
type Release uint8

// The signs.
const (
	NextStore  Release = 1 << iota // the wave has waited for its stores
	EveryStore                     // it has passed a fence that reaches beyond its compute unit
)

// FlagBytes is the extent up to which a wave's store may be a flag with no such sign. Compilers drop a release's
// wait where a barrier has had one.
const FlagBytes = 16

// ReleaseOf is the sign that an operation gives, if any.
func ReleaseOf(op isa.Op) Release {
	switch op {
	case isa.SWaitcntVscnt:
		return NextStore
	case isa.BufferWbl2, isa.GlobalWb, isa.GlobalWbinv, isa.BufferGl1Inv, isa.BufferWbinvl1, isa.BufferWbinvl1Vol:
		return EveryStore
	default:
		return 0
	}
}
