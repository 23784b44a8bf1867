package compute

import (
	"encoding/binary"
	"time"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// sleepCycles is how long a wave that has just yielded asked to sleep.
func (wk *worker) sleepCycles(w *wave.Wave) uint32 {
	const soppPrefix, cyclesPerUnit = 0x17f, 64
	wk.code.Bind(w.Env.Space, nil)
	code := wk.code.Direct(w.PC-4, 4, mem.Execute)
	if code == nil || binary.LittleEndian.Uint32(code)>>23 != soppPrefix {
		return 0
	}
	if in, err := w.Env.Target.Decode(code, w.Env.Lanes); err == nil && in.Op == isa.SSleep {
		return cyclesPerUnit * uint32(in.Imm&0x7f)
	}
	return 0
}

// cycles is how long a workgroup takes over some instructions, with its waves spread over a unit's SIMDs.
func (d *Dispatch) cycles(instructions, slept uint64) uint64 {
	return cyclesPerInstruction*(instructions/uint64(min(d.waves, d.gpu.simdsPerUnit()))) + slept
}

func (g *GPU) duration(cycles uint64) time.Duration {
	return time.Duration(ceilDiv(cycles*1000, uint64(g.info.ClockMHz)))
}

// RunTime is how long the present round's run phase took. A wave that reads the clock in the commit phase
// must see it, or the work between two readings would not lie between them.
func (p *Pool) RunTime() time.Duration {
	if !p.runTimeKnown {
		p.runTime, p.runTimeKnown = 0, true
		for _, g := range p.round {
			if d := g.dispatch; !d.done {
				p.runTime = max(p.runTime, d.gpu.duration(d.cycles(g.stats.Instructions, g.slept)))
			}
		}
	}
	return p.runTime
}
