package arm64

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/arch/arm64/arm64asm"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
)

// TestBranchesReachAnyLabel follows, with Go's disassembler, branches and addresses in code of several times their reach.
func TestBranchesReachAnyLabel(t *testing.T) {
	const labels, apart = 300, 3 * shortReach / 300
	type use struct {
		at     int
		target lir.Label
	}
	var a assembler
	var uses []use
	a.reset()
	random := rand.New(rand.NewPCG(1, 2))
	for range labels {
		a.NewLabel()
	}
	for l := range lir.Label(labels) {
		a.Bind(l)
		a.emit(dmb)
		for range 20 {
			for range random.IntN(apart / 10) {
				a.emit(moviZero)
			}
			u := use{4 * int(a.pos()), lir.Label(random.IntN(labels))}
			uses = append(uses, u)
			if random.IntN(4) == 0 && (u.target > l || u.at-a.Offset(u.target) < shortReach) {
				a.addressOf(1, u.target)
			} else {
				a.jumpUnlessZero(1, u.target)
			}
		}
	}
	code, err := a.link()
	require.NoError(t, err)

	for _, u := range uses {
		at := u.at
		for steps := 0; at != a.Offset(u.target); steps++ {
			require.Less(t, steps, 6, "the branch at %#x leads astray", u.at)
			in, err := arm64asm.Decode(code[at:])
			require.NoError(t, err)
			switch in.Op { // x1 is not zero
			case arm64asm.B:
				at += int(in.Args[0].(arm64asm.PCRel))
			case arm64asm.CBNZ, arm64asm.ADR:
				at += int(in.Args[1].(arm64asm.PCRel))
			case arm64asm.CBZ:
				at += 4
			default:
				t.Fatalf("the branch at %#x leads to %v", u.at, in)
			}
		}
	}
}
