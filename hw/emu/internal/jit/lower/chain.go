package lower

import (
	"unsafe"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/lir"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

func inChain(offset uintptr, bytes uint8) *lir.Expr {
	return inFrame(unsafe.Offsetof(abi.Frame{}.Chain)+offset, bytes)
}

// The fields of the frame's [abi.Chain].
var (
	passBudget  = inChain(unsafe.Offsetof(abi.Chain{}.Budget), 8)
	passDefers  = inChain(unsafe.Offsetof(abi.Chain{}.Defers), 1)
	passSpent   = inChain(unsafe.Offsetof(abi.Chain{}.Spent), 8)
	passArrived = inChain(unsafe.Offsetof(abi.Chain{}.Arrived), 8)
	passEnded   = inChain(unsafe.Offsetof(abi.Chain{}.Ended), 8)
	passLimit   = inChain(unsafe.Offsetof(abi.Chain{}.Limit), 8)
	passWaves   = inChain(unsafe.Offsetof(abi.Chain{}.Waves), 8)
	wavesLeft   = inChain(unsafe.Offsetof(abi.Chain{}.Left), 8)
)

// present is the address of the wave whose turn it is.
var present = lir.Wave.Expr()

const waveBytes = unsafe.Sizeof(wave.Wave{})

// resumeField is where the frame has the code of the wave, if it has paused.
var resumeField = lir.Frame.Indexed(int32(unsafe.Offsetof(abi.Frame{}.Resumes)), waveIndex, 8, 8)

// chainLabel is where the unit's turns go that end with a stop which a pass can settle.
func (l *lowerer) chainLabel(stop wave.Stop) lir.Label {
	label, ok := l.chains[stop]
	if !ok {
		label = l.coldPath(func() { l.chain(stop) }, noExit)
		l.chains[stop] = label
	}
	return label
}

// chain does what [wave.Pass.Each] does between two turns. Outside a pass, it returns the stop.
func (l *lowerer) chain(stop wave.Stop) {
	alone, advance, check, ended, uncompiled := l.out.NewLabel(), l.out.NewLabel(), l.out.NewLabel(), l.out.NewLabel(), l.out.NewLabel()
	l.out.JumpIf(wavesLeft.Zero(), alone)
	l.assignEach(settlement(stop))

	l.out.Bind(advance)
	l.out.JumpIf(wavesLeft.Compare(lir.Equal, lir.Int(1)), ended)
	l.out.Assign(wavesLeft.Set(wavesLeft.Sub(lir.Int(1))))
	l.out.Assign(present.Set(present.Add(lir.Int(waveBytes))))
	l.out.Bind(check)
	l.out.JumpIf(stopField, advance)

	code := lir.TempA.Expr()
	l.assignEach([]lir.Assignment{lir.Rows.Expr().Set(rowsField), budgetField.Set(passBudget), code.Set(resumeField)})
	l.out.JumpIf(code.Zero(), uncompiled)
	l.out.Assign(resumeField.Set(lir.Int(0)))
	l.out.JumpTo(code)

	l.out.Bind(ended)
	if stop != wave.Ended {
		l.repeatPass(check)
	}
	l.out.Exit(lir.Int(abi.Settled))
	l.out.Bind(uncompiled)
	l.out.Exit(lir.Int(wave.Running))
	l.out.Bind(alone)
	l.out.Exit(lir.Int(stop))
}

// repeatPass does what [wave.Pass.Repeats] does. If that is true, it goes back to the first wave.
func (l *lowerer) repeatPass(first lir.Label) {
	over, open, last := l.out.NewLabel(), l.out.NewLabel(), lir.TempA
	l.out.JumpIf(passSpent.Compare(lir.NotLess, passLimit), over)
	l.assignEach([]lir.Assignment{
		last.Expr().Set(present),
		wavesLeft.Set(passWaves),
		present.Set(present.Sub(passWaves.Sub(lir.Int(1)).Mul(lir.Int(waveBytes)))),
	})
	l.out.JumpIf(passArrived.Compare(lir.NotEqual, passWaves), first)
	l.out.Assign(passArrived.Set(lir.Int(0)))
	l.out.Bind(open)
	l.out.Assign(last.Field(int32(unsafe.Offsetof(wave.Wave{}.Stop)), 1).Set(lir.Int(wave.Running)))
	l.out.Assign(last.Expr().Set(last.Expr().Sub(lir.Int(waveBytes))))
	l.out.JumpIf(last.Expr().Compare(lir.NotBelow, present), open)
	l.out.Jump(first)

	l.out.Bind(over)
}

func settlement(stop wave.Stop) []lir.Assignment {
	common := []lir.Assignment{
		passSpent.Set(passSpent.Add(passBudget.Sub(budgetField))),
		loadedField.Set(lir.Int(0)),
	}
	switch stop {
	case wave.AtBarrier:
		return append(common, stopField.Set(lir.Int(stop)), defersField.Set(passDefers), passArrived.Set(passArrived.Add(lir.Int(1))))
	case wave.Ended:
		return append(common, stopField.Set(lir.Int(stop)), defersField.Set(lir.Int(0)), passEnded.Set(passEnded.Add(lir.Int(1))), passLimit.Set(lir.Int(0)))
	default:
		return append(common, defersField.Set(lir.Int(0)))
	}
}
